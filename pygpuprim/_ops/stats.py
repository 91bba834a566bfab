"""Count, sum, mean, min, max and variance from one pass."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays.device_array import Array, as_array
from .._base import formatting
from .._base.axes import Split, split_axes
from .._base.dtypes import DType, canonical, numeric
from .._base.layout import Shape
from .._base.pickling import check_format
from .._dispatch.placement import Placement, place
from .._dispatch.progress import Progress
from .._expr.selection import as_where
from .reduce import CODES, checked_ddof, result_dtype

# gp_partial in csrc/math/reduction.h as 64-bit words, and the size of gp_exact.
_WORDS, _COUNT_WORD, _SPILL_BYTES = 10, 4, 544
_PICKLE_VERSION = 1


class Stats:
    """What `stats` returns. Each value is a NumPy array of shape `shape`, or a scalar.

    It prints as a table, can be pickled, and holds its sums exactly, so `merge` loses nothing.

    >>> both = gp.stats([1e100, 1.0]).merge(gp.stats([-1e100]))
    >>> print(both.count, both.sum)
    3 1.0
    """

    __slots__ = ("_dtype", "_partials", "_spills")

    _dtype: DType
    _partials: NDArray[np.int64]
    _spills: dict[int, bytes]  # by flat index: the part of a sum that two doubles cannot hold

    def __init__(self) -> None:
        raise TypeError("make a Stats with pygpuprim.stats")

    @property
    def shape(self) -> Shape:
        return self._partials.shape[:-1]

    @property
    def dtype(self) -> DType:
        """That of the data."""
        return self._dtype

    def _extreme(self, op: str) -> Any:
        result, empty = finished(self, op), self.count == 0
        if self._dtype.kind == "f":
            result[empty] = np.nan
        elif empty.any():
            raise ValueError(
                f"{self._dtype} has no NaN for the {op} of nothing; see where count is 0"
            )
        return result[()]

    @property
    def count(self) -> Any:
        """How many items were selected."""
        return self._partials[..., _COUNT_WORD].copy()[()]

    @property
    def sum(self) -> Any:
        """Equal to `pygpuprim.sum`, so 0 where the count is."""
        return finished(self, "sum")[()]

    @property
    def mean(self) -> Any:
        """Equal to `pygpuprim.mean`; NaN where the count is 0."""
        return finished(self, "mean")[()]

    @property
    def min(self) -> Any:
        """Where the count is 0, NaN; for integers, that is a ValueError."""
        return self._extreme("min")

    @property
    def max(self) -> Any:
        """Where the count is 0, NaN; for integers, that is a ValueError."""
        return self._extreme("max")

    def var(self, ddof: float = 0) -> Any:
        """The sum of squared deviations, over `count - ddof`."""
        return finished(self, "var", checked_ddof(ddof))[()]

    def std(self, ddof: float = 0) -> Any:
        """The square root of `var`."""
        return finished(self, "std", checked_ddof(ddof))[()]

    def merge(self, other: Stats) -> Stats:
        """New statistics, of both sets of items together."""
        if not isinstance(other, Stats):
            raise TypeError(f"a Stats merges only with another, not with {type(other).__name__}")
        if other.dtype != self.dtype:
            raise TypeError(f"cannot merge the stats of {self.dtype} with those of {other.dtype}")
        if other.shape != self.shape:
            raise ValueError(f"cannot merge stats of shapes {self.shape} and {other.shape}")
        partials = self._partials.copy()
        spills = _core.merge_stats(
            self._dtype, partials, self._spills, other._partials, other._spills
        )
        return _wrap(self._dtype, partials, spills)

    def _table(self) -> list[list[str]]:
        rows = [["", "count", "sum", "mean", "std", "min", "max"]]
        for flat in formatting.shown(math.prod(self.shape)):
            if flat is None:
                rows.append(["..."] * len(rows[0]))
                continue
            index = np.unravel_index(flat, self.shape)
            spills = {0: self._spills[flat]} if flat in self._spills else {}
            one = _wrap(self._dtype, self._partials[index].copy(), spills)
            extremes = [one.min, one.max] if one.count else [math.nan] * 2
            cells = map(formatting.number, [one.count, one.sum, one.mean, one.std(), *extremes])
            rows.append([", ".join(map(str, index)) or "all", *cells])
        return rows

    def __repr__(self) -> str:
        return formatting.as_text(self._table())

    def _repr_html_(self) -> str:
        return formatting.as_html(self._table())

    def __getstate__(self) -> tuple[Any, ...]:
        # Bytes, since a pickled array of NumPy 2 does not open under NumPy 1.
        words = self._partials.astype("<i8", copy=False).tobytes()
        return _PICKLE_VERSION, self._dtype.name, self.shape, words, self._spills

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        check_format(state[0], _PICKLE_VERSION, "these stats were")
        _, dtype, shape, words, spills = state
        outputs = math.prod(shape)
        if len(words) != outputs * _WORDS * 8 or not all(
            type(limbs) is bytes and len(limbs) == _SPILL_BYTES and 0 <= output < outputs
            for output, limbs in spills.items()
        ):
            raise ValueError("these pickled stats are damaged")
        self._dtype = numeric(np.dtype(dtype), "stats")
        self._partials = np.frombuffer(words, "<i8").astype(np.int64).reshape(*shape, _WORDS)
        self._spills = dict(spills)


def _wrap(dtype: DType, partials: NDArray[np.int64], spills: dict[int, bytes]) -> Stats:
    made = Stats.__new__(Stats)
    made._dtype, made._partials, made._spills = dtype, partials, spills
    return made


def finished(stats: Stats, op: str, ddof: float | None = None, dtype: Any = None) -> NDArray[Any]:
    result = np.empty(stats.shape, result_dtype(op, stats._dtype, dtype))
    spills = stats._spills if op in ("sum", "mean") else {}
    _core.finish_stats(stats._dtype, stats._partials, spills, CODES[op], ddof, result)
    return result


def concatenated(parts: list[Stats], axis: int) -> Stats:
    partials = np.ascontiguousarray(np.concatenate([part._partials for part in parts], axis))
    spills, start = {}, 0
    for part in parts:
        for flat, limbs in part._spills.items():
            index = list(np.unravel_index(flat, part.shape))
            index[axis] += start
            spills[int(np.ravel_multi_index(index, partials.shape[:-1]))] = limbs
        start += part.shape[axis]
    return _wrap(parts[0]._dtype, partials, spills)


def gather(
    placement: Placement, array: Array, axes: Split, selection: Any, exact_sums: bool = True
) -> Stats:
    partials = np.empty((*axes.kept, _WORDS), np.int64)
    spills = _core.stats(placement, array, axes.bits, selection, partials, exact_sums)
    return _wrap(canonical(array.dtype), partials, spills)


def stats(
    x: Any,
    axis: Any = None,
    *,
    where: Any = None,
    device: str | None = None,
    stream: Any = None,
    progress: Progress = None,
) -> Stats:
    """The count, sum, mean, min, max and variance, from one pass over `x`.

    >>> gp.stats([[1, 10], [2, np.nan], [6, 30]], axis=0, where=gp.notnan())
       count  sum  mean      std  min  max
    0      3    9     3  2.16025    1    6
    1      2   40    20       10   10   30
    """
    array = as_array(x, "x")
    numeric(array.dtype, "stats")
    axes = split_axes(axis, array.shape)
    selection, mask = as_where(where, array)
    return gather(place("stats", device, stream, progress, array, mask), array, axes, selection)
