from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._arrays.device_array import DeviceArray, Input, ScalarOrArray, as_input
from ..._arrays.operands import check_output
from ..._arrays.operators import Derived
from ..._base import typed
from ..._base.axes import split_axes
from ..._base.docstrings import documented
from ..._base.dtypes import FLOAT64, DType
from ..._base.hints import ArrayInput, ArrayOutput, Axes, StreamLike
from ..._base.layout import checked_nbytes
from ..._base.pickling import publish
from ..._containers.labels import check_items
from ..._dispatch.boxes import part
from ..._dispatch.call import Call
from ..._dispatch.estimate import Cost
from ..._dispatch.placement import Extent, Primitive
from ..._dispatch.progress import Progress
from ..._dispatch.workspace import Workspace
from ..._expr.expr import as_expr
from ..._expr.filters import Filter, Where, as_filter
from ..._runtime.devices import Device
from .. import reduce_steps
from . import selection, short_lines
from .interpolation import Method, Quantiles, median_of, quantiles_of
from .lines import Lines, arranged, like_lines, ordered_dtype

_NAMES = "median", "quantile", "nanmedian", "nanquantile"
_COST = Cost(
    core_ns=0.6, core_ns_per_byte=0.08, float32_operations=2000, gpu_call_ns=110e3, call_ns=280e3
)
PRIMITIVES = {name: Primitive(name, _COST, needs_stream=True) for name in _NAMES}
_SHORT_LINE, _SHORT_LINES_EFFORT = 4096, 3.5  # those are sorted
_FEW_RESULTS = 1 << 14  # which NumPy finishes sooner than an expression is built
_SLAB_BYTES_ON_CPU = 16 << 20  # which malloc reuses, with no page faults


class Finder:
    """Fills results, and notes whether any had no items."""

    def __init__(self, work: Workspace, wanted: Quantiles, dtype: DType, skips_nan: bool) -> None:
        self.work, self.wanted, self.dtype, self.skips_nan = work, wanted, dtype, skips_nan
        self.found_empty = False

    def _value(self, a: Any, b: Any, counts: Any, has_nan: Any) -> Any:
        if isinstance(counts, np.ndarray):
            self.found_empty |= not counts.all()
        elif not self.work.call.placement.resident or self.wanted.dtype.kind not in "fmM":
            self.found_empty |= not self.work.fetched(counts._simplest()).all()
        return self.wanted.value(a.astype(self.dtype), b.astype(self.dtype), counts, has_nan)

    def _of_short(self, lines: Lines, skips_nan: bool) -> Any:
        work, kind = self.work, lines.x.dtype.kind
        table, counts = short_lines.as_table(work, lines, skips_nan)
        work.count_pass(*lines[:2])
        with_numpy = kind in "mM" or len(table) * self.wanted.shares.size <= _FEW_RESULTS
        counts = work.fetched(counts) if with_numpy or len(counts) == 1 else as_expr(counts, "x")
        ranks = [*self.wanted.ranks(counts), *([counts - 1] * (kind in "fmM" and not skips_nan))]
        items = short_lines.at_ranks(work, table, ranks, with_numpy)
        a, b, *last = items if with_numpy else (as_expr(own, "x") for own in items)
        return self._value(a, b, counts, last[0] != last[0] if last else None)

    def _of_long(self, lines: Lines, skips_nan: bool) -> Any:
        shares = np.sort(self.wanted.shares).astype(FLOAT64, copy=False)
        items, counts, has_greatest = selection.select(
            self.work, lines, shares, self.wanted.both_ranks, skips_nan
        )
        has_nan = has_greatest if items.dtype.kind in "fmM" and not skips_nan else None
        return self._value(items[:, : shares.size], items[:, shares.size :], counts, has_nan)

    def fill(self, result: Any, x: Input, kept: Filter, bits: int) -> None:
        """`result` has an axis for the quantiles, and then the axes that are not reduced."""
        work, count = self.work, self.wanted.shares.size
        lines, order = arranged(x, kept, bits, False)
        if not lines.length:
            nothing = np.zeros((1, 1), self.dtype)
            value = self._value(nothing, nothing, np.zeros((1, 1), int), None)
            work.copy(np.broadcast_to(value[0, 0], result.shape), result)
            return
        by_radix = short_lines.suit_radix_selection(work, lines, count)
        if is_short := by_radix or short_lines.are_short(work, lines, count):
            room = min(work.budget, _SLAB_BYTES_ON_CPU) if work.stream is None else work.budget
            is_in_place = by_radix and lines.mask is None and work.holds(lines.x)
            most = room // max(lines.length * x.dtype.itemsize * (not is_in_place), 24 * count)
        else:
            most = selection.most_lines(work, lines, count)
        find, view = self._of_short if is_short else self._of_long, like_lines(result, 0, order)
        for box, group in lines.groups(most, is_short):
            values, target = find(group, self.skips_nan and x.dtype.kind in "fmM"), part(view, box)
            if isinstance(values, Derived):
                values = work.held(values, values.shape)
            work.copy(values.reshape(target.shape), target)


