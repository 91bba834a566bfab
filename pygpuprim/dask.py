"""Reductions of Dask arrays whose sums have the same bits however the array is partitioned.

Each block gives an exact partial state, on the `device` of the worker that has it, and the states
are merged. Nothing is computed until Dask is asked to. `where` is a predicate or a mask.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

try:
    import dask.array as da
    from dask import delayed
except ImportError as error:
    raise ImportError("pygpuprim.dask needs Dask: pip install 'dask[array]'") from error

from . import _bins, _group_sum, _group_table, _histogram, _reduction, _stats
from ._axes import normalize_axes
from ._device_array import DeviceArray, as_array
from ._devices import parse_device
from ._dtypes import BOOL, INT64, DType, numeric
from ._placement import ON_CPU, on_host
from ._predicates import FORMS, Predicate

__all__ = ["group_sum", "histogram", "mean", "stats", "sum"]

_FAN_IN = 8


def _task(function: Callable[..., Any], *arguments: Any) -> Any:
    return delayed(function, pure=True)(*arguments)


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


def _blocks(x: Any, where: Any, device: str | None) -> tuple[Any, Any]:
    """Object arrays of x's blocks, and of the `where` for each."""
    numeric(x.dtype, "pygpuprim.dask")
    if device is not None:
        parse_device(device)
    if where is None or where is True or isinstance(where, Predicate):
        return x.to_delayed(), np.full(x.numblocks, where, object)
    mask = None if callable(where) else _as_dask(where, "where")
    if mask is None or mask.dtype != BOOL:
        raise TypeError(f"where must be {FORMS}")
    return x.to_delayed(), _cut_like(mask, x.chunks, "where").to_delayed()


