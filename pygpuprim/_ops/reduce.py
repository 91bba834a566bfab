"""What every reduction does with its arguments."""

from __future__ import annotations

import functools
import math
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from .. import _core
from .._arrays.device_array import DeviceArray, allocate, as_input
from .._arrays.operators import Derived
from .._base.axes import split_axes
from .._base.dtypes import BOOL, INT64, DType, accumulated, canonical, numeric
from .._base.errors import warn
from .._base.layout import Shape
from .._base.scalars import as_item, as_time_item, python_number
from .._containers.labels import check_items
from .._dispatch.call import Call
from .._dispatch.estimate import Cost
from .._dispatch.placement import AS_INPUTS, GPU_FAILURES, Extent, Primitive, moved, place
from .._dispatch.progress import Progress
from .._expr.filters import EVERYTHING, as_filter, without_nan
from .._runtime.devices import Device

# What `reduce` takes by name.
ReduceOp = Literal[
    "sum", "prod", "mean", "min", "max", "argmin", "argmax", "any", "all", "count_nonzero"
]
OPS: tuple[str, ...] = get_args(ReduceOp)

_SPREADS = "var", "std"
_ONE_READ = Cost(core_ns_per_byte=0.04)
_FINISHING_NS = 3  # for each output
_SPREAD = Cost(core_ns=0.3, core_ns_per_byte=0.06, float64_operations=10)
PRIMITIVES = {op: Primitive(op, _ONE_READ) for op in OPS}
PRIMITIVES |= {op: Primitive(op, _SPREAD, repeats=True) for op in _SPREADS}
_FLOAT_PRODUCT = Primitive("prod", Cost(core_ns=0.8), repeats=True)
_NEED_AN_ITEM = frozenset(["min", "max", "argmin", "argmax"])
_WARNINGS = {
    "mean": "Mean of empty slice",
    "var": "Degrees of freedom <= 0 for slice",
    "std": "Degrees of freedom <= 0 for slice",
}
_FIXED_DTYPES = dict.fromkeys(["argmin", "argmax", "count", "count_nonzero"], INT64)
_FIXED_DTYPES |= {"any": BOOL, "all": BOOL}
# The primitive, its code, the result's dtype, and whether the items are dates or durations.
_Resolved: TypeAlias = "tuple[Primitive, int, DType, bool]"
# In one look-up, for each op and input dtype met so far.
_USUAL: dict[str, dict[DType, _Resolved]] = {op: {} for op in PRIMITIVES}


def result_dtype(op: str, dtype: DType, requested: Any = None) -> DType:
    if dtype.kind in "mM" and (op in _NEED_AN_ITEM or (op, dtype.kind) == ("sum", "m")):
        if requested is not None:
            raise TypeError(f"the sum of {dtype} takes no dtype=")
        return _FIXED_DTYPES.get(op, canonical(dtype))
    native = numeric(dtype, op)
    if op in ("sum", "prod", "mean"):
        return accumulated(native, op, requested)
    return accumulated(native, "mean", None) if op in _WARNINGS else _FIXED_DTYPES.get(op, native)


def _resolved(op: str, dtype: DType, requested: Any) -> _Resolved:
    result = result_dtype(op, dtype, requested)
    primitive = _FLOAT_PRODUCT if (op, result.kind) == ("prod", "f") else PRIMITIVES[op]
    return primitive, _core.REDUCE_OPS[op], result, dtype.kind in "mM"


@functools.lru_cache(maxsize=256)
def _extent(kept: Shape, items: int, dtype: DType, result: DType, is_hard: bool) -> Extent:
    """It `is_hard` with a filter, or along rows. Each output has `items`, and must be finished."""
    reading_ns = max(items, 1) * dtype.itemsize * _ONE_READ.core_ns_per_byte
    effort = (4 if is_hard else 1) + _FINISHING_NS * bool(kept) / reading_ns
    return Extent(effort=effort, written=math.prod(kept) * result.itemsize)


def _lines(axis: Any, shape: Shape, dtype: DType, result: DType) -> tuple[int, Shape, int, Extent]:
    """With no filter: the bits of the axes, the shape kept, the items of each, and the work."""
    bits, kept, _, items = split_axes(axis, shape)
    is_along_rows = 2 * bits >> len(shape) > 0
    extent = _extent(kept, items, dtype, result, is_along_rows) if kept else AS_INPUTS
    return bits, kept, items, extent


_lines_of_one_axis = functools.lru_cache(maxsize=256)(_lines)  # a tenth of a small call


def checked_ddof(ddof: Any) -> float:
    number = float(python_number(ddof, "ddof"))
    if not math.isfinite(number):
        raise ValueError(f"ddof must be finite, not {ddof}")
    return number


def checked_initial(initial: Any, dtype: DType, is_zoned: bool) -> np.generic:
    if dtype.kind in "mM":
        return as_time_item(initial, dtype, is_zoned, "initial")
    return as_item(python_number(initial, "initial"), dtype, "initial")


def report_too_few(op: str, selected: bool) -> None:
    if op in _WARNINGS or op == "nan":
        warn(_WARNINGS.get(op, "All-NaN slice encountered"), RuntimeWarning)
        return
    remedy = "" if op.startswith("arg") else "; pass initial="
    raise ValueError(f"an empty {'selection' if selected else 'array or axis'} has no {op}{remedy}")


