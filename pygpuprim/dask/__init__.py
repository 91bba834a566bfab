"""Reductions of Dask arrays whose sums have the same bits however the array is partitioned.

Each block gives an exact partial state, on the `device` of the worker that has it, and the states
are merged. Nothing is computed until Dask is asked to. `where` is a predicate or a mask.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

try:
    import dask.array as da
    from dask import delayed

    from ._graph import Graph
except ImportError as error:
    raise ImportError("pygpuprim.dask needs Dask: pip install 'dask[array]>=2025.1'") from error

from .._arrays.device_array import DeviceArray, as_array
from .._base.axes import normalize_axes
from .._base.dtypes import BOOL, INT64, DType, numeric
from .._dispatch.placement import ON_CPU
from .._dispatch.results import on_host
from .._expr.predicates import FORMS
from .._expr.selection import needs_no_mask, refuse_function
from .._ops import bin_edges, group_table
from .._ops import group_sum as _group_sum
from .._ops import histogram as _histogram
from .._ops import reduce as _reduce
from .._ops import stats as _stats
from .._runtime.devices import parse_device

__all__ = ["group_sum", "histogram", "mean", "stats", "sum"]


def _as_dask(data: Any, name: str) -> Any:
    if hasattr(data, "to_dask_array"):
        return data.to_dask_array()
    return data if isinstance(data, da.Array) else da.asarray(as_array(data, name))


def _cut_like(array: Any, chunks: tuple[tuple[Any, ...], ...], name: str) -> Any:
    """Where lengths are unknown, the blocks are taken to match if their numbers do."""
    shape = tuple(math.fsum(lengths) for lengths in chunks)
    if not np.isnan([*shape, *array.shape]).any():
        return da.broadcast_to(array, tuple(map(int, shape))).rechunk(chunks)
    if array.numblocks != tuple(map(len, chunks)):
        raise ValueError(
            f"{name} is cut into other blocks; call compute_chunk_sizes() on the arrays"
        )
    return array


def _checked(x: Any, where: Any, device: str | None) -> Any:
    """`where`, and if it is a mask, as a Dask array that is cut like `x`."""
    numeric(x.dtype, "pygpuprim.dask")
    if device is not None:
        parse_device(device)
    return where if needs_no_mask(where) else _cut_like(_as_mask(where), x.chunks, "where")


def _as_mask(where: Any) -> Any:
    refuse_function(where, "where")
    mask = _as_dask(where, "where")
    if mask.dtype != BOOL:
        raise TypeError(f"where has dtype {mask.dtype}; it must be {FORMS}")
    return mask


def _blocks(graph: Graph, x: Any, where: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Those of x, and the checked `where` for each."""
    wheres = np.full(x.numblocks, where, object) if needs_no_mask(where) else graph.blocks(where)
    return graph.blocks(x), wheres


def _to_numpy(result: Any) -> Any:
    return result.to_numpy() if isinstance(result, DeviceArray) else np.asarray(result)


def _block_stats(block: Any, axes: tuple[int, ...], where: Any, device: str | None) -> Any:
    return _stats.stats(block, axes, where=where, device=device)


def _merge_stats(parts: list[_stats.Stats]) -> _stats.Stats:
    return functools.reduce(_stats.Stats.merge, parts)


def _axes(axis: Any, ndim: int) -> tuple[int, ...]:
    return tuple(range(ndim)) if axis is None else normalize_axes(axis, ndim)


def _by_output(
    graph: Graph, x: Any, axes: tuple[int, ...], where: Any, make: Callable[[list[Any]], Any]
) -> NDArray[Any]:
    """A grid, over the kept axes, of make(pairs of block and where)."""
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    blocks, wheres = (grid.transpose(*kept, *axes) for grid in _blocks(graph, x, where))
    made = np.empty(blocks.shape[: len(kept)], object)
    for index in np.ndindex(made.shape):
        own = (*index, ...)
        made[index] = make(list(zip(blocks[own].flat, wheres[own].flat, strict=True)))
    return made


