"""The calls of docs/performance.md by their public names alone, and one side of `against`."""

from __future__ import annotations

import functools
import json
import statistics
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import pygpuprim as gp
from benchmarks.harness import SIDE, Call, normals, timed, with_holes

Cases = Iterator[tuple[str, Call]]

ITEMS = SIDE * SIDE
_TURN_MS, _CHECKED_ITEMS = 8, 1 << 16


def _keys(groups: int, count: int) -> np.ndarray:
    return gp.random.Generator(groups).integers(0, groups, count, "i4")


def _draws(name: str, *arguments: Any, **options: Any) -> Call:
    return partial(getattr(gp.random.Generator(0), name), *arguments, **options)


def _each_primitive(x: Any, y: Any, keys: Any, holes: Any, **options: Any) -> Cases:
    side = int(x.size**0.5)
    yield "sum", partial(gp.sum, x, **options)
    yield "saxpy", partial(gp.saxpy, 2.5, x, y, **options)
    yield "transpose", partial(gp.transpose, x.reshape(side, side), **options)
    yield "copy_if, half kept", partial(gp.copy_if, x, gp.gt(0), **options)
    table = holes[: holes.size // 64 * 64].reshape(-1, 64)
    yield "stats of 64 columns", partial(gp.stats, table, 0, where=gp.notnan(), **options)
    yield "cumsum", partial(gp.cumsum, x, **options)
    yield "histogram, 256 bins", partial(gp.histogram, x, 256, (-4, 4), **options)
    yield "group_sum", partial(gp.group_sum, keys, x, 1000, **options)


def _reductions(x: Any, put: Callable[[Any], Any] = np.asarray, **options: Any) -> Cases:
    own, side = put(x), int(x.size**0.5)
    for op in "mean", "min", "max", "argmin", "argmax", "count_nonzero", "var":
        yield op, partial(getattr(gp, op), own, **options)
    yield "any", partial(gp.any, put(x > 9), **options)
    yield "prod", partial(gp.prod, put(1 + x / 65536), **options)
    yield "sum, float64", partial(gp.sum, put(x[: x.size // 2].astype("f8")), **options)
    yield "sum, uint8", partial(gp.sum, put(x.view("u1")[: x.size]), **options)
    for op, shape in [
        ("sum", (side, side)),
        ("sum", (-1, 4)),
        ("sum", (4, -1)),
        ("max", (side, side)),
    ]:
        for axis in 0, 1:
            yield (
                f"{op} of {shape}, axis {axis}",
                partial(getattr(gp, op), own.reshape(shape), axis, **options),
            )


def _host_arrays(count: int, groups: int = 1000) -> tuple[np.ndarray, ...]:
    return normals()[:count], normals(1)[:count], _keys(groups, count), with_holes()[:count]


def small() -> Cases:
    x, y, keys, holes = _host_arrays(10_000, 16)
    yield from _each_primitive(x, y, keys, holes)
    yield from _reductions(x)
    yield "histogram, no range", partial(gp.histogram, x, 64)
    yield "group_sum, no num_groups", partial(gp.group_sum, keys, x)
    yield "matmul", partial(gp.matmul, x.reshape(100, 100), y.reshape(100, 100))
    yield "random", _draws("random", x.size)
    if gp.is_available():
        yield "sum, on the GPU", partial(gp.sum, gp.to_device(x))


def cpu() -> Cases:
    yield from _each_primitive(*_host_arrays(ITEMS), device="cpu")
    with gp.config(device="cpu"):
        yield "random", _draws("random", ITEMS, "f4")


def one_thread() -> Cases:
    with gp.config(device="cpu", threads=1):
        yield from _each_primitive(*_host_arrays(ITEMS // 16), device="cpu")
        yield from _reductions(normals()[: ITEMS // 16], device="cpu")
        yield "random", _draws("random", ITEMS // 16, "f4")


def streamed() -> Cases:
    x, y, *_ = arrays = _host_arrays(ITEMS)
    yield from _each_primitive(*arrays, device="cuda")
    for name, call in _each_primitive(*_host_arrays(ITEMS // 16), device="cuda"):
        yield f"{name}, 64 MiB", call
    square, tall = x[: ITEMS // 4].reshape(SIDE // 2, -1), x.reshape(-1, 64)
    for name, a, b in ("8192^2", square, square), ("n x 64 by 64 x 16", tall, tall[:64, :16]):
        yield f"matmul, {name}", partial(gp.matmul, a, b, device="cuda")
    yield "matmul, X.T @ X", partial(gp.matmul, tall.T, tall, device="cuda")
    with gp.config(device="cuda"):
        yield "random", _draws("random", ITEMS, "f4")
    on_gpu = gp.to_device(x)
    yield "to_device", partial(gp.to_device, x)
    yield "to_numpy", on_gpu.to_numpy
    yield "to_numpy(out=)", partial(on_gpu.to_numpy, np.empty_like(x))
    px, py, out = (gp.empty(x.shape, x.dtype, memory="pinned") for _ in range(3))
    px[:], py[:] = x, y
    yield "sum, pinned", partial(gp.sum, px, device="cuda")
    yield "saxpy, pinned", partial(gp.saxpy, 2.5, px, py, out=out, device="cuda")


def _table(flat: Any, rows: int, columns: int) -> Any:
    return flat[: rows * columns].reshape(rows, columns)


def _exact_pass(dtype: str) -> Call:
    half = normals()[: ITEMS * 2 // np.dtype(dtype).itemsize].astype(dtype)
    half[:2] = 1e30, 1e-30
    both = np.concatenate([half, -half])
    both[len(half) + 1] = 0
    return partial(gp.sum, gp.to_device(both), keepdims=True)


def resident() -> Cases:
    x, y, keys, holes = map(gp.to_device, _host_arrays(ITEMS))
    yield from _each_primitive(x, y, keys, holes)
    yield from _reductions(normals(), gp.to_device)
    for dtype in "f4", "f8":
        yield f"sum with the exact pass, {dtype}", _exact_pass(dtype)
    yield "stats", partial(gp.stats, x)
    for cut, share in (2.326, "1%"), (0, "50%"), (-2.326, "99%"):
        yield f"copy_if, {share}", partial(gp.copy_if, x, gp.gt(cut), out=y)
        unordered = partial(gp.copy_if, x, gp.gt(cut), ordered=False, out=y)
        yield f"copy_if, {share}, unordered", lambda call=unordered: call().size
    yield "copy_if, by a mask", partial(gp.copy_if, x, gp.gt(0)(x), out=y)
    yield "sum, with a mask", partial(gp.sum, x, where=gp.gt(0)(x))
    octets = gp.to_device(normals().view("u1")[:ITEMS])
    for shape in (SIDE - 1, SIDE - 3), (ITEMS // 4, 4), (4, ITEMS // 4), (ITEMS // 64, 64):
        for flat in x, octets:
            yield f"transpose of {flat.dtype}, {shape}", partial(gp.transpose, _table(flat, *shape))
    for shape, axis in ((SIDE, SIDE), 0), ((SIDE, SIDE), 1), ((-1, 64), 0):
        yield f"cumsum of {shape}, axis {axis}", partial(gp.cumsum, x.reshape(shape), axis)
    yield "histogram, 10^6 bins", partial(gp.histogram, x, 10**6, (-4, 4))
    for groups in 16, 10**6:
        own = gp.to_device(_keys(groups, ITEMS))
        yield f"group_sum, {groups:,} groups", partial(gp.group_sum, own, x, groups)
    for name, *arguments in ("random",), ("standard_normal",), ("integers", 0, 1000):
        yield name, _draws(name, *arguments, ITEMS, "i4" if arguments else "f4", device="cuda")
    square, tall = _table(x, 8192, 8192), x.reshape(-1, 64)
    doubles = gp.to_device(_table(normals(), 8192, 8192).astype("f8"))
    for name, a, b in [
        ("8192^2", square, square),
        ("8192^2, float64", doubles, doubles),
        ("1000^2", _table(x, 1000, 1000), _table(x, 1000, 1000)),
        ("n x 64 by 64 x 16", tall, _table(x, 64, 16)),
        ("X.T @ X", tall.T, tall),
        ("n x 64 by a vector", tall, x[:64]),
    ]:
        yield f"matmul, {name}", partial(gp.matmul, a, b)


def sweep() -> Cases:
    doubles = normals()[: ITEMS // 2] * np.float64(np.pi)
    for label, host, where in [
        ("float32", normals(), None),
        ("float64", doubles, None),
        ("NaNs skipped", with_holes(), gp.notnan()),
    ]:
        flat = gp.to_device(host)
        for width in 1, 2, 3, 4, 7, 16, 64, 1000, 16384:
            long = flat.size // width
            for name, shape in (f"n x {width}", (long, width)), (f"{width} x n", (width, long)):
                for axis in 0, 1:
                    call = partial(gp.sum, _table(flat, *shape), axis, where=where)
                    yield f"{label}, {name}, axis {axis}", call


class Section(NamedTuple):
    cases: Callable[[], Cases]
    allowed: float  # our time over theirs
    needs_gpu: bool = False
    queues: bool = False


SECTIONS = {
    "small": Section(small, 1.15),
    "resident": Section(resident, 1.05, True, True),
    "sweep": Section(sweep, 1.05, True, True),
    "streamed": Section(streamed, 1.15, True),
    "cpu": Section(cpu, 1.15),
    "one-thread": Section(one_thread, 1.15),
}


def _digest(result: Any) -> Any:
    """Of evenly spread items, if there are many."""
    if isinstance(result, gp.Stats):
        result = result.count, result.sum, result.min, result.max, result.var()
    if isinstance(result, tuple):
        return [_digest(part) for part in result]
    flat = (result if isinstance(result, gp.DeviceArray) else np.asarray(result)).reshape(-1)
    some = flat[:: flat.size // _CHECKED_ITEMS | 1]
    some = some.to_numpy() if isinstance(some, gp.DeviceArray) else some
    return [flat.size, str(flat.dtype), zlib.crc32(some.tobytes())]


@functools.cache
def _stream() -> gp.Stream:
    return gp.Stream().__enter__()


def _turn_ms(call: Call, queues: bool) -> float:
    """By wall clock, with a wait for a call that is queued."""
    whole = (lambda: (call(), _stream().synchronize())) if queues else call
    times = [timed(whole)[1]]
    spent = times[0]
    while spent < _TURN_MS:
        times.append(timed(whole)[1])
        spent += times[-1]
    return statistics.median(times)


def serve() -> None:
    """A section's name, or "next", gets a case's name and its result's digest; "time" gets ms."""
    cases: Cases = iter(())
    call, queues = int, False
    for request in map(str.strip, sys.stdin):
        if request in SECTIONS:
            cases, queues = SECTIONS[request].cases(), SECTIONS[request].queues
            if queues:
                _stream()
        if request == "time":
            answer: Any = _turn_ms(call, queues)
        else:
            name, call = next(cases, (None, int))
            answer = name, _digest(call())
        print(json.dumps(answer), flush=True)
