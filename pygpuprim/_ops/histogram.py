from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays.device_array import Array, as_input
from .._base.dtypes import INT64, DType, numeric
from .._containers import labels
from .._dispatch.call import Call
from .._dispatch.placement import Primitive
from .._dispatch.progress import Progress
from .._expr.filters import Filter, as_filter, skipping_nulls
from .._expr.predicates import Predicate, between
from .._runtime.devices import Device
from . import bin_edges
from .aggregate import Aggregate, Feed, accumulate
from .reduce_aggregate import Reduction

_HISTOGRAM = Primitive("histogram", needs_stream=True)


def bins_for(call: Call | None, dtype: DType, edges: NDArray[Any]) -> tuple[Any, Any, Any]:
    """NumPy's edges as kernels compare with them; the same where `call` runs; and their fit."""
    # Kernels need a bin, so where there is none they get one that nothing falls in.
    compared = bin_edges.comparable(edges if len(edges) > 1 else np.array([1.0, 0.0]), dtype)
    return compared, compared if call is None else call.uploaded(compared), _core.fit_bins(compared)


class Histogram(Aggregate):
    """Counts for NumPy's `edges`, where `call` runs. `counts` is the state itself."""

    def __init__(self, call: Call | None, dtype: DType, edges: NDArray[Any]) -> None:
        self.bins = max(len(edges) - 1, 0)
        self.compared, self.edges, guess = bins_for(call, dtype, edges)
        length = len(self.compared) - 1
        self.counts = np.zeros(length, INT64) if call is None else call.table(length, INT64)
        self._handle = _core.histogram_aggregate(dtype, self.edges, guess, self.counts)
        self._recipe = None, dtype, edges

    def __sizeof__(self) -> int:
        return super().__sizeof__() + int(self.compared.nbytes)


def extremes(stats: Reduction) -> list[Any]:
    return [stats.result(op)[()] for op in ("min", "max")] if stats.result("count") else []


def _exact_range(range: Any, dtype: DType) -> Predicate | None:
    """NumPy bins 64-bit integers as floats, but first holds them to the range as integers."""
    if range is None or dtype.kind == "f" or dtype.itemsize < 8:
        return None
    low, high = range
    return between(low, high) if low != high and max(-int(low), int(high)) >= 2**53 else None


def gather(
    x: Any,
    bins: Any,
    range: Any,
    where: Any,
    device: Device,
    stream: Any = None,
    progress: Progress = None,
    weights: Any = None,
) -> tuple[Call, Any, NDArray[Any]]:
    """The call, which has yet to end; its `Histogram`, or with weights its `Groups`; and NumPy's
    edges."""
    array = as_input(x, "x")
    dtype = numeric(array.dtype, "histogram")
    if type(bins) is not int:
        labels.common_unit(labels.unit_of(x), labels.unit_of(bins), "x and bins")
    bins, range = bin_edges.checked_bins(bins), bin_edges.checked_range(range)
    array, kept = skipping_nulls(array, as_filter(where, array))
    if where is not None:
        labels.check_items(x, where, "x and where")
    if weights is not None:
        from .group import weighted

        weights, kept = weighted.checked_weights(x, array, weights, kept)
    call = Call(_HISTOGRAM, (array, kept.mask, weights), None, device, stream, progress)
    edges = bins
    if isinstance(bins, int):
        found = []
        if range is None:
            call.expect(array, kept.mask, *call.inputs)
            stats = Reduction("stats", dtype, (), None, _core.SUMS_IGNORED)
            accumulate(call, "stats", [Feed(stats, array, kept)])
            found = extremes(stats)
        edges = bin_edges.even_edges(found, dtype, bins, range)
        if (inside := _exact_range(range, dtype)) is not None:
            both = inside & where if isinstance(where, Predicate) else inside
            kept = Filter(kept.mask, both._encoded(dtype))
    if weights is not None:
        return (
            call,
            weighted.gather(call, array, weights, kept, bins_for(call, dtype, edges)),
            edges,
        )
    state = Histogram(call, dtype, edges)
    accumulate(call, "histogram", [Feed(state, array, kept)])
    return call, state, edges


def _results(call: Call, state: Histogram, edges: NDArray[Any]) -> tuple[Array, Array]:
    counts = state.counts if state.bins else state.counts[:0]
    if call.placement.resident:
        return counts, state.edges if state.compared is edges else call.uploaded(edges)
    if not isinstance(counts, np.ndarray):
        counts = state.finish(call, "count", call.new((state.bins,), INT64))
    return counts, edges


def as_density(sums: NDArray[Any], edges: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        return sums / np.diff(edges).astype(float) / sums.sum()  # type: ignore[no-any-return]


def histogram(
    x: Any,
    bins: Any = 10,
    range: Any = None,
    *,
    weights: Any = None,
    density: bool = False,
    where: Any = None,
    device: Device = None,
    stream: Any = None,
    progress: Progress = None,
) -> tuple[Any, Any]:
    """NumPy's counts and edges, for a number of bins or for explicit edges.

    With `weights`, each bin has their correctly rounded sum. `density` scales the area to 1.

    >>> gp.histogram([1, 2, 2, 4, np.nan], 3, where=gp.notnan())
    (array([1, 2, 1]), array([1., 2., 3., 4.]))
    """
    call, state, edges = gather(x, bins, range, where, device, stream, progress, weights)
    if weights is None:
        sums, own_edges = _results(call, state, edges)
    else:
        from .group.weighted import finished

        sums = finished(call, state, len(edges), call.new)
        own_edges = call.uploaded(edges) if call.placement.resident else edges
    call.bytes_out = sums.nbytes
    if density and isinstance(sums, np.ndarray):
        sums = as_density(sums, edges)
    elif density:
        on_host = np.empty(sums.shape, sums.dtype)
        call.deliver(sums, on_host)
        sums = call.uploaded(as_density(on_host, edges))
    return call.end((sums, own_edges))
