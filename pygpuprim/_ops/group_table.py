"""The exact sums behind `group_sum`, laid out as csrc/math/group_sum.h says."""

from __future__ import annotations

from typing import Any, NamedTuple

from .. import _core
from .._arrays.device_array import Array
from .._base.dtypes import INT64, DType
from .._base.layout import Shape
from .._dispatch.placement import ON_CPU, Placement, quietly
from .._dispatch.results import deliver, new_result, new_table, on_host

_STATUS_WORDS, _OTHER_ROWS, _SPARE_LIMBS, _ALL_LIMBS = 4, 2, 3, 68
_FLOAT_LIMBS = {2: range(32, 34), 4: range(28, 37), 8: range(64)}  # where a term can begin
# A table has every limb if it is no larger than the data, held to these bounds. Otherwise a sample
# tells which limbs it needs.
_WHOLE_RANGE_BYTES = 128 << 10, 8 << 20
_SAMPLE_ITEMS = 1 << 16
_PICKLE_VERSION = 1


class GroupTable(NamedTuple):
    words: Any
    groups: int
    columns: int
    first_limb: int
    limbs: int

    def __reduce__(self) -> Any:
        return _unpickled, (_PICKLE_VERSION, *self)


def _unpickled(version: int, *fields: Any) -> GroupTable:
    if version != _PICKLE_VERSION:
        raise ValueError(f"these sums are in format {version}; give every worker one pygpuprim")
    return GroupTable(*fields)


def _new(placement: Placement, groups: int, columns: int, terms: range) -> GroupTable:
    limbs = len(terms) + _SPARE_LIMBS if terms else 0
    words = new_table(placement, _STATUS_WORDS + (_OTHER_ROWS + limbs) * groups * columns, INT64)
    return GroupTable(words, groups, columns, terms.start, limbs)


def _terms(table: GroupTable) -> range:
    return range(table.first_limb, table.first_limb + table.limbs - _SPARE_LIMBS)


def _spanning(*ranges: range) -> range:
    return range(min(r.start for r in ranges if r), max(r.stop for r in ranges if r))


def _fill(placement: Placement, keys: Array, values: Array, where: Any, table: GroupTable) -> range:
    """Returns the limbs of the terms that the table had no room for."""
    _core.group_sum_update(placement, keys, values, where, table)
    bad_keys, bad_key, depth, height = on_host(placement, table.words[:_STATUS_WORDS]).tolist()
    if bad_keys:
        key = bad_key % 2**64 if keys.dtype.kind == "u" else bad_key
        raise ValueError(
            f"key {key} is out of range for num_groups={table.groups}; only -1 is skipped"
        )
    return range(_ALL_LIMBS - depth, height)


def _likely_terms(
    placement: Placement, keys: Array, values: Array, where: Any, groups: int
) -> range:
    rows, columns = values.shape
    every = _FLOAT_LIMBS[values.dtype.itemsize]
    whole_range_bytes = groups * columns * (len(every) + _OTHER_ROWS + _SPARE_LIMBS) * 8
    if whole_range_bytes <= sorted([values.nbytes, *_WHOLE_RANGE_BYTES])[1]:
        return every
    some = slice(None, None, min(rows, values.size // _SAMPLE_ITEMS) + 1)
    where = where if where is None or isinstance(where, bytes) else where[some]
    limbless = _new(placement, groups, columns, range(0))
    seen = _fill(quietly(placement), keys[some], values[some], where, limbless) or range(32, 33)
    return range(max(seen.start - 1, every.start), min(seen.stop + 1, every.stop))


def accumulate(
    placement: Placement, keys: Array, values: Array, where: Any, groups: int
) -> GroupTable:
    """`values` has two axes, and `where` is as the core takes it."""
    terms = range(1)
    if values.dtype.kind == "f":
        terms = _likely_terms(placement, keys, values, where, groups)
    while True:
        table = _new(placement, groups, values.shape[1], terms)
        missing = _fill(placement, keys, values, where, table)
        if not missing:
            return table
        del table
        terms, placement = _spanning(terms, missing), placement._replace(progress=None)


def merged(tables: list[GroupTable]) -> GroupTable:
    """Of host tables with the same groups and columns."""
    total = _new(ON_CPU, tables[0].groups, tables[0].columns, _spanning(*map(_terms, tables)))
    for table in tables:
        _core.group_sum_merge(total, table)
    return total


def finished(
    placement: Placement, table: GroupTable, shape: Shape, dtype: DType
) -> tuple[Array, Array]:
    """The sums and the counts."""
    sums, counts = new_result(placement, shape, dtype), new_result(placement, shape, INT64)
    _core.group_sum_finish(quietly(placement), table, sums)
    deliver(
        placement, table.words[_STATUS_WORDS : _STATUS_WORDS + counts.size].reshape(shape), counts
    )
    return sums, counts
