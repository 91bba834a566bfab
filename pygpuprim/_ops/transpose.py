from __future__ import annotations

from typing import Any

import numpy as np

from .._arrays.device_array import Input, as_input
from .._base.axes import normalize_axes
from .._base.dtypes import check_movable
from .._dispatch.call import Call
from .._dispatch.placement import Primitive
from .._dispatch.progress import Progress
from .._runtime.devices import Device

_TRANSPOSE = Primitive("transpose", is_light=True)


def permuted(array: Input, axes: Any) -> Input:
    order = normalize_axes(axes, array.ndim)
    if len(order) != array.ndim:
        raise ValueError(f"axes={axes!r} must name each of the array's {array.ndim} axes once")
    return array.transpose(order) if isinstance(array, np.ndarray) else array._permuted(order)


def transpose(
    x: Any,
    axes: Any = None,
    *,
    out: Any = None,
    device: Device = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """A C-contiguous copy of `np.transpose(x, axes)`, for any dtype without objects.

    >>> gp.transpose([[1, 2, 3], [4, 5, 6]]).tolist()
    [[1, 4], [2, 5], [3, 6]]
    """
    array = x if type(x) is np.ndarray else as_input(x, "x")
    dtype = array.dtype
    check_movable(dtype, "transpose")
    turned = array.T if axes is None else permuted(array, axes)
    call = Call(_TRANSPOSE, (array,), out, device, stream, progress)
    call.steps.copy(call, turned, call.output(turned.shape, dtype))
    return call.finish()
