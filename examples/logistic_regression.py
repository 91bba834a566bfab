"""Standardise a memory-mapped table with NaNs onto the GPU, and fit a classifier to it there."""

import tempfile
from pathlib import Path

import numpy as np

import pygpuprim as gp

DEVICE = "cuda" if gp.is_available() else "cpu"
FEATURES, STEPS, RATE = 32, 30, 4.0


def made_up_file(path: Path, rows: int) -> np.ndarray:
    """Writes the features, of which 1% are NaN, and returns the labels."""
    rng = gp.random.Generator(0)
    table = rng.standard_normal((rows, FEATURES), "f4")
    scores = table @ np.linspace(-0.5, 0.5, FEATURES, dtype="f4")
    labels = rng.random(rows) < 1 / (1 + np.exp(-scores))
    table *= np.arange(1, FEATURES + 1, dtype="f4")
    table += 100
    table[rng.integers(0, 100, table.shape, "u1") == 0] = np.nan
    np.save(path, table)
    return labels


def standardise(path: Path) -> gp.DeviceArray | np.ndarray:
    """Each column gets mean 0 and variance 1, and a NaN becomes the mean."""
    table = gp.to_device(np.load(path, mmap_mode="r"), DEVICE)
    stats = gp.stats(table, axis=0, where=gp.notnan())
    return gp.evaluate(np.nan_to_num((gp.lazy(table) - stats.mean) / stats.std()))


def fit(x: gp.DeviceArray | np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The weights, by gradient descent."""
    y = gp.to_device(labels, DEVICE)
    weights = gp.to_device(np.zeros(x.shape[1], "f4"), DEVICE)
    for _ in range(STEPS):
        errors = 1 / (1 + np.exp(-gp.lazy(x @ weights))) - y
        weights -= RATE / len(x) * (gp.evaluate(errors) @ x)
    return gp.to_numpy(weights)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "features.npy")
        labels = made_up_file(file, 500_000)
        print("weights:", fit(standardise(file), labels).round(2))
