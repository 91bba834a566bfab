from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any, SupportsIndex, TypeVar

import numpy as np

from ... import _core
from ..._arrays.device_array import Array, Input, as_input, broadcast
from ..._arrays.operators import Derived
from ..._base import typed
from ..._base.docstrings import documented
from ..._base.dtypes import INT64, DType, accumulated, canonical, numeric
from ..._base.hints import ArrayInput, StreamLike
from ..._base.layout import Shape
from ..._base.pickling import publish
from ..._containers.labels import check_rows, labels_of
from ..._dispatch.call import Call
from ..._dispatch.estimate import Cost
from ..._dispatch.placement import Primitive
from ..._dispatch.progress import Progress
from ..._expr.expr import lazy
from ..._expr.filters import (
    EVERYTHING,
    Filter,
    Where,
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
from . import effort, wide_rows
from .plan import ABSENT, MOST_OUTPUTS, Field, Plan, Recipe, as_rows
from .table import Groups, Request

_GROUP_SUM = Primitive(
    "group_sum", Cost(core_ns=1.7, gpu_call_ns=70e3, call_ns=30e3), needs_stream=True
)

SUMS, COUNTS = Request(_core.GROUP_FIELD, 0), Request(_core.GROUP_FIELD, 1)

_Result = TypeVar("_Result")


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
    return _within_limit(operator.index(num_groups), row_shape[0] if row_shape else 1)


def _within_limit(groups: int, columns: int) -> int:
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
    finish: Callable[[Call, Groups], _Result],
    keys: Input,
    values: Input,
    num_groups: Any,
    where: Any,
    device: Device,
    stream: Any = None,
    progress: Progress = None,
    counts_items: bool = False,
    without_table: Callable[[Call, int], _Result | None] | None = None,
) -> _Result:
    """A whole call. `finish` is given it, and its table.

    That counts rows, unless it `counts_items` or they are selected one by one. `without_table` is
    first given the call and the number of groups, and may return the result itself.
    """
    groups = None if num_groups is None else checked_groups(num_groups, values.shape[1:])
    rows, mask, with_key = values, None, EVERYTHING
    if where is not None or isinstance(keys, Derived) or isinstance(values, Derived):
        rows, mask = _selection(values, where)
        keys, with_key = skipping_nulls(keys, EVERYTHING)
        mask = _both_masks(mask, with_key.mask)
    call = Call(
        _GROUP_SUM,
        (rows, keys, mask),
        None,
        device,
        stream,
        progress,
        wide_rows.extent_of(values, groups or 0)
        if without_table
        else effort.of_groups(groups or 0),
    )
    rows, columns = as_rows(rows)
    given = [keys, rows] if mask is None else [keys, rows, as_rows(mask)[0]]
    counts_items = counts_items or (mask is not None and mask.ndim > 1)

    def compute(call: Call, groups: int | None) -> _Result:
        if groups is None:
            greatest = -1
            if len(keys):
                call.expect(keys, *call.inputs)
                greatest = _greatest_key(call, keys, with_key)
            groups = _within_limit(groups_up_to(greatest), columns)
        call.bytes_out = 2 * groups * columns * INT64.itemsize
        if without_table and (result := without_table(call, groups)) is not None:
            return result
        recipe = _recipe(groups, keys.dtype, values.dtype, columns, counts_items)
        if not columns:
            return finish(call, Groups(recipe).sealed(call))
        plan = Plan(recipe, given, (0,), ABSENT if mask is None else 2, columns > 1)
        return finish(call, Groups.of(call, "group_sum", plan))

    return call.end(call.run(compute, groups))


@functools.lru_cache(maxsize=64)
def _recipe(groups: int, keys: DType, values: DType, columns: int, counts_items: bool) -> Recipe:
    total = Field(_core.TOTAL, canonical(values), columns=columns, values=1)
    tally = Field(_core.TALLY, columns=columns, values=1) if counts_items else Field(_core.TALLY)
    return Recipe(groups, (canonical(keys),), (total, tally))


@typed.GroupSum
@documented
def group_sum(
    keys: ArrayInput,
    values: ArrayInput,
    num_groups: SupportsIndex | None = None,
    *,
    where: Where | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> tuple[Array, Array]:
    """Sum and count the values or rows that have each integer key.

    Parameters
    ----------
    $keys $values $num_groups $where.groups $device $stream $progress

    Returns
    -------
    sums : numpy.ndarray or DeviceArray
        The correctly rounded sums, of shape ``(num_groups, *values.shape[1:])``.
    counts : numpy.ndarray or DeviceArray
        How many values each sum has. Both results are on the GPU if any operand is.

    Raises
    ------
    ValueError
        If a selected row's key is out of range.

    See Also
    --------
    aggregate : Other aggregates, and keys of any kind.

    Examples
    --------
    >>> gp.group_sum([0, 2, 0, -1], [1.5, 2.0, 3.0, 9.0])
    (array([4.5, 0. , 2. ]), array([2, 0, 1]))
    """
    if not (type(keys) is type(values) is np.ndarray):
        check_labels(keys, values, where)
        keys, values = as_input(keys, "keys"), as_input(values, "values")
    dtype = checked_operands(keys, values)

    def finish(call: Call, groups: Groups) -> tuple[Any, Any]:
        shape = groups.count, *values.shape[1:]
        sums = groups.finish(call, SUMS, call.new(shape, dtype))
        return sums, groups.finish(call, COUNTS, call.new(shape, INT64))

    by_rows = None
    if values.ndim > 1 and where is progress is None and wide_rows.may_suit(keys, values):
        by_rows = functools.partial(wide_rows.sums_and_counts, keys, values, dtype)
    return gather(finish, keys, values, num_groups, where, device, stream, progress, False, by_rows)


publish("pygpuprim", [group_sum])
