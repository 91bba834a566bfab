"""The examples' jobs in other libraries. Each function gives the calls of those installed."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

import numpy as np

import pygpuprim as gp
from benchmarks.harness import Call, peer

SLOW = {"pandas", "xarray", "NumPy"}  # which take seconds, and have nothing to warm up

_ON_GPU = {"CuPy": "cupy", "PyTorch": "torch"}
_ON_CPU = {
    "DuckDB": "duckdb",
    "NumPy": "numpy",
    "Polars": "polars",
    "pandas": "pandas",
    "scikit-learn": "sklearn",
    "xarray": "xarray",
}


def _installed(calls: dict[str, Any]) -> dict[str, Call]:
    """Each call is given its library."""
    found = {name: peer((_ON_GPU | _ON_CPU)[name], name in _ON_GPU) for name in calls}
    return {name: functools.partial(calls[name], own) for name, own in found.items() if own}


def describe(frame: Any) -> dict[str, Call]:
    """CuPy gets plain columns, with NaN for whatever is missing."""
    columns = {name: own.to_numpy("f8", na_value=np.nan) for name, own in frame.items()}
    names = ["count", "mean", "std", "min", "25%", "50%", "75%", "max"]

    def in_cupy(cupy: Any) -> Any:
        found = {}
        for name, column in columns.items():
            x = cupy.asarray(column)
            x = x[~cupy.isnan(x)]
            mean = x.mean()
            std = cupy.sqrt(((x - mean) ** 2).sum() / (len(x) - 1))  # its own `std` is far slower
            quantiles = cupy.quantile(x, cupy.linspace(0, 1, 5)).tolist()
            found[name] = [len(x), float(mean), float(std), *quantiles]
        return type(frame)(found, names)

    return _installed({"CuPy": in_cupy, "pandas": lambda _: frame.describe()})


def top_customers(orders: Any) -> dict[str, Call]:
    def in_torch(torch: Any) -> Any:
        ids, x = (torch.from_numpy(own.to_numpy()).cuda() for _, own in orders.items())
        found, codes, counts = torch.unique(ids, return_inverse=True, return_counts=True)
        sums, least, most = (
            x.new_zeros(len(found)).scatter_reduce_(0, codes, x, op, include_self=False)
            for op in ("sum", "amin", "amax")
        )
        best = sums.topk(10).indices
        columns = found, sums, sums / counts, least, most, counts
        return np.transpose([own[best].tolist() for own in columns])

    def in_pandas(_: Any) -> Any:
        groups = orders.groupby("customer", sort=False).amount
        return groups.agg(["sum", "mean", "min", "max", "count"]).nlargest(10, "sum").reset_index()

    return _installed({"PyTorch": in_torch, "pandas": in_pandas})


def standardise(path: Path) -> dict[str, Call]:
    """Only the last row comes back, to be checked."""

    def in_torch(torch: Any) -> Any:
        x = torch.from_numpy(np.load(path, mmap_mode="r")).cuda()
        x -= x.nanmean(0)
        return (x / x.square().nanmean(0).sqrt()).nan_to_num_()[-1].tolist()

    def in_numpy(_: Any) -> Any:
        x = np.load(path, mmap_mode="r")
        x = x - np.nanmean(x, 0, "f8").astype("f4")
        x /= np.sqrt(np.nanmean(x * x, 0, "f8")).astype("f4")
        return np.nan_to_num(x, False)[-1]

    return _installed({"PyTorch": in_torch, "NumPy": in_numpy})


def logistic_regression(table: Any, labels: Any, example: Any) -> dict[str, Call]:
    """The table is where it was left."""
    rate = example.RATE / len(table)

    def as_numpy_does(xp: Any) -> Any:
        x, y, weights = xp.asarray(table), xp.asarray(labels), xp.zeros(table.shape[1], "f4")
        for _ in range(example.STEPS):
            weights -= rate * ((1 / (1 + xp.exp(-(x @ weights))) - y) @ x)
        return weights.tolist()

    def in_torch(torch: Any) -> Any:
        x, y = torch.from_dlpack(table), torch.from_numpy(labels).cuda().float()
        weights = x.new_zeros(x.shape[1])
        for _ in range(example.STEPS):
            weights -= rate * ((torch.sigmoid(x @ weights) - y) @ x)
        return weights.tolist()

    on_gpu = {"CuPy": as_numpy_does, "PyTorch": in_torch}
    return _installed(on_gpu if gp.is_available() else {"NumPy": as_numpy_does})


def nearest_neighbours(points: Any, queries: Any) -> dict[str, Call]:
    def in_torch(torch: Any) -> Any:
        x, q = (torch.from_numpy(own).cuda() for own in (points, queries))
        distances = torch.addmm(x.square().sum(1), q, x.T, alpha=-2)
        return distances.topk(10, largest=False).indices.cpu().numpy()

    def in_sklearn(_: Any) -> Any:
        model = peer("sklearn.neighbors", False).NearestNeighbors(n_neighbors=10, algorithm="brute")
        return model.fit(points).kneighbors(queries, return_distance=False)

    return _installed({"PyTorch": in_torch, "scikit-learn": in_sklearn})


def option_price(paths: int, example: Any) -> dict[str, Call]:
    def as_numpy_does(xp: Any) -> float:
        draws = xp.random.default_rng(0).standard_normal(paths)
        return float(example.discounted_payoff(draws).mean())

    return _installed({"CuPy": as_numpy_does, "NumPy": as_numpy_does})


_Q1 = """
select returnflag, linestatus, sum(quantity) a, sum(price) b, sum(price * (1 - discount)) c,
    sum(price * (1 - discount) * (1 + tax)) d, avg(quantity) e, avg(price) f, avg(discount) g,
    count(*) h
