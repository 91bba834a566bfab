"""The items of given ranks in each line, with no sort of the lines (Floyd and Rivest, 1975).

A sample brackets each rank. A census then counts the keys around the brackets, and keeps those
inside, among which the rank is found. The counts prove it. If they do not, they still say between
which two keys the rank lies, and further passes divide that range.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._base.dtypes import INT64, DType, canonical
from ..._containers.stores import Box
from ..._dispatch.workspace import Workspace
from .lines import Lines, key_dtype
from .short_lines import are_short, as_table, sorted_table
from .take import along_rows, gathered

Table: TypeAlias = "NDArray[Any]"  # on the host, with a row for each line
# Gives the ranks that are wanted of lines with these numbers of items.
Ranks: TypeAlias = "Callable[[Table], Table]"

_MISSES = 1e-3  # at most this share of calls needs more passes, on any data that ignores the seed
_KEPT_FOR_A_SAMPLE = 12  # the room that a census needs, at most, for each item of its sample
_SPLITTERS = 1024  # in a pass that only counts
_INTERLEAVED_LINES = 1024  # that share a pass, however long they are
_FEW_BRACKETS = 100
_MOST_PASSES = 100


def _sample_size(length: int, brackets: int) -> int:
    """Which balances the sample with what the census keeps."""
    return min(int((brackets * length) ** (2 / 3)), length // 8) or 1


def most_lines(work: Workspace, lines: Lines, brackets: int) -> int:
    """That one `select` should take."""
    each = _KEPT_FOR_A_SAMPLE * _sample_size(lines.length, brackets) + 32 * brackets
    most = work.budget // (each * key_dtype(lines.x.dtype).itemsize)
    return max(most, min(_INTERLEAVED_LINES, work.budget >> 17) if lines.are_interleaved else 1)


def _sample(work: Workspace, lines: Lines, size: int) -> Lines:
    def of(part: Lines, size: int) -> list[Any]:
        indexed, shape = part.x.ndim - part.leading, (part.number, size)
        return [
            None if own is None else gathered(work, own, part.leading, indexed, size, shape)
            for own in part[:2]
        ]

    if not lines.in_batches:
        return Lines(*of(lines, size))
    tables = [
        None if own is None else work.new((lines.number, size), own.dtype) for own in lines[:2]
    ]
    seen = 0

    def add(part: Lines, _: Box) -> None:
        nonlocal seen
        start, seen = size * seen // lines.length, seen + part.length
        stop = size * seen // lines.length
        work.count_pass(*part[:2])
        for own, table in zip(of(part, stop - start), tables, strict=True):
            if table is not None:
                work.copy(own, table[:, start:stop])

    lines.each_batch(work, add)
    return Lines(tables[0], tables[1])


class Plan(NamedTuple):
    """For one census."""

    splitters: Any  # a table, on the host or where the call runs
    capacity: int  # for the keys that each line keeps


def _greatest_key(dtype: DType) -> int:
    return (1 << 8 * dtype.itemsize) - 1


def as_keys(items: Table) -> Table:
    return _core.to_keys((items.dtype, False), items, np.empty(items.shape, key_dtype(items.dtype)))


def _pieces(room: int, brackets: int) -> int:
    """An even number of splitters for each."""
    return 2 * max(min(max(_SPLITTERS // brackets, 16), room // (8 * brackets)) // 2, 2)


def _brackets(shares: Table, counts: Table, shape: tuple[int, ...], room: int) -> tuple[Table, int]:
    """Their ranks in the samples of lines, given the number, length and sample size of those; and
    the capacity that they need."""
    (number, length, size), brackets = shape, shares.shape[1]
    deviations = math.sqrt(2 * math.log(number * brackets / _MISSES))
    centres = shares * counts
    margins = deviations * np.sqrt(centres * (1 - shares)) + deviations**2 / 4
    ends = np.stack([centres - margins, centres + margins], -1)
    ranks = np.maximum.accumulate(ends.reshape(len(ends), -1), 1).astype(INT64)
    covered = int((ranks[:, 1::2] - ranks[:, ::2]).sum(1).max()) + brackets
    capacity = min(int((covered + deviations * covered**0.5) * length / size), length)
    if capacity > room:
        steps = np.linspace(0, 1, _pieces(room, brackets))
        inner = ends[..., :1] + (ends[..., 1:] - ends[..., :1]) * steps
        ranks, capacity = np.sort(inner.reshape(len(ends), -1)).astype(INT64), 0
    return np.where(ranks < counts, ranks, size), capacity


@functools.lru_cache(maxsize=16)
def _usual_brackets(shares: bytes, shape: tuple[int, ...], room: int) -> tuple[Table, int]:
    """Of samples from which nothing is dropped. A GPU would wait for them."""
    return _brackets(np.frombuffer(shares)[None], np.array([shape[2:]]), shape, room)


def _first_plan(work: Workspace, lines: Lines, shares: Table, room: int, skips_nan: bool) -> Plan:
    number, length = lines.number, lines.length
    size = min(_sample_size(length, shares.shape[1]), room // 4 or 1)
    sample, counts = as_table(work, _sample(work, lines, size), skips_nan)
    sample = sorted_table(work, sample)
    if lines.mask is None and not skips_nan and shares.shape <= (1, _FEW_BRACKETS):
        ranks, capacity = _usual_brackets(shares.tobytes(), (number, length, size), room)
    else:
        ranks, capacity = _brackets(shares, work.peeked(counts), (number, length, size), room)
    splitters = work.new((number, ranks.shape[1]), key_dtype(sample.dtype))
    _core.splitters(work.aside, (sample.dtype, False), sample, work.sent(ranks), splitters)
    return Plan(splitters, capacity)


class Selected(NamedTuple):
    items: Table  # of a line that has none, any
    counts: Table
    has_greatest: Table  # key, which is that of NaN and NaT


class Census:
    """Where some ranks fall among the classes of csrc/backend/order_args.h."""

    def __init__(self, plan: Plan, table: Table, dtype: DType, skips_nan: bool) -> None:
        self.plan, self.dtype = plan, dtype
        self.classes, self.kept_counts = table[:, :-2], table[:, -1:]
        self.totals = self.classes.sum(1, keepdims=True)
        self.counts = self.totals - table[:, -2:-1] if skips_nan else self.totals
        self.has_greatest = table[:, -2:-1] > 0

    def locate(self, ranks: Table) -> None:
        """Sets the keys on either side of each rank, which are equal if it has been found."""
        number, width = self.classes.shape
        rows, ends = np.arange(number)[:, None], self.classes.cumsum()
        flat = ends.searchsorted(ends[width - 1 :: width, None] - self.totals + ranks, "right")
        self.found = np.minimum(flat - rows * width, width - 1) * (self.totals > 0)
        bounds = np.zeros((number, width // 2 + 2), self.plan.splitters.dtype)
        bounds[:, 1:-1], bounds[:, -1] = self.plan.splitters, _greatest_key(self.dtype)
        self.low, self.high = bounds[rows, (self.found + 1) >> 1], bounds[rows, self.found // 2 + 1]
        self.is_open = (self.low != self.high) & (self.counts > 0)
        self.rows, self.ranks = rows, ranks

    def ranks_among_kept(self) -> Table | None:
        """And among the zeros that fill their room. None unless all that are open were kept."""
        was_kept = (self.found & 3 == 2) & (self.kept_counts <= self.plan.capacity)
        if not self.plan.capacity or (self.is_open > was_kept).any():
            return None
        others = self.classes.copy()
        others[:, 2::4] = 0
        ranks = self.ranks - others.cumsum(1)[self.rows, self.found]
        return (ranks + (self.plan.capacity - self.kept_counts)) * self.is_open  # type: ignore[no-any-return]

    def selected(self, found: Table) -> Selected:
        """Given the keys of those ranks."""
        keys = np.ascontiguousarray(np.where(self.is_open, found, self.low))
        items = _core.to_items((self.dtype, False), keys, np.empty(keys.shape, self.dtype))
        return Selected(items, self.counts, self.has_greatest)

    def next_plan(self, room: int) -> Plan:
        is_needed = np.zeros(self.classes.shape, bool)
        is_needed[self.rows, self.found] = self.is_open
        capacity = int(self.classes.sum(1, where=is_needed).max())
        low = self.low[..., None]
        high = np.where(self.is_open, self.high, self.low)[..., None]
        if capacity <= room:
            brackets = np.sort(np.concatenate([low, high], 2), 1).reshape(len(low), -1)
            return Plan(np.maximum.accumulate(brackets, 1), capacity)
        steps = np.arange(_pieces(room, low.shape[1]), dtype=low.dtype)
        splitters = low + np.minimum(np.maximum((high - low) // steps[-1], 1) * steps, high - low)
        splitters[..., -1:] = high
        return Plan(np.sort(splitters.reshape(len(low), -1)), 0)


def take_census(work: Workspace, lines: Lines, plan: Plan) -> tuple[Any, Any]:
    """The counts, and the keys that were kept, which zeros follow; both where the call runs."""
    splitters, order = work.sent(plan.splitters), (canonical(lines.x.dtype), False)
    counts = work.zeros((lines.number, 2 * splitters.shape[1] + 3), INT64)
    kept = work.zeros((lines.number, plan.capacity), splitters.dtype)
    lines.each_batch(
        work, lambda part, _: _core.census(work.passes, order, part, splitters, counts, kept)
    )
    return counts, kept


def _among_kept(work: Workspace, kept: Any, ranks: Table) -> Table:
    """For keys that are too many to sort."""
    shares = np.sort(ranks, 1)[:, ::2] / kept.shape[1]
    return select(work.inner(), Lines(kept), shares, lambda _: ranks, False).items


def select(
    work: Workspace, lines: Lines, shares: Table, wanted: Ranks, skips_nan: bool
) -> Selected:
    """`shares` rise along a row, and say about how far along the line the ranks lie."""
    dtype = canonical(lines.x.dtype)
    room = max(work.budget // (key_dtype(dtype).itemsize * lines.number), 1)
    room = min(room, lines.length // 2)
    plan = _first_plan(work, lines, shares, room, skips_nan)
    for _ in range(_MOST_PASSES):
        counts, kept = take_census(work, lines, plan)
        is_sorted = are_short(work, Lines(kept))
        # All that can be is done before the wait for the counts.
        kept = sorted_table(work, kept) if is_sorted else kept
        plan = Plan(work.peeked(plan.splitters), plan.capacity)
        known = wanted(np.array([[lines.length]])) if lines.mask is None and not skips_nan else None
        census = Census(plan, work.peeked(counts), dtype, skips_nan)
        census.locate(wanted(census.counts) if known is None else known)
        if not census.is_open.any():
            return census.selected(census.low)
        if (ranks := census.ranks_among_kept()) is not None:
            found = (
                along_rows(work, kept, ranks, True) if is_sorted else _among_kept(work, kept, ranks)
            )
            return census.selected(found)
        plan = census.next_plan(room)
    raise RuntimeError("the data changed while it was being read")
