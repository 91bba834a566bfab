"""Strings and categoricals, as integer codes in the order of their labels.

The library that holds strings codes them, since it has the fastest way to.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._runtime.config import thread_count
from .families import family, type_name
from .reading import unwrapped

_TEXT = "string", "bytes", "empty"  # as pandas infers them
_ROWS_FOR_A_THREAD = 1 << 18


class Coded(NamedTuple):
    codes: Any  # a container of integers, in which a null is one of its own, or negative
    labels: NDArray[Any]


def _labels_of_pandas(index: Any) -> NDArray[Any]:
    return np.asarray(index if getattr(index, "tz", None) is None else index.tz_convert(None))


def _of_nulls(are_null: Any) -> Coded:
    return Coded(-np.asarray(are_null).astype(np.int8), np.empty(1, object))


def _of_pandas(data: Any, only_nulls: bool) -> Coded | None:
    pandas, dtype = sys.modules["pandas"], getattr(data, "dtype", None)
    if isinstance(dtype, np.dtype):
        if not dtype.hasobject:
            return None
        items = np.asarray(data)
        if pandas.api.types.infer_dtype(items, skipna=True) not in _TEXT:
            return _of_objects(items)
    else:
        items = getattr(data, "array", data)
        if isinstance(dtype, pandas.CategoricalDtype):
            return Coded(items.codes, _labels_of_pandas(dtype.categories))
        if isinstance(dtype, pandas.ArrowDtype):
            return _of_pyarrow(items.__arrow_array__(), only_nulls)
        if not isinstance(dtype, pandas.StringDtype):
            return None
    if only_nulls:
        return _of_nulls(pandas.isna(items))
    codes, labels = pandas.factorize(items, sort=True)
    return Coded(codes, np.asarray(labels, object))


def _of_polars(data: Any, only_nulls: bool) -> Coded | None:
    polars, dtype = sys.modules["polars"], getattr(data, "dtype", None)
    if isinstance(dtype, polars.Enum):
        return Coded(data.to_physical(), np.asarray(data.dtype.categories.to_numpy(), object))
    if not isinstance(dtype, (polars.String, polars.Binary, polars.Categorical)):
        return None
    if only_nulls:
        return _of_nulls(data.is_null())
    labels = data.unique().drop_nulls()
    if isinstance(dtype, polars.Binary):
        return Coded(data.rank("dense") - 1, np.asarray(labels.sort().to_numpy(), object))
    return _of_polars(data.cast(polars.Enum(labels.cast(polars.String).sort())), only_nulls)


def _hashable(data: Any) -> Any:
    """In a type that all of pyarrow's functions take."""
    others = {"string_view": "large_string", "binary_view": "large_binary", "halffloat": "float32"}
    return data.cast(others[str(data.type)]) if str(data.type) in others else data


def _translated(codes: list[Any], tables: list[Any]) -> list[Any]:
    """Each chunk's codes through its table. pyarrow takes on one thread, but without the GIL."""

    def translate(places: Iterable[int]) -> list[Any]:
        return [tables[place].take(codes[place]) for place in places]

    threads = min(thread_count(), len(codes), sum(map(len, codes)) // _ROWS_FOR_A_THREAD)
    if threads < 2:
        return translate(range(len(codes)))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads, "pygpuprim") as pool:
        parts = pool.map(translate, np.array_split(range(len(codes)), threads))
        return list(itertools.chain.from_iterable(parts))


def _of_dictionary(pa: Any, chunks: list[Any]) -> tuple[Any, Any]:
    """The codes and the labels. Each chunk may have its own dictionary, with repeats and nulls."""
    is_shared = all(chunk.dictionary.equals(chunks[0].dictionary) for chunk in chunks[1:])
    given = [_hashable(chunk.dictionary) for chunk in (chunks[:1] if is_shared else chunks)]
    joint = pa.concat_arrays(given).dictionary_encode()
    codes = [chunk.indices for chunk in chunks]
    if not is_shared or len(joint.dictionary) < len(joint):
        narrowest = np.min_scalar_type(-len(joint.dictionary) - 1)
        places = joint.indices.cast(pa.from_numpy_dtype(narrowest))
        starts = itertools.accumulate(map(len, given[:-1]), initial=0)
        tables = [places[start:] for start in starts]
        codes = _translated(codes, tables * len(codes) if is_shared else tables)
    return pa.chunked_array(codes), joint.dictionary.cast(chunks[0].dictionary.type)


