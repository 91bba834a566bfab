"""Which dtypes the primitives take, and NumPy 2's rules for what they give."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

DType: TypeAlias = "np.dtype[Any]"

BOOL, INT64, UINT64, FLOAT32, FLOAT64 = map(np.dtype, ("?", "i8", "u8", "f4", "f8"))

# Each dtype that kernels compute with, in either byte order, to its native form.
_NATIVE: dict[DType, DType] = {
    np.dtype(order + code): np.dtype(code)
    for code in ("b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")
    for order in "<>"
}
_REMEDIES = {
    "O": "; convert it with .astype(float)",
    **dict.fromkeys("SU", "; for codes, pass `np.unique(x, return_inverse=True)[1]`"),
    "M": "; for seconds, pass (gp.lazy(x) - start) / np.timedelta64(1, 's')",
    "m": "; for seconds, pass gp.lazy(x) / np.timedelta64(1, 's')",
}


def numeric(dtype: DType, user: str) -> DType:
    """The native form of a dtype that `user` is to compute with."""
    try:
        return _NATIVE[dtype]
    except (KeyError, TypeError):
        remedy = _REMEDIES.get(dtype.kind, "")
        raise TypeError(
            f"{user} does not support dtype {dtype}; it takes bool, integers and float16/32/64"
            + remedy
        ) from None


def is_numeric(dtype: DType) -> bool:
    return dtype.kind in "biuf" and dtype in _NATIVE


def check_movable(dtype: DType, user: str) -> None:
    if dtype.hasobject or dtype.kind == "T":
        raise TypeError(f"{user} does not support dtype {dtype}, whose items refer to other memory")


def canonical(dtype: DType) -> DType:
    """The native form of a dtype of numbers, dates or durations; any other as it is."""
    if dtype.kind in "biuf":
        return _NATIVE.get(dtype, dtype)
    return dtype.newbyteorder("=") if dtype.kind in "mM" else dtype


def integer_range(dtype: DType) -> range:
    count = 1 << 8 * dtype.itemsize
    return range(-count // 2, count // 2) if dtype.kind == "i" else range(count)


def accumulated(dtype: DType, op: str, requested: Any) -> DType:
    """The result dtype of sum, prod or mean, given `dtype=`."""
    if requested is None:
        if dtype.kind == "f":
            return dtype
        return FLOAT64 if op == "mean" else UINT64 if dtype.kind == "u" else INT64
    result = numeric(np.dtype(requested), f"{op}'s dtype=")
    if dtype.kind == "f":
        allowed = result.kind == "f" and result.itemsize >= dtype.itemsize
        choices = f"a float at least as wide as {dtype}"
    elif op == "mean":
        allowed, choices = result == FLOAT64, "float64"
    else:
        allowed = result in (FLOAT64, dtype) or result.kind in "iu"
        choices = "an integer type or float64"
    if not allowed:
        raise TypeError(f"the {op} of {dtype} cannot have dtype={result}; it must be {choices}")
    return result


def scaled(a: type, x: DType, y: DType) -> DType:
    """The dtype of a * x + y, where `a` is a Python scalar of that type."""
    if a is float and x.kind != "f":
        x = FLOAT64
    elif a is int and x.kind == "b":
        x = INT64
    return x if x is y else np.promote_types(x, y)
