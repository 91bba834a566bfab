"""Quantiles and top_k, with no shuffle of long lines."""

from __future__ import annotations

import itertools
import math
import operator
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from .._base.axes import normalize_axes
from .._base.docstrings import documented
from .._base.dtypes import INT64
from .._base.hints import ArrayInput, Axes
from .._base.pickling import publish
from .._containers import labels
from .._expr.filters import Where
from .._ops.order.interpolation import Method, Quantiles, median_of, quantiles_of
from .._ops.order.lines import ordered_dtype
from .._ops.order.top_k import checked_k
from .._runtime.devices import Device
from . import _order_tasks as tasks
from ._graph import Graph
from ._operands import as_dask, by_output, checked_where, reduced_axes, with_kept_dims

if TYPE_CHECKING:
    import dask.array as da

_SHORTEST_PART = 4096  # of a line in a block; a summary of fewer items would save little
_LONGEST_JOINED_LINE = 1 << 22


def _with_whole_lines_if_short(x: Any, axes: tuple[int, ...]) -> Any:
    length, blocks = (math.prod(own[axis] for axis in axes) for own in (x.shape, x.numblocks))
    is_short = blocks > 1 and length / blocks < _SHORTEST_PART and length <= _LONGEST_JOINED_LINE
    if not (is_short and x.size > length):
        return x
    return x.rechunk({axis: -1 if axis in axes else "auto" for axis in range(x.ndim)})


def _quantiles(
    name: str, wanted: Quantiles, x: Any, axis: Any, keepdims: bool, where: Any, device: Device
) -> Any:
    axes = reduced_axes(axis, x.ndim)
    x = _with_whole_lines_if_short(x, axes)
    where = checked_where(x, where, device)
    graph = Graph(name, tuple(wanted), x, axes, where, device)
    if math.prod(x.numblocks[axis] for axis in axes) == 1:

        def make(pairs: list[Any]) -> Any:
            return graph.task(tasks.quantiles_of_block, name, shared, *pairs[0], axes, device)

    else:
        first = Graph(f"{name}-brackets", tuple(wanted), x, axes, where, device)

        def bracket(pairs: list[Any]) -> Any:
            parts = [first.task(tasks.summary, *own, axes, device) for own in pairs]
            return first.task(tasks.brackets, first.value(wanted), *parts)

        every = first.task(tasks.listed, *by_output(first, x, axes, where, bracket).flat)
        brackets, numbers = graph.value(first.as_delayed(every)), iter(range(x.npartitions))

        def make(pairs: list[Any]) -> Any:
            splitters = graph.task(operator.getitem, brackets, next(numbers))
            parts = [graph.task(tasks.census, *own, axes, device, splitters) for own in pairs]
            merged = graph.tree(tasks.merge_censuses, parts)
            return graph.task(tasks.finish_quantiles, name, shared, splitters, merged)

    shared = graph.value(wanted)
    grid = by_output(graph, x, axes, where, make)[(None,) * len(wanted.shape) + (...,)]
    kept = (lengths for axis, lengths in enumerate(x.chunks) if axis not in axes)
    result = graph.as_array(grid, (*((n,) for n in wanted.shape), *kept), wanted.dtype)
    return with_kept_dims(result, axes, x.ndim) if keepdims else result


def _operand(x: Any, where: Any, name: str) -> tuple[Any, Any]:
    labels.check_items(x, where, "x and where", True)
    x = as_dask(x, "x")
    return x, ordered_dtype(x.dtype, name)


@documented
def median(
    x: ArrayInput,
    axis: Axes | None = None,
    *,
    keepdims: bool = False,
    where: Where | None = None,
    device: Device = None,
) -> da.Array:
    """Find the median of a Dask array, as `pygpuprim.median` does.

    It reads `x` twice if a reduced slice spans several blocks.

    Parameters
    ----------
    $x.dask $axis $keepdims $where $device.dask

    Returns
    -------
    $lazy

    Examples
    --------
    >>> import dask.array as da
    >>> print(gp.dask.median(da.arange(10, chunks=3)).compute())
    4.5
    """
    x, dtype = _operand(x, where, "median")
    return _quantiles("median", median_of(dtype), x, axis, keepdims, where, device)


@documented
def quantile(
    x: ArrayInput,
    q: ArrayLike,
    axis: Axes | None = None,
    *,
    method: Method = "linear",
    keepdims: bool = False,
    where: Where | None = None,
    device: Device = None,
) -> da.Array:
    """Find exact quantiles of a Dask array, as `pygpuprim.quantile` does.

    It reads `x` twice if a reduced slice spans several blocks.

    Parameters
    ----------
    $x.dask $q $axis $method $keepdims $where $device.dask

    Returns
    -------
    $lazy

    Examples
    --------
    >>> import dask.array as da
    >>> gp.dask.quantile(da.arange(11, chunks=3), [0.1, 0.75]).compute()
    array([1. , 7.5])
    """
    x, dtype = _operand(x, where, "quantile")
    return _quantiles("quantile", quantiles_of(dtype, q, method), x, axis, keepdims, where, device)


@documented
def top_k(
    x: ArrayInput,
    k: SupportsIndex,
    axis: SupportsIndex | None = -1,
    *,
    largest: bool = True,
    where: Where | None = None,
    device: Device = None,
) -> tuple[da.Array, da.Array]:
    """Find the `k` largest or smallest elements of a Dask array, as `pygpuprim.top_k` does.

    The lengths of the blocks must be known.

    Parameters
    ----------
    $x.dask $k $axis.order $largest $where $device.dask

    Returns
    -------
    values, indices : dask.array.Array
        The elements, best first, and their positions along `axis`.

    Examples
    --------
    >>> import dask.array as da
    >>> values, indices = gp.dask.top_k(da.arange(10, chunks=3) % 4, 3)
    >>> indices.compute()
    array([3, 7, 2])
    """
    x, dtype = _operand(x, where, "top_k")
    if np.iterable(axis):
        raise TypeError(f"top_k takes one axis, not {axis!r}")
    x = x if x.ndim else x[None]
    axes = tuple(range(x.ndim)) if axis is None else normalize_axes(axis, x.ndim)
    shape = tuple(x.shape[own] for own in axes)
    if np.isnan(shape).any():
        raise ValueError("top_k must know where each block begins; call x.compute_chunk_sizes()")
    k, largest, where = (
        checked_k(k, math.prod(shape)),
        bool(largest),
        checked_where(x, where, device),
    )
    graph = Graph("top_k", x, k, axis, largest, where, device)
    along = None if axis is None else axes[0]
    starts = [np.cumsum((0, *x.chunks[own][:-1])).tolist() for own in axes]

    def make(pairs: list[Any]) -> Any:
        parts = [
            graph.task(tasks.best_of_block, *pair, k, along, largest, device, corner, shape)
            for pair, corner in zip(pairs, itertools.product(*starts), strict=True)
        ]
        return graph.tree(tasks.merge_best, parts)

    place = along or 0
    found = np.expand_dims(by_output(graph, x, axes, where, make), place)
    chunks = ((k,),) if axis is None else (*x.chunks[:place], (k,), *x.chunks[place + 1 :])
    results = []
    for field, own_dtype in ("values", dtype), ("indices", INT64):
        grid = np.empty_like(found)
        for index, best in np.ndenumerate(found):
            grid[index] = graph.task(tasks.finish_best, best, field, place)
        results.append((grid, own_dtype))
    values, indices = (graph.as_array(grid, chunks, own) for grid, own in results)
    return values, indices


publish("pygpuprim.dask", [median, quantile, top_k])
