"""Crossing the link. The CPU does part of this work, so it is timed by the CPU's clock."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import pygpuprim as gp

from ._bench import Bench, Call, Check, equal
from ._experiment import ARRAY_SIZE, CPU_CLOCK, Experiment, in_bytes

_SMALLEST = 1024  # items
_STAGED = "gp.DeviceArray's staging"
_PIECES = 1, 4, 16, 64, 256, 1024, 4096


def _counts(largest: int) -> list[int]:
    smaller = [largest // 4**power for power in range(12, 0, -1)]
    return [*(count for count in smaller if count >= _SMALLEST), largest]


def _pinned_copy(bench: Bench, array: Any) -> Any:
    pinned = gp.empty(array.shape, array.dtype, memory="pinned", device=bench.gpu.device)
    pinned[...] = array
    return pinned


def _each_way(bench: Bench, data: Any, on_gpu: gp.DeviceArray) -> Iterator[Experiment]:
    """Each download fetches what the uploads left."""
    uploads, downloads = (
        Experiment(title, swept=ARRAY_SIZE, timed_by=CPU_CLOCK) for title in ("Upload", "Download")
    )
    pageable, pinned = data.copy(), _pinned_copy(bench, data)
    for count in _counts(data.size):
        gpu, nbytes = on_gpu[:count], 4 * count
        hosts = {"pageable": pageable[:count], "pinned": pinned[:count]}
        arrived = equal(gpu, data[:count])
        for rung, host in hosts.items():
            call = bench.step("transfers.whole", gpu, host, nbytes)
            bench.measure(uploads, rung, call, arrived, nbytes, nbytes)
        staged: Call = partial(gpu.copy_from, hosts["pageable"])
        bench.measure(uploads, _STAGED, staged, arrived, nbytes, nbytes)
        for rung, host in hosts.items():
            call = bench.step("transfers.whole", host, gpu, nbytes)
            bench.measure(downloads, rung, call, equal(host, data[:count]), nbytes, nbytes)
        staged = partial(gpu.to_numpy, hosts["pageable"])
        returned = equal(hosts["pageable"], data[:count])
        bench.measure(downloads, _STAGED, staged, returned, nbytes, nbytes)
    yield uploads
    yield downloads


def _pieces(bench: Bench, data: Any, on_gpu: gp.DeviceArray) -> Experiment:
    pinned = _pinned_copy(bench, data)
    title = f"Upload of {in_bytes(data.nbytes)} of pinned memory, in pieces"
    cuts = Experiment(title, swept="copies", timed_by=CPU_CLOCK)
    for pieces in _PIECES:
        if each := data.size // pieces:
            gpu = on_gpu[: each * pieces]
            call = bench.step("transfers.row_by_row", gpu, pinned, 4 * each, 4 * each, pieces)
            bench.measure(cuts, "pinned", call, equal(gpu, data[: gpu.size]), gpu.nbytes, pieces)
    return cuts


def _window(bench: Bench, data: Any, on_gpu: gp.DeviceArray) -> Experiment:
    rows = math.isqrt(data.size)
    matrix = _pinned_copy(bench, data[: rows * rows].reshape(rows, rows))
    window = matrix[:, rows // 2 :]
    gpu = on_gpu[: window.size].reshape(window.shape)
    title = f"Upload of the right half of a pinned {rows:,} x {rows:,} float32 matrix"
    halves, check = Experiment(title, timed_by=CPU_CLOCK), equal(gpu, window)
    geometry = matrix.strides[0], window[0].nbytes, rows
    rungs: list[tuple[str, Call]] = [
        ("row by row", bench.step("transfers.row_by_row", gpu, window, *geometry)),
        ("one 2-D copy", bench.step("transfers.all_rows", gpu, window, *geometry)),
        ("gp.DeviceArray.copy_from", partial(gpu.copy_from, window)),
    ]
    for rung, call in rungs:
        bench.measure(halves, rung, call, check, window.nbytes)
    return halves


def _saxpy_each_way(bench: Bench, saxpys: Experiment, x: Any, y: Any) -> None:
    out, expected = np.empty_like(x), 3 * x + y
    gpu_x, gpu_y, gpu_out = gp.to_device(x), gp.to_device(y), gp.empty(x.size, x.dtype)
    kernel = bench.step("launch.saxpy", 3, gpu_x, gpu_y, x.size, gpu_out, 256, 1)
    round_trip = [
        bench.step("transfers.whole", gpu_x, x, x.nbytes),
        bench.step("transfers.whole", gpu_y, y, x.nbytes),
        kernel,
        bench.step("transfers.whole", out, gpu_out, x.nbytes),
    ]
    on_host, ours = equal(out, expected), partial(gp.saxpy, 3, x, y, out=out)
    both_ways = on_host._replace(outputs=[gpu_x, gpu_y, gpu_out, out])
    rungs: list[tuple[str, Call, Check]] = [
        ("NumPy", lambda: np.add(np.multiply(x, 3, out=out), y, out=out), on_host),
        ("GPU, the kernel alone", kernel, equal(gpu_out, expected)),
        ("GPU, with plain copies", lambda: [step() for step in round_trip], both_ways),
        ("gp.saxpy on the CPU", partial(ours, device="cpu"), on_host),
        ("gp.saxpy through the GPU", partial(ours, device=bench.gpu.device), on_host),
    ]
    for rung, call, check in rungs:
        bench.measure(saxpys, rung, call, check, 3 * x.nbytes, x.nbytes)


def experiments(bench: Bench, count: int) -> Iterator[Experiment]:
    bench.require(4 * 4 * count)
    data, on_gpu = bench.operand(count, np.float32, 0, 2**20)
    yield from _each_way(bench, data, on_gpu)
    yield _pieces(bench, data[: -(-count // 16)], on_gpu)
    yield _window(bench, data[: -(-count // 4)], on_gpu)
    title = "GPU against CPU: saxpy of pageable float32 arrays"
    saxpys = Experiment(title, swept=ARRAY_SIZE, timed_by=CPU_CLOCK)
    other = data[::-1].copy()
    for length in _counts(count):
        _saxpy_each_way(bench, saxpys, data[:length], other[:length])
    yield saxpys
