"""What a pass reads, and what it builds for each group."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..._arrays.aliasing import key_of
from ..._arrays.device_array import Input
from ..._arrays.operators import Derived
from ..._base.dtypes import BOOL, INT64, DType, canonical

HASHED = ABSENT = -1
MOST_OUTPUTS = 2**31 - 1


class Field(NamedTuple):
    """A part of each group's record. `values` and `valid` number the columns that it reads."""

    kind: int
    dtype: DType = BOOL
    is_reversed: bool = False
    columns: int = 1
    values: int = ABSENT
    valid: int = ABSENT


class Recipe(NamedTuple):
    groups: int  # if the one key, or the lack of any, gives each row's code; or HASHED
    key_dtypes: tuple[DType, ...]
    fields: tuple[Field, ...]


class Plan(NamedTuple):
    recipe: Recipe
    columns: list[Any]  # with no nulls, and with dates as their ticks
    keys: tuple[int, ...]  # their numbers
    mask: int = ABSENT
    is_wide: bool = False  # whether any field has several columns
    bins: Any = None  # the edges and their fit, if the key's bin is its code

    @property
    def key_columns(self) -> list[Any]:
        """With None for those that are neither keys nor the mask."""
        used = *self.keys, self.mask
        return [x if place in used else None for place, x in enumerate(self.columns)]


class Planner:
    """Whatever is named twice is read, and built, once."""

    def __init__(self, keys: Iterable[Input], mask: Input | None, groups: int = HASHED) -> None:
        self.groups, self.columns, self.fields = groups, list[Any](), list[Field]()
        self._places: dict[Any, int] = {}
        keys = list(keys)
        self.key_dtypes = tuple([canonical(key.dtype) for key in keys])
        self.keys, self.mask = tuple(map(self.column, keys)), self.column(mask)

    def column(self, x: Any) -> int:
        """It has no nulls."""
        if x is None:
            return ABSENT
        x = x._bare()._simplest() if isinstance(x, Derived) else x  # type: ignore[attr-defined]
        if x.dtype.kind in "mM":
            x = x.view(INT64.newbyteorder(x.dtype.byteorder))
        name = (x._formula, x._keys, x.shape) if isinstance(x, Derived) else key_of(x)  # type: ignore[attr-defined]
        place = self._places.setdefault(name, len(self.columns))
        if place == len(self.columns):
            self.columns.append(x)
        return place

    def field(self, field: Field, name: Any = None) -> int:
        """Fields are the same if they have one `name`, or by default if they are equal."""
        place = self._places.setdefault(field if name is None else name, len(self.fields))
        if place == len(self.fields):
            self.fields.append(field)
        return place

    def plan(self, bins: Any = None) -> Plan:
        recipe = Recipe(self.groups, self.key_dtypes, tuple(self.fields))
        is_wide = any(field.columns > 1 for field in self.fields)
        return Plan(recipe, self.columns, self.keys, self.mask, is_wide, bins)


def as_rows(x: Any) -> tuple[Any, int]:
    """The values, with one axis if a row has one item; and how many a row has."""
    if x.ndim == 1:
        return x, 1
    columns = math.prod(x.shape[1:])
    return x[(slice(None), *[0] * (x.ndim - 1))] if columns == 1 < x.ndim else x, columns
