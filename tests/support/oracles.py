"""What each reduction should give: from NumPy where that is exact, else from exact arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest
from awkward import assert_same, exact_sum, rounded

import pygpuprim as gp

OPS = ["sum", "prod", "mean", "min", "max", "argmin", "argmax", "any", "all", "count_nonzero"]
MOMENTS = ["var", "std"]


def reduced_axes(axis, ndim):
    return (
        tuple(range(ndim))
        if axis is None
        else tuple(np.atleast_1d(axis).astype(int) % max(ndim, 1))
    )


def by_output(x, axis, mask, function, dtype):
    """Calls `function` with the selected items of each output, and with their indices."""
    axes = sorted(reduced_axes(axis, x.ndim))
    kept = [place for place in range(x.ndim) if place not in axes]
    shape = [x.shape[place] for place in kept]
    flat = math.prod(shape), math.prod(x.shape[place] for place in axes)
    rows, masks = (
        a.transpose(*kept, *axes).reshape(flat) for a in (x, np.broadcast_to(mask, x.shape))
    )
    results = [function(row[m], np.flatnonzero(m)) for row, m in zip(rows, masks, strict=True)]
    return np.array(results, dtype).reshape(shape)[()]


def float_sum(items, dtype):
    specials = [item for item in items.tolist() if not math.isfinite(item)]
    return np.dtype(dtype).type(sum(specials)) if specials else rounded(exact_sum(items), dtype)


def mean(items):
    total = float_sum(items, "f8") if items.dtype.kind == "f" else float(sum(items.tolist()))
    return float(total) / items.size if items.size else np.nan


def variance(items, ddof=0):
    if items.size == 0 or not np.isfinite(items).all():
        return np.nan
    ratios = [item.as_integer_ratio() for item in items.astype("f8").tolist()]
    scale, n = max(bottom for _, bottom in ratios), items.size
    whole = [top * (scale // bottom) for top, bottom in ratios]
    squares = Fraction(n * sum(v * v for v in whole) - sum(whole) ** 2, n * scale**2)
    return float(squares / (n - ddof)) if n > ddof else np.inf if squares else np.nan


def float_product(items):
    if not np.isfinite(items).all() or not items.all():
        return math.prod(
            v if not math.isfinite(v) else math.copysign(bool(v), v) for v in items.tolist()
        )
    significand, exponent = 1.0, 0
    for item in items.tolist():
        significand, carry = math.frexp(significand * item)
        exponent += carry
    return np.ldexp(significand, max(-9999, min(exponent, 9999)))


def expected(op, x, axis=None, mask=True):
    """Raises ValueError where the library should."""
    native, is_float = x.dtype.newbyteorder("="), x.dtype.kind == "f"
    floats = native if is_float else "f8"
    functions = {
        "mean": (lambda items, _: mean(items), floats),
        "var": (lambda items, _: variance(items), floats),
        "std": (lambda items, _: math.sqrt(variance(items)), floats),
        "min": (lambda items, _: items.min(), native),
        "max": (lambda items, _: items.max(), native),
        "argmin": (lambda items, at: at[items.argmin()], "i8"),
        "argmax": (lambda items, at: at[items.argmax()], "i8"),
        "count_nonzero": (lambda items, _: np.count_nonzero(items), "i8"),
    }
    if is_float:
        functions["sum"] = lambda items, _: float_sum(items, native), native
        functions["prod"] = lambda items, _: float_product(items), native
    if op not in functions:
        return getattr(np, op)(x, axis, where=mask)
    if op in OPS[3:7]:
        getattr(np, op)(x, axis)  # refuses an empty axis even where there are no outputs
    with np.errstate(over="ignore", under="ignore"):
        return by_output(x, axis, mask, *functions[op])


def assert_as_promised(op, actual, wanted):
    if op in ("min", "max") and wanted.dtype.kind == "f":
        assert_same(actual + 0, wanted + 0)  # the sign of a zero may differ
    elif op in ("prod", *MOMENTS) and wanted.dtype.kind == "f":
        info = np.finfo(wanted.dtype)
        assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_allclose(
            actual, wanted, max(1e-12, float(info.eps)), float(info.smallest_subnormal)
        )
    else:
        assert_same(actual, wanted)


def check(backend, op, x, axis, where=None, mask=True):
    where = backend.put(where)
    try:
        wanted = expected(op, x, axis, mask)
    except ValueError:
        with pytest.raises(ValueError, match="empty"):
            backend(getattr(gp, op), x, axis, where=where)
    else:
        assert_as_promised(op, backend(getattr(gp, op), x, axis, where=where), wanted)
