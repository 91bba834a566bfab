"""What a call asks of its operands."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._base.dtypes import DType, canonical
from .._base.layout import Shape
from .._runtime.devices import device_name
from .aliasing import overlaps_itself

if TYPE_CHECKING:
    from .device_array import Array


def check_output(array: Array, shape: Shape | None, dtype: DType, name: str) -> None:
    """That it may be written; and that it has `shape`, unless that is None."""
    if canonical(array.dtype) != canonical(dtype):
        raise TypeError(f"{name} has dtype {array.dtype}, but must have {dtype}")
    if shape is not None and array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, but must have {shape}")
    flags = array.flags if isinstance(array, np.ndarray) else None
    if array._readonly if flags is None else not flags.writeable:  # type: ignore[union-attr]
        raise ValueError(f"{name} is read-only")
    if not (flags is not None and flags.forc) and overlaps_itself(array):
        kind = "is broadcast" if 0 in array.strides else f"has strides {array.strides}"
        raise ValueError(f"{name} {kind}, so its items share memory")


def common_gpu(*arrays: Array | None) -> int:
    """The GPU that the device arrays among these, of which there must be one, are on."""
    gpus = {array._gpu for array in arrays if not (array is None or isinstance(array, np.ndarray))}
    if len(gpus) > 1:
        raise ValueError(
            f"the operands are on different GPUs, {' and '.join(map(device_name, sorted(gpus)))}; "
            "move one with pygpuprim.to_device"
        )
    return gpus.pop()
