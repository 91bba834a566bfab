from __future__ import annotations

import contextlib
import math
import mmap
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._arrays.aliasing import same_items
from .._arrays.device_array import Array, ArrayResult, DeviceArray, Input, as_input
from .._arrays.operands import check_output
from .._arrays.operators import Derived
from .._base import typed
from .._base.docstrings import documented
from .._base.dtypes import INT64, DType, check_movable
from .._base.hints import ArrayInput, ArrayOutput, StreamLike
from .._base.layout import Shape
from .._containers.labels import check_rows
from .._dispatch.call import Call
from .._dispatch.estimate import Cost
from .._dispatch.placement import Primitive
from .._dispatch.progress import Progress
from .._expr.filters import Filter, Where, as_mask, skipping_nulls
from .._expr.predicates import Predicate
from .._runtime.devices import Device
from .copy_if_by_take import count_beforehand, may_pay, rows_if_few
from .reduce import total

_COPY_IF = Primitive("copy_if", Cost(core_ns=0.08, core_ns_per_byte=0.1, writes=0.5))

_MAP_NORESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000)
_LARGEST_HEAP_BYTES = 16 << 20  # larger room is mapped, so that only what is filled costs memory
_SMALLEST_MAPPED_BYTES = 1 << 20  # a process can have only so many mappings
_WASTE_FACTOR = 4  # a device result that fills less than a quarter of its room moves to a smaller

# Fills an array, and returns how many rows were selected.
_Fill: TypeAlias = "Callable[[Array], int]"


def _row_mask(cond: Any, shape: Shape) -> Input:
    mask = as_mask(cond, "cond")
    if mask.shape != shape[: mask.ndim]:
        raise ValueError(f"a mask of shape {mask.shape} does not match the leading axes of {shape}")
    return mask


def _with_only_selected_nulls(x: Any, mask: Any) -> Any:
    from .._expr.expr import lazy

    dropped = ~lazy(mask)._bare()[(..., *[None] * (x.ndim - mask.ndim))]
    return x._with_validity(x._traits.valid | dropped)


def _into_mapping(fill: _Fill, room: Shape, dtype: DType) -> Array:
    nbytes = math.prod(room) * dtype.itemsize
    try:
        mapping = mmap.mmap(-1, nbytes, flags=mmap.MAP_PRIVATE | _MAP_NORESERVE)
    except OSError as error:
        raise MemoryError(f"cannot reserve {nbytes} bytes for the result; pass out=") from error
    with contextlib.suppress(OSError):
        mapping.madvise(mmap.MADV_HUGEPAGE)
    rows = fill(np.ndarray(room, dtype, mapping))
    shape = rows, *room[1:]
    kept_bytes = math.prod(shape) * dtype.itemsize
    if kept_bytes < _SMALLEST_MAPPED_BYTES:
        return np.ndarray(shape, dtype, mapping).copy()
    mapping.resize(kept_bytes)
    # Unlike the constructor, frombuffer holds the buffer, so the mapping cannot be closed under it.
    return np.ndarray(shape, dtype, np.frombuffer(mapping, np.uint8))


def into_new(call: Call, fill: _Fill, room: Shape, dtype: DType) -> Array:
    """The number kept is unknown until the end, so there is first room for everything."""
    if not call.placement.resident and math.prod(room) * dtype.itemsize > _LARGEST_HEAP_BYTES:
        return _into_mapping(fill, room, dtype)
    try:
        result = call.new(room, dtype)
    except MemoryError:  # count first instead, at the cost of a pass
        call.expect(*call.inputs, *call.inputs)
        room = fill(call.new((0, *room[1:]), dtype)), *room[1:]
        result = call.new(room, dtype)
    rows = fill(result)
    if isinstance(result, np.ndarray):
        result.resize((rows, *room[1:]), refcheck=False)
        return result
    if rows * _WASTE_FACTOR >= room[0]:
        return result._head(rows)
    smaller = call.new((rows, *room[1:]), dtype)
    call.deliver(result[:rows], smaller)
    return smaller


