from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._arrays.device_array import Array, as_input
from .._arrays.memory import to_numpy
from .._base import typed
from .._base.docstrings import documented
from .._base.dtypes import INT64, DType, numeric
from .._base.hints import ArrayInput, Range, StreamLike
from .._containers import labels
from .._dispatch.call import Call
from .._dispatch.estimate import Cost
from .._dispatch.placement import Primitive
from .._dispatch.progress import Progress
from .._expr.filters import Filter, Where, as_filter, skipping_nulls
from .._expr.predicates import Predicate, between
from .._runtime.devices import Device
from . import bin_edges
from .aggregate import Aggregate, Feed, accumulate
from .reduce_aggregate import Reduction

_HISTOGRAM = Primitive(
    "histogram", Cost(core_ns=2.5, gpu_call_ns=90e3, call_ns=60e3), needs_stream=True
)

_MANY_BINS = 1 << 15

_Result = TypeVar("_Result")


def _on_host(edges: Array) -> NDArray[Any]:
    return edges if isinstance(edges, np.ndarray) else to_numpy(edges)


def bins_for(call: Call | None, dtype: DType, edges: NDArray[Any]) -> tuple[Any, Any, Any]:
    """NumPy's edges as kernels compare with them; the same where `call` runs; and their fit."""
    # Kernels need a bin, so where there is none they get one that nothing falls in.
    compared = bin_edges.comparable(edges if len(edges) > 1 else np.array([1.0, 0.0]), dtype)
    return compared, compared if call is None else call.uploaded(compared), _core.fit_bins(compared)


class Histogram(Aggregate):
    """Counts for NumPy's `edges`, where `call` runs. `counts` is the state itself."""

    def __init__(self, call: Call | None, dtype: DType, edges: Any, made: Any = None) -> None:
        """`made` is what `bins_for` would give."""
        self.bins = max(len(edges) - 1, 0)
        self.compared, self.edges, guess = made or bins_for(call, dtype, _on_host(edges))
        length = len(self.compared) - 1
        self.counts = np.zeros(length, INT64) if call is None else call.table(length, INT64)
        self._handle = _core.histogram_aggregate(dtype, self.edges, guess, self.counts)
        self._recipe = None, dtype, edges

    def on_host(self, call: Call) -> Self:
        """Always a new one, since only those with the same bits in their edges can merge."""
        return self.empty_like().load(self.saved(call))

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
    finish: Callable[[Call, Any, NDArray[Any]], _Result],
    x: Any,
    bins: Any,
    range: Any,
    where: Any,
    device: Device,
    stream: Any = None,
    progress: Progress = None,
    weights: Any = None,
) -> _Result:
    """A whole call. `finish` is given it; its `Histogram`, or with weights its `Groups`; and
    NumPy's edges."""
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

    def compute(call: Call, kept: Filter) -> _Result:
        edges, made = bins, None
        if isinstance(bins, int):
            found = []
            if range is None:
                call.expect(array, kept.mask, *call.inputs)
                stats = Reduction("stats", dtype, (), None, _core.SUMS_IGNORED)
                accumulate(call, "stats", [Feed(stats, array, kept)])
                found = extremes(stats)
            if bins >= _MANY_BINS and weights is None:
                from . import many_edges

                made = many_edges.made_in_place(call, found, dtype, bins, range)
            edges = made[0] if made else bin_edges.even_edges(found, dtype, bins, range)
            if (inside := _exact_range(range, dtype)) is not None:
                both = inside & where if isinstance(where, Predicate) else inside
                kept = Filter(kept.mask, both._encoded(dtype))
        if weights is not None:
            groups = weighted.gather(call, array, weights, kept, bins_for(call, dtype, edges))
            return finish(call, groups, edges)
        state = Histogram(call, dtype, edges, made)
        accumulate(call, "histogram", [Feed(state, array, kept)])
        return finish(call, state, edges)

    return call.end(call.run(compute, kept))


def _results(call: Call, state: Histogram, edges: Any) -> tuple[Array, Array]:
    counts = state.counts if state.bins else state.counts[:0]
    if call.placement.resident:
        if not isinstance(edges, np.ndarray):
            return counts, edges
        return counts, state.edges if state.compared is edges else call.uploaded(edges)
    if not isinstance(counts, np.ndarray):
        counts = state.finish(call, "count", call.new((state.bins,), INT64))
    return counts, edges


def as_density(sums: NDArray[Any], edges: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        return sums / np.diff(edges).astype(float) / sums.sum()  # type: ignore[no-any-return]


@typed.Histogram
@documented
def histogram(
    x: ArrayInput,
    bins: ArrayLike = 10,
    range: Range | None = None,
    *,
    weights: ArrayInput | None = None,
    density: bool = False,
    where: Where | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> tuple[Array, Array]:
    """Count the elements in bins, with the counts and edges of `numpy.histogram`.

    Parameters
    ----------
    $x $bins $range $weights $density $where $device $stream $progress

    Returns
    -------
    counts : numpy.ndarray or DeviceArray
        Each bin's count, sum of weights or density.
    edges : numpy.ndarray or DeviceArray
        One more than there are bins. Both results are on the GPU if any operand is.

    Examples
    --------
    >>> gp.histogram([1, 2, 2, 4, np.nan], 3, where=gp.notnan())
    (array([1, 2, 1]), array([1., 2., 3., 4.]))
    """

    def finish(call: Call, state: Any, edges: NDArray[Any]) -> tuple[Any, Any]:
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
            sums = call.uploaded(as_density(on_host, _on_host(edges)))
        return sums, own_edges

    return gather(finish, x, bins, range, where, device, stream, progress, weights)
