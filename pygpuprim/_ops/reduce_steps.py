"""A reduction's steps, for what is not one array of numbers: tables, dates and files."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _core
from .._arrays.device_array import Input, as_input
from .._arrays.operators import Derived
from .._base.dtypes import FLOAT64, INT64, DType, canonical
from .._base.times import NAT
from .._containers.frames import Frame
from .._containers.stores import Window
from .._dispatch.call import Call
from .._expr.expr import Expr, as_expr, of_column, within
from .._expr.filters import Filter, as_filter, both, fusable, skipping_nulls, without_nan
from .._expr.predicates import Predicate
from .._runtime.devices import CPU

_ADDING = frozenset(["sum", "mean", "count_nonzero", "any", "all"])


def _of_numbers(
    call: Call, op: str, x: Input, bits: int, kept: Filter, option: Any, out: Any, watch: bool
) -> bool:
    if (
        op in _ADDING
        and not out.shape
        and (isinstance(x, Derived) or isinstance(kept.mask, Derived))
    ):
        # The CPU masks an array of floats as it loads them, which is faster still.
        is_float_sum = op in ("sum", "mean") and x.dtype.kind == "f"
        if not (is_float_sum and call.placement.gpu == CPU and as_expr(x, op)._is_one_array):
            x, kept = fusable(x, kept)
    if not (
        type(out) is Window
        or any(isinstance(own, Derived) and own._in_batches for own in (x, kept.mask))
    ):
        return _core.reduce(call, _core.REDUCE_OPS[op], x, bits, kept, option, out, watch)
    from . import reduce_batches

    return reduce_batches.reduce(call, op, x, bits, kept, option, out, watch)


def _of_times(
    call: Call, op: str, x: Input, bits: int, kept: Filter, option: Any, out: Any, watch: bool
) -> bool:
    """NaT is the least integer, so it wins a `min`. Less one it wraps, and wins a `max`."""
    ticks = as_expr(x, op)._ticks()
    option = None if option is None else option.view(INT64)
    skips_nat = op in ("min", "max") and kept.ranges is not None and _drops_nat(kept.ranges)
    is_shifted = op == "argmax" or op == ("min" if skips_nat else "max")
    if not is_shifted and op != "sum":
        return _of_numbers(call, op, ticks._simplest(), bits, kept, option, out, watch)
    if is_shifted and kept.ranges is not None:
        kept = Filter(both(kept.mask, within(ticks._bare(), kept.ranges)))
    if op == "argmax":
        return _of_numbers(call, op, ticks - 1, bits, kept, None, out, watch)
    found = call.new(out.shape, INT64)
    if is_shifted:
        option = None if option is None else (np.array([option]) - 1)[0]
        too_few = _of_numbers(call, op, ticks - 1, bits, kept, option, found, watch)
        result: Any = as_expr(found, op) + 1
    else:
        least, plain = call.new(out.shape, INT64), ticks._simplest()
        call.expect(x, x, kept.mask, kept.mask)
        too_few = _of_numbers(call, op, plain, bits, kept, None, found, False)
        _of_numbers(call, "min", plain, bits, kept, INT64.type(0), least, False)
        result = np.where(as_expr(least, op) == NAT, NAT, found)
    call.compute_aside(result, found)
    call.deliver(found.view(canonical(out.dtype)), out)
    return too_few


def _drops_nat(ranges: bytes) -> bool:
    lows, spans = np.frombuffer(ranges, np.uint64).reshape(-1, 2).T
    return not (np.uint64(-NAT) - lows <= spans).any()


def reduce(
    call: Call, op: str, x: Input, bits: int, kept: Filter, option: Any, out: Any, watch: bool
) -> bool:
    """As the core's. Returns whether it watched, and an output had too few items."""
    x, kept = skipping_nulls(x, kept)
    step = _of_times if x.dtype.kind in "mM" else _of_numbers
    return step(call, op, x, bits, kept, option, out, watch)


def frame_of(x: Input, bits: int) -> Frame | None:
    """The table that `x` is, if it is to be reduced down each of its columns."""
    if type(x) is not Expr or bits != 1 or not x._is_one_array:
        return None
    window = x._inputs[0]
    frame = getattr(window, "source", None)
    if type(frame) is not Frame or x.shape != frame.shape:
        return None
    whole = frame.column()
    is_whole = (window.offset, window.strides) == (0, whole.values.strides)
    return frame if is_whole and x._has_nulls == frame.may_have_nulls else None


def values_of(frame: Frame, mask: Any) -> list[Any]:
    """What reducing it column by column reads."""
    return [*(own.values for own in frame.columns), mask]


def columns_of(
    frame: Frame, where: Any, mask: Any, skips_nan: bool
) -> Iterator[tuple[Input, Filter]]:
    """Each in its own dtype, with its filter. `mask` is `where` for the whole, if that is one."""
    for place, column in enumerate(frame.columns):
        x = as_input(of_column(column), "x")
        own = where if isinstance(where, Predicate) else None if mask is None else mask[:, place]
        yield x, without_nan(own, x) if skips_nan else as_filter(own, x)


def _as_dtype(x: Input, dtype: DType, kept: Filter) -> tuple[Input, Filter]:
    if canonical(x.dtype) == dtype:
        return x, kept
    x, kept = skipping_nulls(x, kept)
    own = as_expr(x, "x")
    if kept.ranges is not None:
        kept = Filter(both(kept.mask, within(own._bare(), kept.ranges)))
    return own.astype(dtype), kept


def by_columns(
    call: Call, op: str, frame: Frame, selection: tuple[Any, Any, bool], option: Any, out: Any
) -> bool:
    """Each column's result is rounded once, to the dtype of `out`.

    `selection` is the last arguments of `columns_of`.
    """
    call.expect(*values_of(frame, selection[1]))
    dtype, too_few = canonical(out.dtype), False
    results = np.empty(out.shape, dtype)
    for place, (x, kept) in enumerate(columns_of(frame, *selection)):
        if op in ("min", "max") or dtype.kind == "m":
            x, kept = _as_dtype(x, dtype, kept)
        is_widened = dtype.kind == "f" and x.dtype.kind != "f"
        result = np.empty((), FLOAT64 if is_widened else dtype)
        too_few |= reduce(call, op, x, 1, kept, option, result, True)
        with np.errstate(over="ignore"):
            results[place] = result
    call.deliver(results, out)
    return too_few
