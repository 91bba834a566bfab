"""The k best items lie in the k groups of neighbours that have the best maxima. So one pass finds
those, and only they are read again. That needs no sample, and takes the same time on any data."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, SupportsIndex

import numpy as np

from ... import _core
from ..._arrays.device_array import Array, as_input
from ..._base import typed
from ..._base.axes import normalize_axes
from ..._base.docstrings import documented
from ..._base.dtypes import BOOL, INT64, canonical
from ..._base.hints import ArrayInput, StreamLike
from ..._base.layout import Shape
from ..._base.pickling import publish
from ..._containers.labels import check_items
from ..._containers.stores import Box
from ..._dispatch.boxes import part
from ..._dispatch.call import Call
from ..._dispatch.estimate import Cost
from ..._dispatch.placement import ON_CPU, Primitive
from ..._dispatch.progress import Progress
from ..._dispatch.workspace import Workspace
from ..._expr.expr import as_expr
from ..._expr.filters import Where, as_filter
from ..._runtime.devices import Device
from .lines import Lines, arranged, key_dtype, like_lines, ordered_dtype
from .sort import argsort_rows, sort_rows
from .take import along_rows, gathered

TOP_K = Primitive(
    "top_k",
    Cost(core_ns_per_byte=0.08, float32_operations=1000, gpu_call_ns=100e3, call_ns=220e3),
    needs_stream=True,
)
_LEAST_GROUP = 1 << _core.LEAST_GROUP_BITS
_TILE_BITS = 9  # a GPU is faster on groups of at least a warp's tile
_MOST_ROUNDS, _FEWEST_TOURNAMENTS, _SHORTEST_TOURNAMENT = 64, 256, 64
_SHORTEST_SELECTION = 256
_SELECTED_ON_CPU = range(64, (1 << 22) + 1)  # lengths of a line, which one thread takes whole
_ITEMS_FOR_EACH_SELECTED = range(10, 1000)  # with fewer a sort is faster, and with more the groups
_ITEMS_PER_ROUND = 12  # that a GPU sorts in the time of one
_FEW_ITEMS_ON_CPU, _FEW_ITEMS_ON_GPU = 1 << 12, 1 << 21  # a sort of them is faster


class Best(NamedTuple):
    """Tables with a row for each line, best first. Where a line runs out, the index is -1."""

    values: Any
    indices: Any


def _lazy(table: Any) -> Any:
    return as_expr(table, "top_k")


def _tables(work: Workspace, lines: Lines) -> list[Any]:
    work.count_pass(*lines[:2])
    shape = lines.number, lines.length
    return [None if own is None else work.held(own, shape) for own in lines.near(work)[:2]]


def _by_tournament(work: Workspace, lines: Lines, k: int, largest: bool) -> Best:
    table, mask = _tables(work, lines)
    indices = work.new((len(table), k), INT64)
    _core.top_k(work.aside, (table.dtype, not largest), table, mask, indices, False)
    return Best(along_rows(work, table, indices), indices)


def _by_sorting(work: Workspace, lines: Lines, k: int, largest: bool) -> Best:
    table, mask = _tables(work, lines)
    order = argsort_rows(work, table, largest)
    indices = order[:, :k]
    if mask is not None:
        selected_first = argsort_rows(work, along_rows(work, mask, order), True)
        indices = along_rows(work, order, selected_first[:, :k])
        indices = np.where(_lazy(along_rows(work, mask, indices)), _lazy(indices), -1)
    own = work.new(indices.shape, INT64)  # a view would keep all of `order` alive
    work.copy(indices, own)
    return Best(along_rows(work, table, own), own)


def _among(work: Workspace, values: Any, mask: Any, indices: Any, k: int, largest: bool) -> Best:
    """Candidates must be in the order of their indices."""
    found = best(work.inner(), Lines(values, mask), k, largest)
    own = along_rows(work, indices, found.indices)
    if mask is not None:
        own = work.held(np.where(_lazy(found.indices) < 0, -1, _lazy(own)), own.shape)
    return Best(found.values, own)


def _by_selection(work: Workspace, lines: Lines, k: int, largest: bool) -> Best:
    table, _ = _tables(work, lines)
    indices = work.new((len(table), k), INT64)
    _core.top_k(work.aside, (table.dtype, not largest), table, None, indices, True)
    return _among(work, along_rows(work, table, indices), None, indices, k, largest)


def _group_bits(length: int, k: int) -> int:
    """So that the maxima are about as many as the items of k groups."""
    bits = round(math.log2(length / k) / 2)
    return _TILE_BITS if bits == _TILE_BITS - 1 else max(bits, _core.LEAST_GROUP_BITS)


def _by_groups(work: Workspace, lines: Lines, k: int, largest: bool) -> Best:
    dtype, bits = canonical(lines.x.dtype), _group_bits(lines.length, k)
    whole, rest = divmod(lines.length, 1 << bits)
    number, has_mask = lines.number, lines.mask is not None
    maxima = work.zeros((number, whole + (rest > 0)), key_dtype(dtype))
    occupied = work.zeros(maxima.shape, BOOL) if has_mask else None
    _core.group_maxima(work.passes, (dtype, not largest), lines, bits, maxima, occupied)
    whole_groups = Lines(maxima, occupied).part((slice(None), slice(whole)))
    chosen = best(work.inner(), whole_groups, k, True).indices
    groups = sort_rows(work, chosen, work.new(chosen.shape, INT64), _core.KEYS_SUFFICE)

    # The items after the last whole group are always candidates.
    positions = work.new((number, (k << bits) + rest), INT64)
    within = _lazy(work.sent(np.arange(1 << bits)))
    of_groups = positions[:, : k << bits].reshape(number, k, 1 << bits)
    work.copy(_lazy(groups)[..., None] * (1 << bits) + within, of_groups)
    if rest:
        work.copy(
            (within[:rest] + (whole << bits))._broadcast((number, rest)), positions[:, -rest:]
        )
    indexed, shape = lines.x.ndim - lines.leading, positions.shape
    values, mask = (
        None if own is None else gathered(work, own, lines.leading, indexed, positions, shape)
        for own in lines[:2]
    )
    mask = _lazy(mask) & (_lazy(positions) >= 0) if has_mask else None
    return _among(work, values, mask, positions, k, largest)


def _by_parts(work: Workspace, lines: Lines, k: int, largest: bool) -> Best:
    """The best so far, and then those of the next part, are the candidates."""
    so_far, seen = None, 0

    def add(own: Lines, _: Box) -> None:
        nonlocal so_far, seen
        values, indices = best(work, own, min(k, own.length), largest)
        start = 0 if so_far is None else so_far.values.shape[1]
        shape = len(values), start + values.shape[1]
        both = Best(work.new(shape, values.dtype), work.new(shape, INT64))
        shifted = np.where(_lazy(indices) < 0, -1, _lazy(indices) + seen)
        for side, found in (slice(start), so_far), (slice(start, None), (values, shifted)):
            for source, table in zip(found or (), both, strict=False):
                work.copy(source, table[:, side])
        mask = None if lines.mask is None else _lazy(both.indices) >= 0
        seen += own.length
        so_far = _among(work, both.values, mask, both.indices, min(k, seen), largest)

    lines.each_batch(work, add, 4 * k * lines.number)
    return so_far  # type: ignore[return-value]


def _plan(work: Workspace, lines: Lines, k: int, may_cut: bool) -> tuple[Callable[..., Best], int]:
    """The method, and about the bytes that it takes for each line."""
    length, on_gpu = lines.length, work.stream is not None
    if lines.in_batches and 16 * length > work.budget // 1024:
        return _by_parts, 64 * k
    is_few = length * lines.number <= (_FEW_ITEMS_ON_GPU if on_gpu else _FEW_ITEMS_ON_CPU)
    fits, line_bytes = 8 * length <= work.budget, length * lines.x.dtype.itemsize
    most_rounds = min(_MOST_ROUNDS, length // _ITEMS_PER_ROUND)
    suits_a_warp = _SHORTEST_TOURNAMENT <= length <= _core.LONGEST_WARP_LINE and fits
    if by_warps := on_gpu and suits_a_warp and lines.number >= _FEWEST_TOURNAMENTS:
        line_bytes *= not all(own is None or work.holds(own) for own in lines[:2])
    if by_warps and k <= most_rounds:
        return _by_tournament, 16 * k + line_bytes
    suits_a_thread = length in _SELECTED_ON_CPU and length // k in _ITEMS_FOR_EACH_SELECTED
    if not on_gpu and suits_a_thread and fits and not is_few and lines.mask is None:
        return _by_selection, 32 * k + line_bytes
    if length >= 4 * _LEAST_GROUP * k and not (is_few and fits) and not lines.in_batches:
        bits = _group_bits(length, k)
        return _by_groups, 8 * ((k + 1 << bits) + (length >> bits))
    if by_warps and lines.mask is None and length >= max(4 * k, _SHORTEST_SELECTION):
        return _by_selection, 32 * k + line_bytes
    if fits or length <= 8 * k or not may_cut:
        return _by_sorting, 8 * length
    return _by_parts, work.budget


def best(work: Workspace, lines: Lines, k: int, largest: bool) -> Best:
    """`k` is from 1 to the length of the lines."""
    return _plan(work, lines, k, False)[0](work, lines, k, largest)


def _of_all(
    work: Workspace, lines: Lines, largest: bool, shape: Shape, axis: int, order: Shape
) -> Best:
    """As the call returns them, with `k` items along `axis`."""
    call, k = work.call, shape[axis]
    if not math.prod(shape):
        return Best(call.new(shape, canonical(lines.x.dtype)), call.new(shape, INT64))
    method, line_bytes = _plan(work, lines, k, True)
    most = work.budget // line_bytes
    is_as_found = axis == len(shape) - 1 and order == tuple(sorted(order))
    stays = call.placement.resident or work.stream is None
    if is_as_found and stays and lines.number <= most and not lines.in_batches:
        return Best(*(own.reshape(shape) for own in method(work, lines, k, largest)))
    results = Best(call.new(shape, canonical(lines.x.dtype)), call.new(shape, INT64))
    for box, group in lines.groups(most, method is not _by_parts):
        for table, result in zip(method(work, group, k, largest), results, strict=True):
            target = part(like_lines(result, axis, order), box)
            work.copy(table.reshape(target.shape), target)
    return results


def checked_k(k: Any, length: float) -> int:
    axes = getattr(k, "ndim", 0)
    if isinstance(k, (bool, np.bool_)) or not hasattr(k, "__index__") or axes:
        raise TypeError(f"k must be an integer, not {k!r}")
    if operator.index(k) < 0 or operator.index(k) > length:
        raise ValueError(f"k must be from 0 to the number of items, {length}; not {k}")
    return operator.index(k)


def too_few_for(k: SupportsIndex) -> ValueError:
    return ValueError(f"k is {k}, but fewer items than that are selected")


def gather(
    x: Any,
    k: Any,
    axis: Any,
    largest: bool,
    where: Any,
    device: Device,
    stream: Any = None,
    progress: Progress = None,
) -> tuple[Call, Best]:
    """The call, which has yet to end; and its results."""
    array = as_input(x, "x")
    ordered_dtype(array.dtype, "top_k")
    if np.iterable(axis):
        raise TypeError(f"top_k takes one axis, not {axis!r}")
    array = array if array.ndim else array[None]
    along = 0 if axis is None else normalize_axes(axis, array.ndim)[0]
    whole = (array.size,) if axis is None else array.shape
    count, kept = checked_k(k, whole[along]), as_filter(where, array)
    if where is not None:
        check_items(x, where, "x and where", True)
    call = Call(TOP_K, (array, kept.mask), None, device, stream, progress)
    shape = (*whole[:along], count, *whole[along + 1 :])
    lines, order = arranged(
        array, kept, (1 << array.ndim) - 1 if axis is None else 1 << along, True
    )

    def compute(call: Call) -> Best:
        work = Workspace(call)
        return work.run(lambda: _of_all(work, lines, largest, shape, along, order), lines[:2])

    return call, call.run(compute)


@typed.TopK
@documented
def top_k(
    x: ArrayInput,
    k: SupportsIndex,
    axis: SupportsIndex | None = -1,
    *,
    largest: bool = True,
    where: Where | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> tuple[Array, Array]:
    """Find the `k` largest or smallest elements along an axis, and their indices.

    NaN is the greatest value, and ties go to the lower index.

    Parameters
    ----------
    $x $k $axis.order $largest $where $device $stream $progress

    Returns
    -------
    values : numpy.ndarray or DeviceArray
        The elements, best first.
    indices : numpy.ndarray or DeviceArray
        Their positions along `axis`. Both results are on the GPU if any operand is.

    Raises
    ------
    ValueError
        If a slice has fewer than `k` selected elements.

    Examples
    --------
    >>> gp.top_k([3, 9, 1, 9, 5], 3)
    (array([9, 9, 5]), array([1, 3, 4]))
    """
    call, (values, indices) = gather(x, k, axis, bool(largest), where, device, stream, progress)
    may_run_out = where is not None or getattr(call.inputs[0], "_has_nulls", False)
    if may_run_out and indices.size:
        step = Workspace(call).aside if call.placement.resident else ON_CPU
        if _core.reduce_all(step, _core.REDUCE_OPS["min"], indices, INT64) < 0:
            raise too_few_for(k)
    call.bytes_out = values.nbytes + indices.nbytes
    return call.end((values, indices))


publish("pygpuprim", [top_k])
