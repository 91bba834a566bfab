"""Making arrays in device, managed and pinned memory, and accounting for it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base.dtypes import DType, check_movable
from .._base.layout import Shape, as_shape, checked_nbytes
from .._base.pickling import record
from .._runtime import config
from .._runtime.devices import CPU, parse_device, why_unusable
from .._runtime.streams import choose_stream, parse_gpu
from .device_array import DeviceArray, allocate, as_array, transfer


def to_device(x: Any, device: str | None = None, *, stream: Any = None) -> DeviceArray:
    """`x` on a GPU. An array that is already there, another library's too, is not copied.

    >>> on_gpu = gp.to_device(np.ones(1000))  # doctest: +SKIP
    >>> print(gp.sum(on_gpu))  # doctest: +SKIP
    1000.0
    """
    gpu = None if device in (None, "cuda") else parse_gpu(device)
    array = as_array(x, "x")
    check_movable(array.dtype, "to_device")
    if isinstance(array, DeviceArray):
        if gpu is None or gpu == array._gpu:
            _core.settle(array._operand[0])
            return array
        array = array.to_numpy()
    chosen = choose_stream(stream, gpu)
    result = allocate(array.shape, array.dtype, chosen)
    transfer(array, result, chosen, fresh=True)
    return result


def _pinned(shape: Shape, dtype: DType, nbytes: int, device: str | None) -> Any:
    gpu = config.default_gpu() if device in (None, "cuda") else parse_device(device)
    if gpu == CPU or (device is None and why_unusable(gpu)):
        return np.empty(shape, dtype)
    return np.ndarray(shape, dtype, _core.pinned_bytes(gpu, nbytes))


def empty(
    shape: Any, dtype: Any = float, *, memory: str = "device", device: str | None = None
) -> Any:
    """An uninitialised array.

    `memory="device"` and `"managed"` give a DeviceArray; `np.asarray` can view a managed one.
    `"pinned"` gives a NumPy array that crosses the link with no staging, or an ordinary one where
    there is no GPU.

    >>> gp.empty((2, 3), "f4", memory="pinned").shape
    (2, 3)
    """
    if memory not in ("device", "managed", "pinned"):
        raise ValueError(f"memory must be 'device', 'managed' or 'pinned', not {memory!r}")
    prototype = np.empty(0, dtype)  # NumPy folds a subarray into the shape, and sizes a bare "S"
    shape, dtype = as_shape(shape) + prototype.shape[1:], prototype.dtype
    check_movable(dtype, "empty")
    nbytes = checked_nbytes(shape, dtype.itemsize)
    if memory == "pinned":
        return _pinned(shape, dtype, nbytes, device)
    stream = choose_stream(None, None if device in (None, "cuda") else parse_gpu(device))
    return allocate(shape, dtype, stream, memory == "managed")


@record
class MemoryUsage(NamedTuple):
    """Bytes held, over all GPUs. `device` includes the pool's cache; `device_in_use` does not."""

    pinned: int
    device: int
    device_in_use: int


def memory_usage() -> MemoryUsage:
    """The pinned and device memory that pygpuprim holds.

    >>> gp.memory_usage().pinned >= 0
    True
    """
    return MemoryUsage(*_core.memory_usage())


def trim() -> None:
    """Wait for the GPUs, and give back the staging buffers and the pool's cache.

    >>> gp.trim()
    """
    _core.trim()
