"""What every reduction does with its arguments."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np

from .. import _core
from .._arrays.aliasing import overlaps
from .._arrays.device_array import Array, DeviceArray, as_array, as_output
from .._base.axes import split_axes
from .._base.dtypes import BOOL, INT64, DType, accumulated, numeric
from .._base.scalars import as_item, python_number
from .._dispatch.placement import place
from .._dispatch.progress import Progress
from .._dispatch.results import deliver, new_result
from .._expr.selection import as_where

# In the order of gp_reduce_op in csrc/math/reduction.h.
OPS = ("sum", "prod", "mean", "min", "max", "argmin", "argmax", "any", "all", "count_nonzero")
CODES = {name: code for code, name in enumerate([*OPS, "var", "std"])}

_NEED_AN_ITEM = frozenset(["min", "max", "argmin", "argmax"])
_WARNINGS = {
    "mean": "Mean of empty slice",
    "var": "Degrees of freedom <= 0 for slice",
    "std": "Degrees of freedom <= 0 for slice",
}
_FIXED_DTYPES = {"argmin": INT64, "argmax": INT64, "count_nonzero": INT64, "any": BOOL, "all": BOOL}
_usual_dtypes: dict[str, dict[DType, DType]] = {op: {} for op in CODES}


def result_dtype(op: str, dtype: DType, requested: Any = None) -> DType:
    native = numeric(dtype, op)
    if op in ("sum", "prod", "mean"):
        return accumulated(native, op, requested)
    return accumulated(native, "mean", None) if op in _WARNINGS else _FIXED_DTYPES.get(op, native)


def checked_ddof(ddof: Any) -> float:
    number = float(python_number(ddof, "ddof"))
    if not math.isfinite(number):
        raise ValueError(f"ddof must be finite, not {ddof}")
    return number


def _report_too_few(op: str, selected: bool) -> None:
    if op in _WARNINGS:
        warnings.warn(_WARNINGS[op], RuntimeWarning, stacklevel=4)
        return
    remedy = "" if op.startswith("arg") else "; pass initial="
    raise ValueError(f"an empty {'selection' if selected else 'array or axis'} has no {op}{remedy}")


def reduce(
    op: str,
    x: Any,
    axis: Any,
    dtype: Any,
    keepdims: bool,
    where: Any,
    out: Any,
    device: str | None,
    stream: Any,
    progress: Progress,
    option: Any = None,
) -> Any:
    """`option` is `initial` for min and max, and the checked `ddof` for var and std."""
    array = x if type(x) is np.ndarray else as_array(x, "x")
    result = (
        _usual_dtypes[op].get(array.dtype)
        if dtype is None
        else result_dtype(op, array.dtype, dtype)
    )
    if result is None:
        result = _usual_dtypes[op][array.dtype] = result_dtype(op, array.dtype)
    # The two usual cases skip the rest, which costs as much as adding thousands of items.
    shape = array.shape
    if where is out is option is None and not keepdims and 0 not in shape:
        if axis is None:
            placement = place(op, device, stream, progress, array)
            return _core.reduce(placement, CODES[op], array, result)
        if type(axis) is int and 0 <= axis < len(shape) > 1:
            placement = place(op, device, stream, progress, array)
            new = new_result(placement, shape[:axis] + shape[axis + 1 :], result)
            _core.reduce_into(placement, CODES[op], array, 1 << axis, None, None, new, True, False)
            return new

    if op.startswith("arg") and np.iterable(axis):
        raise TypeError(f"{op} takes one axis, not {axis!r}")
    axes = split_axes(axis, array.shape)
    selection, mask = as_where(where, array)
    if op in _NEED_AN_ITEM and option is not None:
        option = as_item(python_number(option, "initial"), result, "initial")
    shape = axes.kept_dims if keepdims else axes.kept
    target = None if out is None else as_output(out, shape, result)
    placement = place(op, device, stream, progress, array, mask, target)

    must_have_items = op in _NEED_AN_ITEM and option is None
    too_few = axes.items <= (max(option, 0) if op in ("var", "std") else 0)
    if too_few and (must_have_items or op in _WARNINGS):
        _report_too_few(op, False)
    is_scalar = target is None and not shape and not (keepdims and placement.on_gpu)
    written: Array
    if is_scalar:
        written = np.empty((), result)
    elif target is None or overlaps(array, target) or (mask is not None and overlaps(mask, target)):
        written = new_result(placement, shape, result)
    else:
        written = target
    # A warning is not worth a wait, so a result that stays on the GPU gives none.
    watch = selection is not None and (
        must_have_items
        or (op in _WARNINGS and not too_few and not isinstance(written, DeviceArray))
    )
    squeezed = written.reshape(axes.kept) if keepdims else written
    fresh = written is not target
    if _core.reduce_into(
        placement, CODES[op], array, axes.bits, selection, option, squeezed, fresh, watch
    ):
        _report_too_few(op, True)

    if target is None:
        return written[()] if is_scalar else written
    if fresh:
        deliver(placement, written, target)
    return out
