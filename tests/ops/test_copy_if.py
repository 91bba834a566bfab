import numpy as np
import pytest
from awkward import (
    EDGE_SIZES,
    LAYOUTS,
    MOVABLE,
    NUMERIC,
    arrays,
    assert_same,
    chunk_sizes,
    layouts,
    values,
)
from hypothesis import given
from hypothesis import strategies as st

import pygpuprim as gp
from pygpuprim._ops import copy_if_by_take


def assert_same_rows(actual, expected):
    assert actual.shape == expected.shape
    actual = actual.astype(expected.dtype)
    assert sorted(map(repr, actual.tolist())) == sorted(map(repr, expected.tolist()))


@given(data=st.data(), x=arrays([*NUMERIC, *MOVABLE]), chunk=chunk_sizes)
def test_mask_over_any_leading_axes(backend, data, x, chunk):
    mask = data.draw(arrays(["?"], x.shape[: data.draw(st.integers(0, x.ndim))]))
    expected = x[mask]
    room = np.zeros((len(expected) + data.draw(st.integers(0, 2)), *expected.shape[1:]), x.dtype)
    layout = data.draw(layouts.filter(lambda name: name != "swapped" or x.dtype in NUMERIC))
    out = backend.put(LAYOUTS[layout](room))
    with gp.config(chunk_bytes=chunk):
        assert_same(backend(gp.copy_if, x, mask), expected)
        assert_same(backend(gp.copy_if, x, mask, out=out), expected)
        assert_same_rows(backend(gp.copy_if, x, mask, ordered=False), expected)
    assert_same(backend.get(out)[len(expected) :], room[len(expected) :])


@given(x=arrays(), chunk=chunk_sizes)
def test_predicate_on_any_layout(backend, x, chunk):
    with gp.config(chunk_bytes=chunk):
        assert_same(backend(gp.copy_if, x, gp.gt(0)), x[x > 0])
        assert_same(backend(gp.gt(0), x), np.asarray(x > 0))
        assert_same_rows(backend(gp.copy_if, x, gp.gt(0), ordered=False), x[x > 0])


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8"])
@pytest.mark.parametrize("fraction", [0, 0.01, 0.5, 1])
def test_sizes_around_edges(backend, dtype, fraction):
    cut = int(fraction * 2 ** (8 * np.dtype(dtype).itemsize))
    for size in [*EDGE_SIZES, 1_000_003]:
        x = values(size, dtype, size)
        mask = x < cut
        for cond in gp.lt(cut), mask:
            assert_same(backend(gp.copy_if, x, cond), x[mask])
            assert_same(np.sort(backend(gp.copy_if, x, cond, ordered=False)), np.sort(x[mask]))


@pytest.mark.parametrize("width", [2, 3, 16, 33, 1000, 20_000])
def test_rows(backend, width):
    x = values((200_000 // width, width), "f4")
    mask = x[:, 0] > 0
    assert_same(backend(gp.copy_if, x, mask), x[mask])


@pytest.mark.parametrize("cut", [-9, 0, 13])
def test_large_result_is_an_ordinary_array(backend, cut):
    x = values(12_000_000, "f4")
    result = backend(gp.copy_if, x, gp.gt(cut))
    assert np.array_equal(result, x[x > cut])
    assert result.flags.writeable
    assert result.flags.c_contiguous


def test_any_nonzero_byte_selects(backend):
    mask = np.tile(np.array([2, 0, 255, 128], np.uint8), 50)
    assert_same(backend(gp.copy_if, np.arange(200), mask.view(bool)), np.flatnonzero(mask))


@pytest.mark.parametrize("ordered", [True, False])
def test_short_out(backend, ordered):
    room = backend.put(np.zeros(30_000, "i8"))
    with pytest.raises(ValueError, match="too short"):
        backend(gp.copy_if, np.arange(50_000), gp.gt(0), out=room[:20_000], ordered=ordered)
    assert not backend.get(room)[20_000:].any()


def test_into_its_own_input(backend):
    x = values(100_000, "i4")
    for start in 0, 5:
        own = backend.put(x.copy())
        with gp.config(chunk_bytes=4096):
            kept = gp.copy_if(own, gp.gt(0), out=own[start:], device=backend.device)
        assert_same(backend.get(kept), x[x > 0])
        assert_same(backend.get(own)[start + len(kept) :], x[start + len(kept) :])


def test_bad_conditions():
    x = np.arange(6).reshape(2, 3)
    with pytest.raises(TypeError, match=r"Python function.*gp\.gt\(v\)"):
        gp.copy_if(x, lambda item: item > 0)
    with pytest.raises(TypeError, match=r"write gp\.isnan\("):
        gp.copy_if(x, gp.isnan)
    assert gp.copy_if([], []).size == 0
    with pytest.raises(TypeError, match="dtype int"):
        gp.copy_if(x, [0, 1])
    with pytest.raises(ValueError, match="leading axes"):
        gp.copy_if(x, [True] * 3)
    with pytest.raises(ValueError, match="rows of shape"):
        gp.copy_if(x, [True] * 2, out=np.zeros(6, int))
    with pytest.raises(TypeError, match="complex128"):
        gp.copy_if(x + 0j, gp.gt(0))


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "i8"])
def test_blocks_that_keep_few(backend, dtype):
    x = values(20_011, dtype)
    mask = np.random.default_rng(0).random(len(x)) < np.geomspace(1e-4, 0.1, len(x))
    mask[-1] = True
    assert_same(backend(gp.copy_if, x, mask), x[mask])
    assert_same(backend(gp.flatnonzero, mask), np.flatnonzero(mask))


@pytest.mark.parametrize("share", [0, 0.01, 0.3, 1])
@pytest.mark.parametrize("order", ["C", "F"])
def test_rows_by_their_positions(backend, monkeypatch, share, order):
    monkeypatch.setattr(copy_if_by_take, "_LEAST_BYTES", {np.ndarray: 0, gp.DeviceArray: 0})
    x = values((90, 7, 11), "f4").copy(order)
    for leading in range(4):
        mask = np.asarray(np.random.default_rng(0).random(x.shape[:leading]) < share)
        assert_same(backend(gp.copy_if, x, mask), x[mask])
        out = backend.put(np.zeros((mask.size, *x.shape[leading:]), x.dtype))
        assert_same(backend(gp.copy_if, x, mask, out=out), x[mask])
    numbers = np.arange(len(x))
    swapped = values((90, 70, 20), "f4").copy(order).swapaxes(1, 2)
    assert_same(backend(gp.copy_if, swapped, numbers < 90 * share), swapped[numbers < 90 * share])
    assert_same(backend(gp.copy_if, x, gp.lazy(backend.put(numbers)) > 87), x[88:])
    with pytest.raises(ValueError, match="too short"):
        backend(gp.copy_if, x, numbers > 87, out=backend.put(x[:1].copy()))
