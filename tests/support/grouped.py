"""What `aggregate` should give, from a loop over the groups in exact arithmetic."""

import math
import warnings
from fractions import Fraction

import numpy as np
import oracles
from awkward import assert_same

OPS = ["count", "sum", "mean", "min", "max", "argmin", "argmax", "var", "std", "median"]


def _spread(items, ddof, root):
    if not items.size or not np.isfinite(items).all():
        return np.nan
    exact, n = [Fraction(item) for item in items.tolist()], items.size
    squares = sum(item * item for item in exact) - sum(exact) ** 2 / n
    if n <= ddof:
        return np.inf if squares else np.nan
    variance = squares / (n - Fraction(ddof))
    if root:  # to 1,200 bits after the point
        variance = Fraction(math.isqrt(int(variance * 4**1200)), 2**1200)
    return float(variance) if variance < 2**1024 - 2**970 else np.inf


def _of_items(op, items, rows, ddof):
    floats = items.dtype if items.dtype.kind == "f" else np.dtype("f8")
    if op == "count":
        return np.int64(items.size)
    if op in ("var", "std"):
        return floats.type(_spread(items, ddof, op == "std"))
    if op in ("sum", "mean"):
        return oracles.expected(op, items)
    if not items.size and (op == "median" or (op in ("min", "max") and floats == items.dtype)):
        return floats.type(np.nan)
    found = getattr(np, op)(items)
    if op.startswith("arg"):
        return rows[found]
    return found + 0 if found.dtype.kind == "f" else found


def _column(x, op, groups, skipnan, ddof):
    data = np.ma.getdata(x)
    data = data.astype(data.dtype.newbyteorder("="))
    valid = ~np.ma.getmaskarray(x) & ((data == data) | (not skipnan))
    dtype = _of_items(op, np.ones(1, data.dtype), np.zeros(1, "i8"), ddof).dtype
    result = np.empty((len(groups), *data.shape[1:]), dtype)
    for number, *place in np.ndindex(result.shape):
        rows = groups[number][valid[(groups[number], *place)]]
        result[(number, *place)] = _of_items(op, data[(rows, *place)], rows, ddof)
    return result


def expected(columns, by, where=True, skipnan=False, ddof=0):
    """Of NumPy arrays, of which the values may be masked. Raises ValueError where it should."""
    arrays = [*by.values(), *(own[0] for own in columns.values() if own != "size")]
    selected = np.flatnonzero(np.broadcast_to(where, len(arrays[0])))
    members = {} if by else {(): []}
    ranks = [np.unique(key, return_inverse=True)[1] for key in by.values()]
    for row in selected:
        members.setdefault(tuple(rank[row] for rank in ranks), []).append(row)
    groups = [np.array(members[key], "i8") for key in sorted(members)]
    report = {}
    for name, key in by.items():
        found = key[[rows[0] for rows in groups]].astype(key.dtype.newbyteorder("="))
        report[name] = found + 0 if found.dtype.kind == "f" else found
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        for name, own in columns.items():
            if own == "size":
                report[name] = np.array([len(rows) for rows in groups], "i8")
            else:
                report[name] = _column(*own, groups, skipnan, ddof)
    return report if by else {name: own[0] for name, own in report.items()}


def assert_as_promised(actual, wanted):
    """A column of variances must have "var" or "std" in its name."""
    assert list(actual) == list(wanted)
    for name, own in wanted.items():
        if "var" in name or "std" in name:
            assert (actual[name].shape, actual[name].dtype) == (own.shape, own.dtype)
            info = np.finfo(own.dtype)
            np.testing.assert_allclose(
                actual[name], own, max(2**-51, float(info.eps)), float(info.smallest_subnormal)
            )
        else:
            assert_same(actual[name], own)
        if own.dtype.kind == "f":
            nans = np.asarray(actual[name])[np.isnan(own)]
            assert nans.tobytes() == np.full_like(nans, np.nan).tobytes()


def assert_same_bytes(actual, wanted):
    assert list(actual) == list(wanted)
    for name, own in wanted.items():
        assert (actual[name].shape, actual[name].dtype) == (own.shape, own.dtype), name
        if own.dtype.hasobject:
            assert actual[name].tolist() == own.tolist(), name
        else:
            assert actual[name].tobytes() == own.tobytes(), name
