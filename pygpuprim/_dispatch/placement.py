"""Where a call runs, and why."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._arrays.device_array import DeviceArray, resident_on
from .._arrays.operands import common_gpu
from .._core import Placement
from .._runtime import config
from .._runtime.devices import CPU, Device, device_name, names_no_gpu, parse_device, why_unusable
from .._runtime.streams import choose_stream, current_stream, parse_gpu

# Smaller host arrays stay on the CPU. From about a quarter of this the GPU beats NumPy, but only
# once it has started, and starting it takes a third of a second.
GPU_THRESHOLD_BYTES = 32 << 20
LIGHT_THRESHOLD_BYTES = 256 << 20


class Primitive(NamedTuple):
    """What placing a call must know of its primitive."""

    name: str
    # It does so little with each byte that the CPU is several times as fast as the link while its
    # caches hold the array.
    is_light: bool = False
    # It keeps memory of its own on the GPU, even for host arrays.
    needs_stream: bool = False


def _on_cpu(reason: str | None) -> Placement:
    return Placement((CPU, None, reason, False))


ON_CPU = _on_cpu(None)  # for work on a result, which is no call of its own
_TOO_SMALL = _on_cpu(f"the array is under {GPU_THRESHOLD_BYTES >> 20} MiB")
_TOO_LIGHT = _on_cpu("there is too little work to repay crossing the link")
_LARGE_ENOUGH = "the array is large enough for the GPU to beat NumPy"
_CPU_NAMED = _on_cpu("device='cpu' was asked for")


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
    if gpu is not None:
        return Placement((gpu, None, f"{device_name(gpu)} is the configured device", False))
    obstacle = why_unusable()
    if obstacle is not None:
        return _on_cpu(obstacle)
    return Placement((0, None, _LARGE_ENOUGH, False))


def may_move_to_cpu(placement: Placement) -> bool:
    """Whether it is on a GPU that nobody named, and that no operand is on."""
    return placement.reason == _LARGE_ENOUGH


def with_stream(placement: Placement, resident: bool = False) -> Placement:
    if placement.gpu == CPU:
        return placement
    stream = placement.stream or current_stream(placement.gpu)
    return Placement((placement.gpu, stream, placement.reason, resident))


def place(
    primitive: Primitive,
    operands: tuple[Any, ...],
    device: Device,
    stream: Any,
    gpu_pays: bool | None = None,
) -> Placement:
    """`gpu_pays` is for a call whose cost does not follow the size of its first operand."""
    nbytes = None
    for operand in operands:
        if type(operand) is np.ndarray or operand is None:
            continue
        if type(operand) is DeviceArray or DeviceArray in map(type, operand._arrays):
            return _for_device_arrays(common_gpu(*operands), device, stream)
        # An expression counts as the larger of its value and what it reads.
        nbytes = max(nbytes or operands[0].nbytes, sum(own.nbytes for own in operand._arrays))
        primitive = Primitive(primitive.name, primitive.is_light and operand._is_light, True)
    if device is None and stream is None and config.default_device is None:
        if gpu_pays is None:
            nbytes = nbytes or operands[0].nbytes
            if nbytes < GPU_THRESHOLD_BYTES:
                return _TOO_SMALL
            gpu_pays = not primitive.is_light or nbytes >= LIGHT_THRESHOLD_BYTES
        if not gpu_pays:
            return _TOO_LIGHT
    placement = _for_host_arrays(device, stream)
    return with_stream(placement) if primitive.needs_stream else placement
