import numpy as np
import oracles
import pytest
from awkward import (
    EDGE_SIZES,
    FLOATS,
    NUMERIC,
    arrays,
    assert_same,
    chunk_sizes,
    selections,
    values,
)
from hypothesis import given
from hypothesis import strategies as st

import pygpuprim as gp
from pygpuprim import _core
from pygpuprim._ops import many_edges


def assert_numpys(backend, x, bins=10, range=None, where=None, mask=True):
    selected = x[np.broadcast_to(mask, x.shape)].astype(x.dtype.newbyteorder("="))
    try:
        expected = np.histogram(selected.astype("u1") if x.dtype == bool else selected, bins, range)
    except ValueError as refusal:
        assert "Too many bins" in str(refusal)
        with pytest.raises(ValueError, match="Too many bins"):
            backend(gp.histogram, x, bins, range, where=backend.put(where))
        return
    actual = backend(gp.histogram, x, bins, range, where=backend.put(where))
    for own, wanted in zip(actual, expected, strict=True):
        assert_same(own, wanted)


edge_lists = st.lists(st.one_of(st.integers(-300, 300), st.floats(allow_nan=False)), max_size=9)


@given(data=st.data(), x=arrays(), chunk=chunk_sizes)
def test_any_layout(backend, data, x, chunk):
    where, mask = data.draw(selections(x))
    bins = data.draw(st.one_of(st.integers(1, 40), edge_lists.map(sorted)))
    range = data.draw(st.sampled_from([None, (-2, 3), (0.1, 99.7), (1, 1), (np.float64(0.1), 5)]))
    with gp.config(chunk_bytes=chunk):
        assert_numpys(backend, x, bins, range, where, mask)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "u8", "i2", "u1"])
def test_many_even_bins(backend, dtype):
    x = values(5000, dtype)
    for range in None, (-3, 4), (0.1, 99.7), (np.float32(0.1), np.float32(7)), (1, 1), (1e4, 10001):
        assert_numpys(backend, x, 40_001, range)
    edges = np.histogram_bin_edges(x, 65_536, (-0.3, 2.9))
    near = np.concatenate([edges, np.nextafter(edges, -np.inf)]).astype(dtype)
    assert_numpys(backend, near[near < 3], 65_536, (-0.3, 2.9))
    for near_whole in (1e-9, 64 - 1e-9), (-1e-9, 64 + 1e-9), (0, 64):
        assert_numpys(backend, np.arange(70).astype(dtype), 65_536, near_whole)
    density = backend(gp.histogram, x, 40_001, (-3, 4), density=True)[0]
    with np.errstate(invalid="ignore"):
        assert_same(density, np.histogram(x, 40_001, (-3, 4), density=True)[0])


@given(
    ends=st.lists(st.floats(-1e30, 1e30), min_size=2, max_size=2, unique=True).map(sorted),
    types=st.sampled_from([(float, "f4"), (float, "f8"), (np.float32, "f4")]),
    count=st.integers(1, 300_000),
)
def test_the_fit_of_many_edges_bounds_the_measured_one(ends, types, count):
    kind, dtype = types
    edges = np.linspace(*map(kind, ends), count + 1, dtype=dtype)
    if fit := many_edges._fit(count, edges[0], edges[-1], np.dtype(kind)):
        assert (edges[:-1] < edges[1:]).all()
        error = np.abs((edges - edges[0]) * edges.dtype.type(fit[0]) - np.arange(count + 1)).max()
        assert error + (count + 1) * 2 * np.finfo(dtype).eps <= fit[1]


@pytest.mark.parametrize("dtype", NUMERIC)
def test_sizes_around_edges(backend, dtype):
    x = values(700_001, dtype)
    for size in [*EDGE_SIZES[::3], 16_383, 16_385, x.size]:
        assert_numpys(backend, x[-size:], 13)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("bins", [1, 49, 256, 5000, 50_000, 10**6])
