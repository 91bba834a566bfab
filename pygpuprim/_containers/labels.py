"""Operands pair by position, so labels and units that disagree must not pass unnoticed."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple, TypeAlias

from .._base import layout
from .._base.errors import warn
from .families import family


class Label(NamedTuple):
    """Of one axis. Either may be None."""

    dimension: Any
    index_: Any


Labels: TypeAlias = tuple[Label | None, ...]  # of the last axes


def labels_of(data: Any) -> Labels:
    """One for each axis, or none at all."""
    library = family(type(data))
    if library == "pandas":
        return tuple(Label(None, index) for index in getattr(data, "axes", ()))
    if library == "xarray" and isinstance(data.dims, tuple):
        indexes = getattr(data, "indexes", {})
        return tuple(  # dim_0 and so on are what it calls axes that have no name
            Label(None if str(own).startswith("dim_") else own, indexes.get(own))
            for own in data.dims
        )
    own = getattr(data, "_labels", ()) if library == "pygpuprim" else ()
    return (None,) * (data.ndim - len(own)) + own if own else ()


def indexed(labels: Labels, key: Any) -> Labels:
    """An axis that is sliced is paired by position on purpose, as in `x[1:] - x[:-1]`."""
    each, kept = iter(labels), []
    for entry in layout.expanded(key, len(labels)):
        label = None if entry is None else next(each)
        if entry is None or isinstance(entry, slice):
            kept.append(label if entry == slice(None) else None)
    return tuple(kept)


def column_names(data: Any) -> tuple[str, ...] | None:
    """Of a table."""
    kind = type(data)
    if family(kind) in ("pandas", "polars", "dask") and hasattr(kind, "columns"):
        return tuple(map(str, data.columns))
    return tuple(data.column_names) if hasattr(kind, "column_names") else None


def _differ(a: Label | None, b: Label | None) -> bool:
    if a is None or b is None:
        return False
    if a.dimension is not None and b.dimension is not None and a.dimension != b.dimension:
        return True
    if a.index_ is None or b.index_ is None or len(a.index_) != len(b.index_):
        return False  # one is broadcast, or the shapes are refused
    return not a.index_.equals(b.index_)


def _disagreement(subject: str) -> str:
    return (
        f"{subject} are paired by position, but their labels differ; align them first, with "
        "reindex_like, or pass one as .values"
    )


def joined(a: Labels, b: Labels, user: str) -> Labels:
    """Of two operands that broadcast together."""
    pairs = list(itertools.zip_longest(reversed(a), reversed(b)))[::-1]
    if any(itertools.starmap(_differ, pairs)):
        raise ValueError(_disagreement(f"the operands of {user}"))
    return tuple(
        own if own is not None and own.index_ is not None else other or own for own, other in pairs
    )


def check_paired(a: Labels, b: Labels, subject: str, refuses: bool = False) -> None:
    """The two begin at one axis. A call that was released without this check only warns."""
    if any(map(_differ, a, b)):
        if refuses:
            raise ValueError(_disagreement(subject))
        warn(_disagreement(subject), UserWarning)


def check_rows(a: Any, b: Any, subject: str) -> None:
    """For operands that pair along their first axes."""
    if own := labels_of(b):
        check_paired(labels_of(a), own, subject)


def check_items(a: Any, b: Any, subject: str, refuses: bool = False) -> None:
    """For operands that broadcast together."""
    if own := labels_of(b):
        check_paired(labels_of(a)[::-1], own[::-1], subject, refuses)


def check_added(a: Any, b: Any, subject: str) -> None:
    if (unit := unit_of(a)) is not None:
        common_unit(unit, unit_of(b), subject)
    check_items(a, b, subject)


def unit_of(data: Any) -> Any:
    """astropy's or pint's, or None."""
    depth = 0  # a list has the unit of its items, which must all agree
    while isinstance(data, (list, tuple)) and data and depth < layout.MAX_AXES:
        data, depth = data[0], depth + 1
    match family(type(data)):
        case "astropy":
            return getattr(data, "unit", None)
        case "pint":
            return getattr(data, "units", None)
        case "xarray":
            return unit_of(getattr(getattr(data, "variable", data), "_data", None))
        case "pygpuprim":
            return getattr(data, "_unit", None)
    return None


def common_unit(a: Any, b: Any, subject: str) -> Any:
    """Bare numbers count as being in the other's unit."""
    if a is None or b is None:
        return b if a is None else a
    if family(type(a)) != family(type(b)):
        raise ValueError(
            f"{subject} have the units of different libraries; pass one as bare numbers"
        )
    if a != b:
        raise ValueError(
            f"{subject} have different units, {str(a)!r} and {str(b)!r}; convert one first, "
            f"with .to({str(a)!r})"
        )
    return a
