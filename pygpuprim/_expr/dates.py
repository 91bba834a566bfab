"""Operations on dates and durations, in terms of their ticks. NaT behaves as NaN does."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base import times
from .._base.dtypes import FLOAT64, INT64, DType, canonical, numeric
from .._base.times import NAT
from . import predicates
from .expr import Expr, as_expr, scalar

_DAYS = np.dtype("M8[D]")
_GREATEST = 2**63 - 1
_NAT_INPUTS = scalar(NAT, INT64)._inputs
# Each comparison as a predicate of its left operand, and of its right.
_COMPARISONS = {
    "less": ("lt", "gt"),
    "less_equal": ("le", "ge"),
    "greater": ("gt", "lt"),
    "greater_equal": ("ge", "le"),
    "equal": ("eq", "eq"),
    "not_equal": ("ne", "ne"),
}


def _dated(ticks: Expr, dtype: DType, is_zoned: bool) -> Expr:
    if dtype.kind not in "mM":
        return ticks
    return ticks._with(ticks._traits._replace(time=dtype, is_zoned=is_zoned and dtype.kind == "M"))


def _as_operand(x: Any, user: str) -> Any:
    """An Expr, or a Python integer."""
    moment = times.as_moment(x)
    if moment is not None:
        return _dated(scalar(moment.ticks, INT64), np.dtype(moment.dtype), moment.is_zoned)
    return x if type(x) is int else as_expr(x, user)


def _are_zoned(operands: Sequence[Any]) -> bool:
    """NaT goes with either."""
    dates = [x for x in operands if type(x) is Expr and x.dtype.kind == "M"]
    zones = [x._traits.is_zoned for x in dates if x._arrays or x._inputs != _NAT_INPUTS]
    times.check_zones(*zones)
    return any(zones)


def _rescaled(ticks: Any, old: int, new: int) -> Any:
    """Rounds down, as NumPy does; but a value that does not fit becomes the nearest that does."""
    factor, divisor = (own // math.gcd(old, new) for own in (old, new))
    if max(factor, divisor) > _GREATEST:
        raise OverflowError("the two units of time are too far apart to be converted")
    if factor > 1:
        limit = _GREATEST // factor
        beyond = np.sign(ticks) * _GREATEST
        ticks = np.where(abs(ticks) > limit, beyond, ticks * factor)
    return ticks // divisor if divisor > 1 else ticks


def _ticks_in(x: Any, dtype: DType) -> Any:
    if type(x) is not Expr or x.dtype.kind not in "mM":
        return x if type(x) is not Expr else x.astype(dtype if dtype.kind == "f" else INT64)
    own, ticks = x.dtype, x._ticks()
    old, new = times.tick_length(own), times.tick_length(dtype)
    from_months, to_months = times.is_in_months(own), times.is_in_months(dtype)
    if (old, from_months) == (new, to_months) or not old or not new:
        return ticks
    day = times.tick_length(_DAYS)
    if from_months == to_months:
        converted = _rescaled(ticks, old, new)
    elif own.kind == "m":
        raise TypeError(f"{own} cannot become {dtype}, since months differ in length")
    elif from_months:
        converted = _rescaled(times.first_day(_rescaled(ticks, old, 1)), day, new)
    else:
        converted = _rescaled(times.month_of(_rescaled(ticks, old, day)), 1, new)
    return np.where(ticks == NAT, NAT, converted)


def astype(x: Expr, dtype: DType) -> Expr:
    if dtype.kind not in "mM":
        return x._ticks().astype(numeric(dtype, "astype"))
    if x.dtype.kind not in "biu" + dtype.kind:
        raise TypeError(f"astype cannot turn {x.dtype} into {dtype}")
    if not times.tick_length(dtype) and x.dtype.kind == dtype.kind:
        return x
    return _dated(_ticks_in(x, dtype), canonical(dtype), x._traits.is_zoned)


def promoted(name: str, inputs: Sequence[Any]) -> tuple[list[Any], Any]:
    """Their ticks in a common unit, and a function that makes such ticks dates again."""
    operands = [_as_operand(x, name) for x in inputs]
    dtypes = [x.dtype for x in operands if type(x) is Expr]
    if len({dtype.kind for dtype in dtypes}) > 1 or (
        dtypes[0].kind == "M" and int in map(type, operands)
    ):
        raise TypeError(f"{name} cannot mix dates, durations and numbers")
    dtype = np.result_type(*dtypes)
    dated = functools.partial(_dated, dtype=dtype, is_zoned=_are_zoned(operands))
    return [_ticks_in(x, dtype) for x in operands], dated


def _compared_with_scalar(name: str, inputs: Sequence[Any]) -> Expr | None:
    """A predicate is exact whatever the two units."""
    for side in 1, 0:
        if times.as_moment(inputs[side]) is not None or type(inputs[side]) is int:
            test = getattr(predicates, _COMPARISONS[name][1 - side])(inputs[side])
            return test(_as_operand(inputs[1 - side], name))  # type: ignore[no-any-return]
    return None


def _of_ticks(ufunc: np.ufunc, ticks: list[Any], is_nat: Any, result: DType) -> Any:
    name = ufunc.__name__
    if name in ("negative", "positive", "absolute", "minimum", "fmax"):
        return ufunc(*ticks)  # NaT is the least integer, and its own negative
    if name in ("isnat", "isnan", "isfinite"):
        return ~is_nat if name == "isfinite" else is_nat
    if name == "fmin":  # less one, NaT wraps to the greatest
        return np.minimum(ticks[0] - 1, ticks[1] - 1) + 1
    if name in _COMPARISONS:
        return np.where(is_nat, name == "not_equal", ufunc(*ticks))
    if name == "divide" and result == FLOAT64:
        return np.where(is_nat, np.nan, ufunc(*ticks))
    if name == "floor_divide" and result == INT64:
        return np.where(is_nat, 0, ufunc(*ticks))
    if name == "remainder":
        return np.where(is_nat | (ticks[1] == 0), NAT, ufunc(*ticks))
    if name in ("add", "subtract", "maximum", "multiply"):
        return np.where(is_nat, NAT, ufunc(*ticks))
    return None


def call(ufunc: np.ufunc, inputs: Sequence[Any]) -> Expr:
    """Some of the inputs are dates or durations."""
    name = ufunc.__name__
    if name in _COMPARISONS and (compared := _compared_with_scalar(name, inputs)) is not None:
        return compared
    operands = [_as_operand(x, name) for x in inputs]
    kinds = [x.dtype if type(x) is Expr else INT64 for x in operands]
    refusal = (
        f"{name} does not support {' and '.join(map(str, kinds))}; a duration divided by "
        "np.timedelta64(1, 's') is a number"
    )
    try:
        *loop, result = ufunc.resolve_dtypes((*kinds, None))
    except TypeError:
        raise TypeError(refusal) from None
    if any(dtype.kind not in "mMi" for dtype in loop):
        raise TypeError(refusal)
    is_zoned = _are_zoned(operands)
    ticks = [_ticks_in(x, dtype) for x, dtype in zip(operands, loop, strict=True)]
    nats = [own == NAT for own, kind in zip(ticks, kinds, strict=True) if kind.kind in "mM"]
    value = _of_ticks(ufunc, ticks, functools.reduce(operator.or_, nats), result)
    if value is None:
        raise TypeError(refusal)
    valids = [x._traits.valid for x in operands if type(x) is Expr]
    if valids := [own for own in valids if own is not None]:  # NaT beside a null is null
        value = value._with_validity(functools.reduce(operator.and_, valids))
    return _dated(value, result, is_zoned)
