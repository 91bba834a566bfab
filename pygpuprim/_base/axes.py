"""NumPy's rules for `axis` and `axes` arguments."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any, NamedTuple

from numpy.exceptions import AxisError

from .layout import Shape


def normalize_axes(axes: Any, ndim: int) -> tuple[int, ...]:
    """One axis or several, as distinct non-negative numbers."""
    several = hasattr(axes, "__iter__") and getattr(axes, "ndim", 1) > 0
    several = several and not isinstance(axes, (str, bytes))
    normalized = []
    for axis in axes if several else [axes]:
        if isinstance(axis, bool) or not hasattr(axis, "__index__"):
            raise TypeError(f"an axis must be an integer, not {axis!r}")
        if not -ndim <= operator.index(axis) < ndim:
            raise AxisError(operator.index(axis), ndim)
        normalized.append(operator.index(axis) % ndim)
    if len(set(normalized)) < len(normalized):
        raise ValueError(f"repeated axis in {axes!r}")
    return tuple(normalized)


class Split(NamedTuple):
    """A shape, under a reduction."""

    bits: int  # one for each reduced axis
    kept: Shape
    kept_dims: Shape  # with 1 for each reduced axis
    items: int  # for each output


@functools.lru_cache(maxsize=256)  # making a Split is a twentieth of a small call
def _split_simply(axis: int | None, shape: Shape) -> Split:
    if axis is None:
        return Split((1 << len(shape)) - 1, (), (1,) * len(shape), math.prod(shape))
    before, after = shape[:axis], shape[axis + 1 :]
    return Split(1 << axis, before + after, (*before, 1, *after), shape[axis])


def split_axes(axis: Any, shape: Shape) -> Split:
    if axis is not None and not shape and not isinstance(axis, tuple):
        normalize_axes(axis, 1)  # NumPy lets a 0-d array be reduced over axis 0 or -1
        axis = None
    if axis is None:
        return _split_simply(None, shape)
    if type(axis) is int and -len(shape) <= axis < len(shape):
        return _split_simply(axis % len(shape), shape)
    reduced = normalize_axes(axis, len(shape))
    return Split(
        sum(1 << place for place in reduced),
        tuple(n for place, n in enumerate(shape) if place not in reduced),
        tuple(1 if place in reduced else n for place, n in enumerate(shape)),
        math.prod(shape[place] for place in reduced),
    )
