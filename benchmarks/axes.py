"""Reductions along an axis, variance and stats, of data that is already on the GPU."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

import pygpuprim as gp
from benchmarks.harness import (
    SIDE,
    Call,
    check,
    check_close,
    heading,
    normals,
    row,
    wall_ms,
    with_holes,
)
from benchmarks.resident import Bench

WIDTHS = [1, 2, 3, 4, 7, 16, 64, 1000, 16384]
PEER_SHAPES = [(SIDE, SIDE), (SIDE * SIDE // 4, 4), (4, SIDE * SIDE // 4), (SIDE * SIDE // 64, 64)]
_CHECKED_OUTPUTS = 1000


def _table(
    flat: np.ndarray | gp.DeviceArray, shape: tuple[int, int]
) -> np.ndarray | gp.DeviceArray:
    return flat[: math.prod(shape)].reshape(shape)


def _check_sums(
    name: str, sums: gp.DeviceArray, host: np.ndarray, axis: int, where: gp.Predicate | None
) -> None:
    """The last outputs, against the CPU back end, which the tests hold to exact arithmetic."""
    last = host[:, -_CHECKED_OUTPUTS:] if axis == 0 else host[-_CHECKED_OUTPUTS:]
    check(name, sums[-_CHECKED_OUTPUTS:], gp.sum(last, axis, where=where, device="cpu"))


def _sweep(bench: Bench, title: str, host: np.ndarray, where: gp.Predicate | None = None) -> None:
    heading(f"Sums along an axis, 1 GiB of {title}, by events")
    on_gpu, copy_ms_per_byte = gp.to_device(host), bench.copy_ms(2 << 30) / (2 << 30)
    for width in WIDTHS:
        long = host.size // width
        for name, shape in (f"n x {width}", (long, width)), (f"{width} x n", (width, long)):
            for axis in 0, 1:
                call = functools.partial(gp.sum, _table(on_gpu, shape), axis, where=where)
                sums = call()
                _check_sums(name, sums, _table(host, shape), axis, where)
                traffic = math.prod(shape) * host.itemsize + sums.nbytes
                row(f"{name}, axis {axis}", bench.ms(call), {"copy": copy_ms_per_byte * traffic})


def sweep() -> None:
    with gp.Stream() as stream:
        bench, doubles = Bench(stream), normals()[: SIDE * SIDE // 2] * np.float64(math.pi)
        _sweep(bench, "float32 centred on zero", normals())
        _sweep(bench, "float64 centred on zero", doubles)
        _sweep(bench, "float32 with NaNs skipped", with_holes(), gp.notnan())
        _sweep(bench, "float32 with NaNs kept", with_holes())


def _moments(bench: Bench) -> None:
    host, variance = normals(), gp.var(normals(), device="cpu")
    check_close("var", gp.var(bench.x), variance)
    bench.beside_peers(
        "var",
        lambda: gp.var(bench.x),
        [host],
        lambda x, _: x.var().item(),
        lambda x, _: x.var(correction=0).item(),
    )
    read = {"sum": wall_ms(lambda: gp.sum(bench.x))}
    check_close("stats", gp.stats(bench.x).var(), variance)
    row("stats", wall_ms(lambda: gp.stats(bench.x)), read)
    holes = gp.to_device(with_holes())
    for width in 4, 64, 1000:
        shape = host.size // width, width
        call = functools.partial(gp.stats, _table(holes, shape), 0, where=gp.notnan())
        check(
            "stats",
            call().sum,
            gp.sum(_table(with_holes(), shape), 0, where=gp.notnan(), device="cpu"),
        )
        row(f"stats of n x {width}, NaNs skipped", wall_ms(call), read)


def beside_peers() -> None:
    heading("Axes and moments of 1 GiB of float32 on the GPU, by wall clock with a wait")
    with gp.Stream() as stream:
        bench = Bench(stream)
        for shape in PEER_SHAPES:
            for axis in 0, 1:
                name = f"sum of {shape[0]} x {shape[1]}, axis {axis}"
                call = functools.partial(gp.sum, _table(bench.x, shape), axis)
                _check_sums(name, call(), _table(normals(), shape), axis, None)

                def theirs(x: Any, wait: Call, shape: Any = shape, axis: int = axis) -> Any:
                    return x.reshape(shape).sum(axis), wait()

                bench.beside_peers(
                    name,
                    lambda call=call: (call(), stream.synchronize()),
                    [normals()],
                    theirs,
                    theirs,
                )
        _moments(bench)