def _checked_room(out: Array, rows: int) -> int:
    if rows > len(out):
        raise ValueError(f"out is too short: it has room for {len(out)}, and {rows} were selected")
    return rows


def _delivered(call: Call, selected: Array, out: Array) -> int:
    call.deliver(selected, out[: _checked_room(out, len(selected))])
    return len(selected)


def _into_out(call: Call, fill: _Fill, room: Shape, dtype: DType, out: Array, direct: bool) -> int:
    if not direct:
        return _delivered(call, into_new(call, fill, room, dtype), out)
    call.fresh = False
    return _checked_room(out, fill(out))


def _filled_part(file: Any, rows: int) -> Any:
    """As an Expr, since slicing the file would read it."""
    from .._containers.column import Column
    from .._expr.expr import of_column

    return of_column(Column(file[:rows]))


@typed.CopyIf
@documented
def copy_if(
    x: ArrayInput,
    cond: Where,
    *,
    ordered: bool = True,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ArrayResult:
    """Copy the elements or rows that meet a condition, as ``x[mask]`` does.

    Parameters
    ----------
    $x
    cond : Predicate or array_like of bool
        A predicate or a mask. A mask over only the leading axes of `x` selects rows.
    ordered : bool, default True
        If False the selection may come in any order, which is faster.
    out : array, optional
        A NumPy, GPU, h5py or zarr array with the dtype of `x` and room for the selection. The
        part that was filled is returned; for a file, as an `Expr`.
    $device $stream $progress

    Returns
    -------
    $array

    Raises
    ------
    ValueError
        If `out` is too short.
    $if_null

    Examples
    --------
    >>> gp.copy_if(np.arange(10), gp.gt(6) | gp.eq(0))
    array([0, 7, 8, 9])
    """
    array = as_input(x, "x")
    dtype = array.dtype
    ranges: bytes | None
    if isinstance(cond, Predicate):
        mask, ranges, leading = None, cond._ranges_for(array), array.ndim
        if isinstance(array, Derived):
            array, (mask, ranges) = skipping_nulls(array, Filter(None, ranges))
    else:
        check_movable(dtype, "copy_if")
        mask = _row_mask(cond, array.shape)
        check_rows(x, cond, "x and cond")
        ranges, leading = None, mask.ndim
        if isinstance(array, Derived) and array._has_nulls:
            array = _with_only_selected_nulls(array, mask)
    row_shape = array.shape[leading:]
    row_bytes = math.prod(row_shape) * dtype.itemsize
    room = math.prod(array.shape[:leading]), *row_shape
    kept, extent = count_beforehand(array, mask, row_bytes)
    call = Call(_COPY_IF, (array, mask), out, device, stream, progress, extent)
    target = call.target

    # In order, chunks write only behind what has been read.
    in_place = (
        isinstance(target, np.ndarray)
        and isinstance(array, np.ndarray)
        and same_items(array, target)
    )
    where, in_order = (mask, ranges), bool(ordered) or in_place

    def fill(result: Array) -> int:
        if row_bytes == 0:
            return int(total(call, "count_nonzero", mask, INT64))
        return call.steps.copy_if(call, array, where, in_order, result) // row_bytes  # type: ignore[no-any-return]

    few = None
    if ranges is None and may_pay(call, array, row_bytes):
        few = call.run(rows_if_few, array, mask, row_bytes, kept)
    if target is None:
        return call.end(call.run(into_new, fill, room, dtype) if few is None else few)
    check_output(target, None, dtype, "out")
    if target.ndim != len(room) or target.shape[1:] != row_shape:
        raise ValueError(f"out has shape {target.shape}, but must hold rows of shape {row_shape}")
    direct = (in_place or not call.clobbers(array)) and not call.clobbers(mask)
    if few is None:
        rows = call.run(_into_out, fill, room, dtype, target, direct)
    else:
        rows = _delivered(call, few, target)
    if isinstance(target, DeviceArray):
        _core.settle(target._operand[0])
        return call.end(target._head(rows))
    return call.end(out[:rows] if isinstance(target, np.ndarray) else _filled_part(target, rows))  # type: ignore[index]
