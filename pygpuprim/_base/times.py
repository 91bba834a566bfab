"""Dates and durations, which kernels see as 64-bit counts of ticks."""

from __future__ import annotations

import datetime
from typing import Any, NamedTuple

import numpy as np

from .dtypes import DType

NAT = -(2**63)

_SECOND = 10**18
_DAY = 86400 * _SECOND
# In attoseconds; or for the two units that vary in length, in months.
_LENGTHS = {"W": 7 * _DAY, "D": _DAY, "h": 3600 * _SECOND, "m": 60 * _SECOND, "Y": 12, "M": 1}
_LENGTHS |= {f"{prefix}s": _SECOND // 1000**k for k, prefix in enumerate(["", *"munpfa"])}


def is_in_months(dtype: DType) -> bool:
    return np.datetime_data(dtype)[0] in "YM"


def tick_length(dtype: DType) -> int:
    """In attoseconds, or in months; 0 if the dtype has no unit."""
    unit, count = np.datetime_data(dtype)
    return _LENGTHS.get(unit, 0) * count


def first_day(months: Any) -> Any:
    """Of a month, both counted from 1970. It works on integers and on expressions alike."""
    from_march = months + (1970 * 12 - 2)  # so that a leap day comes last
    year = from_march // 12
    in_year = (153 * (from_march - 12 * year) + 2) // 5
    return 365 * year + year // 4 - year // 100 + year // 400 + in_year - 719468


def month_of(days: Any) -> Any:
    """The reverse. 4800 months have 146097 days, and none starts three days from the average."""
    cycles = days // 146097
    guess = 4800 * cycles + (days - 146097 * cycles + 15) * 4800 // 146097
    return guess - (first_day(guess) > days)


class Moment(NamedTuple):
    """A date or a duration. Unlike NumPy's, two are equal only if they are the same in all."""

    ticks: int
    dtype: str
    is_zoned: bool

    def __repr__(self) -> str:
        item = np.array(self.ticks).view(self.dtype)[()]
        return repr(item) + (" UTC" if self.is_zoned else "")


def as_moment(value: Any) -> Moment | None:
    is_zoned = getattr(value, "tzinfo", None) is not None
    if isinstance(value, (datetime.date, datetime.timedelta)):
        if hasattr(value, "to_numpy"):  # pandas', which have nanoseconds
            value = value.to_numpy()
        elif isinstance(value, datetime.timedelta):
            value = np.timedelta64(value)
        elif is_zoned:
            offset = value.utcoffset()  # type: ignore[attr-defined]
            value = np.datetime64(value.replace(tzinfo=None)) - np.timedelta64(offset)  # type: ignore[call-arg]
        else:
            value = np.datetime64(value)
    if not isinstance(value, (np.datetime64, np.timedelta64)):
        return None
    return Moment(int(value.view(np.int64)), value.dtype.str[1:], is_zoned)


def check_zones(*zoned: bool) -> None:
    if len(set(zoned)) > 1:
        raise TypeError(
            "dates with a time zone do not mix with dates without one; give both a zone, as with "
            "tz_localize or tzinfo="
        )


def check_comparable(a: DType, b: DType) -> None:
    has_units = a.kind == b.kind == "m" and tick_length(a) and tick_length(b)
    if a.kind != b.kind or (has_units and is_in_months(a) != is_in_months(b)):
        raise TypeError(f"{a} cannot be compared with {b}")


def exact_size(ticks: int, dtype: DType) -> int:
    """A number that compares rightly with that of any other unit."""
    size = ticks * tick_length(dtype)
    return first_day(size) * _DAY if dtype.kind == "M" and is_in_months(dtype) else size
