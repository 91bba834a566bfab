"""Transposing a matrix, beside copying it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

import pygpuprim as gp

from ._bench import Bench, equal
from ._experiment import Experiment


def ladder(bench: Bench, rows: int, columns: int) -> Iterator[Experiment]:
    traffic = 2 * 4 * rows * columns
    bench.require(traffic)
    on_host, x = bench.operand((rows, columns), np.float32, 0, 2**24)
    out = gp.empty((columns, rows), np.float32)
    copied = equal(out.reshape(rows, columns), on_host)
    turned = equal(out, np.ascontiguousarray(on_host.T))
    title = f"Transpose of {rows:,} x {columns:,} float32 values"
    moves = Experiment(title, peak=bench.gpu.peak_gb_per_s)
    for rung, step, check in [
        ("copy", "transpose.copy", copied),
        ("copy through shared memory", "transpose.copy_shared", copied),
        ("naive", "transpose.naive", turned),
        ("coalesced, 32 x 32 tile", "transpose.tiled", turned),
        ("tile padded to 33 columns", "transpose.padded", turned),
    ]:
        bench.measure(moves, rung, bench.step(step, x, rows, columns, out), check, traffic)
    bench.measure(moves, "gp.transpose", partial(gp.transpose, x, out=out), turned, traffic)
    yield moves
