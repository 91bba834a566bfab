import warnings

import numpy as np
import pytest
from awkward import FLOATS, arrays, assert_same, axes_of, chunk_sizes, selections, values
from hypothesis import given
from hypothesis import strategies as st

import pygpuprim as gp

NAMES = ["nansum", "nanmean", "nanmin", "nanmax", "nanvar", "nanstd"]


def with_warnings(function, *args, **options):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        return function(*args, **options), [str(own.message).rstrip(".") for own in seen]


@given(data=st.data(), name=st.sampled_from(NAMES), chunk=chunk_sizes, keepdims=st.booleans())
def test_against_numpy(backend, data, name, chunk, keepdims):
    x = data.draw(arrays(FLOATS).filter(lambda own: own.size and own.flags.writeable))
    x[...] = np.round(x)
    x[values(x.shape, "f4", 3) > data.draw(st.sampled_from([-9, -3, 0, 9]))] = np.nan
    where, mask = data.draw(selections(x))
    axis = data.draw(axes_of(x))
    options = {"ddof": data.draw(st.integers(0, 3))} if name in ("nanvar", "nanstd") else {}
    options["keepdims"] = keepdims
    expected, warned = with_warnings(
        getattr(np, name), np.where(mask, x, np.nan).astype("f8"), axis, **options
    )
    with gp.config(chunk_bytes=chunk):
        actual, ours = with_warnings(backend, getattr(gp, name), x, axis, where=where, **options)
    assert (actual.shape, actual.dtype) == (expected.shape, x.dtype.newbyteorder("="))
    np.testing.assert_allclose(
        actual,
        expected,
        np.finfo(x.dtype).eps * 300 if name in ("nanvar", "nanstd") else np.finfo(x.dtype).eps,
        1e-7,
    )
    assert ours == warned or (backend.name == "resident" and not ours)


@pytest.mark.parametrize("name", NAMES)
def test_integers_have_no_nan(backend, name):
    x = values((9, 4), "i2")
    assert_same(backend(getattr(gp, name), x, 0), backend(getattr(gp, name[3:]), x, 0))


def test_the_sum_is_exact(backend):
    assert backend(gp.nansum, np.array([1e100, np.nan, 1, -1e100])) == 1
    assert np.isnan(backend(gp.nansum, np.array([np.inf, -np.inf])))


def test_initial_and_empty_arrays(backend):
    x = np.array([[np.nan, 1], [np.nan, 5]])
    assert backend(gp.nanmax, x, 0, initial=2).tolist() == [2, 5]
    assert backend(gp.nanmin, x, initial=np.nan) == 1
    assert backend(gp.nansum, x[:0]) == 0
    with pytest.raises(ValueError, match="empty array"):
        backend(gp.nanmin, x[:0])
    with pytest.warns(RuntimeWarning, match="All-NaN") as seen:
        assert np.isnan(gp.nanmax(backend.put(x[:, 0]), device=backend.device))
    assert seen[0].filename == __file__


def test_numpys_functions_call_ours(backend):
    e = np.sqrt(gp.lazy(backend.put(np.array([4.0, -1, 16]))))
    assert [getattr(np, name)(e) for name in NAMES] == [6, 3, 2, 4, 1, 1]
