import itertools

import numpy as np
import pytest
from awkward import LAYOUTS, MOVABLE, arrays, assert_same, chunk_sizes, layouts, values
from hypothesis import given
from hypothesis import strategies as st

import pygpuprim as gp

SIZED = ["u1", "i2", "f4", "i8", "c16"]


@given(data=st.data(), x=arrays([*SIZED, *MOVABLE, "?"]), chunk=chunk_sizes)
def test_any_layout_and_axes(backend, data, x, chunk):
    axes = data.draw(st.none() | st.permutations(range(x.ndim)))
    expected = np.transpose(x, axes)
    layout = data.draw(layouts.filter(lambda name: name != "swapped" or x.dtype.kind in "iu"))
    out = backend.put(LAYOUTS[layout](np.zeros(expected.shape, x.dtype)))
    with gp.config(chunk_bytes=chunk):
        result = backend(gp.transpose, x, axes)
        assert_same(backend(gp.transpose, x, axes, out=out), expected)
    assert_same(result, expected)
    assert result.flags.c_contiguous


@pytest.mark.parametrize("dtype", SIZED)
def test_sizes_around_tile_edges(backend, dtype):
    for shape in itertools.product([17, 33, 64, 132, 257, 516], repeat=2):
        x = values(shape, dtype)
        assert_same(backend(gp.transpose, x), x.T)


@pytest.mark.parametrize("dtype", SIZED)
def test_narrow(backend, dtype):
    for shape in itertools.product([9001, 9004], [2, 3, 4, 7, 16, 31, 32, 64]):
        x = values(shape, dtype)
        assert_same(backend(gp.transpose, x), x.T)
        assert_same(backend(gp.transpose, x.T.copy()), x)
        assert_same(backend(gp.transpose, x[:, 1:]), x[:, 1:].T)


@pytest.mark.parametrize("dtype", SIZED)
def test_batches_of_planes(backend, dtype):
    x = values((3, 68, 5, 40), dtype)
    for axes in itertools.permutations(range(4)):
        assert_same(backend(gp.transpose, x, axes), x.transpose(axes))


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((2500, 2051), "f4"), ((4100, 4224), "u1"), ((2_000_001, 3), "i4"), ((1024, 2048), "f8")],
)
def test_larger_than_the_caches(backend, shape, dtype):
    x = values(shape, dtype)
    assert np.array_equal(backend(gp.transpose, x), x.T)


def test_onto_itself(backend):
    x = values((300, 300), "f4")
    square = backend.put(x.copy())
    assert gp.transpose(square, out=square, device=backend.device) is square
    assert_same(backend.get(square), x.T)


def test_item_larger_than_a_chunk(backend):
    x = values((3, 2), "S1001")
    with gp.config(chunk_bytes=256):
        assert_same(backend(gp.transpose, x), x.T)


def test_bad_axes():
    x = np.zeros((2, 3))
    with pytest.raises(ValueError, match="each of"):
        gp.transpose(x, (0,))
    with pytest.raises(ValueError, match="repeated"):
        gp.transpose(x, (1, -1))
    with pytest.raises(np.exceptions.AxisError):
        gp.transpose(x, (0, 2))
    with pytest.raises(TypeError, match="integer"):
        gp.transpose(x, (0, 1.0))


@pytest.mark.parametrize("dtype", SIZED)
@pytest.mark.parametrize("shape", [(1201, 3, 5), (3, 301, 2, 4), (3, 2, 4, 3, 5, 2)])
def test_short_axes(backend, dtype, shape):
    x = values(shape, dtype)
    for order in list(itertools.permutations(range(x.ndim)))[:: 1 + x.ndim**3 // 7]:
        for own in x, np.asfortranarray(x), x[::-1, 1:]:
            assert_same(backend(gp.transpose, own, order), own.transpose(order))


def test_short_runs_of_every_length(backend):
    for length in range(2, 67):
        x = values((11, 60, length + 1), "u1")[..., 1:]
        assert_same(backend(gp.transpose, x, (1, 0, 2)), x.transpose(1, 0, 2))


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "S3"])
def test_tiles_that_cut_an_axis_on_each_side(backend, dtype):
    x = values((2, 139, 151, 3), dtype)
    for order in (2, 1, 0, 3), (3, 2, 1, 0), (1, 3, 2, 0):
        expected = x.transpose(order)
        assert_same(backend(gp.transpose, x, order), expected)
        out = backend.put(np.zeros((*expected.shape[:3], 9), dtype))[..., : expected.shape[3]]
        assert_same(backend(gp.transpose, x, order, out=out), expected)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_every_other_item(backend, dtype):
    for shape in (16, 131), (67, 515), (300, 1201):
        x = values(shape, dtype)[:, ::2]
        assert_same(backend(gp.transpose, x), x.T)
