"""Reductions of files. The batches of each box of outputs follow each other."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._arrays.device_array import Input
from .._base.dtypes import DType, canonical
from .._base.layout import Shape
from .._containers.stores import Box
from .._dispatch import boxes
from .._dispatch.batches import Batch, bytes_of, in_batches, parts
from .._dispatch.call import Call
from .._expr.filters import Filter
from .reduce_aggregate import Reduction


class _Cuts:
    def __init__(self, x: Input, kept: Filter, bits: int, is_indexed: bool) -> None:
        self.x, self.kept, self.bits = x, kept, bits
        self.reduced = [axis for axis in range(x.ndim) if bits >> axis & 1]
        if is_indexed and len(self.reduced) > 1:
            self.tile = boxes.ordered_tile([x, kept.mask], x.shape)
        else:
            self.tile = boxes.any_tile([x, kept.mask], x.shape, self.reduced)

    def of_outputs(self, sides: Sequence[Any]) -> Any:
        return tuple(side for axis, side in enumerate(sides) if axis not in self.reduced)

    def begins(self, box: Box) -> bool:
        return not any(box[axis].start for axis in self.reduced)

    def ends(self, box: Box) -> bool:
        return all(box[axis].stop == self.x.shape[axis] for axis in self.reduced)

    def run(self, call: Call, work: Callable[[Batch], None]) -> None:
        each = boxes.boxes(self.x.shape, self.tile, self.reduced)
        operands = self.x, self.kept.mask
        in_batches(call, bytes_of(*operands), parts(each, *operands), work)

    def fed(self, call: Call, batch: Batch, state: Any, make: Callable[[Shape], Reduction]) -> Any:
        """The state so far, or at the start of a box of outputs a new one, with this batch too."""
        x, mask = batch.operands
        state = make(self.of_outputs(x.shape)) if self.begins(batch.box) else state
        feed = state, x, (mask, self.kept.ranges)
        _core.accumulate(call, "pygpuprim.reduce", self.bits, feed)
        return state


def reduce(
    call: Call, op: str, x: Input, bits: int, kept: Filter, option: Any, out: Any, watch: bool
) -> bool:
    cuts, code = _Cuts(x, kept, bits, op.startswith("arg")), _core.REDUCE_OPS[op]
    state, too_few = None, False

    def make(shape: Shape) -> Reduction:
        return Reduction(op, canonical(x.dtype), shape, canonical(out.dtype))

    def work(batch: Batch) -> None:
        nonlocal state, too_few
        is_whole = cuts.begins(batch.box) and cuts.ends(batch.box)
        if not is_whole:
            state = cuts.fed(call, batch, state, make)
        if not cuts.ends(batch.box):
            return
        room = batch.room_for(boxes.part(out, cuts.of_outputs(batch.box)))
        if is_whole:
            own, mask = batch.operands
            too_few |= _core.reduce(call, code, own, bits, (mask, kept.ranges), option, room, watch)
        else:
            too_few |= _core.finish(call, state, code, option, 0, room)

    cuts.run(call, work)
    return too_few and watch


def gather(
    call: Call, op: str, x: Input, bits: int, kept: Filter, dtype: DType, requested: Any
) -> Reduction:
    cuts = _Cuts(x, kept, bits, op.startswith("arg"))
    shape = cuts.of_outputs(x.shape)
    partials, spills = np.empty((*shape, _core.PARTIAL_WORDS), np.int64), {}
    state: Reduction | None = None

    def work(batch: Batch) -> None:
        nonlocal state
        state = cuts.fed(call, batch, state, lambda own: Reduction(op, dtype, own, requested))
        if cuts.ends(batch.box) and state.shape != shape:
            box = cuts.of_outputs(batch.box)
            partials[box], own_spills = state.parts()
            for flat, limbs in own_spills.items():
                index = np.add(np.unravel_index(flat, state.shape), [side.start for side in box])
                spills[int(np.ravel_multi_index(index, shape))] = limbs

    cuts.run(call, work)
    if state is not None and state.shape == shape:
        return state
    return Reduction(op, dtype, shape, requested).load_parts(partials, spills)
