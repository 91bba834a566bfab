"""The reductions that skip NaNs."""

from __future__ import annotations

from typing import Any

from .._base.pickling import publish
from .._dispatch.progress import Progress
from .._runtime.devices import Device
from .reduce import checked_ddof, reduce


def nansum(
    x: Any,
    axis: Any = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    device: Device = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """The correctly rounded sum of the items that are not NaN; 0 if there are none.

    >>> print(gp.nansum([1.0, np.nan, 2.0]))
    3.0
    """
    options = where, out, device, stream, progress, None
    return reduce("sum", x, axis, dtype, keepdims, *options, skips_nan=True)


def nanmean(
    x: Any,
    axis: Any = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    device: Device = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """The mean of the items that are not NaN; NaN, with a warning, if there are none.

    >>> print(gp.nanmean([1.0, np.nan, 2.0]))
    1.5
    """
    options = where, out, device, stream, progress, None
    return reduce("mean", x, axis, dtype, keepdims, *options, skips_nan=True)


def nanmin(
    x: Any,
    axis: Any = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    initial: Any = None,
    out: Any = None,
    device: Device = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """The smallest item that is not NaN; NaN, with a warning, if there is none.

    >>> print(gp.nanmin([3.0, np.nan, 2.0]))
    2.0
    """
    options = where, out, device, stream, progress, initial
    return reduce("min", x, axis, None, keepdims, *options, skips_nan=True)


def nanmax(
    x: Any,
    axis: Any = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    initial: Any = None,
    out: Any = None,
    device: Device = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """The largest item that is not NaN; NaN, with a warning, if there is none.

    >>> print(gp.nanmax([3.0, np.nan, 2.0]))
    3.0
    """
    options = where, out, device, stream, progress, initial
    return reduce("max", x, axis, None, keepdims, *options, skips_nan=True)


def nanvar(
    x: Any,
    axis: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    device: Device = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """The variance of the items that are not NaN; NaN, with a warning, if there are too few.

    >>> print(gp.nanvar([1.0, np.nan, 5.0]))
    4.0
    """
    options = where, out, device, stream, progress, checked_ddof(ddof)
    return reduce("var", x, axis, None, keepdims, *options, skips_nan=True)


def nanstd(
    x: Any,
    axis: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    device: Device = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """The square root of `nanvar`.

    >>> print(gp.nanstd([1.0, np.nan, 5.0]))
    2.0
    """
    options = where, out, device, stream, progress, checked_ddof(ddof)
    return reduce("std", x, axis, None, keepdims, *options, skips_nan=True)


publish("pygpuprim", [nanmax, nanmean, nanmin, nanstd, nansum, nanvar])
