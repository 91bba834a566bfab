"""A user's program, for mypy to read. test_typed_program.py runs it too, to show the types true.

Each `type: ignore` marks a mistake that mypy must find, since it reports one that is not needed.
"""

import datetime
import functools
from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import pygpuprim as gp
from pygpuprim import DeviceArray, Expr

Host = NDArray[Any]


def on_the_host(x: NDArray[np.float64], keys: NDArray[np.int64]) -> None:
    assert_type(gp.sum(x), Any)
    assert_type(gp.argmax(x, where=gp.notnan()), np.int64)
    assert_type(gp.count_nonzero([[0, 1]]), np.int64)
    assert_type(gp.all(gp.lazy(x) > 0), np.bool_)
    assert_type(gp.sum(x, axis=0, where=gp.gt(0), device="cpu"), Host | Any)
    assert_type(gp.reduce(x, "max", 0), Host | Any)
    assert_type(gp.quantile(x, [0.5], 0, method="lower"), Host | Any)
    assert_type(gp.matmul(x, x), Host | Any)
    assert_type(gp.take(x, [0], 0), Host | Any)
    assert_type(gp.sort(x, descending=True), Host)
    assert_type(gp.saxpy(np.float32(2), x, x), Host)
    assert_type(gp.transpose(x, (1, 0)), Host)
    assert_type(gp.cumsum(x, np.int64(0), dtype=float), Host)
    assert_type(gp.copy_if(x, x > 0), Host)
    assert_type(gp.flatnonzero(x), Host)
    assert_type(gp.gt(0)(x), Host)
    assert_type(gp.top_k(x, 1), tuple[Host, Host])
    assert_type(gp.histogram(x, 3, (0, 1), weights=x), tuple[Host, Host])
    assert_type(gp.group_sum(keys, x), tuple[Host, Host])
    assert_type(gp.unique(x), Host)
    assert_type(gp.unique(x, return_counts=True), tuple[Host, Host])
    assert_type(gp.unique(x, return_inverse=True, return_counts=True), tuple[Host, Host, Host])
    assert_type(gp.to_device(x, "cpu"), Host)
    assert_type(gp.empty((2, 3), "f4", memory="pinned"), Host)
    assert_type(gp.stats(x, 0).mean, Host | Any)

    e = gp.lazy(x)
    assert_type(-((2 * e + x) ** 2) > 1, Expr)
    assert_type(e[1:, None].astype(np.float32) == 0, Expr)
    assert_type(gp.gt(0)(e), Expr)
    assert_type(gp.evaluate(e, out=x), NDArray[np.float64])

    generator = gp.random.Generator(7)
    assert_type(generator.random(), float)
    assert_type(generator.standard_normal((2, 3), np.float32), Host)
    assert_type(generator.integers(1, 7, 10), Host)

    columns = {"mean": (x, "mean"), "rows": "size"}
    by = {"key": keys, "name": ["a", "b"]}
    assert_type(gp.aggregate(columns, by), dict[Any, Any])
    gp.between(datetime.date(2020, 1, 1), np.datetime64("2021"))
    list(map(gp.mean, [e, e]))
    functools.partial(gp.std, ddof=1)(x)


def on_a_gpu(x: NDArray[np.float64], keys: NDArray[np.int64]) -> None:
    a = assert_type(gp.to_device(x), DeviceArray)
    assert_type(gp.empty(3, memory="managed"), DeviceArray)
    assert_type(gp.argmin(a), np.int64)
    assert_type(gp.any(a, keepdims=True), DeviceArray | Any)
    assert_type(gp.median(a, 0, where=a > 0), DeviceArray | Any)
    assert_type(gp.sort(a, stream=gp.Stream()), DeviceArray)
    assert_type(gp.saxpy(2, a, a), DeviceArray)
    assert_type(gp.copy_if(a, gp.gt(0)), DeviceArray)
    assert_type(gp.flatnonzero(a), DeviceArray)
    assert_type(gp.gt(0)(a), DeviceArray)
    assert_type(gp.top_k(a, 1), tuple[DeviceArray, DeviceArray])
    assert_type(gp.histogram(a, [0, 1, 9]), tuple[DeviceArray, DeviceArray])
    assert_type(gp.group_sum(gp.to_device(keys), a), tuple[DeviceArray, DeviceArray])
    assert_type(gp.unique(a, return_inverse=True), tuple[DeviceArray, DeviceArray])
    assert_type(abs(1 - a[a > 0][:1] * x), DeviceArray)
    assert_type(a + gp.lazy(x), Expr)
    a += 1

    # The operands decide where a result lies, and `out` overrules them; `device` has no say.
    assert_type(gp.sort(x, device="cuda"), Host)
    assert_type(gp.sort(x, out=a), DeviceArray)
    assert_type(gp.sum(a, 0, out=x[0, :]), NDArray[np.float64])
    assert_type(gp.sum(x, 0, where=a > 0), Any)
    assert_type(gp.saxpy(2, x, a), Any)
    assert_type(gp.sort(gp.lazy(a)), Any)
    assert_type(gp.random.Generator().random(3, device="cuda"), Any)


class Tensor:
    def __dlpack__(self, *, stream: int | None = None) -> object: ...


class Column:
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


class Dataset:
    shape: tuple[int, ...]
    dtype: np.dtype[np.float32]

    def __getitem__(self, key: object) -> object: ...
    def __setitem__(self, key: object, value: object) -> None: ...


class TorchDevice:
    type: str
    index: int


class TorchStream:
    cuda_stream: int


def with_other_libraries(tensor: Tensor, column: Column, file: Dataset) -> None:
    assert_type(gp.sort(tensor, device=TorchDevice(), stream=TorchStream()), Any)
    assert_type(gp.cumsum([column, column], out=file), Dataset)
    assert_type(gp.sum(file, 0, dtype=float, out=tensor), Any)


def mistakes(x: NDArray[np.float64], a: DeviceArray) -> None:
    gp.sum({1, 2})  # type: ignore[call-overload]
    gp.sum(x, axsi=0)  # type: ignore[call-overload]
    gp.sum(x, 0, ddof=1, out=x)  # type: ignore[call-overload]
    gp.sum(x, 0.5)  # type: ignore[call-overload]
    gp.argmin(x, (0, 1))  # type: ignore[call-overload]
    gp.sum(x, where=gp.notnan)  # type: ignore[call-overload]
    gp.sort(x, out=gp.lazy(x))  # type: ignore[call-overload]
    gp.sort(x, device=1.5)  # type: ignore[call-overload]
    gp.sort(x, stream=0)  # type: ignore[call-overload]
    gp.reduce(x, "summ")  # type: ignore[call-overload]
    gp.quantile(x, 0.5, method="cubic")  # type: ignore[call-overload]
    gp.empty(3, memory="shared")  # type: ignore[call-overload]
    gp.labs.run("sort")  # type: ignore[arg-type]
    gp.gt("3")  # type: ignore[arg-type]
    gp.sort(x).to_numpy()  # type: ignore[attr-defined]
    gp.sort(a).tolist()  # type: ignore[attr-defined]
