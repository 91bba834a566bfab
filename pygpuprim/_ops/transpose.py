from __future__ import annotations

from typing import Any

from .. import _core
from .._arrays.aliasing import overlaps
from .._arrays.device_array import Array, DeviceArray, as_array, as_output
from .._base.axes import normalize_axes
from .._base.dtypes import check_movable
from .._dispatch.placement import place
from .._dispatch.progress import Progress
from .._dispatch.results import deliver, new_result


def _permuted(array: Array, axes: Any) -> Array:
    order = normalize_axes(axes, array.ndim)
    if len(order) != array.ndim:
        raise ValueError(f"axes={axes!r} must name each of the array's {array.ndim} axes once")
    return array._permuted(order) if isinstance(array, DeviceArray) else array.transpose(order)


def transpose(
    x: Any,
    axes: Any = None,
    *,
    out: Any = None,
    device: str | None = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """A C-contiguous copy of `np.transpose(x, axes)`, for any dtype without objects.

    >>> gp.transpose([[1, 2, 3], [4, 5, 6]]).tolist()
    [[1, 4], [2, 5], [3, 6]]
    """
    array = as_array(x, "x")
    dtype = array.dtype
    check_movable(dtype, "transpose")
    turned = array.T if axes is None else _permuted(array, axes)
    target = None if out is None else as_output(out, turned.shape, dtype)
    placement = place("transpose", device, stream, progress, array, target)

    if target is not None and not overlaps(array, target):
        _core.copy(placement, turned, target, False)
        return out
    result = new_result(placement, turned.shape, dtype)
    _core.copy(placement, turned, result, True)
    if target is None:
        return result
    deliver(placement, result, target)
    return out
