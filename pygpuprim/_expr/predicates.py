"""Conditions that run inside a kernel."""

from __future__ import annotations

import functools
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._arrays.device_array import as_input
from .._arrays.operators import Derived
from .._base import times
from .._base.dtypes import BOOL, DType, canonical, numeric
from .._base.pickling import check_format
from .._dispatch.call import Call
from .._dispatch.placement import Primitive
from .._dispatch.progress import Progress
from .._runtime.devices import Device
from . import ranges

# A predicate is a program in postfix order, so nothing about it recurses. Each step holds its
# value's type because 1, 1.0 and np.float32(1) are equal as keys but compare differently.
_Step: TypeAlias = tuple[str, Any, type]

_MASK = Primitive("mask")
MAX_STEPS = 1024
_PICKLE_VERSION = 2  # written only if there is a date or a duration, which is a tuple

_NEGATIONS = {"eq": "ne", "notnan": "isnan"}
_COMPARISONS = "gt", "ge", "lt", "le", "eq"
_OPERAND_COUNTS = dict.fromkeys([*_COMPARISONS, "notnan", "isfinite"], 0) | {"~": 1, "&": 2, "|": 2}

FORMS = (
    "a bool mask, or a predicate: gp.gt(v), ge, lt, le, eq, ne, gp.between(lo, hi), gp.isnan(), "
    "gp.notnan() or gp.isfinite(), combined with & | ~"
)


@functools.lru_cache(maxsize=256)
def _compile(steps: tuple[_Step, ...], dtype: DType) -> bytes:
    stack: list[ranges.Ranges] = []
    for name, value, _ in steps:
        if name == "~":
            stack.append(ranges.complement(stack.pop(), dtype))
        elif name == "|":
            stack.append(ranges.union(stack.pop(), stack.pop()))
        elif name == "&":
            stack.append(ranges.intersection(stack.pop(), stack.pop(), dtype))
        elif name in ("notnan", "isfinite"):
            stack.append(ranges.numbers(dtype, finite=name == "isfinite"))
        else:
            stack.append(ranges.comparison(name, value, dtype))
    return ranges.encoded(stack.pop(), dtype)


def _step(name: str, value: Any = None) -> _Step:
    return name, value, type(value)


def _is_real(value: Any) -> bool:
    return (
        value.dtype.kind in "biuf"
        if isinstance(value, np.generic)
        else isinstance(value, (int, float))
    )


def _is_moment(value: Any) -> bool:
    return isinstance(value, times.Moment) and np.dtype(value.dtype).kind in "mM"


def _is_program(steps: Any) -> bool:
    depth = 0
    for name, value in steps:
        if name not in _OPERAND_COUNTS or depth < _OPERAND_COUNTS[name]:
            return False
        if not (_is_real(value) or _is_moment(value) if name in _COMPARISONS else value is None):
            return False
        depth += 1 - _OPERAND_COUNTS[name]
    return depth == 1 and len(steps) <= MAX_STEPS