def _tree(merge: Callable[[list[Any]], Any], parts: list[Any]) -> Any:
    while len(parts) > 1:
        parts = [_task(merge, parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
    return parts[0]


def _to_numpy(result: Any) -> Any:
    return result.to_numpy() if isinstance(result, DeviceArray) else np.asarray(result)


def _block_stats(block: Any, axes: tuple[int, ...], where: Any, device: str | None) -> Any:
    return _stats.stats(block, axes, where=where, device=device)


def _merge_stats(parts: list[_stats.Stats]) -> _stats.Stats:
    return functools.reduce(_stats.Stats.merge, parts)


def _axes(axis: Any, ndim: int) -> tuple[int, ...]:
    return tuple(range(ndim)) if axis is None else normalize_axes(axis, ndim)


def _by_output(
    x: Any, axes: tuple[int, ...], where: Any, device: str | None, make: Callable[..., Any]
) -> Any:
    """Nested lists, over the kept axes, of make(pairs of block and where, shape)."""
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    blocks, wheres = (grid.transpose(*kept, *axes) for grid in _blocks(x, where, device))

    def build(index: tuple[int, ...]) -> Any:
        if len(index) < len(kept):
            return [build((*index, i)) for i in range(blocks.shape[len(index)])]
        pairs = zip(blocks[(*index, ...)].flat, wheres[(*index, ...)].flat, strict=True)
        return make(list(pairs), tuple(x.chunks[a][i] for a, i in zip(kept, index, strict=True)))

    return build(())


def _merged_stats(pairs: list[Any], axes: tuple[int, ...], device: str | None) -> Any:
    return _tree(_merge_stats, [_task(_block_stats, x, axes, where, device) for x, where in pairs])


def _joined(nested: Any, join: Callable[[list[Any], int], Any], axis: int = 0) -> Any:
    if not isinstance(nested, list):
        return nested
    return join([_joined(part, join, axis + 1) for part in nested], axis)


def stats(x: Any, axis: Any = None, *, where: Any = None, device: str | None = None) -> Any:
    """`pygpuprim.stats`, as a `dask.delayed` whose `compute()` gives the `Stats`.

    >>> import dask.array as da
    >>> print(gp.dask.stats(da.arange(10, chunks=3)).compute().max)
    9
    """
    x = _as_dask(x, "x")
    axes = _axes(axis, x.ndim)
    parts = _by_output(x, axes, where, device, lambda pairs, _: _merged_stats(pairs, axes, device))
    return _joined(parts, functools.partial(_task, _stats.concatenated))


def _reduce_block(op: str, x: Any, axes: Any, dtype: DType, where: Any, device: str | None) -> Any:
    return _to_numpy(_reduction.reduce(op, x, axes, dtype, False, where, None, device, None, None))


def _reduce(
    op: str, x: Any, axis: Any, dtype: Any, keepdims: bool, where: Any, device: str | None
) -> Any:
    x = _as_dask(x, "x")
    axes, result = _axes(axis, x.ndim), _reduction.result_dtype(op, x.dtype, dtype)

    def make(pairs: list[Any], shape: tuple[int, ...]) -> Any:
        if len(pairs) == 1:
            value = _task(_reduce_block, op, pairs[0][0], axes, result, pairs[0][1], device)
        else:
            value = _task(_stats.finished, _merged_stats(pairs, axes, device), op, None, result)
        if not shape:
            value = value[()]
        return da.from_delayed(value, shape, result)

    reduced = _joined(
        _by_output(x, axes, where, device, make),
        lambda parts, along: da.concatenate(parts, along, allow_unknown_chunksizes=True),
    )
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
    return _reduce("sum", x, axis, dtype, keepdims, where, device)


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
    return _reduce("mean", x, axis, dtype, keepdims, where, device)


def _found_range(found: _stats.Stats, count: int) -> Any:
    extremes = _histogram.extremes(found)
    _bins.even_edges(extremes, found.dtype, count, None)  # refuses what is not finite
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
    x, bins = _as_dask(x, "x"), _bins.checked_bins(bins)
    blocks, wheres = _blocks(x, where, device)
    dtype = numeric(x.dtype, "histogram")
    if not isinstance(bins, int):
        edges = da.from_array(bins, -1)
    elif range is not None:
        edges = da.from_array(_bins.even_edges([], dtype, bins, range), -1)
    else:
        range = _task(_found_range, stats(x, where=where, device=device), bins)
        edges_dtype = _bins.even_edges([], dtype, 1, None).dtype
        found = _task(_bins.even_edges, [], dtype, bins, range)
        edges = da.from_delayed(found, (bins + 1,), edges_dtype)
    parts = [
        _task(_count_block, block, bins, range, own, device)
        for block, own in zip(blocks.flat, wheres.flat, strict=True)
    ]
    return da.from_delayed(_tree(_add_counts, parts), (max(len(edges) - 1, 0),), INT64), edges


def _count_groups(keys: _stats.Stats) -> int:
    return max(int(keys.max) + 1, 0) if keys.count else 0


def _tally_block(keys: Any, values: Any, groups: int, where: Any, device: str | None) -> Any:
    keys, values = as_array(keys, "keys"), as_array(values, "values")
    placement, table = _group_sum.tally(keys, values, groups, where, device)
    return table._replace(words=on_host(placement, table.words))


def _finish_groups(table: _group_table.GroupTable, row_shape: tuple[int, ...], dtype: DType) -> Any:
    return _group_table.finished(ON_CPU, table, (table.groups, *row_shape), dtype)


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
    if abs(keys.shape[0] - values.shape[0]) > 0:
        raise ValueError(f"there are {keys.shape[0]} keys for {values.shape[0]} rows of values")
    if num_groups is None:
        groups, length = _task(_count_groups, stats(keys, device=device)), np.nan
    else:
        groups = length = _group_sum.checked_groups(num_groups, row_shape)
    rows = values.rechunk({1: -1}) if row_shape else values[:, None]
    if not (where is None or where is True or callable(where)):
        where = _as_dask(where, "where")
        where = where[:, None] if where.ndim == 1 else where
    blocks, wheres = _blocks(rows, where, device)
    key_blocks = _cut_like(keys, rows.chunks[:1], "keys").to_delayed()
    tables = [
        _task(_tally_block, own_keys, block, groups, own_where, device)
        for own_keys, block, own_where in zip(key_blocks, blocks.flat, wheres.flat, strict=True)
    ]
    both = _task(_finish_groups, _tree(_group_table.merged, tables), row_shape, dtype)
    shape = length, *row_shape
    return da.from_delayed(both[0], shape, dtype), da.from_delayed(both[1], shape, INT64)
