"""`group_sum` of wide rows, as a sum along the first axis for each group. A table would spend its
time on cells that each get a few items."""

from __future__ import annotations

from typing import Any

import numpy as np

from ... import _core
from ..._arrays.device_array import DeviceArray, broadcast
from ..._base.dtypes import INT64, DType
from ..._dispatch.call import Call
from ..._dispatch.placement import Extent
from ..._dispatch.workspace import Workspace
from ..._expr.filters import EVERYTHING, Filter
from ..._runtime.config import thread_count
from ..._runtime.devices import CPU
from . import effort

_FEW_ROWS, _VERY_WIDE = 64, 1 << 15  # such rows suit any device, and any number of groups
_FEW_ROWS_EXTENT = Extent(effort=0.25)
_WIDE, _WIDE_UNDER_A_MASK = 1 << 11, 1 << 13  # the fewest columns, on the CPU
_MOST_MASKED_ROWS = 1 << 16  # over all the groups, each of which looks through every row's flag
_GROUP_BYTES, _GROUP_BYTES_PER_HELPER = 32 << 10, 256 << 10  # since the groups go one at a time
_PLAIN = np.ndarray, DeviceArray


def may_suit(keys: Any, values: Any) -> bool:
    return bool(
        values.shape[1] >= _WIDE and len(values) and type(keys) in _PLAIN and type(values) in _PLAIN
    )


def _are_few(values: Any) -> bool:
    return bool(len(values) <= _FEW_ROWS and values.shape[1] >= _VERY_WIDE)


def extent_of(values: Any, groups: int) -> Extent:
    return _FEW_ROWS_EXTENT if _are_few(values) else effort.of_groups(groups)


def _are_read_in_place(values: Any) -> bool:
    """On the CPU. Otherwise each group would pack, or load, the other groups' rows too."""
    return bool(
        values.strides[1] == values.itemsize and values.flags.aligned and values.dtype.isnative
    )


def _are_worth_threads(values: Any, groups: int) -> bool:
    return bool(
        values.nbytes >= groups * (_GROUP_BYTES + (thread_count() - 1) * _GROUP_BYTES_PER_HELPER)
    )


def _members(codes: Any, groups: int) -> list[Any]:
    """The rows of each group, in order."""
    order = np.argsort(codes, kind="stable")
    return np.split(order, codes[order].searchsorted(np.arange(groups)))[1:]


def _span(rows: Any) -> slice:
    return slice(int(rows[0]), int(rows[-1]) + 1) if len(rows) else slice(0)


def sums_and_counts(keys: Any, values: Any, dtype: DType, call: Call, groups: int) -> Any:
    """None if a key is bad, which the table reports; or if the table would be faster."""
    skips_rows = call.placement.gpu == CPU and _are_read_in_place(values)
    if not (_are_few(values) or (skips_rows and _are_worth_threads(values, groups))):
        return None
    work = Workspace(call)
    codes = work.fetched(keys).astype(np.float64)  # which wraps no unsigned key
    if codes.min() < -1 or codes.max() >= groups:
        return None
    members = _members(codes, groups)
    are_runs = [len(codes[_span(rows)]) == len(rows) for rows in members]
    may_mask = skips_rows and values.shape[1] >= _WIDE_UNDER_A_MASK
    if are_runs.count(False) * len(values) > (_MOST_MASKED_ROWS if may_mask else 0):
        return None
    shape = groups, values.shape[1]
    sums, counts = call.new(shape, dtype), call.new(shape, INT64)
    for group, (rows, is_run) in enumerate(zip(members, are_runs, strict=True)):
        own, kept = values[_span(rows)], EVERYTHING
        if not is_run:
            kept = Filter(np.broadcast_to(codes[_span(rows), None] == group, own.shape), None)
        _core.reduce(work.aside, _core.REDUCE_OPS["sum"], own, 1, kept, None, sums[group], False)
    sizes = np.array([len(rows) for rows in members], INT64).reshape(groups, 1)
    call.compute_aside(
        broadcast(work.sent(sizes) if call.placement.resident else sizes, shape), counts
    )
    work.count_pass(keys, values)
    return sums, counts