def quantiles(
    name: str,
    wanted_of: Callable[[DType], Quantiles],
    x: Any,
    axis: Any,
    keepdims: bool,
    where: Any,
    out: Any,
    device: Device,
    stream: Any,
    progress: Progress,
) -> Any:
    array = as_input(x, "x")
    dtype = ordered_dtype(array.dtype, name)
    wanted, axes = wanted_of(dtype), split_axes(axis, array.shape)
    kept = as_filter(where, array)
    if where is not None:
        check_items(x, where, "x and where", True)
    shape = wanted.shape + (axes.kept_dims if keepdims else axes.kept)
    checked_nbytes(shape, wanted.dtype.itemsize)
    effort = _SHORT_LINES_EFFORT if axes.items < _SHORT_LINE else wanted.shares.size**0.6
    call = Call(
        PRIMITIVES[name], (array, kept.mask), out, device, stream, progress, Extent(None, effort)
    )
    if out is not None:
        check_output(call.target, shape, wanted.dtype, "out")  # type: ignore[arg-type]
    is_scalar = out is None and not shape and not (keepdims and call.placement.resident)
    own_shape = wanted.shares.size, *axes.kept
    result = np.empty(own_shape, wanted.dtype) if is_scalar else call.new(own_shape, wanted.dtype)
    frame = reduce_steps.frame_of(array, axes.bits) if dtype.kind not in "mM" else None

    def fill(finder: Finder) -> None:
        if frame is not None and result.size:
            for place, own in enumerate(reduce_steps.columns_of(frame, where, kept.mask, False)):
                finder.fill(result[:, place], *own, 1)
        elif result.size:
            finder.fill(result, array, kept, axes.bits)

    def compute(call: Call) -> Finder:
        finder = Finder(Workspace(call), wanted, dtype, name.startswith("nan"))
        reads = call.inputs if frame is None else reduce_steps.values_of(frame, kept.mask)
        finder.work.run(lambda: fill(finder), reads)
        return finder

    finder = call.run(compute)
    if finder.found_empty:
        skipped_nans = finder.skips_nan and dtype.kind in "fmM" and axes.items > 0
        wanted.report_empty(name, skipped_nans, not isinstance(result, DeviceArray))
    call.bytes_out = result.nbytes
    if is_scalar:
        return call.end(result[0])
    call.result = result.reshape(shape)
    return call.finish()


@typed.Reduction
@documented
def median(
    x: ArrayInput,
    axis: Axes | None = None,
    *,
    keepdims: bool = False,
    where: Where | None = None,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ScalarOrArray:
    """Find the middle element, or the mean of the middle two; NaN if any element is NaN.

    It is exact, and usually takes one pass.

    Parameters
    ----------
    $x $axis $keepdims $where $out $device $stream $progress

    Returns
    -------
    $reduced

    See Also
    --------
    nanmedian, quantile

    Examples
    --------
    >>> print(gp.median([7, 1, 4, 100]))
    5.5
    """
    return quantiles("median", median_of, x, axis, keepdims, where, out, device, stream, progress)


@typed.Reduction
@documented
def nanmedian(
    x: ArrayInput,
    axis: Axes | None = None,
    *,
    keepdims: bool = False,
    where: Where | None = None,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ScalarOrArray:
    """Find the median of the elements that are not NaN.

    A slice with nothing else gives NaN, with a warning.

    Parameters
    ----------
    $x $axis $keepdims $where $out $device $stream $progress

    Returns
    -------
    $reduced

    Examples
    --------
    >>> print(gp.nanmedian([7, np.nan, 4, 100]))
    7.0
    """
    options = keepdims, where, out, device, stream, progress
    return quantiles("nanmedian", median_of, x, axis, *options)


@typed.Quantile
@documented
def quantile(
    x: ArrayInput,
    q: ArrayLike,
    axis: Axes | None = None,
    *,
    method: Method = "linear",
    keepdims: bool = False,
    where: Where | None = None,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ScalarOrArray:
    """Find exact quantiles, as `numpy.quantile` defines them; NaN if any element is NaN.

    All the quantiles share their passes over `x`, so ask for them in one call.

    Parameters
    ----------
    $x $q $axis $method $keepdims $where $out $device $stream $progress

    Returns
    -------
    $reduced

    See Also
    --------
    nanquantile, median

    Examples
    --------
    >>> gp.quantile([1, 2, 3, 4, 5], [0.25, 0.9])
    array([2. , 4.6])
    """
    options = keepdims, where, out, device, stream, progress
    return quantiles("quantile", lambda own: quantiles_of(own, q, method), x, axis, *options)


@typed.Quantile
@documented
def nanquantile(
    x: ArrayInput,
    q: ArrayLike,
    axis: Axes | None = None,
    *,
    method: Method = "linear",
    keepdims: bool = False,
    where: Where | None = None,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ScalarOrArray:
    """Find quantiles of the elements that are not NaN.

    A slice with nothing else gives NaN, with a warning.

    Parameters
    ----------
    $x $q $axis $method $keepdims $where $out $device $stream $progress

    Returns
    -------
    $reduced

    Examples
    --------
    >>> print(gp.nanquantile([1, np.nan, 3], 0.25))
    1.5
    """
    options = keepdims, where, out, device, stream, progress
    return quantiles("nanquantile", lambda own: quantiles_of(own, q, method), x, axis, *options)


publish("pygpuprim", [median, nanmedian, nanquantile, quantile])
