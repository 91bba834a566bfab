"""A histogram's edges: as NumPy gives them, and as the kernels compare with them."""

from __future__ import annotations

import numbers
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays.device_array import DeviceArray, as_array
from .._base.dtypes import FLOAT32, FLOAT64, DType

MOST_BINS = 2**28
_REAL = float, int, numbers.Real, np.bool_


def _limited(count: int) -> int:
    if count > MOST_BINS:
        raise ValueError(f"a histogram has at most {MOST_BINS} bins, not {count}")
    return count


def checked_bins(bins: Any) -> int | NDArray[Any]:
    """A count, or edges."""
    if isinstance(bins, str):
        raise TypeError(f"bins must be a count or edges; numpy.histogram_bin_edges finds {bins!r}")
    if type(bins) is not int:
        edges = as_array(bins, "bins")
        bins = edges.to_numpy() if isinstance(edges, DeviceArray) else edges
        if bins.dtype.kind not in ("biuf" if bins.ndim else "iu"):
            raise TypeError(f"bins must be an integer or real edges, not of dtype {bins.dtype}")
    if type(bins) is int or bins.ndim == 0:
        if bins < 1:
            raise ValueError(f"bins must be positive, not {bins}")
        return _limited(operator.index(bins))
    if bins.ndim > 1:
        raise ValueError(f"the edges in bins must have one axis, not shape {bins.shape}")
    _limited(len(bins) - 1)
    if not (bins[:-1] <= bins[1:]).all():
        raise ValueError("the edges in bins must increase monotonically, with no NaN")
    return np.array(bins)


def checked_range(range: Any) -> tuple[Any, Any] | None:
    if range is None:
        return None
    try:
        low, high = range
    except (TypeError, ValueError):
        low = high = None
    for bound in low, high:
        if not isinstance(bound[()] if isinstance(bound, np.ndarray) else bound, _REAL):
            raise TypeError(f"range must be two real numbers on the host, or None, not {range!r}")
    return low, high


def even_edges(extremes: list[Any], dtype: DType, count: int, range: Any) -> NDArray[Any]:
    """`extremes` are the data's least and greatest, if it has any and `range` is None."""
    data = np.array(extremes, np.uint8 if dtype.kind == "b" else dtype)
    return np.histogram_bin_edges(data, count, range)


def comparable(edges: NDArray[Any], dtype: DType) -> NDArray[Any]:
    """Edges that sort items of `dtype` as these do, in the dtype that csrc/math/bins.h wants."""
    if dtype.itemsize == 8 and np.promote_types(dtype, edges.dtype).kind in "iu":
        return edges.astype(dtype)
    own = FLOAT32 if dtype.itemsize < 4 or dtype == FLOAT32 else FLOAT64
    if edges.dtype == own:
        return edges
    with np.errstate(all="ignore"):
        rounded = edges.astype(own)
        starts, end = rounded[:-1], rounded[-1:]
        np.nextafter(starts, own.type(np.inf), out=starts, where=starts < edges[:-1])
        np.nextafter(end, own.type(-np.inf), out=end, where=end > edges[-1:])
    return rounded
