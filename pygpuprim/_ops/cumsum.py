from __future__ import annotations

from typing import SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from .._arrays.device_array import ArrayResult, as_input
from .._base import typed
from .._base.axes import normalize_axes
from .._base.docstrings import documented
from .._base.dtypes import accumulated, numeric
from .._base.hints import ArrayInput, ArrayOutput, StreamLike
from .._base.layout import checked_nbytes
from .._dispatch.call import Call
from .._dispatch.estimate import Cost
from .._dispatch.placement import AS_INPUTS, Extent, Primitive
from .._dispatch.progress import Progress
from .._runtime.devices import Device

_OF_INTEGERS = Primitive("cumsum", Cost(core_ns=1.6, float32_operations=200, writes=1))
_OF_FLOATS = Primitive("cumsum", Cost(core_ns=1.4, float32_operations=200, writes=1), repeats=True)


@typed.Cumsum
@documented
def cumsum(
    x: ArrayInput,
    axis: SupportsIndex | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ArrayResult:
    """Compute running sums. Floats are added in float64.

    Parameters
    ----------
    $x
    axis : int, optional
        The axis to sum along. By default the array is flattened first.
    $dtype $out $device $stream $progress

    Returns
    -------
    $array

    Raises
    ------
    $if_null

    Examples
    --------
    >>> gp.cumsum([[1, 2], [3, 4]], axis=0).tolist()
    [[1, 2], [4, 6]]
    """
    array = as_input(x, "x")
    result_dtype = accumulated(numeric(array.dtype, "cumsum"), "cumsum", dtype)
    array = array if array.ndim else array[None]
    if axis is not None and np.iterable(axis):
        raise TypeError(f"cumsum takes one axis, not {axis!r}")
    along = -1 if axis is None else normalize_axes(axis, array.ndim)[0]
    shape = (array.size,) if axis is None else array.shape
    nbytes = checked_nbytes(shape, result_dtype.itemsize)
    extent = AS_INPUTS if result_dtype is array.dtype else Extent(written=nbytes)
    primitive = _OF_FLOATS if result_dtype.kind == "f" else _OF_INTEGERS
    call = Call(primitive, (array,), out, device, stream, progress, extent)
    result = call.output(shape, result_dtype, elementwise=True)
    call.run(call.steps.cumsum, array, along, result.reshape(array.shape), None)
    return call.finish()
