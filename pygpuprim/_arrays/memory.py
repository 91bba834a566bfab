"""Making arrays in device, managed and pinned memory, and accounting for it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.dtypes import DType, check_movable
from .._base.layout import Shape, as_shape, checked_nbytes
from .._base.pickling import record
from .._runtime import config
from .._runtime.devices import CPU, Device, names_no_gpu, parse_device, why_unusable
from .._runtime.streams import choose_stream, parse_gpu
from .device_array import DeviceArray, allocate, as_input, transfer
from .operators import Derived, overloads


def to_numpy(x: Any, *, stream: Any = None) -> NDArray[Any]:
    """Any array, scalar or expression as a NumPy array. One on the host is not copied.

    >>> gp.to_numpy(gp.lazy([1, 2]) * 3)
    array([3, 6])
    """
    array = as_input(x, "x")
    if isinstance(array, Derived):
        return overloads().evaluate_on_host(array, stream)  # type: ignore[no-any-return]
    return array if isinstance(array, np.ndarray) else array.to_numpy(stream=stream)


def to_device(x: Any, device: Device = None, *, stream: Any = None) -> Any:
    """`x` on a GPU, as a DeviceArray; or on "cpu", as a NumPy array.

    An array that is already there, another library's too, is not copied.

    >>> x = gp.to_device(np.ones(1000), "cuda" if gp.is_available() else "cpu")
    >>> print(gp.sum(x))
    1000.0
    """
    gpu = None if names_no_gpu(device) else parse_device(device)
    if gpu == CPU:
        return to_numpy(x, stream=stream)
    array = as_input(x, "x")
    if isinstance(array, Derived) and any(type(own) is DeviceArray for own in array._arrays):
        array = overloads().evaluate(array, stream=stream)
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


def _pinned(shape: Shape, dtype: DType, nbytes: int, device: Device) -> Any:
    gpu = config.default_gpu() if names_no_gpu(device) else parse_device(device)
    if gpu == CPU or (device is None and why_unusable(gpu)):
        return np.empty(shape, dtype)
    return np.ndarray(shape, dtype, _core.pinned_bytes(gpu, nbytes))


def empty(shape: Any, dtype: Any = float, *, memory: str = "device", device: Device = None) -> Any:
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
    stream = choose_stream(None, None if names_no_gpu(device) else parse_gpu(device))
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
