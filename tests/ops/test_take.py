import numpy as np
import pytest
from awkward import (
    INTEGERS,
    LAYOUTS,
    MOVABLE,
    NUMERIC,
    arrays,
    assert_same,
    axes_of,
    chunk_sizes,
    layouts,
    values,
)
from hypothesis import assume, given
from hypothesis import strategies as st

import pygpuprim as gp


@given(arrays([*NUMERIC, *MOVABLE]), chunk_sizes, st.data())
def test_take(backend, x, chunk_bytes, data):
    axis = data.draw(axes_of(x, tuples=False))
    length, dtype = x.size if axis is None else x.shape[axis], data.draw(st.sampled_from(INTEGERS))
    shape = data.draw(st.sampled_from([(), (0,), (1,), (37,), (3, 4)] if length else [(0,)]))
    bound = min(length, 127) if dtype[1] == "1" else length
    indices = np.random.default_rng(0).integers(
        -bound * (dtype[0] == "i"), bound or 1, shape, dtype
    )
    indices = LAYOUTS[data.draw(layouts)](np.asarray(indices))
    expected = np.take(x, indices.astype(int), axis)
    assume(expected.size < 50_000)
    with gp.config(chunk_bytes=chunk_bytes):
        actual = backend(
            gp.take,
            x,
            data.draw(st.sampled_from([indices, indices.tolist()])) if indices.size else indices,
            axis,
        )
    assert_same(np.asarray(actual), np.asarray(expected))


@given(layouts, st.booleans())
def test_out_and_expressions(backend, layout, is_derived):
    x, indices = values((40, 6), "f4"), np.arange(50) * 7 % 40
    own, expected = backend.put(x.copy()), (x * x[0] if is_derived else x)[indices]
    out = LAYOUTS[layout](np.zeros_like(expected))
    source = gp.lazy(own) * x[0] if is_derived else own
    assert backend(gp.take, source, gp.lazy(backend.put(indices)) - 40, 0, out=out) is out
    assert_same(out, expected)
    assert_same(backend(gp.take, own, indices[:40], 0, out=own), x[indices[:40]])


@pytest.mark.parametrize("index", [5, -6, 2**40, np.uint64(2**64 - 1)])
def test_an_index_out_of_range(backend, index):
    out = np.zeros(2)
    with pytest.raises(IndexError, match=f"index {index} is out of bounds for axis 0 with size 5"):
        backend(gp.take, np.ones(5), np.array([type(index)(1), index]), 0, out=out)
    assert not out.any()
    assert backend(gp.take, np.arange(5), [-5, 4]).tolist() == [0, 4]


def test_swapped_indices_are_checked_by_their_values(device):
    with pytest.raises(IndexError, match="index 256 is out of bounds"):
        gp.take(np.ones(5), np.array([256], ">i2"), device=device)


def test_bad_indices(device):
    for indices, words in (
        ([1.0], "integers"),
        ([True], "copy_if"),
        (np.ma.array([0], mask=True), "fill_null"),
    ):
        with pytest.raises(TypeError, match=words):
            gp.take([1, 2], indices, device=device)
    with pytest.raises(IndexError, match="size 0"):
        gp.take([], [0], device=device)


def test_only_the_rows_of_a_file_are_read(device):
    x, read = values((5000, 700), "f8"), []

    class File:
        shape, dtype = x.shape, x.dtype

        def __getitem__(self, key):
            read.append(x[key].size)
            return x[key]

    rows = [4000, 3, 4, 4000, -1]
    assert_same(gp.take(File(), rows, 0, device=device), x[rows])
    assert sorted(read) == [700, 700, 1400]


@given(arrays(), chunk_sizes)
def test_flatnonzero(backend, x, chunk_bytes):
    with gp.config(chunk_bytes=chunk_bytes):
        assert_same(backend(gp.flatnonzero, x), np.flatnonzero(x))
        assert_same(backend(gp.flatnonzero, gp.lazy(backend.put(x)) > 0), np.flatnonzero(x > 0))


@pytest.mark.gpu
def test_indexing_a_device_array():
    x, rows, mask = values((5, 6, 7), "i2"), np.array([[4, 0], [-1, 2]]), values(6, "?")
    on_gpu = gp.to_device(x)
    keys = np.s_[
        rows,
        [1, 1],
        [],
        (rows, ...),
        (slice(1, 4), rows),
        (..., [6, 0]),
        (None, ..., rows, slice(2)),
    ]
    for key in *keys, np.s_[:, mask], np.s_[[3], ::2]:
        assert_same(on_gpu[key].to_numpy(), x[key])
    assert_same(on_gpu[gp.to_device(rows)].to_numpy(), x[rows])
    assert_same(on_gpu[np.argsort(on_gpu[:, 0, 0])].to_numpy(), x[np.argsort(x[:, 0, 0])])
    assert_same(np.take(on_gpu, np.flatnonzero(on_gpu > 0)).to_numpy(), x[x > 0])
    for key in [5], [0.5], (rows, rows), (0, rows), (slice(None), mask[1:]):
        with pytest.raises(IndexError):
            on_gpu[key]


@pytest.mark.parametrize("dtype", ["u1", "i2", "f8", "S3", "S12", "S24", "S40"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_blocks_of_offsets(backend, dtype, order):
    for shape in (700, 3, 2), (2, 1100, 3), (3, 5, 290):
        x = np.arange(np.prod(shape)).reshape(shape).astype(dtype, order=order)
        for axis, length in enumerate(shape):
            indices = np.random.default_rng(0).integers(-length, length, length + 1)
            with gp.config(chunk_bytes=1 << 16):
                assert_same(backend(gp.take, x, indices, axis), np.take(x, indices, axis))


@pytest.mark.parametrize("dtype", ["u1", "f4", "c16"])
@pytest.mark.parametrize("step", [2, -1, 3])
def test_rows_with_a_step(backend, dtype, step):
    x = np.arange(7 * 3000).reshape(7, -1).astype(dtype)[:, ::step]
    with gp.config(chunk_bytes=4096):
        assert_same(backend(gp.take, x, [6, 0, 6, 2], 0), x[[6, 0, 6, 2]])


@pytest.mark.parametrize("dtype", ["u1", "i4", "c16"])
@pytest.mark.parametrize("cut", [slice(1, -1), slice(None, None, -2)])
def test_rows_of_several_lines(backend, dtype, cut):
    x, rows = values((5, 3, 11, 205), dtype)[:, :, 1:, cut], [4, 0, 4, 2]
    for chunk_bytes in None, 3000:
        with gp.config(chunk_bytes=chunk_bytes):
            for axis in 0, 1:
                picked = np.array(rows) % x.shape[axis]
                assert_same(backend(gp.take, x, picked, axis), np.take(x, picked, axis))


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "c16"])
def test_many_single_items(backend, dtype):
    x, indices = values((3, 1400), dtype)[:, ::-2], np.arange(900) * 11 % 700
    for own in indices, np.append(indices, -700), indices.astype(">i2"):
        assert_same(backend(gp.take, x, own, 1), x[:, own])


@pytest.mark.parametrize("dtype", ["u1", "f4", "S3"])
@pytest.mark.parametrize("chunk_bytes", [None, 40_000])
def test_rows_that_are_permuted_arrays(backend, dtype, chunk_bytes):
    x = values((5, 3, 71, 67), dtype)
    for own in x.transpose(0, 3, 2, 1), x.T[:, ::-1].transpose(3, 1, 0, 2), np.asfortranarray(x):
        with gp.config(chunk_bytes=chunk_bytes):
            assert_same(backend(gp.take, own, [4, 0, 4], 0), own[[4, 0, 4]])
