"""Arrays that lie in several runs of memory, or in bitmaps. The core reads them where they lie."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.dtypes import BOOL, INT64, DType
from .virtual import Virtual

_ORIGIN = 4096  # aligned, and not NULL
_UNRECORDED = _core.Placement((-1, None, None, False))


class Segments(NamedTuple):
    table: NDArray[np.int64]  # as csrc/exec/segments.h takes it
    owner: object

    @property
    def are_bitmaps(self) -> bool:
        return bool(self.table[0, 1])

    @property
    def addresses(self) -> NDArray[np.int64]:
        return self.table[1:-1, 1]

    @property
    def sizes(self) -> NDArray[np.int64]:
        """In bytes, or in bits."""
        return np.diff(self.table[1:, 0])


class Segmented(Virtual):
    __slots__ = ("_operand",)

    source: Segments

    def __init__(self, *fields: Any) -> None:
        super().__init__(*fields)
        self._operand = (
            self.source.table,
            _ORIGIN + self.offset,
            self.shape,
            self.strides,
            self.dtype,
        )

    def load(self, blocks: dict[Any, Any]) -> NDArray[Any]:
        items = np.empty(self.shape, self.dtype)
        _core.copy(_UNRECORDED, self, items)
        return items

    def overlaps(self, target: Any) -> bool:
        if isinstance(target, Virtual):
            return False
        _, start, end = _core.extent(target)
        own, scale = self.source, 8 if self.source.are_bitmaps else 1
        ends = own.addresses + own.sizes
        return bool(((own.addresses < end * scale) & (ends > start * scale)).any())


class _Run:
    """Lets NumPy view memory that something else owns."""

    def __init__(self, address: int, length: int, dtype: DType, owner: object) -> None:
        self.owner = owner
        self.__array_interface__ = {
            "version": 3,
            "shape": (length,),
            "typestr": dtype.str,
            "data": (address, True),
        }


def segmented(
    addresses: NDArray[np.int64],
    lengths: NDArray[np.int64],
    dtype: DType,
    owner: object,
    are_bitmaps: bool = False,
) -> Any:
    """Runs of items as one array, which is NumPy's if it can be.

    The addresses of bitmaps count bits, and 0 stands for all ones.
    """
    addresses, lengths = addresses[lengths > 0], lengths[lengths > 0]
    if not len(lengths):
        return np.empty(0, dtype)
    if len(lengths) == 1 and not are_bitmaps:
        return np.asarray(_Run(int(addresses[0]), int(lengths[0]), dtype, owner))
    table = np.zeros((len(lengths) + 2, 2), INT64)
    table[0] = len(lengths), are_bitmaps
    table[2:, 0] = np.cumsum(lengths * dtype.itemsize)
    table[1:, 0] += _ORIGIN
    table[1:-1, 1] = addresses
    return Segmented(Segments(table, owner), dtype, (int(lengths.sum()),))


def all_ones(length: int) -> Any:
    return segmented(np.zeros(1, INT64), np.array([length]), BOOL, None, True)


def side_by_side(columns: Sequence[Any]) -> Any:
    """Whole arrays of one axis, length and dtype as a table; None if they do not lie alike."""
    addresses: list[Any] = []
    sizes: list[Any] = []
    kinds, dtype = set(), columns[0].dtype
    for own in columns:
        if type(own) is Segmented:
            addresses.append(own.source.addresses)
            sizes.append(own.source.sizes)
        elif type(own) is np.ndarray and own.flags.c_contiguous:
            addresses.append([_core.extent(own)[0]])
            sizes.append([own.nbytes])
        else:
            return None
        kinds.add((own.dtype, type(own) is Segmented and own.source.are_bitmaps))
    if len(kinds) > 1 or not dtype.isnative or dtype.kind not in "biufmM":
        return None
    lengths = np.concatenate(sizes) // dtype.itemsize
    joined = segmented(np.concatenate(addresses), lengths, dtype, columns, kinds.pop()[1])
    table = joined.reshape(len(columns), len(columns[0]))
    return table.T if type(table) is np.ndarray else table._permuted((1, 0))
