"""What runs on the workers for aggregates by key."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._arrays.device_array import as_input
from .._arrays.memory import to_numpy
from .._base.dtypes import DType
from .._base.layout import Shape
from .._dispatch.call import Call
from .._expr.expr import as_expr
from .._ops import histogram
from .._ops.group import effort, group_sum, partial, weighted
from .._ops.group.aggregate import AGGREGATE, Entry, Query, Report
from .._ops.group.keys import Key, as_key, of_codes
from .._ops.group.outputs import Output, Values
from .._ops.group.partial import Partial
from .._ops.group.plan import Planner
from .._ops.group.table import Groups, Request
from .._ops.stats import Stats
from .._runtime.devices import Device

_CODE = np.dtype("i4")  # the same in every block, however few labels it has


def count_groups(keys: Stats) -> int:
    return group_sum.groups_up_to(keys.max if keys.count else -1)


def group_sum_of_block(keys: Any, values: Any, count: int, where: Any, device: Device) -> Partial:
    keys, values = as_input(keys, "keys"), as_input(values, "values")
    group_sum.checked_operands(keys, values)  # their lengths may have been unknown
    saved = functools.partial(partial.saved, rows=len(keys))
    return group_sum.gather(saved, keys, values, count, where, device, counts_items=True)


def finish_groups(own: Partial, request: Request, row_shape: Shape, dtype: DType) -> Any:
    groups = partial.restored([own])
    return groups.finish(None, request, np.empty((groups.count, *row_shape), dtype))


def with_nulls_of(x: Any, other: Any) -> Any:
    return np.ma.masked_where(other.mask, x) if np.ma.is_masked(other) else x


def weighted_of_block(
    x: Any, bins: Any, range: Any, where: Any, device: Device, weights: Any
) -> Any:
    def saved(call: Call, groups: Groups, _: object) -> Partial:
        return partial.saved(call, groups, x.size)

    return histogram.gather(saved, x, bins, range, where, device, weights=weights)


def finish_weighted(own: Partial, edges: int) -> Any:
    return weighted.finished(None, partial.restored([own]), edges, np.empty)


def as_objects(partition: Any) -> Any:
    """What stands for a column of strings or categories in a Dask array."""
    return partition.to_numpy() if partition.dtype == object else partition.array


class Form(NamedTuple):
    """Of an `aggregate`. It numbers the columns, of which a task gets a block each."""

    keys: dict[Any, int]
    values: dict[Any, int]
    ops: dict[Any, str]
    where: int | bool | None
    skipnan: bool
    labels: list[NDArray[Any] | None]  # of each column that is codes already


class Rows(NamedTuple):
    """Those that a block selects, for the medians."""

    keys: list[NDArray[Any]]
    medians: dict[Any, Values]


class Aggregates(NamedTuple):
    table: Partial
    labels: list[NDArray[Any] | None]  # of each key that has been coded by block
    outputs: dict[Any, Output]
    rows: list[Rows]


def _key(block: Any, labels: Any, name: str) -> Key:
    key = as_key(block, name) if labels is None else of_codes(block, labels, name)
    return key if key.labels is None else key._replace(items=as_expr(key.items, name).astype(_CODE))


def _selected_rows(query: Query) -> Rows:
    plan = query.plan
    taken = slice(None) if plan.mask < 0 else to_numpy(plan.columns[plan.mask])
    keys = [
        to_numpy(plan.columns[place]).astype(dtype, copy=False)[taken]
        for place, dtype in zip(plan.keys, plan.recipe.key_dtypes, strict=True)
    ]
    medians = {
        name: Values(to_numpy(items)[taken], None if valid is None else to_numpy(valid)[taken])
        for name, (items, valid) in query.medians.items()
    }
    return Rows(keys, medians)


def aggregate_of_block(form: Form, device: Device, *blocks: Any) -> Aggregates:
    keys = {
        name: _key(blocks[place], form.labels[place], f"the key {name!r}")
        for name, place in form.keys.items()
    }
    columns = [
        block if labels is None else of_codes(block, labels, "a column").items
        for block, labels in zip(blocks, form.labels, strict=True)
    ]
    entries = {
        name: Entry(op, columns[form.values[name]] if name in form.values else None)
        for name, op in form.ops.items()
    }
    where = blocks[form.where] if type(form.where) is int else form.where
    query = Query(entries, keys, where, form.skipnan, form.values)
    call = Call(
        AGGREGATE, tuple(query.plan.columns), None, device, None, None, effort.of_plan(query.plan)
    )
    table = call.run(
        lambda call: partial.saved(call, Groups.of(call, "aggregate", query.plan), query.rows)
    )
    rows = [_selected_rows(query)] if query.medians else []
    labels = [key.labels if form.labels[i] is None else None for i, key in enumerate(keys.values())]
    return call.end(Aggregates(table, labels, query.outputs, rows))


def _with_labels(part: Aggregates, number: int, labels: NDArray[Any]) -> Aggregates:
    """`labels` are sorted, and include those that the part has for that key."""
    codes = np.searchsorted(labels, part.labels[number]).astype(_CODE)  # type: ignore[arg-type]

    def recoded(keys: list[Any]) -> list[Any]:
        return [*keys[:number], codes[keys[number]], *keys[number + 1 :]]

    return part._replace(
        table=dataclasses.replace(part.table, keys=recoded(part.table.keys)),
        rows=[own._replace(keys=recoded(own.keys)) for own in part.rows],
    )


def merge_aggregates(*parts: Aggregates) -> Aggregates:
    """Categories that differ between blocks have no order, so they are sorted, as strings are."""
    labels = list(parts[0].labels)
    for number, first in enumerate(labels):
        each: list[Any] = [part.labels[number] for part in parts]
        if first is not None and not all(np.array_equal(first, own) for own in each):
            labels[number] = joint = np.unique(np.concatenate([own for own in each if len(own)]))
            parts = tuple(_with_labels(part, number, joint) for part in parts)
    table = partial.merged(*(part.table for part in parts))
    return Aggregates(table, labels, parts[0].outputs, [own for part in parts for own in part.rows])


def _joined(each: list[Values]) -> Values:
    items: list[Any] = [own.items for own in each]
    if all(own.valid is None for own in each):
        return Values(np.concatenate(items), None)
    valids: Any = [np.ones(a.shape, bool) if valid is None else valid for a, valid in each]
    return Values(np.concatenate(items), np.concatenate(valids))


def finish_aggregate(form: Form, whole: Aggregates, ddof: float) -> dict[Any, Any]:
    labels = {
        name: own if form.labels[place] is None else form.labels[place]
        for (name, place), own in zip(form.keys.items(), whole.labels, strict=True)
    }
    medians, plan = {}, None
    if rows := whole.rows:
        medians = {name: _joined([own.medians[name] for own in rows]) for name in rows[0].medians}
        keys = map(np.concatenate, zip(*(own.keys for own in rows), strict=True))
        plan = Planner(keys, None).plan()
    call = Call(AGGREGATE, (None,), None, "cpu", None, None)
    groups = partial.restored([whole.table])
    return Report(groups, labels, whole.outputs, medians, plan).results(call, ddof)
