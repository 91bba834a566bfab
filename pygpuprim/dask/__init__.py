"""Primitives of Dask arrays, with the same bits however the array is partitioned.

Each block gives an exact partial state, on the `device` of the worker that has it, and the states
are merged. Nothing is computed until Dask is asked to. `where` is a predicate or a mask.
"""

from __future__ import annotations

from typing import Any

import numpy as np

try:
    import dask.array as da

    from ._graph import Graph
except ImportError as error:
    raise ImportError("pygpuprim.dask needs Dask: pip install 'dask[array]>=2025.1'") from error

from .._base.dtypes import INT64, numeric
from .._containers import labels
from .._expr.filters import needs_no_mask
from .._ops import bin_edges
from .._ops.group_sum import check_labels, checked_groups, checked_operands, for_rows
from .._runtime.devices import Device
from . import _tasks
from ._operands import as_dask, as_dask_mask, blocks_of, checked_where, cut_like
from ._order import median, quantile, top_k
from ._reductions import max, mean, min, stats, std, sum, var

__all__ = [
    "group_sum",
    "histogram",
    "max",
    "mean",
    "median",
    "min",
    "quantile",
    "stats",
    "std",
    "sum",
    "top_k",
    "var",
]


def histogram(
    x: Any, bins: Any = 10, range: Any = None, *, where: Any = None, device: Device = None
) -> tuple[Any, Any]:
    """`pygpuprim.histogram`, as two Dask arrays. Without `range`, it reads `x` twice.

    >>> import dask.array as da
    >>> counts, edges = gp.dask.histogram(da.arange(10, chunks=3), 2)
    >>> counts.compute()
    array([5, 5])
    """
    labels.check_items(x, where, "x and where")
    labels.common_unit(labels.unit_of(x), labels.unit_of(bins), "x and bins")
    x, bins = as_dask(x, "x"), bin_edges.checked_bins(bins)
    where, dtype = checked_where(x, where, device), numeric(x.dtype, "histogram")
    range = bin_edges.checked_range(range)
    graph = Graph("histogram", x, bins, range, where, device)
    if not isinstance(bins, int):
        edges = da.from_array(bins, -1)
    elif range is not None:
        edges = da.from_array(bin_edges.even_edges([], dtype, bins, range), -1)
    else:
        range = graph.task(
            _tasks.found_range, graph.value(stats(x, where=where, device=device)), bins
        )
        found = graph.task(_tasks.even_edges, dtype, bins, range)
        edges = graph.as_block(found, (bins + 1,), bin_edges.even_edges([], dtype, 1, None).dtype)
    shared, (blocks, wheres) = (graph.value(bins), graph.value(range)), blocks_of(graph, x, where)
    parts = [
        graph.task(_tasks.histogram_of_block, block, *shared, own, device)
        for block, own in zip(blocks.flat, wheres.flat, strict=True)
    ]
    shape = (len(edges) - bool(len(edges)),)
    counts = graph.task(_tasks.finish, graph.tree(_tasks.merge, parts), "count", shape, INT64)
    return graph.as_block(counts, shape, INT64), edges


def group_sum(
    keys: Any,
    values: Any,
    num_groups: int | None = None,
    *,
    where: Any = None,
    device: Device = None,
) -> tuple[Any, Any]:
    """`pygpuprim.group_sum`, as two Dask arrays. Without `num_groups` their length is unknown.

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
        groups = graph.task(_tasks.count_groups, graph.value(stats(keys, device=device)))
    blocks, wheres = blocks_of(graph, rows, where)
    parts = [
        graph.task(_tasks.group_sum_of_block, own_keys, block, groups, own_where, device)
        for own_keys, block, own_where in zip(
            graph.blocks(keys), blocks.flat, wheres.flat, strict=True
        )
    ]
    merged = graph.tree(_tasks.merge, parts)
    sums, counts = (
        graph.task(_tasks.finish_groups, merged, op, row_shape, own)
        for op, own in (("sum", dtype), ("count", INT64))
    )
    return graph.as_block(sums, (length, *row_shape), dtype), graph.as_block(
        counts, (length, *row_shape), INT64
    )
