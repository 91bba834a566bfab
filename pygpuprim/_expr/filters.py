"""`cond` and `where`, as the filter that kernels apply."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._arrays.device_array import Input, as_input, broadcast
from .._arrays.operators import Derived
from .._base.dtypes import BOOL
from .._base.hints import ArrayInput
from .._base.layout import Shape, broadcasts
from .predicates import FORMS, MAKERS, Predicate, notnan

Where: TypeAlias = "Predicate | ArrayInput"


class Filter(NamedTuple):
    """Keeps the items that the mask selects AND that lie in a predicate's ranges."""

    mask: Input | None = None
    ranges: bytes | None = None


EVERYTHING = Filter()


def needs_no_mask(where: Any) -> bool:
    return where is None or where is True or isinstance(where, Predicate)


def refuse_function(mask: Any, name: str) -> None:
    if callable(mask):
        if any(mask is maker for maker in MAKERS):
            remedy = f"write gp.{mask.__name__}(...)"
            raise TypeError(f"{name} must be a predicate, not its maker: {remedy}")
        raise TypeError(f"a Python function cannot run in a kernel; {name} must be {FORMS}")


def as_mask(mask: Any, name: str) -> Input:
    refuse_function(mask, name)
    array = np.zeros(0, bool) if isinstance(mask, list) and not mask else as_input(mask, name)
    if array.dtype != BOOL:
        raise TypeError(f"{name} has dtype {array.dtype}; it must be {FORMS}")
    return array._as_mask() if isinstance(array, Derived) else array  # type: ignore[attr-defined]


def _broadcast(mask: Input, shape: Shape) -> Input:
    if mask.shape == shape:
        return mask
    if not broadcasts(mask.shape, shape):
        hint = "; to select rows, pass where=mask[:, None]" if mask.shape == shape[:1] else ""
        raise ValueError(f"where has shape {mask.shape}, which does not broadcast to {shape}{hint}")
    return broadcast(mask, shape)


def as_filter(where: Any, x: Input) -> Filter:
    if where is None or where is True:
        return EVERYTHING
    if isinstance(where, Predicate):
        return tuple.__new__(Filter, (None, where._ranges_for(x)))  # in half the time
    return Filter(_broadcast(as_mask(where, "where"), x.shape))


def without_nan(where: Any, x: Input) -> Filter:
    if x.dtype.kind not in "fmM":
        return as_filter(where, x)
    if isinstance(where, Predicate):
        return as_filter(where & notnan(), x)
    return Filter(as_filter(where, x).mask, notnan()._encoded(x.dtype))


def both(mask: Input | None, other: Any) -> Any:
    """`other` is an Expr that broadcasts to the mask."""
    from .expr import lazy

    return other if mask is None else lazy(mask)._bare() & other


def skipping_nulls(x: Any, kept: Filter) -> tuple[Input, Filter]:
    """The values alone, and a filter that also drops their nulls."""
    if not (isinstance(x, Derived) and x._has_nulls):
        return x, kept
    own: Any = x
    return own._with_validity(None)._simplest(), Filter(
        both(kept.mask, own._traits.valid), kept.ranges
    )


def _as_formula(x: Input) -> Any:
    """An expression that the interpreter computes, even if it is just an array."""
    from .expr import lazy, operation

    own = lazy(x)
    return operation("astype", own.dtype, (own.dtype,), [own]) if own._is_one_array else own


def as_one_mask(x: Input, kept: Filter) -> Input | None:
    """For a kernel that tests no predicate."""
    if kept.ranges is None:
        return kept.mask
    from .expr import as_expr, within

    return both(kept.mask, within(as_expr(x, "where")._bare(), kept.ranges))  # type: ignore[no-any-return]


def fusable(x: Input, kept: Filter) -> tuple[Input, Filter]:
    """For a flat sum, whose fused kernel takes both values and mask as formulas, or neither."""
    if kept.mask is None or kept.ranges is not None:
        return x, kept
    return _as_formula(x), Filter(_as_formula(kept.mask))
