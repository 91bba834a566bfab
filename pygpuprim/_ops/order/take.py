from __future__ import annotations

import itertools
import math
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._arrays.aliasing import key_of
from ..._arrays.device_array import DeviceArray, Input, ScalarOrArray, as_input, broadcast
from ..._arrays.operands import arrays_of
from ..._arrays.operators import Derived
from ..._base import typed
from ..._base.axes import normalize_axes
from ..._base.docstrings import documented
from ..._base.dtypes import INT64, canonical, check_movable
from ..._base.hints import ArrayInput, ArrayOutput, StreamLike
from ..._base.layout import Shape, checked_nbytes
from ..._base.pickling import publish
from ..._containers.stores import Window
from ..._dispatch.boxes import batch_bytes
from ..._dispatch.call import Call
from ..._dispatch.estimate import Cost
from ..._dispatch.placement import ON_CPU, Extent, Primitive
from ..._dispatch.progress import Progress
from ..._dispatch.workspace import Workspace, is_contiguous
from ..._expr.expr import as_expr
from ..._runtime.devices import Device

# A host array is read where it lies, so a GPU only adds two crossings.
_TAKE = Primitive("take", Cost(core_ns=2, cores_work_anyway=True), needs_stream=True)
_MAX = _core.REDUCE_OPS["max"]
_LONGEST_GAP = 4096  # in bytes; a file's rows that are nearer than this share a read


def gathered(
    work: Workspace, x: Input, outer: int, indexed: int, indices: Any, shape: Shape
) -> Any:
    """Items at C-order positions along the `indexed` axes, which follow the `outer` ones.

    `indices` has a row for each outer position, or one for all; or is the size of a sample. Each
    array is read where it lies, and the items of an expression's make another expression.
    """
    done: dict[Any, Any] = {}
    on_host = None

    def of_array(array: Any) -> Any:
        nonlocal on_host
        array = broadcast(array, x.shape)
        if (key := key_of(array)) in done:
            return done[key]
        if type(array) is DeviceArray:
            step, own, out = work.aside, indices, work.new(shape, array.dtype)
        else:
            if on_host is None:
                on_host = indices if type(indices) is int else work.fetched(indices)
            step, own, out = ON_CPU, on_host, np.empty(shape, array.dtype)
        _core.take(step, array, outer, indexed, own, out)
        return done.setdefault(key, out)

    if isinstance(x, Derived):
        return x._unlabelled()._with_arrays(of_array, shape)._simplest()  # type: ignore[attr-defined]
    return of_array(x)


def along_rows(work: Workspace, table: Any, indices: Any, to_host: bool = False) -> Any:
    """`np.take_along_axis` of a table that lies where the call runs."""
    if isinstance(indices, Derived):
        indices = work.held(indices, indices.shape)
    shape = len(table), indices.shape[1]
    out = np.empty(shape, table.dtype) if to_host else work.new(shape, table.dtype)
    _core.take(work.aside, table, 1, 1, indices, out)
    return out


