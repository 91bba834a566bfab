from __future__ import annotations

from typing import Any, SupportsIndex

import numpy as np

from ... import _core
from ..._arrays.device_array import ArrayResult, Input, as_input
from ..._base import typed
from ..._base.axes import normalize_axes
from ..._base.docstrings import documented
from ..._base.dtypes import FLOAT32, INT64, DType
from ..._base.hints import ArrayInput, ArrayOutput, StreamLike
from ..._base.layout import checked_nbytes
from ..._base.pickling import publish
from ..._dispatch.batches import refuse_nulls_first
from ..._dispatch.boxes import part
from ..._dispatch.call import Call
from ..._dispatch.estimate import Cost
from ..._dispatch.placement import Extent, Primitive
from ..._dispatch.progress import Progress
from ..._dispatch.workspace import Workspace
from ..._expr.expr import as_expr
from ..._runtime.devices import Device, device_name
from .lines import Lines, arranged, key_dtype, like_lines, ordered_dtype

_SORT = Primitive(
    "sort",
    Cost(core_ns=0.8, core_ns_per_byte=1, float32_operations=2000, gpu_call_ns=230e3),
    needs_stream=True,
)
_ARGSORT = Primitive(
    "argsort",
    Cost(core_ns=7, core_ns_per_byte=0.7, float32_operations=4000, gpu_call_ns=230e3),
    needs_stream=True,
)
_WORTH_A_LOOK = 1 << 20  # items of a line, for a pass and a wait that may halve the sort's time
_MOST_NUMBERED = 2**32 - 1  # on a GPU
_WORTH_A_SAMPLE, _SAMPLE = 1 << 16, 32  # items
_COUNTED_SPAN, _EFFORT_OF_COUNTING = 1 << 10, 0.75


def _count(work: Workspace, mask: Any) -> int:
    return int(_core.reduce_all(work.aside, _core.REDUCE_OPS["count_nonzero"], mask, INT64))


def _has_odd_zeros_or_nans(work: Workspace, table: Any) -> bool:
    """Whether any float is not what its key stands for: -0, or a NaN that is not NumPy's."""
    bits = as_expr(table.view(f"u{table.itemsize}"), "sort")
    minus_zero, nan = np.array([-0.0, np.nan], table.dtype).view(bits.dtype)
    is_nan = np.isnan(as_expr(table, "sort"))
    return _count(work, (bits == minus_zero) | (is_nan & (bits != nan))) > 0


def _promise(work: Workspace, table: Any, descending: bool) -> int:
    if work.stream is None or table.dtype.kind != "f" or table.shape[1] < _WORTH_A_LOOK:
        return _core.ANY_ITEMS
    if table.dtype == FLOAT32 and not descending:
        greatest = _core.reduce_all(work.aside, _core.REDUCE_OPS["max"], table, FLOAT32)
        if greatest == greatest:
            return _core.NO_NANS
    return _core.ANY_ITEMS if _has_odd_zeros_or_nans(work, table) else _core.KEYS_SUFFICE


def sort_rows(work: Workspace, table: Any, out: Any, promise: int, descending: bool = False) -> Any:
    """Of a table that the workspace holds, into another."""
    _core.sort(work.aside, (table.dtype, descending), promise, table, out, None)
    return out


def argsort_rows(work: Workspace, table: Any, descending: bool = False, out: Any = None) -> Any:
    out = work.new(table.shape, INT64) if out is None else out
    _core.sort(work.aside, (table.dtype, descending), _core.ANY_ITEMS, table, None, out)
    return out


def _sort_lines(
    work: Workspace, lines: Lines, result: Any, descending: bool, numbers: bool
) -> None:
    """A few lines at a time, unless they can all stay where they are."""
    item_bytes = max(lines.x.dtype.itemsize, result.dtype.itemsize)
    is_in_place = work.holds(lines.x) and work.holds(result)
    most = lines.number if is_in_place else work.budget // (lines.length * item_bytes)
    for box, group in lines.groups(most, True):
        shape, target = (group.number, group.length), part(result, box)
        is_direct = work.holds(target)
        out = target.reshape(shape) if is_direct else work.new(shape, result.dtype)
        table = work.held(group.near(work).x, shape)
        if numbers:
            argsort_rows(work, table, descending, out)
        else:
            sort_rows(work, table, out, _promise(work, table, descending), descending)
        del table
        if not is_direct:
            work.call.steps.deliver(work.call, out.reshape(target.shape), target)
        work.count_pass(group.x)


