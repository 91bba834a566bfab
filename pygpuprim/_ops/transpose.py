from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._arrays.device_array import ArrayResult, Input, as_input
from .._base import typed
from .._base.axes import normalize_axes
from .._base.docstrings import documented
from .._base.dtypes import check_movable
from .._base.hints import ArrayInput, ArrayOutput, Axes, StreamLike
from .._dispatch.call import Call
from .._dispatch.estimate import Cost
from .._dispatch.placement import Primitive, is_small_and_plain
from .._dispatch.progress import Progress
from .._runtime.devices import Device

_TRANSPOSE = Primitive("transpose", Cost(core_ns=0.08, core_ns_per_byte=0.11, writes=1))


def permuted(array: Input, axes: Any) -> Input:
    order = normalize_axes(axes, array.ndim)
    if len(order) != array.ndim:
        raise ValueError(f"axes={axes!r} must name each of the array's {array.ndim} axes once")
    return array.transpose(order) if isinstance(array, np.ndarray) else array._permuted(order)


@typed.Transpose
@documented
def transpose(
    x: ArrayInput,
    axes: Axes | None = None,
    *,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ArrayResult:
    """Make a C-contiguous copy of an array with its axes permuted.

    It takes any dtype that holds no Python objects.

    Parameters
    ----------
    $x
    axes : sequence of int, optional
        The new order of the axes, as in `numpy.transpose`. By default they are reversed.
    $out $device $stream $progress

    Returns
    -------
    $array

    Raises
    ------
    $if_null

    Examples
    --------
    >>> gp.transpose([[1, 2, 3], [4, 5, 6]]).tolist()
    [[1, 4], [2, 5], [3, 6]]
    """
    array = x if type(x) is np.ndarray else as_input(x, "x")
    dtype = array.dtype
    check_movable(dtype, "transpose")
    turned = array.T if axes is None else permuted(array, axes)
    if is_small_and_plain(_TRANSPOSE, (array,), out, device, stream, progress):
        result = np.empty(turned.shape, dtype)
        _core.copy(_TRANSPOSE.if_small, turned, result)
        return result
    call = Call(_TRANSPOSE, (array,), out, device, stream, progress)
    call.run(call.steps.copy, turned, call.output(turned.shape, dtype))
    return call.finish()
