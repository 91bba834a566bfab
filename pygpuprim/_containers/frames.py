"""Tables, whose columns lie apart, and may differ in dtype."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.dtypes import DType
from .column import Block, Column
from .segments import all_ones, side_by_side
from .stores import Box, Store


def _kind(column: Column) -> str:
    if column.dtype.kind == "M":
        return "zoned dates" if column.is_zoned else "dates"
    return {"m": "durations", "S": "bytes", "U": "text"}.get(column.dtype.kind, "numbers")


def _common_dtype(columns: Sequence[Column], labels: Sequence[Any], name: str) -> DType:
    kinds = list(map(_kind, columns))
    usual = "numbers" if "numbers" in kinds else kinds[0]
    for label, kind, column in zip(labels, kinds, columns, strict=True):
        if column.values.ndim != 1:
            kind = "lists"
        if kind != usual:
            raise TypeError(
                f"column {label!r} of {name} holds {kind}, which have no dtype in common with "
                f"{usual}; leave it out, or pass it by itself"
            )
    return functools.reduce(np.promote_types, {column.dtype for column in columns})


class Frame(Store):
    """Reductions down the columns take them one by one. Other calls get rows of a common dtype."""

    def __init__(self, columns: Sequence[Column], dtype: DType) -> None:
        self.columns, self.dtype = columns, dtype
        self.shape = len(columns[0].values), len(columns)
        self.may_have_nulls = any(own.masks or own.validities for own in columns)
        self.is_zoned = columns[0].is_zoned

    def read(self, box: Box) -> Block:
        rows, chosen = box[0], self.columns[box[1]]
        shape = len(range(self.shape[0])[rows]), len(chosen)
        values = np.empty(shape, self.dtype, "F")
        mask = np.zeros(shape, bool, "F") if self.may_have_nulls else None
        for place, column in enumerate(chosen):
            with np.errstate(all="ignore"):  # for what lies under a null
                values[:, place], nulls = column.block(rows)
            if mask is not None and nulls is not None:
                mask[:, place] = nulls
        return values, mask

    def overlaps(self, target: Any) -> bool:
        for column in self.columns:
            for own in column.values, *column.masks:
                if type(own) is not np.ndarray:
                    if own.overlaps(target):
                        return True
                elif isinstance(target, np.ndarray) and np.may_share_memory(own, target):
                    return True
        return False


def _as_one_array(columns: Sequence[Column]) -> Column | None:
    """If they lie alike, the core can read them in any order."""
    first = columns[0]
    for own in columns:
        if own.dtype != first.dtype or len(own.masks) != len(first.masks):
            return None
        if len(own.validities) > 1:
            return None
    values = side_by_side([own.values for own in columns])
    masks = tuple(map(side_by_side, zip(*(own.masks for own in columns), strict=True)))
    validities: tuple[Any, ...] = ()
    if any(own.validities for own in columns):
        ones = all_ones(len(first.values))
        validities = (side_by_side([(*own.validities, ones)[0] for own in columns]),)
    if any(own is None for own in (values, *masks, *validities)):
        return None
    return first._replace(values=values, masks=masks, validities=validities)


def of_columns(columns: Sequence[Column], labels: Sequence[Any], rows: int, name: str) -> Column:
    if not columns:
        return Column(np.empty((rows, 0)))
    dtype = _common_dtype(columns, labels, name)
    return _as_one_array(columns) or Frame(columns, dtype).column()
