"""Primitives of Dask arrays, with the same bits however the array is partitioned.

Each block gives an exact partial state, on the `device` of the worker that has it, and the states
are merged. Nothing is computed until Dask is asked to.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

try:
    import dask.array as da

    from ._graph import Graph
except ImportError as error:
    raise ImportError("pygpuprim.dask needs Dask: pip install 'dask[array]>=2025.1'") from error

from .._base.docstrings import documented
from .._base.dtypes import FLOAT64, INT64, numeric
from .._base.hints import ArrayInput, Range
from .._containers import labels
from .._expr.filters import Where
from .._ops import bin_edges
from .._ops.group.partial import merged
from .._ops.group.weighted import sum_dtype
from .._ops.histogram import as_density
from .._runtime.devices import Device
from . import _group_tasks, _tasks
from ._groups import aggregate, group_sum
from ._operands import as_dask, blocks_of, checked_where, cut_like
from ._order import median, quantile, top_k
from ._reductions import max, mean, min, stats, std, sum, var

__all__ = [
    "aggregate",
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


@documented
def histogram(
    x: ArrayInput,
    bins: ArrayLike = 10,
    range: Range | None = None,
    *,
    weights: ArrayInput | None = None,
    density: bool = False,
    where: Where | None = None,
    device: Device = None,
) -> tuple[da.Array, da.Array]:
    """Count the elements of a Dask array in bins, as `pygpuprim.histogram` does.

    Unless `range` or the edges are given, it reads `x` twice.

    Parameters
    ----------
    $x.dask $bins $range $weights $density $where $device.dask

    Returns
    -------
    counts, edges : dask.array.Array
        The value of each bin, and the edges, of which there is one more.

    Examples
    --------
    >>> import dask.array as da
    >>> counts, edges = gp.dask.histogram(da.arange(10, chunks=3), 2)
    >>> counts.compute()
    array([5, 5])
    """
    labels.check_items(x, where, "x and where")
    labels.check_items(x, weights, "x and weights", refuses=True)
    labels.common_unit(labels.unit_of(x), labels.unit_of(bins), "x and bins")
    x, bins = as_dask(x, "x"), bin_edges.checked_bins(bins)
    where, dtype = checked_where(x, where, device), numeric(x.dtype, "histogram")
    range = bin_edges.checked_range(range)
    if weights is not None:
        weights = as_dask(weights, "weights")
        if weights.ndim != x.ndim or any(np.abs(np.subtract(weights.shape, x.shape)) > 0):
            raise ValueError(f"weights has shape {weights.shape}, but x has shape {x.shape}")
        weights = cut_like(weights, x.chunks, "weights")
    result = INT64 if weights is None else sum_dtype(weights.dtype)
    graph = Graph("histogram", x, bins, range, weights, bool(density), where, device)
    if not isinstance(bins, int) or range is not None:
        known = bin_edges.even_edges([], dtype, bins, range) if isinstance(bins, int) else bins
        edges, found = da.from_array(known, -1), graph.value(known)
    else:
        counted = (
            x
            if weights is None
            else da.map_blocks(_group_tasks.with_nulls_of, x, weights, meta=x._meta)
        )
        range = graph.task(
            _tasks.found_range, graph.value(stats(counted, where=where, device=device)), bins
        )
        found = graph.task(_tasks.even_edges, dtype, bins, range)
        edges = graph.as_block(found, (bins + 1,), bin_edges.even_edges([], dtype, 1, None).dtype)
    shared, (blocks, wheres) = (graph.value(bins), graph.value(range)), blocks_of(graph, x, where)
    pairs, shape = (
        list(zip(blocks.flat, wheres.flat, strict=True)),
        (len(edges) - bool(len(edges)),),
    )
    if weights is None:
        parts = [graph.task(_tasks.histogram_of_block, a, *shared, own, device) for a, own in pairs]
        sums = graph.task(_tasks.finish, graph.tree(_tasks.merge, parts), "count", shape, INT64)
    else:
        parts = [
            graph.task(_group_tasks.weighted_of_block, a, *shared, own, device, own_weights)
            for (a, own), own_weights in zip(pairs, graph.blocks(weights).flat, strict=True)
        ]
        sums = graph.task(_group_tasks.finish_weighted, graph.tree(merged, parts), len(edges))
    if density:
        sums, result = graph.task(as_density, sums, found), FLOAT64
    return graph.as_block(sums, shape, result), edges
