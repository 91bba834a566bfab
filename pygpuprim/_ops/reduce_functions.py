"""The reductions' signatures."""

from __future__ import annotations

from typing import SupportsIndex

from numpy.typing import DTypeLike

from .._arrays.device_array import ScalarOrArray
from .._base import typed
from .._base.docstrings import documented
from .._base.hints import ArrayInput, ArrayOutput, Axes, Scalar, StreamLike
from .._dispatch.progress import Progress
from .._expr.filters import Where
from .._runtime.devices import Device
from .reduce import OPS, ReduceOp, checked_ddof
from .reduce import reduce as _reduce


@typed.Reduce
@documented
def reduce(
    x: ArrayInput,
    op: ReduceOp = "sum",
    axis: Axes | None = None,
    *,
    keepdims: bool = False,
    where: Where | None = None,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ScalarOrArray:
    """Reduce an array with the function that `op` names.

    Parameters
    ----------
    $x
    op : str, default "sum"
        One of "sum", "prod", "mean", "min", "max", "argmin", "argmax", "any", "all" and
        "count_nonzero". The two that give indices take a single axis.
    $axis $keepdims $where $out $device $stream $progress

    Returns
    -------
    $reduced

    Examples
    --------
    >>> print(gp.reduce([3, 1, 2], "argmin"))
    1
    """
    if not isinstance(op, str):
        raise TypeError(f"op must be a name, one of {', '.join(OPS)}; not {op!r}")
    if op not in OPS:
        raise ValueError(f"op must be one of {', '.join(OPS)}; not {op!r}")
    return _reduce(op, x, axis, None, keepdims, where, out, device, stream, progress)


@typed.Reduction
@documented
def sum(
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
    """Sum the elements.

    A float sum is the exact sum rounded once, so it has the same bits on every device.

    Parameters
    ----------
    $x $axis $dtype $keepdims $where $out $device $stream $progress

    Returns
    -------
    $reduced

    See Also
    --------
    nansum, cumsum, group_sum

    Examples
    --------
    >>> print(gp.sum([1e100, 1.0, -1e100]))
    1.0
    >>> gp.sum([[1, np.nan], [2, 5]], axis=0, where=gp.notnan())
    array([3., 5.])
    """
    return _reduce("sum", x, axis, dtype, keepdims, where, out, device, stream, progress)


@typed.Reduction
@documented
def prod(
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
    """Multiply the elements.

    Floats do not overflow or underflow in intermediate products. Integers wrap.

    Parameters
    ----------
    $x $axis $dtype $keepdims $where $out $device $stream $progress

    Returns
    -------
    $reduced

    Examples
    --------
    >>> print(gp.prod([2.0**1000, 2.0**1000, 2.0**-1000, 2.0**-999]))
    2.0
    """
    return _reduce("prod", x, axis, dtype, keepdims, where, out, device, stream, progress)


@typed.Reduction
@documented
def mean(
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
    """Compute the mean: the correctly rounded float64 sum, divided by the count.

    Parameters
    ----------
    $x $axis $dtype $keepdims $where $out $device $stream $progress

    Returns
    -------
    $reduced

    Warns
    -----
    RuntimeWarning
        If a slice is empty, which gives NaN, unless the result stays on the GPU.

    Examples
    --------
    >>> print(gp.mean([1, 2, 6]))
    3.0
    """
    return _reduce("mean", x, axis, dtype, keepdims, where, out, device, stream, progress)


@typed.Reduction
@documented
def min(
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
    """Find the smallest element, or NaN if any element is NaN.

    Parameters
    ----------
    $x $axis $keepdims $where $initial $out $device $stream $progress

    Returns
    -------
    $reduced

    Raises
    ------
    $if_no_initial

    Examples
    --------
    >>> print(gp.min([3, 1, 2]))
    1
    """
    return _reduce("min", x, axis, None, keepdims, where, out, device, stream, progress, initial)


@typed.Reduction
@documented
def max(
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
    """Find the largest element, or NaN if any element is NaN.

    Parameters
    ----------
    $x $axis $keepdims $where $initial $out $device $stream $progress

    Returns
    -------
    $reduced

    Raises
    ------
    $if_no_initial

    Examples
    --------
    >>> print(gp.max([3, 1, 2]))
    3
    """
    return _reduce("max", x, axis, None, keepdims, where, out, device, stream, progress, initial)


@typed.ArgReduction
@documented
def argmin(
    x: ArrayInput,
    axis: SupportsIndex | None = None,
    *,
    keepdims: bool = False,
    where: Where | None = None,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ScalarOrArray:
    """Find the index of the first NaN, or else of the first smallest element.

    Indices count the elements that `where` leaves out too.

    Parameters
    ----------
    $x $axis.arg $keepdims $where $out $device $stream $progress

    Returns
    -------
    $reduced

    Raises
    ------
    $if_empty

    Examples
    --------
    >>> print(gp.argmin([3, 1, 1]))
    1
    """
    return _reduce("argmin", x, axis, None, keepdims, where, out, device, stream, progress)


@typed.ArgReduction
@documented
def argmax(
    x: ArrayInput,
    axis: SupportsIndex | None = None,
    *,
    keepdims: bool = False,
    where: Where | None = None,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ScalarOrArray:
    """Find the index of the first NaN, or else of the first largest element.

    Indices count the elements that `where` leaves out too.

    Parameters
    ----------
    $x $axis.arg $keepdims $where $out $device $stream $progress

    Returns
    -------
    $reduced

    Raises
    ------
    $if_empty

    Examples
    --------
    >>> print(gp.argmax([1, 3, 3]))
    1
    """
    return _reduce("argmax", x, axis, None, keepdims, where, out, device, stream, progress)


@typed.Logical
@documented
def any(
    x: ArrayInput,
    axis: Axes | None = None,
    *,
    keepdims: bool = False,
    where: Where | None = None,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ScalarOrArray:
    """Test whether any element is nonzero.

    Parameters
    ----------
    $x $axis $keepdims $where $out $device $stream $progress

    Returns
    -------
    $reduced

    Examples
    --------
    >>> print(gp.any([0, 0, 2]))
    True
    """
    return _reduce("any", x, axis, None, keepdims, where, out, device, stream, progress)


@typed.Logical
@documented
def all(
    x: ArrayInput,
    axis: Axes | None = None,
    *,
    keepdims: bool = False,
    where: Where | None = None,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ScalarOrArray:
    """Test whether every element is nonzero.

    Parameters
    ----------
    $x $axis $keepdims $where $out $device $stream $progress

    Returns
    -------
    $reduced

    Examples
    --------
    >>> print(gp.all([0, 0, 2]))
    False
    """
    return _reduce("all", x, axis, None, keepdims, where, out, device, stream, progress)


@typed.Count
@documented
def count_nonzero(
    x: ArrayInput,
    axis: Axes | None = None,
    *,
    keepdims: bool = False,
    where: Where | None = None,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ScalarOrArray:
    """Count the nonzero elements.

    Parameters
    ----------
    $x $axis $keepdims $where $out $device $stream $progress

    Returns
    -------
    $reduced

    Examples
    --------
    >>> print(gp.count_nonzero([0, 5, 2]))
    2
    """
    return _reduce("count_nonzero", x, axis, None, keepdims, where, out, device, stream, progress)


@typed.Reduction
@documented
def var(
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
    """Compute the variance: the sum of squared deviations from the mean, over ``count - ddof``.

    It takes one pass, and stays accurate however far the mean is from zero. Its last bits may
    differ between devices.

    Parameters
    ----------
    $x $axis $ddof $keepdims $where $out $device $stream $progress

    Returns
    -------
    $reduced

    Warns
    -----
    RuntimeWarning
        If a slice has no more than `ddof` elements, unless the result stays on the GPU.

    Examples
    --------
    >>> print(gp.var([1e9 + 1, 1e9 + 3]))
    1.0
    """
    ddof = checked_ddof(ddof)
    return _reduce("var", x, axis, None, keepdims, where, out, device, stream, progress, ddof)


@typed.Reduction
@documented
def std(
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
    """Compute the standard deviation: the square root of `var`.

    Parameters
    ----------
    $x $axis $ddof $keepdims $where $out $device $stream $progress

    Returns
    -------
    $reduced

    Warns
    -----
    RuntimeWarning
        If a slice has no more than `ddof` elements, unless the result stays on the GPU.

    Examples
    --------
    >>> print(gp.std([1e9 + 1, 1e9 + 2, 1e9 + 3], ddof=1))
    1.0
    """
    ddof = checked_ddof(ddof)
    return _reduce("std", x, axis, None, keepdims, where, out, device, stream, progress, ddof)
