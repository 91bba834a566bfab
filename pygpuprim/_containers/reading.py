"""The one way in for host data. No container is converted in a way that could lose its nulls."""

from __future__ import annotations

from collections import UserList, deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.layout import MAX_AXES
from . import refusals
from .column import Column
from .families import family, type_name
from .labels import common_unit, unit_of

_PLAIN = int, float, complex, str, bytes, np.generic
_NESTING = list, tuple, deque, UserList
_IN_MEMORY = "__array_interface__", "__array_struct__", "__dlpack__"


def _refuse_objects(data: Any, array: NDArray[Any], name: str) -> TypeError:
    odd = next((item for item in array.flat if not isinstance(item, _PLAIN)), array.flat[0])
    if odd is data:
        return TypeError(f"{name} must be an array, but is a {type_name(data)}, of dtype object")
    return refusals.of_objects(name, odd, array.ndim)


def _holds_containers(sequence: Sequence[Any]) -> bool:
    """NumPy drops the masks and nulls of the arrays in a list."""
    level = sequence
    for _ in range(MAX_AXES):
        kinds = {kind for kind in set(map(type, level)) if not issubclass(kind, _PLAIN)}
        kinds.discard(np.ndarray)
        if not all(issubclass(kind, _NESTING) for kind in kinds):
            return True
        if not kinds:
            return False
        inner = {id(item): item for item in level if isinstance(item, _NESTING)}
        level = [item for own in inner.values() for item in own]
    raise ValueError(f"a sequence has at most {MAX_AXES} levels, and must not hold itself")


def _of_containers(sequence: Sequence[Any], name: str) -> Column:
    columns, blocks, unit = [], [], None
    for item in sequence:
        unit = common_unit(unit, unit_of(item), f"the items of {name}")
        if item is np.ma.masked:  # whose float64 would round the integers beside it
            item = np.ma.array(False, mask=True)
        columns.append(read(item, name) if np.iterable(item) else _in_memory(item, name, True))
        blocks.append(columns[-1].block())
    if len({own.is_zoned for own in columns}) > 1:
        raise TypeError(f"{name} mixes dates that have a time zone with items that have none")
    values, masks = np.array([own[()] for own, _ in blocks]), ()
    if any(mask is not None for _, mask in blocks):
        each = [np.zeros(own.shape, bool) if mask is None else mask for own, mask in blocks]
        masks = (np.array(each),)  # type: ignore[assignment]
    return Column(values, masks, is_zoned=columns[0].is_zoned)


def _mask_of(data: Any, shape: tuple[int, ...]) -> tuple[Any, ...]:
    """Masked arrays, NumPy's and others', show theirs alike."""
    mask = getattr(data, "mask", None)
    if mask is None or callable(mask):
        return ()
    mask = np.asarray(mask)
    if mask.dtype.names:  # an item with any field masked
        mask = np.ascontiguousarray(mask).reshape(*mask.shape, 1).view(bool).any(-1)
    if not mask.ndim and not mask:
        return ()
    return (np.broadcast_to(mask.astype(bool, copy=False), shape),)


def _converted(data: Any, name: str, allows_objects: bool) -> Column:
    is_nested = isinstance(data, _NESTING)
    if is_nested and _holds_containers(data):
        column = _of_containers(data, name)
    elif hasattr(data, "__dlpack__") and not hasattr(data, "__array__"):
        return Column(np.from_dlpack(data))
    else:
        array = np.asanyarray(data)
        masks = _mask_of(array, array.shape) if type(array) is not np.ndarray else ()
        if array is not data and not masks and not is_nested:
            masks = _mask_of(data, array.shape)
            if not masks:
                refusals.check_no_hidden_nulls(data, name)
        column = Column(np.asarray(array), masks)
    if column.dtype == object and column.values.size and not allows_objects:
        raise _refuse_objects(data, column.values, name)
    return column


def _in_memory(data: Any, name: str, allows_objects: bool = False) -> Column:
    """Whatever must be computed or read is, at once."""
    if isinstance(data, _PLAIN):
        is_buffer = isinstance(data, bytes) and not isinstance(data, np.generic)
        if is_buffer or not isinstance(data, int) or -(2**63) <= data < 2**64:
            return Column(np.frombuffer(data, np.uint8) if is_buffer else np.asarray(data))  # type: ignore[arg-type]
    library = family(type(data))
    if library == "pandas" and hasattr(data, "ndim"):
        from . import pandas_data

        return pandas_data.read(data, name)
    if library == "dask":
        return _in_memory(data.compute(), name)
    if library == "xarray" and hasattr(type(data), "data"):
        return _in_memory(data.data, name)
    if library == "pint":
        return _in_memory(data.magnitude, name)
    refusals.check_is_data(data, name)
    kind = type(data)  # asked instead of `data`, whose `chunks` makes an object for each
    if library == "pyarrow" and hasattr(kind, "chunks") and not hasattr(kind, "__arrow_c_stream__"):
        data = data.combine_chunks()  # before version 16, only what is in one piece is exported
    if hasattr(data, "__arrow_c_array__") or hasattr(data, "__arrow_c_stream__"):
        from . import arrow

        return arrow.read(data, name)
    return _converted(data, name, allows_objects)


def _is_sliceable(data: Any) -> bool:
    kind = type(data)
    if not hasattr(kind, "__getitem__") or any(hasattr(kind, way) for way in _IN_MEMORY):
        return False
    if family(kind) in ("pandas", "polars", "pyarrow", "duckdb"):
        return False
    dtype, shape = getattr(data, "dtype", None), getattr(data, "shape", None)
    if not (isinstance(dtype, np.dtype) and isinstance(shape, tuple)) or dtype.shape:
        return False
    return all(isinstance(length, (int, np.integer)) for length in shape)  # Dask's may be NaN


def unwrapped(data: Any) -> Any:
    """What an xarray or pint object holds, unless xarray has yet to read it."""
    library = family(type(data))
    if library == "pint" and hasattr(data, "magnitude"):
        return unwrapped(data.magnitude)
    if library != "xarray" or not hasattr(type(data), "data"):
        return data
    variable = getattr(data, "variable", data)
    is_unread = variable.chunks is None and not variable._in_memory
    return variable if is_unread else unwrapped(variable.data)


def as_store(data: Any, name: str) -> Any:
    """For a file or a lazy array; else None."""
    refusals.check_is_data(data, name)
    if not _is_sliceable(data):
        return None
    from .files import Sliced

    return Sliced(data, name, _in_memory)


def writable_window(out: Any) -> Any:
    """On a file; or None."""
    is_lazy = family(type(out)) in ("dask", "xarray")
    store = None if is_lazy or not hasattr(out, "__setitem__") else as_store(out, "out")
    return None if store is None else store.column().values


def read(data: Any, name: str) -> Column:
    """It shares memory with `data`, or reads it when used, wherever that can be done."""
    if isinstance(data, (*_PLAIN, *_NESTING)):
        return _in_memory(data, name)
    data = unwrapped(data)
    store = as_store(data, name)
    return _in_memory(data, name) if store is None else store.column()
