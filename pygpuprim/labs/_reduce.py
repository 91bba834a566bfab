"""Summing an array, and counting the ones in it with the same kernels."""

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
_COUNTING_RUNGS = {"plain": "reduce.add_on_load", "unrolled": "reduce.unrolled"}
_FEW_VALUES = 10_000


def _partials(count: int) -> gp.DeviceArray:
    """Room for the sums of all passes, each of which leaves one for 256 items or more."""
    return gp.empty(count // 128 + 4, np.int32)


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


def _count(bench: Bench, experiment: Experiment, bits: gp.DeviceArray) -> int:
    ones, at = np.count_nonzero(bits.to_numpy()), bits.size if experiment.swept else None
    partials, total, our_total = _partials(bits.size), gp.empty((), "i4"), gp.empty((), "i8")
    for rung, step in _COUNTING_RUNGS.items():
        call = bench.step(step, bits, bits.size, partials, total)
        bench.measure(experiment, rung, call, equal(total, ones), bits.nbytes, at)
    ours = partial(gp.count_nonzero, bits, out=our_total)
    bench.measure(experiment, "gp.count_nonzero", ours, equal(our_total, ones), bits.nbytes, at)
    return int(ones)


def count_ones(bench: Bench, most: int) -> Iterator[Experiment | str]:
    bench.require(5 * most)
    generator = gp.random.Generator(0)
    bits = generator.integers(0, 2, max(most, _FEW_VALUES), np.int32, device=bench.gpu.device)
    few = Experiment(f"Counting the ones among {_FEW_VALUES:,} int32 values made on the GPU")
    ones = _count(bench, few, bits[:_FEW_VALUES])
    yield few
    many = Experiment("The same over sizes", peak=bench.gpu.peak_gb_per_s, swept="values")
    for count in [*(10**power for power in range(4, 10) if 10**power < most), most]:
        _count(bench, many, bits[:count])
    yield many
    idle_ms = bench.median(lambda: bench.event_ms(bench.step("hold", 0), 0.02, calls=20))
    yield f"{ones:,} of the {_FEW_VALUES:,} values are ones."
    yield f"A kernel that does nothing takes {idle_ms * 1e3:.1f} microseconds."
