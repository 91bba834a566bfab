import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from statistics import NormalDist

import numpy as np
import pytest
from awkward import INTEGERS, LAYOUTS, assert_same, chunk_sizes, layouts, shapes
from hypothesis import given
from hypothesis import strategies as st

import pygpuprim as gp
from pygpuprim.random import Generator

DTYPES = ["f4", "f8"]


def numpys(seed):
    return np.random.Generator(np.random.Philox(seed))


def assert_fits(counts, expected):
    """Pearson's statistic lies within five standard deviations of its mean."""
    freedom = len(counts) - 1
    assert ((counts - expected) ** 2 / expected).sum() < freedom + 5 * math.sqrt(2 * freedom)


@given(
    seed=st.one_of(st.integers(0, 2**70), st.lists(st.integers(0, 9), min_size=1, max_size=3)),
    calls=st.lists(st.tuples(st.one_of(st.none(), shapes), st.sampled_from(DTYPES)), max_size=5),
    chunk=chunk_sizes,
)
def test_uniforms_are_numpys_over_successive_calls(backend, seed, calls, chunk):
    ours, theirs = Generator(seed), numpys(seed)
    with gp.config(chunk_bytes=chunk):
        for size, dtype in calls:
            actual, expected = backend(ours.random, size, dtype), theirs.random(size, dtype)
            assert type(actual) is type(expected)
            assert_same(actual, expected)


@given(shape=shapes, layout=layouts, dtype=st.sampled_from(DTYPES), chunk=chunk_sizes)
def test_out_in_any_layout(backend, shape, layout, dtype, chunk):
    host = LAYOUTS[layout](np.full(shape, np.nan, dtype))
    order = "F" if host.flags.f_contiguous else "C"
    expected = numpys(1).random(dtype=dtype, out=np.empty(shape, dtype, order))
    with gp.config(chunk_bytes=chunk):
        assert_same(backend(Generator(1).random, dtype=dtype, out=backend.put(host)), expected)


def test_our_own_streams_do_not_depend_on_the_layout():
    for name, bounds, dtype in ("integers", (0, 99), "i8"), ("standard_normal", (), "f8"):
        c, f = (
            getattr(Generator(1), name)(*bounds, out=np.empty((3, 4), dtype, order))
            for order in "CF"
        )
        assert_same(c, f)


def test_any_bounds_do_for_no_integers():
    assert_same(Generator(1).integers(0, 0, (0, 2)), numpys(1).integers(0, 0, (0, 2)))


@pytest.mark.parametrize(
    ("name", "bounds", "dtype"),
    [
        ("standard_normal", (), "f4"),
        ("standard_normal", (), "f8"),
        ("integers", (0, 2), "?"),
        ("integers", (-5, 300), "i2"),
        ("integers", (0, 2**63 + 1), "u8"),
    ],
)
def test_an_item_depends_on_its_position_alone(backend, name, bounds, dtype):
    whole = getattr(Generator(2), name)(*bounds, 300_011, dtype)
    draw = getattr(Generator(2), name)
    parts = [backend(draw, *bounds, size, dtype) for size in (1, 0, 2, 3, 4, 300_001)]
    assert_same(np.concatenate(parts), whole)


def test_a_seed_keeps_its_integers_and_normals():
    """From the words that NumPy's Philox gives, by the documented method."""
    words = np.random.Philox(4).random_raw(1000).tolist()
    assert Generator(4).integers(-3, 997, 1000).tolist() == [-3 + (w * 1000 >> 64) for w in words]
    words = np.random.Philox(4, counter=[0, 0, 1, 0]).random_raw(100_000)
    radii = np.sqrt(-2 * np.log((words[::2].astype(np.longdouble) + 0.5) / 2**64))
    turns = words[1::2]
    angles = ((turns >> np.uint64(12)) + 0.5 - 2**51) / 2**53 * np.pi
    pairs = np.stack([np.cos(angles), np.sin(angles)], 1) * radii[:, None]
    pairs = np.where((turns % 4 >= 2)[:, None], pairs[:, ::-1], pairs)
    pairs[turns % 2 == 1] *= -1
    np.testing.assert_allclose(Generator(4).standard_normal(100_000), pairs.ravel(), 1e-14, 1e-13)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_span_their_range(backend, dtype):
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    drawn = backend(Generator(0).integers, low, high, 20_000, dtype, True)
    assert drawn.dtype == dtype
    assert_fits(np.bincount(drawn.view("u1")[drawn.itemsize - 1 :: drawn.itemsize]), 20_000 / 256)
    top = backend(Generator(0).integers, high - 2, high + 1, 99, dtype)
    assert set(top.tolist()) == {high - 2, high - 1, high}


