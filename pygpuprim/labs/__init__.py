"""The classic CUDA experiments, checked and timed on your own GPU."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

from .._base.docstrings import documented
from .._base.errors import NoDeviceError
from .._base.pickling import publish
from .._runtime.devices import Device, why_unusable
from .._runtime.streams import parse_gpu
from . import (
    _coalescing,
    _copy_if,
    _launch,
    _matmul,
    _reduce,
    _streams,
    _transfers,
    _transpose,
    _unified,
)
from ._bench import Bench
from ._experiment import Experiment, Row
from ._results import LabResult

__all__ = ["Experiment", "LabResult", "Row", "names", "run"]

publish(__name__, [Experiment, LabResult, Row])


class _Lab(NamedTuple):
    run: Callable[..., Iterator[Experiment | str]]  # takes a Bench and the size; a str is a note
    size: tuple[int, ...]  # by default; too much for an L2 cache
    largest: int = 2**30  # what its counters and grids can hold


_LabName = Literal[
    "reduce",
    "count_ones",
    "transpose",
    "copy_if",
    "matmul",
    "launch",
    "coalescing",
    "transfers",
    "streams",
    "unified",
]
_LABS: dict[_LabName, _Lab] = {
    "reduce": _Lab(_reduce.ladder, (2**26,)),
    "count_ones": _Lab(_reduce.count_ones, (10**8,)),
    "transpose": _Lab(_transpose.ladder, (8192, 8192), 2**20),
    "copy_if": _Lab(_copy_if.ladder, (2**26,)),
    "matmul": _Lab(_matmul.ladder, (4096, 4096, 4096), 2**18),
    "launch": _Lab(_launch.experiments, (2**25,)),
    "coalescing": _Lab(_coalescing.experiments, (2**26,)),
    "transfers": _Lab(_transfers.experiments, (2**26,)),
    "streams": _Lab(_streams.experiments, (2**24,)),
    "unified": _Lab(_unified.experiments, (2**25,), 2**38),
}


def names() -> list[_LabName]:
    """List the labs.

    Returns
    -------
    list of str
        The names that `run` takes.

    Examples
    --------
    >>> gp.labs.names()[:3]
    ['reduce', 'count_ones', 'transpose']
    """
    return list(_LABS)


def _positive(value: Any, name: str) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if number < 1:
        raise ValueError(f"{name} must be at least 1, not {number}")
    return number


def _checked_size(name: _LabName, size: Any) -> tuple[int, ...]:
    _, default, largest = _LABS[name]
    if size is None:
        return default
    given = size if isinstance(size, tuple | list) else [size]
    lengths = tuple(_positive(length, "size") for length in given)
    if len(lengths) not in (1, len(default)):
        wanted = "one number" + f" or {len(default)}" * (len(default) > 1)
        raise ValueError(f"the size of the {name} lab is {wanted}, not {len(lengths)}")
    if max(lengths) > largest:
        raise ValueError(f"the {name} lab takes sizes up to {largest:,}, not {max(lengths):,}")
    return lengths * (len(default) // len(lengths))


@documented
def run(
    name: _LabName,
    size: int | tuple[int, ...] | None = None,
    *,
    repeats: int = 7,
    device: Device = None,
) -> LabResult:
    """Run a lab on a GPU: check each of its variants against NumPy, then time it.

    Parameters
    ----------
    name : str
        One of `names`.
    size : int or tuple of int, optional
        The number of elements. For "transpose" it is a side or ``(rows, columns)``, and for
        "matmul" a side or ``(m, k, n)``. The default is too large for an L2 cache.
    repeats : int, default 7
        Each time is the median of this many runs.
    $device.gpu

    Returns
    -------
    LabResult
        The measurements, which print as tables.

    Raises
    ------
    NoDeviceError
        If there is no usable GPU.
    CudaError
        If a variant gives a wrong result.

    Examples
    --------
    >>> result = gp.labs.run("transpose", (3000, 5000))  # doctest: +SKIP
    >>> table = str(result)  # doctest: +SKIP
    >>> figure = result.plot("transpose.png")  # doctest: +SKIP
    """
    if not isinstance(name, str) or name not in _LABS:
        raise ValueError(f"there is no lab named {name!r}; the labs are {', '.join(_LABS)}")
    lengths, repeats = _checked_size(name, size), _positive(repeats, "repeats")
    try:
        gpu = parse_gpu(device)
        obstacle = why_unusable(gpu)
    except NoDeviceError as error:
        obstacle = str(error)
    if obstacle:
        raise NoDeviceError(f"the {name} lab needs a GPU: {obstacle}")
    bench = Bench(gpu, repeats)
    with bench.stream:
        try:
            found = list(_LABS[name].run(bench, *lengths))
        finally:  # the steps use their arrays by address
            bench.stream.synchronize()
    experiments = [part for part in found if isinstance(part, Experiment)]
    notes = [part for part in found if isinstance(part, str)]
    return LabResult(name, bench.gpu.name, experiments, notes)
