"""Sum a .npy file of any size, and write the values above a threshold to a second one.

    python examples/sum_and_filter_memmap.py big.npy --create-gib 8

The input is memory-mapped, and the GPU, if there is one, may hold only 256 MiB at a time.
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

import pygpuprim as gp

PIECE = 1 << 24


def create(path: Path, gib: float) -> None:
    data = open_memmap(path, "w+", np.float32, (int(gib * 2**30) // 4,))
    rng = np.random.default_rng(0)
    for start in range(0, data.size, PIECE):
        rng.standard_normal(dtype=np.float32, out=data[start : start + PIECE])


def report(what: str) -> None:
    run = gp.last_run()
    print(
        f"{what}  [{run.device}, {run.seconds:.2f} s, {run.bytes_in / run.seconds / 1e9:.1f} GB/s]"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--above", type=float, default=3, help="the threshold (default 3)")
    parser.add_argument("--create-gib", type=float, help="first fill a new file with random values")
    options = parser.parse_args()
    if options.create_gib:
        if options.file.exists():
            parser.error(f"{options.file} exists; leave out --create-gib to use it")
        create(options.file, options.create_gib)

    gp.config(device_memory_limit=256 << 20)
    data = np.load(options.file, mmap_mode="r")
    print(f"{options.file}: {data.size:,} {data.dtype} values, {data.nbytes / 2**30:.2f} GiB")
    report(f"sum = {gp.sum(data)}")

    kept = gp.copy_if(data, gp.gt(options.above))
    report(f"{kept.size:,} values are above {options.above}")
    np.save(options.file.with_suffix(".kept.npy"), kept)

    usage = gp.memory_usage()
    print(f"held: {usage.pinned >> 20} MiB pinned, {usage.device >> 20} MiB on the GPU")


if __name__ == "__main__":
    main()
