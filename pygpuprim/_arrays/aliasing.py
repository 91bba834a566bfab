"""Whether arrays, on the host or a GPU, share memory."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._containers.virtual import Virtual

if TYPE_CHECKING:
    from .device_array import Array

_OVERLAP_SEARCH_STEPS = 10_000


def address(array: Array) -> int:
    return _core.extent(array)[0]


def key_of(array: Any) -> tuple[Any, ...]:
    """Equal for views that are the same."""
    if isinstance(array, np.ndarray):
        return address(array), array.shape, array.strides, array.dtype, None
    return array.key if isinstance(array, Virtual) else array._operand[1:]


def bounds(array: Array) -> tuple[int, int]:
    return _core.extent(array)[1:]


def overlaps(a: Array, b: Array) -> bool:
    """Whether the two may share memory. Managed memory can be a host and a device array at once."""
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return bool(np.may_share_memory(a, b, _OVERLAP_SEARCH_STEPS))  # type: ignore[arg-type]
    if isinstance(a, Virtual) or isinstance(b, Virtual):
        return isinstance(a, Virtual) and a.overlaps(b)  # `b` is the one that is written
    if (
        not isinstance(a, np.ndarray)
        and not isinstance(b, np.ndarray)
        and a._memory == b._memory != "foreign"
        and a._operand[0] is not b._operand[0]
    ):
        return False
    (_, a_start, a_end), (_, b_start, b_end) = _core.extent(a), _core.extent(b)
    return a_start < b_end and b_start < a_end and a_start < a_end and b_start < b_end


def overlaps_itself(array: Array) -> bool:
    """Whether two of its items may share a byte."""
    if array.strides == (array.itemsize,):
        return False
    axes = sorted((abs(s), n) for s, n in zip(array.strides, array.shape, strict=True) if n > 1)
    reach = array.itemsize
    for stride, length in axes:
        if stride < reach:
            break
        reach += stride * (length - 1)
    else:
        return False
    if not array.nbytes:
        return False
    # The axes interleave, so NumPy must solve for a clash, on a stand-in that is never read. Any
    # two items can be shifted until one is at 0 on the first axis where they differ.
    strides, shape = zip(*reversed(axes), strict=True)
    rest = np.lib.stride_tricks.as_strided(np.empty(1, f"V{array.itemsize}"), shape, strides)
    for _ in axes:
        if overlaps(rest[:1], rest[1:]):
            return True
        rest = rest[0, ...]
    return False


def same_items(a: Array, b: Array) -> bool:
    """Whether each item of one is the same memory as that item of the other."""
    if a is b:
        return True
    if (a.shape, a.strides, a.itemsize) != (b.shape, b.strides, b.itemsize):
        return False
    if isinstance(a, Virtual) or isinstance(b, Virtual):
        return type(a) is type(b) and a.offset == b.offset and overlaps(a, b)
    return address(a) == address(b)
