from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._arrays.device_array import as_array
from .._base.axes import split_axes
from .._base.dtypes import INT64, DType, numeric
from .._dispatch.placement import place, quietly, with_stream
from .._dispatch.progress import Progress, as_half
from .._dispatch.results import new_table, on_host, uploaded
from .._expr.predicates import Predicate, between
from .._expr.selection import as_where
from . import bin_edges
from .stats import Stats, gather


def extremes(stats: Stats) -> list[Any]:
    return [stats.min, stats.max] if stats.count else []


def _exact_range(range: Any, dtype: DType) -> Predicate | None:
    """NumPy bins 64-bit integers as floats, but first holds them to the range as integers."""
    if range is None or dtype.kind == "f" or dtype.itemsize < 8:
        return None
    low, high = range
    return between(low, high) if low != high and max(-int(low), int(high)) >= 2**53 else None


def histogram(
    x: Any,
    bins: Any = 10,
    range: Any = None,
    *,
    where: Any = None,
    device: str | None = None,
    stream: Any = None,
    progress: Progress = None,
) -> tuple[Any, Any]:
    """NumPy's counts and edges, for a number of bins or for explicit edges.

    >>> gp.histogram([1, 2, 2, 4, np.nan], 3, where=gp.notnan())
    (array([1, 2, 1]), array([1., 2., 3., 4.]))
    """
    array = as_array(x, "x")
    dtype = numeric(array.dtype, "histogram")
    bins, range = bin_edges.checked_bins(bins), bin_edges.checked_range(range)
    selection, mask = as_where(where, array)
    placement = with_stream(place("histogram", device, stream, progress, array, mask))

    ranges = None
    if isinstance(bins, int):
        found = []
        if range is None:
            everything = split_axes(None, array.shape)
            first = quietly(placement)._replace(progress=as_half(placement.progress, 0))
            found = extremes(gather(first, array, everything, selection, exact_sums=False))
            placement = placement._replace(progress=as_half(placement.progress, 1))
        edges = bin_edges.even_edges(found, dtype, bins, range)
        if (inside := _exact_range(range, dtype)) is not None:
            ranges = (inside & where if isinstance(where, Predicate) else inside)._encoded(dtype)
    else:
        edges = bins
    if len(edges) < 2:  # a bin that nothing falls in, which is dropped below
        compared = bin_edges.comparable(np.array([1.0, 0.0]), dtype)
    else:
        compared = bin_edges.comparable(edges, dtype)

    counts, on_device = (
        new_table(placement, len(compared) - 1, INT64),
        uploaded(placement, compared),
    )
    _core.histogram(
        placement, array, selection, ranges, on_device, bin_edges.guess(compared), counts
    )
    counts = counts if len(edges) > 1 else counts[:0]
    if not placement.on_gpu:
        return on_host(placement, counts), edges
    return counts, on_device if compared is edges else uploaded(placement, edges)
