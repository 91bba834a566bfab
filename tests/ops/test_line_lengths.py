"""Reductions of the rows, columns and filters that have methods of their own."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from awkward import (
    FLOATS,
    assert_same,
    values,
)
from oracles import assert_as_promised, check, expected

import pygpuprim as gp

pytestmark = pytest.mark.filterwarnings("ignore:Mean of empty", "ignore:Degrees of freedom")


def test_a_few_long_rows(backend):
    x = values((2, 3, 1500), "f4")
    x[0, :, 700], x[1, :, 3] = [1, 2**-24, 2**-80], [-0.0] * 3
    x[1, :2, 600], x[1, 0, 1499] = [np.inf, -np.inf], np.inf
    result = backend(gp.sum, x, 1)
    assert_same(result, expected("sum", x, 1))
    assert result[1, 600].tobytes() == np.float32("nan").tobytes() or backend.device != "cpu"


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_columns_of_widely_spread_floats(backend, dtype):
    random = np.random.default_rng(0)
    x = np.ldexp(random.standard_normal((9, 300)), random.integers(-90, 90, (9, 300))).astype(dtype)
    half_a_unit = np.finfo(dtype).eps / 2
    x[:, :3] = np.array([1, half_a_unit, 2.0**-120, 2.0**60, -(2.0**60), 0, 0, 0, 0])[:, None]
    x[2, :3] *= [-1, 0, 1]
    for op in "sum", "mean":
        assert_same(backend(getattr(gp, op), x, 0), expected(op, x, 0))


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "u2", "i4", "i8", "u8"])
@pytest.mark.parametrize("rows", [2, 3, 4, 7])
def test_extremes_of_wide_integer_rows(backend, dtype, rows):
    x = values((2, rows, 4200), dtype)[..., 3:]
    if dtype == "?":
        x = (x * np.arange(x.shape[2]).astype("u1")).view("?")  # any byte is true
    for op in "min", "max":
        for axes, options in itertools.product([1, (0, 1)], [{}, {"initial": 1}]):
            wanted = getattr(np, op)(x.view("u1") != 0 if dtype == "?" else x, axes, **options)
            assert backend(getattr(gp, op), x, axes, **options).tobytes() == wanted.tobytes()


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_products_down_columns(backend, dtype):
    x = np.random.default_rng(0).uniform(0.6, 1.6, (75, 1100)).astype(dtype)
    limits = np.finfo(dtype)
    x[:20, 0], x[20:40, 0] = limits.max, 1 / limits.max  # it leaves the range, and comes back
    x[:20, 600], x[20:40, 600] = limits.tiny, 1 / limits.tiny
    wanted = np.array([float(math.prod(map(Fraction, own))) for own in x[:, ::50].T.tolist()])
    x[33, -5:], x[70, -5:] = [0, -0.0, -np.inf, np.inf, np.nan], [1, 2, 3, 0, 1]
    found = backend(gp.prod, x, 0)
    assert_same(found[::50], wanted.astype(dtype))
    assert_same(found[-5:], np.array([0, -0.0, -np.inf, np.nan, np.nan], dtype))


@pytest.mark.parametrize("dtype", ["i4", "u8"])
@pytest.mark.parametrize("step", [1, 2, -1])
def test_integer_rows_of_middling_length(backend, dtype, step):
    x = values((40, 210), dtype)[:, ::step]
    for op in "sum", "min", "max", "argmin", "argmax", "any", "all", "count_nonzero":
        assert_same(backend(getattr(gp, op), x, 1), getattr(np, op)(x, 1))


@pytest.mark.parametrize("dtype", ["?", "u2", "f2", "f4", "f8"])
@pytest.mark.parametrize("step", [2, -3])
def test_long_rows_with_a_step(backend, dtype, step):
    x = values((3, 1701), dtype)[:, ::step]
    for op in "sum", "mean", "prod", "var", "min", "argmax", "all", "count_nonzero":
        check(backend, op, x, 1)


@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
@pytest.mark.parametrize("share", [0, 0.1, 0.8, 0.99])
def test_a_mask_of_whole_rows(backend, dtype, share):
    random = np.random.default_rng(0)
    x = random.integers(-99, 99, (2, 150, 600)).astype(dtype)
    mask = random.random((2, 150, 1)) < share
    where = backend.put(mask)
    assert_same(backend(gp.sum, x, 1, where=where), np.sum(x, 1, where=mask))
    for op in "mean", "var", "prod", "all":
        check(backend, op, x[..., :70], 1, mask, mask)
    wanted = np.max(x, 1, where=mask, initial=-100)
    assert_same(backend(gp.max, x, 1, where=where, initial=-100), wanted)
    if share:
        wanted = np.ma.masked_array(x, np.broadcast_to(~mask, x.shape)).argmin(1)
        assert_same(backend(gp.argmin, x, 1, where=where), wanted)


@pytest.mark.parametrize("dtype", ["?", "i2", "u4", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize("step", [1, 2, -3])
def test_long_rows_under_a_filter(backend, dtype, step):
    """The second row is dense, whatever the first is; the last mask is dense only in a part."""
    x = values((2, 4400 * abs(step)), dtype)[:, ::step]
    draws = np.random.default_rng(1).random(x.shape)
    for mask in draws < [[0.01], [0.6]], draws[0] < 0.5, draws[0] < 0:
        for op in "sum", "max", "all", "argmin":
            check(backend, op, x, 1, mask, mask)
        check(backend, "mean", x, None, mask, mask)
    check(backend, "mean", x, 1, gp.gt(0), x > 0)
    long = np.tile(x[0].repeat(abs(step)), 40)[::step]
    mask = np.arange(long.size) % 30_000 < 880
    check(backend, "sum", long, None, mask, mask)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_long_rows_with_nans_and_a_mask(backend, dtype):
    x, mask = values((3, 9001), dtype), values(9001, "?")
    x[:, ::7], x[1, 8999] = np.nan, np.inf
    for where in None, mask:
        kept = ~np.isnan(x) & (True if where is None else mask)
        for axis in 1, None:
            actual = backend(gp.nansum, x, axis, where=backend.put(where))
            assert_same(actual, expected("sum", x, axis, kept))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("rows", [1, 2, 3, 5, 8, 9])
def test_columns_of_a_few_floats(backend, dtype, rows):
    """Each odd column comes alone, since one sends all those beside it the careful way."""
    info = np.finfo(dtype)
    large, tiny = info.max * 0.75, info.smallest_subnormal
    odd = [1, 1], [-0.0, -0.0], [-0.0, 5], [np.inf, 0], [np.inf, -np.inf], [np.inf, 1], [np.nan, 1]
    odd += [large, large, -large], [tiny, 0.5, 1 / info.eps], [1, info.eps / 2, tiny]
    for column in odd:
        x = values((rows, 37), dtype)
        x[:, 20] = [*column, *[1] * rows][:rows]
        for op in "sum", "prod":
            check(backend, op, x, 0)
        if np.nanmax(np.abs(column)) != large:
            check(backend, "std", x, 0)


@pytest.mark.parametrize("dtype", ["?", "i1", "u4", "i8", "u8"])
def test_means_and_variances_of_a_few_integers(backend, dtype):
    x, mask = values((3, 70), dtype), values((3, 70), "?")
    if dtype != "?":
        x[:, 0], x[:, 1] = np.iinfo(dtype).min, np.iinfo(dtype).max
    for op in "mean", "var":
        check(backend, op, x, 0)
        check(backend, op, x, 0, mask, mask)


def test_variances_of_columns_with_too_few_items(backend):
    x = values((2, 70), "f8")
    for ddof in 1, 1.5, 2, 3:
        with np.errstate(divide="ignore"):
            assert_as_promised("var", backend(gp.var, x, 0, ddof=ddof), x.var(0, ddof=ddof))


@pytest.mark.parametrize("odd", [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0])
def test_one_odd_double_in_each_place_of_a_row(backend, odd):
    for others in 3.0, -3.0, -np.inf:
        x = np.full((60, 1051), others)
        x[np.arange(60), np.arange(-40, 20)] = odd
        for op in "min", "max", "argmin", "argmax":
            assert_as_promised(op, backend(getattr(gp, op), x, 1), getattr(np, op)(x, 1))


@pytest.mark.parametrize("length", [17_000, 40_001, 70_000])
def test_a_slice_with_long_runs(backend, length):
    x = values((14, length), "i4")[::2, 1:]
    for op in "sum", "max", "argmin":
        assert_same(backend(getattr(gp, op), x), getattr(np, op)(x))
    assert_same(backend(gp.cumsum, x), np.cumsum(x))
    assert_same(backend(gp.saxpy, 2, x, x), 2 * x + x)


@pytest.mark.parametrize("length", [32, 35, 67, 257, 1030])
def test_sums_of_many_rows_of_doubles(backend, length):
    """An odd row comes after a panel of rows that are summed the quick way."""
    x, large = values((141, length), "f8"), np.finfo("f8").max
    x[3], x[4, :-1], x[5, 1:] = -0.0, 0, 2.0**-53 / (length - 1)
    spread = 2.0 ** np.linspace(-200, 200, length) * np.resize([1, -1], length)
    for odd in [1], [np.nan], [np.inf], [large, *[0] * 7, large, -large], spread:
        x[137, -len(odd) :] = odd
        for op in "sum", "mean":
            check(backend, op, x, 1)
        x[137] = 1


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "f2", "f4", "f8"])
def test_searches_of_middling_rows(backend, dtype):
    """Row i has the extreme from place i on; or for floats, a zero of either sign."""
    length = 256 // np.dtype(dtype).itemsize + 3
    steps = np.triu(np.ones((length, length)))
    tables = [values((length, length), dtype), steps.astype(dtype), (1 - steps).astype(dtype)]
    if dtype in FLOATS:
        signs = np.resize([1, -1, -1], length)
        tables += [np.where(steps, 0.0 * signs, rest).astype(dtype) for rest in (1, -1)]
    for x, op in itertools.product(tables, ["min", "max", "argmin", "argmax"]):
        assert_as_promised(op, backend(getattr(gp, op), x, 1), getattr(np, op)(x, 1))


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "f8"])
def test_an_extreme_in_each_place_of_a_long_row(backend, dtype):
    x = np.eye(1100 // np.dtype(dtype).itemsize, dtype=dtype)
    assert_same(backend(gp.argmax, x, 1), np.arange(len(x)))
    assert_same(backend(gp.argmin, (x == 0).astype(dtype), 1), np.arange(len(x)))


@pytest.mark.parametrize("dtype", ["?", "i2", "f4", "f8"])
def test_any_and_all_down_wide_columns(backend, dtype):
    x = values((2, 3, 4200), "?").astype(dtype)
    if dtype in FLOATS:
        x[0, :, :2] = -0.0, np.nan
    for op, own in itertools.product(["any", "all"], [x, x[::-1, ::-1, 1:], x[:, :0]]):
        assert_same(backend(getattr(gp, op), own, 1), getattr(np, op)(own, 1))


@pytest.mark.parametrize("dtype", ["u1", "i4", "f4", "f8"])
@pytest.mark.parametrize(("shape", "axis"), [((70, 530), 0), ((140, 90), 1), ((4500, 3), 0)])
def test_a_sparse_mask(backend, dtype, shape, axis):
    """The second has one full line, which a shorter batch may not have room for."""
    x, mask = values(shape, dtype), np.random.default_rng(1).random(shape) < 0.015
    with_line = mask.copy()
    with_line.swapaxes(0, axis)[:, 1] = True
    for own, kept in (x, mask), (np.asfortranarray(x), mask), (x[::-1], with_line):
        for op in "sum", "prod", "var", "all":
            check(backend, op, own, axis, kept, kept)
    if dtype in FLOATS:
        x[::3] = np.nan
        actual = backend(gp.nansum, x, axis, where=backend.put(mask))
        assert_same(actual, expected("sum", x, axis, mask & ~np.isnan(x)))


def test_columns_of_halves_round_once(backend):
    """The first sums lie just beside a tie, by less than a float32 can tell."""
    x = values((3, 70), "f2")
    x[:, :4] = [
        [2048, 2050, 65504, -0.0],
        [1, -1, 16, -0.0],
        [2.0**-24, 2.0**-24, -(2.0**-24), -0.0],
    ]
    for op in "sum", "mean":
        check(backend, op, x, 0)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("exponent", [0, 25, 60])
def test_wide_columns_whose_errors_may_not_add_up_exactly(backend, dtype, exponent):
    scales = 2.0 ** np.random.default_rng(1).integers(-exponent, exponent + 1, (23, 133))
    x = (values(scales.shape, "f8") * scales).astype(dtype)
    x = np.concatenate([x, -x[::-1][1:]])  # all but one row cancels
    x[9, :3], x[30, 2] = [np.nan, np.inf, np.inf], -np.inf
    for own, axis in (x, 0), (np.ascontiguousarray(x.T[3:]), 1):
        check(backend, "sum", own, axis)
        assert_same(backend(gp.stats, own, axis).sum, expected("sum", own, axis))


@pytest.mark.parametrize("dtype", ["i4", "u8", "f4", "f8"])
@pytest.mark.parametrize("exponent", [0, 60])
def test_a_dense_mask_down_columns_that_drops_odd_items(backend, dtype, exponent):
    """37 columns and 23 rows leave a part of a vector, and of a group of rows."""
    random = np.random.default_rng(1)
    x, mask = values((23, 37), dtype), random.random((23, 37)) < 0.7
    if dtype in FLOATS:
        x = np.ldexp(x, random.integers(-exponent // 4, exponent // 4 + 1, x.shape))
        x[~mask] = random.choice([np.nan, np.inf, -np.inf, 1e30], (~mask).sum())
        x[5, :2], x[9, 1], mask[[5, 9], :2] = np.inf, -np.inf, True
    any_bytes = (mask * random.integers(1, 256, mask.shape)).astype("u1").view("?")
    for op in "sum", "mean", "var", "min", "max":
        check(backend, op, x, 0, any_bytes, mask)
    found = backend(gp.stats, x, 0, where=backend.put(mask))
    for op in "sum", "min", "max":
        assert_same(getattr(found, op), expected(op, x, 0, mask))
