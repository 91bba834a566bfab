"""What runs on the workers for quantiles and top_k.

A graph cannot repeat a pass that missed, so the brackets come from items of evenly spaced ranks in
each block, which cannot miss (Munro and Paterson, 1980).
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._arrays.device_array import as_input
from .._arrays.memory import to_numpy
from .._base.axes import split_axes
from .._base.dtypes import DType, canonical
from .._base.layout import Shape
from .._dispatch.call import Call
from .._dispatch.workspace import Workspace
from .._expr.filters import as_filter
from .._ops.order import quantile, selection, short_lines, top_k
from .._ops.order.interpolation import Quantiles
from .._ops.order.lines import Lines, arranged
from .._ops.order.selection import Plan, Table
from .._ops.order.take import along_rows
from .._runtime.devices import Device

_Result = TypeVar("_Result")


def listed(*items: Any) -> tuple[Any, ...]:
    return items


def quantiles_of_block(
    name: str, wanted: Quantiles, x: Any, where: Any, axes: Shape, device: Device
) -> Any:
    options = axes, False, where, None, device, None, None
    return to_numpy(quantile.quantiles(name, lambda _: wanted, x, *options))[()]


def _on_lines(
    compute: Callable[[Workspace, Lines], _Result], x: Any, where: Any, axes: Shape, device: Device
) -> _Result:
    array = as_input(x, "x")
    kept = as_filter(where, array)
    call = Call(quantile.PRIMITIVES["quantile"], (array, kept.mask), None, device, None, None)
    lines = arranged(array, kept, split_axes(axes, array.shape).bits, False, False)[0]
    return call.end(call.run(lambda call: compute(Workspace(call), lines)))


def summary(x: Any, where: Any, axes: Shape, device: Device) -> tuple[Table, Table]:
    """Keys from each line, and how many items each stands for: itself, and those since the last."""
    return _on_lines(_summary, x, where, axes, device)


def _summary(work: Workspace, lines: Lines) -> tuple[Table, Table]:
    steps = np.arange(math.isqrt(2 * lines.length) + 2)
    shape = lines.number, len(steps)
    if not lines.x.size:
        return selection.as_keys(np.zeros(shape, canonical(lines.x.dtype))), np.zeros(shape, int)
    table, counts = short_lines.as_table(work, lines, False)
    table = short_lines.sorted_table(work, table)
    counts = work.fetched(counts)
    ranks = np.maximum(counts - 1, 0) * steps // steps[-1]
    weights = np.broadcast_to(np.diff(ranks, prepend=-1) * (counts > 0), shape)
    return selection.as_keys(along_rows(work, table, ranks, True)), weights


def brackets(wanted: Quantiles, *summaries: tuple[Table, Table]) -> Table:
    keys, weights = (np.concatenate(own, 1) for own in zip(*summaries, strict=True))
    order = np.argsort(keys)
    keys, known = (
        np.take_along_axis(keys, order, 1),
        np.take_along_axis(weights, order, 1).cumsum(1),
    )
    doubt = sum(own.max(1, keepdims=True) for _, own in summaries)
    lower, upper = (np.sort(own) for own in wanted.ranks(known[:, -1:]))
    ends = np.stack([np.maximum(lower - doubt, 0), upper], -1).reshape(len(keys), -1)
    places = np.empty(ends.shape, int)
    for line, own in enumerate(ends):
        places[line] = known[line, :-1].searchsorted(own, "right")
    return np.take_along_axis(keys, np.maximum.accumulate(places, 1), 1)


class Counted(NamedTuple):
    counts: Table
    kept: Table  # with zeros to spare
    dtype: DType
    shape: Shape  # of the lines


def census(x: Any, where: Any, axes: Shape, device: Device, splitters: Table) -> Counted:
    return _on_lines(functools.partial(_census, splitters), x, where, axes, device)


def _census(splitters: Table, work: Workspace, lines: Lines) -> Counted:
    plan = Plan(
        splitters, min(lines.length, 2 * splitters.shape[1] * math.isqrt(lines.length)) or 1
    )
    counts, kept = map(work.fetched, selection.take_census(work, lines, plan))
    most = int(counts[:, -1].max(initial=0))
    if most > plan.capacity:
        kept = work.fetched(selection.take_census(work, lines, Plan(splitters, most))[1])
    shape = lines.x.shape[: lines.leading]
    return Counted(counts, kept[:, :most].copy(), canonical(lines.x.dtype), shape)


def merge_censuses(*parts: Counted) -> Counted:
    counts = sum((own.counts for own in parts[1:]), parts[0].counts)
    return parts[0]._replace(counts=counts, kept=np.concatenate([own.kept for own in parts], 1))


def finish_quantiles(name: str, wanted: Quantiles, splitters: Table, counted: Counted) -> Any:
    kept, shape = np.sort(counted.kept), wanted.shape + counted.shape
    if not math.prod(shape):
        return np.empty(shape, wanted.dtype)
    found = selection.Census(Plan(splitters, kept.shape[1]), counted.counts, counted.dtype, False)
    found.locate(wanted.both_ranks(found.counts))
    keys = found.low
    if found.is_open.any():
        if (ranks := found.ranks_among_kept()) is None:
            raise RuntimeError(f"{name} read other data the second time")
        keys = np.take_along_axis(kept, ranks, 1)
    items, counts, has_greatest = found.selected(keys)
    if not counts.all():
        wanted.report_empty(name)
    has_nan = has_greatest if items.dtype.kind in "fmM" else None
    lower, upper = np.split(items, 2, 1)
    return wanted.value(lower, upper, counts, has_nan).T.reshape(shape)[()]


class Ranking(NamedTuple):
    """Best first along the last axis. Where a line runs out, the index is -1."""

    values: NDArray[Any]
    indices: NDArray[np.int64]
    k: int
    largest: bool


def best_of_block(
    x: Any,
    where: Any,
    k: int,
    axis: int | None,
    largest: bool,
    device: Device,
    corner: Shape,
    whole: Shape,
) -> Ranking:
    """`corner` is where the block begins in the `whole` of the axes that are ranked."""
    shape = x.shape if axis is None else (x.shape[axis],)
    call, best = top_k.gather(x, min(k, math.prod(shape)), axis, largest, where, device)
    values, own = (np.moveaxis(to_numpy(found), axis or 0, -1) for found in call.end(best))
    if own.size:
        index = np.unravel_index(np.maximum(own, 0).ravel(), shape)
        shifted = np.ravel_multi_index([a + b for a, b in zip(index, corner, strict=True)], whole)
        own = np.where(own < 0, -1, shifted.reshape(own.shape))
    return Ranking(values, own, k, largest)


def merge_best(*parts: Ranking) -> Ranking:
    values = np.concatenate([own.values for own in parts], -1)
    indices = np.concatenate([own.indices for own in parts], -1)
    order, (k, largest) = np.argsort(indices), parts[0][2:]
    values, indices = (np.take_along_axis(own, order, -1) for own in (values, indices))
    best = top_k.gather(values, min(k, values.shape[-1]), -1, largest, indices >= 0, "cpu")[1]
    indices = np.where(best.indices < 0, -1, np.take_along_axis(indices, best.indices, -1))
    return Ranking(best.values, indices, k, largest)


def finish_best(best: Ranking, field: str, axis: int) -> Any:
    if (best.indices < 0).any():
        raise top_k.too_few_for(best.k)
    return np.moveaxis(getattr(best, field), -1, axis)
