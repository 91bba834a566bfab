"""An expression's value."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._arrays.device_array import Array, ArrayResult, DeviceArray, stored
from .._base import typed
from .._base.docstrings import documented
from .._base.hints import ArrayInput, ArrayOutput, StreamLike
from .._base.layout import checked_nbytes
from .._base.pickling import publish
from .._containers.virtual import Virtual
from .._dispatch.call import Call
from .._dispatch.estimate import Cost
from .._dispatch.placement import Primitive
from .._dispatch.progress import Progress
from .._runtime.devices import Device
from .expr import Expr, as_expr

_EVALUATE = Primitive("evaluate", Cost(core_ns_per_byte=0.1, gpu_call_ns=60e3, writes=1))


def _apart_from_out(call: Call, expression: Expr) -> Expr:
    """For `x - x[0]` into `x`, a copy of the row spares one of the whole result."""

    def is_at_risk(array: Array) -> bool:
        return array.shape != expression.shape and call.clobbers(array)

    def safe(array: Array) -> Array:
        if not is_at_risk(array):
            return array
        own = stored(array)
        return np.array(own.load({})) if isinstance(own, Virtual) else own.copy()

    if not any(map(is_at_risk, expression._arrays)):
        return expression
    return expression._with_arrays(safe, expression.shape)


@typed.Evaluate
@documented
def evaluate(
    e: ArrayInput,
    *,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ArrayResult:
    """Compute the value of an expression, in one pass.

    Parameters
    ----------
    e : Expr or array_like
        The expression. An array is copied.
    $out $device $stream $progress

    Returns
    -------
    numpy.ndarray or DeviceArray
        A `DeviceArray` if any array in the expression is on the GPU.

    Raises
    ------
    $if_null

    Examples
    --------
    >>> table = gp.lazy([[1.0, 10.0], [3.0, 30.0]])
    >>> gp.evaluate((table - [2, 20]) / [1, 10]).tolist()
    [[-1.0, -1.0], [1.0, 1.0]]
    """
    expression = as_expr(e, "evaluate")
    shape, dtype = expression.shape, expression.dtype
    checked_nbytes(shape, dtype.itemsize)
    call = Call(_EVALUATE, (expression,), out, device, stream, progress)
    if out is not None:
        expression = _apart_from_out(call, expression)
        call.inputs = (expression,)
    call.run(call.steps.copy, expression, call.output(shape, dtype, elementwise=True))
    return call.finish()


def evaluate_on_host(expression: Expr, stream: Any) -> Any:
    """With no room taken for the whole of it on a GPU."""
    if DeviceArray not in map(type, expression._arrays):
        return evaluate(expression, stream=stream)
    return evaluate(expression, out=np.empty(expression.shape, expression.dtype), stream=stream)


publish("pygpuprim", [evaluate])
