import itertools

import numpy as np
import pytest
from awkward import assert_same, axes_of, values
from hypothesis import given
from hypothesis import strategies as st
from ordered import (
    PATTERNS,
    assert_same_bits,
    best_k,
    hard_arrays,
    patterned,
    scaled_down,
    scales,
    wheres,
)

import pygpuprim as gp


@given(hard_arrays(), st.booleans(), scales, st.data())
def test_it_is_the_start_of_a_stable_sort(backend, x, largest, scale, data):
    axis, (where, mask) = data.draw(axes_of(x, tuples=False)), data.draw(wheres(x))
    length = x.size if axis is None else x.shape[axis]
    k = min(length, data.draw(st.integers(0, 5) | st.integers(0, length)))
    expected = best_k(x, k, axis, largest, mask)
    with scaled_down(scale):
        options = {"largest": largest, "where": backend.put(where)}
        if expected is None:
            with pytest.raises(ValueError, match="fewer items"):
                backend(gp.top_k, x, k, axis, **options)
            return
        actual = backend(gp.top_k, x, k, axis, **options)
    for own, wanted in zip(actual, expected, strict=True):
        assert_same_bits(own, wanted)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize(
    ("shape", "axis", "k"),
    [((300_001,), 0, 1), ((300, 1001), None, 70), ((60_001, 5), 0, 9), ((300, 1001), 1, 7)],
)
def test_one_pass_on_any_pattern(backend, pattern, shape, axis, k):
    x = patterned(shape, "f8" if k == 9 else "f4", pattern)
    with scaled_down(1 << 20):
        actual = backend(gp.top_k, x, k, axis)
    assert backend.run.bytes_in == x.nbytes
    for own, wanted in zip(actual, best_k(x, k, axis, True, np.ones(shape, bool)), strict=True):
        assert_same_bits(own, wanted)


@pytest.mark.parametrize("dtype", ["?", "i1", "f2", "u4", "f4", "i8", "f8", "M8[s]"])
@pytest.mark.parametrize(("shape", "k"), [((70, 65), 1), ((20, 321), 32), ((2, 9001), 700)])
def test_a_selection_of_many(backend, dtype, shape, k):
    for pattern, largest in zip(PATTERNS, itertools.cycle([dtype != "f4", dtype == "f4"])):
        x = patterned(shape, dtype, pattern)
        expected = best_k(x, k, 1, largest, np.ones(shape, bool))
        for own, wanted in zip(backend(gp.top_k, x, k, largest=largest), expected, strict=True):
            assert_same_bits(own, wanted)


def test_the_best_all_fall_in_a_few_lanes(backend):
    x = values((3, 64 * 90), "f4")
    x[:, ::64] += 1e9
    for own, wanted in zip(
        backend(gp.top_k, x, 32), best_k(x, 32, 1, True, np.ones(x.shape, bool)), strict=True
    ):
        assert_same_bits(own, wanted)


def test_expressions(backend):
    points, query = values((40_000, 3), "f4"), values(3, "f4", 1)
    gaps = abs(gp.lazy(backend.put(points)) - query)
    expected = best_k(abs(points - query), 5, 0, False, abs(points - query) > 1)
    with scaled_down(1 << 20):
        actual = backend(gp.top_k, gaps, 5, 0, largest=False, where=gaps > 1)
    for own, wanted in zip(actual, expected, strict=True):
        assert_same(own, wanted)


@pytest.mark.parametrize(
    ("k", "axis", "error", "words"),
    [
        (4, -1, ValueError, "number of items, 3; not 4"),
        (-1, -1, ValueError, "not -1"),
        (1.0, -1, TypeError, "k must be an integer"),
        (True, -1, TypeError, "k must be an integer"),
        (1, (0,), TypeError, "one axis"),
        (1, 1, np.exceptions.AxisError, "axis 1"),
    ],
)
def test_bad_arguments(device, k, axis, error, words):
    with pytest.raises(error, match=words):
        gp.top_k([1, 3, 2], k, axis, device=device)
    assert gp.top_k([1, 3, 2], 1, device=device)[1].tolist() == [1]
