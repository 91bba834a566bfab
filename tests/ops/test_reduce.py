"""Reductions other than float sums, against NumPy."""

import math
from fractions import Fraction

import numpy as np
import pytest
from awkward import (
    EDGE_SIZES,
    FLOATS,
    INTEGERS,
    NUMERIC,
    arrays,
    assert_same,
    chunk_sizes,
    rounded,
    values,
)
from hypothesis import given

import pygpuprim as gp

EXACT_OPS = ["min", "max", "argmin", "argmax", "any", "all", "count_nonzero"]


def check(backend, x, ops):
    on_backend = backend.put(x)
    for op in ops:
        if x.size == 0 and op in EXACT_OPS[:4]:
            with pytest.raises(ValueError, match="empty"):
                gp.reduce(on_backend, op, device=backend.device)
            continue
        expected = np.asarray(getattr(np, op)(x))[()]
        for result in (
            getattr(gp, op)(on_backend, device=backend.device),
            backend.get(gp.reduce(on_backend, op, keepdims=True, device=backend.device)).reshape(
                ()
            )[()],
        ):
            assert result.dtype == expected.dtype, op
            np.testing.assert_equal(result + 0, expected + 0, op)  # the sign of a zero may differ


def ops_for(x):
    return EXACT_OPS + ([] if x.dtype.kind == "f" else ["sum", "prod"])


@given(x=arrays(), chunk=chunk_sizes)
def test_any_layout(backend, x, chunk):
    with gp.config(chunk_bytes=chunk):
        check(backend, x, ops_for(x))


@pytest.mark.parametrize("dtype", NUMERIC)
def test_sizes_around_edges(backend, dtype):
    for size in [*EDGE_SIZES, 1_000_003]:
        x = values(size + 1, dtype, size)[1:]
        check(backend, x | 1 if x.dtype.kind in "iu" and size % 2 else x, ops_for(x))


@pytest.mark.parametrize("dtype", NUMERIC)
def test_one_odd_item_is_found_anywhere(backend, dtype):
    for place in 0, 1, 4097, 70_000, 70_002:
        x = np.zeros(70_004, dtype)[1:]
        x[place] = 1
        check(backend, x, EXACT_OPS)
        check(backend, (x == 0).astype(dtype), EXACT_OPS)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_limits(backend, dtype):
    for limit in np.iinfo(dtype).min, np.iinfo(dtype).max:
        x = np.full(100_003, limit, dtype)
        check(backend, x, ops_for(x))
        assert_same(backend(gp.mean, x), np.float64(float(limit * x.size) / x.size))
        assert_same(backend(gp.sum, x, dtype=float), np.float64(limit * x.size))


@pytest.mark.parametrize("dtype", FLOATS)
def test_nan_ties_and_zeros(backend, dtype):
    x = values(100_000, dtype)
    x[[777, 90_000]] = -np.nan, np.nan
    check(backend, x, EXACT_OPS)
    check(backend, np.array([-0.0, 0.0, -0.0], dtype), EXACT_OPS)
    check(backend, np.array([0.0, -0.0, -np.inf, np.inf, np.inf], dtype), EXACT_OPS)
    ties = np.zeros(10**7, dtype)
    ties[[70, 9_000_000]] = 2
    assert backend(gp.argmax, ties) == 70


def test_any_nonzero_byte_is_true(backend):
    x = np.tile(np.array([2, 0, 255, 1, 128], np.uint8), 100).view(bool)
    assert [backend(gp.reduce, x, op) for op in ("sum", "count_nonzero", "argmax", "argmin")] == [
        400,
        400,
        0,
        1,
    ]
    assert backend(gp.mean, x) == 0.8
    assert backend(gp.max, x).tobytes() == b"\1"


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_product_is_rounded_like_the_exact_one(backend, dtype):
    for size in 0, 1, 33, 1500:
        x = (np.exp(values(size, "f8", size) / 50) * np.sign(values(size, "f8"))).astype(dtype)
        exact = math.prod(map(Fraction, x.tolist()), start=Fraction(1))
        with gp.config(chunk_bytes=1024):
            assert_same(backend(gp.prod, x), rounded(exact, dtype))


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ([2.0**600, 2.0**-600] * 20_000, 1.0),
        ([5e-324, 2.0**1000, 2.0**74], 1.0),
        ([1.5] * 20_000, np.inf),
        ([-0.5] * 20_001, -0.0),
        ([-3, 0.0], -0.0),
        ([-np.inf, 2], -np.inf),
        ([np.inf, 0], np.nan),
        ([np.nan, 1], np.nan),
    ],
)
def test_float_product_edge_cases(backend, items, expected):
    assert_same(backend(gp.prod, np.array(items + [1.0] * 100)), np.float64(expected))


