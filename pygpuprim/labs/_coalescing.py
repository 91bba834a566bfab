"""Patterns of access to global and to shared memory."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import pygpuprim as gp

from ._bench import Bench, Check, equal
from ._experiment import Experiment

_OFFSETS = range(33)
_STRIDES = 1, 2, 3, 4, 6, 8, 12, 16, 24, 32
_BANK_STRIDES = range(1, 34)
_REVERSALS = {
    "static shared memory": "coalescing.reverse_static",
    "dynamic shared memory": "coalescing.reverse_dynamic",
    "no shared memory": "coalescing.reverse_directly",
}
_WARP, _READS = 32, 1024


def _copies(bench: Bench, on_host: Any, x: gp.DeviceArray) -> Iterator[Experiment]:
    out, peak = gp.empty(x.size, np.int32), bench.gpu.peak_gb_per_s

    def measure(experiment: Experiment, offset: int, stride: int, at: int) -> None:
        expected = on_host[offset::stride]
        call = bench.step("coalescing.copy", x[offset:], len(expected), stride, out[offset:])
        check = Check([out], equal(out[offset::stride], expected).passes)
        bench.measure(experiment, "copy", call, check, 2 * expected.nbytes, at)

    title = f"Copy of {x.size:,} int32 values, from an offset"
    offsets = Experiment(title, peak=peak, swept="offset (items)")
    for offset in _OFFSETS:
        if offset < x.size:
            measure(offsets, offset, 1, at=offset)
    yield offsets
    title = "Copy of every nth of those values, counting only the bytes wanted"
    strides = Experiment(title, peak=peak, swept="stride (items)")
    for stride in _STRIDES:
        measure(strides, 0, stride, at=stride)
    yield strides


def _banks(bench: Bench, threads: int) -> Experiment:
    words = (_WARP - 1) * max(_BANK_STRIDES) + _READS
    on_host, table = bench.operand(words, np.int32, 0, 2**20)
    sums = gp.empty(threads, np.int32)
    title = "Reads of shared memory, with a warp's lanes a stride apart"
    banks = Experiment(title, swept="stride (words)")
    for stride in _BANK_STRIDES:
        by_lane = [on_host[lane * stride :][:_READS].sum() for lane in range(_WARP)]
        call = bench.step("coalescing.banks", table, words, stride, _READS, threads, sums)
        check = equal(sums, np.resize(by_lane, threads))
        bench.measure(banks, "shared memory", call, check, 4 * _READS * threads, stride)
    return banks


def _reversals(bench: Bench, on_host: Any, x: gp.DeviceArray) -> Experiment:
    out = gp.empty(x.size, np.int32)
    check, traffic = equal(out, on_host[::-1].copy()), 2 * x.nbytes
    reversals = Experiment(f"Reversal of {x.size:,} int32 values", peak=bench.gpu.peak_gb_per_s)
    for rung, step in _REVERSALS.items():
        bench.measure(reversals, rung, bench.step(step, x, x.size, out), check, traffic)
    ours = partial(out.copy_from, x[::-1])
    bench.measure(reversals, "gp.DeviceArray.copy_from", ours, check, traffic)
    return reversals


def experiments(bench: Bench, count: int) -> Iterator[Experiment]:
    bench.require(9 * count)
    on_host, x = bench.operand(count, np.int32, 0, 2**31)
    yield from _copies(bench, on_host, x)
    yield _banks(bench, count // 64 + 1)
    yield _reversals(bench, on_host, x)
