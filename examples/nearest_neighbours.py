"""The ten nearest points to each query, by brute force."""

import numpy as np

import pygpuprim as gp

DEVICE = "cuda" if gp.is_available() else "cpu"


def made_up_points(count: int, seed: int = 0) -> np.ndarray:
    return gp.random.Generator(seed).standard_normal((count, 32), "f4")


def nearest(points: np.ndarray, queries: np.ndarray, k: int = 10) -> np.ndarray:
    """The rows of `points`, nearest first."""
    on_device = gp.to_device(points, DEVICE)
    norms = gp.sum(gp.lazy(on_device) ** 2, axis=1)
    # The squared distance, less the query's own norm, which is the same for every point.
    distances = norms - 2 * gp.lazy(gp.matmul(queries, on_device.T))
    _, rows = gp.top_k(distances, k, largest=False)
    return gp.to_numpy(rows)


if __name__ == "__main__":
    print(nearest(made_up_points(200_000), made_up_points(4, seed=1)))
