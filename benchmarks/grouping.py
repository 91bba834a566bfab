"""`aggregate` and `unique`, beside Polars, DuckDB, PyTorch and NumPy."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

import pygpuprim as gp
from benchmarks.engines import DEVICES, ROWS, Engines, Question, drawn
from benchmarks.expressions import Q6_ROWS, lineitem
from benchmarks.harness import (
    check,
    check_close,
    heading,
    peer,
    peers_on_the_gpu,
    row,
    timed,
    waited_ms,
    wall_ms,
)

_SPREAD = 0x1E3779B97F4A7C15
THREE = Question(["k"], {"n": ("", "size"), "total": ("x", "sum"), "most": ("x", "max")})
Q1 = Question(
    ["flag", "status"],
    {
        "sum_qty": ("quantity", "sum"),
        "sum_base_price": ("price", "sum"),
        "sum_disc_price": ("price * (1 - discount)", "sum"),
        "sum_charge": ("price * (1 - discount) * (1 + tax)", "sum"),
        "avg_qty": ("quantity", "mean"),
        "avg_price": ("price", "mean"),
        "avg_disc": ("discount", "mean"),
        "count_order": ("", "size"),
    },
    "day <= 2436",
)


@functools.cache
def _values() -> np.ndarray:
    return drawn(lambda rng, rows: rng.lognormal(3, 1, rows), 0)


@functools.cache
def _keys(groups: int) -> np.ndarray:
    return drawn(lambda rng, rows: rng.integers(0, groups, rows) * _SPREAD, 1)


@functools.cache
def _q1_table() -> dict[str, np.ndarray]:
    """As in TPC-H, the keys follow the date, and make four groups."""
    day = lineitem()["day"]
    late = day + drawn(lambda rng, rows: rng.integers(1, 31, rows, np.int8), 2, Q6_ROWS) > 1263
    returned = drawn(lambda rng, rows: rng.integers(0, 2, rows, np.int8) * np.int8(2), 3, Q6_ROWS)
    return lineitem() | {
        "tax": drawn(lambda rng, rows: rng.integers(0, 9, rows) / 100, 4, Q6_ROWS),
        "flag": np.where(late, np.int8(1), returned),
        "status": (day > 1263).view(np.int8),
    }


def _beside_engines(job: str, question: Question, table: dict[str, Any]) -> None:
    if pandas := peer("pandas", False):
        Engines(pandas.DataFrame(table, copy=False)).compare(job, question)
    else:
        print(f"  {job}: not measured, since it needs pandas")


def on_the_host() -> None:
    heading("Size, sum and max of float64 by sparse int64 keys, 10^8 rows on the host")
    for groups in 100, 10**6, 10**7:
        _beside_engines(f"{groups:,} groups", THREE, {"k": _keys(groups), "x": _values()})
    keys = _keys(10**6)
    expected, numpys = timed(lambda: np.unique(keys, return_counts=True))
    for device in DEVICES:
        call = functools.partial(gp.unique, keys, return_counts=True, device=device)
        for own, wanted in zip(call(), expected, strict=True):
            check("unique", own, wanted)
        row(f"unique with counts, {device}", wall_ms(call, True), {"NumPy": numpys})


def tpch_q1() -> None:
    heading("TPC-H Q1, 6*10^7 rows")
    table = _q1_table()
    _beside_engines("on the host", Q1, table)
    if gp.is_available():
        on_gpu = {name: gp.to_device(own) for name, own in table.items()}
        _check_same("Q1", Q1.ours(on_gpu), Q1.ours(table, "cpu"))
        whole = gp.to_device(np.ones(sum(own.nbytes for own in table.values()) // 8, "i8"))
        read = waited_ms(lambda: gp.sum(whole))
        row("on the GPU", waited_ms(lambda: Q1.ours(on_gpu)), {"one read": read})


def _check_same(job: str, report: dict[str, Any], expected: dict[str, Any]) -> None:
    for name, wanted in expected.items():
        check(f"{job}, {name}", report[name], wanted)


def _three_in_torch(keys: Any, x: Any) -> Any:
    torch = peer("torch")
    found, codes, sizes = torch.unique(keys, return_inverse=True, return_counts=True)
    sums = x.new_zeros(len(found)).index_add_(0, codes, x)
    return (
        found,
        sizes,
        sums,
        x.new_full((len(found),), -np.inf).scatter_reduce_(0, codes, x, "amax"),
    )


def on_the_gpu() -> None:
    heading("The same three, 10^8 rows on the GPU; PyTorch's sums are inexact")
    x = gp.to_device(_values())
    cases = {f"{groups:,} groups": _keys(groups) for groups in (100, 10**4, 10**6, 10**7)}
    cases["100 groups, by int32 keys from 0"] = (_keys(10**6) % 100).astype(np.int32)
    for job, keys in cases.items():
        table = {"k": gp.to_device(keys), "x": x}
        report = THREE.ours(table)
        _check_same(job, report, THREE.ours({"k": keys, "x": _values()}, "cpu"))
        if torch := peer("torch"):
            theirs = _three_in_torch(*map(torch.from_dlpack, table.values()))
            for own, wanted in zip(report.values(), theirs, strict=True):
                check_close(job, own.to_numpy(), wanted.cpu().numpy(), 1e-9)
        others = peers_on_the_gpu([keys, _values()], None, _three_in_torch)
        row(job, waited_ms(functools.partial(THREE.ours, table)), others)


def _hard_cases(rows: Any, keys: Any, x: Any) -> dict[str, tuple[Any, Any]]:
    """Of expressions."""
    return {
        "one group": (rows * 0, x),
        "one key in 99% of rows": (np.where(rows % 100 > 0, 5, keys), x),
        "sorted, runs of 100": (rows // 100, x),
        "sorted, runs of 10^5": (rows // 10**5, x),
        "multiples of 2^32": (keys % 10**6 << 32, x),
        "rising values, 100 groups": (keys % 100, rows * 1.0),
        "values over 2^200": (keys, x * 2.0 ** (rows % 200 - 100)),
        "as many groups as rows": (rows * _SPREAD, x),
    }


def on_hard_data() -> None:
    heading("The same three on awkward data, beside 10^6 even groups; on the GPU, and on the CPU")
    for device in DEVICES[::-1]:
        usual = [gp.to_device(own, device) for own in (np.arange(ROWS), _keys(10**6), _values())]
        time = waited_ms if device == "cuda" else wall_ms
        even = time(functools.partial(THREE.ours, {"k": usual[1], "x": usual[2]}, device))
        for name, columns in _hard_cases(*map(gp.lazy, usual)).items():
            table = dict(zip("kx", (gp.evaluate(own) for own in columns), strict=True))
            report = THREE.ours(table, device)
            check(name, [gp.sum(report["n"]), gp.max(report["most"])], [ROWS, gp.max(table["x"])])
            check_close(name, gp.sum(report["total"]), gp.sum(table["x"]), 1e-15)
            del report
            ours = time(functools.partial(THREE.ours, table, device))
            row(f"{name}, {device}", ours, {"even": even})
