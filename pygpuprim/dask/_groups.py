"""Aggregates by key. Each block gives an exact table of its groups, and the tables are merged."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from .._base.docstrings import documented
from .._base.dtypes import INT64
from .._base.hints import ArrayInput
from .._base.pickling import publish
from .._containers.codes import coded, may_be_coded
from .._containers.families import family
from .._expr.filters import Where, needs_no_mask
from .._ops.group import partial
from .._ops.group.aggregate import By, Columns, check_paired, checked_entries, common_length
from .._ops.group.group_sum import (
    COUNTS,
    SUMS,
    check_labels,
    checked_groups,
    checked_operands,
    for_rows,
)
from .._ops.group.outputs import output_dtype
from .._ops.reduce import checked_ddof
from .._runtime.devices import Device, parse_device
from . import _group_tasks
from ._graph import Graph
from ._operands import as_dask, as_dask_mask, blocks_of, checked_where, cut_like
from ._reductions import stats

if TYPE_CHECKING:
    import dask.array as da
    from dask.delayed import Delayed


@documented
def group_sum(
    keys: ArrayInput,
    values: ArrayInput,
    num_groups: SupportsIndex | None = None,
    *,
    where: Where | None = None,
    device: Device = None,
) -> tuple[da.Array, da.Array]:
    """Sum and count Dask arrays by integer key, as `pygpuprim.group_sum` does.

    Parameters
    ----------
    $keys $values $num_groups $where.groups $device.dask

    Returns
    -------
    sums, counts : dask.array.Array
        A row for each group. Without `num_groups` their length is unknown until computed.

    Examples
    --------
    >>> import dask.array as da
    >>> values = da.arange(10, chunks=3)
    >>> sums, counts = gp.dask.group_sum(values % 2, values, 2)
    >>> sums.compute()
    array([20, 25])
    """
    check_labels(keys, values, where)
    keys, values = as_dask(keys, "keys"), as_dask(values, "values")
    dtype, row_shape = checked_operands(keys, values), values.shape[1:]
    rows = values.rechunk({1: -1}) if row_shape else values[:, None]
    if not needs_no_mask(where):
        where = for_rows(as_dask_mask(where), values)
    where, keys = checked_where(rows, where, device), cut_like(keys, rows.chunks[:1], "keys")
    length = np.nan if num_groups is None else checked_groups(num_groups, row_shape)
    graph = Graph("group_sum", keys, rows, row_shape, length, where, device)
    groups: Any = length
    if num_groups is None:
        groups = graph.task(_group_tasks.count_groups, graph.value(stats(keys, device=device)))
    blocks, wheres = blocks_of(graph, rows, where)
    parts = [
        graph.task(_group_tasks.group_sum_of_block, own_keys, block, groups, own_where, device)
        for own_keys, block, own_where in zip(
            graph.blocks(keys), blocks.flat, wheres.flat, strict=True
        )
    ]
    merged, shape = graph.tree(partial.merged, parts), (length, *row_shape)
    sums, counts = (
        graph.task(_group_tasks.finish_groups, merged, request, row_shape, own)
        for request, own in ((SUMS, dtype), (COUNTS, INT64))
    )
    return graph.as_block(sums, shape, dtype), graph.as_block(counts, shape, INT64)


def _column(data: Any, name: str, takes_text: bool) -> tuple[Any, Any]:
    """A Dask array; and its labels, if it has been coded here. Dask's own are coded by block."""
    if (
        takes_text
        and hasattr(data, "map_partitions")
        and may_be_coded(getattr(data, "dtype", None))
    ):
        return data.map_partitions(_group_tasks.as_objects, meta=np.empty(0, object)), None
    own = coded(data) if takes_text and family(type(data)) != "dask" else None
    return (as_dask(data, name), None) if own is None else (as_dask(own.codes, name), own.labels)


@documented
def aggregate(
    columns: Columns,
    by: By | None = None,
    *,
    where: ArrayInput | None = None,
    skipnan: bool = False,
    ddof: float = 0,
    device: Device = None,
) -> Delayed:
    """Aggregate Dask columns by key, as `pygpuprim.aggregate` does.

    A "median" brings its values, and their keys, to one worker.

    Parameters
    ----------
    $columns $by $where.rows $skipnan $ddof $device.dask

    Returns
    -------
    dask.delayed.Delayed
        Its ``compute()`` gives the dict of keys and aggregates.

    Examples
    --------
    >>> import dask.array as da
    >>> values = da.arange(10, chunks=3)
    >>> gp.dask.aggregate({"total": (values, "sum")}, by=values % 2 * 50).compute()
    {'key': array([ 0, 50]), 'total': array([20, 25])}
    """
    entries, keys = checked_entries(columns, by)
    check_paired(entries, keys, where)
    ddof = checked_ddof(ddof)
    if device is not None:
        parse_device(device)
    arrays, labels, places = dict[str, Any](), [], dict[Any, int]()

    def place(data: Any, name: str, takes_text: bool, is_shared: bool) -> int:
        same = (getattr(data, "name", 0) if hasattr(data, "numblocks") else id(data), takes_text)
        if not is_shared or same not in places:
            places[same] = len(arrays)
            arrays[name], own = _column(data, name, takes_text)
            labels.append(own)
        return places[same]

    of_keys = {name: place(data, f"the key {name!r}", True, False) for name, data in keys.items()}
    mask = None if where is None or where is True else as_dask_mask(where)
    if mask is not None and mask.ndim:
        place(mask, "where", False, False)
    narrow = len(arrays)
    of_values = {
        name: place(own.data, f"column {name!r}", own.op == "count", True)
        for name, own in entries.items()
        if own.op != "size"
    }
    common_length({name: own.shape for name, own in arrays.items()}, narrow)
    for name, number in of_values.items():
        output_dtype(entries[name].op, list(arrays.values())[number].dtype, name)
    cuts = max((own.chunks[0] for own in arrays.values()), key=len)
    each = [
        cut_like(own, (cuts, *((length,) for length in own.shape[1:])), name)
        for name, own in arrays.items()
    ]
    ops = {name: own.op for name, own in entries.items()}
    where = where if mask is None else len(keys) if mask.ndim else bool(mask)
    form = _group_tasks.Form(of_keys, of_values, ops, where, bool(skipnan), labels)  # type: ignore[arg-type]
    graph = Graph("aggregate", each, *form, list(keys), list(entries), ddof, device)
    shared = graph.value(form)
    parts = [
        graph.task(_group_tasks.aggregate_of_block, shared, device, *blocks)
        for blocks in zip(*(graph.blocks(own).flat for own in each), strict=True)
    ]
    merged = graph.tree(_group_tasks.merge_aggregates, parts)
    return graph.as_delayed(graph.task(_group_tasks.finish_aggregate, shared, merged, ddof))


publish("pygpuprim.dask", [aggregate, group_sum])