def test_dtype_argument(backend):
    x = np.full(5, 2**30, "i4")
    assert_same(backend(gp.sum, x), np.int64(5368709120))
    assert_same(backend(gp.sum, x, dtype="i4"), x.sum(dtype="i4"))
    assert_same(backend(gp.prod, x, dtype="f8"), np.float64(2.0**150))
    assert_same(backend(gp.prod, x + 1, dtype="u1"), np.uint8(1))
    assert_same(backend(gp.mean, np.ones(3, "f2"), dtype="f4"), np.float32(1))


@pytest.mark.parametrize(
    ("op", "dtype", "requested"),
    [
        ("sum", "f8", "f4"),
        ("sum", "f4", "i8"),
        ("prod", "i4", "f4"),
        ("mean", "i4", "i8"),
        ("sum", "i4", "?"),
        ("sum", "f4", "c8"),
    ],
)
def test_refused_dtype_argument(op, dtype, requested):
    with pytest.raises(TypeError, match=np.dtype(requested).name):
        getattr(gp, op)(np.ones(3, dtype), dtype=requested)


def test_mean_of_nothing_warns(backend):
    with pytest.warns(RuntimeWarning, match="empty"):
        assert np.isnan(backend(gp.mean, np.empty((4, 0))))


def test_out_may_be_part_of_the_input(backend):
    x = backend.put(np.array([1e100, 1, -1e100, 4]))
    out = x[1:2]
    assert gp.sum(x, keepdims=True, out=out, device=backend.device) is out
    assert backend.get(x).tolist() == [1e100, 5, -1e100, 4]


def test_any_and_all_stop_early(device):
    huge = np.broadcast_to(True, 2**42)
    assert gp.any(huge, device=device)
    assert not gp.all(np.broadcast_to(0.0, 2**40), device=device)


@pytest.mark.parametrize("place", [0, 511, 512, 2559, 2560, 9000, 19_999, None])
def test_bools_are_read_until_one_decides(backend, place):
    x = np.zeros((2, 20_000), bool)
    x[0, place or 0 :: 700] = place is not None
    x[1] = ~x[0]
    for op in [*EXACT_OPS, "prod"]:
        assert_same(backend(getattr(gp, op), x, 1), getattr(np, op)(x, 1))
        with gp.config(chunk_bytes=1024):
            for row in x:
                assert backend(getattr(gp, op), row) == getattr(np, op)(row)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "?"])
def test_products_of_two_rows(backend, dtype):
    x = values((2, 3000), dtype)
    if x.dtype.kind == "f":  # down through the subnormals, and up past the greatest
        limits = np.finfo(dtype)
        exponents = np.linspace(limits.minexp - limits.nmant - 9, limits.maxexp + 9, 2000) // 2
        x[0, :2000] = np.ldexp(np.linspace(-1.5, 1.5, 2000), exponents.astype(int))
        x[1, :2000] = np.ldexp(1.0, exponents.astype(int))
        x[1, 2000:] = np.resize([0, -0.0, np.inf, np.nan, -1], 1000)
    with np.errstate(all="ignore"):
        assert_same(backend(gp.prod, x, 0), np.prod(x, 0))


@pytest.mark.parametrize("dtype", ["i4", "u8", "f8"])
@pytest.mark.parametrize("share", [0, 0.002, 0.9])
def test_long_rows_with_a_mask(backend, dtype, share):
    x = values((3, 9001), dtype)
    mask = np.random.default_rng(0).random(x.shape) < share
    where = backend.put(mask)
    for op in ["any", "all", *["sum", "prod"] * (dtype != "f8")]:
        expected = getattr(np, op)(x, 1, where=mask)
        assert_same(backend(getattr(gp, op), x, 1, where=where), expected)
    expected = np.max(x, 1, where=mask, initial=1)
    assert_same(backend(gp.max, x, 1, where=where, initial=1), expected)
