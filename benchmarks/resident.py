"""Data that is already on the GPU."""

from __future__ import annotations

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np

import pygpuprim as gp
from benchmarks import cub
from benchmarks.harness import (
    SIDE,
    Call,
    address,
    check,
    event_ms,
    heading,
    normals,
    paired_ms,
    peer,
    reference_sum,
    row,
    wall_ms,
)
from pygpuprim import _core

TRANSPOSES = [
    ("16384 x 16384", (SIDE, SIDE), "f4"),
    ("16383 x 16381", (SIDE - 1, SIDE - 3), "f4"),
    ("n x 4", (SIDE * SIDE // 4, 4), "f4"),
    ("4 x n", (4, SIDE * SIDE // 4), "f4"),
    ("n x 64", (SIDE * SIDE // 64, 64), "f4"),
    ("uint8 16384 x 16384", (SIDE, SIDE), "u1"),
    ("uint8 16383 x 16381", (SIDE - 1, SIDE - 3), "u1"),
    ("uint8 n x 4", (SIDE * SIDE // 4, 4), "u1"),
    ("uint8 3 x n", (3, SIDE * SIDE // 4), "u1"),
    ("float64 8192 x 16384", (SIDE // 2, SIDE), "f8"),
]


class Bench:
    def __init__(self, stream: gp.Stream) -> None:
        self.stream = stream
        self.x = gp.to_device(normals())
        self.out = gp.empty(self.x.shape, "f4")

    def ms(self, call: Call) -> float:
        return event_ms(call, self.stream)

    def copy_ms(self, traffic: int) -> float:
        """The time that CUDA's own device copy takes to read and write that many bytes in all."""
        ends = address(self.out), address(self.x)
        half = min(traffic // 2, self.x.nbytes)
        return (
            self.ms(lambda: _core.transfer(self.stream._capsule, *ends, half)) * traffic / 2 / half
        )

    def sums(self) -> None:
        for host in normals(), normals()[: SIDE * SIDE // 2].astype("f8") * math.pi:
            x, total = gp.to_device(host), gp.empty((), host.dtype)
            check("sum", gp.sum(x, out=total), reference_sum(host))
            others = {}
            if cub.library():
                others["CUB"] = self.ms(
                    cub.bind(f"sum_{host.dtype}", self.stream, x, x.size, total)
                )
            usual = self.ms(lambda x=x, total=total: gp.sum(x, out=total))
            row(f"sum, {host.dtype}", usual, others)

            half = x.size // 2
            gp.saxpy(-2, x[:half], x[:half], out=x[half:])
            x[:2].copy_from(np.array([1e30, 1e-30], host.dtype))
            x[half : half + 2].copy_from(np.array([-1e30, 0], host.dtype))
            check("cancelling sum", gp.sum(x), host.dtype.type(1e-30))
            check("second pass", gp.last_run().bytes_in, 2 * x.nbytes)
            row(
                "  with the exact second pass",
                self.ms(lambda x=x, total=total: gp.sum(x, out=total)),
                {"usual": usual},
            )

    def saxpy(self) -> None:
        y = gp.to_device(normals(1))
        check("saxpy", gp.saxpy(2.5, self.x, y), 2.5 * normals() + normals(1))
        row(
            "saxpy", self.ms(lambda: gp.saxpy(2.5, self.x, y)), {"copy": self.copy_ms(3 * y.nbytes)}
        )

    def transpose(self, name: str, shape: tuple[int, int], dtype: str) -> None:
        host = normals().view(dtype)[: math.prod(shape)].reshape(shape)
        x = gp.to_device(host)
        check(name, gp.transpose(x), gp.transpose(host, device="cpu"))
        check(name, gp.transpose(x)[-3:, :999], host.T[-3:, :999])
        row(
            f"transpose {name}",
            self.ms(lambda: gp.transpose(x)),
            {"copy": self.copy_ms(2 * x.nbytes)},
        )

    def copy_if(self, fraction: float) -> None:
        cut = float(np.float32(NormalDist().inv_cdf(1 - fraction)))
        above, expected = gp.gt(cut), normals()[normals() > cut]
        check("copy_if", gp.copy_if(self.x, above), expected)
        unordered = gp.copy_if(self.x, above, ordered=False)
        check(
            "unordered copy_if",
            [unordered.size, gp.sum(unordered)],
            [expected.size, gp.sum(expected)],
        )
        others = {"copy": self.copy_ms(self.x.nbytes + expected.nbytes)}
        if cub.library():
            select = cub.bind(
                "select_above", self.stream, self.x, self.x.size, cut, self.out, gp.empty(1, "i4")
            )
            others["CUB"] = self.ms(select)
        for name, ordered in ("ordered", True), ("unordered", False):
            ours = self.ms(
                lambda ordered=ordered: gp.copy_if(self.x, above, ordered=ordered, out=self.out)
            )
            row(f"copy_if {name}, {fraction:.0%} kept", ours, others)

    def beside_peers(
        self,
        name: str,
        ours: Call,
        arrays: list[np.ndarray],
        cupys: Callable[..., Any],
        torchs: Callable[..., Any],
    ) -> None:
        cupy, torch, others = peer("cupy"), peer("torch"), {}
        if cupy:
            theirs = [cupy.asarray(array) for array in arrays]
            others["CuPy"] = wall_ms(lambda: cupys(*theirs, cupy.cuda.Stream.null.synchronize))
        if torch:
            theirs = [torch.from_numpy(array).cuda() for array in arrays]
            others["PyTorch"] = wall_ms(lambda: torchs(*theirs, torch.cuda.synchronize))
        row(name, wall_ms(ours), others)

    def to_scalar(self, name: str, op: str, host: np.ndarray, expected: Any) -> None:
        x, ours = gp.to_device(host), getattr(gp, op)
        check(name, ours(x), expected)

        def theirs(array: Any, _wait: Call) -> Any:
            return getattr(array, op)().item()

        self.beside_peers(name, lambda: ours(x), [host], theirs, theirs)

    def by_wall_clock(self) -> None:
        host, small, octets = normals(), normals()[:10_000], normals().view("u1")[: SIDE * SIDE]
        self.to_scalar("sum", "sum", host, reference_sum(host))
        self.to_scalar("argmax", "argmax", host, host.argmax())
        self.to_scalar("sum of uint8, 256 MiB", "sum", octets, octets.sum())
        self.to_scalar("sum of 10,000", "sum", small, reference_sum(small))
        y, wait, square = (
            gp.to_device(normals(1)),
            self.stream.synchronize,
            self.x.reshape(SIDE, SIDE),
        )
        self.beside_peers(
            "saxpy",
            lambda: (gp.saxpy(2.5, self.x, y), wait()),
            [host, normals(1)],
            lambda x, y, wait: (2.5 * x + y, wait()),
            lambda x, y, wait: (y.add(x, alpha=2.5), wait()),
        )
        self.beside_peers(
            "transpose 16384 x 16384",
            lambda: (gp.transpose(square), wait()),
            [host.reshape(SIDE, SIDE)],
            lambda x, wait: (x.T.copy(order="C"), wait()),
            lambda x, wait: (x.T.contiguous(), wait()),
        )
        self.beside_peers(
            "copy_if, half kept",
            lambda: gp.copy_if(self.x, gp.gt(0)),
            [host],
            lambda x, wait: (x[x > 0], wait()),
            lambda x, wait: (x[x > 0], wait()),
        )


def on_the_gpu() -> None:
    with gp.Stream() as stream:
        bench = Bench(stream)
        rate = 2 * bench.x.nbytes / bench.copy_ms(2 * bench.x.nbytes) / 1e6
        heading(
            f"Data on the GPU, 1 GiB of float32 unless named, by events (copy: {rate:.0f} GB/s)"
        )
        bench.sums()
        bench.saxpy()
        for case in TRANSPOSES:
            bench.transpose(*case)
        for fraction in 0.01, 0.5, 0.99:
            bench.copy_if(fraction)
        heading("Data on the GPU, by wall clock with a wait")
        bench.by_wall_clock()


def on_tensors() -> None:
    heading("PyTorch's tensors of 10,000 items, queued: the time of one call")
    torch = peer("torch")
    if not torch:
        print("  not measured, since it needs PyTorch")
        return
    x, y, out = (torch.from_numpy(normals(seed)[:10_000]).cuda() for seed in (0, 1, 1))
    check("saxpy", gp.saxpy(2, x, y, out=out).cpu().numpy(), (2 * x + y).cpu().numpy())
    ours, theirs = paired_ms(
        lambda: gp.saxpy(2, x, y, out=out), lambda: torch.add(y, x, alpha=2, out=out)
    )
    row("saxpy(out=)", ours, {"PyTorch": theirs})
