"""Operands pair by position, and say so where their labels or units disagree."""

import warnings

import numpy as np
import pytest
from containers import library

import pygpuprim as gp

pd = library("pandas")
S = pd.Series([10.0, 20.0, 30.0])
PAIRINGS = {
    "copy_if": lambda x, y: gp.copy_if(x, y > 25),
    "where": lambda x, y: gp.sum(x, where=y > 25),
    "stats": lambda x, y: gp.stats(x, where=y > 25).sum,
    "histogram": lambda x, y: gp.histogram(x, 3, (0, 40), where=y > 25)[0],
    "keys": lambda x, y: gp.group_sum(y.astype(int), x)[0],
    "rows": lambda x, y: gp.group_sum(np.arange(3), x, where=y > 25)[0],
    "saxpy": lambda x, y: gp.saxpy(1, x, y),
    "matmul": gp.matmul,
    "an Expr as the mask": lambda x, y: gp.sum(x, where=gp.lazy(y) > 25),
}


@pytest.fixture(params=["pandas", "xarray"])
def x(request):
    return S if request.param == "pandas" else library("xarray").DataArray(S, dims="row")


@pytest.mark.parametrize("call", PAIRINGS.values(), ids=PAIRINGS)
def test_a_released_call_keeps_its_result_and_warns(x, call):
    with pytest.warns(UserWarning, match="labels differ") as caught:
        result = call(x, x[::-1])
    assert [own.filename for own in caught] == [__file__]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        np.testing.assert_array_equal(result, call(x, x[::-1].values))
        np.testing.assert_array_equal(call(x, x), call(x, x[::-1].reindex_like(x)))


def test_a_new_call_raises(x):
    for call in (
        lambda y: gp.lazy(x) + y,
        lambda y: y * (2 * gp.lazy(x))[...].T,
        lambda y: np.where(y > 0, gp.lazy(x), 0),
        lambda y: gp.nansum(x, where=y > 0),
    ):
        with pytest.raises(ValueError, match="labels differ"):
            call(gp.lazy(x[::-1]))
        assert gp.all(call(gp.lazy(x)) > 0)


def test_a_sliced_axis_is_paired_by_position(x):
    e = gp.lazy(x)
    assert gp.evaluate(e[1:] - e[:-1]).tolist() == [10, 10]


def test_the_columns_of_a_frame_and_the_names_of_dimensions():
    table = pd.DataFrame({"a": [1, 3], "b": [10, 30]})
    assert gp.evaluate(gp.lazy(table) - table.mean()).tolist() == [[-1, -10], [1, 10]]
    square = library("xarray").DataArray(np.eye(2), dims=["y", "x"])
    for a, b in (table, table.mean()[::-1]), (square, square.T):
        with pytest.raises(ValueError, match="labels differ"):
            gp.lazy(a) - b


@pytest.fixture(scope="module", params=["astropy.units", "pint"])
def lengths(request):
    """Much the same ones, in centimetres and in metres."""
    units = library(request.param)
    units = units.UnitRegistry() if request.param == "pint" else units
    return np.array([100.0, 150, 900]) * units.cm, np.array([0.0, 2, 10]) * units.m


ADDING = {
    "histogram": lambda a, b: gp.histogram(a, b)[0],
    "a list of edges": lambda a, b: gp.histogram(a, list(b))[0],
    "saxpy": lambda a, b: gp.saxpy(1, a, b),
    "a list": lambda a, b: gp.sum([a, b], 0),
    "add": lambda a, b: gp.lazy(a) + b,
    "compare": lambda a, b: gp.lazy(a) > b[1],
    "where": lambda a, b: np.where([True, False, True], gp.lazy(a), gp.lazy(b)),
    "isin": lambda a, b: np.isin(gp.lazy(a) * 2, gp.lazy(b)),
    "squares": lambda a, b: gp.lazy(a) * a + gp.lazy(b) ** 2,
    "cubes": lambda a, b: gp.lazy(a) ** 3 - gp.lazy(b) * b * b,
    "integer powers": lambda a, b: np.power(gp.lazy(a).astype(int), 2) - gp.lazy(b) * b,
    "roots": lambda a, b: np.sqrt(gp.lazy(a) * a) - b,
    "ratios": lambda a, b: np.exp(gp.lazy(b) / a),
}


@pytest.mark.parametrize("call", ADDING.values(), ids=ADDING)
def test_units_that_differ_are_refused(lengths, call):
    a, b = lengths
    with pytest.raises(ValueError, match=r"different units|pure numbers"):
        call(a, b)
    bare = call(np.array([100.0, 150, 900]), np.array([0.0, 200, 1000]))
    np.testing.assert_array_equal(gp.to_numpy(call(a, b.to("cm"))), gp.to_numpy(bare))


def test_units_may_be_multiplied_and_results_have_none(lengths):
    a, b = lengths
    assert gp.matmul(a, b) == gp.sum(gp.lazy(a) * b) == 9300
    assert type(gp.sum(a)) is np.float64


def test_a_quantity_is_never_taken_for_a_bare_scalar(lengths):
    a, b = lengths
    for call in (
        lambda: gp.gt(b[1]),
        lambda: gp.max(a, initial=b[1]),
        lambda: gp.max(a, initial=b[1].astype(int)),
        lambda: gp.histogram(a, 2, (b[0], b[2])),
    ):
        with pytest.raises(TypeError):
            call()
