"""The stats of many short lines on the CPU, which keep the items: those are smaller than the state,
and reducing them is faster than reading it."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.dtypes import INT64, canonical
from .._base.layout import Shape
from .._dispatch.call import Call
from .._dispatch.placement import ON_CPU
from .._expr.filters import EVERYTHING, Filter
from .._runtime.devices import CPU
from .reduce import result_dtype
from .reduce_aggregate import FEW_OUTPUTS, PARTIAL_BYTES, Reduction, fed

_LONGEST_LINE = 15  # the kernels never split these, so a variance has the bits of the state's


class HeldLines(Reduction):
    """Its state is made only to be merged or saved."""

    def __init__(self, table: NDArray[Any], shape: Shape) -> None:
        """`table` has a column for each output."""
        self._table, self.dtype, self.shape = table, table.dtype, shape
        self._recipe = "stats", table.dtype, shape, None, _core.SUMS_EXACT

    @functools.cached_property
    def _handle(self) -> object:  # type: ignore[override]
        state = self.empty_like()
        _core.accumulate(ON_CPU, "pygpuprim.stats", 1, (state, self._table, EVERYTHING))
        return state._handle

    def empty_like(self) -> Any:
        return Reduction(*self._recipe)

    def result(self, op: str, option: Any = None, outputs: range | None = None) -> NDArray[Any]:
        table = self._table if outputs is None else self._table[:, outputs.start : outputs.stop]
        if op == "count":
            out = np.full(table.shape[1], len(table), INT64)
        else:
            out = np.empty(table.shape[1], result_dtype(op, self.dtype))
            _core.reduce(ON_CPU, _core.REDUCE_OPS[op], table, 1, EVERYTHING, option, out, False)
        return out.reshape(self.shape) if outputs is None else out

    def extreme(self, op: str) -> tuple[NDArray[Any], bool]:
        return self.result(op), False


def held_or_fed(
    call: Call, op: str, x: Any, kept: Filter, bits: int, shape: Shape, requested: Any
) -> Reduction:
    """As `fed`, for stats."""
    outputs = math.prod(shape)
    if not (
        outputs > FEW_OUTPUTS
        and type(x) is np.ndarray
        and kept is EVERYTHING
        and call.placement.gpu == CPU
        and 0 < x.size <= outputs * min(_LONGEST_LINE, PARTIAL_BYTES // x.itemsize)
    ):
        return fed(call, op, x, kept, bits, shape, requested)
    turned = x.transpose(sorted(range(x.ndim), key=lambda axis: not bits >> axis & 1))
    table = np.empty(turned.shape, canonical(x.dtype))
    _core.copy(call, turned, table)
    return HeldLines(table.reshape(-1, outputs), shape)
