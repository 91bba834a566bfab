"""NumPy's functions, as operations of an expression, with NumPy 2's promotion."""

from __future__ import annotations

import datetime
import functools
import operator
from typing import Any, TypeAlias

import numpy as np

from .._arrays.device_array import as_input
from .._arrays.memory import to_numpy
from .._base.dtypes import BOOL, INT64, DType, integer_range, numeric
from .._base.scalars import as_item
from .._base.times import Moment
from .._containers.labels import common_unit, unit_of
from . import dates
from .binding import negative_exponent
from .expr import Expr, as_expr, operation, scalar, within
from .lowering import COMPARISONS
from .predicates import eq, isnan, notnan

MAX_MEMBERS = 64

_NAMES = """add subtract multiply divide floor_divide remainder power negative positive absolute
    bitwise_and bitwise_or bitwise_xor invert left_shift right_shift
    sqrt square reciprocal sign copysign floor ceil trunc rint fmod minimum maximum fmin fmax
    isnan isinf isfinite isnat logical_and logical_or logical_xor logical_not
    exp expm1 log log1p log2 log10 tanh sin cos arcsin arccos arctan arctan2"""
UFUNCS = {getattr(np, name): name for name in (*_NAMES.split(), *COMPARISONS)}
# NumPy's own short cuts, which are exact.
_POWERS: dict[Any, np.ufunc] = {2: np.square, 0.5: np.sqrt, -1: np.reciprocal, 1: np.positive}
_TIMES = np.datetime64, np.timedelta64, datetime.date, datetime.timedelta
_NEVER_OVERFLOWS = 65504  # in any float dtype

# An operand is an Expr or a scalar. A Python int or float is weak: its kind is its type.
_Kind: TypeAlias = "DType | type"


def _is_time(kind: _Kind) -> bool:
    return getattr(kind, "kind", "") in ("m", "M")


def _operand(x: Any, user: str) -> tuple[Any, _Kind]:
    kind = type(x)
    if kind is float or kind is int:
        return x, kind
    if isinstance(x, _TIMES):
        return x, np.dtype("M8")  # all that matters here
    if isinstance(x, (bool, np.generic, int, float)):
        x = np.asarray(x)[()]
        return x, numeric(np.asarray(x).dtype, user)
    x = as_expr(x, user)
    return x, x.dtype


def as_scalar(x: Any, dtype: DType, user: str) -> Any:
    if dtype.kind != "f":
        return as_item(x.item() if isinstance(x, np.generic) else x, dtype, f"{user}'s operand")
    if -_NEVER_OVERFLOWS <= float(x) <= _NEVER_OVERFLOWS:
        return dtype.type(x)
    with np.errstate(all="ignore"):
        return dtype.type(x if isinstance(x, np.generic) else float(x))


@functools.lru_cache(maxsize=256, typed=True)
def _scalar_arg(x: Any, dtype: DType, user: str) -> Expr:
    return scalar(as_scalar(x, dtype, user), dtype)


def _as_arg(x: Any, dtype: DType, user: str) -> Expr:
    if type(x) is Expr:
        return x
    # The two zeros would share an entry, and each NaN would take another.
    return (_scalar_arg if x and x == x else _scalar_arg.__wrapped__)(x, dtype, user)


def converted(x: Any, dtype: DType, user: str) -> Expr:
    """As it would be if it were assigned to an array of the dtype."""
    x, kind = _operand(np.asarray(x, dtype) if isinstance(x, (list, tuple)) else x, user)
    if type(x) is Expr:
        return x.astype(dtype)
    return _as_arg(x, dtype, user) if isinstance(kind, type) else scalar(x, kind).astype(dtype)


@functools.lru_cache(maxsize=1024)
def _loop(ufunc: np.ufunc, requested: DType | None, *kinds: Any) -> tuple[DType, ...] | None:
    """The dtypes of the arguments, and last the result's; None for dates and durations.

    `kinds` are as `_cache_key` gives.
    """
    if any(map(_is_time, kinds)):
        return None
    name = UFUNCS[ufunc]
    kinds = tuple({"weak int": int, "weak float": float}.get(kind, kind) for kind in kinds)
    if (
        requested is not None
        and requested != BOOL
        and (name.startswith("logical_") or name in COMPARISONS)
    ):
        raise TypeError(f"{name} gives bool, not {requested}")
    if name.startswith("logical_"):
        return (BOOL,) * ufunc.nargs
    if name in ("floor", "ceil", "trunc") and requested is None:  # NumPy 1 makes them floats
        return kinds * 2
    if name in COMPARISONS and int in map(_weak_type, kinds):
        return (*(_common(*kinds),) * 2, BOOL)
    signature = (*[None] * ufunc.nin, requested)
    try:
        found = ufunc.resolve_dtypes((*kinds, None), signature=signature)
    except TypeError as error:
        names = " and ".join(getattr(kind, "__name__", str(kind)) for kind in kinds)
        raise TypeError(f"{name} does not support {names}: {error}") from None
    return tuple(numeric(dtype, name) for dtype in found)


def _weak_type(kind: _Kind) -> type | None:
    return kind if isinstance(kind, type) else None


def _cache_key(kind: _Kind) -> Any:
    """`float` itself would do, except that it equals the dtype float64."""
    return "weak float" if kind is float else "weak int" if kind is int else kind


