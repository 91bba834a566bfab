"""How a call on files is cut into batches: boxes that follow the files' own chunks."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .._arrays.operands import arrays_of
from .._base.layout import Shape
from .._containers.stores import Box, Mask, Window
from .._runtime import config

_BATCH_BYTES = 16 << 20  # which malloc reuses, with no page faults
_CHUNKS_IN_A_BATCH = 16  # if the chunk size is configured
_WIDEST_RESULT = 8  # in bytes, which sizes the batches if only `out` is a file
_MOST_LINES = 1 << 18  # whose states go from batch to batch


def batch_bytes() -> int:
    chunk_bytes = config.chunk_bytes()
    return min(_CHUNKS_IN_A_BATCH * chunk_bytes, _BATCH_BYTES) if chunk_bytes else _BATCH_BYTES


def _windows(operands: Iterable[Any], shape: Shape) -> list[Window]:
    """Each with that shape, the largest first. An operand may lack the last axes."""
    found: dict[Any, Window] = {}
    for operand in operands:
        for array in arrays_of(operand):
            if isinstance(array, Window) and type(array) is not Mask:
                own = array._broadcast(operand.shape)
                own = own[(..., *[None] * (len(shape) - own.ndim))]._broadcast(shape)
                found[own.key] = own
    return sorted(found.values(), key=lambda own: (own.strides.count(0), -own.itemsize))


def _grain_and_room(operands: Iterable[Any], shape: Shape) -> tuple[list[int], int]:
    """The least box that cuts no chunk, if that is not too large; and the items in a batch."""
    windows = _windows(operands, shape)
    read = [own for own in windows if own.strides.count(0) == windows[0].strides.count(0)]
    room = max(batch_bytes() // (sum(own.itemsize for own in read) or _WIDEST_RESULT), 1)
    grain = [1] * len(shape)
    for window in windows:
        both = [min(math.lcm(a, b), n) for a, b, n in zip(grain, window.grain, shape, strict=True)]
        if window is windows[0] or math.prod(both) <= max(room, math.prod(grain)):
            grain = both
    return grain, room


def _grow(tile: list[int], shape: Shape, axes: Iterable[int], room: int) -> None:
    for axis in axes:
        tile[axis] = min(shape[axis], tile[axis] * max(room // math.prod(tile), 1))


def any_tile(operands: Sequence[Any], shape: Shape, along: Sequence[int] = ()) -> Shape:
    """For batches in any order. A state is kept for each line that runs `along` those axes."""
    if 0 in shape:
        return shape
    tile, room = _grain_and_room(operands, shape)
    backwards = range(len(shape))[::-1]
    for axis in backwards:
        lines = math.prod(length for own, length in enumerate(tile) if own not in along)
        is_bounded = along and axis not in along
        limit = math.prod(tile) * max(_MOST_LINES // lines, 1) if is_bounded else room
        _grow(tile, shape, [axis], min(room, limit))
    _grow(tile, shape, backwards, room)
    return tuple(tile)


def ordered_tile(
    operands: Sequence[Any],
    shape: Shape,
    leading: int | None = None,
    out: Any = None,
    least: int = 0,
) -> Shape:
    """For batches that follow each other in C order, and cut only the `leading` axes.

    Where a whole layer of chunks would not fit, each chunk is read more than once. `out`, of
    any shape, has no say in the cuts, but if it is a file its batches must be as small.
    """
    if 0 in shape:
        return shape
    grain, room = _grain_and_room(operands, shape)
    if isinstance(out, Window):
        room = min(room, max(batch_bytes() // out.itemsize, 1))
    tile, room = list(shape), max(room, least)
    for axis in range(len(shape) if leading is None else leading):
        row = math.prod(shape[axis + 1 :])
        step = grain[axis] if grain[axis] * row <= max(2 * room, math.prod(grain)) else 1
        tile[axis] = min(shape[axis], max(room // (step * row), 1) * step)
        if row <= 2 * room or tile[axis] > 1:
            break
    return tuple(tile)


def boxes(shape: Shape, tile: Shape, inner: Sequence[int] = ()) -> Iterator[Box]:
    """In C order, except that the `inner` axes vary fastest. An empty shape is one box."""
    order = sorted(range(len(shape)), key=inner.__contains__)
    starts = (range(0, shape[axis] or 1, tile[axis] or 1) for axis in order)
    for corner in itertools.product(*starts):
        yield tuple(
            slice(start, min(start + tile[axis], shape[axis]))
            for axis, start in sorted(zip(order, corner, strict=True))
        )


def part(operand: Any, box: Box) -> Any:
    """An operand that lacks the last axes has an item for each row."""
    return None if operand is None else operand[(*box[: operand.ndim], ...)]


def tile_of_lines(
    operands: Sequence[Any], shape: Shape, leading: int, most: int, are_whole: bool
) -> Shape:
    """Over the `leading` axes, which number lines: at most so many, in whole chunks if possible."""
    grain, room = _grain_and_room(operands, shape)
    tile = grain[:leading]
    if not are_whole and _windows(operands, shape):  # a batch takes a chunk's rows of each line
        most = min(most, max(room // math.prod(grain[leading:]), math.prod(tile)))
    tile = tile if math.prod(tile) <= most else [1] * leading
    _grow(tile, shape, range(leading)[::-1], most)
    return tuple(tile)


def tile_of_rows(operands: Sequence[Any], shape: Shape, leading: int, least: int | None) -> Shape:
    """With all the lines. If batches have a `least` number of items, they also keep C order."""
    grain, room = _grain_and_room(operands, shape)
    if 0 in shape or (least is not None and len(shape) > leading + 1):
        return ordered_tile(operands, shape, least=least or 0)
    tile = [*shape[:leading], *grain[leading:]]
    _grow(tile, shape, range(leading, len(shape))[::-1], max(room, least or 0))
    return tuple(tile)
