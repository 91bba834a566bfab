"""Turns a comparison into the set of bit patterns that pass it, which is all that kernels see.

A set is a sorted list of inclusive ranges of an item's bits, read as an unsigned integer.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .._base import times
from .._base.dtypes import FLOAT64, DType, integer_range

Ranges: TypeAlias = list[tuple[int, int]]

_FLOAT_CODES = {2: "<e", 4: "<f", 8: "<d"}
_INFINITY_BITS = {2: 0x7C00, 4: 0x7F80_0000, 8: 0x7FF0_0000_0000_0000}


def _patterns(dtype: DType) -> int:
    return 1 << 8 * dtype.itemsize


def union(a: Ranges, b: Ranges) -> Ranges:
    joined: Ranges = []
    for low, high in sorted(a + b):
        if joined and low <= joined[-1][1] + 1:
            joined[-1] = joined[-1][0], max(high, joined[-1][1])
        else:
            joined.append((low, high))
    return joined


def complement(ranges: Ranges, dtype: DType) -> Ranges:
    starts = [0, *(high + 1 for _, high in ranges)]
    ends = [*(low - 1 for low, _ in ranges), _patterns(dtype) - 1]
    return [(low, high) for low, high in zip(starts, ends, strict=True) if low <= high]


def intersection(a: Ranges, b: Ranges, dtype: DType) -> Ranges:
    return complement(union(complement(a, dtype), complement(b, dtype)), dtype)


def _rank_limits(dtype: DType) -> tuple[int, int]:
    """Ranks number the dtype's values, NaN aside, in order; an integer is its own rank."""
    if dtype.kind == "f":
        return -_INFINITY_BITS[dtype.itemsize], _INFINITY_BITS[dtype.itemsize]
    if dtype.kind in "mM":
        return times.NAT + 1, -times.NAT - 1
    ranks = integer_range(dtype)
    return ranks[0], ranks[-1]


def _of_ranks(low: int, high: int, dtype: DType) -> Ranges:
    if low > high:
        return []
    size = _patterns(dtype)
    positive = [(max(low, 0), high)] if high >= 0 else []
    if dtype.kind == "f":  # rank 0 is both zeros
        negative = [(size // 2 - min(high, 0), size // 2 - low)] if low <= 0 else []
    else:
        negative = [(size + low, size + min(high, -1))] if low < 0 else []
    return union(positive, negative)


def _as_float(number: int | float, dtype: DType) -> float:
    try:
        code = _FLOAT_CODES[dtype.itemsize]
        return float(struct.unpack(code, struct.pack(code, float(number)))[0])
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def _compared_times(value: Any, dtype: DType) -> tuple[Any, Callable[[int], Any]]:
    if not isinstance(value, times.Moment):
        if dtype.kind == "m" and isinstance(value, (int, np.integer)):  # ticks, as in NumPy
            return int(value), int
        raise TypeError(f"{dtype} cannot be compared with {value!r}; pass a date or a duration")
    own = np.dtype(value.dtype)
    if value.ticks == times.NAT and dtype.kind in "mM":
        return math.nan, int
    times.check_comparable(dtype, own)
    if not (times.tick_length(own) and times.tick_length(dtype)):
        return value.ticks, int
    return times.exact_size(value.ticks, own), lambda rank: times.exact_size(rank, dtype)


def _compared(value: Any, dtype: DType) -> tuple[Any, Callable[[int], Any]]:
    """The two sides that NumPy 2 would compare: the value, and the item that has a given rank."""
    if dtype.kind in "mM" or isinstance(value, times.Moment):
        return _compared_times(value, dtype)
    weak = not isinstance(value, np.generic)
    number = value if weak else value.item()  # a long double stays one
    if dtype.kind == "f":
        if weak or isinstance(number, int):
            number = _as_float(number, dtype if weak else FLOAT64)

        def item(rank: int) -> float:
            bits = abs(rank).to_bytes(dtype.itemsize, "little")
            return math.copysign(struct.unpack(_FLOAT_CODES[dtype.itemsize], bits)[0], rank)

        return number, item
    if dtype.kind == "b":
        return number, lambda rank: min(rank, 1)
    return number, float if isinstance(number, float) else int


def _first_rank(passes: Callable[[int], bool], low: int, high: int) -> int:
    """high + 1 if none passes. The bisect module stops short of 64-bit ranges."""
    while low <= high:
        middle = (low + high) // 2
        low, high = (low, middle - 1) if passes(middle) else (middle + 1, high)
    return low


def comparison(name: str, value: Any, dtype: DType) -> Ranges:
    """For gt, ge, lt, le or eq."""
    number, item = _compared(value, dtype)
    if number != number:
        return []
    low, high = _rank_limits(dtype)
    if name in ("gt", "le"):
        above = _first_rank(lambda rank: item(rank) > number, low, high)
        return _of_ranks(above, high, dtype) if name == "gt" else _of_ranks(low, above - 1, dtype)
    reached = _first_rank(lambda rank: item(rank) >= number, low, high)
    if name == "eq":
        high = _first_rank(lambda rank: item(rank) > number, reached, high) - 1
    return _of_ranks(low, reached - 1, dtype) if name == "lt" else _of_ranks(reached, high, dtype)


def numbers(dtype: DType, finite: bool) -> Ranges:
    """Everything but NaN, and if `finite`, but the infinities."""
    low, high = _rank_limits(dtype)
    inset = finite and dtype.kind == "f"
    return _of_ranks(low + inset, high - inset, dtype)


def encoded(ranges: Ranges, dtype: DType) -> bytes:
    """As the kernels' (low, span) pairs, in which a range may wrap past the top."""
    if len(ranges) > 1 and ranges[0][0] == 0 and ranges[-1][1] == _patterns(dtype) - 1:
        ranges = [*ranges[1:-1], (ranges[-1][0], ranges[0][1] + _patterns(dtype))]
    return b"".join(struct.pack("=QQ", low, high - low) for low, high in ranges)
