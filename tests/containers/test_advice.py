"""What is refused is named, and the error's advice works when followed."""

import datetime
import re
from decimal import Decimal

import numpy as np
import pytest
from containers import B, library

import pygpuprim as gp

pd, pa = library("pandas"), library("pyarrow")
DECIMALS = [Decimal("1.5"), None, Decimal("2.5")]
WORDS = ["a", "b", "c", "b"]
DAYS = np.array(["1970-01-01", "1970-01-02"], "M8[D]")


def polars(*args, **options):
    return library("polars").Series(*args, **options)


def sparse(kind):
    return getattr(library("scipy.sparse"), kind)(np.diag([1, 3]))


def zarr_group():
    group = library("zarr").group()
    group["a"] = np.array([1, 3])
    return group


# What makes it, what the error calls it, and its greatest item once the advice is followed.
REFUSED = {
    "csr": (lambda: sparse("csr_matrix"), "scipy.csr_matrix", 3),
    "dok": (lambda: sparse("dok_array"), "scipy.dok_array", 3),
    "lil": (lambda: sparse("lil_array"), "scipy.lil_array", 3),
    "LazyFrame": (lambda: library("polars").LazyFrame({"a": [1, 3]}), "polars.LazyFrame", 3),
    "query": (lambda: library("duckdb").sql("select * from range(4)"), "DuckDBPyRelation", 3),
    "stream": (lambda: pa.table({"a": [1, 3]}).to_reader(), "RecordBatchReader", 3),
    "Dataset": (lambda: library("xarray").Dataset({"a": ("x", [1, 3])}), "xarray.Dataset", 3),
    "zarr group": (zarr_group, "zarr.Group", 3),
    "dict": (lambda: {"a": [1, 3]}, "dict", 3),
    "list of dates": (DAYS.tolist, "datetime.date", DAYS[1]),
    "list of zoned dates": (lambda: [pd.Timestamp(DAYS[1], tz="UTC")], "Timestamp", DAYS[1]),
    "text": (lambda: np.array(WORDS), "U1", 2),
    "list of decimals": (lambda: DECIMALS[::2], "Decimal", 2.5),
    "list with None": (lambda: [B, None], "None", B),
    "pandas decimals": (lambda: pd.Series(DECIMALS), "Decimal", 2.5),
    "Arrow decimals": (lambda: pa.array(DECIMALS), "decimals", 2.5),
    "Polars decimals": (lambda: polars(DECIMALS), "decimals", 2.5),
    "pandas Arrow decimals": (
        lambda: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(DECIMALS))),
        "decimal",
        2.5,
    ),
    "pandas objects": (lambda: pd.Series([B, None], dtype=object), "int", B),
    "pandas dates": (lambda: pd.Series(DAYS.tolist()), "date", DAYS[1]),
    "pandas durations": (
        lambda: pd.Series([datetime.timedelta(1)], dtype=object),
        "timedelta",
        DAYS[1] - DAYS[0],
    ),
    "pandas periods": (lambda: pd.Series(DAYS).dt.to_period("D"), "Period", DAYS[1]),
    "pandas strings": (lambda: pd.Series(WORDS), "strings", 2),
    "pandas categories": (lambda: pd.Series(WORDS, dtype="category"), "categories", 2),
    "Categorical": (lambda: pd.Categorical(WORDS), "categories", 2),
    "intervals": (lambda: pd.cut(pd.Series([1, 5]), [0, 1, 2, 9]), "categories", 2),
    "Arrow strings": (lambda: pa.array(WORDS), "strings", 2),
    "Arrow dictionary": (lambda: pa.array(WORDS).dictionary_encode(), "strings", 2),
    "Polars strings": (lambda: polars([*WORDS, None]), "strings", 2),
    "Polars categories": (lambda: polars(WORDS, dtype=library("polars").Categorical), "strings", 2),
    "Arrow times": (lambda: pa.array([datetime.time(0, 0, 3)]), "times of day", 3 * 10**6),
    "Polars times": (lambda: polars([datetime.time(0, 0, 3)]), "times of day", 3 * 10**9),
    "Arrow lists": (lambda: pa.array([[1, 2], [3, 0]]), "lists", 3),
    "Polars lists": (lambda: polars([[1, 2], [3, 0]]), "lists", 3),
}


def advice_of(error):
    """The pieces of code that it suggests."""
    found = re.findall("`(.+?)`", str(error.value))
    assert found, error.value
    return found


@pytest.mark.parametrize(("make", "name", "greatest"), REFUSED.values(), ids=REFUSED)
def test_containers(make, name, greatest):
    with pytest.raises(TypeError, match=name) as error:
        gp.max(make())
    for code in advice_of(error):
        names = {"x": make(), "np": np, "pandas": pd, "pyarrow": pa, "width": 2, "name": "a"}
        names |= {"polars": library("polars")} if "polars" in code else {}
        assert gp.max(eval(code, names)) == greatest


def test_a_frames_column():
    frame = pd.DataFrame({"n": [1, 2, 3], "price": DECIMALS})
    with pytest.raises(TypeError, match="column 'price' of x") as error:
        gp.sum(frame, 0)
    frame["price"] = eval(advice_of(error)[0], {"column": frame.price})
    assert gp.sum(frame, 0).tolist() == [6, 4]


def test_a_group_of_datasets(hdf5):
    group = hdf5([1, 3]).parent
    with pytest.raises(TypeError, match=r"h5py\.Group") as error:
        gp.max(group)
    assert gp.max(eval(advice_of(error)[0], {"x": group, "name": "0"})) == 3


def test_nulls():
    x = pd.Series([1, None], dtype="Int8")
    with pytest.raises(TypeError, match=r"gp\.lazy\(x\)\.fill_null\(value\)"):
        gp.cumsum(x)
    assert gp.cumsum(gp.lazy(x).fill_null(2)).tolist() == [1, 3]
    text = np.ma.array(WORDS[:2], mask=[0, 1])
    with pytest.raises(TypeError, match="its own filled"):
        gp.transpose(text)
    assert gp.transpose(text.filled("?")).tolist() == ["a", "?"]


def test_a_masked_out():
    out = np.ma.zeros(2)
    with pytest.raises(TypeError, match=r"pass out\.data"):
        gp.cumsum([1.0, 2], out=out)
    gp.cumsum([1.0, 2], out=out.data)
    assert out.tolist() == [1, 3]


@pytest.mark.parametrize("x", [DAYS, DAYS - DAYS[0], pa.array(DAYS)])
def test_the_mean_of_dates_or_durations(x):
    with pytest.raises(TypeError, match="for seconds, pass ") as error:
        gp.mean(x)
    code = str(error.value).partition("pass ")[2]
    assert gp.mean(eval(code, {"gp": gp, "np": np, "x": x, "start": DAYS[0]})) == 43200


def test_a_date_as_text():
    with pytest.raises(TypeError, match=r"pass np\.datetime64") as error:
        gp.sum([1, 2], where=gp.lazy(DAYS) == "1970-01-02")
    day = eval(str(error.value).partition("pass ")[2])
    assert gp.sum([1, 2], where=gp.lazy(DAYS) == day) == 2


def test_time_zones():
    naive, start = pd.Series(DAYS), pd.Timestamp(0, tz="UTC")
    with pytest.raises(TypeError, match="tz_localize"):
        gp.copy_if(naive, gp.gt(start))
    assert gp.copy_if(naive.dt.tz_localize("UTC"), gp.gt(start)) == DAYS[1]
