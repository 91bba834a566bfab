"""What a call asks of its operands."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._base.dtypes import DType, canonical
from .._base.layout import Shape
from .._runtime.devices import device_name
from .aliasing import overlaps_itself
from .operators import Derived

if TYPE_CHECKING:
    from .device_array import Array, Input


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


def arrays_of(*operands: Input | None) -> list[Array]:
    """Those among them, and those that the expressions among them read."""
    arrays: list[Array] = []
    for operand in operands:
        if isinstance(operand, Derived):
            arrays += operand._arrays
        elif operand is not None:
            arrays.append(operand)
    return arrays


def common_gpu(*operands: Input | None) -> int:
    """The GPU that their device arrays, of which there must be one, are on."""
    gpus: set[int] = set()
    for operand in operands:
        if isinstance(operand, Derived):
            gpus.update(own._gpu for own in operand._arrays if hasattr(own, "_gpu"))
        elif operand is not None and hasattr(operand, "_gpu"):
            gpus.add(operand._gpu)
    if len(gpus) > 1:
        raise ValueError(
            f"the operands are on different GPUs, {' and '.join(map(device_name, sorted(gpus)))}; "
            "move one with pygpuprim.to_device"
        )
    return gpus.pop()
