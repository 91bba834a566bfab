"""The four main primitives on host arrays from 1 KiB to 10 GiB."""

from __future__ import annotations

import functools
import math
import os
from typing import Any

import numpy as np

import pygpuprim as gp
from benchmarks.harness import Call, check, heading, reference_sum, row, timed, wall_ms
from benchmarks.host import JOBS, Job

_LARGEST_FOR_NUMPY = 1 << 26  # beyond which it takes seconds
_SECONDS, _LONG_MS = 0.02, 200


def _sizes() -> list[int]:
    """Also just past the end of a chunk. Within memory."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    sizes = {1 << power for power in [10, 12, 14, *range(16, 27), 28, 30, 32]} | {40_000, 10 << 30}
    sizes |= {int(edge * 1.03) for edge in (1 << 20, 1 << 21)}
    return sorted(size for size in sizes if 5 * size < memory)


def _check_against_numpy(job: Job, arrays: list[np.ndarray]) -> None:
    expected = reference_sum(*arrays) if job.name == "sum" else job.numpy(*arrays)
    check(job.name, job.ours(*arrays), expected)


def _time_ms(call: Call) -> tuple[Any, float]:
    """A sample of the result, and the time. A long call is timed once."""
    result, milliseconds = timed(call)
    digest = np.ravel(result)[::1001].copy()
    del result
    return digest, milliseconds if milliseconds > _LONG_MS else wall_ms(call, True, _SECONDS)


def sweep() -> None:
    heading("Host arrays of float32 over their size, on the default device and on each")
    sizes, devices = _sizes(), ["cpu", "cuda"] if gp.is_available() else ["cpu"]
    data = [gp.random.Generator(seed).standard_normal(sizes[-1] // 4, "f4") for seed in (0, 1)]
    for job in JOBS:
        for size in sizes:
            side = math.isqrt(size // 4)
            rows = -(-size // 4 // side) if size < sizes[-1] else side
            arrays = [x[: rows * side].reshape(rows, side) for x in data[: job.inputs]]
            call, others = functools.partial(job.ours, *arrays), {}
            if size <= _LARGEST_FOR_NUMPY:
                _check_against_numpy(job, arrays)
                others["NumPy"] = _time_ms(functools.partial(job.numpy, *arrays))[1]
            digest, ours = _time_ms(call)
            for device in devices:
                own, others[device] = _time_ms(functools.partial(call, device=device))
                check(job.name, own, digest)
            row(f"{job.name}, {arrays[0].nbytes} bytes", ours, others)