def _merged_stats(graph: Graph, axes: tuple[int, ...], device: str | None, pairs: list[Any]) -> Any:
    parts = [graph.task(_block_stats, block, axes, where, device) for block, where in pairs]
    return graph.tree(_merge_stats, parts)


def _joined(graph: Graph, grid: NDArray[Any], axis: int = 0) -> Any:
    if not grid.ndim:
        return grid[()]
    parts = [_joined(graph, grid[i, ...], axis + 1) for i in range(len(grid))]
    return graph.task(_stats.concatenated, parts, axis)


def stats(x: Any, axis: Any = None, *, where: Any = None, device: str | None = None) -> Any:
    """`pygpuprim.stats`, as a `dask.delayed` whose `compute()` gives the `Stats`.

    >>> import dask.array as da
    >>> print(gp.dask.stats(da.arange(10, chunks=3)).compute().max)
    9
    """
    x = _as_dask(x, "x")
    axes, where = _axes(axis, x.ndim), _checked(x, where, device)
    graph = Graph("stats", x, axes, where, device)
    grid = _by_output(graph, x, axes, where, functools.partial(_merged_stats, graph, axes, device))
    return graph.as_delayed(_joined(graph, grid))


def _reduce_block(op: str, x: Any, axes: Any, dtype: DType, where: Any, device: str | None) -> Any:
    return _to_numpy(_reduce.reduce(op, x, axes, dtype, False, where, None, device, None, None))


def _reduced(
    op: str, x: Any, axis: Any, dtype: Any, keepdims: bool, where: Any, device: str | None
) -> Any:
    x = _as_dask(x, "x")
    axes, result = _axes(axis, x.ndim), _reduce.result_dtype(op, x.dtype, dtype)
    where = _checked(x, where, device)
    graph = Graph(op, x, axes, result, where, device)
    chunks = tuple(lengths for axis, lengths in enumerate(x.chunks) if axis not in axes)

    def make(pairs: list[Any]) -> Any:
        if len(pairs) == 1:
            value = graph.task(_reduce_block, op, pairs[0][0], axes, result, pairs[0][1], device)
        else:
            merged = _merged_stats(graph, axes, device, pairs)
            value = graph.task(_stats.finished, merged, op, None, result)
        return value if chunks else graph.task(operator.getitem, value, ())

    reduced = graph.as_array(_by_output(graph, x, axes, where, make), chunks, result)
    if keepdims and axes:
        return reduced[tuple(None if axis in axes else slice(None) for axis in range(x.ndim))]
    return reduced


def sum(
    x: Any,
    axis: Any = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    device: str | None = None,
) -> Any:
    """`pygpuprim.sum`, as a Dask array.

    >>> import dask.array as da
    >>> print(gp.dask.sum(da.from_array(np.array([1e100, 1, -1e100]), chunks=2)).compute())
    1.0
    """
    return _reduced("sum", x, axis, dtype, keepdims, where, device)


def mean(
    x: Any,
    axis: Any = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    device: str | None = None,
) -> Any:
    """`pygpuprim.mean`, as a Dask array.

    >>> import dask.array as da
    >>> print(gp.dask.mean(da.arange(10, chunks=3), where=gp.gt(4)).compute())
    7.0
    """
    return _reduced("mean", x, axis, dtype, keepdims, where, device)


def _found_range(found: _stats.Stats, count: int) -> Any:
    extremes = _histogram.extremes(found)
    bin_edges.even_edges(extremes, found.dtype, count, None)  # refuses what is not finite
    return tuple(np.array(extremes, "u1" if found.dtype == BOOL else found.dtype)) or None


def _count_block(x: Any, bins: Any, range: Any, where: Any, device: str | None) -> Any:
    return _to_numpy(_histogram.histogram(x, bins, range, where=where, device=device)[0])


def _add_counts(parts: list[Any]) -> Any:
    return _reduce_block("sum", np.stack(parts), 0, INT64, None, "cpu")