def _runs_of_rows(x: Any, axis: int, rows: NDArray[np.int64]) -> list[int]:
    """Where each read begins among these sorted rows, and the end."""
    row_bytes = max(x.nbytes // x.shape[axis], 1)
    files = (own._broadcast(x.shape) for own in x._arrays if isinstance(own, Window))
    grain = max(own.grain[axis] for own in files)
    most = max(batch_bytes() // row_bytes, 1)
    are_far = (np.diff(rows) - 1 > _LONGEST_GAP // row_bytes) & (np.diff(rows // grain) > 0)
    are_apart = are_far | (np.diff(rows // (most // grain * grain or most)) > 0)
    return [0, *(np.flatnonzero(are_apart) + 1).tolist(), len(rows)]


def _from_files(work: Workspace, x: Any, axis: int, indexed: int, wanted: NDArray[Any]) -> Any:
    """Reads just the rows, along the first indexed axis, that hold the items."""
    before, after = x.shape[:axis], x.shape[axis + indexed :]
    result: Any = np.empty((*before, len(wanted), *after), x.dtype)
    row_items = math.prod(x.shape[axis + 1 : axis + indexed])
    order = np.argsort(wanted, kind="stable")
    rows, lead = wanted[order] // row_items, (slice(None),) * axis
    for start, stop in itertools.pairwise(_runs_of_rows(x, axis, rows)):
        first, places = int(rows[start]), order[start:stop]
        part, own = x[(*lead, slice(first, rows[stop - 1] + 1))], wanted[places] - first * row_items
        if indexed > 1 and part.nbytes > batch_bytes():  # it is a single row
            result[(*lead, places)] = _from_files(work, part[(*lead, 0)], axis, indexed - 1, own)
            continue
        items = np.empty((*before, len(own), *after), x.dtype)
        work.copy(gathered(work, part._loaded({}), axis, indexed, own[None], items.shape), items)
        result[(*lead, places)] = items
    return result


def _checked_indices(work: Workspace, indices: Input, length: int, subject: str) -> Any:
    """As one row of int64, on the GPU only if they were."""
    is_on_gpu = DeviceArray in map(type, arrays_of(indices))
    step = work.aside if is_on_gpu else ON_CPU
    own = work.held(indices, (1, indices.size)) if is_on_gpu else work.fetched(indices)
    dtype = canonical(own.dtype)
    # Seen as unsigned, usual indices pass in one look.
    unsigned = np.dtype(f"u{dtype.itemsize}")
    bound = min(length, 1 << 8 * dtype.itemsize - 1)
    seen = own.view(unsigned.newbyteorder(own.dtype.byteorder))
    are_usual = _core.reduce_all(step, _MAX, seen, unsigned) < bound
    for op in () if are_usual else ("min", "max")[dtype.kind == "u" :]:
        index = int(_core.reduce_all(step, _core.REDUCE_OPS[op], own, dtype))
        if not -length <= index < length:
            raise IndexError(f"index {index} is out of bounds for {subject} with size {length}")
    if is_on_gpu:
        return own if dtype == INT64 else work.held(as_expr(own, "take").astype(INT64), own.shape)
    return np.require(own, INT64, ["C", "A"]).reshape(1, -1)


@typed.Take
@documented
def take(
    x: ArrayInput,
    indices: ArrayInput,
    axis: SupportsIndex | None = None,
    *,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ScalarOrArray:
    """Gather elements, or slices along an axis, by index. The rest of `x` is not read.

    Parameters
    ----------
    $x
    indices : int or array_like of int
        The positions to take. Negative ones count from the end.
    axis : int, optional
        The axis to index. By default the flattened array is indexed.
    $out $device $stream $progress

    Returns
    -------
    scalar, numpy.ndarray or DeviceArray
        A `DeviceArray` if any operand is on the GPU. On the host, a result with no axes is a
        NumPy scalar.

    Raises
    ------
    IndexError
        If an index is out of range.
    $if_null

    Examples
    --------
    >>> gp.take([[1, 2], [3, 4], [5, 6]], [2, 0, -1], axis=0).tolist()
    [[5, 6], [1, 2], [5, 6]]
    """
    array, wanted = as_input(x, "x"), as_input(indices, "indices")
    check_movable(array.dtype, "take")
    if wanted.dtype.kind not in "iu" and wanted.size:
        remedy = "; for a mask, use gp.copy_if" if wanted.dtype.kind == "b" else ""
        raise TypeError(f"indices must be integers, not {wanted.dtype}{remedy}")
    array = array if array.ndim else array[None]
    if np.iterable(axis):
        raise TypeError(f"take takes one axis, not {axis!r}")
    outer, indexed = (0, array.ndim) if axis is None else (normalize_axes(axis, array.ndim)[0], 1)
    length = math.prod(array.shape[outer : outer + indexed])
    shape = (*array.shape[:outer], *wanted.shape, *array.shape[outer + indexed :])
    nbytes = checked_nbytes(shape, array.dtype.itemsize)
    extent = Extent(math.prod(shape), read=nbytes + wanted.nbytes, written=nbytes)
    call = Call(_TAKE, (array, wanted), out, device, stream, progress, extent)
    is_scalar = out is None and not shape and not call.placement.resident
    result = call.output(shape, array.dtype)

    def compute(call: Call) -> None:
        work = Workspace(call)
        if wanted.size:
            subject = "the flattened array" if axis is None else f"axis {outer}"
            table = _checked_indices(work, wanted, length, subject)
        if not result.size:
            return
        is_in_reach = type(array) is (np.ndarray if work.stream is None else DeviceArray)
        if (
            is_in_reach
            and not call.in_batches
            and is_contiguous(result)
            and result.dtype == array.dtype
        ):
            _core.take(call, array, outer, indexed, table, result)
        elif isinstance(array, Derived) and array._in_batches:
            items = _from_files(work, array, outer, indexed, work.fetched(table)[0] % length)
            call.steps.copy(call, items.reshape(shape), result)
        else:
            call.steps.copy(call, gathered(work, array, outer, indexed, table, shape), result)

    call.run(compute)
    return call.end(result[()]) if is_scalar else call.finish()


publish("pygpuprim", [take])
