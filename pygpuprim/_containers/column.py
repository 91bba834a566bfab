"""What every kind of container becomes."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base.dtypes import DType

# Items in memory, and a mask that is true at their nulls, if they may have any.
Block: TypeAlias = "tuple[NDArray[Any], NDArray[np.bool_] | None]"


class Column(NamedTuple):
    """Of any number of axes. Its arrays are NumPy's or virtual ones, and all have one shape."""

    values: Any
    masks: tuple[Any, ...] = ()  # an item is null where one of these is true,
    validities: tuple[Any, ...] = ()  # or where one of these is false
    meaning: DType | None = None  # the dates that 32-bit values stand for
    is_zoned: bool = False  # its dates are instants, in UTC

    @property
    def dtype(self) -> DType:
        return self.values.dtype if self.meaning is None else self.meaning

    @property
    def is_plain(self) -> bool:
        """Whether it is just a NumPy array."""
        extras = self.masks or self.validities or self.meaning is not None or self.is_zoned
        return type(self.values) is np.ndarray and not extras

    def block(self, key: Any = ...) -> Block:
        """A part of it, by basic indexing. Only what must be is copied."""
        blocks: dict[Any, Block] = {}

        def loaded(array: Any) -> Any:
            part = array[key]
            return part if isinstance(part, (np.ndarray, np.generic)) else part.load(blocks)

        values, mask = loaded(self.values).astype(self.dtype, copy=False), None
        for own in *map(loaded, self.masks), *(~loaded(valid) for valid in self.validities):
            mask = own if mask is None else mask | own
        return values, mask


def of_block(block: Block) -> Column:
    return Column(block[0], () if block[1] is None else (block[1],))
