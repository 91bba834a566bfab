"""Sorts, selections and gathers give for a container what they give for a clean copy."""

import numpy as np
import pytest
from awkward import assert_same, axes_of, values
from containers import containers, library
from hypothesis import given, settings
from hypothesis import strategies as st
from ordered import best_k, quietly, scaled_down

import pygpuprim as gp

some = settings(max_examples=settings().max_examples // 2)
scales = st.sampled_from([None, 4, 200])


@some
@given(containers(), scales, st.data())
def test_selections_skip_nulls(backend, held, scale, data):
    x, axis = held.items, data.draw(axes_of(held.items, tuples=False))
    k = min(x.size if axis is None else x.shape[axis], data.draw(st.integers(1, 4)))
    with quietly():
        expected = gp.median(x, axis, where=held.valid, device="cpu")
    best = best_k(x, k, axis, True, held.valid)
    with quietly(), scaled_down(scale):
        assert_same(backend(gp.median, held.container, axis), expected)
        assert_same(backend(gp.flatnonzero, held.container), np.flatnonzero(x))
        if best is None:
            with pytest.raises(ValueError, match="fewer items"):
                backend(gp.top_k, held.container, k, axis)
            return
        for own, wanted in zip(backend(gp.top_k, held.container, k, axis), best, strict=True):
            assert_same(own, wanted)


@some
@given(containers(null_shares=(0, 0, 0.1)), scales, st.data())
def test_sorts_and_take_refuse_just_the_nulls_that_they_reach(backend, held, scale, data):
    x, axis = held.items, data.draw(axes_of(held.items, tuples=False))
    length = x.size if axis is None else x.shape[axis]
    indices = np.array(
        data.draw(st.lists(st.integers(-length, length - 1), max_size=9)) if length else [], int
    )
    cases = [
        (gp.take, (indices, axis), np.take(x, indices, axis), np.take(held.valid, indices, axis)),
        (gp.sort, (axis,), np.sort(x, axis), held.valid),
        (gp.argsort, (axis,), np.argsort(x, axis, "stable"), held.valid),
    ]
    with scaled_down(scale):
        for call, arguments, expected, valid in cases:
            if valid.all():
                assert_same(backend(call, held.container, *arguments), expected)
            else:
                with pytest.raises(TypeError, match="fill_null"):
                    backend(call, held.container, *arguments)


def test_a_file_is_read_in_batches(device, tmp_path):
    x = values((40_000, 6), "f4")
    with library("h5py").File(tmp_path / "x.h5", "w") as file, scaled_down(4096):
        stored, out = (
            file.create_dataset("x", data=x, chunks=(999, 4)),
            file.create_dataset("y", x.shape, "f4"),
        )
        for axis in None, 0:
            assert_same(
                gp.quantile(stored, [0.1, 0.5], axis, device=device),
                np.quantile(x, [0.1, 0.5], axis),
            )
            assert gp.last_run().bytes_in == 2 * x.nbytes
            assert_same(
                gp.top_k(stored, 3, axis, device=device)[1], best_k(x, 3, axis, True, x == x)[1]
            )
            assert gp.last_run().bytes_in == x.nbytes
        gp.sort(stored, 0, out=out, device=device)
        assert_same(out[...], np.sort(x, 0))


def test_frames_and_dates(device):
    pd = library("pandas")
    frame = pd.DataFrame(
        {"n": pd.array([5, None, 2, 2**40], "Int64"), "x": np.float32([1, 2, 4, 8])}
    )
    assert gp.quantile(frame, [0, 0.5], 0, device=device).tolist() == [[2, 1], [5, 3]]
    days = pd.Series(pd.to_datetime(["2026-01-05", None, "2026-01-01"])).dt.tz_localize("CET")
    utc = days.dt.tz_convert(None).to_numpy()
    assert gp.nanmedian(days, device=device) == np.datetime64("2026-01-02T23")
    assert_same(gp.sort(days, device=device), np.sort(utc))
    assert_same(gp.top_k(days, 1, largest=False, device=device)[0], utc[2:])
    assert_same(gp.take(days, [2], device=device), utc[2:])
    dates = library("pyarrow").array([3, None, 1, 2], "date32")
    assert gp.median(dates, device=device) == np.datetime64(2, "D")
    with pytest.raises(ValueError, match="labels differ"):
        gp.median(frame.x, where=(frame.x > 1).iloc[::-1], device=device)
