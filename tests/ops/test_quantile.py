import math

import numpy as np
import pytest
from awkward import assert_same, axes_of, values
from hypothesis import given
from hypothesis import strategies as st
from ordered import PATTERNS, hard_arrays, patterned, quietly, scaled_down, scales, wheres

import pygpuprim as gp
from pygpuprim._ops.order import selection

METHODS = ["linear", "lower", "higher", "nearest", "midpoint"]
# Earlier ones rounded a Python scalar q to the data's dtype, or never kept float32.
HAS_WEAK_Q = np.lib.NumpyVersion(np.__version__) >= "2.4.0"
shares = st.one_of(
    st.sampled_from([0, 1, 0.0, 0.5, 0.3, 0.999, 1.0] if HAS_WEAK_Q else [0, 1]),
    st.lists(st.floats(0, 1), min_size=1, max_size=4),
    st.just(np.linspace(0, 1, 41)[::-1]),
)


def numpys(function, x, axis, mask, skips_nan):
    """Line by line, of the items that are selected. None if there is no NaN for an empty one."""
    x = x.astype(x.dtype.newbyteorder("="))
    axes = range(x.ndim) if axis is None else np.atleast_1d(axis).astype(int) % x.ndim
    ends, like = range(x.ndim - len(axes), x.ndim), np.asarray(function(np.zeros(2, x.dtype)))
    x, mask = (
        np.moveaxis(own, list(axes), list(ends))
        for own in (x, mask & (x == x) if skips_nan else mask)
    )
    result = np.empty(like.shape + x.shape[: ends.start], like.dtype)
    for index in np.ndindex(x.shape[: ends.start]):
        line = x[(*index, ...)][mask[(*index, ...)]]
        if not line.size and like.dtype.kind not in "fmM":
            return None
        result[(..., *index)] = (
            function(line + 0 if x.dtype.kind == "f" else line)
            if line.size
            else "nat"
            if like.dtype.kind != "f"
            else np.nan
        )
    return result[()]


def check(backend, ours, function, x, data):
    axis, (where, mask) = data.draw(axes_of(x)), data.draw(wheres(x))
    if axis is not None and x.size > 700 * math.prod(np.take(x.shape, np.array(axis, int)).flat):
        axis = None  # the reference takes too long over so many lines
    skips_nan = data.draw(st.booleans())
    ours = getattr(gp, "nan" * skips_nan + ours[0]), *ours[1:]
    with quietly():
        expected = numpys(function, x, axis, mask, skips_nan)
        with scaled_down(data.draw(scales)):
            options = {"axis": axis, "where": backend.put(where), **ours[2]}
            if expected is None:
                with pytest.raises(ValueError, match="no NaN"):
                    backend(ours[0], x, *ours[1], **options)
            else:
                assert_same(backend(ours[0], x, *ours[1], **options), expected)


@given(hard_arrays(), st.data())
def test_median(backend, x, data):
    function = (lambda line: np.quantile(line, 0.5)) if x.dtype.kind == "M" else np.median
    check(backend, ("median", (), {}), function, x, data)


@given(hard_arrays(), shares, st.sampled_from(METHODS), st.data())
def test_quantile(backend, x, q, method, data):
    method = "nearest" if x.dtype == bool else method
    function = lambda line: np.quantile(line, q, method=method)  # noqa: E731
    check(backend, ("quantile", (q,), {"method": method}), function, x, data)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("dtype", ["f4", "i8", "u1"])
def test_one_pass_on_any_pattern(backend, pattern, dtype):
    x = patterned(300_000, dtype, pattern)
    with scaled_down(1 << 20), quietly():
        for q in [0.5], [0, 0.01, 0.25, 0.5, 0.75, 1]:
            assert_same(backend(gp.quantile, x, q), np.quantile(x + 0, q))
            assert backend.run.bytes_in == x.nbytes


def test_columns_share_the_pass(backend):
    x = values((60_000, 9), "f4")
    with scaled_down(1 << 20):
        assert_same(backend(gp.quantile, x, [0.1, 0.9], 0), np.quantile(x, [0.1, 0.9], 0))
    assert backend.run.bytes_in == x.nbytes


@pytest.mark.parametrize("q", [[0.5], [0.25, 0.5, 0.75]])
@pytest.mark.parametrize("length", [4500, 7000, 16_000, 20_000])
def test_the_cpu_reads_middling_lines_once(q, length):
    x = np.random.default_rng(length).standard_normal((100, length))
    assert_same(gp.quantile(x, q, 1, device="cpu"), np.quantile(x, q, 1))
    assert gp.last_run().bytes_in == x.nbytes


@pytest.mark.parametrize("dtype", ["i1", ">u2", "i8"])
def test_the_cpu_counts_middling_lines_of_a_small_range(dtype, monkeypatch):
    monkeypatch.delattr(selection, "select")
    x = np.random.default_rng(0).integers(0, 100, (14, 13_000)).astype(dtype)[::2]
    x[0, 1] = np.iinfo(dtype).max  # which the sample misses
    assert_same(gp.median(x, 1, device="cpu"), np.median(x, 1))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "u8"])
