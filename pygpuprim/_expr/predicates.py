"""Conditions that run inside a kernel."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .. import _core
from .._arrays.device_array import ArrayResult, as_input
from .._arrays.operators import Derived
from .._base import times, typed
from .._base.docstrings import documented
from .._base.dtypes import BOOL, DType, canonical, numeric
from .._base.hints import ArrayInput, Scalar, StreamLike
from .._base.pickling import check_format
from .._dispatch.call import Call
from .._dispatch.estimate import Cost
from .._dispatch.placement import Primitive
from .._dispatch.progress import Progress
from .._runtime.devices import Device
from . import ranges

if TYPE_CHECKING:
    from .expr import Expr

# A predicate is a program in postfix order, so nothing about it recurses. Each step holds its
# value's type because 1, 1.0 and np.float32(1) are equal as keys but compare differently.
_Step: TypeAlias = tuple[str, Any, type]

_MASK = Primitive("mask", Cost(core_ns_per_byte=0.08, gpu_call_ns=60e3, writes=0.25))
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
    """A test on each element of an array, made by `gt`, `between`, `isnan` and the like.

    Passed as `where` or to `copy_if`, it runs inside the kernel, with no mask array. Combine
    predicates with ``&``, ``|`` and ``~``, and call one to get its mask. A null never passes,
    even a negated predicate.

    Examples
    --------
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
        encoded = self._encodings.get(dtype) or self._encoded(dtype)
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

    @typed.Mask
    @documented
    def __call__(
        self,
        x: ArrayInput,
        *,
        device: Device = None,
        stream: StreamLike | None = None,
        progress: Progress = None,
    ) -> ArrayResult | Expr:
        """Test each element of an array.

        Parameters
        ----------
        $x $device $stream $progress

        Returns
        -------
        numpy.ndarray, DeviceArray or Expr
            The mask, which is false at a null, and is on the GPU if `x` is. An `Expr` gives
            another, which is null where `x` is; it takes none of the other arguments.
        """
        from . import eager, expr

        if isinstance(x, Derived):
            if not (device is stream is progress is None):  # type: ignore[comparison-overlap]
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
        call.run(call.steps.copy, mask, call.output(array.shape, BOOL))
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


@documented
def gt(value: Scalar) -> Predicate:
    """Make a predicate for the elements greater than `value`.

    Parameters
    ----------
    $value

    Returns
    -------
    Predicate
        The test ``x > value``.

    Examples
    --------
    >>> gp.copy_if([1, 2, 3], gp.gt(2))
    array([3])
    """
    return _comparison("gt", value)


@documented
def ge(value: Scalar) -> Predicate:
    """Make a predicate for the elements greater than or equal to `value`.

    Parameters
    ----------
    $value

    Returns
    -------
    Predicate
        The test ``x >= value``.

    Examples
    --------
    >>> gp.copy_if([1, 2, 3], gp.ge(2))
    array([2, 3])
    """
    return _comparison("ge", value)


@documented
def lt(value: Scalar) -> Predicate:
    """Make a predicate for the elements less than `value`.

    Parameters
    ----------
    $value

    Returns
    -------
    Predicate
        The test ``x < value``.

    Examples
    --------
    >>> gp.copy_if([1, 2, 3], gp.lt(2))
    array([1])
    """
    return _comparison("lt", value)


@documented
def le(value: Scalar) -> Predicate:
    """Make a predicate for the elements less than or equal to `value`.

    Parameters
    ----------
    $value

    Returns
    -------
    Predicate
        The test ``x <= value``.

    Examples
    --------
    >>> gp.copy_if([1, 2, 3], gp.le(2))
    array([1, 2])
    """
    return _comparison("le", value)


@documented
def eq(value: Scalar) -> Predicate:
    """Make a predicate for the elements equal to `value`.

    Parameters
    ----------
    $value

    Returns
    -------
    Predicate
        The test ``x == value``.

    Examples
    --------
    >>> gp.copy_if([1, 2, 3], gp.eq(2))
    array([2])
    """
    return _comparison("eq", value)


@documented
def ne(value: Scalar) -> Predicate:
    """Make a predicate for the elements not equal to `value`.

    Parameters
    ----------
    $value

    Returns
    -------
    Predicate
        The test ``x != value``, which NaN passes.

    Examples
    --------
    >>> gp.copy_if([1, 2, np.nan], gp.ne(2))
    array([ 1., nan])
    """
    return ~eq(value)


def between(lo: Scalar, hi: Scalar) -> Predicate:
    """Make a predicate for the elements in a closed interval.

    Parameters
    ----------
    lo, hi : real number, date or duration
        The ends, both included.

    Returns
    -------
    Predicate
        The test ``lo <= x <= hi``.

    Examples
    --------
    >>> gp.copy_if([1, 2, 3, 4], gp.between(2, 3))
    array([2, 3])
    """
    return ge(lo) & le(hi)


def notnan() -> Predicate:
    """Make a predicate for the elements that are not NaN.

    Returns
    -------
    Predicate
        The test, which NaT fails too.

    Examples
    --------
    >>> gp.copy_if([1, np.nan, np.inf], gp.notnan())
    array([ 1., inf])
    """
    return Predicate((_step("notnan"),))


def isnan() -> Predicate:
    """Make a predicate for the elements that are NaN.

    Returns
    -------
    Predicate
        The test, which NaT passes too.

    Examples
    --------
    >>> gp.isnan()([1, np.nan])
    array([False,  True])
    """
    return ~notnan()


def isfinite() -> Predicate:
    """Make a predicate for the finite elements.

    Returns
    -------
    Predicate
        The test, which NaN, NaT and the infinities fail.

    Examples
    --------
    >>> gp.copy_if([1, np.nan, np.inf], gp.isfinite())
    array([1.])
    """
    return Predicate((_step("isfinite"),))


MAKERS = gt, ge, lt, le, eq, ne, between, notnan, isnan, isfinite