def _steps() -> Any:
    from . import reduce_steps

    return reduce_steps


def total(
    call: Call, op: str, x: Any, dtype: DType, kept: Any = EVERYTHING, option: Any = None
) -> Any:
    """Of all of `x`, as a step of another call."""
    if not isinstance(x, Derived) and kept is EVERYTHING:
        return _core.reduce_all(call, _core.REDUCE_OPS[op], x, dtype)
    result = np.empty((), dtype)
    _steps().reduce(call, op, x, (1 << x.ndim) - 1, kept, option, result, False)
    return result[()]


def reduce(
    op: str,
    x: Any,
    axis: Any,
    dtype: Any,
    keepdims: bool,
    where: Any,
    out: Any,
    device: Device,
    stream: Any,
    progress: Progress,
    option: Any = None,
    skips_nan: bool = False,
) -> Any:
    """`option` is `initial` for min and max, and the checked `ddof` for var and std."""
    array: Any = x
    is_derived = has_nulls = in_batches = False
    if type(x) is not np.ndarray and isinstance(array := as_input(x, "x"), Derived):
        is_derived, has_nulls, in_batches = True, array._has_nulls, array._in_batches
    given = array.dtype
    resolved = _USUAL[op].get(given) if dtype is None else _resolved(op, given, dtype)
    if resolved is None:
        resolved = _USUAL[op][given] = _resolved(op, given, None)
    primitive, code, result, is_time = resolved
    is_simple = not (has_nulls or in_batches or is_time)
    # The usual cases need no Call, which would cost as much as adding thousands of items.
    if (
        where is out is progress is None
        and is_simple
        and array.size
        and not (keepdims or skips_nan)
    ):
        if axis is None and option is None:
            placement = place(primitive, (array,), device, stream)
            try:
                return _core.reduce_all(placement, code, array, result)
            except GPU_FAILURES as error:
                if not placement.may_move:
                    raise
                return _core.reduce_all(moved(error), code, array, result)
        if (
            (type(axis) is int or not op.startswith("arg"))
            if option is None
            else op in _SPREADS and not is_derived
        ):
            lines = _lines_of_one_axis if type(axis) is int else _lines
            bits, kept, items, extent = lines(axis, array.shape, given, result)
            if option is None or option < items:
                placement = place(primitive, (array,), device, stream, None, extent)
                is_resident = kept and placement.resident
                new = (
                    allocate(kept, result, placement.stream)
                    if is_resident
                    else np.empty(kept, result)
                )
                own = None if option is None else (option, False)
                try:
                    _core.reduce(placement, code, array, bits, EVERYTHING, own, new, False)
                except GPU_FAILURES as error:
                    if not placement.may_move:
                        raise
                    _core.reduce(moved(error), code, array, bits, EVERYTHING, own, new, False)
                return new if kept else new[()]

    if op.startswith("arg") and np.iterable(axis):
        raise TypeError(f"{op} takes one axis, not {axis!r}")
    axes = split_axes(axis, array.shape)
    refuses, skips_nan = skips_nan, skips_nan and given.kind in "fmM"
    kept_items = without_nan(where, array) if skips_nan else as_filter(where, array)
    if where is not None:
        check_items(x, where, "x and where", refuses)
    if skips_nan and option != option:  # as an initial value it is skipped too
        option = None
    if op in _NEED_AN_ITEM and option is not None:
        option = checked_initial(option, result, getattr(array, "_is_zoned", False))
    shape = axes.kept_dims if keepdims else axes.kept
    is_plain = kept_items is EVERYTHING and not (axes.kept and axes.bits >> array.ndim - 1)
    extent = _extent(axes.kept, axes.items, given, result, not is_plain)
    call = Call(primitive, (array, kept_items.mask), out, device, stream, progress, extent)
    must_have_items = op in _NEED_AN_ITEM and option is None
    too_few = axes.items <= (max(option, 0) if op in _SPREADS else 0)
    if too_few and (must_have_items or op in _WARNINGS):
        report_too_few(op, False)

    is_scalar = out is None and not shape and not (keepdims and call.placement.resident)
    written = np.empty((), result) if is_scalar else call.output(shape, result)
    is_all_nan_warned = skips_nan and must_have_items
    warns = is_all_nan_warned or (op in _WARNINGS and not too_few)
    # A warning is not worth a wait, so a result that stays on the GPU gives none.
    may_drop = kept_items is not EVERYTHING or has_nulls
    watch = may_drop and (not isinstance(written, DeviceArray) if warns else must_have_items)
    if op in _SPREADS:
        option = option, skips_nan
    squeezed = written.reshape(axes.kept) if keepdims else written
    if is_simple and not (call.in_batches or is_derived):
        too_few = call.run(
            _core.reduce, code, array, axes.bits, kept_items, option, squeezed, watch
        )
    elif (frame := _steps().frame_of(array, axes.bits)) is not None:
        selection = where, kept_items.mask, skips_nan
        too_few = call.run(_steps().by_columns, op, frame, selection, option, squeezed) and watch
    else:
        too_few = call.run(
            _steps().reduce, op, array, axes.bits, kept_items, option, squeezed, watch
        )
    if too_few:
        report_too_few("nan" if is_all_nan_warned else op, True)
    return call.end(written[()]) if is_scalar else call.finish()
