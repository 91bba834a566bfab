import numpy as np
import pytest
from awkward import NUMERIC, arrays, assert_same, chunk_sizes
from hypothesis import given

import pygpuprim as gp
from pygpuprim._ops.group import unique_by_sort


def check(backend, x):
    found, inverse, counts = np.unique(x, return_inverse=True, return_counts=True)
    found = found + 0 if found.dtype.kind == "f" else found
    actual = backend(gp.unique, x, return_inverse=True, return_counts=True)
    for own, wanted in zip(actual, (found, inverse.reshape(x.shape), counts), strict=True):
        assert_same(own, wanted)
    assert_same(backend(gp.unique, x), found)


@given(arrays([*NUMERIC, "M8[s]"]), chunk_sizes)
def test_any_layout(backend, x, chunk):
    with gp.config(chunk_bytes=chunk):
        check(backend, x)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_nans_are_one_item_and_so_are_zeros(backend, dtype):
    x = np.array([-np.nan, -0.0, np.inf, np.nan, 0.0, -np.inf, -0.0], dtype)
    found, counts = backend(gp.unique, x, return_counts=True)
    assert found.tobytes() == np.array([-np.inf, 0.0, np.inf, np.nan], dtype).tobytes()
    assert counts.tolist() == [1, 3, 1, 2]


def test_no_key_is_reserved(backend):
    """The last hashes to 0."""
    check(backend, np.array([0, 2**64 - 1, 1, 2**63, 2**64 - 0x9E3779B97F4A7C15] * 2, "u8"))
    assert backend(gp.unique, np.array([0, 1, 2, 255], "u1").view(bool)).tolist() == [False, True]


@pytest.mark.parametrize("threads", [1, 4])
def test_many_distinct_items(backend, threads):
    with gp.config(threads=threads):
        check(backend, np.random.default_rng(0).integers(-200_000, 200_000, 500_000) << 20)


def test_strings(backend):
    found, inverse = backend(gp.unique, [["b", "a"], ["b", "c"]], return_inverse=True)
    assert (found.tolist(), inverse.tolist()) == (["a", "b", "c"], [[1, 0], [1, 2]])


def test_numpys_function_calls_ours():
    found, counts = np.unique(gp.lazy([5, 1, 3]) // 2, return_counts=True)
    assert (found.tolist(), counts.tolist()) == ([0, 1, 2], [1, 1, 1])
    for options in {"return_index": True}, {"axis": 0}, {"equal_nan": False}:
        with pytest.raises(TypeError, match=next(iter(options))):
            np.unique(gp.lazy([1.0]), **options)


@pytest.mark.parametrize("dtype", ["i2", "u4", ">i8", "f2", "f4", "f8", "M8[s]"])
def test_mostly_distinct(backend, dtype, monkeypatch):
    monkeypatch.setattr(unique_by_sort, "_FEWEST_ITEMS_ON_GPU", 9000)
    native = np.dtype(dtype).newbyteorder("=")
    x = np.frombuffer(np.random.default_rng(0).bytes(9000 * native.itemsize), native).astype(dtype)
    x[:300] = x[300:600]
    if native.kind in "fM":
        x[:4] = [-0.0, -np.nan, 0.0, np.nan] if native.kind == "f" else "NaT"
    x = x.reshape(90, 100).T
    found, _, counts = backend(gp.unique, x, return_inverse=True, return_counts=True)
    sorted_found, sorted_counts = backend(gp.unique, x, return_counts=True)
    assert sorted_found.dtype == found.dtype
    assert sorted_found.tobytes() == found.tobytes()
    assert_same(sorted_counts, counts)
    with np.errstate(invalid="ignore"):
        assert_same(counts, np.unique(x, return_counts=True)[1])


@pytest.mark.parametrize("dtype", ["i1", "u1", ">i2", "u4", "i8", "u8"])
@pytest.mark.parametrize("span", [1, 100])
def test_integers_in_a_small_range_are_counted(dtype, span):
    """Two that the sample misses are far outside it."""
    x = (np.random.default_rng(0).integers(0, span, (90, 200)) + 3).astype(dtype)[::-1].T
    for has_outliers in False, True:
        if has_outliers:
            x[0, 1:3] = np.iinfo(dtype).max, np.iinfo(dtype).min
        assert unique_by_sort.suits_counting(x)
        actual = gp.unique(x, return_counts=True, device="cpu")
        for own, wanted in zip(actual, np.unique(x, return_counts=True), strict=True):
            assert_same(own, wanted.astype(wanted.dtype.newbyteorder("=")))


@pytest.mark.parametrize("tail", [[], [5], [-1], [7, 8, 9] * 200, range(0, 9000, 2)])
def test_keys_that_come_in_order_and_then_do_not(backend, tail):
    x = np.concatenate([np.zeros(600), np.arange(20_000) // 2 * 2, tail]).astype("i4")
    with gp.config(threads=1):
        check(backend, x)
