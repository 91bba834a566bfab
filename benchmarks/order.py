"""Quantiles, top_k, sorts and take, beside NumPy, Polars, CuPy, PyTorch and CUB."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import pygpuprim as gp
from benchmarks import cub
from benchmarks.harness import (
    SIDE,
    Call,
    check,
    heading,
    normals,
    paired_ms,
    peer,
    peers_on_the_gpu,
    row,
    timed,
    waited_ms,
    wall_ms,
)

FIVE = [0.05, 0.25, 0.5, 0.75, 0.95]
DEVICES = ["cpu", "cuda"] if gp.is_available() else ["cpu"]


@functools.cache
def _sorted_by_numpy() -> tuple[np.ndarray, float]:
    return timed(lambda: np.sort(normals()))


def _quantiles(ordered: np.ndarray, shares: list[float]) -> np.ndarray:
    """NumPy's, from the two neighbours of each."""
    places = (len(ordered) - 1) * np.array(shares)
    return np.array([np.quantile(ordered[int(at) :][:2], [at % 1])[0] for at in places])


def _median(ordered: np.ndarray) -> Any:
    return np.median(ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1])


def _from_the_host(
    job: str, ours: Callable[..., Any], expected: Any, others: dict[str, float]
) -> None:
    for device in DEVICES:
        check(job, ours(device=device), expected)
        row(f"{job}, {device}", wall_ms(functools.partial(ours, device=device), True), others)


def _times(**calls: Call | None) -> dict[str, float]:
    return {name: wall_ms(call) for name, call in calls.items() if call}


