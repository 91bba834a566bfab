"""What is particular to PyTorch's tensors on a GPU."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .._base.dtypes import DType
from .._base.layout import Shape
from .._runtime.streams import usable_handle

_DTYPES = "bool int8 int16 int32 int64 uint8 float16 float32 float64"


@functools.cache
def _dtypes(torch: Any) -> dict[Any, DType]:
    return {getattr(torch, name): np.dtype(name) for name in _DTYPES.split()}


def current_stream(torch: Any, gpu: int) -> int:
    # What PyTorch's own compiled kernels call; its public twin takes 25 times as long.
    return usable_handle(torch._C._cuda_getCurrentRawStream(gpu))


def refuse_pending_sign(tensor: Any, name: str) -> None:
    """PyTorch only flags these, and exports the memory as it is."""
    if tensor.is_neg() or tensor.is_conj():
        raise TypeError(
            f"{name} is a view that PyTorch has yet to negate or conjugate; "
            f"pass {name}.resolve_conj().resolve_neg()"
        )


def plain_layout(torch: Any, tensor: Any) -> tuple[int, Shape, Shape, DType] | None:
    """The address, shape, strides and dtype of the usual tensor, whose export would take longer
    than the rest of a small call. None for any other."""
    dtype = _dtypes(torch).get(tensor.dtype)
    if dtype is None or type(tensor) is not torch.Tensor or tensor.layout is not torch.strided:
        return None
    if tensor.requires_grad or tensor.is_nested:
        return None
    size = dtype.itemsize
    return tensor.data_ptr(), tuple(tensor.shape), tuple([s * size for s in tensor.stride()]), dtype


def note_write(torch: Any, tensor: Any) -> None:
    """So that autograd complains, as after any other write, if it has saved the tensor."""
    if hasattr(torch.autograd.graph, "increment_version") and not tensor.is_inference():  # from 2.1
        torch.autograd.graph.increment_version(tensor)
