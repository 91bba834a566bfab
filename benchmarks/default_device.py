"""The default device beside each named one, on a seeded sample of calls and in new processes."""

from __future__ import annotations

import functools
import itertools
import json
import math
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import pygpuprim as gp
from benchmarks.harness import ROWS, heading, timed

MIB, GIB = 1 << 20, 1 << 30
_DEVICES = None, "cpu", "cuda"
_CASES, _SAMPLE_SECONDS, _FIRST_CALLS_SECONDS = 330, 58, 45
_ROUND_MS, _MOST_TIMINGS, _ENOUGH_MS = 4, 50, 40
_FLOATS, _NUMBERS = ("f4", "f8"), ("f4", "f8", "i4", "u1")
_MEMORY = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
_LARGEST = min(4 * GIB, _MEMORY // 24)


class Job(NamedTuple):
    """`call` takes a flat array, and a function that gives as many keys below some bound."""

    call: Callable[..., Any]
    largest: int  # bytes of float32 on 16 threads, so that no call takes long
    dtypes: tuple[str, ...] = _NUMBERS
    repeats: bool = False  # for floats, it promises the same bits from run to run


def _table(x: Any, columns: int = 64) -> Any:
    return x[: x.size // columns * columns].reshape(-1, columns)


def _square(x: Any) -> Any:
    return _table(x, math.isqrt(x.size))[: math.isqrt(x.size)]


def _halves(x: Any) -> Any:
    return x[: x.size // 2], x[x.size // 2 : x.size // 2 * 2]


def _payoff(x: Any) -> Any:
    return np.maximum(np.exp(gp.lazy(x) * 0.2 + 0.03) * 100 - 105, 0)


def _report(x: Any, keys: Any) -> Any:
    return gp.aggregate({"sum": (x, "sum"), "max": (x, "max")}, keys)["sum"]


def _drawn(method: str) -> Callable[..., Any]:
    return lambda x, _: getattr(gp.random.Generator(0), method)(x.size, x.dtype)


JOBS = {
    "sum": Job(lambda x, _: gp.sum(x), 4 * GIB),
    "sum of columns": Job(lambda x, _: gp.sum(_table(x), 0), 4 * GIB),
    "mean of short rows": Job(lambda x, _: gp.mean(_table(x, 4), 1), GIB),
    "max of rows": Job(lambda x, _: gp.max(_table(x), 1), GIB),
    "argmin": Job(lambda x, _: gp.argmin(x), 4 * GIB),
    "count_nonzero": Job(lambda x, _: gp.count_nonzero(x), 4 * GIB),
    "nansum": Job(lambda x, _: gp.nansum(x), 4 * GIB, _FLOATS),
    "prod": Job(lambda x, _: gp.prod(x), GIB, _FLOATS, True),
    "var": Job(lambda x, _: gp.var(x), 4 * GIB, _FLOATS, True),
    "stats of columns": Job(lambda x, _: gp.stats(_table(x), 0).mean, GIB, _FLOATS, True),
    "cumsum": Job(lambda x, _: gp.cumsum(x), GIB, ("f4", "f8", "i4"), True),
    "saxpy": Job(lambda x, _: gp.saxpy(2, *_halves(x)), 2 * GIB, _FLOATS),
    "transpose": Job(lambda x, _: gp.transpose(_square(x)), GIB),
    "copy_if": Job(lambda x, _: gp.copy_if(x, gp.gt(0 if x.dtype.kind == "f" else 99)), GIB),
    "mask": Job(lambda x, _: gp.between(0, 1)(x), GIB),
    "flatnonzero": Job(lambda x, _: gp.flatnonzero(gp.lazy(x) > 1), GIB // 2, _FLOATS),
    "evaluate": Job(lambda x, _: gp.evaluate(gp.lazy(x) * 2 + 1), GIB),
    "sum(x*y)": Job(lambda x, _: gp.sum(gp.lazy(_halves(x)[0]) * _halves(x)[1]), 4 * GIB),
    "mean(payoff)": Job(lambda x, _: gp.mean(_payoff(x)), 2 * GIB, _FLOATS),
    "sum(|x|**1.7)": Job(lambda x, _: gp.sum(abs(gp.lazy(x)) ** 1.7), GIB, _FLOATS),
    "histogram": Job(lambda x, _: gp.histogram(x, 256, (-4, 200))[0], GIB),
    "median": Job(lambda x, _: gp.median(x), 2 * GIB),
    "quantiles": Job(lambda x, _: gp.quantile(x, [0.1, 0.25, 0.5, 0.75, 0.9]), GIB),
    "medians of rows": Job(lambda x, _: gp.median(_table(x), 1), GIB // 4, _FLOATS),
    "top_k": Job(lambda x, _: gp.top_k(x, 100)[1], 4 * GIB),
    "sort": Job(lambda x, _: gp.sort(x), GIB // 4),
    "argsort": Job(lambda x, _: gp.argsort(x), GIB // 8),
    "take": Job(lambda x, keys: gp.take(x, keys(100)), GIB // 2),
    "group_sum": Job(lambda x, keys: gp.group_sum(keys(100), x, 100)[0], GIB // 2),
    "100 groups": Job(lambda x, keys: _report(x, keys(100)), GIB // 2),
    "1e6 groups": Job(lambda x, keys: _report(x, keys(10**6)), GIB // 4),
    "unique": Job(lambda _, keys: gp.unique(keys(10**6)), GIB // 4, ("i4",)),
    "random": Job(_drawn("random"), GIB, _FLOATS),
    "standard_normal": Job(_drawn("standard_normal"), GIB // 2, _FLOATS),
    "matmul": Job(lambda x, _: gp.matmul(_square(x), _square(x)), GIB // 8, _FLOATS, True),
    "X.T @ X": Job(lambda x, _: gp.matmul(_table(x).T, _table(x)), GIB // 4, _FLOATS, True),
}


class Case(NamedTuple):
    job: str
    nbytes: int
    threads: int
    dtype: str = "f4"
    is_pinned: bool = False

    def __str__(self) -> str:
        memory = "pinned" if self.is_pinned else "pageable"
        return f"{self.job}, {self.nbytes} bytes of {memory} {self.dtype}, {self.threads} threads"

    @property
    def items(self) -> int:
        return self.nbytes // np.dtype(self.dtype).itemsize

    @property
    def repeats(self) -> bool:
        return JOBS[self.job].repeats and self.dtype in _FLOATS


def _largest(job: Job, dtype: str, threads: int = 16) -> int:
    """Narrow items take longer, and only float32 is kept at the full size."""
    own = job.largest if dtype == "f4" else min(job.largest, GIB) // (4 if dtype == "u1" else 1)
    return min(own if threads > 2 else own // 4, _LARGEST)


@functools.cache
def _numbers(count: int, dtype: str, is_pinned: bool, bound: int = 200) -> np.ndarray:
    out = gp.empty(count, dtype, memory="pinned") if is_pinned else np.empty(count, dtype)
    with gp.config(device="cpu", threads=None):
        if dtype in _FLOATS:
            return gp.random.Generator(0).standard_normal(dtype=dtype, out=out)
        return gp.random.Generator(bound).integers(0, bound, dtype=dtype, out=out)


def _prepared(case: Case, count: int, key_count: int) -> Callable[[], Any]:
    """Its arrays are the starts of ones that long, which are kept."""
    x = _numbers(count, case.dtype, case.is_pinned)[: case.items]

    def keys(bound: int) -> np.ndarray:
        return _numbers(key_count, "i4", case.is_pinned, bound)[: case.items]

    return functools.partial(JOBS[case.job].call, x, keys)


def _cases(seed: int) -> list[Case]:
    """Sizes are uniform in their logarithm, but for a few of the largest."""
    draw, names, cases = random.Random(seed), list(JOBS), []
    for number in range(_CASES):
        name = names[number % len(names)]
        dtype, threads = draw.choice(JOBS[name].dtypes), draw.choice([2, 16])
        largest = _largest(JOBS[name], dtype, threads)
        nbytes = int(2 ** draw.uniform(10, math.log2(largest)))
        cases.append(Case(name, nbytes, threads, dtype, draw.random() < 0.5))
    return [Case("sum", _LARGEST, 16), Case("sum", _LARGEST, 2, "f4", True), *cases]


def _check(case: Case, results: list[Any]) -> None:
    """Where bits follow the device, the results need only be near."""
    ours, *others = (np.ravel(own)[:: np.size(own) // MIB + 1] for own in results)
    tolerance = 1e-4 * np.abs(ours).max() if case.repeats else 0
    for other in others:
        if not (np.array_equal(ours, other) or np.allclose(ours, other, 0, tolerance)):
            raise SystemExit(f"{case}: the devices disagree")


def _median_ms(call: Callable[[], Any]) -> float:
    times = [timed(call)[1]]
    while sum(times) < _ROUND_MS and len(times) < _MOST_TIMINGS:
        times.append(timed(call)[1])
    return statistics.median(times)


def _measured(case: Case) -> tuple[list[float], Any]:
    """The time on each of the devices, which take turns in each order; and the default's record."""
    count = _largest(JOBS["sum"], case.dtype) // np.dtype(case.dtype).itemsize
    call = _prepared(case, count, _largest(JOBS["take"], "u1"))
    results, runs, times = [], [], [math.inf] * len(_DEVICES)
    for device in _DEVICES:
        with gp.config(device=device, threads=case.threads):
            results.append(call())
            runs.append(gp.last_run())
    _check(case, results)
    results.clear()
    for number, order in enumerate(itertools.permutations(enumerate(_DEVICES))):
        if number >= 2 and sum(times) > _ENOUGH_MS:
            break
        for place, device in order:
            with gp.config(device=device, threads=case.threads):
                times[place] = min(times[place], _median_ms(call))
    return times, runs[0]


def _in_new_process(case: Case, device: str | None) -> Any:
    """The times of its first call and of its second, and the first one's reason."""
    command = [sys.executable, "-m", __spec__.name, json.dumps([case, device])]
    root = Path(__file__).parents[1]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, cwd=root).stdout)


def _first_call(case: Case, device: str | None) -> tuple[float, float, str]:
    call = _prepared(case, case.items, case.items)
    if case.job == "1e6 groups":
        call.args[1](10**6)  # so that making the keys is not timed
    with gp.config(device=device, threads=case.threads):
        first, reason = timed(call)[1], gp.last_run().reason
        return first, timed(call)[1] if device == "cuda" else first, reason


def _show(found: list[tuple[Case, list[float], str]]) -> None:
    regrets = [default / min(named) for _, (default, *named), _ in found]
    for regret, (case, times, reason) in sorted(zip(regrets, found, strict=True), reverse=True):
        default, cpu, cuda = times
        others = {"cpu": cpu, "cuda": cuda}
        ROWS.append({"job": str(case), "ms": default, "others_ms": others, "reason": reason})
        print(
            f"  {regret:5.2f}x  {case}: {default:.4g} ms, cpu {cpu:.4g}, cuda {cuda:.4g}; {reason}"
        )
    median, ninetieth, worst = np.quantile(regrets, [0.5, 0.9, 1])
    print(
        f"  {len(found)} calls, as multiples of the better device's time: median {median:.2f}, "
        f"90% within {ninetieth:.2f}, worst {worst:.2f}; "
        f"{np.mean(np.less_equal(regrets, 1.25)):.0%} within 1.25",
        flush=True,
    )


def sample(seed: int = 0) -> None:
    heading("The default device beside the better named one, worst first")
    if not gp.is_available():
        print("  not measured, since it needs a GPU")
        return
    deadline, found = time.perf_counter() + _SAMPLE_SECONDS, []
    first, second, _ = _in_new_process(Case("var", min(256 * MIB, _LARGEST), 16), "cuda")
    start_ms = first - second
    print(f"  Where a call promises to repeat, the GPU's times count its start, {start_ms:.0f} ms.")
    for case in _cases(seed):
        if time.perf_counter() > deadline:
            break
        times, run = _measured(case)
        if case.repeats:
            times[0] += start_ms * (run.device != "cpu")
            times[2] += start_ms
        found.append((case, times, f"{run.device}: {run.reason}"))
    _numbers.cache_clear()
    _show(found)


def first_calls() -> None:
    heading("A new process's first call, on the default device and on each named one")
    if not gp.is_available():
        print("  not measured, since it needs a GPU")
        return
    deadline, found = time.perf_counter() + _FIRST_CALLS_SECONDS, []
    for job, nbytes, threads in [
        ("var", 32 * MIB, 16),
        ("sort", GIB, 16),
        ("sum", GIB, 16),
        ("matmul", 256 * MIB, 16),
        ("sort", 64 * MIB, 16),
        ("1e6 groups", 256 * MIB, 2),
        ("histogram", 256 * MIB, 2),
    ]:
        if time.perf_counter() > deadline:
            break
        case = Case(job, min(nbytes, _LARGEST), threads)
        each = [min(_in_new_process(case, device) for _ in range(2)) for device in _DEVICES]
        found.append((case, [own[0] for own in each], each[0][2]))
    _show(found)


if __name__ == "__main__":
    fields, named = json.loads(sys.argv[1])
    print(json.dumps(_first_call(Case(*fields), named)))
