"""Making arrays in device, managed and pinned memory, and accounting for it."""

from __future__ import annotations

import warnings
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _core
from .._base import typed
from .._base.docstrings import documented
from .._base.dtypes import DType, check_movable
from .._base.hints import ArrayInput, ShapeLike, StreamLike
from .._base.layout import Shape, as_shape, checked_nbytes
from .._base.pickling import record
from .._runtime import config
from .._runtime.devices import CPU, Device, names_no_gpu, parse_device, why_unusable
from .._runtime.streams import choose_stream, parse_gpu
from .device_array import Array, ArrayResult, DeviceArray, allocate, as_input, transfer
from .operators import Derived, overloads

Memory: TypeAlias = 'Literal["device", "managed", "pinned"]'


@documented
def to_numpy(x: ArrayInput, *, stream: StreamLike | None = None) -> NDArray[Any]:
    """Convert any array, scalar or expression to a NumPy array, and wait for it.

    Parameters
    ----------
    $x $stream

    Returns
    -------
    numpy.ndarray
        The data on the host. An array that is already there is not copied.

    Raises
    ------
    $if_null

    Examples
    --------
    >>> gp.to_numpy(gp.lazy([1, 2]) * 3)
    array([3, 6])
    """
    array = as_input(x, "x")
    if isinstance(array, Derived):
        return overloads().evaluate_on_host(array, stream)  # type: ignore[no-any-return]
    return array if isinstance(array, np.ndarray) else array.to_numpy(stream=stream)


@typed.ToDevice
@documented
def to_device(x: ArrayInput, device: Device = None, *, stream: StreamLike | None = None) -> Array:
    """Put an array on a GPU, or on the host.

    An array that is already there is not copied, even if it is another library's.

    Parameters
    ----------
    $x
    device : str or int, optional
        The destination: "cpu", "cuda", "cuda:N", a GPU's index, a ``torch.device`` or a
        ``cupy.cuda.Device``. By default, and for "cuda", it is the GPU of `x`, of the stream or
        of `config`, or else the first.
    $stream

    Returns
    -------
    DeviceArray or numpy.ndarray
        A NumPy array for "cpu", and otherwise a `DeviceArray`.

    Raises
    ------
    NoDeviceError
        If the GPU cannot be used.
    $if_null

    Examples
    --------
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
    try:
        return np.ndarray(shape, dtype, _core.pinned_bytes(gpu, nbytes))
    except MemoryError as error:
        if device is not None or nbytes > _core.room_to_pin():
            raise
        warnings.warn(f"{error}; the array is ordinary memory", RuntimeWarning, stacklevel=3)
        return np.empty(shape, dtype)


@typed.Empty
@documented
def empty(
    shape: ShapeLike,
    dtype: DTypeLike = float,
    *,
    memory: Memory = "device",
    device: Device = None,
) -> ArrayResult:
    """Allocate an uninitialised array in GPU, managed or pinned memory.

    Parameters
    ----------
    shape : int or tuple of int
        The array's shape.
    dtype : dtype_like, default float64
        Any dtype that holds no Python objects.
    memory : {"device", "managed", "pinned"}, default "device"
        Managed memory can also be viewed on the host, with `numpy.asarray`. Pinned memory is
        host memory that is transferred over PCIe with no staging copy.
    $device.gpu

    Returns
    -------
    DeviceArray or numpy.ndarray
        A NumPy array for "pinned", and otherwise a `DeviceArray`.

    Notes
    -----
    If no device is named, "pinned" falls back to ordinary memory: silently where there is no
    GPU, and with a `RuntimeWarning` when the driver will pin no more.

    Examples
    --------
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
    """The bytes that pygpuprim holds, over all GPUs, as `memory_usage` reports them.

    Parameters
    ----------
    pinned : int
        Pinned host memory.
    device : int
        GPU memory, including the pool's cache.
    device_in_use : int
        GPU memory, not including the pool's cache.
    """

    pinned: int
    device: int
    device_in_use: int


def memory_usage() -> MemoryUsage:
    """Report the pinned and GPU memory that pygpuprim holds.

    Returns
    -------
    records.MemoryUsage
        The bytes `pinned`, held on the `device`, and `device_in_use`.

    Examples
    --------
    >>> gp.memory_usage().pinned >= 0
    True
    """
    return MemoryUsage(*_core.memory_usage())


def trim() -> None:
    """Wait for the GPUs, then free the staging buffers and the memory pool's cache.

    Examples
    --------
    >>> gp.trim()
    """
    _core.trim()
