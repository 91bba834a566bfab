"""Tables, column by column."""

import itertools
import pickle

import numpy as np
import pytest
from awkward import NUMERIC, assert_same, values
from containers import B, library

import pygpuprim as gp

pd, pa = library("pandas"), library("pyarrow")
DAYS = np.array(["2024-01-01", "2025-01-01"], "M8[ms]")


@pytest.fixture(params=["pandas", "pyarrow", "polars"])
def frame(request):
    return pa.table if request.param == "pyarrow" else library(request.param).DataFrame


def test_each_column_is_reduced_in_its_own_dtype(backend, frame):
    columns = {"id": [B, -(2**53)], "x": [0.5, 0.25]}
    assert backend(gp.sum, frame(columns), 0).tolist() == [1, 0.75]
    table = frame(columns | {"flag": [True, True]})
    assert backend(gp.sum, table, 0).tolist() == [1, 0.75, 2]
    assert backend(gp.stats, table, 0).mean.tolist() == [0.5, 0.375, 1]
    assert backend(gp.stats, table, 0, where=gp.gt(2**53)).count.tolist() == [1, 0, 0]
    assert backend(gp.argmax, frame({"id": [B - 1, B], "x": [1.0, 0]}), 0).tolist() == [1, 0]


@pytest.mark.parametrize("rows", [1, 9])
def test_any_two_dtypes(device, rows):
    for dtypes in itertools.combinations_with_replacement(NUMERIC, 2):
        columns = [values(rows, dtype, seed) for seed, dtype in enumerate(dtypes)]
        if np.result_type(*dtypes).kind == "f":  # so that converting first rounds nothing
            columns = [own >> 20 if own.dtype.char in "lL" else own for own in columns]
        table = pd.DataFrame({"a": columns[0], "b": np.repeat(columns[1], 2)[::2]}, copy=False)
        whole = np.column_stack(columns)
        stats, expected = gp.stats(table, 0, device=device), gp.stats(whole, 0, device="cpu")
        for op in "sum", "mean", "min", "max":
            assert_same(getattr(stats, op), getattr(expected, op))
            assert_same(gp.reduce(table, op, 0, device=device), getattr(expected, op))
        for variance in stats.var(), gp.var(table, 0, device=device):
            np.testing.assert_allclose(variance, expected.var(), 9 * np.finfo(variance.dtype).eps)


def test_options_along_the_columns(backend, frame):
    whole = np.array([[1, 0.5], [2, np.nan], [4, 1.5]])
    table, rows = frame({"a": [1, 2, 4], "b": whole[:, 1]}), np.array([[True], [False], [True]])
    for op, options in [
        ("nanmean", {"keepdims": True}),
        ("nanvar", {"ddof": 1}),
        ("max", {"where": rows, "initial": 1.75}),
        ("prod", {"where": rows}),
        ("count_nonzero", {}),
    ]:
        expected = getattr(np, op)(whole, 0, **options)
        np.testing.assert_allclose(backend(getattr(gp, op), table, 0, **options), expected, 1e-15)
    out = backend.put(np.zeros(2))
    gp.nansum(table, 0, out=out, device=backend.device)
    assert backend.get(out).tolist() == [7, 2]


def test_stats_have_the_names(frame):
    table = frame({"<b>id</b>": [1, 3], "a & b": [0.5, 1.5]})
    stats = gp.stats(table, axis=0)
    assert "a & b" in repr(stats) and "ddof=0" in repr(stats)
    assert "&lt;b&gt;id&lt;/b&gt;" in stats._repr_html_() and "<b>" not in stats._repr_html_()
    summary = pd.DataFrame(stats.to_dict(ddof=1)).set_index("name")
    assert summary.loc["a & b"].tolist() == [2, 2, 1, 0.5, 1.5, 0.5, 0.5**0.5]
    for axis in None, 1:
        assert "name" not in gp.stats(table, axis).to_dict()


def test_names_survive_merging_and_pickling():
    table = pd.DataFrame({"a": [1, 3], 7: [0.5, 1.5]})
    named, bare = gp.stats(table, 0), gp.stats(table.to_numpy(), 0)
    for both in (
        named.merge(named),
        bare.merge(named),
        pickle.loads(pickle.dumps(named.merge(bare))),
    ):
        assert (both.to_dict()["name"].tolist(), both.sum.tolist()) == (["a", "7"], [8, 4])
    assert (named.__getstate__()[0], bare.__getstate__()[0]) == (2, 1)
    with pytest.warns(UserWarning, match="names differ"):
        named.merge(gp.stats(table[[7, "a"]], 0))
    with pytest.raises(ValueError, match="damaged"):
        named.__setstate__((*named.__getstate__()[:-1], ("a",)))


def test_a_column_that_fits_with_no_other_is_named(frame):
    for odd, contents in (
        (DAYS, "dates"),
        (DAYS - DAYS[0], "durations"),
        (["x", "y"], "strings|text"),
    ):
        with pytest.raises(TypeError, match=f"column 'odd' of x .*({contents})"):
            gp.min(frame({"odd": odd, "n": [1, 2]}), 0)


def test_dates_of_several_units(backend, frame):
    table = frame({"a": DAYS, "b": DAYS.astype("M8[us]") + np.timedelta64(1, "us")})
    assert_same(backend(gp.max, table, 0), DAYS[1] + np.array([0, 1], "m8[us]"))
    assert_same(backend(gp.min, table, 1), DAYS.astype("M8[us]"))


def test_frames_with_nothing_in_them(frame):
    empty = frame({"a": np.zeros(0, int), "b": np.zeros(0)})
    assert gp.sum(empty, 0).tolist() == gp.stats(empty, 0).count.tolist() == [0, 0]
    assert gp.transpose(empty).shape == (2, 0)
    assert gp.sum(frame({})) == 0


def test_columns_of_one_name():
    table = pd.concat([pd.Series([1, 2], name="a"), pd.Series([0.5, 1], name="a")], axis=1)
    assert gp.stats(table, 0).sum.tolist() == [3, 1.5]


def test_a_polars_frame_keeps_its_chunks():
    pl = library("polars")
    table = pl.concat([pl.DataFrame({"a": [1] * 10_000, "b": 0.5})] * 3, rechunk=False)
    assert gp.sum(table, 0).tolist() == [30_000, 15_000]
    assert table.n_chunks("all") == [3, 3]


def test_out_may_be_a_column(device):
    a = np.arange(300.0)
    table = pd.DataFrame({"a": a, "b": np.arange(300)}, copy=False)
    with gp.config(chunk_bytes=16):
        gp.sum(table, 1, out=a[::-1], device=device)
    assert_same(a[::-1], 2 * np.arange(300.0))