def test_items_on_and_beside_every_edge(backend, dtype, bins):
    edges = np.histogram_bin_edges(np.empty(0, dtype), bins, (-0.3, 0.7))
    x = np.concatenate([edges, np.nextafter(edges, -9), np.nextafter(edges, 9)]).astype(dtype)
    assert_numpys(backend, x, bins, (-0.3, 0.7))
    assert_numpys(backend, x, np.linspace(-0.3, 0.7, bins + 1) ** 3)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_even_edges_spare_the_search(dtype):
    scale, margin = _core.fit_bins(np.linspace(-4, 4, 257, dtype=dtype))
    assert (scale, margin) == (32, 257 * 2 * float(np.finfo(dtype).eps))
    assert _core.fit_bins(np.array([0, 1, 8], dtype))[1] == pytest.approx(0.75, rel=1e-5)
    huge, tiny = np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal
    for edges in [1, 1], [0, np.inf], [-huge, huge], [0, tiny]:
        assert _core.fit_bins(np.array(edges, dtype)) == (0, 0)


def test_the_last_bin_is_closed(backend):
    assert backend(gp.histogram, np.linspace(0, 0.7, 50), 49, (0, 0.7))[0].tolist() == [1] * 48 + [
        2
    ]


def test_one_bin_of_many_holds_nearly_everything(backend):
    x = np.where(values(10**6, "f4") > 7, values(10**6, "f4", 1), 0.25)
    assert_numpys(backend, x, 10**5)


@pytest.mark.parametrize("dtype", FLOATS)
def test_special_values(backend, dtype):
    x = np.array([np.nan, -np.inf, np.inf, -0.0, 0, 1, np.finfo(dtype).max] * 3, dtype)
    assert_numpys(backend, x, 4, (0, 1))
    for edges in [-np.inf, 0, 0, 1, np.inf], [-1e300, 1e-300, 1e300], [0, 0]:
        assert_numpys(backend, x, edges)
    assert_numpys(backend, x[:6], 4, None, gp.isfinite(), np.isfinite(x[:6]))
    with pytest.raises(ValueError, match="not finite"):
        backend(gp.histogram, x)


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_integers_that_a_float_cannot_tell_apart(backend, dtype):
    start = 2**62 + 1
    x = np.arange(start - 9, start + 10**5, 7, dtype)
    assert_numpys(backend, x, np.arange(start, start + 100, 3, dtype))
    range = start, start + 90_000
    assert_numpys(backend, x, 3, range)
    assert_numpys(backend, x, 3, range, gp.ne(int(x[5])), x != x[5])
    assert_numpys(backend, x, 3, range, x % 2 == 0, x % 2 == 0)


def test_threads_merge_their_counts(backend):
    with gp.config(threads=4, chunk_bytes=2000):
        assert_numpys(backend, values(300_000, "f4"), 100)


def test_finding_the_range_takes_one_pass_and_reports_it(device):
    x, calls = np.exp(30 * np.random.default_rng(0).standard_normal(50_000)), []
    counts, _ = gp.histogram(x, device=device, progress=lambda *bytes: calls.append(bytes))
    assert np.array_equal(counts, np.histogram(x)[0])
    assert gp.last_run()[2:4] == (2 * x.nbytes, counts.nbytes)
    assert (calls[0], calls[-1]) == ((0, 2 * x.nbytes), (2 * x.nbytes, 2 * x.nbytes))
    assert calls == sorted(calls)


def test_bad_arguments():
    for bins, range, error, cause in [
        (0, None, ValueError, "positive"),
        (2.5, None, TypeError, "integer"),
        ("auto", None, TypeError, "histogram_bin_edges"),
        (2**40, None, ValueError, "at most"),
        ([2, 1], None, ValueError, "increase"),
        ([0, np.nan], None, ValueError, "NaN"),
        ([[0, 1]], None, ValueError, "one axis"),
        (["a", "b"], None, TypeError, "U1"),
        (True, None, TypeError, "bins"),
        *((3, bad, TypeError, "range") for bad in [5, (1, 2, 3), (None, 3), "ab", (0, 1j)]),
        (3, (1, 0), ValueError, "larger than min"),
        (3, (0, np.inf), ValueError, "not finite"),
    ]:
        with pytest.raises(error, match=cause):
            gp.histogram([1.0], bins, range)
    with pytest.raises(TypeError, match="complex"):
        gp.histogram([1j])


