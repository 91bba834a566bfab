"""The shape of a launch, how to time one, and when one reports its failure."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import pygpuprim as gp

from ._bench import Bench, equal
from ._experiment import Experiment, Row

_BLOCK_SIZES = 32, 64, 128, 256, 512, 768, 1024
_CHILD_SECONDS = 120


def _shapes(bench: Bench, count: int, kernel: str, dtype: Any, *factor: int) -> Experiment:
    (x_on_host, x), (y_on_host, y) = (bench.operand(count, dtype, 0, 2**20) for _ in range(2))
    out, a = gp.empty(count, dtype), factor[0] if factor else 1
    check, traffic = equal(out, a * x_on_host + y_on_host), 3 * out.nbytes
    title = f"{'saxpy' if factor else 'Vector add'} of {count:,} {out.dtype} values, one a thread"
    shapes = Experiment(title, peak=bench.gpu.peak_gb_per_s, swept="threads a block")
    for threads in _BLOCK_SIZES:
        occupancy = bench.ask(f"{kernel}_occupancy", np.float64, bench.index, threads)
        for dimensions in 1, 2:
            call = bench.step(kernel, *factor, x, y, count, out, threads, dimensions)
            bench.measure(shapes, f"{dimensions}-D grid", call, check, traffic, threads, occupancy)
    bench.measure(shapes, "gp.saxpy", partial(gp.saxpy, a, x, y, out=out), check, traffic)
    return shapes


def _timers(bench: Bench, count: int) -> Experiment:
    on_host, x = bench.operand(count, np.float64, 0, 2**20)
    y, out = x.copy(), gp.empty(count, np.float64)
    add = bench.step("launch.add", x, y, count, out, 256, 1)
    bench.verify("vector add", add, equal(out, 2 * on_host))
    timers = Experiment("One vector add, timed in three ways", None, timed_by="each in turn")
    for rung, sample in [
        ("events", partial(bench.event_ms, add, bench.clock_ms(add, wait=False))),
        ("the CPU's clock, with a wait", partial(bench.clock_ms, add)),
        ("the CPU's clock, no wait (wrong)", partial(bench.clock_ms, add, wait=False)),
    ]:
        timers.rows.append(Row(rung, None, bench.median(sample)))
    return timers


def _failures(gpu: int) -> list[str]:
    """From a child process, because the second failure ends the context that it happens in."""
    command = [sys.executable, "-m", f"{__package__}._failures", str(gpu)]
    same_imports = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    try:
        child = subprocess.run(
            command, env=same_imports, capture_output=True, text=True, timeout=_CHILD_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return [f"The failing launches could not be shown: {error}"]
    if child.returncode != 0:  # a GPU in exclusive mode has no room for a second process
        cause = child.stderr.strip().rpartition("\n")[2] or f"status {child.returncode}"
        return [f"The failing launches could not be shown: {cause}"]
    return child.stdout.splitlines()


def experiments(bench: Bench, count: int) -> Iterator[Experiment | str]:
    bench.require(3 * 8 * count)
    yield _shapes(bench, count, "launch.add", np.float64)
    yield _shapes(bench, count, "launch.saxpy", np.float32, 3)
    yield _timers(bench, count)
    yield from _failures(bench.index)
