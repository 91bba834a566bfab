"""Timing, checking and printing."""

from __future__ import annotations

import functools
import importlib
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

import pygpuprim as gp

Call = Callable[[], Any]

SIDE = 16384  # a float32 square of this side is 1 GiB
ROWS: list[dict[str, Any]] = []

_CALLS_BETWEEN_EVENTS = 10
_TURNS, _SHORT_MS = 25, 1


@functools.cache
def peer(name: str, on_gpu: bool = True) -> Any:
    """CuPy or PyTorch, if it is installed and can run there."""
    try:
        module = importlib.import_module(name)
    except ImportError:
        return None
    return module if not on_gpu or module.cuda.is_available() else None


@functools.cache
def normals(seed: int = 0) -> np.ndarray:
    parts = np.empty((16, SIDE * SIDE // 16), np.float32)

    def fill(part: int) -> None:
        np.random.default_rng([seed, part]).standard_normal(dtype=np.float32, out=parts[part])

    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, range(len(parts))))
    return parts.ravel()


@functools.cache
def with_holes() -> np.ndarray:
    """The same, with one item in a hundred NaN."""
    return np.where(normals() > 2.326, np.float32("nan"), normals())


def address(array: gp.DeviceArray) -> int:
    return array._operand[1]


def check(job: str, result: Any, expected: Any) -> None:
    if isinstance(result, gp.DeviceArray):
        result = result.to_numpy()
    if not (np.array_equal(result, expected) or np.array_equal(result, expected, equal_nan=True)):
        raise SystemExit(f"{job}: wrong result")


def check_close(job: str, result: Any, expected: Any, tolerance: float = 1e-6) -> None:
    if not np.allclose(result, expected, tolerance, 0):
        raise SystemExit(f"{job}: wrong result")


def reference_sum(x: np.ndarray) -> np.generic:
    """Summed with 11 or more spare bits, which on these data is enough to round correctly."""
    return x.dtype.type(x.sum(dtype=np.longdouble if x.itemsize == 8 else np.float64))


def timed(call: Call) -> tuple[Any, float]:
    start = time.perf_counter()
    result = call()
    return result, (time.perf_counter() - start) * 1e3


def wall_ms(call: Call, warm: bool = False, seconds: float = 0.25) -> float:
    """The median after a warm-up; a call that takes over a second is timed once."""
    if not warm:
        call()
    first = timed(call)[1]
    if first > 1000:
        return first
    times, deadline = [first], time.perf_counter() + seconds
    while len(times) < 3 or (time.perf_counter() < deadline and len(times) < 2000):
        times.append(timed(call)[1])
    return statistics.median(times)


def paired_ms(ours: Call, theirs: Call, seconds: float = 0.25) -> tuple[float, float]:
    """Short calls take turns, since a core's speed can halve from one moment to the next."""
    turns = _TURNS if timed(theirs)[1] < _SHORT_MS else 1
    pairs = [
        [wall_ms(call, turns == 1, seconds / turns) for call in (ours, theirs)]
        for _ in range(turns)
    ]
    pairs.sort(key=lambda pair: pair[0] / pair[1])
    return tuple(pairs[turns // 2])


def turns_ms(*calls: Call, turns: int = 15) -> list[float]:
    """The medians of calls that take turns, so that the machine's moods reach them alike."""
    times = [[timed(call)[1] for call in calls] for _ in range(turns)]
    return [statistics.median(own) for own in zip(*times, strict=True)]


def event_ms(call: Call, stream: gp.Stream) -> float:
    """The median over batches of calls queued back to back."""
    times = []
    for _ in range(7):
        call()
        start = stream.record()
        for _ in range(_CALLS_BETWEEN_EVENTS):
            call()
        times.append(start.elapsed_ms(stream.record()) / _CALLS_BETWEEN_EVENTS)
    return statistics.median(times)


def peers_on_the_gpu(
    arrays: list[np.ndarray], cupys: Callable[..., Any] | None, torchs: Callable[..., Any] | None
) -> dict[str, float]:
    """The peers' times on their own copies of the arrays, by wall clock with a wait."""
    cupy, torch, others = peer("cupy"), peer("torch"), {}
    if cupy and cupys:
        theirs = [cupy.asarray(array) for array in arrays]
        others["CuPy"] = wall_ms(lambda: (cupys(*theirs), cupy.cuda.Stream.null.synchronize()))
    if torch and torchs:
        theirs = [torch.from_numpy(array).cuda() for array in arrays]
        others["PyTorch"] = wall_ms(lambda: (torchs(*theirs), torch.cuda.synchronize()))
    return others


def waited_ms(call: Call) -> float:
    """Our time for a call that is queued, as the peers' is taken."""
    with gp.Stream() as stream:
        return wall_ms(lambda: (call(), stream.synchronize()))


def heading(text: str) -> None:
    print(f"\n{text}", flush=True)
    ROWS.append({"section": text})


def row(job: str, ours: float, others: dict[str, float]) -> None:
    """Each ratio is the other's time over ours, so above 1 we are faster."""
    ROWS.append({"job": job, "ms": ours, "others_ms": others})
    beside = "".join(f"  {name} {ms:.4g} ({ms / ours:.2f}x)" for name, ms in others.items())
    print(f"  {job:<34}{ours:>9.4g} ms{beside}", flush=True)
