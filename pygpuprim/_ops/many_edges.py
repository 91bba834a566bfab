"""Even edges that are too many to leave to NumPy: the same bits, computed where the call runs."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base.dtypes import FLOAT32, FLOAT64, DType
from .._dispatch.call import Call
from .._dispatch.workspace import Workspace
from .._expr.expr import lazy
from . import bin_edges

_ROW = 1024


def _outer_edges(extremes: list[Any], range: Any) -> tuple[Any, Any]:
    first, last = range or extremes or (0, 1)
    return (first - 0.5, last + 0.5) if first == last else (first, last)


def _fit(count: int, first: Any, last: Any, made_in: DType) -> tuple[float, float] | None:
    """What `fit_bins` would measure, as a bound; or None if neighbouring edges might be equal."""
    limits, span = np.finfo(first.dtype), float(last) - float(first)
    epsilon, largest = float(limits.eps), max(abs(float(first)), abs(float(last)))
    step = span / count
    if not (
        max(4 * epsilon * largest, float(limits.tiny) / epsilon) < step < limits.max / 4 / count
    ):
        return None
    # Errors that grow with an edge's number, in half epsilons: `fit_bins` allows 4, guessing a bin
    # takes 3, and making the edge at most 5. Another 3 grow with its magnitude.
    by_number = 6 if made_in == first.dtype else 3.6
    return float(first.dtype.type(1 / step)), epsilon * (
        by_number * (count + 1) + 1.6 * largest / step
    )


def _for_narrow_integers(edges: Any, is_last: Any) -> Any:
    """Float32s that sort integers of up to 16 bits as the edges do, and are within 3 ulps."""
    rounded = edges.astype(FLOAT32)
    nudge = np.abs(rounded) * np.finfo(FLOAT32).eps + np.finfo(FLOAT32).tiny
    start = np.where(rounded == np.ceil(edges) - 1, rounded + nudge, rounded)
    return np.where(
        is_last, np.where(rounded == np.floor(edges) + 1, rounded - nudge, rounded), start
    )


def _narrow_fit(count: int, first: float, last: float) -> tuple[float, float]:
    limits, scale = np.finfo(FLOAT32), count / (last - first)
    largest = max(abs(first), abs(last))
    margin = float(limits.eps) * (4 * (count + 1) + 6 * largest * scale)
    is_usable = margin <= count and 1e-20 < largest < 1e20
    return (float(FLOAT32.type(scale)), margin) if is_usable else (0, 0)


def made_in_place(
    call: Call, extremes: list[Any], dtype: DType, count: int, range: Any
) -> tuple[Any, Any, Any] | None:
    """NumPy's edges, where the call's results land; what kernels compare with, where it runs; and
    their fit. None for the rare edges that are left to NumPy."""
    ends = bin_edges.even_edges(extremes, dtype, 1, range)
    if ends.dtype != (FLOAT32 if dtype == FLOAT32 else FLOAT64) or dtype == np.float16:
        return None
    pair, span = np.linspace(*_outer_edges(extremes, range), 2, retstep=True)
    fit = _fit(count, ends[0], ends[1], pair.dtype)
    if pair.dtype not in (ends.dtype, FLOAT64) or fit is None:
        return None
    step, rows = pair.dtype.type(span / count), count // _ROW + 1
    starts, offsets = np.arange(rows)[:, None] * _ROW, np.arange(_ROW)

    def computed(new: Any, sent: Any, narrows: bool = False) -> Any:
        number = lazy(sent(starts.astype(pair.dtype))) + sent(offsets.astype(pair.dtype))
        edges: Any = np.where(number == count, pair[1], number * step + pair[0])
        edges = (
            _for_narrow_integers(edges, number == count) if narrows else edges.astype(ends.dtype)
        )
        table = new((rows, _ROW), edges.dtype)
        call.compute_aside(edges, table)
        return table.reshape(-1)[: count + 1]

    work, narrows = Workspace(call), dtype.itemsize < 4
    there = computed(work.new, work.sent, narrows)
    if call.placement.resident or work.stream is None:
        returned = computed(work.new, work.sent) if narrows else there
    else:
        returned = computed(np.empty, np.asarray)
    return returned, there, _narrow_fit(count, *ends.tolist()) if narrows else fit
