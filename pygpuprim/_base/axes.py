"""NumPy's rules for `axis` and `axes` arguments."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any, NamedTuple

from numpy.exceptions import AxisError

from .layout import Shape

_INT = frozenset([int])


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
def _split(axis: int | tuple[int, ...] | None, shape: Shape) -> Split:
    reduced = range(len(shape)) if axis is None else normalize_axes(axis, len(shape))
    return Split(
        sum(1 << place for place in reduced),
        tuple(n for place, n in enumerate(shape) if place not in reduced),
        tuple(1 if place in reduced else n for place, n in enumerate(shape)),
        math.prod(shape[place] for place in reduced),
    )


def split_axes(axis: Any, shape: Shape) -> Split:
    if axis is not None and not shape and not isinstance(axis, tuple):
        normalize_axes(axis, 1)  # NumPy lets a 0-d array be reduced over axis 0 or -1
        axis = None
    is_plain = (
        axis is None or type(axis) is int or (type(axis) is tuple and {*map(type, axis)} == _INT)
    )
    return _split(axis if is_plain else normalize_axes(axis, len(shape)), shape)
