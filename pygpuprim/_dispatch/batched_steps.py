"""The core's steps that write an array, for a call that has a file among its operands."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._containers.stores import Window
from . import boxes
from .batches import Batch, bytes_of, in_batches, parts, refuse_nulls_first

if TYPE_CHECKING:
    from .call import Call


def _elementwise(call: Call, step: Callable[..., None], inputs: list[Any], out: Any) -> None:
    refuse_nulls_first(call, *inputs)
    tile = boxes.any_tile([*inputs, out], out.shape)

    def work(batch: Batch) -> None:
        step(*batch.operands, batch.room_for(boxes.part(out, batch.box)))

    in_batches(call, bytes_of(*inputs), parts(boxes.boxes(out.shape, tile), *inputs), work)


def copy(call: Call, source: Any, out: Any) -> None:
    _elementwise(call, lambda *own: _core.copy(call, *own), [source], out)


def saxpy(call: Call, factor: np.generic, x: Any, y: Any, out: Any) -> None:
    _elementwise(call, lambda *own: _core.saxpy(call, factor, *own), [x, y], out)


def deliver(call: Call, source: Any, out: Any) -> None:
    if not isinstance(out, Window):
        _core.deliver(call, source, out)
        return
    for box in boxes.boxes(out.shape, boxes.any_tile([out], out.shape)):
        items = boxes.part(source, box)
        if not isinstance(items, np.ndarray):
            on_gpu, items = items, np.empty(items.shape, items.dtype)
            _core.deliver(call, on_gpu, items)
        boxes.part(out, box).write(items)


def random(call: Call, request: tuple[int, ...], out: Any) -> None:
    """The request ends with the draw for item 0, and the one that the others count from."""
    *kind, first, start = request

    def work(batch: Batch) -> None:
        target = boxes.part(out, batch.box)
        skipped = target.offset // out.itemsize
        draws = start + skipped if skipped else first, start + skipped
        _core.random(call, (*kind, *draws), batch.room_for(target))
        batch.nbytes = target.nbytes

    tile = boxes.ordered_tile([out], out.shape)
    in_batches(call, out.nbytes, parts(boxes.boxes(out.shape, tile)), work)


def cumsum(call: Call, x: Any, axis: int, out: Any, _: None) -> None:
    refuse_nulls_first(call, x)
    along = range(x.ndim) if axis < 0 else [axis]
    if axis < 0:
        tile = boxes.ordered_tile([x], x.shape, out=out)
    else:
        tile = boxes.any_tile([x, out], x.shape, along)
    zero = np.float64(-0.0) if out.dtype.kind == "f" else np.int64(0)  # as in csrc/math/cumsum.h
    carries = None

    def work(batch: Batch) -> None:
        nonlocal carries
        own = batch.operands[0]
        is_cut = any(tile[axis] < x.shape[axis] for axis in along)
        if is_cut and not any(batch.box[axis].start for axis in along):
            carries = np.full(1 if axis < 0 else own.size // own.shape[axis], zero)
        _core.cumsum(call, own, axis, batch.room_for(boxes.part(out, batch.box)), carries)

    in_batches(call, x.nbytes, parts(boxes.boxes(x.shape, tile, along), x), work)


def copy_if(call: Call, x: Any, kept: tuple[Any, Any], ordered: bool, out: Any) -> int:
    refuse_nulls_first(call, x)
    mask, ranges = kept
    row_shape = out.shape[1:]
    row_bytes, rows = math.prod(row_shape) * x.dtype.itemsize, 0
    leading = x.ndim - len(row_shape)

    def work(batch: Batch) -> None:
        nonlocal rows
        own, own_mask = batch.operands
        room = out[rows:]
        if isinstance(out, Window):
            room = np.empty((math.prod(own.shape[:leading]), *row_shape), out.dtype)
        more = _core.copy_if(call, own, (own_mask, ranges), ordered, room) // row_bytes
        if isinstance(out, Window) and rows + more <= len(out):
            batch.writes.append((out[rows : rows + more], room[:more]))
        rows += more

    tile = boxes.ordered_tile([x, mask], x.shape, leading, out)
    in_batches(call, bytes_of(x, mask), parts(boxes.boxes(x.shape, tile), x, mask), work)
    return int(rows * row_bytes)
