"""Makes results and working tables where a call runs, and moves them to and from there."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays.device_array import Array, DeviceArray, allocate
from .._base.dtypes import DType
from .._base.layout import Shape
from .._runtime.devices import CPU
from .._runtime.streams import side_stream
from .placement import ON_CPU, Placement, quietly


def new_result(placement: Placement, shape: Shape, dtype: DType) -> Array:
    if placement.on_gpu and placement.stream is not None:
        return allocate(shape, dtype, placement.stream)
    return np.empty(shape, dtype)


def new_result_like(placement: Placement, shape: Shape, dtype: DType, *inputs: Array) -> Array:
    """In Fortran order if all the inputs are, as from NumPy; it also spares transposing them."""
    for array in inputs:
        strides = array.strides
        if len(shape) < 2 or not 0 < abs(strides[0]) < abs(strides[-1]):
            return new_result(placement, shape, dtype)
    return new_result(placement, shape[::-1], dtype).T


def deliver(placement: Placement, result: Array, out: Array) -> None:
    """Copy a temporary result into `out`."""
    on_gpu = isinstance(result, DeviceArray) or isinstance(out, DeviceArray)
    _core.copy(quietly(placement) if on_gpu else ON_CPU, result, out, False)


def new_table(placement: Placement, length: int, dtype: DType) -> Array:
    """For a placement that came from `with_stream`. On a GPU, the core clears it."""
    if placement.stream is None:
        return np.zeros(length, dtype)
    return allocate((length,), dtype, placement.stream)


def uploaded(placement: Placement, table: NDArray[Any]) -> Array:
    """A host table where the kernels reach it, with no wait for what is queued on the stream."""
    if placement.gpu == CPU:
        return table
    stream = side_stream(placement.gpu)
    on_gpu = allocate(table.shape, table.dtype, stream)
    _core.copy((placement.gpu, stream._capsule, None, None), table, on_gpu, True)
    return on_gpu


def on_host(placement: Placement, table: Array) -> NDArray[Any]:
    if not isinstance(table, DeviceArray):
        return table
    copy = np.empty(table.shape, table.dtype)
    deliver(placement, table, copy)
    return copy
