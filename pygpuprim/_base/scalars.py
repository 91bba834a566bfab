"""Arguments that are single numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import times
from .dtypes import DType, integer_range


def python_number(value: Any, name: str) -> bool | int | float:
    if (
        isinstance(value, (np.generic, np.ndarray))
        and value.ndim == 0
        and value.dtype.kind in "biuf"
    ):
        # Unlike `item`, these refuse an array that has a unit.
        return {"f": float, "b": bool}.get(value.dtype.kind, int)(value)
    if isinstance(value, (int, float)):
        return float(value) if isinstance(value, float) else int(value)
    raise TypeError(f"{name} must be a real number, not {type(value).__name__}")


def as_item(number: bool | int | float, dtype: DType, name: str) -> np.generic:
    if dtype.kind in "iu":
        if number != number:
            raise ValueError(f"{name} is NaN, which {dtype} cannot hold")
        bounds = integer_range(dtype)
        if not bounds.start - 1 < number < bounds.stop:
            raise OverflowError(f"{name}={number} is out of bounds for {dtype}")
    item: np.generic = dtype.type(number)
    return item


def as_time_item(value: Any, dtype: DType, is_zoned: bool, name: str) -> np.generic:
    moment = times.as_moment(value)
    if moment is None or np.dtype(moment.dtype).kind != dtype.kind:
        raise TypeError(f"{name} must be of the same kind as {dtype}, not {value!r}")
    if moment.ticks != times.NAT:
        times.check_zones(is_zoned, moment.is_zoned)
    return np.array(moment.ticks).view(moment.dtype).astype(dtype)[()]  # type: ignore[return-value]
