from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._arrays.aliasing import overlaps, same_items
from .._arrays.device_array import as_array, as_output
from .._base.dtypes import FLOAT32, FLOAT64, numeric, scaled
from .._base.scalars import as_item, python_number
from .._dispatch.placement import place
from .._dispatch.progress import Progress
from .._dispatch.results import deliver, new_result_like


def saxpy(
    a: Any,
    x: Any,
    y: Any,
    *,
    out: Any = None,
    device: str | None = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """`a * x + y`, with NumPy's bits. `x` and `y` have one shape; `out=y` updates in place.

    `a` promotes as a Python scalar does, so float32 stays float32.

    >>> gp.saxpy(2, [1.0, 2.0], [10.0, 20.0])
    array([12., 24.])
    """
    if type(a) not in (float, int, bool):
        a = python_number(a, "a")
    if not (type(x) is type(y) is np.ndarray):
        x, y = as_array(x, "x"), as_array(y, "y")
    dtype, shape = x.dtype, x.shape
    if dtype is y.dtype and (dtype is FLOAT32 or dtype is FLOAT64):
        factor = dtype.type(a)
    else:
        dtype = scaled(type(a), numeric(dtype, "saxpy"), numeric(y.dtype, "saxpy"))
        factor = as_item(a, dtype, "a")
    if shape != y.shape:
        raise ValueError(f"x and y must have one shape, not {shape} and {y.shape}")
    target = None if out is None else as_output(out, shape, dtype)
    placement = place("saxpy", device, stream, progress, x, y, target)

    if target is not None and all(same_items(v, target) or not overlaps(v, target) for v in (x, y)):
        _core.saxpy(placement, factor, x, y, target, False)
        return out
    result = new_result_like(placement, shape, dtype, x, y)
    _core.saxpy(placement, factor, x, y, result, True)
    if target is None:
        return result
    deliver(placement, result, target)
    return out
