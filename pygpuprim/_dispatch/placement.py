"""Where a call runs, and why."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _core
from .._arrays.device_array import ON_THE_GPU, Array, DeviceArray
from .._arrays.operands import common_gpu
from .._base.pickling import record
from .._runtime import config
from .._runtime.devices import CPU, device_name, parse_device, why_unusable
from .._runtime.streams import Stream, choose_stream, current_stream, parse_gpu
from .progress import Progress, as_callback

# Smaller host arrays stay on the CPU. From about a quarter of this the GPU beats NumPy, but only
# once it has started, and starting it takes a third of a second.
GPU_THRESHOLD_BYTES = 32 << 20
# These do so little with each byte that the CPU is several times as fast as the link while its
# caches hold the array.
LIGHT_THRESHOLD_BYTES = 256 << 20
_LIGHT = {"sum", "mean", "min", "max", "argmin", "argmax", "any", "all", "count_nonzero"}
_LIGHT |= {"saxpy", "transpose", "copy_if"}


class Placement(NamedTuple):
    """The first four members are what the core reads."""

    gpu: int
    stream_capsule: object
    progress: Callable[[int, int], object] | None
    reason: str | None  # None keeps a step out of last_run()
    stream: Stream | None = None
    on_gpu: bool = False  # whether new results are device arrays


ON_CPU = Placement(CPU, None, None, None)
_TOO_SMALL = Placement(CPU, None, None, f"the array is under {GPU_THRESHOLD_BYTES >> 20} MiB")
_TOO_LIGHT = Placement(CPU, None, None, "there is too little work to repay crossing the link")
_CPU_NAMED = Placement(CPU, None, None, "device='cpu' was asked for")


def _for_device_arrays(gpu: int, device: str | None, stream: Any) -> Placement:
    if device is not None and device != "cuda" and parse_device(device) != gpu:
        raise ValueError(
            f"device={device!r} was asked for, but an operand is on {device_name(gpu)}; "
            "move it with to_numpy() or pygpuprim.to_device"
        )
    chosen = choose_stream(stream, gpu)
    return Placement(gpu, chosen._capsule, None, ON_THE_GPU, chosen, True)


def _for_host_arrays(device: str | None, stream: Any) -> Placement:
    gpu = None if device is None else parse_device(device)
    if stream is not None:
        if gpu == CPU:
            raise ValueError("a stream belongs to a GPU, but device is 'cpu'")
        chosen = choose_stream(stream, None if device == "cuda" else gpu)
        return Placement(chosen._gpu, chosen._capsule, None, "a stream was given", chosen)
    if gpu == CPU:
        return _CPU_NAMED
    if gpu is not None:
        gpu = parse_gpu(device)
        _core.open_gpu(gpu)
        return Placement(gpu, None, None, f"device={device!r} was asked for")
    gpu = config.default_device
    if gpu is not None:
        return Placement(gpu, None, None, f"{device_name(gpu)} is the configured device")
    obstacle = why_unusable()
    if obstacle is not None:
        return Placement(CPU, None, None, obstacle)
    return Placement(0, None, None, "the array is large enough for the GPU to beat NumPy")


def place(
    name: str,
    device: str | None,
    stream: Any,
    progress: Progress,
    x: Array,
    y: Array | None = None,
    out: Array | None = None,
    gpu_pays: bool | None = None,
) -> Placement:
    """Decide where the primitive `name` runs on these operands.

    `gpu_pays` is for one whose cost on host arrays does not follow the size of `x`.
    """
    if type(x) is DeviceArray or type(y) is DeviceArray or type(out) is DeviceArray:
        placement = _for_device_arrays(common_gpu(x, y, out), device, stream)
    elif not (device is stream is config.default_device is None):
        placement = _for_host_arrays(device, stream)
    elif gpu_pays is None and x.nbytes < GPU_THRESHOLD_BYTES:
        placement = _TOO_SMALL
    elif gpu_pays is False or (name in _LIGHT and x.nbytes < LIGHT_THRESHOLD_BYTES):
        placement = _TOO_LIGHT
    else:
        placement = _for_host_arrays(None, None)
    if progress is None or progress is False:
        return placement
    return placement._replace(progress=as_callback(progress, name))


def with_stream(placement: Placement) -> Placement:
    """For a primitive that keeps memory of its own on the GPU, even for host arrays."""
    if placement.gpu == CPU or placement.stream is not None:
        return placement
    stream = current_stream(placement.gpu)
    return placement._replace(stream_capsule=stream._capsule, stream=stream)


def quietly(placement: Placement) -> Placement:
    """For a step that the user did not ask about."""
    return Placement(placement.gpu, placement.stream_capsule, None, None, *placement[4:])


@record
class Run(NamedTuple):
    """A finished call. For work left queued on a stream, `seconds` is the time to queue it."""

    device: str
    reason: str
    bytes_in: int
    bytes_out: int
    chunks: int
    seconds: float


def last_run() -> Run | None:
    """Where this thread's last successful call ran, and why; None before the first.

    >>> total = gp.sum(np.ones(1000), device="cpu")
    >>> gp.last_run().device, gp.last_run().bytes_in
    ('cpu', 8000)
    """
    run = _core.last_run()
    return None if run is None else Run(device_name(run[0]), *run[1:])
