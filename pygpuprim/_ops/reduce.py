"""What every reduction does with its arguments."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .. import _core
from .._arrays.device_array import DeviceArray, allocate, as_input
from .._arrays.operators import Derived
from .._base.axes import split_axes
from .._base.dtypes import BOOL, INT64, DType, accumulated, canonical, numeric
from .._base.errors import warn
from .._base.scalars import as_item, as_time_item, python_number
from .._containers.labels import check_items
from .._dispatch.call import Call
from .._dispatch.placement import Primitive, place
from .._dispatch.progress import Progress
from .._expr.filters import EVERYTHING, as_filter, without_nan
from .._runtime.devices import Device

# What `reduce` takes by name.
OPS = ("sum", "prod", "mean", "min", "max", "argmin", "argmax", "any", "all", "count_nonzero")

_SPREADS = "var", "std"
_HEAVY = "prod", *_SPREADS
PRIMITIVES = {op: Primitive(op, is_light=op not in _HEAVY) for op in OPS + _SPREADS}
_NEED_AN_ITEM = frozenset(["min", "max", "argmin", "argmax"])
_WARNINGS = {
    "mean": "Mean of empty slice",
    "var": "Degrees of freedom <= 0 for slice",
    "std": "Degrees of freedom <= 0 for slice",
}
_FIXED_DTYPES = dict.fromkeys(["argmin", "argmax", "count", "count_nonzero"], INT64)
_FIXED_DTYPES |= {"any": BOOL, "all": BOOL}
# In one look-up: its primitive, its code, and the result dtype for each input dtype met so far.
_BY_NAME: dict[str, tuple[Primitive, int, dict[DType, DType]]] = {
    op: (primitive, _core.REDUCE_OPS[op], {}) for op, primitive in PRIMITIVES.items()
}


def result_dtype(op: str, dtype: DType, requested: Any = None) -> DType:
    if dtype.kind in "mM" and (op in _NEED_AN_ITEM or (op, dtype.kind) == ("sum", "m")):
        if requested is not None:
            raise TypeError(f"the sum of {dtype} takes no dtype=")
        return _FIXED_DTYPES.get(op, canonical(dtype))
    native = numeric(dtype, op)
    if op in ("sum", "prod", "mean"):
        return accumulated(native, op, requested)
    return accumulated(native, "mean", None) if op in _WARNINGS else _FIXED_DTYPES.get(op, native)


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
    shape, given = array.shape, array.dtype
    primitive, code, usual_dtypes = _BY_NAME[op]
    result = usual_dtypes.get(given) if dtype is None else result_dtype(op, given, dtype)
    if result is None:
        result = usual_dtypes[given] = result_dtype(op, given)
    is_simple = not (has_nulls or in_batches or given.kind in "mM")
    refuses, skips_nan = skips_nan, skips_nan and given.kind in "fmM"
    # The usual cases need no Call, which would cost as much as adding thousands of items.
    if where is out is progress is None and is_simple and not (skips_nan or keepdims or 0 in shape):
        if axis is None and option is None:
            return _core.reduce_all(place(primitive, (array,), device, stream), code, array, result)
        ndim = len(shape)
        if axis is None and op in _SPREADS and option < array.size and not is_derived:
            placement, item = place(primitive, (array,), device, stream), np.empty((), result)
            bits = (1 << ndim) - 1
            _core.reduce(placement, code, array, bits, EVERYTHING, (option, False), item, False)
            return item[()]
        if option is None and type(axis) is int and ndim > 1 and -ndim <= axis < ndim:
            axis %= ndim
            placement = place(primitive, (array,), device, stream)
            kept = shape[:axis] + shape[axis + 1 :]
            new = (
                allocate(kept, result, placement.stream)
                if placement.resident
                else np.empty(kept, result)
            )
            _core.reduce(placement, code, array, 1 << axis, EVERYTHING, None, new, False)
            return new

    if op.startswith("arg") and np.iterable(axis):
        raise TypeError(f"{op} takes one axis, not {axis!r}")
    axes = split_axes(axis, shape)
    kept_items = without_nan(where, array) if skips_nan else as_filter(where, array)
    if where is not None:
        check_items(x, where, "x and where", refuses)
    if skips_nan and option != option:  # as an initial value it is skipped too
        option = None
    if op in _NEED_AN_ITEM and option is not None:
        option = checked_initial(option, result, getattr(array, "_is_zoned", False))
    shape = axes.kept_dims if keepdims else axes.kept
    call = Call(primitive, (array, kept_items.mask), out, device, stream, progress)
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
        too_few = _core.reduce(call, code, array, axes.bits, kept_items, option, squeezed, watch)
    elif (frame := _steps().frame_of(array, axes.bits)) is not None:
        call.expect(*_steps().values_of(frame, kept_items.mask))
        columns = _steps().columns_of(frame, where, kept_items.mask, skips_nan)
        too_few = _steps().by_columns(call, op, columns, option, squeezed) and watch
    else:
        too_few = _steps().reduce(call, op, array, axes.bits, kept_items, option, squeezed, watch)
    if too_few:
        report_too_few("nan" if is_all_nan_warned else op, True)
    return call.end(written[()]) if is_scalar else call.finish()
