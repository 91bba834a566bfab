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

    from ._graph import Graph
except ImportError as error:
    raise ImportError("pygpuprim.dask needs Dask: pip install 'dask[array]>=2025.1'") from error

from .._arrays.device_array import DeviceArray, as_column
from .._arrays.operators import Derived
from .._base.axes import normalize_axes
from .._base.dtypes import BOOL, INT64, numeric
from .._containers import labels
from .._containers.reading import unwrapped
from .._expr.filters import needs_no_mask, refuse_function
from .._expr.predicates import FORMS
from .._ops import bin_edges
from .._ops.group_sum import check_labels, checked_groups, checked_operands, for_rows
from .._ops.reduce import result_dtype
from .._ops.stats import as_stats
from .._runtime.devices import Device, parse_device
from . import _tasks

__all__ = ["group_sum", "histogram", "mean", "stats", "sum"]


def _as_dask(data: Any, name: str) -> Any:
    if hasattr(data, "to_dask_array"):
        first, *others = {*data.dtypes} if data.ndim > 1 else [data.dtype]
        if isinstance(first, np.dtype) and not others:
            return data.to_dask_array()
        # Dask's own conversion would turn nulls into NaN, and bools beside numbers into objects.
        return data.map_partitions(_tasks.with_mask, meta=_tasks.with_mask(data._meta))
    data = unwrapped(data)
    if isinstance(data, da.Array):
        return data
    if isinstance(data, Derived):
        raise TypeError(f"{name} must be an array, not an Expr; pass gp.evaluate({name})")
    column = as_column(data, name)
    if isinstance(column, DeviceArray) or column.is_plain:
        return da.asarray(column if isinstance(column, DeviceArray) else column.values)
    grain = getattr(getattr(column.values, "source", None), "grain", None)
    blocks = _tasks.Blocks(data, name)
    chunks = da.core.normalize_chunks(
        "auto", blocks.shape, dtype=blocks.dtype, previous_chunks=grain
    )
    meta = np.empty((0,) * blocks.ndim, blocks.dtype)
    return da.from_array(blocks, chunks, name=False, asarray=False, fancy=False, meta=meta)


def _cut_like(array: Any, chunks: tuple[tuple[Any, ...], ...], name: str) -> Any:
    """Cut so that its blocks broadcast to those.

    Where lengths are unknown, the blocks are taken to match if their numbers do.
    """
    shape = tuple(math.fsum(lengths) for lengths in chunks)
    if np.isnan([*shape, *array.shape]).any():
        if array.numblocks != tuple(map(len, chunks)):
            raise ValueError(
                f"{name} is cut into other blocks; call compute_chunk_sizes() on the arrays"
            )
        return array
    whole, added = tuple(map(int, shape)), len(shape) - array.ndim
    if added < 0 or any(
        own not in (1, n) for own, n in zip(array.shape, whole[added:], strict=True)
    ):
        raise ValueError(f"{name} has shape {array.shape}, which does not broadcast to {whole}")
    cuts = zip(array.shape, whole[added:], chunks[added:], strict=True)
    wanted = tuple(lengths if own == n else (1,) for own, n, lengths in cuts)
    if not array.size:  # Dask does not cut these again
        return da.zeros(array.shape, dtype=array.dtype, chunks=wanted)
    return array.rechunk(wanted) if array.ndim else array


def _checked(x: Any, where: Any, device: Device) -> Any:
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
    wheres = np.full((), where, object) if needs_no_mask(where) else graph.blocks(where)
    return graph.blocks(x), np.broadcast_to(wheres, x.numblocks)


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


def _merged(
    graph: Graph, op: str, axes: tuple[int, ...], dtype: Any, device: Device, pairs: list[Any]
) -> Any:
    parts = [
        graph.task(_tasks.reduction_of_block, op, block, axes, dtype, where, device)
        for block, where in pairs
    ]
    return graph.tree(_tasks.merge, parts)


def _joined(graph: Graph, grid: NDArray[Any], axis: int = 0) -> Any:
    if not grid.ndim:
        return grid[()]
    parts = [_joined(graph, grid[i, ...], axis + 1) for i in range(len(grid))]
    return graph.task(_tasks.join, axis, *parts)


def stats(x: Any, axis: Any = None, *, where: Any = None, device: Device = None) -> Any:
    """`pygpuprim.stats`, as a `dask.delayed` whose `compute()` gives the `Stats`.

    >>> import dask.array as da
    >>> print(gp.dask.stats(da.arange(10, chunks=3)).compute().max)
    9
    """
    labels.check_items(x, where, "x and where")
    x = _as_dask(x, "x")
    axes, where = _axes(axis, x.ndim), _checked(x, where, device)
    graph = Graph("stats", x, axes, where, device)
    make = functools.partial(_merged, graph, "stats", axes, None, device)
    return graph.as_delayed(
        graph.task(as_stats, _joined(graph, _by_output(graph, x, axes, where, make)))
    )


def _reduced(
    op: str, x: Any, axis: Any, dtype: Any, keepdims: bool, where: Any, device: Device
) -> Any:
    labels.check_items(x, where, "x and where")
    x = _as_dask(x, "x")
    axes, result = _axes(axis, x.ndim), result_dtype(op, x.dtype, dtype)
    where = _checked(x, where, device)
    graph = Graph(op, x, axes, result, where, device)
    chunks = tuple(lengths for axis, lengths in enumerate(x.chunks) if axis not in axes)

    def make(pairs: list[Any]) -> Any:
        if len(pairs) == 1:
            block, own = pairs[0]
            value = graph.task(_tasks.reduce_block, op, block, axes, result, own, device)
        else:
            value = graph.task(
                _tasks.finish_reduction, _merged(graph, op, axes, result, device, pairs), op
            )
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
    device: Device = None,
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
    device: Device = None,
) -> Any:
    """`pygpuprim.mean`, as a Dask array.

    >>> import dask.array as da
    >>> print(gp.dask.mean(da.arange(10, chunks=3), where=gp.gt(4)).compute())
    7.0
    """
    return _reduced("mean", x, axis, dtype, keepdims, where, device)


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
    x, bins = _as_dask(x, "x"), bin_edges.checked_bins(bins)
    where, dtype = _checked(x, where, device), numeric(x.dtype, "histogram")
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
    shared, (blocks, wheres) = (graph.value(bins), graph.value(range)), _blocks(graph, x, where)
    parts = [
        graph.task(_tasks.histogram_of_block, block, *shared, own, device)
        for block, own in zip(blocks.flat, wheres.flat, strict=True)
    ]
    shape = (max(len(edges) - 1, 0),)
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
    keys, values = _as_dask(keys, "keys"), _as_dask(values, "values")
    dtype, row_shape = checked_operands(keys, values), values.shape[1:]
    rows = values.rechunk({1: -1}) if row_shape else values[:, None]
    if not needs_no_mask(where):
        where = for_rows(_as_mask(where), values)
    where, keys = _checked(rows, where, device), _cut_like(keys, rows.chunks[:1], "keys")
    length = np.nan if num_groups is None else checked_groups(num_groups, row_shape)
    graph = Graph("group_sum", keys, rows, row_shape, length, where, device)
    groups: Any = length
    if num_groups is None:
        groups = graph.task(_tasks.count_groups, graph.value(stats(keys, device=device)))
    blocks, wheres = _blocks(graph, rows, where)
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
