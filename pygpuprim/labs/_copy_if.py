"""Filtering an array, over the fraction that is kept."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import pygpuprim as gp

from ._bench import Bench, Check
from ._experiment import Experiment

_RUNGS = {
    "one global atomic an item": "copy_if.per_item",
    "the same, as compiled": "copy_if.as_compiled",
    "shared-memory atomics": "copy_if.per_block",
    "warp-aggregated atomics": "copy_if.per_warp",
}
_PERCENTAGES = 5, 25, 50, 75, 100
_VALUES = 100 * 2**20


def _measure_at(
    bench: Bench, filters: Experiment, percentage: int, on_host: Any, x: gp.DeviceArray
) -> None:
    limit = _VALUES * percentage // 100
    in_order = on_host[on_host < limit]
    by_value = np.sort(in_order)
    out, counter = gp.empty(x.size, np.int32), gp.empty((), np.int32)
    scratch, kept = gp.empty(x.size // 8 + 2**16, np.uint8), np.zeros(1, np.int64)

    def measure(rung: str, call: Callable[[], object], count: Any, ordered: bool) -> None:
        def passes() -> bool:
            found = out[: len(in_order)].to_numpy()
            if not ordered:
                found.sort()
            expected = in_order if ordered else by_value
            return count.item() == len(expected) and np.array_equal(found, expected)

        traffic = x.nbytes + in_order.nbytes
        bench.measure(filters, rung, call, Check([out, count], passes), traffic, percentage)

    def ours(ordered: bool) -> None:
        kept[0] = len(gp.copy_if(x, below, ordered=ordered, out=out))

    below = gp.lt(limit)
    for rung, step in _RUNGS.items():
        measure(rung, bench.step(step, x, x.size, limit, out, counter), counter, False)
    thrust = bench.step("copy_if.thrust", x, x.size, limit, out, kept, scratch, scratch.size)
    measure("thrust::copy_if, in order", thrust, kept, True)
    measure("gp.copy_if, in order", lambda: ours(True), kept, True)
    measure("gp.copy_if, any order", lambda: ours(False), kept, False)


def ladder(bench: Bench, count: int) -> Iterator[Experiment | str]:
    bench.require(9 * count)
    on_host, x = bench.operand(count, np.int32, 0, _VALUES)
    title = f"Filter of {count:,} int32 values"
    filters = Experiment(title, peak=bench.gpu.peak_gb_per_s, swept="kept (%)")
    for percentage in _PERCENTAGES:
        _measure_at(bench, filters, percentage, on_host, x)
    yield filters
    yield (
        "The compiler turns atomicAdd(counter, 1) into one atomic a warp, which is what 'as "
        "compiled' measures; it does the same to the atomics in shared memory. The first rung uses "
        "an atomicInc that it cannot merge."
    )
    yield "The times of Thrust and gp.copy_if include bringing the count to the host."
