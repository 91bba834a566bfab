"""The examples run, and agree with another library or with a closed form."""

import importlib
import math

import numpy as np
import pytest
from subprocesses import ROOT, run_python

import pygpuprim as gp

EXAMPLES = ROOT / "examples"


@pytest.fixture
def example(device, monkeypatch):
    """Loads one, and holds it to the device even at a small size."""

    def load(name, *needs):
        for module in needs:
            pytest.importorskip(module)
        loaded = importlib.import_module(f"examples.{name}")
        monkeypatch.setattr(loaded, "DEVICE", device, raising=False)
        return loaded

    with gp.config(device=device):
        yield load


def test_describe(example):
    own = example("describe", "pandas")
    trips = own.made_up_trips(20_000)
    ours, theirs = own.describe(trips), trips.describe()
    numbers = trips.columns[1:]
    np.testing.assert_allclose(
        ours.loc[theirs.index, numbers].astype("f8"), theirs[numbers].astype("f8"), 1e-12
    )
    assert ours.pickup["count"] == theirs.pickup["count"] < len(trips)
    for name in own.SHARES:
        assert abs(theirs.pickup[name] - ours.pickup[name]).total_seconds() <= 1


def test_top_customers(example):
    own = example("top_customers", "pandas")
    orders = own.made_up_orders(30_000)
    report = orders.groupby("customer").amount.agg(["sum", "mean", "min", "max", "count"])
    expected = report.nlargest(10, "sum").reset_index()
    own.pd.testing.assert_frame_equal(own.top_customers(orders), expected, rtol=1e-14)


def test_logistic_regression(example, tmp_path):
    own = example("logistic_regression", "sklearn")
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    labels = own.made_up_file(tmp_path / "x.npy", 5000)
    table = np.nan_to_num(StandardScaler().fit_transform(np.load(tmp_path / "x.npy").astype("f8")))
    x = own.standardise(tmp_path / "x.npy")
    np.testing.assert_allclose(gp.to_numpy(x), table, atol=1e-5)
    model = LogisticRegression(C=1e12, fit_intercept=False, tol=1e-8).fit(table, labels)
    np.testing.assert_allclose(own.fit(x, labels), model.coef_[0], atol=1e-3)


def test_nearest_neighbours(example):
    own = example("nearest_neighbours", "sklearn")
    from sklearn.neighbors import NearestNeighbors

    points, queries = own.made_up_points(20_000), own.made_up_points(8, 1)
    expected = NearestNeighbors(n_neighbors=10).fit(points).kneighbors(queries)[1]
    assert np.array_equal(own.nearest(points, queries), expected)


def test_option_price_is_that_of_black_and_scholes(example):
    own = example("option_price")
    spread = own.VOLATILITY * own.YEARS**0.5
    middle = (math.log(own.SPOT / own.STRIKE) + own.RATE * own.YEARS) / spread
    high, low = (math.erfc(-(middle + sign * spread / 2) / 2**0.5) / 2 for sign in (1, -1))
    expected = own.SPOT * high - own.STRIKE * math.exp(-own.RATE * own.YEARS) * low
    assert own.price(10**6) == pytest.approx(expected, abs=0.04)  # three standard errors


def test_tpch_q1(example, tmp_path):
    own = example("tpch_q1", "pyarrow", "pandas")
    own.made_up_file(tmp_path / "x.parquet", 30_000)
    items = own.pq.read_table(tmp_path / "x.parquet").to_pandas(date_as_object=False)
    items = items[items.shipdate <= own.LAST_DAY].eval("net = price * (1 - discount)")
    groups = items.eval("charge = net * (1 + tax)").groupby(own.KEYS)
    sums = groups[["quantity", "price", "net", "charge"]].sum()
    means = groups[["quantity", "price", "discount"]].mean()
    ours = own.pricing_summary(own.read(tmp_path / "x.parquet")).to_pandas().set_index(own.KEYS)
    assert list(ours.index) == list(sums.index)
    np.testing.assert_allclose(ours, np.column_stack([sums, means, groups.size()]), 1e-13)


def test_monthly_means(example):
    own = example("monthly_means", "xarray")
    cube = own.made_up_cube(100, 6)
    own.xr.testing.assert_allclose(own.monthly_means(cube), cube.resample(time="MS").mean())


def test_kmeans(example):
    own = example("kmeans", "sklearn")
    from sklearn.cluster import KMeans

    points, start = own.made_up_points(40_000)
    model = KMeans(len(start), init=start, n_init=1, max_iter=own.STEPS, tol=0).fit(points)
    # A point on a border may round to either side.
    np.testing.assert_allclose(own.kmeans(points, start), model.cluster_centers_, atol=0.02)


def test_market_baskets(example, monkeypatch):
    own = example("market_baskets", "pandas")
    monkeypatch.setattr(own, "BASKETS_AT_ONCE", 1200)
    baskets = own.made_up_baskets(3000)
    pairs, numbers = own.pair_counts(baskets), baskets.astype(float)
    own.pd.testing.assert_frame_equal(pairs, (numbers.T @ numbers).astype(int))
    assert own.surest_rule(pairs) == ("item 3", "item 9")


def test_larger_than_memory(tmp_path):
    done = run_python(EXAMPLES / "larger_than_memory.py", tmp_path / "x.npy", "--create-gib", 0.04)
    x = np.load(tmp_path / "x.npy")
    mean, std = (own(x, 0, "f8").astype("f4") for own in (np.nanmean, np.nanstd))
    assert np.array_equal(np.load(tmp_path / "x.outliers.npy"), x[abs(x - mean) > 4 * std])
    assert f" {np.nanmax(x[:, -1]):.6g}\n" in done.stdout
    assert "stats: 100%" in done.stderr


@pytest.mark.parametrize(
    ("name", "needs", "printed"),
    [
        ("describe", "pandas", "2025-01-01T00:00"),
        ("top_customers", "pandas", "customer"),
        ("logistic_regression", "numpy", "weights: [-0.5"),
        ("nearest_neighbours", "numpy", "[[134050 130524"),
        ("option_price", "numpy", "price: 8.02"),
        ("tpch_q1", "pyarrow", "count_order"),
        ("monthly_means", "xarray", "2015-12-01"),
        ("kmeans", "numpy", "centres"),
        ("market_baskets", "pandas", "whoever buys item 3 buys item 9"),
    ],
)
def test_each_runs_as_a_script(name, needs, printed):
    pytest.importorskip(needs)
    assert printed in run_python(EXAMPLES / f"{name}.py").stdout