@given(data=st.data(), x=arrays(), bins=st.integers(1, 9), chunk=chunk_sizes)
def test_weights_are_summed_exactly(backend, data, x, bins, chunk):
    weights = data.draw(arrays(shape=x.shape))
    where, mask = data.draw(selections(x))
    is_even = x.itemsize < 8 and x.dtype != "f2" and data.draw(st.booleans())
    edges = bins if is_even else np.linspace(-9, 200, bins + 1)
    with gp.config(chunk_bytes=chunk):
        sums, edges = backend(
            gp.histogram, x, edges, weights=backend.put(weights), where=backend.put(where)
        )
    assert_same(edges, gp.histogram(x, bins if is_even else edges, where=where)[1])
    wanted = []
    for number in range(bins):
        below = np.less_equal if number == bins - 1 else np.less
        inside = (x >= edges[number]) & below(x, edges[number + 1]) & mask
        wanted.append(oracles.expected("sum", weights, None, inside))
    dtype = "i8" if weights.dtype == bool else weights.dtype.newbyteorder("=")
    assert_same(sums, np.array(wanted).astype(dtype))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("bins", [4, [-5, 0, 1, 7], [3]])
def test_density_is_numpys(backend, weighted, bins):
    x = values(1000, "f8")
    weights = np.round(x * x) if weighted else None
    expected = np.histogram(x, bins, weights=weights, density=True)
    actual = backend(gp.histogram, x, bins, weights=backend.put(weights), density=True)
    for own, wanted in zip(actual, expected, strict=True):
        assert_same(own, wanted)


def test_bad_weights():
    with pytest.raises(ValueError, match=r"weights has shape \(1,\), but x has shape \(2,\)"):
        gp.histogram([1, 2], weights=[1])
    with pytest.raises(TypeError, match="weights= does not support dtype complex"):
        gp.histogram([1], weights=[1j])


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "f4", "f8", "i8", "u8"])
@pytest.mark.parametrize("bins", [1, 2, 7, 1000])
def test_blocks_of_searches(backend, dtype, bins):
    edges = np.linspace(1, 10, bins + 1) ** 2
    spread = np.random.default_rng(0).uniform(0, 120, 3000).astype(dtype)
    x = np.concatenate([spread, edges.astype(dtype), np.sort(spread), values(600, dtype)])
    x = np.concatenate([x, np.repeat(np.array([0, 1, 50, 100, 101], dtype), 600)])
    for own in edges, np.floor(edges).astype("u1"):
        assert_numpys(backend, x, own)
        assert_numpys(backend, x, own, where=x != 50, mask=x != 50)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_uneven_bins_that_hold_few_integers(backend, dtype):
    """The bins lie about zero, and then over each end of the dtype's range."""
    limits = np.iinfo(dtype)
    for centre in 0, limits.min, limits.max:
        near = [min(max(centre + step, limits.min), limits.max) for step in range(-150, 150)]
        x = np.concatenate([np.array(near * 5, dtype), values(500, dtype)])
        steps = np.array([-140.5, -100, -99, -2, 0, 0.25, 1, 2, 3, 120])
        whole = np.array(sorted(set(near))[:: len(set(near)) // 2 - 1] + [max(near)] * 9, dtype)
        for edges in [whole] + [centre + steps] * (abs(centre) < 2**52):
            assert_numpys(backend, x, edges)
            assert_numpys(backend, x, edges, where=x != 2, mask=x != 2)


@pytest.mark.parametrize("dtype", ["u2", "i4", "i8", "u8"])
@pytest.mark.parametrize("bins", [100, 5000])
def test_integers_on_the_edges_between_blocks_out_of_range(backend, dtype, bins):
    x = np.concatenate([values(600, dtype) | 128, np.arange(700, dtype=dtype) % 103] * 2)
    counts, _ = backend(gp.histogram, x, bins, (0, 100))
    assert_same(counts, np.histogram(x, bins, (0, 100))[0])
