"""`group_sum` of a few very wide rows, as a sum along the first axis for each group. A table would
spend its time on cells that each get a few items."""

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
from ..._runtime.devices import CPU

EXTENT = Extent(effort=0.25)
_MOST_ROWS, _FEWEST_COLUMNS = 64, 1 << 15
_PLAIN = np.ndarray, DeviceArray


def may_suit(keys: Any, values: Any) -> bool:
    return bool(
        values.shape[1] >= _FEWEST_COLUMNS
        and 0 < len(values) <= _MOST_ROWS
        and type(keys) in _PLAIN
        and type(values) in _PLAIN
    )


def _span(rows: Any) -> slice:
    return slice(int(rows[0]), int(rows[-1]) + 1) if len(rows) else slice(0)


def sums_and_counts(keys: Any, values: Any, dtype: DType, call: Call, groups: int) -> Any:
    """None if a key is bad, which the table reports; or if a GPU would read other groups' rows."""
    work = Workspace(call)
    codes = work.fetched(keys).astype(np.float64)  # which wraps no unsigned key
    if codes.min() < -1 or codes.max() >= groups:
        return None
    members = [np.flatnonzero(codes == group) for group in range(groups)]
    are_runs = [len(codes[_span(rows)]) == len(rows) for rows in members]
    if call.placement.gpu != CPU and not all(are_runs):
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
