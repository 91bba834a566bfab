"""A product of matrices of which some are files, panel by panel."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from .. import _core
from .._base.dtypes import canonical
from .._containers.stores import Window
from .._dispatch import boxes
from .._dispatch.batches import Batch, in_batches, refuse_nulls_first
from .._dispatch.call import Call

_M, _N, _K = range(3)


def _panel_lengths(a: Any, b: Any, out: Any) -> list[int]:
    """Halves the longest side of a file's panel, or of the sum under way, until each is a batch."""
    whole = [*out.shape, a.shape[1]]
    lengths, room = list(whole), max(boxes.batch_bytes() // out.dtype.itemsize, 1)
    panels = [
        axes for x, axes in ((a, (_M, _K)), (b, (_K, _N))) if getattr(x, "_in_batches", False)
    ]
    while True:
        has_own_room = isinstance(out, Window) or lengths[_K] < whole[_K]
        bounded = [*panels, *[(_M, _N)] * has_own_room]
        sides = [
            axis for axes in bounded if math.prod(lengths[k] for k in axes) > room for axis in axes
        ]
        if not sides:
            return lengths
        longest = max(sides, key=lengths.__getitem__)
        lengths[longest] -= lengths[longest] // 2


def multiply_in_batches(
    call: Call, multiply: Callable[..., None], a: Any, b: Any, out: Any
) -> None:
    if out.size:
        refuse_nulls_first(call, a, b)
    shape, dtype = (*out.shape, a.shape[1]), canonical(out.dtype)
    tile = tuple(_panel_lengths(a, b, out))
    each = ((box, [a[box[_M], box[_K]], b[box[_K], box[_N]]]) for box in boxes.boxes(shape, tile))
    total: Any = None

    def work(batch: Batch) -> None:
        nonlocal total
        target, inner = out[batch.box[:_K]], batch.box[_K]
        if tile[_K] == shape[_K]:
            multiply(call, *batch.operands, batch.room_for(target))
            return
        product = call.new(target.shape, dtype)
        multiply(call, *batch.operands, product)
        if inner.start:
            _core.saxpy(call, dtype.type(1), total, product, product)
        total = product
        if inner.stop == shape[_K]:
            _core.deliver(call, total, batch.room_for(target))

    repeats = [-(-length // (own or 1)) or 1 for length, own in zip(shape, tile, strict=True)]
    in_batches(call, a.nbytes * repeats[_N] + b.nbytes * repeats[_M], each, work)
