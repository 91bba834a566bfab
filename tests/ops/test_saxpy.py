import numpy as np
import pytest
from awkward import (
    EDGE_SIZES,
    FLOATS,
    LAYOUTS,
    NUMERIC,
    arrays,
    assert_same,
    chunk_sizes,
    layouts,
    shapes,
    values,
)
from hypothesis import given
from hypothesis import strategies as st

import pygpuprim as gp


def reference(a, x, y):
    dtype = np.result_type((a * np.ones(1, x.dtype)).dtype, y.dtype)
    with np.errstate(all="ignore"):
        return np.asarray(dtype.type(a) * x.astype(dtype) + y.astype(dtype))


@given(data=st.data(), shape=shapes, a=st.sampled_from([True, 3, -1.7]), chunk=chunk_sizes)
def test_any_layout(backend, data, shape, a, chunk):
    x, y = data.draw(arrays(shape=shape)), data.draw(arrays(shape=shape))
    expected = reference(a, x, y)
    out = backend.put(LAYOUTS[data.draw(layouts)](np.zeros_like(expected)))
    with gp.config(chunk_bytes=chunk):
        assert_same(backend(gp.saxpy, a, x, y), expected)
        assert_same(backend(gp.saxpy, a, x, y, out=out), expected)


@pytest.mark.parametrize("x_dtype", NUMERIC)
def test_every_pair_of_dtypes(backend, x_dtype):
    for y_dtype in NUMERIC:
        x, y = values(131, x_dtype), values(131, y_dtype, 1)
        for a in True, 7, 0.3:
            assert_same(backend(gp.saxpy, a, x, y), reference(a, x, y))


@pytest.mark.parametrize("dtype", ["u1", "i2", *FLOATS])
def test_sizes_around_edges_are_not_fused(backend, dtype):
    a = 0.1 if dtype in FLOATS else 3
    for size in [*EDGE_SIZES, 3_000_001]:
        x, y = values(size, dtype), values(size, dtype, 1)
        assert_same(backend(gp.saxpy, a, x, y), a * x + y)


@pytest.mark.parametrize("a", [1.0, 0.3, -3e-5, 700.0])
def test_every_half(backend, a):
    x = np.arange(2**16, dtype="u2").view("f2")
    for y in np.zeros_like(x), np.random.default_rng(0).permutation(x):
        assert_same(backend(gp.saxpy, a, x, y), reference(a, x, y))


def test_subnormals_survive(backend):
    x = np.full(100, 1e-40, "f4")
    assert_same(backend(gp.saxpy, 0.5, x, x), 0.5 * x + x)


def test_in_place_and_overlapping(backend):
    y = backend.put(np.ones(10**6, "f4"))
    assert gp.saxpy(2, y, y, out=y, device=backend.device) is y
    gp.saxpy(2, y[:-1], y[1:], out=y[1:], device=backend.device)
    assert_same(backend.get(y), np.array([3] + [9] * (10**6 - 1), "f4"))


def test_mixed_orders(backend):
    c = values((700, 900), "f8")
    assert_same(backend(gp.saxpy, 2, c, np.asfortranarray(c)), 3 * c)


def test_fortran_inputs_give_a_fortran_result():
    f = np.asfortranarray(values((5, 7), "f8"))
    assert gp.saxpy(2, f, f).flags.f_contiguous


def test_a_promotes_as_a_python_scalar():
    x = np.ones(3, "f4")
    assert_same(gp.saxpy(np.float64(0.1), x, x), 0.1 * x + x)
    assert_same(gp.saxpy(np.array(2), x, x), 2 * x + x)
    with pytest.raises(OverflowError, match="uint8"):
        gp.saxpy(-1, np.ones(3, "u1"), np.ones(3, "u1"))
    for a in 1j, "2", [2], None:
        with pytest.raises(TypeError, match="real number"):
            gp.saxpy(a, x, x)
