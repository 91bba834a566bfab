"""NumPy in, NumPy out: through the GPU, and on the CPU back end."""

from __future__ import annotations

import functools
import signal
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import pygpuprim as gp
from benchmarks.harness import (
    SIDE,
    Call,
    address,
    check,
    check_close,
    heading,
    normals,
    paired_ms,
    peer,
    reference_sum,
    row,
    timed,
    wall_ms,
    with_holes,
)
from pygpuprim import _core
from pygpuprim._runtime import config

_SIGNAL_SECONDS = 0.1


class Job(NamedTuple):
    """Each spelling takes the job's arrays, in its own library's type."""

    name: str
    inputs: int
    ours: Callable[..., Any]
    numpy: Callable[..., Any]  # CuPy's too
    torch: Callable[..., Any]


JOBS = [
    Job("sum", 1, gp.sum, lambda x: x.sum(), lambda x: x.sum()),
    Job(
        "saxpy",
        2,
        functools.partial(gp.saxpy, 2.5),
        lambda x, y: 2.5 * x + y,
        lambda x, y: y.add(x, alpha=2.5),
    ),
    Job("transpose", 1, gp.transpose, lambda x: x.T.copy(order="C"), lambda x: x.T.contiguous()),
    Job(
        "copy_if, half kept",
        1,
        functools.partial(gp.copy_if, cond=gp.gt(0)),
        lambda x: x[x > 0],
        lambda x: x[x > 0],
    ),
]


def inputs(job: Job, side: int) -> list[np.ndarray]:
    return [normals(seed)[: side * side].reshape(side, side) for seed in range(job.inputs)]


@functools.cache
def numpy_ms(job: Job, side: int) -> float:
    """Also checks our result on each device against NumPy's."""
    arrays = inputs(job, side)
    expected, first_ms = timed(lambda: job.numpy(*arrays))
    for device in ["cpu", "cuda"] if gp.is_available() else ["cpu"]:
        check(
            job.name,
            job.ours(*arrays, device=device),
            reference_sum(*arrays) if job.name == "sum" else expected,
        )
    return first_ms if first_ms > 1000 else wall_ms(lambda: job.numpy(*arrays), warm=True)


def link_ms(up: int, down: int) -> float:
    """Bare copies of that many GiB from and to pinned memory, both ways at once."""
    streams = gp.Stream(), gp.Stream()
    host, gpu = (gp.empty((2, 1 << 30), "u1", memory=memory) for memory in ("pinned", "device"))
    gp.Event().record().synchronize()

    def copy() -> None:
        for _ in range(up):
            _core.transfer(streams[0]._capsule, address(gpu), host.ctypes.data, 1 << 30)
        for _ in range(down):
            _core.transfer(streams[1]._capsule, host[1].ctypes.data, address(gpu[1]), 1 << 30)
        for stream in streams:
            stream.synchronize()

    return wall_ms(copy)


def _streamed_row(job: Job, side: int, limits: dict[str, float]) -> None:
    arrays, cupy, torch = inputs(job, side), peer("cupy"), peer("torch")
    others = {"NumPy": numpy_ms(job, side)}
    if cupy:
        others["CuPy"] = wall_ms(lambda: job.numpy(*map(cupy.asarray, arrays)).get())
    if torch:
        others["PyTorch"] = wall_ms(
            lambda: job.torch(*(torch.from_numpy(a).cuda() for a in arrays)).cpu().numpy()
        )
    ours = wall_ms(lambda: job.ours(*arrays, device="cuda"))
    row(f"{job.name}, {arrays[0].nbytes >> 20} MiB", ours, others | limits)


def _nan_stats(library: Any, table: Any) -> list[Any]:
    return [getattr(library, f"nan{op}")(table, axis=0) for op in ("mean", "std", "min", "max")]


def _column_stats(device: str) -> None:
    table, cupy = with_holes().reshape(-1, 64), peer("cupy")
    ours = functools.partial(gp.stats, table, 0, where=gp.notnan(), device=device)
    (_, std, low, _), numpys_ms = _numpy_nan_stats()
    check("stats", ours().min, low)
    check_close("stats", ours().std(), std, 0.05)  # NumPy adds a column in float32
    others = {"NumPy": numpys_ms, "our sum": wall_ms(lambda: gp.sum(table, device=device))}
    if cupy and device != "cpu":
        others["CuPy"] = wall_ms(lambda: [a.get() for a in _nan_stats(cupy, cupy.asarray(table))])
    row("stats of 64 columns with NaNs", wall_ms(ours), others)


@functools.cache
def _numpy_nan_stats() -> tuple[list[Any], float]:
    return timed(lambda: _nan_stats(np, with_holes().reshape(-1, 64)))


