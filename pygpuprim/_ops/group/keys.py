"""The columns that rows are grouped by."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._arrays.device_array import Input, as_input
from ..._base.dtypes import is_numeric
from ..._containers.codes import coded
from ..._dispatch.call import Call
from ..._expr.expr import as_expr
from ..._expr.filters import EVERYTHING, both, skipping_nulls
from .table import Groups


class Key(NamedTuple):
    items: Input  # numbers or dates, perhaps with nulls
    labels: NDArray[Any] | None = None  # if the items are codes


def of_codes(codes: Any, labels: NDArray[Any], name: str) -> Key:
    items: Any = as_input(codes, name)
    if isinstance(codes, np.ndarray):
        items = as_expr(items, name)
        items = items._with_validity((items >= 0)._as_mask())
    return Key(items, labels)


def as_key(data: Any, name: str) -> Key:
    own = coded(data)
    if own is not None:
        return of_codes(*own, name)
    items = as_input(data, name)
    if items.dtype.kind in "SU":
        raise TypeError(f"{name} must be a column of strings, with nothing else among them")
    if not (is_numeric(items.dtype) or items.dtype.kind in "mM"):
        raise TypeError(
            f"{name} has dtype {items.dtype}; a key takes bools, integers, float16/32/64, dates, "
            "durations, categoricals or strings"
        )
    return Key(items)


def without_nulls(keys: list[Input], mask: Input | None) -> tuple[list[Input], Input | None]:
    """The keys, and a mask that also drops each row where one is null."""
    plain = []
    for key in keys:
        items, kept = skipping_nulls(key, EVERYTHING)
        plain.append(items)
        mask = mask if kept.mask is None else both(mask, kept.mask)
    return plain, mask


def key_result(call: Call, groups: Groups, number: int, labels: Any, order: Any) -> Any:
    shape, dtype = (groups.count,), groups.recipe.key_dtypes[number]
    if labels is None:
        return groups.key(call, number, call.new(shape, dtype), order)
    found = labels[groups.key(call, number, np.empty(shape, dtype), order)]
    fits_a_gpu = is_numeric(found.dtype) or found.dtype.kind in "mM"
    return call.uploaded(found) if call.placement.resident and fits_a_gpu else found
