"""Fused expressions, beside numexpr, Polars, DuckDB, CuPy and PyTorch."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

import pygpuprim as gp
from benchmarks.harness import (
    SIDE,
    Call,
    check,
    check_close,
    event_ms,
    heading,
    normals,
    paired_ms,
    peer,
    peers_on_the_gpu,
    reference_sum,
    row,
    timed,
    waited_ms,
    wall_ms,
)
from pygpuprim._expr.functions import UFUNCS

Q6_ROWS = 60_000_000
_Q6_SQL = """select sum(price * discount) from lineitem
    where day >= 730 and day < 1095 and discount between 0.05 and 0.07 and quantity < 24"""
_PAYOFF_TEXT = "maximum(exp(x * v + mu) * s - k, zero)"
_PAYOFF_SCALARS = {"v": 0.2, "mu": 0.03, "s": 100, "k": 105, "zero": 0}


def payoff(x: Any, library: Any = np) -> Any:
    gain = library.exp(x * 0.2 + 0.03) * 100 - 105
    return gain.clamp(min=0) if library.__name__ == "torch" else library.maximum(gain, 0)


def q6_rows(day: Any, quantity: Any, discount: Any) -> Any:
    return (day >= 730) & (day < 1095) & (discount >= 0.05) & (discount <= 0.07) & (quantity < 24)


def our_q6(*columns: Any, device: str | None = None) -> Any:
    day, quantity, discount, price = map(gp.lazy, columns)
    return gp.sum(price * discount, where=q6_rows(day, quantity, discount), device=device)


def eager_q6(day: Any, quantity: Any, discount: Any, price: Any) -> Any:
    rows = q6_rows(day, quantity, discount)
    return (price[rows] * discount[rows]).sum()


@functools.cache
def lineitem() -> dict[str, np.ndarray]:
    """The columns that TPC-H's Q6 reads, with its distributions."""
    makers: dict[str, Callable[[np.random.Generator], np.ndarray]] = {
        "day": lambda rng: rng.integers(0, 2526, Q6_ROWS, np.int32),
        "quantity": lambda rng: rng.integers(1, 51, Q6_ROWS, np.int8).astype(float),
        "discount": lambda rng: rng.integers(0, 11, Q6_ROWS, np.int8) / 100,
        "price": lambda rng: rng.integers(90_000, 10_500_000, Q6_ROWS, np.int32) / 100,
    }
    with ThreadPoolExecutor() as pool:
        made = pool.map(
            lambda make, seed: make(np.random.default_rng(seed)), makers.values(), range(4)
        )
    return dict(zip(makers, made, strict=True))


@functools.cache
def right_answers() -> dict[str, Any]:
    day, quantity, discount, price = lineitem().values()
    rows = q6_rows(day, quantity, discount)
    return {
        "sum(x*y)": reference_sum(normals() * normals(1)),
        "mean(payoff)": payoff(normals()).mean(dtype=float),
        "Q6": reference_sum(price[rows] * discount[rows]),
    }


def _check_sum(job: str, result: Any) -> None:
    (check_close if "payoff" in job else check)(job, result, right_answers()[job])


