"""The launch lab's child process: makes two launches fail, and prints which calls noticed."""

from __future__ import annotations

import sys

import numpy as np

import pygpuprim as gp

from ._bench import Bench, Call


def _outcome(*calls: Call) -> str:
    try:
        for call in calls:
            call()
    except gp.CudaError as error:
        return f"fails with error {error.code} ({str(error).partition('): ')[2].split('. ')[0]})"
    return "succeeds"


def main(gpu: int) -> None:
    bench = Bench(gpu, repeats=1)
    cell = gp.empty(1, np.int32, device=bench.gpu.device)
    cell.to_numpy()  # the allocation was queued on another stream
    good, wait = bench.step("launch.store", cell, 1), bench.step("wait")
    too_many = 2 * bench.gpu.max_threads_per_block
    for mistake, launch in [
        (f"A block of {too_many} threads", bench.step("launch.store", cell, too_many)),
        ("A store to address 0", bench.step("launch.store", 0, 1)),
    ]:
        print(
            f"{mistake}: the launch {_outcome(launch)}; the next wait {_outcome(wait)}; "
            f"a correct launch after that {_outcome(good, wait)}."
        )


if __name__ == "__main__":
    main(int(sys.argv[1]))
