"""The matrix product, beside cuBLAS as PyTorch and CuPy call it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import pygpuprim as gp
from benchmarks.harness import heading, normals, peer, peers_on_the_gpu, row, waited_ms, wall_ms


def _matrix(rows: int, columns: int, seed: int = 0, dtype: str = "f4") -> np.ndarray:
    return normals(seed)[: rows * columns].reshape(rows, columns).astype(dtype, copy=False)


def _check(name: str, result: Any, a: np.ndarray, b: np.ndarray) -> None:
    """The last rows, against float64; TF32 would be a hundred times too far off."""
    result = result[-3:].to_numpy() if isinstance(result, gp.DeviceArray) else result[-3:]
    expected = a[-3:].astype("f8") @ b.astype("f8")
    error = np.linalg.norm(result - expected) / np.linalg.norm(expected)
    if not error < 100 * np.finfo(a.dtype).eps:
        raise SystemExit(f"{name}: wrong result")


def _on_the_gpu(
    name: str, arrays: list[np.ndarray], operands: Callable[..., Any] = lambda a, b: (a, b)
) -> None:
    a, b = operands(*map(gp.to_device, arrays))
    _check(name, gp.matmul(a, b), *operands(*arrays))

    def theirs(*own: Any) -> Any:
        left, right = operands(*own)
        return left @ right

    ours = waited_ms(lambda: gp.matmul(a, b))
    flops = 2 * a.size * (b.size // len(b))
    row(
        f"{name} ({flops / ours / 1e9:.1f} TFLOP/s)", ours, peers_on_the_gpu(arrays, theirs, theirs)
    )


def _host_to_host(name: str, a: np.ndarray, b: np.ndarray) -> None:
    _check(name, gp.matmul(a, b, device="cuda"), a, b)
    others, cupy, torch = {"NumPy": wall_ms(lambda: a @ b)}, peer("cupy"), peer("torch")
    if cupy:
        others["CuPy"] = wall_ms(lambda: (cupy.asarray(a) @ cupy.asarray(b)).get())
    if torch:
        others["PyTorch"] = wall_ms(
            lambda: (torch.from_numpy(a).cuda() @ torch.from_numpy(b).cuda()).cpu().numpy()
        )
    row(name, wall_ms(lambda: gp.matmul(a, b, device="cuda")), others)


def beside_cublas() -> None:
    heading("Matrix products on the GPU, float32 unless named, by wall clock with a wait")
    square, tall = [_matrix(8192, 8192, seed) for seed in (0, 1)], normals().reshape(-1, 64)
    _on_the_gpu("8192^2", square)
    _on_the_gpu("8192^2, a @ b.T", square, lambda a, b: (a, b.T))
    _on_the_gpu("8192^2, float64", [matrix.astype("f8") for matrix in square])
    _on_the_gpu("1000^2", [_matrix(1000, 1000, seed) for seed in (0, 1)])
    _on_the_gpu("n x 64 by 64 x 16", [tall, _matrix(64, 16, 1)])
    _on_the_gpu("X.T @ X, n x 64", [tall], lambda x: (x.T, x))
    _on_the_gpu("X.T @ X, n x 8", [tall.reshape(-1, 8)], lambda x: (x.T, x))
    _on_the_gpu("n x 64 by a vector", [tall, normals(1)[:64]])
    _on_the_gpu("64 x n by a vector", [tall, normals(1)[: len(tall)]], lambda x, v: (x.T, v))
    _on_the_gpu("16384^2 by a vector", [tall.reshape(16384, -1), normals(1)[:16384]])
    heading("Matrix products, NumPy in and NumPy out, through the GPU")
    _host_to_host("8192^2", *square)
    _host_to_host("n x 64 by 64 x 16", tall, _matrix(64, 16, 1))
    _host_to_host("X.T @ X, n x 64", tall.T, tall)
