"""Checks and times the cases: on the GPU beside PyTorch, and on one thread beside NumPy."""

from __future__ import annotations

import functools
import random
import statistics
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import pygpuprim as gp
from benchmarks.cliffs.arrays import Draw
from benchmarks.cliffs.cases import KINDS, Case
from benchmarks.harness import Call, heading, peer, row, timed

CASES = 300
GPU_BYTES, CPU_BYTES = 1 << 30, 16 << 20

# PyTorch takes minutes on a few shapes. A case grows to its full size only while it is quick.
_TRIAL_BYTES, _SLOW_TRIAL_MS = (GPU_BYTES >> 10, GPU_BYTES >> 5), 8
_TURNS, _ENOUGH_MS = 7, 60
_SHOWN = 25

Maker = Callable[[int, str], Case]


class Timing(NamedTuple):
    name: str
    ours: float
    theirs: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def _made(kind: Callable[[Draw], Case], seed: str, nbytes: int, device: str) -> Case:
    draw = Draw(seed, nbytes, device)
    case = kind(draw)
    return case._replace(name=f"{seed} {case.name}: {'; '.join(draw.notes)}")


def makers(seed: int, count: int = CASES) -> Iterator[Maker]:
    kinds = random.Random(seed).choices(list(KINDS), list(KINDS.values()), k=count)
    for number, kind in enumerate(kinds):
        yield functools.partial(_made, kind, f"{seed}.{number}")


def _agree(result: Any, expected: Any, is_close_enough: bool) -> bool:
    if isinstance(result, tuple):
        return all(_agree(*pair, is_close_enough) for pair in zip(result, expected, strict=True))
    ours, theirs = (np.atleast_1d(gp.to_numpy(array)) for array in (result, expected))
    if ours.shape != theirs.shape or not ours.size:
        return ours.shape == theirs.shape
    a, b = gp.lazy(ours), gp.lazy(theirs)
    if ours.dtype.kind == "f":
        same = (a == b.astype(ours.dtype)) | (np.isnan(a) & np.isnan(b))
        tolerance = is_close_enough * np.finfo(ours.dtype).eps ** 0.5
    elif theirs.dtype.kind == "f":  # a float64 sum of integers rounds, where ours wraps
        same = (a == b) | (np.abs(b) > 2.0**53)
        tolerance = 2.0**-40 * bool(np.abs(theirs).max() > 2.0**53)
    else:
        same, tolerance = a == b, 0
    if tolerance:
        scale = gp.max(np.abs(b), where=np.isfinite(b), initial=0, device="cpu")
        same = same | (np.abs(a.astype("f8") - b) <= float(tolerance) * (float(scale) + 1e-4))
    return bool(gp.all(same, device="cpu"))


def _check(case: Case, result: Any, expected: Any, is_close_enough: bool) -> None:
    if not _agree(result, expected, is_close_enough):
        raise SystemExit(f"{case.name}: wrong result")


def _in_turns(name: str, ours: Call, theirs: Call) -> Timing:
    """Both have been warmed up."""
    times: list[list[float]] = []
    while len(times) < _TURNS and (len(times) < 2 or sum(map(sum, times)) < _ENOUGH_MS):
        times.append([timed(call)[1] for call in (ours, theirs)])
    return Timing(name, *(statistics.median_low(own) for own in zip(*times, strict=True)))


def _as_tensor(array: gp.DeviceArray) -> Any:
    """PyTorch computes with no unsigned dtype but uint8, so it gets the same bits as signed."""
    is_lacking = array.dtype.kind == "u" and array.itemsize > 1
    return peer("torch").from_dlpack(array.view(f"i{array.itemsize}") if is_lacking else array)


def _on_host(array: gp.DeviceArray) -> Any:
    """Fortran order is kept, since random numbers fill `out` in the order of its memory."""
    return array.T.to_numpy().T if array.strides[0] < array.strides[-1] else array.to_numpy()


def _waited(case: Case) -> tuple[Call, Call]:
    tensors, wait = [_as_tensor(array) for array in case.arrays], peer("torch").cuda.synchronize
    return lambda: (case.ours(*case.arrays), wait()), lambda: (case.torch(*tensors), wait())


def beside_torch(make: Maker, checks: bool = True) -> Timing:
    """The check is our CPU back end, which `beside_numpy` checks on the same kinds of case."""
    for nbytes in _TRIAL_BYTES:
        case = make(nbytes, "cuda")
        theirs = _waited(case)[1]
        if all(timed(theirs)[1] > _SLOW_TRIAL_MS for _ in range(2)):
            break
    else:
        case = make(GPU_BYTES, "cuda")
    if checks:
        with gp.config(device="cpu"):
            expected = case.ours(*map(_on_host, case.arrays))
        _check(case, case.ours(*case.arrays), expected, case.inexact)
    ours, theirs = _waited(case)
    ours(), theirs()
    return _in_turns(case.name, ours, theirs)


def beside_numpy(make: Maker, checks: bool = True) -> Timing:
    with gp.config(device="cpu"):
        case = make(CPU_BYTES, "cpu")
        ours, theirs = (functools.partial(own, *case.arrays) for own in (case.ours, case.numpy))
        if checks:
            widens = [case.inexact and array.dtype.kind == "f" for array in case.arrays]
            wide = [x.astype("f8") if w else x for x, w in zip(case.arrays, widens, strict=True)]
            _check(case, ours(), case.numpy(*wide), case.inexact)
        with gp.config(threads=1):
            return _in_turns(case.name, ours, theirs)


def report(timings: list[Timing], other: str, shown: int = _SHOWN) -> None:
    timings = sorted(timings, key=lambda own: own.ratio)
    for own in timings[:shown]:
        row(own.name, own.ours, {other: own.theirs})
    ratios = np.array([own.ratio for own in timings])
    shares = (0, 0.05, 0.25, 0.5, 0.75, 1)
    found = zip(shares, np.quantile(ratios, shares), strict=True)
    print("  Percentiles of the ratio:", ", ".join(f"{at:.0%} {own:.2f}x" for at, own in found))
    print(
        f"  Of {len(ratios)}, {sum(ratios < 0.5)} are under 0.5x and {sum(ratios < 0.9)} under 0.9x"
    )


def _sweep(measure: Callable[[Maker], Timing], other: str, seed: int) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of overflow, and of the peers' strides
        report([measure(make) for make in makers(seed)], other)


def on_the_gpu(seed: int) -> None:
    heading(f"Awkward cases on the GPU, by wall clock with a wait, worst first (seed {seed})")
    if peer("torch"):
        _sweep(beside_torch, "PyTorch", seed)
    else:
        print("  not measured, since it needs PyTorch")


def on_one_thread(seed: int) -> None:
    heading(f"Awkward cases on one thread, worst first (seed {seed})")
    _sweep(beside_numpy, "NumPy", seed)
