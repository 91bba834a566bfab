"""Whether arrays, on the host or a GPU, share memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._base import layout

if TYPE_CHECKING:
    from .device_array import Array

_OVERLAP_SEARCH_STEPS = 10_000


def address(array: Array) -> int:
    if isinstance(array, np.ndarray):
        return int(array.__array_interface__["data"][0])
    return array._operand[1]


def bounds(array: Array) -> tuple[int, int]:
    return layout.bounds(address(array), array.shape, array.strides, array.itemsize)


def overlaps(a: Array, b: Array) -> bool:
    """Whether the two may share memory. Managed memory can be a host and a device array at once."""
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return bool(np.may_share_memory(a, b, _OVERLAP_SEARCH_STEPS))  # type: ignore[arg-type]
    if (
        not isinstance(a, np.ndarray)
        and not isinstance(b, np.ndarray)
        and a._memory == b._memory != "foreign"
        and a._operand[0] is not b._operand[0]
    ):
        return False
    (a_start, a_end), (b_start, b_end) = bounds(a), bounds(b)
    return max(a_start, b_start) < min(a_end, b_end)


def same_items(a: Array, b: Array) -> bool:
    """Whether each item of one is the same memory as that item of the other."""
    if a is b:
        return True
    if (a.shape, a.strides, a.itemsize) != (b.shape, b.strides, b.itemsize):
        return False
    return address(a) == address(b)
