"""pandas' columns and frames. Its own Arrow export would turn NaN into null, and needs pyarrow."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from . import arrow, frames, refusals
from .column import Block, Column
from .stores import Box, Store


class _Categories(Store):
    may_have_nulls = True

    def __init__(self, codes: Any, categories: Column) -> None:
        self.codes, self.shape = codes, codes.shape
        self.dtype, self.is_zoned = categories.dtype, categories.is_zoned
        self.values = np.append(categories.block()[0], np.zeros(1, self.dtype))  # for code -1

    def read(self, box: Box) -> Block:
        return self.values[self.codes[box]], self.codes[box] < 0


def _column(data: Any, name: str) -> Column:
    pandas, dtype = sys.modules["pandas"], data.dtype
    if isinstance(dtype, np.dtype) and not (dtype.hasobject and len(data)):
        return Column(np.asarray(data))
    items, arrays = getattr(data, "array", data), pandas.arrays
    if isinstance(items, (arrays.IntegerArray, arrays.FloatingArray, arrays.BooleanArray)):
        return Column(items._data, (items._mask,))  # nothing public gives these without a copy
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return Column(items.asi8.view(f"M8[{dtype.unit}]"), is_zoned=True)
    if isinstance(dtype, pandas.ArrowDtype):
        chunks = items.__arrow_array__()
        if hasattr(chunks, "__arrow_c_stream__"):  # from pyarrow 16
            return arrow.read(chunks, name, "pandas")
    if isinstance(dtype, pandas.CategoricalDtype):
        try:
            return _Categories(items.codes, _column(dtype.categories, name)).column()
        except TypeError:
            raise refusals.of_pandas(data, name) from None
    values = np.asarray(items, getattr(dtype, "numpy_dtype", None))
    if values.dtype.hasobject:
        raise refusals.of_pandas(data, name)
    is_nan_ordinary = isinstance(dtype, pandas.SparseDtype) or type(items).__name__ in (
        "NumpyExtensionArray",
        "PandasArray",
    )
    return Column(values, () if is_nan_ordinary else (np.asarray(items.isna()),))


def _is_one_block(frame: Any) -> bool:
    """Whether NumPy can view it, which a first row shows at little cost."""
    dtypes = set(frame.dtypes)
    if len(dtypes) != 1 or not isinstance(dtype := dtypes.pop(), np.dtype) or dtype.hasobject:
        return False
    return np.may_share_memory(np.asarray(frame.iloc[:1]), np.asarray(frame.iloc[:1, 0]))


def read(data: Any, name: str) -> Column:
    if data.ndim == 1:
        return _column(data, name)
    if _is_one_block(data):
        return Column(np.asarray(data))
    columns = [_column(own, f"column {label!r} of {name}") for label, own in data.items()]
    return frames.of_columns(columns, data.columns, len(data), name)
