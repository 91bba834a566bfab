"""Data that is hard to order, and what NumPy makes of it."""

import contextlib
import warnings

import numpy as np
import pytest
from awkward import LAYOUTS, NUMERIC, layouts, values
from hypothesis import strategies as st

import pygpuprim as gp
from pygpuprim._ops.order import short_lines, top_k

ORDERED = [*NUMERIC, "f4", "f8", "M8[s]", "m8[ms]"]


def _with_specials(x, rng):
    if x.dtype.kind == "f":
        odd = np.array([np.nan, -np.nan, 0.0, -0.0, np.inf, -np.inf, 1e-40], x.dtype)
        odd.view(f"u{x.itemsize}")[1] |= 5  # a payload
    elif x.dtype.kind in "mM":
        odd = np.array([-(2**63), 0]).view(x.dtype)
    else:
        odd = np.array(
            [0, 1] if x.dtype == bool else [np.iinfo(x.dtype).min, np.iinfo(x.dtype).max], x.dtype
        )
    odd = odd[rng.random(len(odd)) < 0.6]
    return np.where(rng.random(x.shape) < 0.3, rng.choice(odd, x.shape), x) if len(odd) else x


PATTERNS = {
    "random": lambda x, rng: x,
    "specials": _with_specials,
    "sorted": lambda x, rng: np.sort(x),
    "falling": lambda x, rng: np.sort(x)[::-1],
    "constant": lambda x, rng: np.resize(x[:1], x.shape),
    "two values": lambda x, rng: x[rng.integers(0, min(2, x.size) or 1, x.size)],
    "periodic": lambda x, rng: np.resize(x[:7], x.shape),
}


def patterned(shape, dtype, pattern, seed=0):
    size, dtype = int(np.prod(shape)), np.dtype(dtype)
    flat = (
        values(size, "i4", seed).astype(dtype) if dtype.kind in "mM" else values(size, dtype, seed)
    )
    return PATTERNS[pattern](flat, np.random.default_rng(seed)).reshape(shape)


shapes = st.one_of(
    st.lists(st.integers(0, 5), min_size=1, max_size=4),
    st.tuples(st.integers(1, 6000)),
    st.tuples(st.integers(1, 700), st.integers(1, 9)).flatmap(st.permutations),
    st.tuples(st.integers(1, 150), st.integers(1, 9), st.integers(1, 4)).flatmap(st.permutations),
).map(tuple)


@st.composite
def hard_arrays(draw, dtypes=ORDERED):
    drawn = (draw(st.sampled_from(own)) for own in (dtypes, [*PATTERNS, "specials"]))
    return LAYOUTS[draw(layouts)](patterned(draw(shapes), *drawn, draw(st.integers(0, 99))))


@st.composite
def wheres(draw, x):
    """A `where=`, and its mask."""
    kind = draw(st.sampled_from([None, None, "predicate", 0.02, 0.5, 0.95]))
    if kind is None or (kind == "predicate" and x.dtype.kind in "mM"):
        return None, np.ones(x.shape, bool)
    if kind == "predicate":
        return gp.gt(0), x > 0
    mask = np.random.default_rng(1).random(x.shape) < kind
    return LAYOUTS[draw(layouts)](mask), mask


@contextlib.contextmanager
def scaled_down(chunk_bytes):
    """Small arrays then take the ways of large ones."""
    with gp.config(chunk_bytes=chunk_bytes), pytest.MonkeyPatch.context() as patch:
        for module in (short_lines, top_k) if chunk_bytes else ():
            patch.setattr(module, "_FEW_ITEMS_ON_CPU", 40)
            patch.setattr(module, "_FEW_ITEMS_ON_GPU", 40)
        if chunk_bytes:
            patch.setattr(short_lines, "_SHORT_LINE", 40)
            patch.setattr(short_lines, "_SHORT_LINE_FOR_A_BRACKET", 0)
            patch.setattr(short_lines, "_SHORT_LINE_TO_COUNT", 0)
            patch.setattr(short_lines, "_FEWEST_LINES", 6)
            patch.setattr(short_lines, "_SHORTEST_LINE", 3)
            patch.setattr(top_k, "_FEWEST_TOURNAMENTS", 4)
        yield


scales = st.sampled_from([None, 64, 1000, 1 << 20])


@contextlib.contextmanager
def quietly():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)
        yield


def stable_order(x, axis=-1, descending=False):
    if not descending:
        return np.argsort(x, axis, "stable")
    x, axis = (x.ravel(), 0) if axis is None else (x, axis)
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, "stable"), axis)


def assert_same_bits(actual, expected):
    actual, expected = (own.astype(own.dtype.newbyteorder("=")) for own in (actual, expected))
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(*(own.view(f"u{own.itemsize}") for own in (actual, expected)))


def best_k(x, k, axis, largest, mask):
    """Or None, if a line has too few."""
    x, mask, axis = (x.ravel(), mask.ravel(), 0) if axis is None else (x, mask, axis)
    if (mask.sum(axis) < k).any():
        return None
    order = stable_order(x, axis, largest)
    selected_first = np.argsort(~np.take_along_axis(mask, order, axis), axis, "stable")
    indices = np.take_along_axis(order, selected_first, axis).take(range(k), axis).astype(int)
    return np.take_along_axis(x, indices, axis), indices