def test_integers_have_no_bias(backend):
    """Without rejection, a third of this range's values would come twice as often."""
    drawn = backend(Generator(0).integers, 0, 3 * 2**62, 90_000, "u8")
    assert_fits(np.bincount((drawn % 3).astype(int)), 30_000)
    assert_fits(np.bincount((drawn // 2**60).astype(int)), 7500)
    assert len(np.unique(drawn)) == drawn.size


@pytest.mark.parametrize("dtype", DTYPES)
def test_normals_fit_out_to_the_tails(device, dtype):
    x = Generator(0).standard_normal(2**24, dtype, device=device)
    x = x if device == "cpu" else x.to_numpy()
    edges = [-np.inf, *np.linspace(-4.5, 4.5, 91), np.inf]
    expected = np.diff([NormalDist().cdf(edge) for edge in edges]) * x.size
    assert_fits(np.histogram(x, edges)[0], expected)
    assert 4.9 < np.abs(x).max() < 6.5
    for a, b in (x[::2], x[1::2]), (x[::2] ** 2, x[1::2] ** 2):
        assert abs(np.corrcoef(a, b)[0, 1]) < 5 / math.sqrt(a.size)


def test_threads_never_share_draws(device):
    shared = Generator(0)

    def draw(_):
        parts = [shared.random(7, device=device) for _ in range(100)]
        return [part if device == "cpu" else part.to_numpy() for part in parts]

    with ThreadPoolExecutor(8) as pool:
        drawn = np.ravel(list(pool.map(draw, range(8))))
    assert_same(np.sort(drawn), np.sort(numpys(0).random(drawn.size)))


@pytest.mark.gpu
def test_only_a_named_gpu_keeps_the_result():
    assert isinstance(Generator(0).random(3, device="cuda"), gp.DeviceArray)
    with gp.config(device="cuda"):
        assert_same(Generator(0).random(3), numpys(0).random(3))
    assert gp.last_run().device == "cuda:0"


def test_unseeded_generators_differ():
    assert Generator().random() != Generator().random()
    assert Generator(np.random.SeedSequence(8)).random() == numpys(8).random()


def test_pickles_go_on_where_they_were():
    generator = Generator(6)
    generator.random(3, "f4")
    stored = pickle.dumps(generator)
    assert_same(pickle.loads(stored).random(5, "f4"), generator.random(5, "f4"))
    key = tuple(np.random.SeedSequence(6).generate_state(2, "u8").tolist())
    generator.__setstate__((1, key, 2, 3))
    assert_same(generator.random(5, "f4"), numpys(6).random(8, "f4")[3:])
    with pytest.raises(ValueError, match="format 2"):
        generator.__setstate__((2,))


def test_a_refused_call_draws_nothing():
    generator = Generator(0)
    for call, error, cause in [
        (lambda: generator.random(3, "f2"), TypeError, "float16"),
        (lambda: generator.random(-1), ValueError, "negative"),
        (lambda: generator.random(2.5), TypeError, "shape"),
        (lambda: generator.random(2**62), ValueError, "too big"),
        (lambda: generator.random(3, out=np.empty(4)), ValueError, "shape"),
        (lambda: generator.standard_normal(3, int), TypeError, "int64"),
        (lambda: generator.integers(5, 5), ValueError, "no integer"),
        (lambda: generator.integers(0, 257, 3, "u1"), ValueError, "uint8"),
        (lambda: generator.integers(0.5), TypeError, "low"),
        (lambda: generator.integers(3, dtype=float), TypeError, "float64"),
        (lambda: generator.random(3, device="tpu"), ValueError, "tpu"),
    ]:
        with pytest.raises(error, match=cause):
            call()
    assert generator.random() == numpys(0).random()


@pytest.mark.parametrize("fields", [((1,), 0, None), ((1, 2), -1, None), ((1, 2), 0, "1")])
def test_a_damaged_pickle_is_refused(fields):
    with pytest.raises(ValueError, match="damaged"):
        gp.random.Generator(0).__setstate__((1, *fields))
