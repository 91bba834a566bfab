"""Host data as users hold it, seen as NumPy arrays, without losing a missing value."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray


def _refuse_nulls(name: str, kind: str, remedy: str) -> TypeError:
    return TypeError(f"{name} is {kind}, and pygpuprim has no missing values; pass {remedy}")


def _from_pandas_column(column: Any, name: str) -> NDArray[Any]:
    if isinstance(column.dtype, np.dtype):
        return np.asarray(column)
    if column.isna().any():
        remedy = f"{name}.dropna(), or {name}.to_numpy('float64', na_value=np.nan)"
        raise _refuse_nulls(name, f"a {column.dtype} column with nulls", remedy)
    return np.asarray(column, getattr(column.dtype, "numpy_dtype", None))


def _from_pandas_frame(frame: Any, name: str) -> NDArray[Any]:
    if all(isinstance(dtype, np.dtype) for dtype in frame.dtypes):
        return np.asarray(frame)
    columns = [_from_pandas_column(column, f"{name}[{label!r}]") for label, column in frame.items()]
    return np.stack(columns).T


def _refuse_arrow_nulls(data: Any, name: str) -> None:
    is_table = hasattr(data, "num_columns")
    for column in data.columns if is_table else [data]:
        nulls = getattr(column, "null_count", 0)
        if callable(nulls):  # Polars, which gives a frame's counts as a frame
            nulls = np.asarray(nulls()).sum()
        if nulls:
            remedy = "it with the nulls dropped (drop_null) or filled (fill_null)"
            raise _refuse_nulls(name, "Arrow data with nulls", remedy)


def _refuse_masked(data: Any, name: str) -> None:
    masked = sys.modules.get("numpy.ma")
    if masked is None:
        return
    level = [data]
    while level and isinstance(data, (list, tuple, np.ndarray)):
        kinds = set(map(type, level))
        if any(issubclass(kind, masked.MaskedArray) for kind in kinds):
            remedy = f"{name}.compressed(), or {name}.filled(value)"
            raise _refuse_nulls(name, "or holds a masked array", remedy)
        if not kinds & {list, tuple}:
            return
        level = [item for inner in level if isinstance(inner, (list, tuple)) for item in inner]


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
        _refuse_arrow_nulls(data, name)
    elif hasattr(data, "__dlpack__") and not hasattr(data, "__array__"):
        return np.from_dlpack(data)
    # Converting first bounds the depth of the search: NumPy refuses a list that holds itself.
    array = np.asarray(data)
    _refuse_masked(data, name)
    return array
