"""Reductions. Each block gives an exact partial state, and the states are merged."""

from __future__ import annotations

import functools
import operator
from typing import Any

from numpy.typing import NDArray

from .._base.dtypes import numeric
from .._base.pickling import publish
from .._containers import labels
from .._ops.reduce import checked_ddof, checked_initial, result_dtype
from .._ops.stats import as_stats
from .._runtime.devices import Device
from . import _tasks
from ._graph import Graph
from ._operands import as_dask, by_output, checked_where, reduced_axes, with_kept_dims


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
    names, x = labels.column_names(x), as_dask(x, "x")
    numeric(x.dtype, "stats")
    axes, where = reduced_axes(axis, x.ndim), checked_where(x, where, device)
    names = names if axes == (0,) else None
    graph = Graph("stats", x, axes, where, device, names)
    make = functools.partial(_merged, graph, "stats", axes, None, device)
    return graph.as_delayed(
        graph.task(as_stats, _joined(graph, by_output(graph, x, axes, where, make)), names)
    )


def _reduced(
    op: str,
    x: Any,
    axis: Any,
    dtype: Any,
    keepdims: bool,
    where: Any,
    device: Device,
    option: Any = None,
) -> Any:
    labels.check_items(x, where, "x and where")
    x = as_dask(x, "x")
    axes, result = reduced_axes(axis, x.ndim), result_dtype(op, x.dtype, dtype)
    where = checked_where(x, where, device)
    if x.dtype.kind == "m" and op == "sum":
        numeric(x.dtype, "pygpuprim.dask.sum")
    if op in ("min", "max") and option is not None:
        option = checked_initial(option, result, False)
    requested = result if op in ("sum", "mean") else None
    graph = Graph(op, x, axes, result, where, device, option)
    chunks = tuple(lengths for axis, lengths in enumerate(x.chunks) if axis not in axes)

    def make(pairs: list[Any]) -> Any:
        if len(pairs) == 1:
            block, own = pairs[0]
            value = graph.task(_tasks.reduce_block, op, block, axes, requested, own, device, option)
        else:
            value = graph.task(
                _tasks.finish_reduction,
                _merged(graph, op, axes, requested, device, pairs),
                op,
                option,
                result,
            )
        return value if chunks else graph.task(operator.getitem, value, ())

    reduced = graph.as_array(by_output(graph, x, axes, where, make), chunks, result)
    return with_kept_dims(reduced, axes, x.ndim) if keepdims else reduced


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


def min(
    x: Any,
    axis: Any = None,
    *,
    initial: Any = None,
    keepdims: bool = False,
    where: Any = None,
    device: Device = None,
) -> Any:
    """`pygpuprim.min`, as a Dask array.

    >>> import dask.array as da
    >>> print(gp.dask.min(da.arange(10, chunks=3), where=gp.gt(4)).compute())
    5
    """
    return _reduced("min", x, axis, None, keepdims, where, device, initial)


def max(
    x: Any,
    axis: Any = None,
    *,
    initial: Any = None,
    keepdims: bool = False,
    where: Any = None,
    device: Device = None,
) -> Any:
    """`pygpuprim.max`, as a Dask array.

    >>> import dask.array as da
    >>> print(gp.dask.max(da.arange(10, chunks=3)).compute())
    9
    """
    return _reduced("max", x, axis, None, keepdims, where, device, initial)


def var(
    x: Any,
    axis: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = None,
    device: Device = None,
) -> Any:
    """`pygpuprim.var`, as a Dask array. Its last bits depend on the partition.

    >>> import dask.array as da
    >>> print(gp.dask.var(da.arange(10, chunks=3)).compute())
    8.25
    """
    return _reduced("var", x, axis, None, keepdims, where, device, checked_ddof(ddof))


def std(
    x: Any,
    axis: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = None,
    device: Device = None,
) -> Any:
    """`pygpuprim.std`, as a Dask array. Its last bits depend on the partition.

    >>> import dask.array as da
    >>> print(gp.dask.std(da.arange(7, chunks=3)).compute())
    2.0
    """
    return _reduced("std", x, axis, None, keepdims, where, device, checked_ddof(ddof))


publish("pygpuprim.dask", [max, mean, min, stats, std, sum, var])
