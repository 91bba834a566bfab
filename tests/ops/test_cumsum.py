from fractions import Fraction
from itertools import accumulate, product

import numpy as np
import pytest
from awkward import (
    EDGE_SIZES,
    FLOATS,
    LAYOUTS,
    NUMERIC,
    arrays,
    assert_same,
    axes_of,
    chunk_sizes,
    layouts,
    values,
)
from hypothesis import given
from hypothesis import strategies as st

import pygpuprim as gp


def reference(x, axis=None):
    if x.dtype.kind != "f":
        return np.cumsum(x, axis)
    with np.errstate(all="ignore"):
        return np.cumsum(x, axis, "f8").astype(x.dtype)


def addable(shape, dtype):
    """Any order of adding gives the same sums."""
    x = values(shape, dtype)
    return np.round(x * 8) / 8 if x.dtype.kind == "f" else x


@given(data=st.data(), x=arrays(), chunk=chunk_sizes)
def test_any_layout(backend, data, x, chunk):
    axis = data.draw(axes_of(x, tuples=False))
    expected = reference(x, axis)
    out = backend.put(LAYOUTS[data.draw(layouts)](np.zeros_like(expected)))
    with gp.config(chunk_bytes=chunk):
        results = backend(gp.cumsum, x, axis), backend(gp.cumsum, x, axis, out=out)
    for result in results:
        if x.dtype.kind == "f":
            assert (result.shape, result.dtype.str[1:]) == (expected.shape, expected.dtype.str[1:])
            np.testing.assert_allclose(result, expected, np.finfo(x.dtype).eps, 1e-10)
        else:
            assert_same(result, expected)


@pytest.mark.parametrize("dtype", NUMERIC)
def test_sizes_around_edges(backend, dtype):
    x = addable(2_200_003, dtype)
    for size in [*EDGE_SIZES, 4096, 4097, x.size]:
        assert_same(backend(gp.cumsum, x[-size:]), reference(x[-size:]))


@pytest.mark.parametrize("dtype", ["f4", "i2"])
@pytest.mark.parametrize(
    "shape", [(300_001, 3), (3, 300_001), (1025, 1023), (5, 40_001, 7), (70, 9, 1000), (1, 9000, 1)]
)
def test_long_lines_along_each_axis(backend, dtype, shape):
    x = addable(shape, dtype)
    for axis in range(x.ndim):
        assert_same(backend(gp.cumsum, x, axis), reference(x, axis))
    assert_same(backend(gp.cumsum, x.T, 0), reference(x.T, 0))


@pytest.mark.parametrize("dtype", ["u2", "i8", "f4", "f8"])
def test_down_a_few_columns(backend, dtype):
    for columns, (outer, rows) in product(range(2, 8), [(1, 1100), (90, 5), (3, 300)]):
        x = addable((outer, rows, columns), dtype)
        assert_same(backend(gp.cumsum, x, 1), reference(x, 1))


def test_the_same_bytes_on_every_run(backend):
    x = backend.put(values(5_000_011, "f4").astype("f8") * np.pi)
    runs = 100 if backend.name == "resident" and gp.devices()[0].name != "fake device" else 3
    first = backend.get(gp.cumsum(x, device=backend.device))
    for _ in range(runs):
        assert np.array_equal(backend.get(gp.cumsum(x, device=backend.device)), first)


def test_the_error_is_within_its_bound(backend):
    x = values(20_000, "f8") * 10.0 ** (np.arange(20_000) % 9)
    with gp.config(chunk_bytes=40_000):
        result = backend(gp.cumsum, x)
    exact = accumulate(map(Fraction, x.tolist()))
    errors = [
        float(abs(Fraction(ours) - e)) for ours, e in zip(result.tolist(), exact, strict=True)
    ]
    assert np.all(errors <= np.arange(x.size) * 2.0**-53 * np.cumsum(np.abs(x)))


def test_float32_is_not_added_in_float32(backend):
    assert backend(gp.cumsum, np.array([2**24] + [1] * 10_000, "f4"))[-1] == 2**24 + 10_000


@pytest.mark.parametrize("dtype", FLOATS)
def test_special_values(backend, dtype):
    x = np.full(30_000, -0.0, dtype)
    x[[9000, 17_000, 25_000]] = 1, np.inf, -np.inf
    with gp.config(chunk_bytes=20_000):
        assert_same(backend(gp.cumsum, x), reference(x))


def test_dtype(backend):
    for dtype, result in ("f2", "f8"), ("f4", "f8"), ("i4", "f8"), ("i8", "u1"), ("?", "?"):
        x = addable(9001, dtype)
        assert_same(backend(gp.cumsum, x, dtype=result), np.cumsum(x, dtype=result))
    with pytest.raises(TypeError, match="cumsum of float64"):
        gp.cumsum([1.0], dtype=int)


def test_in_place_and_overlapping(backend):
    x = backend.put(np.ones(10**6, "f4"))
    assert gp.cumsum(x, out=x, device=backend.device) is x
    gp.cumsum(x[:9], out=x[1:10], device=backend.device)
    assert_same(backend.get(x[:11]), np.array([1, 1, 3, 6, 10, 15, 21, 28, 36, 45, 11], "f4"))
    assert backend.get(x)[-1] == 10**6


def test_axes():
    assert_same(gp.cumsum(np.float32(2), 0), np.array([2], "f4"))
    assert gp.cumsum(np.ones((3, 4), order="F"), 1).flags.f_contiguous
    with pytest.raises(np.exceptions.AxisError):
        gp.cumsum([1], 1)
    for axis in (0,), np.array([0, 1]):
        with pytest.raises(TypeError, match="one axis"):
            gp.cumsum([[1]], axis)
