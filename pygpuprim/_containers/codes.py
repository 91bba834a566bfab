"""Strings and categoricals, as integer codes in the order of their labels.

The library that holds strings codes them, since it has the fastest way to.
"""

from __future__ import annotations

import itertools
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .families import family, type_name
from .reading import unwrapped

_TEXT = "string", "bytes", "empty"  # as pandas infers them


class Coded(NamedTuple):
    codes: Any  # a container of integers, in which a null is one of its own, or negative
    labels: NDArray[Any]


def _labels_of_pandas(index: Any) -> NDArray[Any]:
    return np.asarray(index if getattr(index, "tz", None) is None else index.tz_convert(None))


def _of_pandas(data: Any) -> Coded | None:
    pandas, dtype = sys.modules["pandas"], getattr(data, "dtype", None)
    items = getattr(data, "array", data)
    if isinstance(dtype, pandas.CategoricalDtype):
        return Coded(items.codes, _labels_of_pandas(dtype.categories))
    if isinstance(dtype, pandas.ArrowDtype):
        return _of_pyarrow(items.__arrow_array__())
    is_object = isinstance(dtype, np.dtype) and dtype.hasobject
    if isinstance(dtype, pandas.StringDtype) or (
        is_object and pandas.api.types.infer_dtype(data, skipna=True) in _TEXT
    ):
        codes, labels = pandas.factorize(np.asarray(items) if is_object else items, sort=True)
        return Coded(codes, np.asarray(labels, object))
    return None


def _of_polars(data: Any) -> Coded | None:
    polars, dtype = sys.modules["polars"], getattr(data, "dtype", None)
    if isinstance(dtype, (polars.String, polars.Categorical)):  # whose categories have no order
        dtype = polars.Enum(data.unique().drop_nulls().cast(polars.String).sort())
        data = data.cast(dtype)
    if not isinstance(dtype, polars.Enum):
        return None
    return Coded(data.to_physical(), np.asarray(dtype.categories.to_numpy(), object))


def _hashable(data: Any) -> Any:
    """In a type that all of pyarrow's functions take."""
    others = {"string_view": "large_string", "binary_view": "large_binary", "halffloat": "float32"}
    return data.cast(others[str(data.type)]) if str(data.type) in others else data


def _of_dictionary(pa: Any, chunks: list[Any]) -> tuple[Any, Any]:
    """The codes and the labels. Each chunk may have its own dictionary, with repeats and nulls."""
    is_shared = all(chunk.dictionary.equals(chunks[0].dictionary) for chunk in chunks[1:])
    given = [_hashable(chunk.dictionary) for chunk in (chunks[:1] if is_shared else chunks)]
    joint = pa.concat_arrays(given).dictionary_encode()
    codes = [chunk.indices for chunk in chunks]
    if not is_shared or len(joint.dictionary) < len(joint):
        starts = itertools.accumulate(map(len, given), initial=0)
        each = itertools.repeat(0) if is_shared else starts
        codes = [joint.indices[start:].take(own) for own, start in zip(codes, each, strict=False)]
    return pa.chunked_array(codes), joint.dictionary.cast(chunks[0].dictionary.type)


def _of_pyarrow(data: Any) -> Coded | None:
    import pyarrow as pa
    import pyarrow.compute as pc

    if not isinstance(data, (pa.Array, pa.ChunkedArray)):
        return None
    if pa.types.is_dictionary(data.type):
        chunks = getattr(data, "chunks", [data]) or [pa.array([], data.type)]
        codes, labels = _of_dictionary(pa, chunks)
    elif str(data.type).removeprefix("large_").removesuffix("_view") in ("string", "binary"):
        data = _hashable(data)
        labels = pc.unique(data).drop_null()
        labels = labels.take(pc.sort_indices(labels))
        codes = pc.index_in(data, labels)
    else:
        return None
    return Coded(codes, labels.to_numpy(zero_copy_only=False))


def _is_missing(item: Any) -> bool:
    return (
        item is None or type_name(item) == "pandas.NAType" or (type(item) is float and item != item)
    )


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


def _of_numpy(items: NDArray[Any]) -> Coded | None:
    if hasattr(items, "mask"):
        own = _of_numpy(np.ma.getdata(items))
        return own and own._replace(codes=np.where(items.mask, -1, own.codes))
    if items.dtype.kind == "O" or hasattr(items.dtype, "na_object"):
        return _of_objects(items.astype(object, copy=False))
    labels, codes = np.unique(items, return_inverse=True)
    return Coded(codes.reshape(items.shape), labels)


def coded(data: Any) -> Coded | None:
    """None for any other data."""
    library = family(type(data))
    if library in ("pandas", "polars", "pyarrow"):
        return {"pandas": _of_pandas, "polars": _of_polars, "pyarrow": _of_pyarrow}[library](data)
    if isinstance(data, (list, tuple)):
        kinds = set(map(type, data[0] if data and type(data[0]) in (list, tuple) else data))
        has_text = any(issubclass(kind, (str, bytes)) for kind in kinds)
        return _of_objects(np.array(data, object)) if has_text else None
    dtype = getattr(data, "dtype", None)
    if not (isinstance(dtype, np.dtype) and dtype.kind in "OSTU") or library == "pygpuprim":
        return None
    data = unwrapped(data)
    return _of_numpy(np.asanyarray(data[...] if library in ("h5py", "zarr") else data))