def _of_pyarrow(data: Any, only_nulls: bool) -> Coded | None:
    import pyarrow as pa
    import pyarrow.compute as pc

    if not isinstance(data, (pa.Array, pa.ChunkedArray)):
        return None
    if pa.types.is_dictionary(data.type):
        chunks = getattr(data, "chunks", [data]) or [pa.array([], data.type)]
        codes, labels = _of_dictionary(pa, chunks)
    elif str(data.type).removeprefix("large_").removesuffix("_view") in ("string", "binary"):
        if only_nulls:
            return _of_nulls(pc.is_null(data))
        data = _hashable(data)
        labels = pc.unique(data).drop_null()
        labels = labels.take(pc.sort_indices(labels))
        codes = pc.index_in(data, labels)
    else:
        return None
    return Coded(codes, labels.to_numpy(zero_copy_only=False))


def _is_missing(item: Any) -> bool:
    if isinstance(item, (float, np.floating)):
        return bool(item != item)
    return item is None or type_name(item) in ("pandas.NAType", "pandas.NaTType")


def _of_objects(items: NDArray[Any]) -> Coded | None:
    each = items.ravel().tolist()
    try:
        labels = [item for item in set(each) if not _is_missing(item)]
    except TypeError:  # they cannot be hashed, so they are no text
        return None
    if not any(all(isinstance(item, kind) for item in labels) for kind in (str, bytes)):
        return None
    labels.sort()
    places = dict(zip(labels, range(len(labels)), strict=True))
    codes = np.fromiter((places.get(item, -1) for item in each), np.int64, len(each))
    return Coded(codes.reshape(items.shape), np.array(labels, object))


def _of_numpy(items: NDArray[Any], only_nulls: bool) -> Coded | None:
    if hasattr(items, "mask"):
        own = _of_numpy(np.ma.getdata(items), only_nulls)
        return own and own._replace(codes=np.where(items.mask, -1, own.codes))
    if items.dtype.kind in "OT":
        return _of_objects(items.astype(object, copy=False))
    if only_nulls:
        return _of_nulls(np.zeros(items.shape, bool))
    labels = np.unique(items)
    return Coded(np.asarray(np.searchsorted(labels, items)), labels)


def may_be_coded(dtype: Any) -> bool:
    """For a Dask frame's column, whose items are not at hand."""
    return (
        str(dtype).removeprefix("large_").startswith(("object", "str", "binary", "categ", "dict"))
    )


def coded(data: Any, only_nulls: bool = False) -> Coded | None:
    """None for any other data. With `only_nulls`, different strings may share a code."""
    if isinstance(data, (list, tuple)):
        kinds = set(map(type, data[0] if data and type(data[0]) in (list, tuple) else data))
        has_text = any(issubclass(kind, (str, bytes)) for kind in kinds)
        return _of_objects(np.array(data, object)) if has_text else None
    data = unwrapped(data)
    library, dtype = family(type(data)), getattr(data, "dtype", None)
    if library in ("pandas", "polars", "pyarrow"):
        by_library = {"pandas": _of_pandas, "polars": _of_polars, "pyarrow": _of_pyarrow}
        return by_library[library](data, only_nulls)
    if hasattr(data, "map_partitions"):
        return coded(data.compute(), only_nulls) if may_be_coded(dtype) else None
    is_text = dtype is str or (isinstance(dtype, np.dtype) and dtype.kind in "OSTU")
    if not is_text or library == "pygpuprim":
        return None
    is_file = library in ("h5py", "zarr", "netCDF4")
    return _of_numpy(np.asanyarray(data[...] if is_file else data), only_nulls)
