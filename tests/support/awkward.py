"""The one source of awkward arrays, and the comparisons that every primitive's tests share."""

from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

import pygpuprim as gp

FLOATS = ["f2", "f4", "f8"]
INTEGERS = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
NUMERIC = ["?", *INTEGERS, *FLOATS]
MOVABLE = ["c8", "c16", "M8[s]", "S3", "U5", np.dtype([("a", "i4"), ("b", "f8")]), np.longdouble]

# Around the widths of vectors, warps, blocks and tiles.
EDGE_SIZES = sorted({n + d for n in (1, 16, 32, 64, 256, 2048, 8192, 65536) for d in (-1, 0, 1)})


def values(shape, dtype, seed=0):
    """Random items that span the dtype, so that a misplaced one shows."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "fc":
        return np.asarray(rng.standard_normal(shape) * 3).astype(dtype)
    if dtype.kind == "U":
        return rng.integers(0, 99999, shape).astype(dtype)
    size = int(np.prod(shape)) * dtype.itemsize
    return rng.integers(0, 256, size, np.uint8).view(dtype).reshape(shape)


def table(rows, seed=0):
    """Whole numbers, whose sums NumPy too gets exactly."""
    return np.round(values((rows, 50), "f8", seed) * 100)


def _filled(view, array):
    view[...] = array
    return view


def _sliced(array):
    room = np.zeros([2 * n + 1 for n in array.shape], array.dtype)
    return _filled(room[(*[slice(1, None, 2)] * array.ndim, ...)], array)


def _padded(array):
    room = np.zeros([n + 3 for n in array.shape], array.dtype)
    return _filled(room[(*[slice(1, -2)] * array.ndim, ...)], array)


def _reversed(array):
    return _filled(np.empty_like(array)[(*[slice(None, None, -1)] * array.ndim, ...)], array)


def _rolled_axes(array):
    order = np.roll(np.arange(array.ndim), 1)
    return array.transpose(order).copy().transpose(np.argsort(order))


def _at_offset(array, offset):
    room = np.zeros(array.nbytes + offset + 1, np.uint8)
    return _filled(np.ndarray(array.shape, array.dtype, room, offset), array)


# Each gives a writable array with the same values.
LAYOUTS = {
    "c": lambda array: array.copy(),
    "fortran": lambda array: array.copy("F"),
    "sliced": _sliced,
    "padded": _padded,
    "reversed": _reversed,
    "rolled": _rolled_axes,
    "offset": lambda array: _at_offset(array, array.itemsize),
    "unaligned": lambda array: _at_offset(array, 1),
    "swapped": lambda array: array.astype(array.dtype.newbyteorder()),
}

shapes = st.one_of(
    st.lists(st.integers(0, 6), max_size=4),
    st.lists(st.integers(1, 70), min_size=2, max_size=2),
    st.lists(st.integers(1, 20), min_size=3, max_size=3),
    st.lists(st.integers(1, 5000), min_size=1, max_size=1),
).map(tuple)
chunk_sizes = st.sampled_from([None, None, 200, 1000, 4096])
layouts = st.sampled_from(list(LAYOUTS))


@st.composite
def arrays(draw, dtypes=NUMERIC, shape=None):
    """Any layout, sometimes broadcast or read-only."""
    shape = draw(shapes) if shape is None else shape
    stored = shape
    if draw(st.integers(0, 5)) == 0:
        stored = tuple(min(n, 1) if draw(st.booleans()) else n for n in shape)
    clean = values(stored, draw(st.sampled_from(dtypes)), draw(st.integers(0, 99)))
    array = LAYOUTS[draw(layouts)](clean)
    return np.broadcast_to(array, shape) if stored != shape or draw(st.booleans()) else array


def axes_of(x, tuples=True):
    if x.ndim == 0:
        return st.sampled_from([None, ()] if tuples else [None])
    one = st.integers(-x.ndim, x.ndim - 1)
    several = st.lists(one, unique_by=lambda axis: axis % x.ndim).map(tuple)
    return st.one_of(one, st.none(), several) if tuples else st.one_of(one, st.none())


@st.composite
def selections(draw, x):
    """A `where=` for x, and the mask that it stands for."""
    kind = draw(st.sampled_from(["none", "predicate", "mask", "broadcast"]))
    if kind == "none":
        return None, True
    if kind == "predicate":
        return draw(st.sampled_from([(gp.gt(0), x > 0), (gp.ne(1), x != 1)]))
    shape = x.shape
    if kind == "broadcast":
        shape = [draw(st.sampled_from([1, n])) for n in shape[draw(st.integers(0, x.ndim)) :]]
    mask = LAYOUTS[draw(layouts)](
        np.asarray(values(shape, "f4", 7) > draw(st.sampled_from([-9, 0])))
    )
    return mask, mask


def assert_same(actual, expected):
    """Equal in shape, dtype and every bit, byte order and NaN payloads aside."""
    assert isinstance(actual, np.ndarray) == isinstance(expected, np.ndarray)
    actual, expected = (
        np.asarray(a, np.asarray(a).dtype.newbyteorder("=")) for a in (actual, expected)
    )
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.dtype.names:  # NumPy finds a record with a NaN unequal to itself
        assert actual.tobytes() == expected.tobytes()
        return
    np.testing.assert_array_equal(actual, expected)
    if actual.dtype.kind == "f":
        numbers = ~np.isnan(expected)
        np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))


def exact_sum(array):
    """The sum of finite items, as a Fraction."""
    ratios = (item.as_integer_ratio() for item in np.asarray(array).ravel().tolist())
    return Fraction(sum(top << (1075 - bottom.bit_length()) for top, bottom in ratios), 2**1074)


def rounded(number, dtype):
    """A Fraction rounded once to a float dtype, ties to even."""
    dtype, info = np.dtype(dtype), np.finfo(dtype)
    exponent = abs(number.numerator).bit_length() - number.denominator.bit_length()
    exponent -= abs(number) < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, int(info.minexp)) - int(info.nmant))
    result = round(number / unit) * unit
    if abs(result) > Fraction(float(info.max)):
        return dtype.type(np.inf if number > 0 else -np.inf)
    return dtype.type(float(result))
