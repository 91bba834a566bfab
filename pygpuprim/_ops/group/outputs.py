"""Each op of `aggregate`: the fields that it needs, and how its result is read off them."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from ... import _core
from ..._arrays.device_array import Input
from ..._base.dtypes import INT64, DType, canonical
from ..._base.layout import Shape
from ..._base.times import NAT
from ..._dispatch.call import Call
from ..._expr.expr import as_expr
from ..order.interpolation import median_of
from ..order.lines import ordered_dtype
from ..reduce import result_dtype
from .plan import ABSENT, Field, Planner, as_rows
from .table import Groups, Request

GroupOp = Literal["count", "sum", "mean", "min", "max", "argmin", "argmax", "var", "std", "median"]
OPS: tuple[str, ...] = get_args(GroupOp)

_SIZE = Field(_core.TALLY)
_MOMENTS = {"mean": _core.GROUP_MEAN, "var": _core.GROUP_VAR, "std": _core.GROUP_STD}


class Values(NamedTuple):
    items: Input  # with no nulls
    valid: Input | None


class Output(NamedTuple):
    op: str
    dtype: DType
    row_shape: Shape
    request: Request | None  # for a median, its count; None if its rows have no items
    finds_nat: int = ABSENT  # the field of the greatest, for a sum of durations


def output_dtype(op: str, dtype: DType, name: str) -> DType:
    try:
        if op == "median":
            return median_of(ordered_dtype(dtype, op)).dtype
        return INT64 if op == "count" else result_dtype(op, dtype)
    except TypeError as error:
        raise TypeError(f"for {name!r}, {error}") from None


def size(planner: Planner) -> Output:
    return Output("size", INT64, (), Request(_core.GROUP_FIELD, planner.field(_SIZE)))


def planned(planner: Planner, op: str, dtype: DType, values: Values, source: Any = None) -> Output:
    """Adds its fields to the plan. `source` names the values where several plans must be alike:
    the fields then depend on nothing else, such as whether this part of them has nulls."""
    row_shape, own_dtype = values.items.shape[1:], canonical(values.items.dtype)
    items, columns = as_rows(values.items)
    if not columns:
        return Output(op, dtype, row_shape, None)
    valid = ABSENT if values.valid is None else planner.column(as_rows(values.valid)[0])

    def field(kind: int, is_reversed: bool = False) -> int:
        is_tally = kind == _core.TALLY
        if is_tally and valid == ABSENT and source is None:
            return planner.field(_SIZE)
        place = ABSENT if is_tally and valid != ABSENT else planner.column(items)
        own = Field(kind, INT64 if is_tally else own_dtype, is_reversed, columns, place, valid)
        return planner.field(own, None if source is None else (source, kind, is_reversed))

    if op in ("count", "median"):
        return Output(op, dtype, row_shape, Request(_core.GROUP_FIELD, field(_core.TALLY)))
    if op == "sum":
        finds_nat = field(_core.GREATEST) if dtype.kind == "m" else ABSENT
        request = Request(_core.GROUP_FIELD, field(_core.TOTAL))
        return Output(op, dtype, row_shape, request, finds_nat)
    if op in _MOMENTS:
        squares = ABSENT if op == "mean" else field(_core.SQUARES)
        request = Request(_MOMENTS[op], field(_core.TOTAL), squares, field(_core.TALLY))
        return Output(op, dtype, row_shape, request)
    may_be_empty = valid != ABSENT or source is not None or not planner.keys
    finds_row = op.startswith("arg")
    request = Request(
        _core.GROUP_ROW if finds_row else _core.GROUP_FIELD,
        field(_core.FIRST_GREATEST if finds_row else _core.GREATEST, op.endswith("min")),
        tally=field(_core.TALLY) if may_be_empty else ABSENT,
    )
    return Output(op, dtype, row_shape, request)


def check_has_values(call: Call, groups: Groups, name: str, output: Output) -> None:
    request = output.request
    if request is None or request.tally == ABSENT or output.dtype.kind in "fmM":
        return
    counts = np.empty((groups.count, *output.row_shape), INT64)
    if not groups.finish(call, Request(_core.GROUP_FIELD, request.tally), counts).all():
        remedy = (
            "" if output.op.startswith("arg") else "pass gp.lazy(x).astype(float) to get NaN, or "
        )
        raise ValueError(
            f"a group has no values for {name!r}, and {output.dtype} has no NaN for their "
            f"{output.op}; {remedy}leave such rows out with where=, or fill what is missing, with "
            "gp.lazy(x).fill_null(value) or np.nan_to_num"
        )


def fill(call: Call, groups: Groups, output: Output, order: Any, ddof: float, out: Any) -> None:
    """Of any but a median."""
    if output.request is None:
        return
    groups.finish(call, output.request, out, order, ddof)
    if output.finds_nat != ABSENT:
        greatest = np.empty_like(out) if type(out) is np.ndarray else call.new(out.shape, out.dtype)
        groups.finish(call, Request(_core.GROUP_FIELD, output.finds_nat), greatest, order)
        is_nat, ticks = as_expr(greatest.view(INT64), "sum") == NAT, out.view(INT64)
        call.compute_aside(np.where(is_nat, NAT, as_expr(ticks, "sum")), ticks)
