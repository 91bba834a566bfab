from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._arrays.device_array import ArrayResult, DeviceArray, as_input
from .._arrays.operators import Derived
from .._base import typed
from .._base.docstrings import documented
from .._base.dtypes import FLOAT32, FLOAT64, canonical, numeric, scaled
from .._base.hints import ArrayInput, ArrayOutput, Real, StreamLike
from .._base.scalars import as_item, python_number
from .._containers.labels import check_added
from .._dispatch.call import Call
from .._dispatch.estimate import Cost
from .._dispatch.placement import Primitive, is_small_and_plain
from .._dispatch.progress import Progress
from .._dispatch.workspace import is_contiguous
from .._runtime.devices import Device

_SAXPY = Primitive("saxpy", Cost(core_ns_per_byte=0.05, writes=0.5))
_MANY_ITEMS = 1 << 18


def _need_copies(x: Any, y: Any) -> bool:
    """For `saxpy`'s own kernel. The interpreter reads most views where they lie."""
    if not (type(x) is type(y) is DeviceArray and x.size >= _MANY_ITEMS):
        return False
    return x.strides != y.strides or not (is_contiguous(x) or is_contiguous(x.T))


def _by_the_interpreter(call: Call, factor: np.generic, x: Any, y: Any) -> None:
    from .._expr import eager, lowering

    result = call.output(x.shape, factor.dtype, elementwise=True)
    if isinstance(x, Derived) or isinstance(y, Derived) or call.in_batches:
        call.steps.copy(call, eager.scaled_sum(factor, x, y), result)
        return
    program = eager.saxpy_program(factor.dtype, x.dtype, y.dtype)
    constants = lowering.as_word(factor, factor.dtype) + program.constants
    _core.copy(call, (program, constants, (x, y), x.shape), result)


@typed.Saxpy
@documented
def saxpy(
    a: Real,
    x: ArrayInput,
    y: ArrayInput,
    *,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ArrayResult:
    """Compute ``a * x + y``, with the same bits as NumPy.

    Mixed dtypes are first converted to that of the result, so ``a * x`` is computed in that too.

    Parameters
    ----------
    a : real number
        The factor. It promotes as a Python scalar does, so float32 stays float32.
    $x
    y : array_like, DeviceArray or Expr
        The addend, with the shape of `x`. Pass ``out=y`` to update it in place.
    $out $device $stream $progress

    Returns
    -------
    $array

    Raises
    ------
    $if_null

    Examples
    --------
    >>> gp.saxpy(2, [1.0, 2.0], [10.0, 20.0])
    array([12., 24.])
    """
    if type(a) not in (float, int, bool):
        a = python_number(a, "a")
    has_own_kernel = True
    if not (type(x) is type(y) is np.ndarray):
        check_added(x, y, "x and y")
        x, y = as_input(x, "x"), as_input(y, "y")
        has_own_kernel = not (
            isinstance(x, Derived) or isinstance(y, Derived) or _need_copies(x, y)
        )
    dtype, shape = x.dtype, x.shape
    if dtype is y.dtype and (dtype is FLOAT32 or dtype is FLOAT64):
        factor = dtype.type(a)
    else:
        dtype = scaled(type(a), numeric(dtype, "saxpy"), numeric(y.dtype, "saxpy"))
        factor = as_item(a, dtype, "a")  # type: ignore[arg-type]
        has_own_kernel &= canonical(x.dtype) == canonical(y.dtype) == dtype
    if shape != y.shape:
        raise ValueError(f"x and y must have one shape, not {shape} and {y.shape}")
    is_small = is_small_and_plain(_SAXPY, (x, y), out, device, stream, progress)
    if is_small and has_own_kernel and x.flags.c_contiguous:  # type: ignore[union-attr]
        result = np.empty(shape, dtype)
        _core.saxpy(_SAXPY.if_small, factor, x, y, result)
        return result
    call = Call(_SAXPY, (x, y), out, device, stream, progress)
    if has_own_kernel:
        call.run(call.steps.saxpy, factor, x, y, call.output(shape, dtype, elementwise=True))
    else:
        call.run(_by_the_interpreter, factor, x, y)
    return call.finish()
