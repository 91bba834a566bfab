"""var, std and stats."""

import functools
import pickle
import tracemalloc

import numpy as np
import pytest
from awkward import FLOATS, arrays, assert_same, axes_of, chunk_sizes, selections, values
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import assert_as_promised, expected

import pygpuprim as gp

pytestmark = pytest.mark.filterwarnings("ignore:Mean of empty", "ignore:Degrees of freedom")


def check(stats, x, axis, mask=True):
    count = np.broadcast_to(mask, x.shape).sum(axis)
    assert_same(stats.count, count)
    for op, result in {
        "sum": stats.sum,
        "mean": stats.mean,
        "var": stats.var(),
        "std": stats.std(),
    }.items():
        assert_as_promised(op, result, expected(op, x, axis, mask))
    for op in "min", "max":
        if count.all() and x.size:
            assert_as_promised(op, getattr(stats, op), expected(op, x, axis, mask))
        elif x.dtype.kind == "f":
            assert np.isnan(getattr(stats, op))[count == 0].all()
        elif count.size:
            with pytest.raises(ValueError, match="count is 0"):
                getattr(stats, op)


@settings(max_examples=60)
@given(data=st.data(), x=arrays(), chunk=chunk_sizes)
def test_any_layout_axes_and_selection(backend, data, x, chunk):
    axis, (where, mask) = data.draw(axes_of(x)), data.draw(selections(x))
    with gp.config(chunk_bytes=chunk):
        check(backend(gp.stats, x, axis, where=backend.put(where)), x, axis, mask)


@pytest.mark.parametrize(
    ("dtype", "exponents", "passes"), [("i4", 0, 1), ("f4", 35, 2), ("f8", 30, 2), ("f8", 150, 3)]
)
def test_many_outputs(backend, dtype, exponents, passes):
    """Their sums need two doubles, a few, or a superaccumulator; and are still exact in a merge."""
    rng, shape = np.random.default_rng(0), (130, 14, 131)
    x = (values(shape, dtype) * 10.0 ** rng.uniform(-exponents, exponents, shape)).astype(dtype)
    mask = values(shape[1:], "?", 1) | values(shape[1:], "?", 2)
    mask[:, 7] = x.dtype.kind != "f"
    x[0, 0], x[1] = np.inf if exponents else 0, 1
    for own in x, np.asfortranarray(x):
        stats = backend(gp.stats, own, 1, where=backend.put(mask))
        assert gp.last_run().bytes_in <= passes * (x.nbytes + x.size)
        assert_same(stats.sum, gp.sum(x, 1, where=mask, device="cpu"))
        assert_same(stats.count, np.broadcast_to(mask, shape).sum(1))
        assert_same(stats.max[:, :7], x.max(1, where=mask, initial=x.min())[:, :7])
        assert exponents == 0 or np.isnan(stats.min[:, 7]).all()
        assert_as_promised("var", stats.var()[2:], gp.var(x, 1, where=mask, device="cpu")[2:])
    others = gp.stats(-x[:, 1:], 1, where=mask[1:], device="cpu")
    left = pickle.loads(pickle.dumps(stats)).merge(others).sum
    assert_same(left[1:], np.where(mask[0], x[1:, 0], 0).astype(left.dtype))


@pytest.mark.parametrize(("dtype", "exponents"), [("f4", 35), ("f8", 30), ("f8", 307)])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [((40, 4133), (0,)), ((4133, 40), (1,)), ((6, 67, 7, 67), (0, 2)), ((40, 35, 40, 3), (0, 2))],
)
def test_spread_sums_of_many_outputs_are_held_exactly(backend, dtype, exponents, shape, axes):
    """Taking away all the items but one must leave that one."""
    rng = np.random.default_rng(0)
    whole = rng.uniform(-9, 9, shape) * 10.0 ** rng.uniform(-exponents, exponents, shape)
    whole = whole.astype(dtype)
    first = tuple(0 if axis in axes else slice(None) for axis in range(len(shape)))
    for view in np.s_[...], np.s_[..., 1:]:
        x = whole[view]
        others = -x
        others[first] = 0
        stats = gp.stats(backend.put(whole)[view], axes, device=backend.device)
        assert_same(stats.merge(gp.stats(others, axes, device="cpu")).sum, x[first])


@pytest.mark.parametrize("order", ["random", "sorted", "outlier first"])
def test_variance_far_from_zero(backend, order):
    x = 1e9 + values((60_000, 2), "f8") / 3
    if order == "sorted":
        x.sort(0)
    x[0] += 1e4 * (order == "outlier first")
    wanted, of_all = expected("var", x, 0), expected("var", x)
    for chunk in None, 20_000:
        with gp.config(chunk_bytes=chunk):
            np.testing.assert_allclose(backend(gp.var, x, 0), wanted, 1e-13)
            np.testing.assert_allclose(backend(gp.stats, x.T.copy(), 1).var(), wanted, 1e-13)
            np.testing.assert_allclose(backend(gp.var, x), of_all, 1e-13)
    assert backend(gp.std, np.array([1e9 + 1, 1e9 + 2, 1e9 + 3]), ddof=1) == 1


@pytest.mark.parametrize("constant", [0.1, np.float32(1e-3), 1.7e308, 5e-324, 2**62 + 12345])
def test_constant_data_has_no_variance(backend, constant):
    x = np.full((30_001, 3), constant)
    with gp.config(chunk_bytes=50_000):
        assert not any(backend(gp.var, x, axis).any() for axis in (None, 0, 1))


def test_variance_that_is_not_finite(backend):
    x = np.tile([[1e200, np.inf, np.nan, np.inf], [-1e200, 1, 1, np.inf]], (3000, 1))
    assert_same(backend(gp.var, x, 0), np.array([np.inf, np.nan, np.nan, np.nan]))


