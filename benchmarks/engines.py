"""A group-by in Polars and in DuckDB, whose answers are the check of ours."""

from __future__ import annotations

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

import pygpuprim as gp
from benchmarks.harness import Call, check, check_close, peer, row, timed, wall_ms

ROWS = 10**8
DEVICES = ["cpu", "cuda"] if gp.is_available() else ["cpu"]

_PARTS = 20
_IN_SQL = {"mean": "avg", "std": "stddev_samp"}


def drawn(make: Callable[[np.random.Generator, int], Any], seed: int, rows: int = ROWS) -> Any:
    def part(number: int) -> Any:
        return make(np.random.default_rng([seed, number]), rows // _PARTS)

    with ThreadPoolExecutor() as pool:
        return np.concatenate(list(pool.map(part, range(_PARTS))))


class Question(NamedTuple):
    """Its formulas are text that reads the same as Python and as SQL."""

    keys: list[str]
    columns: dict[str, tuple[str, str]]  # a formula and an op; the formula of "size" is unused
    where: str | None = None

    def _of(self, formula: str, column: Callable[[str], Any]) -> Any:
        code = _compiled(formula)
        return eval(code, {name: column(name) for name in code.co_names})

    def ours(self, table: Any, device: str | None = None) -> dict[str, Any]:
        lazy = functools.cache(lambda name: gp.lazy(table[name]))
        columns = {
            name: op if op == "size" else (self._of(formula, lazy), op)
            for name, (formula, op) in self.columns.items()
        }
        by, where = (
            {key: table[key] for key in self.keys},
            self.where and self._of(self.where, lazy),
        )
        return gp.aggregate(columns, by, where=where, ddof=1, device=device)

    def in_polars(self, frame: Any) -> dict[str, Call]:
        polars, query = peer("polars", False), frame.lazy()
        query = query.filter(self._of(self.where, polars.col)) if self.where else query
        named = {
            name: polars.len() if op == "size" else getattr(self._of(formula, polars.col), op)()
            for name, (formula, op) in self.columns.items()
        }
        collect = query.group_by(self.keys).agg(**named).collect
        return {own: functools.partial(collect, engine=own) for own in ("in-memory", "streaming")}

    def in_duckdb(self, database: Any) -> Call:
        """The answer stays in a table of its own, as in db-benchmark."""
        named = [
            f"count(*) {name}" if op == "size" else f"{_IN_SQL.get(op, op)}({formula}) {name}"
            for name, (formula, op) in self.columns.items()
        ]
        query = f"select {', '.join(self.keys + named)} from data where {self.where or 'true'}"
        return lambda: database.execute(f"create or replace table answer as {query} group by all")


@functools.cache
def _compiled(formula: str) -> Any:
    return compile(formula, "formula", "eval")


class Engines:
    """Those that are installed, each with a pandas frame in its own form.

    DuckDB reads the frame's arrays where they lie, unless it `loads` them first.
    """

    def __init__(self, frame: Any, loads: bool = False) -> None:
        self.frame, self.polars, self.database = frame, None, None
        if polars := peer("polars", False):
            self.polars = polars.DataFrame({name: _for_polars(own) for name, own in frame.items()})
        if duckdb := peer("duckdb", False):
            self.database = duckdb.connect()
            self.database.register("frame" if loads else "data", frame)
            if loads:
                self.database.execute("create table data as select * from frame")

    def times(self, job: str, question: Question, report: dict[str, Any]) -> dict[str, float]:
        """After checking our report against each."""
        times = {}
        if self.polars is not None:
            calls = question.in_polars(self.polars).values()
            answers = [call() for call in calls]
            _check(job, report, answers[0].sort(question.keys))
            times["Polars"] = min(_best_ms(call) for call in calls)
        if self.database is not None:
            call = question.in_duckdb(self.database)
            call()
            times["DuckDB"] = _best_ms(call)
            _check(job, report, self.database.sql("from answer order by all").df())
        return times

    def compare(self, job: str, question: Question) -> dict[str, float]:
        """Prints a row for each device, and returns how many times as fast as the engines it is."""
        calls = {own: functools.partial(question.ours, self.frame, own) for own in DEVICES}
        first, *others = (call() for call in calls.values())
        for other in others:
            for name, own in first.items():
                check(job, other[name], own)
        theirs, ratios = self.times(job, question, first), {}
        for device, call in calls.items():
            row(f"{job}, {device}", ours := wall_ms(call, True), theirs)
            ratios[device] = min(theirs.values(), default=np.nan) / ours
        return ratios


def _best_ms(call: Call) -> float:
    return min(timed(call)[1] for _ in range(2))


def _for_polars(column: Any) -> Any:
    polars = peer("polars", False)
    if column.dtype != "category":
        return column.to_numpy()
    labels = column.cat.categories.tolist()
    return polars.Series(labels, dtype=polars.Enum(labels)).gather(column.cat.codes.to_numpy())


def _check(job: str, report: dict[str, Any], theirs: Any) -> None:
    """Their sums depend on the order of the rows."""
    for name, own in report.items():
        wanted = theirs[name].to_numpy()
        if own.dtype.kind == "f":
            check_close(f"{job}, {name}", own, wanted, 1e-9)
        else:
            check(f"{job}, {name}", own, wanted)
