"""Every primitive against NumPy, on each device. The floats are small whole numbers, whose sums
NumPy too gets exactly, so most checks are for equality."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import pygpuprim as gp

from .._ops.reduce import OPS
from .._runtime.devices import CPU, parse_device
from .jobs import FOR_FLOATS_ONLY, JOBS

_SHAPE = 1501, 67
_CHUNK_BYTES = 64 << 10  # so that these small arrays take several chunks


class Case(NamedTuple):
    name: str
    ours: Callable[..., Any]  # takes the arrays, and device=
    arrays: tuple[Any, ...]
    expected: Any
    tolerance: float = 0


def _reductions(x: NDArray[Any], label: str) -> Iterator[Case]:
    wide = x.astype(np.float64)
    for axis in None, 0, 1:
        for op in [*OPS, "var", "std"]:
            data = np.where(x > 0, 1, -1).astype(x.dtype) if op == "prod" else x
            inexact = op in ("mean", "var", "std")
            expected = getattr(np, op)(wide if inexact else data, axis)
            yield Case(
                f"{op} of {label}, axis {axis}",
                lambda a, device, op=op, axis=axis: getattr(gp, op)(a, axis, device=device),
                (data,),
                expected.astype(x.dtype) if inexact and x.dtype.kind == "f" else expected,
                1e-6 * inexact,
            )


def _without_nans(x: NDArray[Any], label: str) -> Iterator[Case]:
    holed = np.where(x > 5, np.nan, x).astype(x.dtype)
    for op in "nansum", "nanmean", "nanmin", "nanmax", "nanvar", "nanstd":
        yield Case(
            f"{op} of {label}",
            lambda a, device, op=op: getattr(gp, op)(a, 0, device=device),
            (holed,),
            getattr(np, op)(holed.astype(np.float64), 0).astype(x.dtype),
            1e-6,
        )


def _others(x: NDArray[Any], label: str) -> Iterator[Case]:
    for name, (ours, numpys) in JOBS.items():
        if x.dtype.kind == "f" or name not in FOR_FLOATS_ONLY:
            yield Case(f"{name} of {label}", ours, (x,), numpys(x))


def cases() -> Iterator[Case]:
    numbers = np.random.default_rng(0).integers(-9, 10, _SHAPE)
    for dtype in "float32", "float64", "int32", "uint8":
        yield from _reductions(numbers.astype(dtype), dtype)
        yield from _others(numbers.astype(dtype), dtype)
    yield from _without_nans(numbers.astype(np.float32), "float32")


def _fault(case: Case, device: str, resident: bool) -> str | None:
    try:
        arrays = [gp.to_device(array, device) if resident else array for array in case.arrays]
        result = gp.to_numpy(case.ours(*arrays, device=device))
    except (gp.CudaError, MemoryError) as error:
        return f"{case.name}: {error}"
    expected = np.asarray(case.expected)
    if (result.shape, result.dtype) == (expected.shape, expected.dtype) and (
        np.allclose(result, expected, case.tolerance, 0)
        if case.tolerance
        else np.array_equal(result, expected)
    ):
        return None
    return f"{case.name}: differs from NumPy"


def run(device: str | None) -> dict[str, Any]:
    """The number of checks and the failures, for the CPU, and for each GPU in two ways."""
    devices = ["cpu", *(gpu.device for gpu in gp.devices())] if device is None else [device]
    every_case, places = list(cases()), {}
    for name in devices:
        on_cpu = parse_device(name) == CPU
        if device is not None:
            gp.sum(0, device=name)  # one error, rather than one for each check
        for resident in [False] if on_cpu else [False, True]:
            with gp.config(chunk_bytes=None if resident else _CHUNK_BYTES):
                faults = [_fault(case, name, resident) for case in every_case]
            place = name if on_cpu else f"{name}, {'device' if resident else 'host'} arrays"
            places[place] = {"checks": len(faults), "failures": list(filter(None, faults))}
    return places


def table(places: dict[str, Any]) -> str:
    lines = []
    for place, found in places.items():
        passed = found["checks"] - len(found["failures"])
        lines.append(f"{place}: {passed} of {found['checks']} checks passed")
        lines += [f"  FAILED {failure}" for failure in found["failures"]]
    return "\n".join(lines)
