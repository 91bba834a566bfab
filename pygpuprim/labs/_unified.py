"""Managed memory against explicit copies. The job fills x and y, adds x to y, and reads y."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import pygpuprim as gp

from .._arrays.memory import Memory
from .._runtime import capabilities
from ._bench import Bench, Call, equal
from ._experiment import CPU_CLOCK, Experiment, Row

_PERIODS = 1021, 509  # of the values in x and in y
_QUEUEING_MS = 0.2


class _Job:
    """Each way of doing it takes new arrays, whose pages are nowhere yet."""

    def __init__(self, bench: Bench, count: int) -> None:
        self.bench, self.count = bench, count
        self.inputs = [np.resize(np.arange(period, dtype=np.int32), count) for period in _PERIODS]
        self.result = np.empty(count, np.int32)
        self.kernel_ms: list[float] = []

    def _time_kernel(self, kernel: Call) -> None:
        self.kernel_ms.append(self.bench.event_ms(kernel, _QUEUEING_MS))

    def _add(self, x: gp.DeviceArray, y: gp.DeviceArray) -> None:
        self._time_kernel(self.bench.step("unified.add", x, y, self.count))

    def touched_on_cpu(self, x: gp.DeviceArray, y: gp.DeviceArray, prefetch: bool = False) -> None:
        for array, values in zip((x, y), self.inputs, strict=True):
            np.asarray(array)[:] = values
        if prefetch:
            x.prefetch()
            y.prefetch()
        self._add(x, y)
        self.result[:] = np.asarray(y.prefetch("cpu") if prefetch else y)

    def filled_on_gpu(self, x: gp.DeviceArray, y: gp.DeviceArray) -> None:
        for array, period in zip((x, y), _PERIODS, strict=True):
            self.bench.step("unified.fill", array, self.count, period)()
        self._add(x, y)
        self.result[:] = np.asarray(y)

    def copied(self, x: gp.DeviceArray, y: gp.DeviceArray) -> None:
        for array, values in zip((x, y), self.inputs, strict=True):
            self.bench.step("transfers.whole", array, values, values.nbytes)()
        self._add(x, y)
        self.bench.step("transfers.whole", self.result, y, y.nbytes)()

    def ours(self, x: gp.DeviceArray, y: gp.DeviceArray) -> None:
        for array, values in zip((x, y), self.inputs, strict=True):
            array.copy_from(values)
        self._time_kernel(partial(gp.saxpy, 1, x, y, out=y))
        y.to_numpy(self.result)

    def on_new_arrays(self, way: Callable[[Any, Any], None], memory: Memory) -> float:
        arrays = [gp.empty(self.count, np.int32, memory=memory) for _ in _PERIODS]
        if memory == "device":  # the pool would give back an earlier run's values
            for array in arrays:
                self.bench.step("poison", array, array.nbytes)()
        return self.bench.clock_ms(partial(way, *arrays))


def experiments(bench: Bench, count: int) -> Iterator[Experiment | str]:
    bench.require(2 * 4 * count)
    job = _Job(bench, count)
    check = equal(job.result, job.inputs[0] + job.inputs[1])
    title = f"The kernel alone: y += x on {count:,} int32 values"
    kernels = Experiment(title, peak=bench.gpu.peak_gb_per_s)
    title = "The whole job: fill x and y, run the kernel, and bring y to a NumPy array"
    jobs = Experiment(title, None, timed_by=CPU_CLOCK)
    ways: list[tuple[str, Callable[[Any, Any], None], Memory]] = [
        ("managed, first touched on the CPU", job.touched_on_cpu, "managed"),
        ("managed, initialised on the GPU", job.filled_on_gpu, "managed"),
        ("managed, prefetched", partial(job.touched_on_cpu, prefetch=True), "managed"),
        ("explicit copies, pageable", job.copied, "device"),
        ("gp.saxpy, with staged copies", job.ours, "device"),
    ]
    for rung, way, memory in ways:
        once = partial(job.on_new_arrays, way, memory)
        bench.verify(rung, once, check)
        job.kernel_ms.clear()
        jobs.rows.append(Row(rung, None, bench.median(once)))
        kernels.rows.append(Row(rung, None, statistics.median(job.kernel_ms), 3 * 4 * count))
    yield kernels
    yield jobs
    if "concurrent-managed" in capabilities.lacking(bench.index):
        yield f"Pages do not migrate here: {capabilities.CAPABILITIES['concurrent-managed']}."