def on_the_host() -> None:
    heading("Order, NumPy in and NumPy out")
    x, (ordered, numpys_sort) = normals(), _sorted_by_numpy()
    cupy, torch, polars = peer("cupy"), peer("torch"), peer("polars", False)
    others = _times(
        Polars=polars and (lambda: polars.Series(x).median()),
        CuPy=cupy and (lambda: cupy.median(cupy.asarray(x)).get()),
    )
    others["NumPy"] = timed(lambda: np.median(x))[1]
    _from_the_host("median", functools.partial(gp.median, x), _median(ordered), others)
    others = _times(CuPy=cupy and (lambda: cupy.quantile(cupy.asarray(x), FIVE).get()))
    _from_the_host(
        "five quantiles", functools.partial(gp.quantile, x, FIVE), _quantiles(ordered, FIVE), others
    )
    others = _times(PyTorch=torch and (lambda: torch.from_numpy(x).cuda().topk(1000)[0].cpu()))
    _from_the_host(
        "top_k, 1,000", lambda **o: gp.top_k(x, 1000, **o)[0], ordered[:-1001:-1], others
    )
    others = _times(CuPy=cupy and (lambda: cupy.sort(cupy.asarray(x)).get()))
    _from_the_host("sort", functools.partial(gp.sort, x), ordered, others | {"NumPy": numpys_sort})
    quarter = x[: x.size // 4]
    others = _times(CuPy=cupy and (lambda: cupy.argsort(cupy.asarray(quarter)).get()))
    loose, others["NumPy"] = timed(lambda: np.argsort(quarter))
    order = gp.argsort(quarter, device="cpu")
    check("argsort", quarter[order], quarter[loose])
    check("argsort's ties", (np.diff(order) > 0)[np.diff(quarter[order]) == 0].all(), True)
    _from_the_host("argsort, 256 MiB", functools.partial(gp.argsort, quarter), order, others)


def _resident(
    job: str, x: Any, ours: Callable[..., Any], expected: Any, cupys: Any, torchs: Any
) -> None:
    arrays = x if isinstance(x, list) else [x]
    call = functools.partial(ours, *map(gp.to_device, arrays))
    check(job, call(), expected)
    row(job, waited_ms(call), peers_on_the_gpu(arrays, cupys, torchs))


def on_the_gpu() -> None:
    heading("Order, of data on the GPU")
    x, cupy, torch = normals(), peer("cupy"), peer("torch")
    ordered, table, square = _sorted_by_numpy()[0], x.reshape(-1, 64), x.reshape(SIDE, SIDE)

    def on_cpu(primitive: Callable[..., Any], *arguments: Any) -> Any:
        return primitive(*arguments, device="cpu")

    _resident(
        "median", x, gp.median, _median(ordered), cupy and cupy.median, torch and torch.median
    )
    _resident(
        "five quantiles",
        x,
        lambda a: gp.quantile(a, FIVE),
        _quantiles(ordered, FIVE),
        lambda a: cupy.quantile(a, FIVE),
        None,
    )
    for name, own, axis in (
        ("columns, n x 64", table, 0),
        ("rows, n x 64", table, 1),
        ("rows, square", square, 1),
    ):
        _resident(
            f"medians of {name}",
            own,
            functools.partial(gp.median, axis=axis),
            on_cpu(gp.median, own, axis),
            (lambda a: cupy.median(a, 0)) if axis == 0 else None,
            lambda a, axis=axis: a.median(axis),
        )
    _resident(
        "top_k, 1,000",
        x,
        lambda a: gp.top_k(a, 1000)[0],
        ordered[:-1001:-1],
        None,
        lambda a: a.topk(1000),
    )
    _resident(
        "top_k, 10 of each row",
        square,
        lambda a: gp.top_k(a, 10)[1],
        on_cpu(gp.top_k, square, 10)[1],
        None,
        lambda a: a.topk(10),
    )
    rows = np.random.default_rng(0).integers(0, len(table), len(table))
    _resident(
        "take of rows, n x 64",
        [table, rows],
        lambda a, i: gp.take(a, i, 0),
        table[rows],
        lambda a, i: a[i],
        lambda a, i: a.index_select(0, i),
    )
    _resident(
        "flatnonzero, half",
        x > 0,
        gp.flatnonzero,
        np.flatnonzero(x > 0),
        cupy and cupy.flatnonzero,
        lambda a: a.nonzero(),
    )
    for name, own in ("n x 64", table), ("square", square):
        _resident(
            f"sort of rows, {name}",
            own,
            gp.sort,
            on_cpu(gp.sort, own),
            None,
            lambda a: a.sort(stable=True),
        )
    quarter = x[: x.size // 4]
    _resident(
        "argsort, 256 MiB",
        quarter,
        gp.argsort,
        on_cpu(gp.argsort, quarter),
        cupy and cupy.argsort,
        lambda a: a.argsort(stable=True),
    )
    on_gpu, others = gp.to_device(x), peers_on_the_gpu([x], cupy and cupy.sort, None)
    check("sort", gp.sort(on_gpu), ordered)
    if cub.library():
        with gp.Stream() as stream:
            out = gp.empty(x.size, x.dtype)
            theirs = cub.bind("sort", stream, on_gpu, x.size, out)
            others["CUB"] = wall_ms(lambda: (theirs(), stream.synchronize()))
            check("CUB's sort", out, ordered)
    row("sort", waited_ms(lambda: gp.sort(on_gpu)), others)


def _hard_data() -> dict[str, Callable[[], np.ndarray]]:
    x = gp.lazy(normals())
    return {
        "sorted": lambda: _sorted_by_numpy()[0],
        "constant": lambda: gp.evaluate(x * 0 + 1),
        "two-valued": lambda: gp.evaluate(np.sign(x + 1e-3)),
        "heavy-tailed": lambda: gp.evaluate(x / (abs(gp.lazy(normals(1))) + 1e-30)),
        "periodic": lambda: np.resize(normals()[:4096], x.size),
    }


def on_hard_data() -> None:
    heading("Selections on hard data, beside their time on normal data")
    jobs: dict[str, Callable[..., Any]] = {
        "median": gp.median,
        "five quantiles": lambda a, **o: gp.quantile(a, FIVE, **o),
        "top_k": lambda a, **o: gp.top_k(a, 1000, **o)[0],
        "top_k of rows": lambda a, **o: gp.top_k(a.reshape(SIDE, SIDE), 10, **o)[0][-1],
    }
    places = {"cpu": lambda a: a, **({"resident": gp.to_device} if gp.is_available() else {})}

    def ms(job: str, place: str, own: Any) -> float:
        return (
            wall_ms(lambda: jobs[job](own, device="cpu"), seconds=0.1)
            if place == "cpu"
            else waited_ms(lambda: jobs[job](own))
        )

    usual = {
        (job, place): ms(job, place, put(normals()))
        for place, put in places.items()
        for job in jobs
    }
    for name, make in _hard_data().items():
        x = make()
        ordered = gp.sort(x)
        answers = (
            _median(ordered),
            _quantiles(ordered, FIVE),
            ordered[:-1001:-1],
            np.sort(x[-SIDE:])[:-11:-1],
        )
        for place, put in places.items():
            own = put(x)
            for job, expected in zip(jobs, answers, strict=True):
                check(job, jobs[job](own, device="cpu" if place == "cpu" else None), expected)
                row(f"{job}, {name}, {place}", ms(job, place, own), {"usual": usual[job, place]})


def on_one_thread() -> None:
    heading("Order on one thread, 2^24 items, beside NumPy's fastest, which is not stable")
    for dtype in "f4", "f8":
        x = normals()[: 1 << 24].astype(dtype)
        rows = np.random.default_rng(0).integers(0, x.size // 64, x.size // 64)
        for name, own in (
            ("", x),
            (" of 64s", x.reshape(-1, 64)),
            (" of 4096s", x.reshape(-1, 4096)),
        ):
            jobs = {
                "sort": (functools.partial(gp.sort, own), functools.partial(np.sort, own)),
                "median": (
                    functools.partial(gp.median, own, -1),
                    functools.partial(np.median, own, -1),
                ),
                "argsort": (functools.partial(gp.argsort, own), functools.partial(np.argsort, own)),
                "top_k": (
                    functools.partial(gp.top_k, own, 10),
                    functools.partial(np.argpartition, own, -10),
                ),
            }
            if own.shape[-1] == 64:
                jobs["take"] = (
                    functools.partial(gp.take, own, rows, 0),
                    functools.partial(np.take, own, rows, 0),
                )
            with gp.config(threads=1, device="cpu"):
                for job, (ours, theirs) in jobs.items():
                    mine, numpys = ours(), theirs()
                    if job == "top_k":
                        mine, numpys = (
                            mine[0][..., ::-1],
                            np.sort(np.take_along_axis(own, numpys[..., -10:], -1)),
                        )
                    elif job == "argsort":
                        mine, numpys = (
                            np.take_along_axis(own, order, -1) for order in (mine, numpys)
                        )
                    check(job, mine, numpys)
                    took, others = paired_ms(ours, theirs, 0)
                    row(f"{job}{name}, {x.dtype}", took, {"NumPy": others})
