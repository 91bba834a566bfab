"""Where a call runs, and why."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._arrays.device_array import DeviceArray, resident_on
from .._arrays.operands import arrays_of, common_gpu
from .._arrays.operators import Derived
from .._base.errors import CudaError
from .._core import Placement
from .._runtime import config, gpu_rates
from .._runtime.devices import CPU, Device, device_name, names_no_gpu, parse_device
from .._runtime.gpu_rates import Rates
from .._runtime.streams import choose_stream, current_stream, parse_gpu
from . import estimate
from .estimate import Cost, Work

GPU_FAILURES = CudaError, MemoryError  # it is lost, or full


def on_cpu(reason: str | None) -> Placement:
    return Placement((CPU, None, reason, False))


def moved(error: Exception) -> Placement:
    """Where to run again after one of GPU_FAILURES, if the placement `may_move`.

    If not, the caller uses a bare `raise`. From here, the error and this frame would form a cycle
    that keeps the operands' memory until the next garbage collection.
    """
    return on_cpu(f"moved from the GPU: {error}")


def _ms(ns: float) -> str:
    return f"{ns / 1e6:.{2 if ns < 10e6 else 0}f}"


class Primitive:
    """What placing a call must know of its primitive.

    One that `needs_stream` keeps memory of its own on the GPU, even for host arrays. One that
    `repeats` has bits that follow the device, so its device must not depend on earlier calls.
    """

    __slots__ = ("cost", "if_small", "name", "needs_stream", "repeats")

    def __init__(
        self, name: str, cost: Cost, needs_stream: bool = False, repeats: bool = False
    ) -> None:
        self.name, self.cost, self.needs_stream, self.repeats = name, cost, needs_stream, repeats
        least = _ms(cost.call_ns + cost.gpu_call_ns)
        self.if_small = on_cpu(f"estimated under {least} ms on the CPU, and over that on the GPU")


class Extent(NamedTuple):
    """For a call whose work does not follow from its inputs' sizes. None is as if it did.

    csrc/python/call.c reads the first two fields.
    """

    items: int | None = None  # that its `Cost` counts
    effort: float = 1  # a core's time, as a multiple of that in its `Cost`
    read: int | None = None  # bytes
    written: int | None = None
    skipped_on_cpu: int = 0  # of the bytes read


AS_INPUTS = Extent()
ON_CPU = on_cpu(None)  # for work on a result, which is no call of its own
_CPU_NAMED = on_cpu("device='cpu' was asked for")

_forgone_ns = 0.0  # what an idle GPU would have saved so far


def _for_device_arrays(gpu: int, device: Device, stream: Any) -> Placement:
    if not names_no_gpu(device) and parse_device(device) != gpu:
        raise ValueError(
            f"device={device!r} was asked for, but an operand is on {device_name(gpu)}; "
            "move it with to_numpy() or pygpuprim.to_device"
        )
    return resident_on(choose_stream(stream, gpu))


def _for_host_arrays(device: Device, stream: Any) -> Placement:
    gpu = None if device is None else parse_device(device)
    if stream is not None:
        if gpu == CPU:
            raise ValueError("a stream belongs to a GPU, but device is 'cpu'")
        chosen = choose_stream(stream, None if names_no_gpu(device) else gpu)
        return Placement((chosen._gpu, chosen, "a stream was given", False))
    if gpu == CPU:
        return _CPU_NAMED
    if gpu is not None:
        gpu = parse_gpu(device)
        _core.open_gpu(gpu)
        return Placement((gpu, None, f"device={device!r} was asked for", False))
    gpu = config.default_device
    return Placement((gpu, None, f"{device_name(gpu)} is the configured device", False))  # type: ignore[arg-type]


def with_stream(placement: Placement, resident: bool = False) -> Placement:
    if placement.gpu == CPU:
        return placement
    stream = placement.stream or current_stream(placement.gpu)
    return Placement((placement.gpu, stream, placement.reason, resident))


def _work_of(cost: Cost, inputs: tuple[Any, ...], target: Any, extent: Extent) -> Work:
    items = nbytes = 0
    core_ns = float32 = float64 = 0.0
    read = {}
    for operand in inputs:
        if operand is None:
            continue
        size = operand.size
        items, nbytes = items + size, nbytes + size * operand.dtype.itemsize
        if isinstance(operand, Derived):
            own = operand._cost
            core_ns += size * own.core_ns
            float32 += size * own.float32_operations
            float64 += size * own.float64_operations
            for array in operand._arrays:
                read[id(array)] = array.nbytes
        else:
            read[id(operand)] = operand.nbytes
    if extent.items is not None:
        items = extent.items
    elif not inputs:
        items = 0 if target is None else target.size
    written = cost.writes * nbytes if extent.written is None else extent.written
    return Work(
        core_ns + (items * cost.core_ns + nbytes * cost.core_ns_per_byte) * extent.effort,
        float32 + items * cost.float32_operations,
        float64 + items * cost.float64_operations,
        sum(read.values()) if extent.read is None else extent.read,
        written if inputs or target is None else target.nbytes,
        target is None,
        extent.skipped_on_cpu,
    )


def _pinned_bytes(operands: tuple[Any, ...]) -> int:
    arrays = {id(own): own for own in arrays_of(*operands) if type(own) is np.ndarray}
    return sum([own.nbytes for own in arrays.values() if _core.is_pinned(0, own)])


@functools.lru_cache(maxsize=64)  # working it out takes as long as summing 100,000 items
def _compared(
    cost: Cost, work: Work, threads: int, pinned_bytes: int, rates: Rates, start_ns: float
) -> tuple[float, str]:
    """What the GPU would save once it has started, and both estimates in words."""
    cpu_ns = estimate.cpu_ns(cost, work, threads)
    gpu_ns = estimate.gpu_ns(cost, work, threads, pinned_bytes, rates)
    start = f", and {_ms(start_ns)} ms to start it" if start_ns else ""
    return (
        cpu_ns - gpu_ns,
        f"estimated {_ms(cpu_ns)} ms on the CPU and {_ms(gpu_ns)} ms on the GPU{start}",
    )


def _by_estimate(
    primitive: Primitive, work: Work, operands: tuple[Any, ...], needs_stream: bool
) -> Placement:
    """An idle GPU is judged at its best, and is started once that would have repaid the start."""
    global _forgone_ns
    cost, repeats, start_ns = primitive.cost, primitive.repeats, estimate.START_NS
    threads = config.cpu_count() if cost.uses_every_core else config.thread_count()
    if _core.gpu_is_idle(0):
        saved_ns, reason = _compared(cost, work, threads, 0, gpu_rates.at_best(), start_ns)
        if not repeats:
            saved_ns = _forgone_ns = _forgone_ns + max(saved_ns, 0)
        if saved_ns <= start_ns:
            return on_cpu(reason)
        _forgone_ns = 0  # so that a start which fails is not tried again at once
    try:
        _core.open_gpu(0)
        # Memory that another library pinned is seen to be so only after the start.
        pinned_bytes, start_ns = (0, start_ns) if repeats else (_pinned_bytes(operands), 0)
        saved_ns, reason = _compared(
            cost, work, threads, pinned_bytes, gpu_rates.of_gpu(0), start_ns
        )
        if saved_ns <= start_ns + estimate.DOUBT_NS:
            return on_cpu(reason)
        return Placement((0, current_stream(0) if needs_stream else None, reason, False, True))
    except GPU_FAILURES as error:
        return on_cpu(str(error))


def is_small_and_plain(
    primitive: Primitive, inputs: tuple[Any, ...], out: Any, device: Any, stream: Any, progress: Any
) -> bool:
    """Whether a call has NumPy arrays and no options, and runs where `if_small` says.

    If it is one step, it then needs no Call, which would take a fifth of its time.
    """
    is_usual = out is device is stream is progress is config.default_device is None
    return is_usual and _core.is_small(inputs, primitive.cost, AS_INPUTS)


def place(
    primitive: Primitive,
    inputs: tuple[Any, ...],
    device: Device,
    stream: Any,
    target: Any = None,
    extent: Extent = AS_INPUTS,
) -> Placement:
    """`target` is `out`, as an array."""
    operands = inputs if target is None else (*inputs, target)
    is_open = device is None and stream is None and config.default_device is None
    if is_open and _core.is_small(operands, primitive.cost, extent):
        return primitive.if_small
    cost, needs_stream = primitive.cost, primitive.needs_stream
    for operand in operands:
        if type(operand) is np.ndarray or operand is None:
            continue
        if type(operand) is DeviceArray or DeviceArray in map(type, operand._arrays):
            return _for_device_arrays(common_gpu(*operands), device, stream)
        needs_stream = True
    if not is_open:
        placement = _for_host_arrays(device, stream)
        return with_stream(placement) if needs_stream else placement
    work = _work_of(cost, inputs, target, extent)
    if work.core_ns < cost.gpu_call_ns:
        return primitive.if_small
    return _by_estimate(primitive, work, operands, needs_stream)