def _too_large(call: Call, length: int, dtype: DType, numbers: bool) -> MemoryError:
    """One line takes its items, its result, and two buffers of keys and of places."""
    gpu, key_bytes = call.placement.gpu, key_dtype(dtype).itemsize
    each = dtype.itemsize + (8 + 2 * (key_bytes + 4) if numbers else dtype.itemsize + 2 * key_bytes)
    return MemoryError(
        f"sorting {length} items of {dtype} ({length * dtype.itemsize} bytes) takes up to "
        f"{length * each} bytes on {device_name(gpu)}, which has at most {_core.gpu_room(gpu)} "
        f"left, and numbers at most {_MOST_NUMBERED} items; pass device='cpu', with host data"
    )


def seems_countable(x: Input) -> bool:
    """By a sample: whether it holds integers in a range so small that the CPU sorts by counting."""
    if type(x) is not np.ndarray or x.dtype.kind not in "iu":
        return False
    sample = x.flat[:: x.size // _SAMPLE | 1].tolist()
    return bool(max(sample) - min(sample) < _COUNTED_SPAN)


def _effort(x: Input, length: int, numbers: bool) -> float:
    if length >= _WORTH_A_SAMPLE and x.size and not numbers and seems_countable(x):
        return _EFFORT_OF_COUNTING
    return (length.bit_length() / 16) ** 3  # longer lines take more rounds, from slower memory


def _sorted(
    x: Any,
    axis: Any,
    descending: Any,
    out: Any,
    device: Device,
    stream: Any,
    progress: Progress,
    numbers: bool,
) -> Any:
    primitive = _ARGSORT if numbers else _SORT
    array: Input = as_input(x, "x")
    dtype = ordered_dtype(array.dtype, primitive.name)
    if np.iterable(axis):
        raise TypeError(f"{primitive.name} takes one axis, not {axis!r}")
    array = array[None] if not array.ndim and (axis is None or numbers) else array
    along = 0 if axis is None else normalize_axes(axis, array.ndim)[0]
    shape, result_dtype = (
        (array.size,) if axis is None else array.shape,
        INT64 if numbers else dtype,
    )
    effort = _effort(array, shape[along], numbers)
    extent = Extent(effort=effort, written=checked_nbytes(shape, result_dtype.itemsize))
    call = Call(primitive, (array,), out, device, stream, progress, extent)
    bits = (1 << array.ndim) - 1 if axis is None else 1 << along
    lines, order = arranged(array, None, bits, True)

    def fill(work: Workspace) -> None:
        result = call.output(shape, result_dtype)
        call.bytes_out = result.nbytes
        if array.size:
            _sort_lines(work, lines, like_lines(result, along, order), bool(descending), numbers)

    def compute(call: Call) -> None:
        work = Workspace(call)
        refuse_nulls_first(call, array)
        try:
            work.run(lambda: fill(work), [array], lines.length * dtype.itemsize)
        except MemoryError as error:
            if work.stream is None or call.placement.may_move or call.was_stopped:
                raise
            raise _too_large(call, lines.length, dtype, numbers) from error

    call.run(compute)
    return call.finish()


@typed.Sort
@documented
def sort(
    x: ArrayInput,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ArrayResult:
    """Make a stably sorted copy. NaN is the greatest value, and the two zeros are equal.

    Parameters
    ----------
    $x $axis.order $descending $out $device $stream $progress

    Returns
    -------
    $array

    Raises
    ------
    $if_null

    See Also
    --------
    argsort, top_k

    Examples
    --------
    >>> gp.sort([3.0, np.nan, 1.0, 2.0], descending=True)
    array([nan,  3.,  2.,  1.])
    """
    return _sorted(x, axis, descending, out, device, stream, progress, False)


@typed.Sort
@documented
def argsort(
    x: ArrayInput,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ArrayResult:
    """Find the int64 indices that put an array in the order of `sort`.

    Ties go to the lower index, in descending order too.

    Parameters
    ----------
    $x $axis.order $descending $out $device $stream $progress

    Returns
    -------
    $array

    Raises
    ------
    $if_null

    Examples
    --------
    >>> gp.argsort([5, 7, 5, 9], descending=True)
    array([3, 1, 0, 2])
    """
    return _sorted(x, axis, descending, out, device, stream, progress, True)


publish("pygpuprim", [argsort, sort])
