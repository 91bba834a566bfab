"""The harness: it queues the teaching kernels, checks what they give, and times them."""

from __future__ import annotations

import functools
import importlib
import os
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._arrays.aliasing import address
from .._arrays.device_array import Array, DeviceArray
from .._arrays.memory import empty, trim
from .._base.errors import CudaError
from .._runtime.devices import describe
from .._runtime.streams import Stream
from ._experiment import EVENTS, Experiment, Row

Call: TypeAlias = Callable[[], object]

_WARM_UP_MS = 30  # an idle GPU takes a while to raise its clock
_BATCH_MS, _LONGEST_BATCH = 1, 20
_HOST_COPIES = 3  # of the GPU's arrays: the inputs, the right answers and the downloads


class Check(NamedTuple):
    """The arrays that a rung must write, and a test of what it wrote."""

    outputs: list[Array]
    passes: Callable[[], bool]


def equal(out: Array, expected: Any) -> Check:
    """Exact equality, so no NaN passes. The labs use whole numbers, which add up in any order."""
    fetch = out.to_numpy if isinstance(out, DeviceArray) else out.view
    return Check([out], lambda: np.array_equal(fetch(), expected))


class Bench:
    """One GPU, and the stream on which a lab works."""

    def __init__(self, gpu: int, repeats: int) -> None:
        self._kernels = importlib.import_module("._kernels", __package__)
        self.index, self.repeats = gpu, repeats
        self.gpu = describe(gpu)
        self.stream = Stream(self.gpu.device)
        self.clock_khz = int(self.ask("clock_khz", np.int32, gpu))
        self._random = np.random.default_rng(0)
        self._hold(_WARM_UP_MS)

    def step(self, name: str, *arguments: Array | int, stream: int | None = None) -> Call:
        """A call that queues one of the steps in cuda/labs. Arrays go by their address."""
        integers = tuple(each if isinstance(each, int) else address(each) for each in arguments)
        handle = self.stream._handle if stream is None else stream
        return functools.partial(self._kernels.run, name, self.index, handle, integers)

    def ask(self, name: str, dtype: Any, *arguments: int) -> Any:
        """The number that a step writes to its last argument."""
        answer = np.zeros(1, dtype)
        self.step(name, *arguments, answer)()
        return answer.item()

    def require(self, nbytes: int) -> None:
        """Refuses a size that does not fit. Managed memory would not fail, but thrash or hang."""
        if nbytes > self.ask("free_bytes", np.uint64):
            trim()
        host_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        for place, needed, room in [
            (self.gpu.name, nbytes, self.ask("free_bytes", np.uint64)),
            ("the host", _HOST_COPIES * nbytes, host_bytes),
        ]:
            if needed > room:
                raise MemoryError(
                    f"at this size the lab needs {needed:,} bytes on {place}, "
                    f"which has room for {room:,}; choose a smaller size"
                )

    def operand(self, shape: Any, dtype: Any, low: int, high: int) -> tuple[Any, DeviceArray]:
        """Random whole numbers in [low, high), on the host and on the GPU."""
        on_host = self._random.integers(low, high, shape, np.int32).astype(dtype, copy=False)
        return on_host, empty(shape, dtype).copy_from(on_host)

    def _hold(self, ms: float) -> None:
        self.step("hold", round(ms * self.clock_khz))()

    def event_ms(self, call: Call, queueing_ms: float, calls: int = 1) -> float:
        """The GPU is held until the calls are queued, so that it never waits for Python."""
        self._hold(0.1 + 1.5 * calls * queueing_ms)
        start = self.stream.record()
        for _ in range(calls):
            call()
        return start.elapsed_ms(self.stream.record()) / calls

    def clock_ms(self, call: Call, wait: bool = True) -> float:
        self.stream.synchronize()
        start = time.perf_counter()
        call()
        if wait:
            self.stream.synchronize()
        return (time.perf_counter() - start) * 1e3

    def median(self, sample: Callable[[], float]) -> float:
        return statistics.median(sample() for _ in range(self.repeats))

    def _median_event_ms(self, call: Call) -> float:
        queueing_ms = self.clock_ms(call, wait=False)
        calls = max(1, min(int(_BATCH_MS / self.event_ms(call, queueing_ms)), _LONGEST_BATCH))
        return self.median(lambda: self.event_ms(call, queueing_ms, calls))

    def verify(self, rung: str, call: Call, check: Check) -> None:
        """Runs a rung on poisoned outputs, so that it cannot pass on an earlier rung's result."""
        for out in check.outputs:
            if isinstance(out, DeviceArray):
                self.step("poison", out, out.nbytes)()
            else:
                out.view(np.uint8).fill(0xFF)
        self.clock_ms(call)
        if not check.passes():
            raise CudaError(f"the rung '{rung}' gave a wrong result on {self.gpu.name}")

    def measure(
        self,
        experiment: Experiment,
        rung: str,
        call: Call,
        check: Check,
        work: int | None = None,
        at: int | None = None,
        occupancy: float | None = None,
    ) -> None:
        """Checks the rung, which also warms it up, then times it and adds its row."""
        self.verify(rung, call, check)
        if experiment.timed_by == EVENTS:
            ms = self._median_event_ms(call)
        else:
            ms = self.median(lambda: self.clock_ms(call))
        experiment.rows.append(Row(rung, at, ms, work, occupancy))