def through_the_gpu() -> None:
    heading("Pageable NumPy in, fresh NumPy out, through the GPU (wall clock)")
    upload, download, both, twice_up = link_ms(1, 0), link_ms(0, 1), link_ms(1, 1), link_ms(2, 1)
    for job, link in zip(JOBS, [upload, twice_up, both, upload], strict=True):
        _streamed_row(job, SIDE, {"link": link})
    _column_stats("cuda")
    for job in JOBS:
        _streamed_row(job, SIDE // 4, {})

    heading("Transfers and pinned operands, 1 GiB (wall clock)")
    x, out = normals(), np.empty_like(normals())
    on_gpu = gp.to_device(x)
    check("to_numpy", on_gpu.to_numpy(out), x)
    row("to_device", wall_ms(lambda: gp.to_device(x)), {"link": upload})
    row("to_numpy, fresh", wall_ms(on_gpu.to_numpy), {"link": download})
    row("to_numpy, reused out", wall_ms(lambda: on_gpu.to_numpy(out)), {"link": download})
    px, py, pout = (gp.empty(x.shape, x.dtype, memory="pinned") for _ in range(3))
    px[:], py[:] = x, normals(1)
    check("pinned sum", gp.sum(px, device="cuda"), reference_sum(x))
    check("pinned saxpy", gp.saxpy(2.5, px, py, out=pout, device="cuda"), 2.5 * px + py)
    row("sum, pinned", wall_ms(lambda: gp.sum(px, device="cuda")), {"link": upload})
    row(
        "saxpy, all pinned",
        wall_ms(lambda: gp.saxpy(2.5, px, py, out=pout, device="cuda")),
        {"link": twice_up},
    )


def _cpu_row(job: Job) -> None:
    arrays, torch = inputs(job, SIDE), peer("torch", on_gpu=False)
    others = {"NumPy": numpy_ms(job, SIDE)}
    if torch:
        others["PyTorch"] = wall_ms(lambda: job.torch(*map(torch.from_numpy, arrays)))
    row(job.name, wall_ms(lambda: job.ours(*arrays, device="cpu")), others)


def _paired_row(name: str, ours: Call, numpys: Call) -> None:
    own_ms, their_ms = paired_ms(ours, numpys)
    row(name, own_ms, {"NumPy": their_ms})


def _beside_numpy(op: str, x: np.ndarray, device: str | None, axis: int | None = None) -> None:
    ours = functools.partial(getattr(gp, op), x, axis, device=device)
    numpys = functools.partial(getattr(np, op), x, axis)
    if op in ("sum", "mean", "prod", "var"):
        check_close(op, ours(), numpys(dtype=np.float64))
    else:
        check(op, ours(), numpys())
    name = f"{op}, {x.dtype}" if axis is None else f"{op}, {len(x)} x {x.shape[1]}, axis {axis}"
    _paired_row(name, ours, numpys)


def _every_primitive(side: int, device: str | None) -> None:
    for job in JOBS:
        arrays, their_ms = inputs(job, side), numpy_ms(job, side)
        call = functools.partial(job.ours, *arrays, device=device)
        if their_ms < 1000:
            _paired_row(job.name, call, functools.partial(job.numpy, *arrays))
        else:
            row(job.name, wall_ms(call), {"NumPy": their_ms})
    x = normals()[: side * side]
    for op in "mean", "min", "max", "argmin", "argmax", "all", "count_nonzero":
        _beside_numpy(op, x, device)
    _beside_numpy("any", x > 9, device)
    _beside_numpy("prod", 1 + x / 65536, device)
    _beside_numpy("sum", x[: x.size // 2].astype("f8"), device)
    _beside_numpy("var", x, device)
    for shape in (side, side), (x.size // 4, 4), (4, x.size // 4):
        for axis in 0, 1:
            _beside_numpy("sum", x.reshape(shape), device, axis)
    for axis in 0, 1:
        _beside_numpy("max", x.reshape(side, side), device, axis)


def on_the_cpu() -> None:
    heading(f"The CPU back end, {config.thread_count()} threads, 1 GiB")
    for job in JOBS:
        _cpu_row(job)
    _column_stats("cpu")


def on_one_thread() -> None:
    heading("The CPU back end, one thread, 1 GiB")
    with gp.config(threads=1):
        _every_primitive(SIDE, "cpu")


def _interrupt_ms(device: str) -> float:
    """From a signal to its exception, in a sum that would take a minute."""
    signal.setitimer(signal.ITIMER_REAL, _SIGNAL_SECONDS)
    start = time.perf_counter()
    try:
        gp.sum(np.broadcast_to(1.0, 2**38), device=device)
    except KeyboardInterrupt:
        return (time.perf_counter() - start - _SIGNAL_SECONDS) * 1e3
    raise SystemExit("the sum was not interrupted")


def interrupts() -> None:
    heading("From Ctrl-C to KeyboardInterrupt, the worst of five")
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for device in ["cpu", "cuda"] if gp.is_available() else ["cpu"]:
        row(device, max(_interrupt_ms(device) for _ in range(5)), {})


def small() -> None:
    heading("The default device, 10,000 elements")
    _every_primitive(100, None)
    x, keys = normals()[:10_000], np.arange(10_000) * 7 % 16
    square, ours = x.reshape(100, 100), gp.random.Generator(0)
    numpys = np.random.Generator(np.random.Philox(0))
    for name, own, theirs in [
        ("cumsum", lambda: gp.cumsum(x), lambda: np.cumsum(x)),
        ("histogram", lambda: gp.histogram(x, 64)[0], lambda: np.histogram(x, 64)[0]),
        ("group_sum", lambda: gp.group_sum(keys, x)[0], lambda: np.bincount(keys, x)),
        ("matmul", lambda: gp.matmul(square, square), lambda: np.matmul(square, square)),
        ("random", lambda: ours.random(10_000), lambda: numpys.random(10_000)),
    ]:
        if not np.allclose(own(), theirs(), 1e-4, 1e-3):
            raise SystemExit(f"{name}: wrong result")
        _paired_row(name, own, theirs)
