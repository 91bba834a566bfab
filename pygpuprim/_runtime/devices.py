"""Device names, and what GPUs there are."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from .. import _core
from .._base.errors import CudaError
from .._base.pickling import record

if TYPE_CHECKING:
    from .._base.hints import CupyDevice, TorchDevice

CPU = -1
_COMMON_NAMES = {"cpu": CPU, "cuda": 0, "cuda:0": 0}


# "cpu", "cuda" or "cuda:N"; or a GPU's index.
Device: TypeAlias = "str | int | np.integer[Any] | TorchDevice | CupyDevice | None"


def as_name(device: Device) -> str:
    if isinstance(device, str):
        return device
    library = type(device).__module__.partition(".")[0]
    if library == "torch" and type(device).__name__ == "device":
        return str(device)
    index: Any = getattr(device, "id", None) if library == "cupy" else device
    if isinstance(index, bool) or not isinstance(index, (int, np.integer)):
        raise TypeError(f"device must be 'cpu', 'cuda', 'cuda:N' or an index, not {device!r}")
    return f"cuda:{index}"


def names_no_gpu(device: Device) -> bool:
    """Whether it is unset, or asks for a GPU without saying which."""
    return device is None or as_name(device) == "cuda"


def parse_device(device: Device) -> int:
    """A GPU's index, or CPU."""
    name = as_name(device)
    if name in _COMMON_NAMES:
        return _COMMON_NAMES[name]
    kind, _, index = name.partition(":")
    if kind != "cuda" or not (index.isascii() and index.isdigit() and len(index) < 10):
        raise ValueError(f"device must be 'cpu', 'cuda', 'cuda:N' or an index, not {device!r}")
    return int(index)


def device_name(gpu: int) -> str:
    return "cpu" if gpu == CPU else f"cuda:{gpu}"


def why_unusable(gpu: int = 0) -> str | None:
    try:
        _core.open_gpu(gpu)
    except (CudaError, MemoryError) as error:
        return str(error)
    return None


def is_available() -> bool:
    """Test whether a GPU can be used. This starts CUDA if it can, and never raises.

    Returns
    -------
    bool
        True if the first GPU is usable.

    Examples
    --------
    >>> gp.is_available() in (True, False)
    True
    """
    return why_unusable() is None


@record
class DeviceInfo(NamedTuple):
    """One GPU, as `devices` describes it.

    Parameters
    ----------
    device : str
        What to pass as `device` to use it: "cuda:N".
    name : str
        The model's name.
    compute_capability : (int, int)
        The major and minor version.
    memory : int
        Its total memory, in bytes.
    multiprocessors : int
        The number of streaming multiprocessors.
    copy_engines : int
        The number of asynchronous copy engines.
    can_overlap : bool
        Whether transfers can run while a kernel does.
    peak_gb_per_s : float
        The memory bandwidth that follows from the memory's clock and bus width.
    max_threads_per_block : int
        The largest block of a kernel launch.
    max_shared_memory_per_block : int
        In bytes.
    max_grid : (int, int, int)
        The most blocks along each dimension of a grid.
    """

    device: str
    name: str
    compute_capability: tuple[int, int]
    memory: int
    multiprocessors: int
    copy_engines: int
    can_overlap: bool
    peak_gb_per_s: float
    max_threads_per_block: int
    max_shared_memory_per_block: int
    max_grid: tuple[int, int, int]


def describe(gpu: int) -> DeviceInfo:
    name, capability, memory, sms, engines, khz, bits, threads, shared, grid = _core.describe_gpu(
        gpu
    )
    peak = 2 * khz * 1e3 * bits / 8 / 1e9  # two transfers a clock
    return DeviceInfo(
        device_name(gpu),
        name,
        capability,
        memory,
        sms,
        engines,
        engines > 0,
        peak,
        threads,
        shared,
        grid,
    )


def devices() -> list[DeviceInfo]:
    """Describe the GPUs that this process sees.

    Returns
    -------
    list of records.DeviceInfo
        One for each GPU; empty if there are none.

    Examples
    --------
    >>> names = [gpu.name for gpu in gp.devices()]
    """
    try:
        count = _core.gpu_count()
    except CudaError:
        return []
    return [describe(gpu) for gpu in range(count)]
