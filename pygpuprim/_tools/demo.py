"""Four primitives and a fused sum on real data, checked against NumPy and timed beside it."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import pygpuprim as gp

from .._base.dtypes import numeric

_BUILT_IN_BYTES = 256 << 20
_LARGEST_SAMPLE_BYTES = 1 << 30  # NumPy's side of the check needs several copies in memory
_REPEATS = 3
_LEAST_EXPONENT = -1073  # that frexp gives


class Row(NamedTuple):
    job: str
    correct: bool
    milliseconds: float
    numpy_milliseconds: float
    device: str
    reason: str
    device_milliseconds: dict[str, float]  # of each device by name, unless one was asked for


def built_in_data() -> tuple[str, NDArray[Any]]:
    try:
        from sklearn.datasets import load_digits
    except ImportError:
        values = np.random.default_rng(0).standard_normal(_BUILT_IN_BYTES // 4, np.float32)
        return "random numbers (install scikit-learn for real data)", values.reshape(-1, 64)
    pixels = (load_digits().data / 16).astype(np.float32)
    copies = -(-_BUILT_IN_BYTES // pixels.nbytes)
    return f"the UCI handwritten digits, from scikit-learn, {copies} times over", np.tile(
        pixels, (copies, 1)
    )


def file_data(path: str) -> tuple[str, NDArray[Any]]:
    with open(path, "rb") as file:
        if file.read(6) != np.lib.format.MAGIC_PREFIX:
            raise ValueError(f"{path} is not a .npy file; write one with numpy.save")
    try:
        data = np.atleast_1d(np.asarray(np.load(path, mmap_mode="r")))
    except Exception as error:  # a bad header raises whatever its parser or mmap does
        cause = " ".join(str(error).split())
        raise ValueError(f"{path} cannot be read as a .npy file: {cause}") from None
    numeric(data.dtype, "the demo")
    if data.size == 0:
        raise ValueError(f"{path} holds an empty array")
    rows = max(1, _LARGEST_SAMPLE_BYTES // data[:1].nbytes)
    return (path, data) if rows >= len(data) else (f"the first {rows} rows of {path}", data[:rows])


def _timed(function: Callable[[], Any]) -> tuple[Any, float]:
    best = math.inf
    for _ in range(_REPEATS):
        start = time.perf_counter()
        result = function()
        best = min(best, time.perf_counter() - start)
    return result, best * 1e3


def _exact_sum(data: NDArray[Any]) -> Fraction:
    """Of finite floats. The halves of significands add up exactly, for each exponent apart."""
    total = 0
    for piece in np.array_split(data.ravel("K"), data.size // 2**20 + 1):
        fractions, exponents = np.frexp(piece.astype(np.float64))
        lower, upper = np.modf(np.ldexp(fractions, 27))
        for halves, shift in (upper, 26), (np.ldexp(lower, 26), 0):
            sums = np.bincount(exponents - _LEAST_EXPONENT, halves)
            total += sum(int(sums[place]) << int(place) + shift for place in np.flatnonzero(sums))
    return total * Fraction(2) ** (_LEAST_EXPONENT - 53)


def _sum_is_right(total: Any, numpy_total: Any, data: NDArray[Any]) -> bool:
    """NumPy's float sums are inexact, so a float must instead be nearest to the exact sum."""
    if data.dtype.kind != "f":
        return bool(total == numpy_total)
    finite = np.isfinite(data)
    if not finite.all():
        return np.array_equal(total, data[~finite].sum(), equal_nan=True)
    if np.isnan(total):
        return False
    exact, overflow = _exact_sum(data), Fraction(2) ** int(np.finfo(total.dtype).maxexp)

    def distance(value: Any) -> Fraction:
        return abs(
            exact
            - (Fraction(float(value)) if np.isfinite(value) else overflow * int(np.sign(value)))
        )

    neighbours = np.nextafter(total, np.array([-np.inf, np.inf], total.dtype))
    return all(distance(total) <= distance(neighbour) for neighbour in neighbours)


def run(data: NDArray[Any], device: str | None) -> list[Row]:
    sample = data[:: len(data) // 1000 + 1]
    some = sample[np.isfinite(sample)][:1000].astype(np.float64)
    cut = float(np.sum(some / max(len(some), 1)))
    other = data[::-1].copy()
    jobs: list[tuple[str, Callable[..., Any], Callable[[], Any]]] = [
        ("sum(x)", lambda **own: gp.sum(data, **own), data.sum),
        (
            "saxpy(2.5, x, y)",
            lambda **own: gp.saxpy(2.5, data, other, **own),
            lambda: 2.5 * data + other,
        ),
        ("transpose(x)", lambda **own: gp.transpose(data, **own), lambda: data.T.copy()),
        (
            f"copy_if(x, gt({cut:.3g}))",
            lambda **own: gp.copy_if(data, gp.gt(cut), **own),
            lambda: data[data > cut],
        ),
        (
            "sum(lazy(x) * y)",
            lambda **own: gp.sum(gp.lazy(data) * other, **own),
            lambda: (data * other).sum(),
        ),
    ]
    compared = ["cpu", "cuda"] if device is None and gp.is_available() else []
    rows, has_nans = [], data.dtype.kind == "f"
    for job, ours, numpys in jobs:
        result, milliseconds = _timed(functools.partial(ours, device=device))
        where = gp.last_run()
        assert where is not None
        with np.errstate(all="ignore"):
            expected, numpy_milliseconds = _timed(numpys)
            if job.startswith("sum"):
                correct = _sum_is_right(result, expected, data * other if "y" in job else data)
            else:
                correct = np.array_equal(result, expected, equal_nan=has_nans)
        beside = {}
        for name in compared:
            own, beside[name] = _timed(functools.partial(ours, device=name))
            correct &= np.array_equal(own, result, equal_nan=has_nans)
        rows.append(Row(job, correct, milliseconds, numpy_milliseconds, *where[:2], beside))
    return rows


def table(source: str, data: NDArray[Any], rows: list[Row]) -> str:
    compared = "".join(f"{f'{name} ms':>10}" for name in rows[0].device_milliseconds)
    lines = [
        f"Data: {source}",
        f"      {data.dtype}, shape {data.shape}, {data.nbytes / 2**20:.1f} MiB",
        "",
        f"{'':<26}{'check':<7}{'device':<8}{'ms':>9}{compared}{'NumPy ms':>10}{'speed-up':>10}",
    ]
    for row in rows:
        beside = "".join(f"{ms:>10.2f}" for ms in row.device_milliseconds.values())
        lines.append(
            f"{row.job:<26}{'ok' if row.correct else 'WRONG':<7}{row.device:<8}"
            f"{row.milliseconds:>9.2f}{beside}{row.numpy_milliseconds:>10.2f}"
            f"{row.numpy_milliseconds / row.milliseconds:>9.1f}x"
        )
    if len({(row.device, row.reason) for row in rows}) == 1:
        why = [f"Ran on {rows[0].device}: {rows[0].reason}."]
    else:
        why = [f"{row.job} ran on {row.device}: {row.reason}." for row in rows]
    return "\n".join(
        [*lines, "", *why, f"Times are the best of {_REPEATS}, NumPy in to NumPy out."]
    )
