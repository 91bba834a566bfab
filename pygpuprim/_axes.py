"""NumPy's rules for `axis` and `axes` arguments."""

from __future__ import annotations

import operator
from typing import Any

from numpy.exceptions import AxisError


def normalize_axes(axes: Any, ndim: int) -> tuple[int, ...]:
    """One axis or several, as distinct non-negative numbers."""
    several = hasattr(axes, "__iter__") and getattr(axes, "ndim", 1) > 0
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
