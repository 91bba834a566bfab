from __future__ import annotations

from typing import Any

import numpy as np

from .._arrays.device_array import as_input
from .._base.axes import normalize_axes
from .._base.dtypes import accumulated, numeric
from .._base.layout import checked_nbytes
from .._dispatch.call import Call
from .._dispatch.placement import Primitive
from .._dispatch.progress import Progress
from .._runtime.devices import Device

_CUMSUM = Primitive("cumsum")


def cumsum(
    x: Any,
    axis: int | None = None,
    *,
    dtype: Any = None,
    out: Any = None,
    device: Device = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """Running sums along `axis`, or of the flattened array. Floats are added in float64.

    >>> gp.cumsum([[1, 2], [3, 4]], axis=0).tolist()
    [[1, 2], [4, 6]]
    """
    array = as_input(x, "x")
    result_dtype = accumulated(numeric(array.dtype, "cumsum"), "cumsum", dtype)
    array = array if array.ndim else array[None]
    if np.iterable(axis):
        raise TypeError(f"cumsum takes one axis, not {axis!r}")
    along = -1 if axis is None else normalize_axes(axis, array.ndim)[0]
    shape = (array.size,) if axis is None else array.shape
    checked_nbytes(shape, result_dtype.itemsize)
    call = Call(_CUMSUM, (array,), out, device, stream, progress)
    result = call.output(shape, result_dtype, elementwise=True)
    call.steps.cumsum(call, array, along, result.reshape(array.shape), None)
    return call.finish()
