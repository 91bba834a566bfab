from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from ... import _core
from ..._arrays.device_array import Input, as_input, broadcast
from ..._base.dtypes import INT64, DType, accumulated, canonical, numeric
from ..._base.layout import Shape
from ..._base.pickling import publish
from ..._containers.labels import check_rows, labels_of
from ..._dispatch.call import Call
from ..._dispatch.placement import Primitive
from ..._dispatch.progress import Progress
from ..._expr.expr import lazy
from ..._expr.filters import (
    EVERYTHING,
    Filter,
    as_filter,
    as_mask,
    as_one_mask,
    both,
    needs_no_mask,
    skipping_nulls,
)
from ..._runtime.devices import Device
from ..aggregate import Feed, accumulate
from ..reduce import total
from ..reduce_aggregate import Reduction
from .plan import ABSENT, MOST_OUTPUTS, Field, Plan, Recipe, as_rows
from .table import Groups, Request

_GROUP_SUM = Primitive("group_sum", needs_stream=True)

SUMS, COUNTS = Request(_core.GROUP_FIELD, 0), Request(_core.GROUP_FIELD, 1)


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


def _selection(values: Input, where: Any) -> tuple[Input, Any]:
    """The values, less their nulls; and a mask, if any, over the rows if it can be."""
    of_rows = None
    if not needs_no_mask(where):
        where = for_rows(as_mask(where, "where"), values)
        if where.shape[1:] in ((), (1,)):
            of_rows, where = broadcast(as_rows(where)[0], values.shape[:1]), None
    values, kept = skipping_nulls(values, as_filter(where, values))
    mask = as_one_mask(values, kept)
    return values, _both_masks(mask, of_rows)


def _both_masks(mask: Any, of_rows: Any) -> Any:
    if mask is None or of_rows is None:
        return of_rows if mask is None else mask
    return both(mask, lazy(of_rows[:, None] if mask.ndim > 1 else of_rows)._bare())


def gather(
    keys: Input,
    values: Input,
    num_groups: Any,
    where: Any,
    device: Device,
    stream: Any = None,
    progress: Progress = None,
    counts_items: bool = False,
) -> tuple[Call, Groups]:
    """The call, which has yet to end, and its table.

    That counts rows, unless it `counts_items` or they are selected one by one.
    """
    groups = None if num_groups is None else checked_groups(num_groups, values.shape[1:])
    rows, mask = _selection(values, where)
    keys, with_key = skipping_nulls(keys, EVERYTHING)
    mask = _both_masks(mask, with_key.mask)
    call = Call(_GROUP_SUM, (rows, keys, mask), None, device, stream, progress)
    if groups is None:
        greatest = -1
        if len(keys):
            call.expect(keys, *call.inputs)
            greatest = _greatest_key(call, keys, with_key)
        groups = checked_groups(groups_up_to(greatest), values.shape[1:])
    rows, columns = as_rows(rows)
    call.bytes_out = 2 * groups * columns * INT64.itemsize
    given = [keys, rows] if mask is None else [keys, rows, as_rows(mask)[0]]
    counts_items = counts_items or (mask is not None and mask.ndim > 1)
    recipe = _recipe(groups, keys.dtype, values.dtype, columns, counts_items)
    if not columns:
        return call, Groups(recipe).sealed(call)
    plan = Plan(recipe, given, (0,), ABSENT if mask is None else 2, columns > 1)
    return call, Groups.of(call, "group_sum", plan)


@functools.lru_cache(maxsize=64)
def _recipe(groups: int, keys: DType, values: DType, columns: int, counts_items: bool) -> Recipe:
    total = Field(_core.TOTAL, canonical(values), columns=columns, values=1)
    tally = Field(_core.TALLY, columns=columns, values=1) if counts_items else Field(_core.TALLY)
    return Recipe(groups, (canonical(keys),), (total, tally))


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
    call, groups = gather(keys, values, num_groups, where, device, stream, progress)
    shape = groups.count, *values.shape[1:]
    sums = groups.finish(call, SUMS, call.new(shape, dtype))
    return call.end((sums, groups.finish(call, COUNTS, call.new(shape, INT64))))


publish("pygpuprim", [group_sum])
