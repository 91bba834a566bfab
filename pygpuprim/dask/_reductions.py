"""Reductions. Each block gives an exact partial state, and the states are merged."""

from __future__ import annotations

import functools
import operator
from typing import TYPE_CHECKING, Any

from numpy.typing import DTypeLike, NDArray

from .._base.docstrings import documented
from .._base.dtypes import numeric
from .._base.hints import ArrayInput, Axes, Scalar
from .._base.pickling import publish
from .._containers import labels
from .._expr.filters import Where
from .._ops.reduce import checked_ddof, checked_initial, result_dtype
from .._ops.stats import as_stats
from .._runtime.devices import Device
from . import _tasks
from ._graph import Graph
from ._operands import as_dask, by_output, checked_where, reduced_axes, with_kept_dims

if TYPE_CHECKING:
    import dask.array as da
    from dask.delayed import Delayed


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


@documented
def stats(
    x: ArrayInput, axis: Axes | None = None, *, where: Where | None = None, device: Device = None
) -> Delayed:
    """Gather six statistics of a Dask array in one pass, as `pygpuprim.stats` does.

    Parameters
    ----------
    $x.dask $axis $where $device.dask

    Returns
    -------
    dask.delayed.Delayed
        Its ``compute()`` gives the `Stats`.

    Examples
    --------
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


@documented
def sum(
    x: ArrayInput,
    axis: Axes | None = None,
    *,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    where: Where | None = None,
    device: Device = None,
) -> da.Array:
    """Sum a Dask array, as `pygpuprim.sum` does.

    Parameters
    ----------
    $x.dask $axis $dtype $keepdims $where $device.dask

    Returns
    -------
    $lazy

    Examples
    --------
    >>> import dask.array as da
    >>> print(gp.dask.sum(da.from_array(np.array([1e100, 1, -1e100]), chunks=2)).compute())
    1.0
    """
    return _reduced("sum", x, axis, dtype, keepdims, where, device)


@documented
def mean(
    x: ArrayInput,
    axis: Axes | None = None,
    *,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    where: Where | None = None,
    device: Device = None,
) -> da.Array:
    """Compute the mean of a Dask array, as `pygpuprim.mean` does.

    Parameters
    ----------
    $x.dask $axis $dtype $keepdims $where $device.dask

    Returns
    -------
    $lazy

    Examples
    --------
    >>> import dask.array as da
    >>> print(gp.dask.mean(da.arange(10, chunks=3), where=gp.gt(4)).compute())
    7.0
    """
    return _reduced("mean", x, axis, dtype, keepdims, where, device)


@documented
def min(
    x: ArrayInput,
    axis: Axes | None = None,
    *,
    initial: Scalar | None = None,
    keepdims: bool = False,
    where: Where | None = None,
    device: Device = None,
) -> da.Array:
    """Find the smallest element of a Dask array, as `pygpuprim.min` does.

    Parameters
    ----------
    $x.dask $axis $initial $keepdims $where $device.dask

    Returns
    -------
    $lazy

    Examples
    --------
    >>> import dask.array as da
    >>> print(gp.dask.min(da.arange(10, chunks=3), where=gp.gt(4)).compute())
    5
    """
    return _reduced("min", x, axis, None, keepdims, where, device, initial)


@documented
def max(
    x: ArrayInput,
    axis: Axes | None = None,
    *,
    initial: Scalar | None = None,
    keepdims: bool = False,
    where: Where | None = None,
    device: Device = None,
) -> da.Array:
    """Find the largest element of a Dask array, as `pygpuprim.max` does.

    Parameters
    ----------
    $x.dask $axis $initial $keepdims $where $device.dask

    Returns
    -------
    $lazy

    Examples
    --------
    >>> import dask.array as da
    >>> print(gp.dask.max(da.arange(10, chunks=3)).compute())
    9
    """
    return _reduced("max", x, axis, None, keepdims, where, device, initial)


@documented
def var(
    x: ArrayInput,
    axis: Axes | None = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Where | None = None,
    device: Device = None,
) -> da.Array:
    """Compute the variance of a Dask array, as `pygpuprim.var` does.

    Its last bits depend on how the array is partitioned.

    Parameters
    ----------
    $x.dask $axis $ddof $keepdims $where $device.dask

    Returns
    -------
    $lazy

    Examples
    --------
    >>> import dask.array as da
    >>> print(gp.dask.var(da.arange(10, chunks=3)).compute())
    8.25
    """
    return _reduced("var", x, axis, None, keepdims, where, device, checked_ddof(ddof))


@documented
def std(
    x: ArrayInput,
    axis: Axes | None = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Where | None = None,
    device: Device = None,
) -> da.Array:
    """Compute the standard deviation of a Dask array, as `pygpuprim.std` does.

    Its last bits depend on how the array is partitioned.

    Parameters
    ----------
    $x.dask $axis $ddof $keepdims $where $device.dask

    Returns
    -------
    $lazy

    Examples
    --------
    >>> import dask.array as da
    >>> print(gp.dask.std(da.arange(7, chunks=3)).compute())
    2.0
    """
    return _reduced("std", x, axis, None, keepdims, where, device, checked_ddof(ddof))


publish("pygpuprim.dask", [max, mean, min, stats, std, sum, var])
