"""A reduction as an aggregate."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays.device_array import Input, as_input
from .._arrays.operators import Derived
from .._base.axes import split_axes
from .._base.dtypes import DType, canonical, numeric
from .._base.layout import Shape
from .._containers.labels import check_items
from .._dispatch.call import Call
from .._dispatch.placement import AS_INPUTS, ON_CPU, Extent, Primitive
from .._dispatch.progress import Progress
from .._expr.filters import Filter, as_filter, skipping_nulls
from .._runtime.devices import Device
from .aggregate import Aggregate
from .reduce import result_dtype

PARTIAL_BYTES = 8 * _core.PARTIAL_WORDS
FEW_OUTPUTS = 4096  # whose state takes no time to speak of


class Reduction(Aggregate):
    """The partial results of `op`, or of "stats", for each output. It lies on the host."""

    def __init__(
        self,
        op: str,
        dtype: DType,
        shape: Shape,
        requested: Any = None,
        sums: int = _core.SUMS_EXACT,
    ) -> None:
        """`requested` is the result's dtype, if it is not the usual one."""
        result = (
            dtype
            if op == "stats"
            else result_dtype(op, dtype)
            if requested is None
            else np.dtype(requested)
        )
        self._handle = _core.reduce_aggregate(
            _core.REDUCE_OPS[op], dtype, result, math.prod(shape), sums
        )
        self._recipe = op, dtype, shape, requested, sums
        self.dtype, self.shape = dtype, shape

    def result(self, op: str, option: Any = None, outputs: range | None = None) -> NDArray[Any]:
        """Of all the outputs; or of those at these flat indices."""
        shape, first = (self.shape, 0) if outputs is None else (len(outputs), outputs.start)
        out = np.empty(shape, result_dtype(op, self.dtype, self._recipe[3]))
        return self.finish(None, op, out, option, first)

    def extreme(self, op: str) -> tuple[NDArray[Any], bool]:
        """The results of min or max, and whether any output has no items."""
        out = np.empty(self.shape, self.dtype)
        return out, _core.finish(ON_CPU, self, _core.REDUCE_OPS[op], None, 0, out)

    def on_host(self, call: Call) -> Self:
        return self

    def parts(self) -> tuple[NDArray[np.int64], dict[int, NDArray[np.int64]]]:
        """The words of each output, and by flat index those of the sums that have spilled."""
        words, end = self.saved(), 1 + math.prod(self.shape) * _core.PARTIAL_WORDS
        spills = words[end:].reshape(-1, 1 + _core.SPILL_WORDS)
        partials = words[1:end].reshape(*self.shape, _core.PARTIAL_WORDS)
        return partials, {int(spill[0]): spill[1:] for spill in spills}

    def load_parts(self, partials: NDArray[Any], spills: dict[int, NDArray[Any]]) -> Self:
        """The reverse, for an operation that finds no index."""
        numbered = [part for output, limbs in spills.items() for part in ([output], limbs)]
        return self.load(np.concatenate([[0], partials.ravel(), *numbered], dtype=np.int64))


def concatenated(parts: list[Reduction], axis: int) -> Reduction:
    """The outputs of all these side by side, along one of their axes."""
    each = [part.parts() for part in parts]
    partials = np.concatenate([own for own, _ in each], axis)
    shape, spills, start = partials.shape[:-1], {}, 0
    for part, (_, own_spills) in zip(parts, each, strict=True):
        for flat, limbs in own_spills.items():
            index = list(np.unravel_index(flat, part.shape))
            index[axis] += start
            spills[int(np.ravel_multi_index(index, shape))] = limbs
        start += part.shape[axis]
    op, dtype, _, *options = parts[0]._recipe
    return Reduction(op, dtype, shape, *options).load_parts(partials, spills)


def fed(
    call: Call, op: str, x: Input, kept: Filter, bits: int, shape: Shape, requested: Any
) -> Reduction:
    dtype = canonical(x.dtype)
    if type(x) is not np.ndarray or kept.mask is not None:
        x, kept = skipping_nulls(x, kept)
        if any(isinstance(own, Derived) and own._in_batches for own in (x, kept.mask)):
            from . import reduce_batches

            return reduce_batches.gather(call, op, x, bits, kept, dtype, requested)
    state = Reduction(op, dtype, shape, requested)
    _core.accumulate(call, f"pygpuprim.{op}", bits, (state, x, kept))  # a Feed, made sooner
    return state


def _stats_by_columns(call: Call, frame: Any, dtype: DType, where: Any, mask: Any) -> Reduction:
    from . import reduce_steps

    state = Reduction("stats", dtype, frame.shape[1:])
    call.expect(*reduce_steps.values_of(frame, mask))
    for place, own in enumerate(reduce_steps.columns_of(frame, where, mask, False)):
        _core.adopt(state, place, fed(call, "stats", *own, 1, (), None))
    return state


def gather(
    primitive: Primitive,
    x: Any,
    axis: Any,
    requested: Any,
    where: Any,
    device: Device,
    stream: Any = None,
    progress: Progress = None,
    feed: Callable[..., Reduction] = fed,
) -> tuple[Call, Reduction]:
    """The state of the reduction that the primitive names, and the call, which has yet to end."""
    array = as_input(x, "x")
    dtype, axes = numeric(array.dtype, primitive.name), split_axes(axis, array.shape)
    kept = as_filter(where, array)
    if kept.mask is not None:
        check_items(x, where, "x and where")
    outputs = math.prod(axes.kept)
    extent = Extent(written=outputs * PARTIAL_BYTES) if outputs > FEW_OUTPUTS else AS_INPUTS
    call = Call(primitive, (array, kept.mask), None, device, stream, progress, extent)
    if primitive.name == "stats" and isinstance(array, Derived):
        from . import reduce_steps

        if (frame := reduce_steps.frame_of(array, axes.bits)) is not None:
            return call, call.run(_stats_by_columns, frame, dtype, where, kept.mask)
    return call, call.run(feed, primitive.name, array, kept, axes.bits, axes.kept, requested)
