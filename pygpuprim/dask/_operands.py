"""Inputs as Dask arrays, and their blocks."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from .._arrays.device_array import DeviceArray, as_column
from .._arrays.operators import Derived
from .._base.axes import normalize_axes
from .._base.dtypes import BOOL
from .._containers.reading import unwrapped
from .._expr.filters import needs_no_mask, refuse_function
from .._expr.predicates import FORMS
from .._runtime.devices import Device, parse_device
from . import _tasks
from ._graph import Graph


def as_dask(data: Any, name: str) -> Any:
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
        raise TypeError(f"{name} must be an array, not an Expr; pass gp.evaluate of it")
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


def cut_like(array: Any, chunks: tuple[tuple[Any, ...], ...], name: str) -> Any:
    """Cut so that its blocks broadcast to those.

    Where lengths are unknown, the blocks are taken to match if their numbers do.
    """
    shape = tuple(math.fsum(lengths) for lengths in chunks)
    if np.isnan([*shape, *array.shape]).any():
        if array.numblocks != tuple(map(len, chunks)):
            raise ValueError(
                f"{name} is cut into other blocks; call compute_chunk_sizes() on Dask arrays, "
                "or take all the columns from one Dask frame"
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


def checked_where(x: Any, where: Any, device: Device) -> Any:
    """`where`, and if it is a mask, as a Dask array that is cut like `x`."""
    if device is not None:
        parse_device(device)
    return where if needs_no_mask(where) else cut_like(as_dask_mask(where), x.chunks, "where")


def as_dask_mask(where: Any) -> Any:
    refuse_function(where, "where")
    mask = as_dask(where, "where")
    if mask.dtype != BOOL:
        raise TypeError(f"where has dtype {mask.dtype}; it must be {FORMS}")
    return mask


def blocks_of(graph: Graph, x: Any, where: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Those of x, and the checked `where` for each."""
    wheres = np.full((), where, object) if needs_no_mask(where) else graph.blocks(where)
    return graph.blocks(x), np.broadcast_to(wheres, x.numblocks)


def reduced_axes(axis: Any, ndim: int) -> tuple[int, ...]:
    return tuple(range(ndim)) if axis is None else normalize_axes(axis, ndim)


def with_kept_dims(reduced: Any, axes: tuple[int, ...], ndim: int) -> Any:
    each = (None if axis in axes else slice(None) for axis in range(ndim))
    return reduced[(..., *each)] if axes else reduced


def by_output(
    graph: Graph, x: Any, axes: tuple[int, ...], where: Any, make: Callable[[list[Any]], Any]
) -> NDArray[Any]:
    """A grid, over the kept axes, of make(pairs of block and where)."""
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    blocks, wheres = (grid.transpose(*kept, *axes) for grid in blocks_of(graph, x, where))
    made = np.empty(blocks.shape[: len(kept)], object)
    for index in np.ndindex(made.shape):
        own = (*index, ...)
        made[index] = make(list(zip(blocks[own].flat, wheres[own].flat, strict=True)))
    return made
