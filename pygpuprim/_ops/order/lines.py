"""An operand as lines: its leading axes number them, and the others run along them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ... import _core
from ..._arrays.aliasing import key_of
from ..._arrays.device_array import DeviceArray, Input, broadcast, stored
from ..._arrays.operands import arrays_of
from ..._arrays.operators import Derived
from ..._base.dtypes import DType, canonical, numeric
from ..._base.layout import Shape
from ..._containers.stores import Box, Window
from ..._dispatch import batches, boxes
from ..._dispatch.workspace import Workspace
from ..._expr.filters import EVERYTHING, Filter, as_one_mask, skipping_nulls
from ..._expr.traits import Traits
from ..transpose import permuted

_KEY_DTYPES = np.dtype("u4"), np.dtype("u8")


def ordered_dtype(dtype: DType, user: str) -> DType:
    return canonical(dtype) if dtype.kind in "mM" else numeric(dtype, user)


def key_dtype(dtype: DType) -> DType:
    """As in csrc/math/order.h."""
    return _KEY_DTYPES[dtype.itemsize == 8]


class Lines(NamedTuple):
    x: Any
    mask: Any = None
    leading: int = 1
    are_interleaved: bool = False

    @property
    def number(self) -> int:
        return math.prod(self.x.shape[: self.leading])

    @property
    def length(self) -> int:
        return math.prod(self.x.shape[self.leading :])

    @property
    def in_batches(self) -> bool:
        return any(isinstance(own, Derived) and own._in_batches for own in self[:2])

    def part(self, box: Box) -> Lines:
        return Lines(boxes.part(self.x, box), boxes.part(self.mask, box), *self[2:])

    def groups(self, most: int, are_whole: bool) -> Iterable[tuple[Box, Lines]]:
        """Of at most so many lines, each with its box of the leading axes."""
        if self.number <= most and not self.in_batches:
            return [((), self)]
        shape = self.x.shape
        tile = boxes.tile_of_lines(self[:2], shape, self.leading, max(most, 1), are_whole)
        return ((box, self.part(box)) for box in boxes.boxes(shape[: self.leading], tile))

    def each_batch(
        self, work: Workspace, use: Callable[[Lines, Box], None], least: int | None = None
    ) -> None:
        """A part of every line at a time, in memory; with `least` items, if given, and in order."""
        if not self.in_batches and least is None:
            use(self, ())
            return
        shape, operands = self.x.shape, self[:2]
        tile = boxes.tile_of_rows(operands, shape, self.leading, least)
        batches.in_batches(
            work.call,
            batches.bytes_of(*operands),
            batches.parts(boxes.boxes(shape, tile), *operands),
            lambda batch: use(Lines._make((*batch.operands, *self[2:])), batch.box),
        )

    def near(self, work: Workspace) -> Lines:
        """With each of their arrays read, and where the call runs, once."""
        blocks: dict[Any, Any] = {}
        copies: dict[Any, Any] = {}

        def brought(array: Any) -> Any:
            if isinstance(array, Window):
                array = array.load(blocks)
            if work.stream is None or type(array) is DeviceArray:
                return array
            own = stored(array)
            if (key := key_of(own)) not in copies:
                copies[key] = _uploaded_as_it_lies(work, own)
            return broadcast(copies[key], array.shape)

        def of(operand: Any) -> Any:
            if isinstance(operand, Derived):
                return operand._with_arrays(brought, operand.shape)._simplest()  # type: ignore[attr-defined]
            return None if operand is None else brought(operand)

        return Lines(of(self.x), of(self.mask), *self[2:])


def _uploaded_as_it_lies(work: Workspace, array: Any) -> Any:
    order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
    turned = permuted(array, order)
    on_gpu = work.new(turned.shape, turned.dtype)
    _core.copy(work.aside, turned, on_gpu)
    return permuted(on_gpu, np.argsort(order))


def _steps(x: Input) -> list[float]:
    """How far apart the items of its largest array lie, along each axis."""
    arrays = arrays_of(x)
    if not arrays:
        return [0] * x.ndim
    largest = max((broadcast(own, x.shape) for own in arrays), key=lambda a: -a.strides.count(0))
    strides = zip(largest.strides, x.shape, strict=True)
    return [abs(stride) if stride and length > 1 else math.inf for stride, length in strides]


def arranged(
    x: Input, kept: Filter | None, bits: int, in_order: bool, moves_lines: bool = True
) -> tuple[Lines, Shape]:
    """The lines along the axes that have a bit, and which of the other axes each leading one is.

    Axes follow memory, except that lines that are `in_order` keep C order. Nulls are dropped,
    unless there is no filter.
    """
    x, kept = (x, EVERYTHING) if kept is None else skipping_nulls(x, kept)
    if isinstance(x, Derived):
        own: Any = x
        x = own._with(
            Traits(own._traits.valid, own._traits.time)
        )._simplest()  # no zone, label or unit matters now
    mask = as_one_mask(x, kept)
    if x.ndim < 2 and bits == 1:
        return Lines(x, mask, 0), ()
    steps = _steps(x)
    others = [axis for axis in range(x.ndim) if not bits >> axis & 1]
    along = [axis for axis in range(x.ndim) if bits >> axis & 1]
    leading = sorted(others, key=lambda axis: -steps[axis]) if moves_lines else others
    order = leading + (along if in_order else sorted(along, key=lambda axis: -steps[axis]))
    are_interleaved = bool(others) and min(steps) == steps[leading[-1]]
    x, mask = (None if own is None else permuted(own, order) for own in (x, mask))  # type: ignore[assignment]
    if not along:
        x, mask = (None if own is None else own[..., None] for own in (x, mask))  # type: ignore[assignment]
    return Lines(x, mask, len(others), are_interleaved), tuple(map(others.index, leading))


def like_lines(result: Any, axis: int, order: Shape) -> Any:
    """A view of a result that has the other axes, and one more."""
    others = [own for own in range(result.ndim) if own != axis]
    return permuted(result, [*(others[place] for place in order), axis]) if others else result