def _standardising(width: int = 64) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    table = normals()[: SIDE * SIDE // width * width].reshape(-1, width)
    return table, normals(1)[:width], 1 + abs(normals(1)[width : 2 * width])


def _engines_on_q6() -> dict[str, Call]:
    calls: dict[str, Call] = {}
    if polars := peer("polars", False):
        day, quantity, discount, price = map(polars.col, lineitem())
        query = polars.DataFrame(lineitem()).lazy().filter(q6_rows(day, quantity, discount))
        calls["Polars"] = lambda: query.select((price * discount).sum()).collect().item()
    if duckdb := peer("duckdb", False):
        connection = duckdb.connect()
        connection.register("lineitem", lineitem())
        calls["DuckDB"] = lambda: connection.execute(_Q6_SQL).fetchone()[0]
    for name, call in calls.items():
        check_close(name, call(), right_answers()["Q6"], 1e-9)
    return calls


def _peers_from_the_host(
    arrays: list[np.ndarray], job: Callable[..., Any], by_numexpr: Callable[[Any], Any] | None
) -> dict[str, Call]:
    """`job` takes the library, and then its arrays."""
    calls: dict[str, Call] = {"NumPy": lambda: job(np, *arrays)}
    if by_numexpr and (numexpr := peer("numexpr", False)):
        calls["numexpr"] = lambda: by_numexpr(numexpr.evaluate)
    if torch := peer("torch", False):
        calls["PyTorch CPU"] = lambda: job(torch, *map(torch.from_numpy, arrays))
    if cupy := peer("cupy"):
        calls["CuPy"] = lambda: job(cupy, *map(cupy.asarray, arrays)).get()
    return calls


def on_the_host() -> None:
    heading("Expressions of NumPy arrays, on the CPU; the GPU's row is beside a plain call's rate")
    x, y, (table, m, s), columns = normals(), normals(1), _standardising(), [*lineitem().values()]
    scalars = {name: np.float32(value) for name, value in _PAYOFF_SCALARS.items()}
    # numexpr's own sum runs on one thread, and is slower than NumPy's of its result.
    jobs = {
        "sum(x*y)": (
            lambda device: gp.sum(gp.lazy(x) * y, device=device),
            _peers_from_the_host(
                [x, y],
                lambda _, x, y: (x * y).sum(),
                lambda run: run("x*y", {"x": x, "y": y}).sum(),
            ),
        ),
        "(x-m)/s": (
            lambda device: gp.evaluate((gp.lazy(table) - m) / s, device=device),
            _peers_from_the_host(
                [table, m, s],
                lambda _, x, m, s: (x - m) / s,
                lambda run: run("(x-m)/s", {"x": table, "m": m, "s": s}),
            ),
        ),
        "mean(payoff)": (
            lambda device: gp.mean(payoff(gp.lazy(x)), device=device),
            _peers_from_the_host(
                [x],
                lambda library, x: payoff(x, library).mean(),
                lambda run: run(_PAYOFF_TEXT, scalars | {"x": x}).mean(),
            ),
        ),
        "Q6": (
            lambda device: our_q6(*columns, device=device),
            _peers_from_the_host(columns, lambda _, *own: eager_q6(*own), None) | _engines_on_q6(),
        ),
    }
    for job, (ours, peers) in jobs.items():
        for device in "cpu", *["cuda"] * gp.is_available():
            if job in right_answers():
                _check_sum(job, ours(device))
            else:
                check(job, ours(device), (table - m) / s)
        row(job, wall_ms(functools.partial(ours, "cpu")), {n: wall_ms(c) for n, c in peers.items()})
        if gp.is_available():
            _beside_a_plain_call(job, functools.partial(ours, "cuda"))


def _beside_a_plain_call(job: str, ours: Call) -> None:
    def bytes_moved(call: Call) -> int:
        call()
        return gp.last_run().bytes_in + gp.last_run().bytes_out

    name, x, y = "sum" if job in right_answers() else "saxpy", normals(), normals(1)
    plain = functools.partial(
        getattr(gp, name), *([x] if name == "sum" else [2, x, y]), device="cuda"
    )
    share = bytes_moved(ours) / bytes_moved(plain)
    own_ms, plain_ms = paired_ms(ours, plain)
    row(f"{job}, through the GPU", own_ms, {f"as many bytes by {name}": plain_ms * share})


def _evaluations() -> dict[str, tuple[Callable[..., Any], list[np.ndarray]]]:
    x, y = normals(), normals(1)
    square, doubles = x.reshape(SIDE, SIDE), x[: x.size // 2].astype(float)

    def standardised(x: Any, m: Any, s: Any) -> Any:
        return (x - m) / s

    cases = {
        "x*y": (lambda x, y: x * y, [x, y]),
        "(x-0.5)/0.3": (lambda x: (x - 0.5) / 0.3, [x]),
        "(2*x+y)*y-1": (lambda x, y: (2 * x + y) * y - 1, [x, y]),
        "where(x>0,x,0.1*x)": (lambda x: np.where(x > 0, x, 0.1 * x), [x]),
        "float64 x*(1-y)": (lambda x, y: x * (1 - y), [doubles, doubles[::-1].copy()]),
        "float64 (x-m)/s, n x 64": (standardised, [doubles.reshape(-1, 64), *_standardising()[1:]]),
        "(x-m)/sqrt(v+eps), n x 64": (
            lambda x, m, v: (x - m) / np.sqrt(v + 1e-5),
            [*_standardising()],
        ),
        "uint8 x+y": (lambda x, y: x + y, [x.view("u1"), y.view("u1")]),
        "uint8 x>3": (lambda x: x > 3, [x.view("u1")]),
        "bool x&y": (lambda x, y: x & y, [x.view("u1") > 99, y.view("u1") > 99]),
        "x[1:]-x[:-1]": (lambda x: x[1:] - x[:-1], [x]),
        "x+y.T": (lambda x, y: x + y.T, [square, y.reshape(SIDE, SIDE)]),
        "payoff": (payoff, [x]),
    }
    for width in 64, 3, 785:
        table, m, s = _standardising(width)
        cases[f"(x-m)/s, n x {width}"] = standardised, [table, m, s]
        cases[f"x*column+1, n x {width}"] = lambda x, c: x * c + 1, [table, y[: len(table), None]]
    return cases


def _evaluate_beside_a_copy() -> None:
    heading("evaluate on the GPU, by events, beside as many bytes at the rate of a device copy")
    with gp.Stream() as stream:
        source, target = gp.to_device(normals()), gp.empty(normals().shape, "f4")
        addresses = target._operand[1], source._operand[1], source.nbytes
        copy_ms = event_ms(lambda: gp._core.transfer(stream._capsule, *addresses), stream)
        for job, (function, arrays) in _evaluations().items():
            on_gpu = [gp.to_device(array) for array in arrays]
            expression = function(*map(gp.lazy, on_gpu))
            out = gp.evaluate(expression)
            expected = gp.evaluate(function(*map(gp.lazy, arrays))[-999:], device="cpu")
            check(job, out[-999:], expected)
            moved = out.nbytes + sum(array.nbytes for array in arrays)
            own_ms = event_ms(functools.partial(gp.evaluate, expression, out=out), stream)
            row(job, own_ms, {"copy": copy_ms * moved / (2 * source.nbytes)})


def _first_calls(x: gp.DeviceArray) -> None:
    """Each is a formula that this process has never built."""
    own, times = gp.lazy(x[:10_000]), []
    for first, second in itertools.product([np.tanh, np.log1p, np.cos], [np.minimum, np.arctan2]):
        times.append(timed(lambda: gp.sum(second(first(own * own), 2) + own, where=own > 0))[1])  # noqa: B023
    row("first call of a new expression", max(times), {})


def on_the_gpu() -> None:
    _evaluate_beside_a_copy()
    heading("Expressions on the GPU, by wall clock with a wait")
    x, y, columns = normals(), normals(1), [*lineitem().values()]
    cupy, torch = peer("cupy"), peer("torch")
    for job, arrays, ours, theirs in [
        ("sum(x*y)", [x, y], lambda x, y: gp.sum(gp.lazy(x) * y), lambda _, x, y: (x * y).sum()),
        (
            "mean(payoff)",
            [x],
            lambda x: gp.mean(payoff(gp.lazy(x))),
            lambda m, x: payoff(x, m).mean(),
        ),
        ("Q6", columns, our_q6, lambda _, *own: eager_q6(*own)),
    ]:
        call = functools.partial(ours, *map(gp.to_device, arrays))
        _check_sum(job, call())
        others = peers_on_the_gpu(arrays, *(functools.partial(theirs, m) for m in (cupy, torch)))
        if torch and job == "sum(x*y)":
            others["PyTorch dot"] = peers_on_the_gpu(arrays, None, torch.dot)["PyTorch"]
        row(job, wall_ms(call), others)

    arrays = [*_standardising()]
    table, m, s = map(gp.to_device, arrays)
    for job, ours, theirs in [
        ("(x-m)/s", lambda: gp.evaluate((gp.lazy(table) - m) / s), lambda x, m, s: (x - m) / s),
        ("sum(x*s, axis=0)", lambda: gp.sum(gp.lazy(table) * s, 0), lambda x, m, s: (x * s).sum(0)),
        ("sum(x*s, axis=1)", lambda: gp.sum(gp.lazy(table) * s, 1), lambda x, m, s: (x * s).sum(1)),
    ]:
        row(job, waited_ms(ours), peers_on_the_gpu(arrays, theirs, theirs))
    _first_calls(table.ravel())


def small_on_the_gpu() -> None:
    heading("Operators on DeviceArrays of 10,000 items: a hundred calls, and a wait")
    x, y, cupy = normals()[:10_000], normals(1)[:10_000], peer("cupy")

    def hundred(function: Callable[..., Any], arrays: list[Any], stream: Any) -> Call:
        def run() -> None:
            for _ in range(100):
                function(*arrays)
            stream.synchronize()

        return run

    for job, function in {"a + b": lambda a, b: a + b, "a * 2": lambda a, _: a * 2}.items():
        with gp.Stream() as stream:
            arrays = [gp.to_device(x), gp.to_device(y)]
            check(job, function(*arrays), function(x, y))
            ours = hundred(function, arrays, stream)
            if not cupy:
                row(job, wall_ms(ours), {})
                continue
            theirs = hundred(function, [cupy.asarray(x), cupy.asarray(y)], cupy.cuda.Stream.null)
            own_ms, cupy_ms = paired_ms(ours, theirs)
            row(job, own_ms, {"CuPy": cupy_ms})


def _functions() -> dict[str, Callable[[Any, Any], Any]]:
    functions = {
        name: ufunc if ufunc.nin == 2 else lambda x, _, ufunc=ufunc: ufunc(x)
        for ufunc, name in UFUNCS.items()
        if name == "positive" or any(types[0] == "f" for types in ufunc.types)
    }
    return functions | {
        "where": lambda x, y: np.where(x > y, x, y),
        "clip": lambda x, _: np.clip(x, 0.2, 0.7),
        "nan_to_num": lambda x, _: np.nan_to_num(x),
        "isin": lambda x, _: np.isin(x, np.arange(0, 1, 0.125)),
    }


def on_one_thread() -> None:
    """The arguments lie in (0, 1), where every function is defined, and the results are fresh."""
    heading("Each function on one thread, 2^24 items")
    for dtype in np.float32, np.float64:
        x, y = np.random.default_rng(0).random((2, 2**24), dtype) * 0.999 + 0.0005
        for name, function in _functions().items():

            def ours(function: Callable[[Any, Any], Any] = function, x: Any = x, y: Any = y) -> Any:
                return gp.evaluate(function(gp.lazy(x), gp.lazy(y)), device="cpu")

            with gp.config(threads=1):
                check_close(name, ours()[:9999], function(x[:9999], y[:9999]))
                own_ms, numpy_ms = paired_ms(ours, functools.partial(function, x, y), 0.02)
            row(f"{name}, {dtype.__name__}", own_ms, {"NumPy": numpy_ms})
