"""Which library a container belongs to, found without importing any."""

from __future__ import annotations

import functools
from collections.abc import Callable

_NAMES = "astropy dask duckdb h5py netCDF4 pandas pint polars pyarrow pygpuprim xarray zarr"
_KNOWN = frozenset(_NAMES.split())


def _family(kind: type) -> str:
    """The name of a library that we know; else an empty string."""
    packages = (str(base.__module__).partition(".")[0].lstrip("_") for base in kind.__mro__)
    return next((package for package in packages if package in _KNOWN), "")


family: Callable[[type], str] = functools.lru_cache(maxsize=256)(_family)


def type_name(thing: object) -> str:
    """As users would write it."""
    package = str(type(thing).__module__).partition(".")[0].lstrip("_")
    name = type(thing).__name__
    return name if package in ("builtins", "main__") else f"{package}.{name}"
