"""Arithmetic on shapes and strides, for views of memory that NumPy cannot reach."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from typing import Any, TypeAlias

Shape: TypeAlias = tuple[int, ...]

MAX_AXES = 64
MAX_BYTES = 2**63 - 1


def as_shape(shape: Any) -> Shape:
    try:
        return (operator.index(shape),)
    except TypeError:
        try:
            return tuple(map(operator.index, shape))
        except TypeError:
            raise TypeError(f"a shape is an integer or a sequence of them, not {shape!r}") from None


def checked_nbytes(shape: Shape, itemsize: int) -> int:
    if len(shape) > MAX_AXES:
        raise ValueError(f"an array has at most {MAX_AXES} axes, not {len(shape)}")
    if shape and min(shape) < 0:
        raise ValueError(f"negative dimensions are not allowed: {shape}")
    if math.prod(filter(None, shape)) * max(itemsize, 1) > MAX_BYTES:
        raise ValueError(f"an array of shape {shape} is too big: its size in bytes overflows")
    return math.prod(shape) * itemsize


@functools.lru_cache(maxsize=256)
def c_strides(shape: Shape, itemsize: int) -> Shape:
    strides = []
    for length in reversed(shape):
        strides.append(itemsize)
        itemsize *= length or 1
    return tuple(reversed(strides))


def broadcasts(shape: Shape, to: Shape) -> bool:
    added = len(to) - len(shape)
    return added >= 0 and all(own in (1, n) for own, n in zip(shape, to[added:], strict=True))


def broadcast_strides(shape: Shape, strides: Shape, to: Shape) -> Shape:
    own = [0 if length == 1 else stride for length, stride in zip(shape, strides, strict=True)]
    return (*[0] * (len(to) - len(shape)), *own)


def broadcast_shapes(a: Shape, b: Shape, user: str) -> Shape:
    pairs = itertools.zip_longest(reversed(a), reversed(b), fillvalue=1)
    shape = tuple(n if m == 1 else m for m, n in pairs)[::-1]
    if not broadcasts(b, shape):
        raise ValueError(f"{user} cannot broadcast shapes {a} and {b} together")
    checked_nbytes(shape, 8)
    return shape


def expanded(key: Any, ndim: int) -> list[Any]:
    """The index with an entry for every axis."""
    entries = list(key) if isinstance(key, tuple) else [key]
    ellipses = [place for place, entry in enumerate(entries) if entry is Ellipsis]
    if len(ellipses) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    indexed = sum(entry is not None for entry in entries) - len(ellipses)
    if indexed > ndim:
        raise IndexError(f"too many indices: the array has {ndim} axes, but {indexed} were indexed")
    place = ellipses[0] if ellipses else len(entries)
    return [*entries[:place], *[slice(None)] * (ndim - indexed), *entries[place + 1 :]]


def _position(entry: Any, length: int) -> int:
    if isinstance(entry, bool) or not hasattr(entry, "__index__") or getattr(entry, "shape", None):
        raise IndexError(
            "basic indexing takes integers, slices, ... and None; "
            "for a mask use pygpuprim.copy_if, and for indices pygpuprim.take"
        )
    position = operator.index(entry)
    if not -length <= position < length:
        raise IndexError(f"index {position} is out of bounds for an axis of length {length}")
    return position % length


def sliced(shape: Shape, strides: Shape, key: Any) -> tuple[int, Shape, Shape]:
    """The byte offset, shape and strides that basic indexing gives."""
    offset, axes, old_axes = 0, [], zip(shape, strides, strict=True)
    for entry in expanded(key, len(shape)):
        if entry is None:
            axes.append((1, 0))
            continue
        length, stride = next(old_axes)
        if isinstance(entry, slice):
            chosen = range(length)[entry]
            offset += chosen.start * stride if chosen else 0
            axes.append((len(chosen), stride * chosen.step if len(chosen) > 1 else stride))
        else:
            offset += _position(entry, length) * stride
    return offset, tuple(length for length, _ in axes), tuple(stride for _, stride in axes)


@functools.lru_cache(maxsize=256)
def resolved_shape(shape: Shape, size: int) -> Shape:
    """`shape` with its -1, if it has one, filled in."""
    known = math.prod(length for length in shape if length != -1)
    if shape.count(-1) == 1 and known > 0:
        shape = tuple(size // known if length == -1 else length for length in shape)
    if math.prod(shape) != size or any(length < 0 for length in shape):
        raise ValueError(f"cannot reshape an array of size {size} into shape {shape}")
    return shape


@functools.lru_cache(maxsize=256)
def reshaped_strides(shape: Shape, strides: Shape, new_shape: Shape, itemsize: int) -> Shape | None:
    """Strides that show the same items, in C order, as `new_shape`; None if there are none."""
    if 0 in shape:
        return c_strides(new_shape, itemsize)
    old = [axis for axis in zip(shape, strides, strict=True) if axis[0] != 1]
    new_strides = []
    left, step = 1, itemsize  # what remains of the evenly spaced run that is being cut up
    for length in reversed(new_shape):
        while left % length:
            old_length, old_stride = old.pop()
            if left == 1:
                step = old_stride
            elif old_stride != left * step:
                return None
            left *= old_length
        new_strides.append(step)
        left, step = left // length, step * length
    return tuple(reversed(new_strides))


def resized_items(shape: Shape, strides: Shape, old: int, new: int) -> tuple[Shape, Shape]:
    """The same bytes as items of another size."""
    if not shape or (strides[-1] != old and shape[-1] != 1 and 0 not in shape):
        raise ValueError("to view items of another size, there must be a contiguous last axis")
    if shape[-1] * old % new:
        raise ValueError(f"a last axis of {shape[-1] * old} bytes is not whole items of {new}")
    return (*shape[:-1], shape[-1] * old // new), (*strides[:-1], new)
