"""The four main primitives on host arrays from 1 KiB to 10 GiB."""

from __future__ import annotations

import functools
import math
import os
from typing import Any

import numpy as np

import pygpuprim as gp
from benchmarks.harness import check, heading, paired_ms, reference_sum, row, timed, wall_ms
from benchmarks.host import JOBS, Job
from pygpuprim._dispatch.placement import LIGHT_THRESHOLD_BYTES

_LARGEST_FOR_NUMPY = 1 << 28  # beyond which it takes many seconds
_SECONDS = 0.04


def _sizes() -> list[int]:
    """Also just past the end of a chunk, and before the switch to the GPU. Within memory."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    sizes = {1 << power for power in [10, 12, 14, *range(16, 31), 32]} | {40_000, 10 << 30}
    sizes |= {int(edge * 1.03) for edge in (1 << 20, 1 << 21)} | {int(LIGHT_THRESHOLD_BYTES * 0.97)}
    return sorted(size for size in sizes if 5 * size < memory)


def _beside_numpy(job: Job, arrays: list[np.ndarray]) -> tuple[float, float]:
    """Our time and NumPy's, which if it is long is that of the check."""
    ours, numpys = (functools.partial(call, *arrays) for call in (job.ours, job.numpy))
    expected, milliseconds = timed(numpys)
    check(job.name, ours(), reference_sum(*arrays) if job.name == "sum" else expected)
    if milliseconds > 100:
        return wall_ms(ours, seconds=_SECONDS), milliseconds
    return paired_ms(ours, numpys, _SECONDS)


def _digest(result: Any) -> Any:
    """For a result too large to compare with NumPy's."""
    return gp.sum(np.ravel(result)[::1001], device="cpu")


def sweep() -> None:
    heading("Host arrays of float32 over their size, on the default device")
    sizes = _sizes()
    data = [gp.random.Generator(seed).standard_normal(sizes[-1] // 4, "f4") for seed in (0, 1)]
    for job in JOBS:
        for size in sizes:
            side = math.isqrt(size // 4)
            rows = -(-size // 4 // side) if size < sizes[-1] else side
            arrays = [x[: rows * side].reshape(rows, side) for x in data[: job.inputs]]
            call, others = functools.partial(job.ours, *arrays), {}
            if size <= _LARGEST_FOR_NUMPY:
                ours, others["NumPy"] = _beside_numpy(job, arrays)
            else:
                check(job.name, _digest(call()), _digest(call(device="cpu")))
                ours = wall_ms(call, True, _SECONDS)
            if gp.is_available() and 1 << 22 <= size <= 1 << 30:
                other = "cuda" if gp.last_run().device == "cpu" else "cpu"
                others[other] = wall_ms(functools.partial(call, device=other), seconds=_SECONDS)
            row(f"{job.name}, {arrays[0].nbytes} bytes", ours, others)
