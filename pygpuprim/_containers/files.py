"""Files and lazy arrays: anything with a shape, a dtype and slicing."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.dtypes import canonical
from .column import Block, Column
from .families import family
from .stores import Box, Store, Window

_NETCDF_LOCK = threading.RLock()  # its C library is not thread-safe, even across files
_WITHOUT_NULLS = "h5py", "zarr", "xarray"  # which turns those of its files into NaN


def _grain(data: Any) -> Any:
    match family(type(data)):
        case "dask":
            return data.chunksize
        case "netCDF4":
            return data.chunking()
        case "xarray":
            return data.encoding.get("chunksizes") or data.encoding.get("chunks")
    return getattr(data, "chunks", None)


class Sliced(Store):
    """`in_memory` makes a column of what slicing gives."""

    is_in_memory = False

    def __init__(self, data: Any, name: str, in_memory: Callable[[Any, str], Column]) -> None:
        self.data, self.name, self.in_memory = data, name, in_memory
        self.family = family(type(data))
        self.may_have_nulls = self.family not in _WITHOUT_NULLS
        self.reads_ahead = self.family == "zarr"  # which decodes one while it copies out another
        with self._lock():
            self.shape, self.dtype = tuple(map(int, data.shape)), data.dtype
            grain = _grain(data)
        if np.shape(grain) == (len(self.shape),) and np.asarray(grain).dtype.kind == "i":
            self.grain = tuple(map(int, grain))
        if self.family == "netCDF4" and 0 not in self.shape:  # which scales what it reads
            self.dtype = self._sliced((slice(1),) * len(self.shape))[0].dtype

    def _lock(self) -> Any:
        return _NETCDF_LOCK if self.family == "netCDF4" else contextlib.nullcontext()

    def _sliced(self, box: Box) -> Block:
        with self._lock():
            part = self.data[box]
        return self.in_memory(part.values if self.family == "xarray" else part, self.name).block()

    def read(self, box: Box) -> Block:
        values, mask = self._sliced(box)
        shape = tuple(len(range(n)[side]) for n, side in zip(self.shape, box, strict=True))
        if values.shape != shape:
            raise ValueError(
                f"a slice of {self.name} has shape {values.shape}, but should have {shape}"
            )
        if canonical(values.dtype) != canonical(self.dtype):
            if not np.can_cast(values.dtype, self.dtype):
                raise TypeError(
                    f"{self.name} says that its dtype is {self.dtype}, but a slice of it has "
                    f"{values.dtype}; pass {self.name}[...]"
                )
            values = values.astype(self.dtype)
        return np.asarray(values), mask

    @property
    def is_writable(self) -> bool:
        if self.family == "h5py":
            return bool(self.data.file.mode != "r")
        return not getattr(self.data, "read_only", False)

    def write(self, box: Box, items: NDArray[Any]) -> None:
        with self._lock():
            self.data[box] = items

    def _identity(self) -> Any:
        """Equal for two handles of one array."""
        if self.family == "zarr":
            store = self.data.store
            folder = getattr(store, "root", None) or getattr(store, "path", None)
            if isinstance(folder, (str, os.PathLike)):
                return os.path.realpath(os.path.join(folder, self.data.path))
            return str(store), self.data.path
        return self.data.id if self.family == "h5py" else id(self.data)

    def overlaps(self, target: Any) -> bool:
        other = target.source if isinstance(target, Window) else None
        is_alike = isinstance(other, Sliced) and other.family == self.family
        return is_alike and bool(other._identity() == self._identity())  # type: ignore[union-attr]
