"""Arrays whose items must be read, or made, before the core can see them: a batch at a time."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base import layout
from .._base.dtypes import BOOL, DType
from .._base.layout import Shape
from .column import Block, Column
from .virtual import Virtual

Box: TypeAlias = tuple[slice, ...]


class Store:
    shape: Shape
    dtype: DType
    grain: Shape | None = None  # the shape of its own chunks
    is_in_memory = True  # so that reading it twice costs little
    reads_ahead = False  # two batches at once, on other threads
    may_have_nulls = False
    is_zoned = False

    def read(self, box: Box) -> Block:
        """The box is not empty, and its steps are positive."""
        raise NotImplementedError

    def overlaps(self, target: Any) -> bool:
        return False

    def column(self) -> Column:
        masks = (Mask(self, BOOL, self.shape),) if self.may_have_nulls else ()
        return Column(Window(self, self.dtype, self.shape), masks, is_zoned=self.is_zoned)


class Window(Virtual):
    """A view of a store's values. Each of its axes runs along one of the store's, or none."""

    __slots__ = ()

    def _steps(self) -> list[tuple[int, int] | None]:
        """For each axis, the store's axis and the step along it."""
        places = layout.c_strides(self.source.shape, self.itemsize)
        steps: list[tuple[int, int] | None] = []
        for length, stride in zip(self.shape, self.strides, strict=True):
            if length > 1 and stride:
                axis = next(axis for axis, place in enumerate(places) if place <= abs(stride))
                steps.append((axis, stride // places[axis]))
            else:
                steps.append(None)
        return steps

    def _index(self, offset: int) -> list[int]:
        index, rest = [], offset // self.itemsize
        for length in reversed(self.source.shape):
            rest, own = divmod(rest, length)
            index.append(own)
        return index[::-1]

    @property
    def grain(self) -> Shape:
        """How many items along each axis share one of the store's chunks."""
        own = self.source.grain
        return tuple(
            max(own[step[0]] // abs(step[1]), 1) if own and step else 1 for step in self._steps()
        )

    def _part(self, block: Block) -> NDArray[Any]:
        values = block[0]
        if values.dtype.kind == self.dtype.kind:
            return values
        return values.view(self.dtype.newbyteorder(values.dtype.byteorder))  # dates, as integers

    def load(self, blocks: dict[Any, Any]) -> NDArray[Any]:
        if not self.size:
            return np.empty(self.shape, self.dtype)
        steps = self._steps()
        ranges = [range(start, start + 1) for start in self._index(self.offset)]
        for length, (axis, step) in [(n, s) for n, s in zip(self.shape, steps, strict=True) if s]:
            start = ranges[axis].start + min(step, 0) * (length - 1)
            ranges[axis] = range(start, start + abs(step) * (length - 1) + 1, abs(step))
        key = id(self.source), *ranges
        if key not in blocks:
            blocks[key] = self.source.read(tuple(slice(r.start, r.stop, r.step) for r in ranges))
        moved = [step for step in steps if step]
        order = [axis for axis, _ in moved]
        part = self._part(blocks[key]).transpose(
            *order, *(axis for axis in range(len(ranges)) if axis not in order)
        )
        directions: Any = [slice(None, None, 1 if step > 0 else -1) for _, step in moved]
        part = part[*directions, ...]
        shape = [n if step else 1 for n, step in zip(self.shape, steps, strict=True)]
        return np.broadcast_to(part.reshape(shape), self.shape)

    def overlaps(self, target: Any) -> bool:
        return bool(self.source.overlaps(target))

    @property
    def _readonly(self) -> bool:
        return not self.source.is_writable

    def write(self, items: NDArray[Any]) -> None:
        """It must be a box of the store, in C order."""
        if not self.size:
            return
        reach = sum((n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True))
        corners = zip(self._index(self.offset), self._index(self.offset + reach), strict=True)
        box = tuple(slice(first, last + 1) for first, last in corners)
        self.source.write(box, items.reshape([side.stop - side.start for side in box]))


class Mask(Window):
    """The same view of a store's nulls."""

    __slots__ = ()

    def _part(self, block: Block) -> NDArray[Any]:
        return np.broadcast_to(False, block[0].shape) if block[1] is None else block[1]
