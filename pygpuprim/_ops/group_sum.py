from __future__ import annotations

import operator
from typing import Any

import numpy as np

from .. import _core
from .._arrays.device_array import Input, as_input, broadcast
from .._base.dtypes import INT64, DType, accumulated, canonical, numeric
from .._base.layout import Shape
from .._containers.labels import check_rows, labels_of
from .._dispatch.call import Call
from .._dispatch.placement import Primitive
from .._dispatch.progress import Progress
from .._expr.filters import (
    EVERYTHING,
    Filter,
    as_filter,
    as_mask,
    both,
    needs_no_mask,
    skipping_nulls,
)
from .._runtime.devices import Device
from .aggregate import Aggregate, Feed, accumulate
from .reduce import total
from .reduce_aggregate import Reduction

_GROUP_SUM = Primitive("group_sum", needs_stream=True)

MOST_OUTPUTS = 2**31 - 1


class GroupSum(Aggregate):
    """Exact sums, and counts, of `groups` rows of `columns`. It lies where it is first fed."""

    def __init__(self, dtype: DType, groups: int, columns: int) -> None:
        self._handle = _core.group_sum_aggregate(dtype, groups, columns)
        self._recipe = dtype, groups, columns
        self.groups = groups


def _differ(length: float, other: float) -> bool:
    """Not where Dask gives NaN, for a length that is unknown."""
    return abs(length - other) > 0


def checked_operands(keys: Any, values: Any) -> DType:
    """The dtype of the sums. The two need only have a dtype and a shape."""
    if keys.dtype.kind not in "biu" and keys.shape != (0,):
        raise TypeError(
            f"keys must be integers, not {keys.dtype}; for a pandas column, pass the .cat.codes of "
            "its categories"
        )
    if len(keys.shape) != 1 or len(values.shape) not in (1, 2):
        raise ValueError(
            f"keys must have one axis and values one or two, not {keys.shape} and {values.shape}"
        )
    if _differ(keys.shape[0], values.shape[0]):
        raise ValueError(f"there are {keys.shape[0]} keys for {values.shape[0]} rows of values")
    return accumulated(numeric(values.dtype, "group_sum"), "sum", None)


def check_labels(keys: Any, values: Any, where: Any) -> None:
    check_rows(keys, values, "keys and values")
    check_rows(values if labels_of(values) else keys, where, "the rows and where")


def for_rows(mask: Any, values: Any) -> Any:
    """A mask that broadcasts to the values as a table."""
    wanted = values.shape[: len(mask.shape)]
    if len(mask.shape) > len(wanted) or any(
        own != 1 and _differ(own, length) for own, length in zip(mask.shape, wanted, strict=True)
    ):
        raise ValueError(f"where has shape {mask.shape}, but values has shape {values.shape}")
    return mask[:, None] if len(mask.shape) == 1 else mask


def groups_up_to(greatest_key: Any) -> int:
    return max(int(greatest_key) + 1, 0)


def checked_groups(num_groups: Any, row_shape: Shape) -> int:
    is_scalar = hasattr(num_groups, "__index__") and not getattr(num_groups, "shape", None)
    if isinstance(num_groups, bool) or not is_scalar:
        raise TypeError(f"num_groups must be an integer, not {num_groups!r}")
    groups, columns = operator.index(num_groups), row_shape[0] if row_shape else 1
    if groups < 0:
        raise ValueError(f"num_groups must not be negative, but is {groups}")
    if max(groups, 1) * max(columns, 1) > MOST_OUTPUTS:
        raise ValueError(
            f"{groups} groups of {columns} columns pass the limit of {MOST_OUTPUTS} sums; "
            "number the keys from 0, as pandas.factorize does"
        )
    return groups


def _greatest_key(call: Call, keys: Input, kept: Filter) -> Any:
    if kept.mask is None:
        return total(call, "max", keys, canonical(keys.dtype))
    found = Reduction("stats", canonical(keys.dtype), (), None, _core.SUMS_IGNORED)
    accumulate(call, "stats", [Feed(found, keys, kept)])
    return found.result("max") if found.result("count") else -1


def gather(
    keys: Input,
    values: Input,
    num_groups: Any,
    where: Any,
    device: Device,
    stream: Any = None,
    progress: Progress = None,
) -> tuple[Call, GroupSum]:
    """The call, which has yet to end, and its state."""
    groups = None if num_groups is None else checked_groups(num_groups, values.shape[1:])
    rows = values if values.ndim == 2 else values[:, None]
    if not needs_no_mask(where):
        where = for_rows(as_mask(where, "where"), values)
    rows, kept = skipping_nulls(rows, as_filter(where, rows))
    keys, with_key = skipping_nulls(keys, EVERYTHING)
    if with_key.mask is not None:
        kept = Filter(both(kept.mask, broadcast(with_key.mask[:, None], rows.shape)), kept.ranges)
    call = Call(_GROUP_SUM, (rows, keys, kept.mask), None, device, stream, progress)
    if groups is None:
        greatest = -1
        if len(keys):
            call.expect(keys, *call.inputs)
            greatest = _greatest_key(call, keys, with_key)
        groups = checked_groups(groups_up_to(greatest), values.shape[1:])
    state = GroupSum(canonical(values.dtype), groups, rows.shape[1])
    accumulate(call, "group_sum", [Feed(state, rows, kept, keys)])
    call.bytes_out = 2 * groups * rows.shape[1] * INT64.itemsize
    return call, state


def group_sum(
    keys: Any,
    values: Any,
    num_groups: int | None = None,
    *,
    where: Any = None,
    device: Device = None,
    stream: Any = None,
    progress: Progress = None,
) -> tuple[Any, Any]:
    """The correctly rounded sum, and the count, of the values or rows that have each key.

    Keys run from 0 to `num_groups - 1`, by default to the greatest; -1 is skipped. In `where`, a
    predicate tests each value, and a mask with one axis selects rows.

    >>> gp.group_sum([0, 2, 0, -1], [1.5, 2.0, 3.0, 9.0])
    (array([4.5, 0. , 2. ]), array([2, 0, 1]))
    """
    if not (type(keys) is type(values) is np.ndarray):
        check_labels(keys, values, where)
        keys, values = as_input(keys, "keys"), as_input(values, "values")
    dtype = checked_operands(keys, values)
    call, state = gather(keys, values, num_groups, where, device, stream, progress)
    shape = state.groups, *values.shape[1:]
    sums = state.finish(call, "sum", call.new(shape, dtype))
    return call.end((sums, state.finish(call, "count", call.new(shape, INT64))))