from items where shipdate <= date '1998-09-02'
group by returnflag, linestatus order by returnflag, linestatus
"""


def tpch_q1(items: Any) -> dict[str, Call]:
    """Of an Arrow table, or of the path of a Parquet file."""
    is_file = isinstance(items, Path)

    @functools.cache
    def connected(duckdb: Any) -> Any:
        database = duckdb.connect()
        database.register("items", database.read_parquet(str(items)) if is_file else items)
        return database

    @functools.cache
    def query(polars: Any) -> Any:
        frame = polars.scan_parquet(items) if is_file else polars.from_arrow(items).lazy()
        return polars.SQLContext(items=frame).execute(_Q1)

    return _installed(
        {
            "DuckDB": lambda duckdb: connected(duckdb).sql(_Q1).to_arrow_table(),
            "Polars": lambda polars: query(polars).collect(engine="streaming").to_arrow(),
        }
    )


def monthly_means(cube: Any) -> dict[str, Call]:
    def in_torch(torch: Any) -> Any:
        days = np.unique(cube.time.values.astype("M8[M]"), return_counts=True)[1]
        months = torch.from_numpy(cube.values).cuda().split(days.tolist())
        return torch.stack([own.nanmean(0) for own in months]).cpu().numpy()

    return _installed({"PyTorch": in_torch, "xarray": lambda _: cube.resample(time="MS").mean()})


def kmeans(points: Any, start: Any, steps: int) -> dict[str, Call]:
    def in_torch(torch: Any) -> Any:
        x, centres = (torch.from_numpy(own).cuda() for own in (points, start))
        for _ in range(steps):
            nearest = torch.addmm(centres.square().sum(1), x, centres.T, alpha=-2).argmin(1)
            members = x.new_zeros(len(x), len(centres)).scatter_(1, nearest[:, None], 1)
            sizes = members.sum(0)[:, None]
            centres = torch.where(sizes > 0, members.T @ x / sizes, centres)
        return centres.cpu().numpy()

    def in_sklearn(_: Any) -> Any:
        model = peer("sklearn.cluster", False).KMeans(
            len(start), init=start, n_init=1, max_iter=steps, tol=0
        )
        return model.fit(points).cluster_centers_

    return _installed({"PyTorch": in_torch, "scikit-learn": in_sklearn})


def market_baskets(flags: Any, at_once: int) -> dict[str, Call]:
    def in_torch(torch: Any) -> Any:
        parts = (own.float() for own in torch.from_numpy(flags).cuda().split(at_once))
        return sum((own.T @ own).long() for own in parts).cpu().numpy()

    def in_numpy(_: Any) -> Any:
        parts = (own.astype("f4") for own in np.split(flags, range(at_once, len(flags), at_once)))
        return sum((own.T @ own).astype(int) for own in parts)

    return _installed({"PyTorch": in_torch, "NumPy": in_numpy})
