"""Sorting is faster than a hash table that has nearly a group for each item; and on the CPU, where
it comes to counting."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ... import _core
from ..._base.dtypes import INT64
from ..._dispatch.workspace import Workspace
from ..._expr.expr import lazy
from ..order.sort import seems_countable, sort_rows
from ..order.take import gathered

_FEWEST_ITEMS_ON_CPU, _FEWEST_ITEMS_ON_GPU = 1 << 13, 1 << 19
_MOST_ITEMS_PER_GROUP = 32
_MOST_COUNTED_BYTES = 32 << 20  # since the sorted copy is memory that a table would not take


def suits_counting(x: Any) -> bool:
    return x.size >= _FEWEST_ITEMS_ON_CPU and seems_countable(x) and x.nbytes <= _MOST_COUNTED_BYTES


def has_many_groups(work: Workspace, x: Any) -> bool:
    """By Chao's estimate, from how many items a sample has once, and twice."""
    fewest = _FEWEST_ITEMS_ON_CPU if work.stream is None else _FEWEST_ITEMS_ON_GPU
    if x.size < fewest or x.dtype.itemsize == 1:
        return False
    size = 2 * math.isqrt(x.size)
    sample = work.fetched(gathered(work, x, 0, x.ndim, size, (size,)))
    sample = np.sort(sample.view(f"u{x.itemsize}"))
    runs = np.diff(np.flatnonzero(sample[1:] != sample[:-1]), prepend=-1, append=size - 1)
    _, once, twice = np.bincount(runs, minlength=3)[:3].tolist()
    return bool(once * once * _MOST_ITEMS_PER_GROUP >= 2 * (twice + 1) * x.size)


def unique_by_sort(work: Workspace, x: Any, with_counts: bool) -> list[Any]:
    table = work.held(x, (1, x.size))
    items = sort_rows(work, table, work.new(table.shape, x.dtype), _core.KEYS_SUFFICE)[0]
    is_float = items.dtype.kind == "f"
    compared = items if is_float else items.view(f"u{items.itemsize}")
    before, after = lazy(compared[:-1]), lazy(compared[1:])
    is_first = (before != after) & ~np.isnan(before) if is_float else before != after
    starts = work.new((x.size + 1,), INT64)
    groups = 1 + _core.flatnonzero(work.aside, is_first, 1, starts[1:-1])
    work.copy(np.array([0, x.size]), starts[: groups + 1 : groups])
    found = gathered(work, items, 0, 1, starts[None, :groups], (groups,))
    if is_float:  # as the table gives them
        own: Any = lazy(found)
        bits = found.view(f"u{found.itemsize}")
        nan = np.array(np.nan, found.dtype).view(bits.dtype)[()]
        work.copy(np.where(np.isnan(own), nan, (own != 0) * lazy(bits)), bits)
    work.count_pass(x)
    if not with_counts:
        return [found]
    counts = work.new((groups,), INT64)
    work.copy(lazy(starts[1 : groups + 1]) - starts[:groups], counts)
    return [found, counts]