def test_variance_repeats(backend):
    x = backend.put(values((200_000, 3), "f8"))
    with gp.config(chunk_bytes=100_000, threads=4):
        assert len({backend(gp.var, x, 0).tobytes() for _ in range(10)}) == 1


def test_one_pass_over_a_table_with_holes(backend):
    x = values((20_000, 7), "f4")
    x[x > 5], x[:, 3] = np.nan, np.nan
    stats = backend(gp.stats, x, 0, where=gp.notnan())
    assert gp.last_run().bytes_in == x.nbytes
    check(stats, x, 0, x == x)


@pytest.mark.parametrize("dtype", [*FLOATS, "i8"])
def test_merging_loses_nothing(backend, dtype):
    bits = values((300, 4), f"u{np.dtype(dtype).itemsize}").view(dtype)
    large = np.where(np.isfinite(bits), bits, 1).astype(dtype)
    x = np.concatenate([large, values((3, 4), dtype), -large])
    pieces = [backend(gp.stats, piece, 0) for piece in np.split(x, [0, 1, 2, 3, 150, 301, 500])]
    for ordered in pieces, pieces[::-1]:
        merged = functools.reduce(gp.Stats.merge, pickle.loads(pickle.dumps(ordered)))
        assert merged.count.tolist() == [len(x)] * 4
        for op in "sum", "mean", "min", "max":
            assert_as_promised(op, getattr(merged, op), expected(op, x, 0))


def test_merged_variance():
    x = 1e9 + np.sort(values(3000, "f8"))
    pieces = [gp.stats(piece) for piece in np.array_split(x, 500)]
    merged = functools.reduce(gp.Stats.merge, pieces)
    np.testing.assert_allclose(merged.var(), expected("var", x), 1e-13)
    assert pieces[0].count == 6


def test_merge_refuses_what_does_not_match():
    stats = gp.stats(np.ones((2, 3)), 0)
    with pytest.raises(ValueError, match="shapes"):
        stats.merge(gp.stats(np.ones((2, 3)), 1))
    with pytest.raises(TypeError, match="float32"):
        stats.merge(gp.stats(np.ones((2, 3), "f4"), 0))
    with pytest.raises(TypeError, match="ndarray"):
        stats.merge(np.ones(3))


def test_the_first_pickle_format_opens():
    words = np.array([3, 0, 0, 0, 0, 0, 0, 1, 1, 1], "<f8")  # of the items 1 and 2
    words.view("<i8")[4:7] = 2, -0x3FF0_0000_0000_0000, 0x4000_0000_0000_0000
    half = np.zeros(68, "<i8")
    half[1073 // 32] = 1 << 1073 % 32
    stats = gp.Stats.__new__(gp.Stats)
    stats.__setstate__((1, "float64", (), words.tobytes(), {0: half.tobytes()}))
    assert (stats.count, stats.sum, stats.min, stats.max, stats.var()) == (2, 3.5, 1, 2, 0.25)
    with pytest.raises(ValueError, match="format 3"):
        stats.__setstate__((3,))
    with pytest.raises(ValueError, match="damaged"):
        stats.__setstate__((1, "float64", (), words.tobytes(), {1: half.tobytes()}))


def test_tables():
    stats = gp.stats(np.arange(2000).reshape(2, -1), 0, where=gp.gt(1000))
    lines = [line.split() for line in repr(stats).splitlines()]
    assert lines[:3] == [
        ["count", "sum", "mean", "std", "min", "max"],
        ["0", "0", "0", "nan", "nan", "nan", "nan"],
        ["1", "1", "1001", "1001", "0", "1001", "1001"],
    ]
    assert (len(lines), lines[11][0], lines[-2][0]) == (23, "...", "999")
    assert lines[-1] == ["std", "has", "ddof=0"]
    assert "<tr><th>all</th><td>2</td><td>4</td>" in gp.stats([1.5, 2.5])._repr_html_()


def test_ddof_must_be_a_number():
    for call in functools.partial(gp.var, [1]), gp.stats([1]).std:
        with pytest.raises(TypeError, match="ddof"):
            call(ddof="1")
        with pytest.raises(ValueError, match="ddof"):
            call(ddof=np.nan)


@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "f2", "f4", ">f8"])
@pytest.mark.parametrize(
    ("shape", "axis"), [((2, 4101), 0), ((4101, 10), 1), ((3, 65, 3, 65), (0, 2))]
)
def test_many_short_lines_give_the_same_bits_once_saved(dtype, shape, axis):
    x = values(shape, dtype)
    if x.dtype.kind == "f":
        x.flat[[3, 50, 51, 4150]] = np.nan, np.inf, -0.0, -np.inf
    wanted = gp.stats(x, axis, where=np.ones(shape, bool), device="cpu")
    stats = gp.stats(x, axis, device="cpu")
    assert gp.last_run().bytes_in == x.nbytes
    x[...] = 0
    saved = pickle.loads(pickle.dumps(stats))
    for name, own in stats.to_dict(ddof=1).items():
        assert own.tobytes() == saved.to_dict(ddof=1)[name].tobytes()
        assert_as_promised(name, own, wanted.to_dict(ddof=1)[name])
    assert repr(stats) == repr(saved)
    assert_same(stats.merge(stats).sum, wanted.merge(wanted).sum)


def test_many_short_lines_take_no_more_memory_than_their_items():
    x = values((2, 100_000), "f4")
    tracemalloc.start()
    try:
        stats = gp.stats(x, 0, device="cpu")
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert x.nbytes <= held < 1.1 * x.nbytes
    assert "_handle" not in vars(stats._state)  # the core's memory is not traced
