"""The reductions that skip NaNs."""

from __future__ import annotations

from numpy.typing import DTypeLike

from .._arrays.device_array import ScalarOrArray
from .._base import typed
from .._base.docstrings import documented
from .._base.hints import ArrayInput, ArrayOutput, Axes, Scalar, StreamLike
from .._base.pickling import publish
from .._dispatch.progress import Progress
from .._expr.filters import Where
from .._runtime.devices import Device
from .reduce import checked_ddof, reduce


@typed.Reduction
@documented
def nansum(
    x: ArrayInput,
    axis: Axes | None = None,
    *,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    where: Where | None = None,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ScalarOrArray:
    """Sum the elements that are not NaN, correctly rounded.

    A slice with nothing else gives 0.

    Parameters
    ----------
    $x $axis $dtype $keepdims $where $out $device $stream $progress

    Returns
    -------
    $reduced

    Examples
    --------
    >>> print(gp.nansum([1.0, np.nan, 2.0]))
    3.0
    """
    options = where, out, device, stream, progress, None
    return reduce("sum", x, axis, dtype, keepdims, *options, skips_nan=True)


@typed.Reduction
@documented
def nanmean(
    x: ArrayInput,
    axis: Axes | None = None,
    *,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    where: Where | None = None,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ScalarOrArray:
    """Compute the mean of the elements that are not NaN.

    A slice with nothing else gives NaN, with a warning.

    Parameters
    ----------
    $x $axis $dtype $keepdims $where $out $device $stream $progress

    Returns
    -------
    $reduced

    Examples
    --------
    >>> print(gp.nanmean([1.0, np.nan, 2.0]))
    1.5
    """
    options = where, out, device, stream, progress, None
    return reduce("mean", x, axis, dtype, keepdims, *options, skips_nan=True)


@typed.Reduction
@documented
def nanmin(
    x: ArrayInput,
    axis: Axes | None = None,
    *,
    keepdims: bool = False,
    where: Where | None = None,
    initial: Scalar | None = None,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ScalarOrArray:
    """Find the smallest element that is not NaN or NaT.

    A slice with nothing else gives `initial`, or else NaN or NaT with a warning.

    Parameters
    ----------
    $x $axis $keepdims $where $initial $out $device $stream $progress

    Returns
    -------
    $reduced

    Examples
    --------
    >>> print(gp.nanmin([3.0, np.nan, 2.0]))
    2.0
    """
    options = where, out, device, stream, progress, initial
    return reduce("min", x, axis, None, keepdims, *options, skips_nan=True)


@typed.Reduction
@documented
def nanmax(
    x: ArrayInput,
    axis: Axes | None = None,
    *,
    keepdims: bool = False,
    where: Where | None = None,
    initial: Scalar | None = None,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ScalarOrArray:
    """Find the largest element that is not NaN or NaT.

    A slice with nothing else gives `initial`, or else NaN or NaT with a warning.

    Parameters
    ----------
    $x $axis $keepdims $where $initial $out $device $stream $progress

    Returns
    -------
    $reduced

    Examples
    --------
    >>> print(gp.nanmax([3.0, np.nan, 2.0]))
    3.0
    """
    options = where, out, device, stream, progress, initial
    return reduce("max", x, axis, None, keepdims, *options, skips_nan=True)


@typed.Reduction
@documented
def nanvar(
    x: ArrayInput,
    axis: Axes | None = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Where | None = None,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ScalarOrArray:
    """Compute the variance of the elements that are not NaN.

    A slice with no more than `ddof` of them gives NaN, with a warning.

    Parameters
    ----------
    $x $axis $ddof $keepdims $where $out $device $stream $progress

    Returns
    -------
    $reduced

    Examples
    --------
    >>> print(gp.nanvar([1.0, np.nan, 5.0]))
    4.0
    """
    options = where, out, device, stream, progress, checked_ddof(ddof)
    return reduce("var", x, axis, None, keepdims, *options, skips_nan=True)


@typed.Reduction
@documented
def nanstd(
    x: ArrayInput,
    axis: Axes | None = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Where | None = None,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ScalarOrArray:
    """Compute the standard deviation of the elements that are not NaN.

    It is the square root of `nanvar`.

    Parameters
    ----------
    $x $axis $ddof $keepdims $where $out $device $stream $progress

    Returns
    -------
    $reduced

    Examples
    --------
    >>> print(gp.nanstd([1.0, np.nan, 5.0]))
    2.0
    """
    options = where, out, device, stream, progress, checked_ddof(ddof)
    return reduce("std", x, axis, None, keepdims, *options, skips_nan=True)


publish("pygpuprim", [nanmax, nanmean, nanmin, nanstd, nansum, nanvar])
