"""NumPy's formulas for quantiles. They take NumPy arrays and expressions alike."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from ..._arrays.device_array import DeviceArray, as_array
from ..._base.dtypes import FLOAT32, FLOAT64, INT64, DType
from ..._base.errors import warn

Method = Literal["linear", "lower", "higher", "nearest", "midpoint"]
METHODS: tuple[str, ...] = get_args(Method)
_ROUNDINGS = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}


class Quantiles(NamedTuple):
    shares: NDArray[Any]  # as one row
    method: str  # or "median"
    shape: tuple[int, ...]  # of `q`
    dtype: DType  # of the result

    def _position(self, counts: Any) -> tuple[Any, Any]:
        last = np.maximum(counts - 1, 0)
        return last.astype(self.shares.dtype) * self.shares, last

    def ranks(self, counts: Any) -> tuple[Any, Any]:
        """Of the two items that each quantile needs, given a column of how many there are."""
        position, last = self._position(counts)
        lower = np.minimum(_ROUNDINGS.get(self.method, np.floor)(position).astype(INT64), last)
        if self.method == "median":
            return lower, last - lower
        return lower, lower if self.method in _ROUNDINGS else np.minimum(lower + 1, last)

    def both_ranks(self, counts: NDArray[np.int64]) -> NDArray[np.int64]:
        """Side by side."""
        return np.concatenate(self.ranks(counts), 1)

    def _between(self, a: Any, b: Any, counts: Any) -> Any:
        dtype = self.dtype
        if self.method in _ROUNDINGS:
            return a
        if self.method == "median" and dtype.kind != "M":
            wide = FLOAT32 if dtype == np.float16 else dtype
            mean = ((a.astype(wide) + b.astype(wide)) / 2).astype(dtype)
            return np.where(counts % 2 == 1, a.astype(dtype), mean)
        position = self._position(counts)[0]
        t = position - np.floor(position)
        t = (t > 0) * 0.5 if self.method == "midpoint" else t
        gap, weights = b - a, (t, 1 - t)
        if dtype.kind == "f":
            a, b, gap, *weights = (own.astype(dtype) for own in (a, b, gap, *weights))  # type: ignore[assignment]
        return np.where(t >= 0.5, b - gap * weights[1], a + gap * weights[0])

    def value(self, a: Any, b: Any, counts: Any, has_nan: Any) -> Any:
        """From the items of those ranks. `has_nan` is a column too, or None."""
        kind = self.dtype.kind
        if a.dtype.kind == "f":
            a, b = a + a.dtype.type(0), b + a.dtype.type(0)  # which of two zeros is chance
        with np.errstate(all="ignore"):
            result = self._between(a, b, counts)
        if kind not in "fmM":
            return result
        is_nan = (result != result) | (counts == 0)
        nan = np.array("nan" if kind == "f" else "NaT", self.dtype)[()]
        return np.where(is_nan if has_nan is None else is_nan | has_nan, nan, result)

    def report_empty(self, name: str, skipped_nans: bool = False, warns: bool = True) -> None:
        if self.dtype.kind not in "fmM":
            raise ValueError(
                f"{self.dtype} has no NaN for the {name} of an empty selection; "
                "pass gp.lazy(x).astype(float)"
            )
        if warns:
            warn(
                "All-NaN slice encountered" if skipped_nans else f"the {name} of an empty slice",
                RuntimeWarning,
            )


def median_of(dtype: DType) -> Quantiles:
    return Quantiles(np.array([[0.5]]), "median", (), dtype if dtype.kind in "fmM" else FLOAT64)


def quantiles_of(dtype: DType, q: Any, method: Any) -> Quantiles:
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}; not {method!r}")
    given = as_array(q, "q")
    given = given.to_numpy() if isinstance(given, DeviceArray) else np.asarray(given)
    if given.dtype.kind not in "biuf" or given.dtype.itemsize > 8:
        raise TypeError(f"q must be numbers from 0 to 1, not {given.dtype}")
    is_outside = ~((given >= 0) & (given <= 1))
    if is_outside.any():
        raise ValueError(f"q must be from 0 to 1, not {given[is_outside][0]}")
    if method == "linear" and given.dtype.kind != "f":
        method = "lower"
    if method in _ROUNDINGS or dtype.kind in "mM":
        result = dtype
    elif dtype.kind == "b":
        raise TypeError(f"bools cannot be interpolated by method={method!r}; pass method='lower'")
    elif type(q) in (int, float):
        result = dtype if dtype.kind == "f" else FLOAT64
    else:
        result = np.promote_types(dtype, FLOAT32 if given.dtype == FLOAT32 else FLOAT64)
    shares = given.astype(FLOAT32 if given.dtype == FLOAT32 else FLOAT64).reshape(1, -1)
    return Quantiles(shares, method, given.shape, result)
