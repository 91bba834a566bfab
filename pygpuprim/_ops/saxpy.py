from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._arrays.device_array import as_input
from .._arrays.operators import Derived
from .._base.dtypes import FLOAT32, FLOAT64, canonical, numeric, scaled
from .._base.scalars import as_item, python_number
from .._containers.labels import check_added
from .._dispatch.call import Call
from .._dispatch.placement import Primitive
from .._dispatch.progress import Progress
from .._runtime.devices import Device

_SAXPY = Primitive("saxpy", is_light=True)


def _by_the_interpreter(call: Call, factor: np.generic, x: Any, y: Any) -> None:
    from .._expr import eager, lowering

    result = call.output(x.shape, factor.dtype, elementwise=True)
    if isinstance(x, Derived) or isinstance(y, Derived) or call.in_batches:
        call.steps.copy(call, eager.scaled_sum(factor, x, y), result)
        return
    program = eager.saxpy_program(factor.dtype, x.dtype, y.dtype)
    constants = lowering.as_word(factor, factor.dtype) + program.constants
    _core.copy(call, (program, constants, (x, y), x.shape), result)


def saxpy(
    a: Any,
    x: Any,
    y: Any,
    *,
    out: Any = None,
    device: Device = None,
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
    has_own_kernel = True
    if not (type(x) is type(y) is np.ndarray):
        check_added(x, y, "x and y")
        x, y = as_input(x, "x"), as_input(y, "y")
        has_own_kernel = not (isinstance(x, Derived) or isinstance(y, Derived))
    dtype, shape = x.dtype, x.shape
    if dtype is y.dtype and (dtype is FLOAT32 or dtype is FLOAT64):
        factor = dtype.type(a)
    else:
        dtype = scaled(type(a), numeric(dtype, "saxpy"), numeric(y.dtype, "saxpy"))
        factor = as_item(a, dtype, "a")
        has_own_kernel &= canonical(x.dtype) == canonical(y.dtype) == dtype
    if shape != y.shape:
        raise ValueError(f"x and y must have one shape, not {shape} and {y.shape}")
    call = Call(_SAXPY, (x, y), out, device, stream, progress)
    if has_own_kernel:
        call.steps.saxpy(call, factor, x, y, call.output(shape, dtype, elementwise=True))
    else:
        _by_the_interpreter(call, factor, x, y)
    return call.finish()
