"""What an expression knows of its items besides their bits, and what an operation makes of it."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.dtypes import BOOL, DType
from .._containers import labels
from .formula import SCALAR, TRANSCENDENTAL
from .lowering import computed


class Traits(NamedTuple):
    valid: Any = None  # an Expr of its shape, with no traits, that is false at each null
    time: DType | None = None  # the dates or durations whose ticks it computes
    is_zoned: bool = False
    labels: labels.Labels = ()
    unit: Any = None


PLAIN = Traits()

_GIVE_NO_UNIT = frozenset(["sign", "floor_divide", "arctan2"])
_PURE_NUMBERS = "", "dimensionless", "rad", "radian"
_POWERS = {"square": 2, "sqrt": 0.5, "reciprocal": -1}


def _unit(name: str, dtype: DType, args: Sequence[Any]) -> Any:
    units = [arg._traits.unit for arg in args]
    if name == "power" and units[1] is None and args[1]._formula.terms[-1].name == SCALAR:
        exponent = np.frombuffer(args[1]._inputs[0], computed(args[1].dtype))[0]
        return units[0] ** exponent.item()
    if name in ("multiply", "divide"):
        a, b = units
        b = b**-1 if name == "divide" and b is not None else b
        return a if b is None else b if a is None else a * b
    if name in _POWERS:
        return units[0] ** _POWERS[name]
    if name == "copysign":
        return units[0]
    if name in TRANSCENDENTAL and name != "arctan2":
        for unit in units:
            if unit is not None and str(unit) not in _PURE_NUMBERS:
                raise ValueError(
                    f"{name} takes pure numbers or radians, not {str(unit)!r}; convert them, or "
                    "pass their bare values"
                )
        return None
    common = None
    for unit in units:
        common = labels.common_unit(common, unit, f"the operands of {name}")
    return None if dtype == BOOL or name in _GIVE_NO_UNIT else common


def _validity(name: str, dtype: DType, args: Sequence[Any]) -> Any:
    """As in SQL, false and null is false, and true or null is true."""
    valids = [arg._traits.valid for arg in args]
    if name == "where":
        a, b = (True if own is None else own for own in valids[1:])
        return None if a is b is True else np.where(args[0]._bare(), a, b)
    known = list({id(own): own for own in valids if own is not None}.values())
    valid = functools.reduce(operator.and_, known)
    if dtype == BOOL and name in ("bitwise_and", "logical_and", "bitwise_or", "logical_or"):
        for arg, own, other in zip(args, valids, valids[::-1], strict=True):
            if other is not None:
                settles = arg._bare() != 0 if name.endswith("or") else arg._bare() == 0
                valid = valid | (settles if own is None else own & settles)
    return valid


def prepared(name: str, dtype: DType, args: Sequence[Any]) -> list[Any]:
    """The arguments, less any way for what lies under a null to matter."""
    own = list(args)
    if name == "where":
        own[0] = own[0]._as_mask()
    is_checked = name == "power" and dtype.kind == "i" and own[1]._arrays  # for a negative exponent
    if is_checked and any(arg._has_nulls for arg in own):
        exponent: Any = np.where(_validity(name, dtype, own), own[1]._bare(), 0)
        own[1] = exponent._with(own[1]._traits)
    return own


def of_operation(name: str, dtype: DType, args: Sequence[Any]) -> Traits:
    each = [arg._traits for arg in args]
    has_nulls = any(own.valid is not None for own in each)
    has_units = any(own.unit is not None for own in each)
    return Traits(
        _validity(name, dtype, args) if has_nulls else None,
        labels=functools.reduce(
            lambda a, b: labels.joined(a, b, name), (own.labels for own in each)
        ),
        unit=_unit(name, dtype, args) if has_units else None,
    )
