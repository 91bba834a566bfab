"""Summing an array."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

import pygpuprim as gp

from ._bench import Bench, equal
from ._experiment import Experiment

_RUNGS = {
    "interleaved, divergent branches": "reduce.interleaved",
    "strided index, bank conflicts": "reduce.strided",
    "sequential addressing": "reduce.sequential",
    "first add during the load": "reduce.add_on_load",
    "last warp unrolled": "reduce.last_warp",
    "fully unrolled": "reduce.unrolled",
    "many items a thread": "reduce.many_items",
    "shuffles, one atomic a block": "reduce.shuffles",
}


def _partials(count: int) -> gp.DeviceArray:
    """Room for the sums of all passes, each of which leaves one for 256 items or more."""
    return gp.empty(count // 128 + 4, np.int32)  # type: ignore[no-any-return]


def ladder(bench: Bench, count: int) -> Iterator[Experiment]:
    bench.require(5 * count)
    on_host, x = bench.operand(count, np.int32, -1000, 1001)
    partials, total = _partials(count), gp.empty((), np.int32)
    check = equal(total, on_host.sum(dtype=np.int32))
    sums = Experiment(f"Sum of {count:,} int32 values", peak=bench.gpu.peak_gb_per_s)
    for rung, step in _RUNGS.items():
        bench.measure(sums, rung, bench.step(step, x, count, partials, total), check, x.nbytes)
    bench.measure(sums, "gp.sum", partial(gp.sum, x, dtype=np.int32, out=total), check, x.nbytes)
    yield sums
