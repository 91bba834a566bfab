"""Profile a .npy table of any size, and write its outliers to a second file.

    python examples/larger_than_memory.py table.npy --create-gib 8

The file is memory-mapped, and the GPU, if there is one, may hold only 256 MiB at a time. The
progress bar needs tqdm.
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

import pygpuprim as gp

COLUMNS, ROWS_AT_ONCE = 16, 1 << 18


def create(path: Path, gib: float) -> None:
    """Column j has a mean of 10^(j/4) and j% of its values missing."""
    table = open_memmap(path, "w+", np.float32, (int(gib * 2**30) // (4 * COLUMNS), COLUMNS))
    rng, column = np.random.default_rng(0), np.arange(COLUMNS, dtype=np.float32)
    for start in range(0, len(table), ROWS_AT_ONCE):
        rows = rng.standard_normal(dtype=np.float32, out=table[start : start + ROWS_AT_ONCE])
        rows += 10 ** (column / 4)
        rows[rng.random(rows.shape, np.float32) < column / 100] = np.nan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--create-gib", type=float, help="first fill a new file with random values")
    options = parser.parse_args()
    if options.create_gib:
        if options.file.exists():
            parser.error(f"{options.file} exists; leave out --create-gib to use it")
        create(options.file, options.create_gib)

    gp.config(device="cuda" if gp.is_available() else "cpu", device_memory_limit=256 << 20)
    table = np.load(options.file, mmap_mode="r")
    stats = gp.stats(table, axis=0, where=gp.notnan(), progress=True)
    run = gp.last_run()
    print(stats)
    print(f"read {run.bytes_in / 2**30:.2f} GiB on {run.device} in {run.seconds:.2f} s")

    outliers = gp.copy_if(table, abs(gp.lazy(table) - stats.mean) > 4 * stats.std())
    np.save(options.file.with_suffix(".outliers.npy"), outliers)
    print(f"{outliers.size:,} values are more than four standard deviations from their mean")

    usage = gp.memory_usage()
    print(f"held: {usage.pinned >> 20} MiB pinned, {usage.device >> 20} MiB on the GPU")


if __name__ == "__main__":
    main()
