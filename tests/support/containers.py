"""The one source of containers: the same items and nulls, as each library holds them."""

import importlib.util
import itertools
import math
import tempfile
import uuid
from typing import Any, NamedTuple

import numpy as np
import pytest
from awkward import LAYOUTS, NUMERIC, layouts, values
from hypothesis import settings
from hypothesis import strategies as st

library = pytest.importorskip
some = settings(max_examples=settings().max_examples // 2)
B = 2**53 + 1  # the least integer that float64 rounds


class Held(NamedTuple):
    container: Any
    items: np.ndarray  # with zeros at the nulls
    valid: np.ndarray
    kind: str

    def __repr__(self):
        return f"Held({self.kind}, {self.items!r}, valid={self.valid!r})"


def _with_rubbish(items, nulls):
    """What lies under a null must never matter."""
    rubbish = np.nan if items.dtype.kind == "f" else np.array(-1).astype(items.dtype)
    return np.where(nulls, np.array(rubbish, items.dtype), items)


def _cuts(draw, length):
    """Some chunks are empty, and some tiny."""
    inner = draw(st.lists(st.integers(0, length), max_size=draw(st.sampled_from([0, 2, 12]))))
    return list(itertools.pairwise([0, *sorted(inner), length]))


def _arrow_array(draw, items, nulls):
    """Its buffers start mid-byte, and any further axes are fixed-size lists."""
    pa, skipped = library("pyarrow"), draw(st.integers(0, 11))
    padding = np.ones((skipped, *items.shape[1:]), items.dtype)
    items, nulls = np.concatenate([padding, items]), np.concatenate([padding != 0, nulls])
    if items.ndim > 1:
        whole_rows = nulls.reshape(len(nulls), math.prod(items.shape[1:])).all(1)
        within = nulls & ~whole_rows.reshape(-1, *[1] * (items.ndim - 1))
        flat = [own.reshape(len(own) * own.shape[1], *own.shape[2:]) for own in (items, within)]
        child, mask = _arrow_array(draw, *flat), pa.array(whole_rows)
        return pa.FixedSizeListArray.from_arrays(child, items.shape[1], mask=mask)[skipped:]
    plain = pa.array(_with_rubbish(items, nulls))
    if nulls[skipped:].any() or draw(st.booleans()):
        bitmap = pa.py_buffer(np.packbits(~nulls, bitorder="little"))
        plain = pa.Array.from_buffers(plain.type, len(items), [bitmap, plain.buffers()[1]])
    return plain[skipped:]


def _arrow(draw, items, nulls):
    cuts = _cuts(draw, len(items))
    chunks = [_arrow_array(draw, items[a:b], nulls[a:b]) for a, b in cuts]
    is_array = len(chunks) == 1 and draw(st.booleans())
    return chunks[0] if is_array else library("pyarrow").chunked_array(chunks)


def _dictionary(draw, items, nulls):
    """Each chunk has its own, and its nulls among its indices or among its values."""
    pa, chunks = library("pyarrow"), []
    for a, b in _cuts(draw, len(items)):
        distinct, codes = np.unique(items[a:b], return_inverse=True)
        distinct = pa.array(
            np.append(distinct, items.dtype.type(1)),
            mask=np.arange(len(distinct) + 1) == len(distinct),
        )
        codes = np.where(nulls[a:b], len(distinct) - 1, codes).astype("i4")
        codes = _arrow_array(draw, codes, nulls[a:b] & draw(st.booleans()))
        chunks.append(pa.DictionaryArray.from_arrays(codes, distinct, safe=False))
    return pa.chunked_array(chunks)


def _runs(draw, items, nulls):
    pa, skipped = library("pyarrow"), draw(st.integers(1, 3))
    items, nulls = (
        np.append(np.ones(skipped, items.dtype), items),
        np.append([False] * skipped, nulls),
    )
    ends = np.flatnonzero(np.append((items[1:] != items[:-1]) | (nulls[1:] != nulls[:-1]), True))
    runs = pa.RunEndEncodedArray.from_arrays(ends + 1, _arrow_array(draw, items[ends], nulls[ends]))
    return runs[skipped:]


def _polars(draw, items, nulls):
    pa, column = library("pyarrow"), _arrow(draw, items, nulls)
    if items.ndim > 1:  # older Polars cannot import sliced lists
        chunks = getattr(column, "chunks", [column])
        column = pa.chunked_array([pa.concat_arrays([own]) for own in chunks])
    return library("polars").from_arrow(column, rechunk=False)


def _pandas_masked(draw, items, nulls):
    pd = library("pandas")
    kind = {"b": pd.arrays.BooleanArray, "f": pd.arrays.FloatingArray}.get(items.dtype.kind)
    array = (kind or pd.arrays.IntegerArray)(_with_rubbish(items, nulls), nulls.copy())
    return draw(st.sampled_from([pd.Series, lambda own: own]))(array)


def _pandas_arrow(draw, items, nulls):
    pd = library("pandas")
    return pd.Series(pd.arrays.ArrowExtensionArray(_arrow(draw, items, nulls)))


def _categorical(draw, items, nulls):
    pd, (distinct, codes) = library("pandas"), np.unique(items, return_inverse=True)
    return pd.Series(pd.Categorical.from_codes(np.where(nulls, -1, codes), distinct))


def _masked(draw, items, nulls):
    data, mask = (LAYOUTS[draw(layouts)](own) for own in (_with_rubbish(items, nulls), nulls))
    return np.ma.array(data, mask=mask, fill_value=0)  # the usual one overflows float16


def _columns(draw, items, nulls, make):
    return {f"c{i}": make(draw, items[:, i], nulls[:, i]) for i in range(items.shape[1])}


def _pandas_frame(draw, items, nulls):
    def column(draw, own, missing):
        if not missing.any() and draw(st.booleans()):
            return own.copy()
        return draw(st.sampled_from([_pandas_masked, _pandas_arrow]))(draw, own, missing)

    return library("pandas").DataFrame(_columns(draw, items, nulls, column), copy=False)


def _chunk_shape(draw, shape):
    return tuple(draw(st.integers(max(n // 5, 1), max(n, 1))) for n in shape)


def _h5py(draw, items, nulls):
    file = library("h5py").File(uuid.uuid4().hex, "w", driver="core", backing_store=False)
    chunks = _chunk_shape(draw, items.shape) if items.size and draw(st.booleans()) else None
    dtype = items.dtype.newbyteorder(draw(st.sampled_from("<>")))
    return file.create_dataset("x", data=items.astype(dtype), chunks=chunks)


def _zarr(draw, items, nulls):
    chunks = tuple(
        max(own, n // 2)
        for own, n in zip(_chunk_shape(draw, items.shape), items.shape, strict=True)
    )
    return library("zarr").array(items, chunks=chunks)


def _netcdf(draw, items, nulls):
    with tempfile.TemporaryDirectory() as folder:
        file = library("netCDF4").Dataset(f"{folder}/x.nc", "w", diskless=True)
    names = [file.createDimension(f"d{i}", n).name for i, n in enumerate(items.shape)]
    unused = next(own for own in range(120, 0, -1) if own not in items)
    variable = file.createVariable("x", items.dtype, names, fill_value=unused)
    variable[...] = np.ma.array(items, mask=nulls)
    return variable


def _dask(draw, items, nulls):
    data = np.ma.array(_with_rubbish(items, nulls), mask=nulls, fill_value=0)
    data = data if nulls.any() else items
    return library("dask.array").from_array(data, _chunk_shape(draw, items.shape), name=False)


def _xarray(draw, items, nulls):
    return library("xarray").DataArray(_dask(draw, items, nulls) if draw(st.booleans()) else items)


def _astropy(draw, items, nulls):
    return library("astropy.utils.masked").Masked(_with_rubbish(items, nulls), mask=nulls)


class Kind(NamedTuple):
    make: Any
    axes: tuple = (1, 2, 3)
    has_nulls: bool = True
    lacks: tuple = ()  # dtypes
    is_never_empty: bool = False


KINDS = {
    "masked": Kind(_masked),
    "astropy": Kind(_astropy),
    "list of masked": Kind(lambda *own: list(_masked(*own)), (2, 3), is_never_empty=True),
    "arrow": Kind(_arrow),
    "dictionary": Kind(_dictionary, (1,)),
    "runs": Kind(_runs, (1,)),
    "polars": Kind(_polars, lacks=("f2",)),
    "pandas masked": Kind(_pandas_masked, (1,), lacks=("f2",)),
    "pandas arrow": Kind(_pandas_arrow, (1,)),
    "categorical": Kind(_categorical, (1,), lacks=("f2",)),
    "pandas frame": Kind(_pandas_frame, (2,), lacks=("f2",)),
    "arrow table": Kind(lambda *own: library("pyarrow").table(_columns(*own, _arrow)), (2,)),
    "polars frame": Kind(
        lambda *own: library("polars").DataFrame(_columns(*own, _polars)), (2,), lacks=("f2",)
    ),
    "h5py": Kind(_h5py, has_nulls=False),
    "zarr": Kind(_zarr, has_nulls=False),
    "netcdf": Kind(_netcdf, lacks=("?", "f2"), is_never_empty=True),
    "dask": Kind(_dask),
    "xarray": Kind(_xarray, has_nulls=False),
}

# A machine that lacks one of these libraries still tests the others.
_NEEDS = {
    "astropy": "astropy",
    "polars": "polars",
    "polars frame": "polars",
    "zarr": "zarr",
    "netcdf": "netCDF4",
    "dask": "dask",
    "xarray": "dask",
}
INSTALLED = {kind for kind in KINDS if importlib.util.find_spec(_NEEDS.get(kind, "numpy"))}


def hold(draw, kind, items, null_shares=(0, 0.1, 0.5, 1)):
    share = draw(st.sampled_from(null_shares)) if KINDS[kind].has_nulls else 0
    nulls = np.random.default_rng(draw(st.integers(0, 99))).random(items.shape) < share
    items = np.where(nulls, items.dtype.type(0), items)
    return Held(KINDS[kind].make(draw, items, nulls), items, ~nulls, kind)


def _suits(kind, dtype, shape):
    own = KINDS[kind]
    return (
        len(shape) in own.axes
        and dtype not in own.lacks
        and not (own.is_never_empty and 0 in shape)
    )


shapes = st.one_of(
    st.tuples(st.sampled_from([0, 1, 2, 9, 70, 300, 1100])),
    st.tuples(st.integers(0, 40), st.integers(1, 6)),
    st.tuples(st.integers(1, 9), st.integers(1, 5), st.integers(1, 7)),
)


@st.composite
def containers(draw, dtypes=NUMERIC, shape=None, kinds=tuple(KINDS), make=None, **options):
    """Floats are multiples of a quarter, so that every library sums them exactly."""
    shape = draw(shapes) if shape is None else shape
    dtype = draw(st.sampled_from(dtypes))
    items = (make or values)(shape, dtype, draw(st.integers(0, 99)))
    if items.dtype.kind == "f":
        items = np.round(items * 4) / 4 + items.dtype.type(0)
    elif make is None and items.dtype.itemsize == 1 and items.dtype.kind != "b":
        items &= 63  # which leaves netCDF a fill value
    kind = draw(
        st.sampled_from([own for own in kinds if own in INSTALLED and _suits(own, dtype, shape)])
    )
    return hold(draw, kind, items, **options)
