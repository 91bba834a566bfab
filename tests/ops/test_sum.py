"""Float sums and means against exact arithmetic."""

import math

import numpy as np
import pytest
from awkward import EDGE_SIZES, FLOATS, arrays, assert_same, chunk_sizes, exact_sum, rounded, values
from hypothesis import given
from hypothesis import strategies as st

import pygpuprim as gp


def check(backend, x):
    total = exact_sum(x)
    assert_same(backend(gp.sum, x), rounded(total, x.dtype))
    assert_same(backend(gp.sum, x, keepdims=True).ravel()[0], rounded(total, x.dtype))
    assert_same(backend(gp.sum, x, dtype="f8"), rounded(total, "f8"))
    if x.size:
        with np.errstate(over="ignore"):
            assert_same(backend(gp.mean, x), x.dtype.type(rounded(total, "f8") / x.size))


def any_finite(size, dtype, seed):
    """Random bits, so every exponent, subnormals too."""
    x = values(size, f"u{np.dtype(dtype).itemsize}", seed).view(dtype)
    return np.where(np.isfinite(x), x, x.dtype.type(1))


@given(x=arrays(FLOATS), chunk=chunk_sizes)
def test_any_layout(backend, x, chunk):
    with gp.config(chunk_bytes=chunk):
        check(backend, x)


@pytest.mark.parametrize("dtype", FLOATS)
def test_sizes_around_edges(backend, dtype):
    for size in [*EDGE_SIZES, 300_001]:
        check(backend, values(size, dtype, size))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("make", [values, any_finite])
def test_what_a_mask_drops_never_matters(backend, dtype, make):
    x = make(3 * 2111, dtype, 0).reshape(3, -1)
    mask = (values(x.shape, "u1") % 4).view(bool)  # any byte but 0 is true
    kept = mask.view("u1") != 0
    x[~kept] = np.resize([np.nan, np.inf, -np.inf, 7], (~kept).sum())
    sums = np.array([rounded(exact_sum(x[row, kept[row]]), dtype) for row in range(3)])
    assert_same(backend(gp.sum, x, 1, where=backend.put(mask)), sums)
    x[0, np.flatnonzero(kept[0])[9]] = np.inf
    assert_same(backend(gp.sum, x[0], where=backend.put(mask[0])), x.dtype.type(np.inf))
    assert backend(gp.mean, np.ones_like(x), where=backend.put(mask)) == 1


@given(
    dtype=st.sampled_from(FLOATS),
    size=st.integers(1, 3000),
    seed=st.integers(0, 999),
    chunk=chunk_sizes,
)
def test_whole_exponent_range_with_cancellation(backend, dtype, size, seed, chunk):
    large, rng = any_finite(size, dtype, seed), np.random.default_rng(seed)
    with gp.config(chunk_bytes=chunk):
        check(backend, large)
        check(
            backend,
            rng.permutation(np.concatenate([large, -large, any_finite(seed % 4, dtype, size)])),
        )


@given(data=st.data(), dtype=st.sampled_from(FLOATS))
def test_values_that_hypothesis_likes(backend, data, dtype):
    floats = st.floats(allow_nan=False, allow_infinity=False, width=8 * np.dtype(dtype).itemsize)
    check(backend, np.array(data.draw(st.lists(floats, max_size=70)), dtype))


@pytest.mark.parametrize(
    ("items", "dtype", "expected"),
    [
        ([1e100, 1, -1e100], "f8", 1.0),
        ([1e308, 1e308, -1e308], "f8", 1e308),
        ([1e308, 1e308], "f8", np.inf),
        ([1.7976931348623157e308, 2.0**970, -5e-324], "f8", 1.7976931348623157e308),
        ([1.7976931348623157e308, 2.0**970], "f8", np.inf),
        ([1, 2**-24, 2**-80], "f4", 1 + 2**-23),
        ([1, 2**-24], "f4", 1),
        ([1, 2**-53], "f8", 1),
        ([1, 2**-53, 2**-1074], "f8", 1 + 2**-52),
        ([1 + 2**-52, 2**-53, -(2**-1074)], "f8", 1 + 2**-52),
        ([2048, 1, 2**-24], "f2", 2050),
        ([65504, 16], "f2", np.inf),
        ([65504, 16, -(2**-24)], "f2", 65504),
        ([5e-324, 5e-324], "f8", 1e-323),
        ([-0.0, -0.0], "f8", 0.0),
        ([1.5, -2, 8], ">f4", 7.5),
    ],
)
def test_hard_cases_wherever_they_lie(backend, items, dtype, expected):
    for spacing in 1, 64, 50_000:
        x = np.full(len(items) * spacing, -0.0, dtype)
        x[::spacing] = items
        assert_same(backend(gp.sum, x), np.dtype(dtype).type(expected))
        assert_same(backend(gp.sum, -x), np.dtype(dtype).type(0 - expected))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "specials", [[np.inf], [-np.inf, -np.inf], [np.inf, -np.inf], [np.nan], [np.inf, np.nan]]
)
def test_nan_and_infinity_take_one_pass(backend, dtype, specials):
    for places in [0, 1], [5000, 77_777], [100_002, 100_001]:
        x = np.full(100_003, -np.finfo(dtype).max, dtype)  # overflow must not look like infinity
        x[places[: len(specials)]] = specials
        assert_same(gp.sum(backend.put(x), device=backend.device), x.dtype.type(sum(specials)))
        assert gp.last_run().bytes_in == x.nbytes


@pytest.mark.parametrize("dtype", FLOATS)
def test_centred_data_and_ties_take_one_pass(backend, dtype):
    x = values(100_000, dtype)
    tie = np.zeros(100_000, dtype)
    tie[[3, 90_000]] = 1, np.finfo(dtype).eps / 2
    for data in x - x.mean(dtype="f8").astype(dtype), np.concatenate([x, -x]), tie:
        assert gp.sum(backend.put(data), device=backend.device) == rounded(exact_sum(data), dtype)
        assert gp.last_run().bytes_in == data.nbytes


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_exact_pass_over_many_blocks(backend, dtype):
    half = np.abs(any_finite(1_500_000, dtype, 1))
    x = np.concatenate([half, np.array([3.25], dtype), -half])
    assert gp.sum(backend.put(x), device=backend.device) == 3.25
    assert gp.last_run().bytes_in == 2 * x.nbytes


def test_equals_fsum_for_any_threads_and_chunks(device):
    x = values(1_000_003, "f8") * 10.0 ** np.random.default_rng(1).integers(-8, 8, 1_000_003)
    expected = math.fsum(x)
    for threads, chunk in (1, None), (3, 40_000), (16, 1 << 17):
        with gp.config(threads=threads, chunk_bytes=chunk):
            assert gp.sum(x, device=device) == expected


def test_mean_of_many_ones(backend):
    assert backend(gp.mean, np.broadcast_to(np.float32(1), (3 * 2**23, 3))) == 1


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("scale", [-100, -60, -20, 0, 50])
def test_widely_spread_items_that_cancel_to_near_a_tie(backend, dtype, scale):
    random = np.random.default_rng(0)
    spread = np.ldexp(random.standard_normal(2500), random.integers(-60, 60, 2500)).astype(dtype)
    eps = float(np.finfo(dtype).eps)
    for nudge in -1, 0, 1:
        rest = np.ldexp([1, eps / 2, nudge * eps / 8], scale).astype(dtype)
        x = random.permutation(np.concatenate([spread, -spread, rest]))
        assert backend(gp.sum, x) == rest[0] * (1 + eps * (nudge > 0))
