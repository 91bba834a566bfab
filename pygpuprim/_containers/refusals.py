"""What pygpuprim does not take. Each error gives its remedy as code, in backticks."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from typing import Any

import numpy as np

from .families import family, type_name

_AS_CODES = "pandas.factorize(np.asarray({x}))[0]"
_AS_FLOATS = "{x}.cast('float64')", "{x}.cast(polars.Float64)"
_AS_LISTS = "{x}.cast(pyarrow.list_({x}.type.value_type, width))", "{x}.list.to_array(width)"
_AS_TICKS = "{x}.cast(polars.Int64)"
# By the start of an Arrow format: what it holds, and the remedies for pyarrow and for Polars.
_ARROW_TYPES = {
    ("d:",): ("decimals", *_AS_FLOATS),
    ("_pli", "_plu"): ("128-bit integers", *_AS_FLOATS),
    ("tts", "ttm"): ("times of day", "{x}.cast('int32')", _AS_TICKS),
    ("tt",): ("times of day", "{x}.cast('int64')", _AS_TICKS),
    ("u", "U", "vu"): ("strings", _AS_CODES, "{x}.rank('dense') - 1"),
    ("z", "Z", "vz", "w:"): ("bytes", _AS_CODES, "{x}.rank('dense') - 1"),
    ("+l", "+L", "+v"): ("lists of any length", *_AS_LISTS),
    ("+s",): ("structs", "pyarrow.compute.struct_field({x}, name)", "{x}.struct.field(name)"),
}


def _variable(name: str) -> str:
    return name if name.isidentifier() else "column" if name.startswith("column ") else "x"


def _is_a(data: Any, name: str, kind: str, remedy: str) -> TypeError:
    return TypeError(
        f"{name} is a {type_name(data)}, {kind}; pass {remedy.format(x=_variable(name))}"
    )


def _holds(name: str, contents: str, code: str, dtype: Any = None) -> TypeError:
    described = "" if dtype is None else f"has dtype {dtype} and "
    return TypeError(
        f"{name} {described}holds {contents}, which pygpuprim does not take; convert it with "
        f"`{code.format(x=_variable(name))}`"
    )


def check_is_data(data: Any, name: str) -> None:
    kind = type(data)
    library, has_length = family(kind), hasattr(kind, "__len__")
    if hasattr(kind, "toarray") or (hasattr(kind, "todense") and hasattr(kind, "nnz")):
        dense = "toarray" if hasattr(kind, "toarray") else "todense"
        entries = "tocoo().data" if hasattr(kind, "tocoo") else "data"
        remedy = f"`{{x}}.{dense}()`, or for its entries `{{x}}.{entries}`"
        raise _is_a(data, name, "which is sparse", remedy)
    if library == "duckdb":
        raise _is_a(data, name, "a query that has not run", "`{x}.to_arrow_table()`")
    if hasattr(kind, "collect") and not has_length:
        raise _is_a(data, name, "a query that has not run", "`{x}.collect()`")
    if hasattr(kind, "read_all") and not has_length:
        raise _is_a(data, name, "a stream that can be read only once", "`{x}.read_all()`")
    is_group = library in ("zarr", "netCDF4") and not hasattr(kind, "shape")
    if is_group or (isinstance(data, Mapping) and not hasattr(kind, "shape")):
        raise _is_a(data, name, "not an array", "one that it holds, as `{x}[name]`")


def check_no_hidden_nulls(data: Any, name: str) -> None:
    """For a wrapper that we do not know, whose conversion may have filled them in."""
    for attribute in "null_count", "is_null", "isna":
        found = getattr(data, attribute, None)
        if attribute == "isna" and isinstance(getattr(data, "dtype", None), np.dtype):
            continue  # which would report NaN
        if found is not None and np.asarray(found() if callable(found) else found).any():
            remedy = "the NumPy masked array, or the pandas, Polars or Arrow column, that it holds"
            raise _is_a(data, name, "which has nulls that pygpuprim cannot see", remedy)


def of_objects(name: str, item: Any, ndim: int) -> TypeError:
    """For an array of dtype object that holds `item`."""
    code = "np.asarray({x}, float)"
    if isinstance(item, (datetime.date, datetime.timedelta)):
        code = f"np.asarray({{x}}, '{'M' if isinstance(item, datetime.date) else 'm'}8[us]')"
        code = (
            code if getattr(item, "tzinfo", None) is None else "pandas.to_datetime({x}, utc=True)"
        )
    elif isinstance(item, str):
        code = "np.asarray({x}, str)"
    elif ndim == 1 and (item is None or type_name(item) == "pandas.NAType"):
        code = "pandas.array({x})"
    return _holds(name, f"{type_name(item)} objects", code, "object")


def of_pandas(data: Any, name: str) -> TypeError:
    """For a column."""
    first = next(iter(data.dropna()), None)
    contents, code = f"{type_name(first)} objects", _AS_CODES
    if data.dtype == "category":
        contents, code = "categories", "{x}.cat.codes" if hasattr(data, "cat") else "{x}.codes"
    elif isinstance(first, (str, bytes)) or data.dtype.type is str:
        contents = "strings"
    elif isinstance(first, (datetime.date, np.datetime64)):
        is_zoned = getattr(first, "tzinfo", None) is not None
        code = "pandas.to_datetime({x}, utc=True)" if is_zoned else "pandas.to_datetime({x})"
    elif isinstance(first, (datetime.timedelta, np.timedelta64)):
        code = "pandas.to_timedelta({x})"
    elif hasattr(first, "to_timestamp"):
        code = "pandas.PeriodIndex({x}).to_timestamp()"
    elif isinstance(first, (int, float, np.generic)):
        code = "pandas.array(list({x}))"
    elif first is None or hasattr(first, "__float__"):
        code = "{x}.astype('Float64')"
    return _holds(name, contents, code, data.dtype)


def of_arrow(name: str, format: str, library: str) -> TypeError:
    known = (own for starts, own in _ARROW_TYPES.items() if format.startswith(starts))
    contents, code, in_polars = next(known, (f"Arrow's type {format!r}", *_AS_FLOATS))
    if library == "polars":
        code = in_polars
    elif library != "pyarrow":
        code = code.replace("{x}", "pyarrow.array({x})")
    return _holds(name, contents, code)
