"""The examples, from host data to the host answer, beside their peers."""

from __future__ import annotations

import functools
import importlib
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

import pygpuprim as gp
from benchmarks import job_peers
from benchmarks.harness import ROWS, Call, heading, peer, row, timed, wall_ms

_LIBRARY = str(Path(gp.__file__).parent)


class Job(NamedTuple):
    name: str
    ours: Call
    peers: dict[str, Call]
    agrees: Callable[[Any, Any], Any]  # of our answer and a peer's


def _example(name: str) -> Any:
    return importlib.import_module(f"examples.{name}")


def _close(ours: Any, theirs: Any, relative: float = 1e-9, absolute: float = 0) -> bool:
    return np.allclose(np.asarray(ours, "f8"), np.asarray(theirs, "f8"), relative, absolute)


def _describe(_: Path) -> Iterator[Job]:
    example = _example("describe")
    trips = example.made_up_trips(10**7)
    shown = ["count", "mean", "std", *example.SHARES]
    yield Job(
        "describe",
        lambda: example.describe(trips),
        job_peers.describe(trips),
        lambda *both: _close(*(own.loc[shown, trips.columns[1:]] for own in both)),
    )


def _top_customers(_: Path) -> Iterator[Job]:
    example = _example("top_customers")
    orders = example.made_up_orders(3 * 10**7)
    ours = functools.partial(example.top_customers, orders)
    yield Job("top customers", ours, job_peers.top_customers(orders), _close)


def _logistic_regression(folder: Path) -> Iterator[Job]:
    example, path = _example("logistic_regression"), folder / "features.npy"
    labels = example.made_up_file(path, 8 * 10**6)
    agrees = functools.partial(_close, absolute=1e-3)

    def last_row(path: Path) -> Any:
        return gp.to_numpy(example.standardise(path)[-1])

    yield Job("standardise", lambda: last_row(path), job_peers.standardise(path), agrees)
    x = example.standardise(path)
    peers = job_peers.logistic_regression(x, labels, example)
    yield Job("logistic regression", lambda: example.fit(x, labels), peers, agrees)


def _nearest_neighbours(_: Path) -> Iterator[Job]:
    example = _example("nearest_neighbours")
    points, queries = example.made_up_points(10**6), example.made_up_points(256, 1)

    def distances(rows: Any) -> Any:
        """Which agree even where rounding swaps two points."""
        return np.linalg.norm(points[rows] - queries[:, None], axis=2)

    yield Job(
        "nearest neighbours",
        lambda: example.nearest(points, queries),
        job_peers.nearest_neighbours(points, queries),
        lambda *both: _close(*map(distances, both), 1e-5),
    )


def _option_price(_: Path) -> Iterator[Job]:
    example = _example("option_price")
    yield Job(
        "option price",
        lambda: example.price(10**8),
        job_peers.option_price(10**8, example),
        functools.partial(_close, absolute=0.01),  # five standard errors of the difference
    )


def _tpch_q1(folder: Path) -> Iterator[Job]:
    example, path = _example("tpch_q1"), folder / "lineitem.parquet"
    example.made_up_file(path, 3 * 10**7)
    items = example.read(path)

    def agrees(*both: Any) -> bool:
        return _close(*(np.array(own.columns[2:]) for own in both))

    ours = functools.partial(example.pricing_summary, items)
    yield Job("Q1, once read", ours, job_peers.tpch_q1(items), agrees)
    yield Job(
        "Q1, with the reading",
        lambda: example.pricing_summary(example.read(path)),
        job_peers.tpch_q1(path),
        agrees,
    )


def _monthly_means(_: Path) -> Iterator[Job]:
    example = _example("monthly_means")
    cube = example.made_up_cube(3650)
    ours, agrees = lambda: example.monthly_means(cube), functools.partial(_close, relative=1e-5)
    yield Job("monthly means", ours, job_peers.monthly_means(cube), agrees)


def _kmeans(_: Path) -> Iterator[Job]:
    example = _example("kmeans")
    points, centres = example.made_up_points(8 * 10**6)
    yield Job(
        "k-means",
        lambda: example.kmeans(points, centres),
        job_peers.kmeans(points, centres, example.STEPS),
        functools.partial(_close, absolute=0.02),  # a point on a border may round to either side
    )


def _market_baskets(_: Path) -> Iterator[Job]:
    example = _example("market_baskets")
    baskets = example.made_up_baskets(4 * 10**6)
    peers = job_peers.market_baskets(baskets.to_numpy(), example.BASKETS_AT_ONCE)
    yield Job("market baskets", lambda: example.pair_counts(baskets), peers, np.array_equal)


# With what each example imports besides NumPy.
EXAMPLES = {
    _describe: ["pandas"],
    _top_customers: ["pandas"],
    _logistic_regression: [],
    _nearest_neighbours: [],
    _option_price: [],
    _tpch_q1: ["pyarrow"],
    _monthly_means: ["xarray"],
    _kmeans: [],
    _market_baskets: ["pandas"],
}


def outside_ms(call: Call) -> float:
    """The time during which no function of the library is running."""
    entered: FrameType | None = None
    inside = 0.0

    def watch(frame: FrameType, event: str, _: Any) -> None:
        nonlocal entered, inside
        if event == "call" and entered is None and frame.f_code.co_filename.startswith(_LIBRARY):
            entered, inside = frame, inside - time.perf_counter()
        elif event == "return" and frame is entered:
            entered, inside = None, inside + time.perf_counter()

    sys.setprofile(watch)
    try:
        return timed(call)[1] - inside * 1e3
    finally:
        sys.setprofile(None)


def compare(job: Job) -> None:
    answer, times = job.ours(), {}
    for name, call in job.peers.items():
        theirs, first = timed(call)
        if not job.agrees(answer, theirs):
            raise SystemExit(f"{job.name}: differs from {name}")
        times[name] = first if name in job_peers.SLOW else wall_ms(call, True)
    row(job.name, ours := wall_ms(job.ours), times)
    ROWS[-1]["outside"] = share = min(outside_ms(job.ours) for _ in range(3)) / ours
    print(f"    {share:.1%} of it outside the library", flush=True)


def beside_peers() -> None:
    heading("Whole jobs, as the examples write them")
    for jobs_of, needs in EXAMPLES.items():
        if not all(peer(name, False) for name in needs):
            print(f"  {jobs_of.__name__[1:]}: not measured, since it needs {', '.join(needs)}")
            continue
        with tempfile.TemporaryDirectory() as folder:
            for job in jobs_of(Path(folder)):
                compare(job)
