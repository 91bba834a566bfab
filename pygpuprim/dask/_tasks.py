"""What runs on the workers. A block's partial result is an aggregate that lies on the host."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays.memory import to_numpy
from .._base.dtypes import BOOL, INT64, DType
from .._base.layout import Shape
from .._containers.column import Block
from .._containers.reading import read
from .._dispatch.placement import ON_CPU
from .._expr.expr import as_expr
from .._ops import bin_edges, histogram, reduce, reduce_aggregate
from .._ops.aggregate import Aggregate, merged
from .._ops.stats import STATS, Stats
from .._runtime.devices import Device


def _as_masked(block: Block) -> NDArray[Any]:
    return block[0] if block[1] is None else np.ma.array(block[0], mask=block[1])


def with_mask(data: Any) -> NDArray[Any]:
    return _as_masked(read(data, "a partition").block())


class Blocks:
    """Any container, as Dask slices it. It pickles if the container does."""

    def __init__(self, data: Any, name: str) -> None:
        self._arguments, self._column = (data, name), read(data, name)
        self.shape, self.dtype = self._column.values.shape, self._column.dtype
        self.ndim = len(self.shape)

    def __getitem__(self, key: Any) -> NDArray[Any]:
        return _as_masked(self._column.block(key))

    def __reduce__(self) -> Any:
        return Blocks, self._arguments


def _shift(op: str) -> int:
    """Of the ticks of dates. NaT is the least integer; less one it wraps, and wins a `max` too."""
    return int(op == "max")


def reduction_of_block(op: str, x: Any, axes: Any, dtype: Any, where: Any, device: Device) -> Any:
    primitive = STATS if op == "stats" else reduce.PRIMITIVES[op]
    if x.dtype.kind in "mM":
        x = as_expr(x, op)
        x, where = x._ticks() - _shift(op), where(x) if callable(where) else where
    call, state = reduce_aggregate.gather(primitive, x, axes, dtype, where, device)
    return call.end(state.on_host(call))


def histogram_of_block(x: Any, bins: Any, range: Any, where: Any, device: Device) -> Any:
    return histogram.gather(lambda call, own, _: own.on_host(call), x, bins, range, where, device)


def merge(*parts: Aggregate) -> Aggregate:
    return merged(parts)


def join(axis: int, *parts: reduce_aggregate.Reduction) -> Aggregate:
    return reduce_aggregate.concatenated(list(parts), axis)


def finish(state: Aggregate, op: str, shape: Shape, dtype: DType) -> NDArray[Any]:
    return state.finish(None, op, np.empty(shape, dtype))


def finish_reduction(
    state: reduce_aggregate.Reduction, op: str, option: Any, dtype: DType
) -> NDArray[Any]:
    is_time = dtype.kind in "mM"
    if op in ("var", "std"):
        option = option, False
    elif is_time and option is not None:
        option = (np.array([option]).view(INT64) - _shift(op))[0]
    result = np.empty(state.shape, INT64 if is_time else dtype)
    too_few = _core.finish(ON_CPU, state, _core.REDUCE_OPS[op], option, 0, result)
    if too_few and op in ("min", "max"):
        reduce.report_too_few(op, True)
    return np.add(result, _shift(op), out=result).view(dtype) if is_time else result


def reduce_block(
    op: str, x: Any, axes: Any, dtype: Any, where: Any, device: Device, option: Any
) -> Any:
    """For a block that holds all the items of its outputs."""
    return to_numpy(
        reduce.reduce(op, x, axes, dtype, False, where, None, device, None, None, option)
    )


def found_range(found: Stats, count: int) -> Any:
    extremes = histogram.extremes(found._state)
    bin_edges.even_edges(extremes, found.dtype, count, None)  # refuses what is not finite
    return tuple(np.array(extremes, "u1" if found.dtype == BOOL else found.dtype)) or None


def even_edges(dtype: DType, count: int, range: Any) -> NDArray[Any]:
    return bin_edges.even_edges([], dtype, count, range)
