"""Reductions."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from . import _core
from ._axes import normalize_axes
from ._device_array import Array, DeviceArray, as_array, as_output, overlaps
from ._dtypes import BOOL, INT64, DType, accumulated, numeric
from ._placement import Placement, deliver, new_result, place
from ._progress import Progress

# In the order of gp_reduce_op in csrc/math/reduction.h.
OPS = ("sum", "prod", "mean", "min", "max", "argmin", "argmax", "any", "all", "count_nonzero")
_CODES = {name: code for code, name in enumerate(OPS)}
_NEED_AN_ITEM = frozenset(["min", "max", "argmin", "argmax"])
_FIXED_DTYPES = {"argmin": INT64, "argmax": INT64, "count_nonzero": INT64, "any": BOOL, "all": BOOL}


def _check_covers_all_axes(op: str, axis: Any, ndim: int) -> None:
    if op.startswith("arg") and isinstance(axis, tuple):
        raise TypeError(f"{op} takes one axis, not a tuple")
    if ndim == 0 and not isinstance(axis, tuple):
        ndim = 1  # NumPy lets a 0-d array be reduced over axis 0 or -1
    if len(normalize_axes(axis, ndim)) != ndim:
        raise NotImplementedError(f"{op} reduces whole arrays only, so axis must cover every axis")


def _check_empty(op: str) -> None:
    if op in _NEED_AN_ITEM:
        raise ValueError(f"an empty array has no {op}")
    if op == "mean":
        warnings.warn("Mean of empty slice", RuntimeWarning, stacklevel=4)


def _reduce_into(placement: Placement, code: int, x: Array, dtype: DType, out: Array) -> None:
    if not (isinstance(x, DeviceArray) and isinstance(out, DeviceArray) and x.size):
        value = _core.reduce(placement, code, x, dtype, None)
        deliver(placement, np.full(out.shape, value), out)
    elif out._operand[1] % dtype.itemsize or overlaps(x, out):
        temporary = new_result(placement, out.shape, dtype)
        _core.reduce(placement, code, x, dtype, temporary)
        deliver(placement, temporary, out)
    else:
        _core.reduce(placement, code, x, dtype, out)


def _reduce(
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
    initial: Any = None,
) -> Any:
    array = as_array(x, "x")
    code = _CODES[op]
    native = numeric(array.dtype, op)
    result_dtype = (
        accumulated(native, op, dtype) if code <= _CODES["mean"] else _FIXED_DTYPES.get(op, native)
    )
    if axis is not None:
        _check_covers_all_axes(op, axis, array.ndim)
    if where is not None or initial is not None:
        raise NotImplementedError(f"{op} takes no where= or initial=; select with copy_if first")
    if 0 in array.shape:
        _check_empty(op)

    if out is None and not keepdims:
        placement = place(op, device, stream, progress, array)
        return _core.reduce(placement, code, array, result_dtype, None)
    shape = (1,) * array.ndim if keepdims else ()
    target = None if out is None else as_output(out, shape, result_dtype)
    placement = place(op, device, stream, progress, array, target)
    if target is None:
        out = target = new_result(placement, shape, result_dtype)
    _reduce_into(placement, code, array, result_dtype, target)
    return out


def reduce(
    x: Any,
    op: str = "sum",
    axis: Any = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    device: str | None = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """Reduce `x` by the function of this package that `op` names.

    >>> print(gp.reduce([3, 1, 2], "argmin"))
    1
    """
    if not isinstance(op, str):
        raise TypeError(f"op must be a name, one of {', '.join(OPS)}; not {op!r}")
    if op not in _CODES:
        raise ValueError(f"op must be one of {', '.join(OPS)}; not {op!r}")
    return _reduce(op, x, axis, None, keepdims, where, out, device, stream, progress)


def sum(
    x: Any,
    axis: Any = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    device: str | None = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """The sum. For floats it is the exact sum rounded once, so the same on every device.

    >>> print(gp.sum([1e100, 1.0, -1e100]))
    1.0
    """
    return _reduce("sum", x, axis, dtype, keepdims, where, out, device, stream, progress)


def prod(
    x: Any,
    axis: Any = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    device: str | None = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """The product. Floats do not overflow on the way; integers wrap.

    >>> print(gp.prod([2.0**1000, 2.0**1000, 2.0**-1000, 2.0**-999]))
    2.0
    """
    return _reduce("prod", x, axis, dtype, keepdims, where, out, device, stream, progress)


def mean(
    x: Any,
    axis: Any = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    device: str | None = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """The correctly rounded float64 sum, divided by the count.

    >>> print(gp.mean([1, 2, 6]))
    3.0
    """
    return _reduce("mean", x, axis, dtype, keepdims, where, out, device, stream, progress)


def min(
    x: Any,
    axis: Any = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    initial: Any = None,
    out: Any = None,
    device: str | None = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """The smallest item, or NaN if there is one.

    >>> print(gp.min([3, 1, 2]))
    1
    """
    return _reduce("min", x, axis, None, keepdims, where, out, device, stream, progress, initial)


def max(
    x: Any,
    axis: Any = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    initial: Any = None,
    out: Any = None,
    device: str | None = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """The largest item, or NaN if there is one.

    >>> print(gp.max([3, 1, 2]))
    3
    """
    return _reduce("max", x, axis, None, keepdims, where, out, device, stream, progress, initial)


def argmin(
    x: Any,
    axis: Any = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    device: str | None = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """The flat index of the first NaN, or else of the first smallest item.

    >>> print(gp.argmin([3, 1, 1]))
    1
    """
    return _reduce("argmin", x, axis, None, keepdims, where, out, device, stream, progress)


def argmax(
    x: Any,
    axis: Any = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    device: str | None = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """The flat index of the first NaN, or else of the first largest item.

    >>> print(gp.argmax([1, 3, 3]))
    1
    """
    return _reduce("argmax", x, axis, None, keepdims, where, out, device, stream, progress)


def any(
    x: Any,
    axis: Any = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    device: str | None = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """Whether any item is nonzero.

    >>> print(gp.any([0, 0, 2]))
    True
    """
    return _reduce("any", x, axis, None, keepdims, where, out, device, stream, progress)


def all(
    x: Any,
    axis: Any = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    device: str | None = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """Whether every item is nonzero.

    >>> print(gp.all([0, 0, 2]))
    False
    """
    return _reduce("all", x, axis, None, keepdims, where, out, device, stream, progress)


def count_nonzero(
    x: Any,
    axis: Any = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    device: str | None = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """How many items are nonzero.

    >>> print(gp.count_nonzero([0, 5, 2]))
    2
    """
    return _reduce("count_nonzero", x, axis, None, keepdims, where, out, device, stream, progress)
