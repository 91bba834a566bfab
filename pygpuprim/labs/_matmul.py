"""Multiplying matrices."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

import pygpuprim as gp

from ._bench import Bench, equal
from ._experiment import ARITHMETIC, Experiment

_RUNGS = {
    "naive": "matmul.naive",
    "shared-memory tiles": "matmul.shared_tiles",
    "register tiles": "matmul.register_tiles",
}
_LARGEST_ITEM = 8  # then float32 holds every sum of up to 2^18 products exactly


def _peak_gflops(bench: Bench) -> float:
    """Each float32 lane does one multiply-add a clock. There is no attribute for their number."""
    lanes = 64 if bench.gpu.compute_capability <= (8, 0) else 128
    return 2 * lanes * bench.gpu.multiprocessors * bench.clock_khz / 1e6


def ladder(bench: Bench, m: int, k: int, n: int) -> Iterator[Experiment]:
    bench.require(4 * (m * k + k * n + m * n))
    a_on_host, a = bench.operand((m, k), np.float32, -_LARGEST_ITEM, _LARGEST_ITEM + 1)
    b_on_host, b = bench.operand((k, n), np.float32, -_LARGEST_ITEM, _LARGEST_ITEM + 1)
    c = gp.empty((m, n), np.float32)
    check, operations = equal(c, a_on_host @ b_on_host), 2 * m * k * n
    title = f"Product of {m:,} x {k:,} and {k:,} x {n:,} float32 matrices"
    products = Experiment(title, ARITHMETIC, _peak_gflops(bench))
    for rung, step in _RUNGS.items():
        bench.measure(products, rung, bench.step(step, a, b, m, k, n, c), check, operations)
    bench.measure(products, "gp.matmul", partial(gp.matmul, a, b, out=c), check, operations)
    yield products
