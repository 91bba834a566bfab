"""The values of expressions, and what is refused."""

import copy
import itertools
import pickle
import warnings
from unittest import mock

import numpy as np
import pytest
from awkward import FLOATS, INTEGERS, LAYOUTS, NUMERIC, assert_same, chunk_sizes, layouts, values
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices
from trees import INEXACT, by_numpy, cast, expressions

import pygpuprim as gp
from pygpuprim._expr import binding
from pygpuprim._expr.functions import UFUNCS

needs_numpy_2 = pytest.mark.skipif(np.__version__ < "2.1", reason="the oracle is NumPy 2")


def corners(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        held = np.finfo(dtype)
        own = [0, 0.1, 0.5, 1, 1.5, 2.5, 3, 127.9, 300.7, 2.0**31, 2.0**32, 2.0**63, 2.0**64]
        with np.errstate(over="ignore"):
            own = np.array([*own, held.smallest_subnormal, held.tiny, held.max, np.inf], dtype)
        return np.concatenate([own, -own, np.array([np.nan], dtype)])
    held, bits = np.iinfo(dtype), 8 * dtype.itemsize
    own = [0, 1, 2, 3, 7, bits - 1, bits, 100, -1, -2, -7, held.min, held.min + 1, held.max]
    return np.array([n for n in own if n >= held.min], dtype)


def lazily(backend, *arrays):
    return [gp.lazy(backend.put(array)) for array in arrays]


@needs_numpy_2
@given(data=st.data(), chunk=chunk_sizes, layout=st.none() | layouts)
def test_random_expressions(backend, data, chunk, layout):
    expression, expected = data.draw(expressions(backend.put))
    assert (expression.shape, expression.dtype) == (expected.shape, expected.dtype)
    out = layout and LAYOUTS[layout](np.zeros(expected.shape, expected.dtype))
    with gp.config(chunk_bytes=chunk):
        assert_same(backend(gp.evaluate, expression, out=backend.put(out)), expected)


@needs_numpy_2
@given(data=st.data())
def test_views_of_expressions(backend, data):
    expression, expected = data.draw(expressions(backend.put, (4, 3, 6)))
    for _ in range(2):
        key = data.draw(basic_indices(expected.shape, allow_newaxis=True))
        expression, expected = expression[key].T, np.asarray(expected[key]).T
    assert_same(backend(gp.evaluate, expression), expected)


@needs_numpy_2
@pytest.mark.parametrize("ufunc", UFUNCS, ids=UFUNCS.values())
def test_each_function_on_every_dtype(backend, ufunc):
    pairs = [(dtype,) * ufunc.nin for dtype in NUMERIC]
    if ufunc.nin == 2:
        pairs += [("i8", "u8"), ("u8", "i8"), ("?", "i1"), ("u1", "i1"), ("i4", "f4"), ("f2", "u1")]
    for dtypes in pairs:
        args = list(map(corners, dtypes))
        if ufunc is np.power and np.result_type(*dtypes).kind == "i":
            args[1] = args[1][args[1] >= 0]
        if ufunc.nin == 2:
            args[0] = args[0][:, None]
        try:
            with np.errstate(all="ignore"):
                expected = by_numpy(ufunc, *args)
        except TypeError:
            with pytest.raises(TypeError, match=ufunc.__name__):
                ufunc(*map(gp.lazy, args))
            continue
        assert_same(backend(gp.evaluate, ufunc(*lazily(backend, *args))), expected)


@pytest.mark.parametrize("name", INEXACT)
def test_transcendentals_of_narrow_dtypes_are_near_numpys(name):
    ufunc = getattr(np, name)
    for x in corners("f2"), np.arange(9, dtype="i1"), np.arange(9, dtype="u2"):
        args = [x, x[::-1] * np.float16(1)][: ufunc.nin]
        with np.errstate(all="ignore"):
            expected = ufunc(*args)
        actual = gp.evaluate(ufunc(*map(gp.lazy, args)))
        assert actual.dtype == expected.dtype
        np.testing.assert_allclose(actual, expected, 4 * np.finfo(actual.dtype).eps, 1e-7)


@pytest.mark.parametrize("source", NUMERIC)
def test_casts(backend, source):
    x = np.concatenate([corners(source), values(200, source)])
    if source == "f8":  # through float32 it would round twice
        x[-1] = 1 + 2**-11 + 2**-40
    for dtype in NUMERIC:
        with np.errstate(all="ignore"):
            assert_same(
                backend(gp.evaluate, *(e.astype(dtype) for e in lazily(backend, x))), cast(x, dtype)
            )


def test_a_float_that_does_not_fit_saturates():
    x = gp.lazy([np.nan, np.inf, -np.inf, 300.7, -1.9])
    assert gp.evaluate(x.astype("u1")).tolist() == [0, 255, 0, 255, 0]
    assert gp.evaluate(x.astype("i8")).tolist() == [0, 2**63 - 1, -(2**63), 300, -1]


@needs_numpy_2
@pytest.mark.parametrize("dtype", NUMERIC)
def test_python_scalars_are_weak(dtype):
    x = corners(dtype)
    scalars = [True, 3, -1, 300, 2**63, -(2**70), 0.1, 1e300, np.float64(0.1), np.int64(-1)]
    ufuncs = [np.add, np.divide, np.less, np.greater_equal, np.equal, np.not_equal, np.logical_and]
    for ufunc, scalar, order in itertools.product(ufuncs, scalars, (1, -1)):
        try:
            with np.errstate(all="ignore"):
                expected = ufunc(*[x, scalar][::order])
        except OverflowError:
            if ufunc is np.add:
                with pytest.raises(OverflowError, match="out of bounds"):
                    ufunc(*[gp.lazy(x), scalar][::order])
            continue
        assert_same(gp.evaluate(ufunc(*[gp.lazy(x), scalar][::order])), expected)


@needs_numpy_2
@pytest.mark.parametrize("dtype", NUMERIC)
def test_where_clip_nan_to_num_and_isin(backend, dtype):
    x, y = corners(dtype), corners(dtype)[::-1].copy()
    members = [*range(-31, 32), 100]
    for function in [
        lambda x, y: np.where(x, y, 1),
        lambda x, y: np.where(x > y, 1.5, 0),
        lambda x, y: np.where(True, x, y),
        lambda x, y: np.clip(x, 1, 100),
        lambda x, y: np.clip(x, 0.5, y) + 0,
        lambda x, y: np.clip(x, -(10**6), None),
        lambda x, y: np.clip(x, max=2),
        lambda x, y: np.nan_to_num(x),
        lambda x, y: np.nan_to_num(x, nan=np.inf, posinf=7, neginf=-1.5),
        lambda x, y: np.isin(x, members),
        lambda x, y: np.isin(x, [0.1, 0.5, np.nan, np.inf], invert=True),
        lambda x, y: np.isin(x, []),
    ]:
        with np.errstate(all="ignore"):
            expected = function(x, y)
        assert_same(backend(gp.evaluate, function(*lazily(backend, x, y))), expected)


@needs_numpy_2
@pytest.mark.parametrize("dtype", ["?", "i2", "f4", "f8"])
def test_powers_that_numpy_makes_exact(dtype):
    x = np.concatenate([corners(dtype), values(999, dtype)])
    for exponent in (0, 1, 2, 0.5, -1) if dtype in FLOATS else (0, 1, 2, 3):
        with np.errstate(all="ignore"):
            assert_same(gp.evaluate(gp.lazy(x) ** exponent), x**exponent)


@pytest.mark.parametrize("dtype", INTEGERS[:4])
def test_a_negative_integer_exponent(backend, dtype):
    (x,) = lazily(backend, np.array([3, 2, 1], dtype))
    with pytest.raises(ValueError, match="negative integer power"):
        x**-1
    out = np.zeros(3, dtype)
    for power in 2 ** (x - 2), x ** (2 ** (x - 2)) + 1:
        with pytest.raises(ValueError, match="negative integer power"):
            backend(gp.evaluate, power, out=out)
        with pytest.raises(ValueError, match="negative integer power"):
            backend(gp.sum, power)
    assert not out.any()
    assert backend(gp.evaluate, 2 ** (x - 1) + 5).tolist() == [9, 7, 6]


def test_each_nested_exponent_is_checked_once(monkeypatch):
    x = tower = gp.lazy(np.ones(10, "i8"))
    for _ in range(8):
        tower = x**tower
    monkeypatch.setattr(binding, "reduced", mock.Mock(wraps=binding.reduced))
    assert gp.sum(tower, device="cpu") == 10
    assert binding.reduced.call_count == 8


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_remainders_near_and_far(backend, dtype):
    """Whole groups of quotients are small, near a whole number, or about too large to hold."""
    digits = np.finfo(dtype).nmant
    b = values((digits + 9, 256), dtype)
    whole = np.floor(abs(values(b.shape, dtype, 1)) / 9 * 2.0 ** np.arange(-2, digits + 7)[:, None])
    near = (whole * b).astype(dtype)
    a = np.stack([near, np.nextafter(near, 0), -np.nextafter(near, np.inf), near + b / 3])
    for scale in 1, np.finfo(dtype).tiny:
        x, y = a * scale, b * scale
        for ufunc in np.fmod, np.remainder, np.floor_divide:
            assert_same(backend(gp.evaluate, ufunc(*lazily(backend, x, y))), ufunc(x, y))


def test_a_bool_may_be_any_byte(backend):
    (x,) = lazily(backend, np.array([0, 1, 2, 255] * 301, "u1").view("?"))
    assert backend(gp.evaluate, x * 3 + (x & True) + ~x).tolist() == [1, 4, 4, 4] * 301
    assert backend(gp.sum, x ^ True) == 301


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2"])
def test_narrow_integers_wrap_whatever_follows(backend, dtype):
    a, b = (np.random.default_rng(n).integers(0, 1 << 16, 2100).astype(dtype) for n in (0, 1))
    x, y = lazily(backend, a, b)
    for wanted in "i1", "u1", "i2", "u2", "i4", "i8", "?":
        assert_same(backend(gp.evaluate, (x * y).astype(wanted)), (a * b).astype(wanted))
    assert backend(gp.sum, x * y) == (a * b).sum()


@pytest.mark.parametrize("dtype", NUMERIC)
@pytest.mark.parametrize("width", [2, 4, 12, 1028])
def test_a_row_repeated_over_many_tiles(backend, dtype, width):
    row = values(width, dtype)
    for table in (values((5000 // width, width), own, 1) for own in (dtype, "f8")):
        x, m = lazily(backend, table, row)
        assert_same(backend(gp.evaluate, np.where(x > m, m, x)), np.where(table > row, row, table))


def test_there_are_no_floating_point_warnings():
    x = gp.lazy(np.array([0, 1e30], "f4"))
    with warnings.catch_warnings(action="error"), np.errstate(all="raise"):
        assert np.isinf(gp.evaluate(1 / x * x * 1e300)[1])


@pytest.mark.parametrize("width", [1, 2, 3, 4, 64, 511, 512, 513, 1100])
@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
def test_rows_and_columns(backend, dtype, width):
    x = values((3, 5000 // width + 1, width), dtype)
    others = x[0, 0], x[0, :, :1].copy(), x[:, :1], x[0, 0, 0, ...], x[..., ::-1], x[0].T.copy().T
    for other in others:
        a, b = lazily(backend, x, other)
        assert_same(backend(gp.evaluate, a - b), x - other)


def test_it_reads_its_arrays_when_it_is_used():
    x, factor, shift = np.ones(3), np.array(2.0), np.float64(1)
    expression = gp.lazy(x) * factor + shift
    x[0], factor[...] = 5, 3
    assert gp.evaluate(expression).tolist() == np.asarray(expression).tolist() == [16, 4, 4]


def test_out_may_overlap_the_arrays(backend):
    x = values((70, 70), "f8")
    for function in lambda a: a * a + 1, lambda a: a + a.T, lambda a: a - a[0], lambda a: a[::-1]:
        own = backend.put(x.copy())
        with gp.config(chunk_bytes=2000):
            gp.evaluate(function(gp.lazy(own)), out=own, device=backend.device)
        assert_same(backend.get(own), function(x))


def test_the_result_is_in_fortran_order_if_the_tables_are():
    x = np.asfortranarray(values((5, 7), "f4"))
    assert gp.evaluate((gp.lazy(x) - x[0]) / x[:, :1]).flags.f_contiguous
    assert gp.evaluate(gp.lazy(x) + x.copy()).flags.c_contiguous


def many_alive(count, x):
    """Each of these values is needed both early and late."""
    parts = [x + n for n in range(count - 1)]
    total = x
    for part in parts:
        total = total * 3 + part
    for part in parts:
        total = total * 3 - part
    return total


@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_expressions_at_the_limits(backend, dtype):
    table = values((32, 700), dtype)
    rows = lazily(backend, *table)
    assert_same(backend(gp.evaluate, sum(rows[1:], rows[0])), table.sum(0, dtype))
    for count in 3, 6, 12, 20, 32:
        expected = many_alive(count, table[0])
        assert_same(backend(gp.evaluate, many_alive(count, rows[0])), expected)
        assert (
            backend(gp.sum, many_alive(count, rows[0]), where=rows[1] > 0)
            == expected[table[1] > 0].sum()
        )
    chain, expected = rows[0], table[0]
    for n in range(128):
        chain, expected = n - chain * 3, n - expected * 3
    assert_same(backend(gp.evaluate, chain), expected)

    for too_much, words in [
        (lambda: sum(rows) + table[:, 0].copy()[:1], "32 distinct arrays"),
        (lambda: -chain, "256 distinct operations"),
        (lambda: many_alive(34, rows[0]), "32 values alive"),
    ]:
        with pytest.raises(ValueError, match=words):
            too_much()


def test_a_deep_tree_needs_few_values_alive():
    x = gp.lazy(np.arange(3))
    nested = x
    for n in range(100):
        nested = (x * n) - nested
    assert gp.evaluate(nested).tolist() == [0, 51, 102]


def test_what_repeats_counts_once():
    x = np.array([1.0, -1.0])
    doubled = gp.lazy(x)
    for _ in range(120):  # as a tree it has 2^120 leaves
        doubled = (doubled + gp.lazy(x[:])) - (doubled + x)
    assert gp.evaluate(doubled).tolist() == [0, 0]
    assert gp.last_run().bytes_in == x.nbytes
    assert len(repr(doubled)) < 5000


def test_repr():
    x, y = gp.lazy(np.ones(2, "f4")), gp.lazy(np.ones((3, 1), "i2"))
    assert repr(x * (1 - y)) == "<Expr x0 * (1 - x1), shape=(3, 2), dtype=float32>"
    for expression, text in [
        ((x > 0.1) & ~(y == 2), "(x0 > 0.1) & ~(x1 == 2)"),
        (x - (y - x) - x, "x0 - (x1 - x0) - x0"),
        ((x + 1) / (x + 1), "t0 = x0 + 1.0; t0 / t0"),
        (np.where(y, np.exp(-x), 0).astype("i1"), "where(x0, exp(-x1), 0.0).astype(int8)"),
    ]:
        assert repr(expression).startswith(f"<Expr {text}, shape")


def test_pandas_columns_on_either_side():
    pandas = pytest.importorskip("pandas")
    column, x = pandas.Series([1.0, 2.0]), gp.lazy([10, 20])
    for expression in column - x, -(x - column), np.subtract(column, x), column - 2 * x + x:
        assert gp.evaluate(expression).tolist() == [-9, -18]
    assert gp.sum(column < x) == 2


def test_a_predicate_of_an_expression_is_an_expression():
    x = gp.lazy(np.arange(5))
    assert gp.sum(x, where=gp.between(2, 6)(2 * x)) == 6


def test_refusals():
    x = gp.lazy(np.arange(3))
    for call, kind, cause in [
        (lambda: np.tan(x), TypeError, "np.tan"),
        (lambda: np.add.reduce(x), TypeError, "add.reduce"),
        (lambda: np.add(x, 1, where=x > 0), TypeError, "where="),
        (lambda: np.roll(x, 1), TypeError, "np.roll"),
        (lambda: np.where(x), TypeError, "copy_if"),
        (lambda: np.isin(x, range(65)), ValueError, "64"),
        (lambda: x + np.ones(2), ValueError, r"\(3,\) and \(2,\)"),
        (lambda: x + 1j, TypeError, "complex128"),
        (lambda: x + "a", TypeError, "Expr"),
        (lambda: x & gp.gt(0), TypeError, "Predicate"),
        (lambda: np.sum(x, initial=1), TypeError, "sum with initial="),
        (lambda: np.less(x, 1, dtype="f4"), TypeError, "gives bool"),
        (lambda: gp.gt(0)(x, device="cpu"), TypeError, "no options"),
        (lambda: x << 1.5, TypeError, "left_shift"),
        (lambda: x.astype("c8"), TypeError, "complex64"),
        (lambda: gp.lazy(["a"]), TypeError, "<U1"),
        (lambda: x[x > 0], IndexError, "copy_if"),
        (lambda: x[3], IndexError, "out of bounds"),
        (lambda: bool(x), TypeError, "truth value"),
        (lambda: 0 < x < 2, TypeError, "truth value"),
        (lambda: pickle.dumps(x), TypeError, "pickled"),
        (gp.Expr, TypeError, "lazy"),
        (lambda: gp.evaluate(x, out=x), TypeError, "not Expr"),
        (lambda: gp.evaluate(x + 0.5, out=np.zeros(3, int)), TypeError, "float64"),
        (lambda: np.add(x, 0.5, out=np.zeros(3, int)), TypeError, "float64"),
    ]:
        with pytest.raises(kind, match=cause):
            call()
    assert copy.copy(x) is x


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2"])
def test_narrow_integers_wrap_only_where_numpys_do(backend, dtype):
    x, y = values((2, 3, 1501), dtype)
    formulas = [
        lambda x, y: (x - y) * x + 3,
        lambda x, y: -x ^ (~y | 9) & x,
        lambda x, y: (x + y < y) | (x * y == 0) ^ (x >= 7),
        lambda x, y: np.where(x * x > y, np.maximum(x, y), np.minimum(x + y, 100)),
        lambda x, y: x.astype("i4") + y > x,
        lambda x, y: x.astype("u4") * y != 40_000,
        lambda x, y: x.astype("i4") <= 1 << 16,
        lambda x, y: x.astype("u4") > y.astype("u4"),
        lambda x, y: np.maximum(x.astype("i4") * y, 0).astype(dtype),
        lambda x, y: np.where(x > y, x.astype("i4") * 300, x) == x,
        lambda x, y: (x.astype("i4") * 70_001).astype(dtype),
        lambda x, y: (x.astype("i1") + 1).astype(dtype),
    ]
    for a, b in (x, y), (x[:, ::2], y[0, ::2]), (x, y[:, :1]), (x[:, :5], y[0, :5]):
        lazy_a, lazy_b = gp.lazy(backend.put(a)), gp.lazy(backend.put(b))
        for formula in formulas:
            assert_same(backend(gp.evaluate, formula(lazy_a, lazy_b)), formula(a, b))


def test_the_negation_of_bools_with_any_byte(backend):
    flags = (np.arange(1301) % 3 * 77).astype("u1")
    own = backend.put(flags.copy().view("?"))
    for formula in ~gp.lazy(own), gp.lazy(own) ^ True:
        assert backend(gp.evaluate, formula).tobytes() == (flags == 0).tobytes()
    assert backend(gp.evaluate, gp.lazy(own) ^ False).tobytes() == (flags != 0).tobytes()
    assert backend(gp.evaluate, ~gp.lazy(own), out=own).tobytes() == (flags == 0).tobytes()
