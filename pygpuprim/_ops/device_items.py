"""Selecting, assigning and converting the items of a DeviceArray."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._arrays.aliasing import same_items
from .._arrays.device_array import DeviceArray, as_input, broadcast
from .._base.dtypes import BOOL, INT64, canonical, is_numeric
from .._base.layout import Shape, broadcasts
from .._expr import functions
from .._expr.evaluate import evaluate
from .._expr.expr import as_expr
from .._expr.predicates import Predicate
from .copy_if import copy_if
from .order.flatnonzero import flatnonzero
from .order.take import take


def _as_mask(key: Any, array: DeviceArray) -> Any:
    if isinstance(key, Predicate):
        return key(as_expr(array, "a predicate"))
    mask = None if type(key) is tuple else as_input(key, "the index")
    if mask is None or mask.dtype != BOOL:
        raise IndexError(
            "a DeviceArray is assigned to by slices, or by a mask of its leading axes; for "
            "indices, hand it to CuPy with cupy.asarray"
        )
    if mask.shape != array.shape[: mask.ndim]:
        raise IndexError(f"a mask of shape {mask.shape} does not match the axes of {array.shape}")
    return mask


def _as_index(key: Any) -> Any:
    own = np.zeros(0, INT64) if isinstance(key, list) and not key else as_input(key, "the index")
    if own.dtype.kind not in "biu":
        raise IndexError(f"an array that indexes must hold integers or bools, not {own.dtype}")
    return own


def _among_slices(array: DeviceArray, key: tuple[Any, ...]) -> Any:
    others = [
        at for at, own in enumerate(key) if not (own is None or own is ... or type(own) is slice)
    ]
    indices = _as_index(key[others[0]]) if len(others) == 1 else None
    if indices is None or (indices.dtype == BOOL and indices.ndim != 1):
        raise IndexError(
            "a DeviceArray takes one array of indices, or a mask of one axis, and slices beside "
            "it; index in steps, or hand it to CuPy with cupy.asarray"
        )
    at = others[0]
    view = array[(*key[:at], slice(None), *key[at + 1 :])]
    axis = at - len(key) + view.ndim if any(own is ... for own in key[:at]) else at
    if indices.dtype == BOOL:
        if len(indices) != view.shape[axis]:
            raise IndexError(
                f"a mask of shape {indices.shape} does not match axis {axis} of {view.shape}"
            )
        indices = flatnonzero(indices)
    return take(view, indices, axis)


def select(array: DeviceArray, key: Any) -> Any:
    """`array[key]`, for a mask, a predicate or indices; or for indices among slices."""
    if isinstance(key, Predicate):
        return copy_if(array, key)
    if type(key) is tuple:
        return _among_slices(array, key)
    own = _as_index(key)
    return take(array, own, 0) if own.dtype != BOOL else copy_if(array, _as_mask(own, array))


def _fitted(value: Any, shape: Shape) -> Any:
    extra = value.ndim - len(shape)
    if extra > 0 and value.shape[:extra] == (1,) * extra:
        value = value[(0,) * extra + (...,)]
    if not broadcasts(value.shape, shape):
        raise ValueError(f"a value of shape {value.shape} cannot be assigned to shape {shape}")
    return broadcast(value, shape)


def assign(array: DeviceArray, key: Any, value: Any) -> None:
    """`array[key] = value`, where `key` is a mask or a predicate, or is None for all of it."""
    if key is None and type(value) is DeviceArray and value.dtype == array.dtype:
        if not same_items(value, array):  # as it is after `a[1:] += 1`
            array.copy_from(_fitted(value, array.shape))
    elif key is None and not is_numeric(array.dtype):
        array.copy_from(_fitted(np.asarray(value, array.dtype), array.shape))
    elif key is None:
        items = functions.converted(value, array.dtype, "an assignment")
        evaluate(_fitted(items, array.shape), out=array)
    else:
        mask = as_expr(_as_mask(key, array), "an assignment")
        row_shape = array.shape[mask.ndim :]
        row = functions.converted(value, array.dtype, "an assignment")
        if row.ndim > len(row_shape) and len(row) != 1:
            raise ValueError(
                "a mask assigns one value, or one row; for more, write "
                "a[...] = np.where(mask, values, a), with values of a's shape"
            )
        rows = mask[(..., *[None] * len(row_shape))]
        evaluate(functions.where(rows, _fitted(row, row_shape), array), out=array)


def astype(array: DeviceArray, dtype: Any, copy: bool) -> Any:
    if canonical(np.dtype(dtype)) == array.dtype:
        return array.copy() if copy else array
    return evaluate(as_expr(array, "astype").astype(dtype))
