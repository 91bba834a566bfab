"""Other libraries' GPU arrays, through DLPack or the CUDA Array Interface."""

from __future__ import annotations

import sys
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._base.dtypes import DType
from .._base.layout import Shape, as_shape, c_strides, checked_nbytes
from .._runtime import config
from .._runtime.streams import usable_handle
from . import dlpack, tensors

# The buffer, address, shape, strides and dtype; the GPU; and whether it is read-only.
Borrowed: TypeAlias = tuple[tuple[object, int, Shape, Shape, DType], int, bool]


def _is_on_gpu_by_dlpack(array: Any) -> bool:
    if not hasattr(array, "__dlpack__") or not hasattr(array, "__dlpack_device__"):
        return False
    try:
        return array.__dlpack_device__()[0] in (dlpack.CUDA, dlpack.CUDA_MANAGED)
    except (TypeError, ValueError, BufferError):  # Arrow, for a column that DLPack cannot carry
        return False


def _working_stream(interface: dict[str, Any]) -> int:
    """The stream on which the array's own library would next use it."""
    stream = interface.get("stream")
    if stream is not None and (not isinstance(stream, int) or stream <= 0):
        raise ValueError(f"__cuda_array_interface__ names an invalid stream: {stream!r}")
    return usable_handle(stream or 0)


def _by_dlpack(array: Any, stream: int | None) -> Borrowed:
    try:  # the interface, if there is one, tells two things that DLPack may not
        interface = array.__cuda_array_interface__
    except Exception:
        interface = {}
    stream = stream or _working_stream(interface)
    owner, address, (_, gpu), kind, shape, steps, flags = _core.dlpack_import(
        dlpack.request_capsule(array, stream)
    )
    dtype = dlpack.decode_dtype(*kind)
    nbytes = checked_nbytes(shape, dtype.itemsize)
    if steps is None:
        strides = c_strides(shape, dtype.itemsize)
    else:
        # CuPy divides a negative stride as if it were unsigned, which wrapping undoes.
        strides = tuple((step * dtype.itemsize + 2**63) % 2**64 - 2**63 for step in steps)
    readonly = bool(flags & dlpack.READ_ONLY or interface.get("data", (0, False))[1])
    return (_core.borrow(gpu, owner, nbytes, stream), address, shape, strides, dtype), gpu, readonly


def _by_interface(array: Any, interface: dict[str, Any], name: str, stream: int | None) -> Borrowed:
    if interface.get("mask") is not None:
        raise TypeError(
            f"{name} has a mask on the GPU, which pygpuprim does not read; pass its values, and "
            "the mask as where="
        )
    dtype = np.dtype(interface["typestr"])
    if dtype.kind == "V" and interface.get("descr", [("", "")])[0][0]:
        dtype = np.dtype(interface["descr"])
    if dtype.hasobject or not dtype.isnative:
        raise TypeError(f"{name} has dtype {dtype}, which is not supported on a GPU")
    shape = as_shape(interface["shape"])
    nbytes = checked_nbytes(shape, dtype.itemsize)
    strides = as_shape(interface.get("strides") or c_strides(shape, dtype.itemsize))
    address, readonly = interface["data"]
    gpu = config.default_gpu() if 0 in shape else _core.gpu_of(address)
    if gpu is None:
        raise ValueError(f"{name}'s __cuda_array_interface__ does not point to memory on a GPU")
    buffer = _core.borrow(gpu, array, nbytes, stream or _working_stream(interface))
    return (buffer, address or 0, shape, strides, dtype), gpu, bool(readonly)


def _by_protocols(array: Any, name: str, stream: int | None = None) -> Borrowed | None:
    if _is_on_gpu_by_dlpack(array):
        try:
            return _by_dlpack(array, stream)
        except BufferError:  # strides or a dtype that only the other protocol can express
            if not hasattr(array, "__cuda_array_interface__"):
                raise
    interface = getattr(array, "__cuda_array_interface__", None)
    return None if interface is None else _by_interface(array, interface, name, stream)


def _of_tensor(torch: Any, tensor: Any, name: str) -> Borrowed | None:
    tensors.refuse_pending_sign(tensor, name)
    gpu = tensor.get_device()
    stream, plain = tensors.current_stream(torch, gpu), tensors.plain_layout(torch, tensor)
    if plain is None:
        borrowed = _by_protocols(tensor, name, stream)
    else:  # the alias keeps the memory, whatever is then done to the tensor
        buffer = _core.borrow(gpu, tensor.detach(), tensor.numel() * plain[3].itemsize, stream)
        borrowed = (buffer, *plain), gpu, False
    if name == "out":
        tensors.note_write(torch, tensor)
    return borrowed


def borrow(array: Any, name: str) -> Borrowed | None:
    """The memory of a GPU array; None for anything else."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(array, torch.Tensor) and array.is_cuda:
        borrowed = _of_tensor(torch, array, name)
    else:
        borrowed = _by_protocols(array, name)
    if borrowed is not None and not borrowed[0][1] and 0 not in borrowed[0][2]:
        raise ValueError(
            f"{name} has no memory, like the tensors of zeros that autograd makes; pass a copy, "
            f"such as {name}.clone()"
        )
    return borrowed