@pytest.mark.parametrize("lie", [0, 1, -1])
def test_a_sample_that_misleads(backend, dtype, lie, monkeypatch):
    """All of it is one extreme, or it shows so little spread that the brackets overflow."""
    x, tables = values((3, 40_000), dtype), []
    ordered = np.sort(x)
    misleading = ordered[:, [0, -1]] if lie < 0 else ordered[:, [-lie]]
    monkeypatch.setattr(
        selection,
        "_sample",
        lambda work, lines, size: selection.Lines(
            np.repeat(misleading, size, 1)[:, :: misleading.shape[1]].copy()
        ),
    )
    honest = selection.take_census

    def watched(*arguments):
        tables.extend(own.nbytes for own in honest(*arguments))
        return honest(arguments[0].inner(), *arguments[1:])

    monkeypatch.setattr(selection, "take_census", watched)
    with scaled_down(256):
        monkeypatch.setattr(selection, "most_lines", lambda *_: 3)
        assert_same(
            backend(gp.quantile, x, [0.2, 0.5], 1, method="lower"),
            np.quantile(x, [0.2, 0.5], 1, method="lower"),
        )
    assert 2 * x.nbytes <= backend.run.bytes_in <= 14 * x.nbytes
    assert max(tables) <= 256 * 256


def test_many_quantiles_of_more_than_fits(backend):
    x, q = values(200_000, "f8"), np.linspace(0, 1, 1001)
    with scaled_down(4096):
        assert_same(backend(gp.quantile, x, q), np.quantile(x, q))
    assert backend.run.bytes_in <= 4 * x.nbytes


def test_many_short_lines(backend):
    x = patterned((20_000, 5), "f4", "specials")
    mask = values(x.shape, "?")
    with quietly():
        assert_same(backend(gp.median, x, 1), np.median(x + 0, 1))
        x = np.clip(x, -9, 9) + 0
        hidden = np.where(mask, x, np.nan)
        assert_same(backend(gp.nanmedian, x, 1, where=backend.put(mask)), np.nanmedian(hidden, 1))
        x = values(x.shape, "i2") // 2
        assert_same(backend(gp.quantile, x, [0.3, 1], 1), np.quantile(x, [0.3, 1], 1))


def test_expressions(backend):
    x, y = values((50_000, 3), "f4"), values(3, "f4", 1)
    e = gp.lazy(backend.put(x)) * y
    with scaled_down(1 << 20):
        assert_same(backend(gp.median, e, where=e > 1), np.median((x * y)[x * y > 1]))
        assert_same(backend(gp.median, abs(e), 0), np.median(abs(x * y), 0))
    assert_same(np.median(e), np.median(x * y))
    assert_same(
        backend.get(np.percentile(e, [5, 95], axis=0)), np.percentile(x * y, [5, 95], axis=0)
    )


def test_shapes_and_out(backend):
    x, q = values((4, 5, 6), "f8"), [[0.1, 0.2, 0.3], [1, 0, 0.5]]
    assert_same(
        backend(gp.quantile, x, q, (0, 2), keepdims=True), np.quantile(x, q, (0, 2), keepdims=True)
    )
    assert_same(backend(gp.median, x, keepdims=True), np.median(x, keepdims=True))
    assert backend(gp.quantile, x, [], 1).shape == (0, 4, 6)
    assert backend(gp.median, np.array(2.5)) == 2.5
    own = backend.put(x.copy())
    assert_same(backend(gp.median, own, 0, out=own[1]), np.median(x, 0))


def test_empty_selections_warn(device):
    with pytest.warns(RuntimeWarning, match="empty"):
        assert np.isnan(gp.median([1, 2], where=gp.gt(5), device=device))
    with pytest.warns(RuntimeWarning, match="empty"):
        assert np.isnan(gp.quantile(np.zeros((2, 0)), 0.5, 1, device=device)).tolist() == [True] * 2
    with pytest.warns(RuntimeWarning, match="All-NaN"):
        assert np.isnan(gp.nanmedian([[np.nan], [1]], 1, device=device)).tolist() == [True, False]


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"q": 1.5}, ValueError, "from 0 to 1, not 1.5"),
        ({"q": [0.5, -0.1]}, ValueError, "not -0.1"),
        ({"q": np.nan}, ValueError, "not nan"),
        ({"q": "half"}, TypeError, "q must be numbers"),
        ({"method": "hazen"}, ValueError, "linear, lower"),
        ({"axis": 1}, np.exceptions.AxisError, "axis 1"),
        ({"x": [True]}, TypeError, "method='lower'"),
        ({"x": [1j]}, TypeError, "complex"),
        ({"out": np.zeros(2)}, ValueError, "shape"),
    ],
)
def test_bad_arguments(device, arguments, error, words):
    with pytest.raises(error, match=words):
        gp.quantile(**{"x": [1.0, 2.0], "q": 0.5, **arguments}, device=device)
    assert gp.quantile([1.0, 2.0], 0.5, device=device) == 1.5


@pytest.mark.gpu
def test_more_than_the_gpu_holds():
    x = values((1 << 20, 2), "f4")
    with gp.config(device="cuda", device_memory_limit=x.nbytes // 2):
        gp.trim()
        assert_same(gp.median(x), np.median(x))
        assert_same(gp.median(x, 0), np.median(x, 0))
        assert_same(gp.median(x, 1), np.median(x, 1))
        assert_same(gp.top_k(x, 9, None)[0], np.sort(x, None)[:-10:-1])
        assert_same(gp.sort(x), np.sort(x))
