"""The reductions' signatures."""

from __future__ import annotations

from typing import Any

from .._dispatch.progress import Progress
from .._runtime.devices import Device
from .reduce import OPS, checked_ddof
from .reduce import reduce as _reduce


def reduce(
    x: Any,
    op: str = "sum",
    axis: Any = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    device: Device = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """Reduce `x` by the function of this package that `op` names.

    >>> print(gp.reduce([3, 1, 2], "argmin"))
    1
    """
    if not isinstance(op, str):
        raise TypeError(f"op must be a name, one of {', '.join(OPS)}; not {op!r}")
    if op not in OPS:
        raise ValueError(f"op must be one of {', '.join(OPS)}; not {op!r}")
    return _reduce(op, x, axis, None, keepdims, where, out, device, stream, progress)


def sum(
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
    """The sum. For floats it is the exact sum rounded once, so the same on every device.

    >>> print(gp.sum([1e100, 1.0, -1e100]))
    1.0
    >>> gp.sum([[1, np.nan], [2, 5]], axis=0, where=gp.notnan())
    array([3., 5.])
    """
    return _reduce("sum", x, axis, dtype, keepdims, where, out, device, stream, progress)


def prod(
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
    """The product. Floats do not overflow on the way; integers wrap.

    >>> print(gp.prod([2.0**1000, 2.0**1000, 2.0**-1000, 2.0**-999]))
    2.0
    """
    return _reduce("prod", x, axis, dtype, keepdims, where, out, device, stream, progress)


def mean(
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
    """The correctly rounded float64 sum, divided by the count.

    >>> print(gp.mean([1, 2, 6]))
    3.0
    """
    return _reduce("mean", x, axis, dtype, keepdims, where, out, device, stream, progress)


def min(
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
    """The smallest item, or NaN if there is one.

    >>> print(gp.min([3, 1, 2]))
    1
    """
    return _reduce("min", x, axis, None, keepdims, where, out, device, stream, progress, initial)


def max(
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
    """The largest item, or NaN if there is one.

    >>> print(gp.max([3, 1, 2]))
    3
    """
    return _reduce("max", x, axis, None, keepdims, where, out, device, stream, progress, initial)


def argmin(
    x: Any,
    axis: Any = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    device: Device = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """The index of the first NaN, or else of the first smallest item; flat, without `axis`.

    >>> print(gp.argmin([3, 1, 1]))
    1
    """
    return _reduce("argmin", x, axis, None, keepdims, where, out, device, stream, progress)


def argmax(
    x: Any,
    axis: Any = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    device: Device = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """The index of the first NaN, or else of the first largest item; flat, without `axis`.

    >>> print(gp.argmax([1, 3, 3]))
    1
    """
    return _reduce("argmax", x, axis, None, keepdims, where, out, device, stream, progress)


def any(
    x: Any,
    axis: Any = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    device: Device = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """Whether any item is nonzero.

    >>> print(gp.any([0, 0, 2]))
    True
    """
    return _reduce("any", x, axis, None, keepdims, where, out, device, stream, progress)


def all(
    x: Any,
    axis: Any = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    device: Device = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """Whether every item is nonzero.

    >>> print(gp.all([0, 0, 2]))
    False
    """
    return _reduce("all", x, axis, None, keepdims, where, out, device, stream, progress)


def count_nonzero(
    x: Any,
    axis: Any = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    device: Device = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """How many items are nonzero.

    >>> print(gp.count_nonzero([0, 5, 2]))
    2
    """
    return _reduce("count_nonzero", x, axis, None, keepdims, where, out, device, stream, progress)


def var(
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
    """The variance: the sum of squared deviations from the mean, over `count - ddof`.

    >>> print(gp.var([1e9 + 1, 1e9 + 3]))
    1.0
    """
    ddof = checked_ddof(ddof)
    return _reduce("var", x, axis, None, keepdims, where, out, device, stream, progress, ddof)


def std(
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
    """The standard deviation: the square root of `var`.

    >>> print(gp.std([1e9 + 1, 1e9 + 2, 1e9 + 3], ddof=1))
    1.0
    """
    ddof = checked_ddof(ddof)
    return _reduce("std", x, axis, None, keepdims, where, out, device, stream, progress, ddof)
