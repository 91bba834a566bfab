"""Host data as users hold it, seen as NumPy arrays, without losing a missing value."""

from __future__ import annotations

import sys
from collections import UserList, deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_PLAIN = int, float, complex, str, bytes, np.generic
_NESTING = list, tuple, deque, UserList


def _refuse_nulls(name: str, kind: str, remedy: str) -> TypeError:
    return TypeError(f"{name} is {kind}, and pygpuprim has no missing values; pass {remedy}")


def _from_pandas_column(column: Any, name: str) -> NDArray[Any]:
    if isinstance(column.dtype, np.dtype):
        return np.asarray(column)
    if column.isna().any():
        remedy = f"{name}.dropna(), or {name}.to_numpy('float64', na_value=np.nan)"
        if column.dtype == "category":
            remedy = f"{name}.dropna(), or {name}.cat.codes, in which a null is -1"
        raise _refuse_nulls(name, f"a {column.dtype} column with nulls", remedy)
    return np.asarray(column, getattr(column.dtype, "numpy_dtype", None))


def _from_pandas_frame(frame: Any, name: str) -> NDArray[Any]:
    if all(isinstance(dtype, np.dtype) for dtype in frame.dtypes):
        return np.asarray(frame)
    columns = [_from_pandas_column(column, f"{name}[{label!r}]") for label, column in frame.items()]
    return np.stack(columns).T


def _has_arrow_nulls(data: Any) -> bool:
    if hasattr(data, "num_columns") or hasattr(data, "num_chunks"):
        return any(
            map(_has_arrow_nulls, getattr(data, "columns", None) or getattr(data, "chunks", []))
        )
    nulls = getattr(data, "null_count", 0)
    if callable(nulls):  # Polars, which gives a frame's counts as a frame
        return bool(np.asarray(nulls()).sum())
    if hasattr(data, "dictionary_decode"):  # encoded arrays keep their nulls among their values
        return bool(data.dictionary_decode().null_count)
    return bool(nulls or (hasattr(data, "run_ends") and data.values.null_count))


def _refuse_missing_within(sequence: Sequence[Any], name: str) -> None:
    """NumPy drops the masks and nulls of the arrays in a list."""
    level = sequence
    while level:
        kinds = {kind for kind in set(map(type, level)) if not issubclass(kind, _PLAIN)}
        kinds.discard(np.ndarray)
        inner: list[Any] = []
        for item in level if kinds else ():
            if isinstance(item, _NESTING):
                inner += item
            elif type(item) in kinds:
                as_host_array(item, name)
        level = inner


def as_host_array(data: Any, name: str) -> NDArray[Any]:
    if isinstance(data, bytes) and not isinstance(data, np.generic):
        return np.frombuffer(data, np.uint8)
    pandas = sys.modules.get("pandas")
    if pandas is not None:
        if isinstance(data, (pandas.Series, pandas.Index, pandas.api.extensions.ExtensionArray)):
            return _from_pandas_column(data, name)
        if isinstance(data, pandas.DataFrame):
            return _from_pandas_frame(data, name)
    if hasattr(data, "__arrow_c_array__") or hasattr(data, "__arrow_c_stream__"):
        if _has_arrow_nulls(data):
            remedy = "it with the nulls dropped (drop_null) or filled (fill_null)"
            raise _refuse_nulls(name, "Arrow data with nulls", remedy)
    elif hasattr(data, "__dlpack__") and not hasattr(data, "__array__"):
        return np.from_dlpack(data)
    array = np.asanyarray(data)
    if type(array) is not np.ndarray and hasattr(array, "filled"):
        raise _refuse_nulls(name, "a masked array", f"{name}.compressed(), or {name}.filled(value)")
    if isinstance(data, _NESTING):  # after converting, which refuses a list that holds itself
        _refuse_missing_within(data, name)
    return np.asarray(array)
