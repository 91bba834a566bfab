"""`aggregate` beside pandas, Polars and DuckDB, once their rules for nulls and NaN are ours."""

import datetime

import numpy as np
import pytest
from awkward import chunk_sizes
from hypothesis import given, settings
from hypothesis import strategies as st

import pygpuprim as gp

pd = pytest.importorskip("pandas")
pa = pytest.importorskip("pyarrow")

few = settings(max_examples=settings().max_examples // 6)
OPS = "count", "sum", "mean", "min", "max", "var", "std", "median"


@st.composite
def tables(draw):
    rng, rows = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(1, 1500))
    columns = {
        "id": rng.integers(0, draw(st.sampled_from([2, 300])), rows) * -(10**15),
        "word": np.array(["x", "ab", "a", ""])[rng.integers(0, 4, rows)],
        "day": rng.integers(0, 3, rows).astype("M8[s]"),
        "x": rng.normal(5, 2, rows),
        "n": rng.integers(-50, 50, rows),
    }
    share = draw(st.sampled_from([0, 0.2]))
    table = pa.table(
        {name: pa.array(x, mask=rng.random(rows) < share) for name, x in columns.items()}
    )
    return table, draw(st.lists(st.sampled_from(["id", "word", "day"]), min_size=1, unique=True))


def ours(backend, frame, keys, chunk):
    columns = {op: (frame["x"], op) for op in OPS} | {"n": (frame["n"], "sum"), "size": "size"}
    with gp.config(chunk_bytes=chunk):
        by, where = {name: frame[name] for name in keys}, gp.lazy(frame["n"]) != 7
        return backend(gp.aggregate, columns, by, where=where, ddof=1)


def assert_agree(report, theirs):
    assert list(report) == theirs.column_names
    for name, own in report.items():
        wanted = theirs[name].to_numpy()
        if own.dtype.kind == "f":
            np.testing.assert_allclose(own, wanted.astype(float), 1e-10, 1e-12, err_msg=name)
        else:
            np.testing.assert_array_equal(own, wanted, name)


@few
@given(tables(), chunk_sizes)
def test_pandas(backend, drawn, chunk):
    table, keys = drawn
    nullable = {
        pa.int64(): "Int64",
        pa.float64(): "Float64",
        pa.timestamp("s"): "timestamp[s][pyarrow]",
    }
    frame = table.to_pandas(
        types_mapper={a: pd.api.types.pandas_dtype(b) for a, b in nullable.items()}.get
    )
    named = {op: ("x", op) for op in OPS} | {"n": ("n", "sum"), "size": ("n", "size")}
    theirs = frame[(frame.n != 7).fillna(False)].groupby(keys, as_index=False).agg(**named)
    assert_agree(
        ours(backend, frame, keys, chunk), pa.Table.from_pandas(theirs, preserve_index=False)
    )


@few
@given(tables(), chunk_sizes)
def test_polars(backend, drawn, chunk):
    pl = pytest.importorskip("polars")
    frame, keys = pl.from_arrow(drawn[0]), drawn[1]
    named = {op: getattr(pl.col("x"), op)() for op in OPS} | {"n": pl.sum("n"), "size": pl.len()}
    theirs = frame.filter(pl.col("n") != 7).drop_nulls(keys).group_by(keys).agg(**named).sort(keys)
    assert_agree(ours(backend, frame, keys, chunk), theirs.to_arrow())


@pytest.fixture(scope="module")
def lineitem(tmp_path_factory):
    """TPC-H's columns and ranges, with one item in fifty null, in several row groups."""
    rng, rows = np.random.default_rng(0), 60_000
    quantity = rng.integers(1, 51, rows).astype(float)
    columns = {
        "quantity": quantity,
        "price": np.round(quantity * rng.uniform(900, 2100, rows), 2),
        "discount": rng.integers(0, 11, rows) / 100,
        "tax": rng.integers(0, 9, rows) / 100,
        "flag": np.array(list("ANR"))[rng.integers(0, 3, rows)],
        "status": np.array(list("FO"))[rng.integers(0, 2, rows)],
        "shipped": np.datetime64("1992-01-02") + rng.integers(0, 2526, rows),
    }
    table = pa.table(
        {name: pa.array(x, mask=rng.random(rows) < 0.02) for name, x in columns.items()}
    )
    path = tmp_path_factory.mktemp("tpch") / "lineitem.parquet"
    pytest.importorskip("pyarrow.parquet").write_table(table, path, row_group_size=7000)
    return path


def by_duckdb(query, path):
    with pytest.importorskip("duckdb").connect() as database:
        return pa.table(database.sql(query, params=[str(path)]))


@pytest.fixture(params=["pyarrow.parquet.read_table", "polars.read_parquet"])
def frame(request, lineitem):
    module, _, reader = request.param.rpartition(".")
    return getattr(pytest.importorskip(module), reader)(lineitem)


def test_tpch_q1(backend, frame, lineitem):
    price, discount, tax = (gp.lazy(frame[name]) for name in ("price", "discount", "tax"))
    columns = {
        "sum_qty": (frame["quantity"], "sum"),
        "sum_base_price": (price, "sum"),
        "sum_disc_price": (price * (1 - discount), "sum"),
        "sum_charge": (price * (1 - discount) * (1 + tax), "sum"),
        "avg_qty": (frame["quantity"], "mean"),
        "avg_price": (price, "mean"),
        "avg_disc": (discount, "mean"),
        "count_order": "size",
    }
    by = {name: frame[name] for name in ("flag", "status")}
    where = gp.lazy(frame["shipped"]) <= datetime.date(1998, 9, 2)
    query = """
        select flag, status, sum(quantity) sum_qty, sum(price) sum_base_price,
            sum(price * (1 - discount)) sum_disc_price,
            sum(price * (1 - discount) * (1 + tax)) sum_charge, avg(quantity) avg_qty,
            avg(price) avg_price, avg(discount) avg_disc, count(*) count_order
        from read_parquet(?)
        where shipped <= date '1998-09-02' and flag is not null and status is not null
        group by flag, status order by flag, status
    """
    report = backend(gp.aggregate, columns, by, where=where)
    assert len(report["flag"]) == 6
    assert_agree(report, by_duckdb(query, lineitem))


def test_tpch_q6(backend, frame, lineitem):
    price, discount, quantity, shipped = (
        gp.lazy(frame[name]) for name in ("price", "discount", "quantity", "shipped")
    )
    in_1994 = (shipped >= np.datetime64("1994-01-01")) & (shipped < np.datetime64("1995-01-01"))
    where = in_1994 & (discount >= 0.05) & (discount <= 0.07) & (quantity < 24)
    query = """
        select sum(price * discount) revenue, count(*) n from read_parquet(?)
        where shipped >= date '1994-01-01' and shipped < date '1995-01-01'
            and discount between 0.05 and 0.07 and quantity < 24
    """
    report = backend(gp.aggregate, {"revenue": (price * discount, "sum"), "n": "size"}, where=where)
    assert report["n"] > 500
    assert_agree({name: own[None] for name, own in report.items()}, by_duckdb(query, lineitem))