def _common(*kinds: _Kind) -> DType:
    """np.result_type, but NumPy 1's would look at the values of scalars."""
    strong = [kind for kind in kinds if not isinstance(kind, type)]
    dtype = np.result_type(*strong) if strong else BOOL
    for kind in kinds:
        if kind is float and dtype.kind != "f":
            dtype = np.dtype(float)
        elif kind is int and dtype.kind == "b":
            dtype = INT64
    return dtype


def _foregone(ufunc: np.ufunc, operands: list[Any], dtype: DType) -> Expr | None:
    """A comparison with a Python integer that the dtype cannot hold has one answer throughout."""
    for place, x in enumerate(operands):
        if type(x) is int and x not in integer_range(dtype):
            sample = [0, 0]
            sample[place] = 1 if x > 0 else -1
            always = call(np.greater_equal, [operands[1 - place], integer_range(dtype)[0]])
            return always if ufunc(*sample) else call(np.invert, [always])
    return None


def call(ufunc: np.ufunc, inputs: Any, requested: DType | None = None) -> Expr:
    """`ufunc` is among UFUNCS."""
    name = UFUNCS[ufunc]
    operands, kinds = [], []
    for x in inputs:
        x, kind = (x, x.dtype) if type(x) is Expr else _operand(x, name)
        operands.append(x)
        kinds.append(_cache_key(kind))
    found = _loop(ufunc, requested, *kinds)
    if found is None:
        value = dates.call(ufunc, operands)
        return value if requested is None else value.astype(requested)
    *loop, dtype = found
    if name in COMPARISONS and loop[0].kind in "iu":
        foregone = _foregone(ufunc, operands, loop[0])
        if foregone is not None:
            return foregone
    if name == "power" and type(exponent := operands[1]) is not Expr:
        if dtype.kind == "i" and exponent < 0:
            raise negative_exponent()
        if dtype.kind == "f" and exponent in _POWERS:
            return call(_POWERS[exponent], [converted(operands[0], dtype, name)])
    args = [_as_arg(x, own, name) for x, own in zip(operands, loop, strict=True)]
    return operation(name, dtype, tuple(loop), args)


def _promoted(name: str, *inputs: Any) -> tuple[DType, list[Expr]]:
    """For dates and durations, the arguments are left as they are."""
    operands, kinds = zip(*(_operand(x, name) for x in inputs), strict=True)
    if any(map(_is_time, kinds)):
        return np.dtype("M8"), list(operands)
    dtype = _common(*kinds)
    return dtype, [_as_arg(x, dtype, name) for x in operands]


def where(condition: Any, *choices: Any) -> Expr:
    if len(choices) != 2:
        raise TypeError(
            "where takes a mask and two choices; for the items that it selects, use gp.copy_if"
        )
    dtype, args = _promoted("where", *choices)
    if _is_time(dtype):
        ticks, dated = dates.promoted("where", args)
        return dated(where(condition, *ticks))  # type: ignore[no-any-return]
    flags = _as_arg(_operand(condition, "where")[0], BOOL, "where")
    return operation("where", dtype, (BOOL, dtype, dtype), [flags, *args])


def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Expr:
    x = as_expr(a, "clip")
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    if x.dtype.kind in "iu":  # a bound beyond the dtype's own is no bound
        held = integer_range(x.dtype)
        low = None if type(low) is int and low <= held[0] else low
        high = None if type(high) is int and high >= held[-1] else high
    if low is None:
        return x if high is None else call(np.minimum, [x, high])
    if high is None:
        return call(np.maximum, [x, low])
    dtype, args = _promoted("clip", x, low, high)
    if _is_time(dtype):
        return call(np.minimum, [call(np.maximum, args[:2]), args[2]])
    return operation("clip", dtype, (dtype,) * 3, args)


def nan_to_num(x: Any, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Expr:
    own = as_expr(x, "nan_to_num")
    dtype = own.dtype
    if dtype.kind != "f":
        return own
    largest = np.finfo(dtype).max
    stand_ins = nan, largest if posinf is None else posinf, -largest if neginf is None else neginf
    args = [converted(value, dtype, "nan_to_num") for value in stand_ins]
    return operation("nan_to_num", dtype, (dtype,) * 4, [own, *args])


def isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> Expr:
    x = as_expr(element, "isin")
    if isinstance(test_elements, (set, frozenset)):
        test_elements = list(test_elements)
    common_unit(x._unit, unit_of(test_elements), "the operands of isin")
    members: Any = test_elements
    is_zoned = False
    if not (_is_time(x.dtype) and isinstance(members, (list, tuple))):  # which may have zones
        held = as_input(members, "test_elements")
        members, is_zoned = to_numpy(held).ravel(), getattr(held, "_is_zoned", False)
        if not _is_time(members.dtype):
            numeric(members.dtype, "isin")
    if len(members) > MAX_MEMBERS:
        raise ValueError(f"isin takes at most {MAX_MEMBERS} values, not {len(members)}")
    if is_zoned:
        members = [Moment(int(own.view(INT64)), own.dtype.str[1:], True) for own in members]
    is_member = functools.reduce(operator.or_, map(eq, members), isnan() & notnan())
    return within(x, (~is_member if invert else is_member)._ranges_for(x))