class Predicate:
    """A test on the items of an array, made by `gt`, `between`, `isnan` and the like.

    Combine predicates with `&`, `|` and `~`. Calling one gives its mask.

    >>> (gp.gt(1) & gp.ne(3))(np.arange(5))
    array([False, False,  True, False,  True])
    """

    __slots__ = ("_encodings", "_steps")
    __array_ufunc__ = None  # mask & predicate is an error, not an array of predicates

    def __init__(self, steps: tuple[_Step, ...]) -> None:
        if len(steps) > MAX_STEPS:
            raise ValueError(f"a predicate has at most {MAX_STEPS} terms and operators; use a mask")
        self._steps = steps
        self._encodings: dict[DType, bytes] = {}  # quicker than hashing the steps for `_compile`

    def _encoded(self, dtype: DType) -> bytes:
        encoded = self._encodings.get(dtype)
        if encoded is None:
            own = canonical(dtype) if dtype.kind in "mM" else numeric(dtype, "a predicate")
            encoded = self._encodings[dtype] = _core.in_default_fp_env(_compile, self._steps, own)
        return encoded

    def _ranges_for(self, x: Any) -> bytes:
        dtype = x.dtype
        encoded = self._encoded(dtype)
        if dtype.kind == "M":
            values = [value for _, value, _ in self._steps if value is not None]
            zones = [value.is_zoned for value in values if value.ticks != times.NAT]
            times.check_zones(getattr(x, "_is_zoned", False), *zones)
        return encoded

    def _joined(self, other: object, operator: str) -> Predicate:
        if not isinstance(other, Predicate):
            raise TypeError(
                f"a predicate combines only with another, not with {type(other).__name__}; "
                "call it on an array to get a mask"
            )
        return Predicate((*self._steps, *other._steps, _step(operator)))

    def __and__(self, other: Predicate) -> Predicate:
        return self._joined(other, "&")

    def __or__(self, other: Predicate) -> Predicate:
        return self._joined(other, "|")

    def __invert__(self) -> Predicate:
        return Predicate((*self._steps, _step("~")))

    def __bool__(self) -> bool:
        raise TypeError("a predicate has no truth value; use & | ~ rather than and, or, not")

    def __call__(
        self, x: Any, *, device: Device = None, stream: Any = None, progress: Progress = None
    ) -> Any:
        """The mask, which is false at a null; or for an Expr, another, which is null there."""
        from . import eager, expr

        if isinstance(x, Derived):
            if not (device is stream is progress is None):
                raise TypeError("a predicate of an Expr computes nothing, so it takes no options")
            return expr.within(x, self._ranges_for(x))  # type: ignore[arg-type]
        array = as_input(x, "x")
        encoded = self._ranges_for(array)
        mask: Any
        if isinstance(array, Derived):
            mask = expr.within(array, encoded)._as_mask()  # type: ignore[arg-type]
        else:
            mask = *eager.mask_program(encoded, array.dtype), (array,), array.shape
        call = Call(_MASK, (array,), None, device, stream, progress)
        call.steps.copy(call, mask, call.output(array.shape, BOOL))
        return call.finish()

    def __repr__(self) -> str:
        """As it was written, though `ne`, `isnan` and `between` are kept as several steps."""
        stack: list[str] = []
        names = [name for name, _, _ in self._steps]
        for place, (name, value, _) in enumerate(self._steps):
            if name == "~" and names[place - 1] in _NEGATIONS:
                negated = names[place - 1]
                stack.append(_NEGATIONS[negated] + stack.pop().removeprefix(negated))
            elif name == "~":
                stack.append(f"~{stack.pop()}")
            elif names[max(place - 2, 0) : place + 1] == ["ge", "le", "&"]:
                low, high = (step[1] for step in self._steps[place - 2 : place])
                stack[-2:] = [f"between({low!r}, {high!r})"]
            elif name in "&|":
                right = stack.pop()
                stack.append(f"({stack.pop()} {name} {right})")
            else:
                stack.append(f"{name}({'' if value is None else repr(value)})")
        return stack.pop()

    def __getstate__(self) -> tuple[int, list[tuple[str, Any]]]:
        steps = [(name, tuple(v) if _is_moment(v) else v) for name, v, _ in self._steps]
        return _PICKLE_VERSION if any(type(v) is tuple for _, v in steps) else 1, steps

    def __setstate__(self, state: tuple[int, Any]) -> None:
        check_format(state[0], _PICKLE_VERSION, "this predicate was")
        steps = [(name, times.Moment(*v) if type(v) is tuple else v) for name, v in state[1]]
        if not _is_program(steps):
            raise ValueError("this pickled predicate is damaged, or has an unknown operator")
        Predicate.__init__(self, tuple(_step(name, value) for name, value in steps))


def _comparison(name: str, value: Any) -> Predicate:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    value = times.as_moment(value) or value
    if not (_is_real(value) or _is_moment(value)):
        raise TypeError(
            "a predicate compares with a real number, a date or a duration, not "
            + type(value).__name__
        )
    return Predicate((_step(name, value),))


def gt(value: Any) -> Predicate:
    """Items greater than `value`.

    >>> gp.copy_if([1, 2, 3], gp.gt(2))
    array([3])
    """
    return _comparison("gt", value)


def ge(value: Any) -> Predicate:
    """Items greater than or equal to `value`.

    >>> gp.copy_if([1, 2, 3], gp.ge(2))
    array([2, 3])
    """
    return _comparison("ge", value)


def lt(value: Any) -> Predicate:
    """Items less than `value`.

    >>> gp.copy_if([1, 2, 3], gp.lt(2))
    array([1])
    """
    return _comparison("lt", value)


def le(value: Any) -> Predicate:
    """Items less than or equal to `value`.

    >>> gp.copy_if([1, 2, 3], gp.le(2))
    array([1, 2])
    """
    return _comparison("le", value)


def eq(value: Any) -> Predicate:
    """Items equal to `value`.

    >>> gp.copy_if([1, 2, 3], gp.eq(2))
    array([2])
    """
    return _comparison("eq", value)


def ne(value: Any) -> Predicate:
    """Items not equal to `value`, which includes NaN.

    >>> gp.copy_if([1, 2, np.nan], gp.ne(2))
    array([ 1., nan])
    """
    return ~eq(value)


def between(lo: Any, hi: Any) -> Predicate:
    """Items from `lo` to `hi`, both included.

    >>> gp.copy_if([1, 2, 3, 4], gp.between(2, 3))
    array([2, 3])
    """
    return ge(lo) & le(hi)


def notnan() -> Predicate:
    """Items that are not NaN.

    >>> gp.copy_if([1, np.nan, np.inf], gp.notnan())
    array([ 1., inf])
    """
    return Predicate((_step("notnan"),))


def isnan() -> Predicate:
    """Items that are NaN.

    >>> gp.isnan()([1, np.nan])
    array([False,  True])
    """
    return ~notnan()


def isfinite() -> Predicate:
    """Items that are neither NaN nor infinite.

    >>> gp.copy_if([1, np.nan, np.inf], gp.isfinite())
    array([1.])
    """
    return Predicate((_step("isfinite"),))


MAKERS = gt, ge, lt, le, eq, ne, between, notnan, isnan, isfinite
