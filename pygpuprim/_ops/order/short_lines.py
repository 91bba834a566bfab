"""The items of given ranks in lines that are held whole, as the rows of a table."""

from __future__ import annotations

from typing import Any

import numpy as np

from ... import _core
from ..._base.dtypes import INT64, DType, canonical
from ..._dispatch.workspace import Workspace
from ..._expr.expr import as_expr
from ..._expr.filters import EVERYTHING
from .lines import Lines
from .sort import seems_countable, sort_rows
from .take import along_rows

_SHORT_LINE = 4096  # which a GPU sorts in shared memory
# A sample of a shorter line brackets over half of it, which costs the CPU a second pass.
_SHORT_LINE_FOR_A_BRACKET, _MOST_BRACKETS = 6144, 3
_SHORT_LINE_TO_COUNT = 40_000  # of integers in a small range, on the CPU
_FEW_ITEMS_ON_CPU, _FEW_ITEMS_ON_GPU = 1 << 16, 1 << 23  # a sort of them is faster than a census
# For a radix selection. Each line has a warp, and each quantile its own passes.
_FEWEST_LINES, _SHORTEST_LINE, _ITEMS_FOR_A_QUANTILE, _MOST_QUANTILES = 256, 64, 256, 8


def suit_radix_selection(work: Workspace, lines: Lines, quantiles: int) -> bool:
    if work.stream is None or lines.number < _FEWEST_LINES or lines.in_batches:
        return False
    length = lines.length
    if length * lines.x.dtype.itemsize * _FEWEST_LINES > work.budget:
        return False
    most = min(1 + length // _ITEMS_FOR_A_QUANTILE, _MOST_QUANTILES)
    return _SHORTEST_LINE <= length <= _core.LONGEST_WARP_LINE and quantiles <= most


def are_short(work: Workspace, lines: Lines, quantiles: int = 0) -> bool:
    """Whether a sort of them is faster than a census."""
    few = _FEW_ITEMS_ON_CPU if work.stream is None else _FEW_ITEMS_ON_GPU
    brackets = min(quantiles, _MOST_BRACKETS) if work.stream is None else 0
    short = max(_SHORT_LINE, _SHORT_LINE_FOR_A_BRACKET * brackets)
    length = lines.length
    if brackets and short < length <= _SHORT_LINE_TO_COUNT and lines.mask is None:
        short = length if lines.number and seems_countable(lines.x) else short
    fits = length * lines.x.dtype.itemsize <= work.budget
    return length < 2 or (fits and (length <= short or length * lines.number <= few))


def _greatest(dtype: DType) -> Any:
    if dtype.kind in "fmM":
        return np.array("nan" if dtype.kind == "f" else "NaT", dtype)[()]
    return dtype.type(True if dtype.kind == "b" else np.iinfo(dtype).max)


def as_table(work: Workspace, lines: Lines, skips_nan: bool) -> tuple[Any, Any]:
    """With the greatest value for each item that is dropped; and a column of how many are left.

    That has one row for all if nothing is dropped.
    """
    x, mask = lines.near(work)[:2]
    shape = lines.number, lines.length
    table = work.held(
        x if mask is None else np.where(mask, as_expr(x, "x"), _greatest(canonical(x.dtype))), shape
    )
    if skips_nan:
        items = as_expr(table, "x")
        mask = items == items
    if mask is None:
        return table, np.array([[shape[1]]])
    counts = work.new((shape[0], 1), INT64)
    along = (1 << mask.ndim) - (1 << (1 if skips_nan else lines.leading))
    each = counts.reshape(mask.shape[: 1 if skips_nan else lines.leading])
    op = _core.REDUCE_OPS["count_nonzero"]
    _core.reduce(work.aside, op, mask, along, EVERYTHING, None, each, False)
    return table, counts


def sorted_table(work: Workspace, table: Any) -> Any:
    """Zeros and NaNs may lose their signs."""
    return sort_rows(work, table, work.new(table.shape, table.dtype), _core.KEYS_SUFFICE)


def _interleaved(work: Workspace, ranks: list[Any]) -> Any:
    shape = ranks[0].shape[0], sum(own.shape[1] for own in ranks)
    on_host = isinstance(ranks[0], np.ndarray)
    table = np.empty(shape, INT64) if on_host else work.new(shape, INT64)
    for own, place in zip(ranks, _places(ranks), strict=True):
        if on_host:
            table[place] = own
        else:
            work.copy(own, table[place])
    return work.sent(table) if on_host else table


def _places(ranks: list[Any]) -> list[tuple[slice, slice]]:
    end = 2 * ranks[0].shape[1]
    columns = slice(0, end, 2), slice(1, end, 2), slice(end, None)
    return [(slice(None), own) for own in columns[: len(ranks)]]


def at_ranks(work: Workspace, table: Any, ranks: list[Any], to_host: bool) -> list[Any]:
    """`ranks` has a table of the lower of each quantile, one of the upper, and maybe the last."""
    if not suit_radix_selection(work, Lines(table), ranks[0].shape[1]):
        table = sorted_table(work, table)
        return [along_rows(work, table, own, to_host) for own in ranks]
    wanted = _interleaved(work, ranks)
    items = work.new((len(table), wanted.shape[1]), table.dtype)
    _core.select_ranks(work.aside, (table.dtype, False), table, wanted, items)
    items = work.fetched(items) if to_host else items
    return [items[place] for place in _places(ranks)]
