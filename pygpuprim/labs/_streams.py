"""Work that overlaps, and work that a shared stream keeps from overlapping."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import pygpuprim as gp

from .._runtime.streams import _PER_THREAD_STREAM, LEGACY_STREAM
from .._tools.overlap_demo import INCREMENT, MULTIPLIER, after_busy_loop
from ._bench import Bench, equal
from ._experiment import CPU_CLOCK, Experiment, Row, in_bytes

_STREAMS = 1, 2, 4, 8, 16
_THREADS = 1, 2, 4, 8
_ITEMS, _ROUNDS = 1000, 2**18  # some milliseconds of work for one block


def _overlaps(bench: Bench, count: int) -> Experiment:
    title = f"Upload, kernel and download of {in_bytes(4 * count)}, in four issue orders"
    orders = Experiment(title, swept="streams")
    for streams in _STREAMS:
        if streams <= count:
            demo = gp.overlap_demo(4 * count, streams, device=bench.gpu.device)
            for order, ms in demo.milliseconds.items():
                orders.rows.append(Row(order, streams, ms, 2 * 4 * count))
    return orders


def _from_threads(bench: Bench, kernels: Experiment, rung: str, handles: list[int]) -> None:
    """A thread for each stream handle launches one kernel there."""
    on_host, x = bench.operand((len(handles), _ITEMS), np.uint32, 0, 2**31)
    out = gp.empty(x.shape, np.uint32)
    together = threading.Barrier(len(handles))  # or one thread might take two turns

    def work(row: int, stream: int) -> None:
        arguments = x[row], _ITEMS, MULTIPLIER, INCREMENT, _ROUNDS, out[row]
        launch = bench.step("streams.iterate", *arguments, stream=stream)
        together.wait()
        launch()
        bench.step("wait", stream=stream)()  # a thread must not end with work on its own stream

    with ThreadPoolExecutor(len(handles)) as pool:
        try:
            bench.measure(
                kernels,
                rung,
                lambda: list(pool.map(work, range(len(handles)), handles)),
                equal(out, after_busy_loop(on_host, _ROUNDS)),
                at=len(handles),
            )
        finally:  # after Ctrl-C, some threads may be waiting for others that never start
            together.abort()


def experiments(bench: Bench, count: int) -> Iterator[Experiment]:
    bench.require(8 * count)
    yield _overlaps(bench, count)
    title = "A one-block kernel from each of several threads"
    kernels = Experiment(title, None, swept="threads", timed_by=CPU_CLOCK)
    own = [gp.Stream(bench.gpu.device) for _ in range(max(_THREADS))]
    for threads in _THREADS:
        for rung, handles in [
            ("legacy default stream", [LEGACY_STREAM] * threads),
            ("per-thread default streams", [_PER_THREAD_STREAM] * threads),
            ("gp.Stream for each thread", [stream._handle for stream in own[:threads]]),
        ]:
            _from_threads(bench, kernels, rung, handles)
    yield kernels