def histogram(
    x: Any, bins: Any = 10, range: Any = None, *, where: Any = None, device: str | None = None
) -> tuple[Any, Any]:
    """`pygpuprim.histogram`, as two Dask arrays. Without `range`, it reads `x` twice.

    >>> import dask.array as da
    >>> counts, edges = gp.dask.histogram(da.arange(10, chunks=3), 2)
    >>> counts.compute()
    array([5, 5])
    """
    x, bins = _as_dask(x, "x"), bin_edges.checked_bins(bins)
    where, dtype = _checked(x, where, device), numeric(x.dtype, "histogram")
    range = bin_edges.checked_range(range)
    if not isinstance(bins, int):
        edges = da.from_array(bins, -1)
    elif range is not None:
        edges = da.from_array(bin_edges.even_edges([], dtype, bins, range), -1)
    else:
        range = delayed(_found_range, pure=True)(stats(x, where=where, device=device), bins)
        found = delayed(bin_edges.even_edges, pure=True)([], dtype, bins, range)
        edges = da.from_delayed(found, (bins + 1,), bin_edges.even_edges([], dtype, 1, None).dtype)
    graph = Graph("histogram", x, bins, range, where, device)
    shared, (blocks, wheres) = (graph.value(bins), graph.value(range)), _blocks(graph, x, where)
    parts = [
        graph.task(_count_block, block, *shared, own, device)
        for block, own in zip(blocks.flat, wheres.flat, strict=True)
    ]
    counts = graph.as_delayed(graph.tree(_add_counts, parts))
    return da.from_delayed(counts, (max(len(edges) - 1, 0),), INT64), edges


def _count_groups(keys: _stats.Stats) -> int:
    return _group_sum.groups_up_to(keys.max if keys.count else -1)


def _group_sum_block(keys: Any, values: Any, groups: int, where: Any, device: str | None) -> Any:
    keys, values = as_array(keys, "keys"), as_array(values, "values")
    _group_sum.checked_operands(keys, values)  # their lengths may have been unknown
    placement, table = _group_sum.accumulate(keys, values, groups, where, device)
    return table._replace(words=on_host(placement, table.words))


def _group_sum_finish(
    table: group_table.GroupTable, row_shape: tuple[int, ...], dtype: DType
) -> Any:
    return group_table.finished(ON_CPU, table, (table.groups, *row_shape), dtype)


def group_sum(
    keys: Any,
    values: Any,
    num_groups: int | None = None,
    *,
    where: Any = None,
    device: str | None = None,
) -> tuple[Any, Any]:
    """`pygpuprim.group_sum`, as two Dask arrays. Without `num_groups` their length is unknown.

    >>> import dask.array as da
    >>> values = da.arange(10, chunks=3)
    >>> sums, counts = gp.dask.group_sum(values % 2, values, 2)
    >>> sums.compute()
    array([20, 25])
    """
    keys, values = _as_dask(keys, "keys"), _as_dask(values, "values")
    dtype, row_shape = _group_sum.checked_operands(keys, values), values.shape[1:]
    rows = values.rechunk({1: -1}) if row_shape else values[:, None]
    if not needs_no_mask(where):
        where = _group_sum.for_rows(_as_mask(where), values)
    where, keys = _checked(rows, where, device), _cut_like(keys, rows.chunks[:1], "keys")
    if num_groups is None:
        groups, length = delayed(_count_groups, pure=True)(stats(keys, device=device)), np.nan
    else:
        groups = length = _group_sum.checked_groups(num_groups, row_shape)
    graph = Graph("group_sum", keys, rows, row_shape, groups, where, device)
    groups, (blocks, wheres) = graph.value(groups), _blocks(graph, rows, where)
    tables = [
        graph.task(_group_sum_block, own_keys, block, groups, own_where, device)
        for own_keys, block, own_where in zip(
            graph.blocks(keys), blocks.flat, wheres.flat, strict=True
        )
    ]
    merged = graph.tree(group_table.merged, tables)
    both = graph.as_delayed(graph.task(_group_sum_finish, merged, row_shape, dtype))
    shape = length, *row_shape
    return da.from_delayed(both[0], shape, dtype), da.from_delayed(both[1], shape, INT64)
