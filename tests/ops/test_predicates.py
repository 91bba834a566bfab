import functools
import operator
import pickle

import numpy as np
import pytest
from awkward import NUMERIC, assert_same, values

import pygpuprim as gp

COMPARISONS = ["gt", "ge", "lt", "le", "eq", "ne"]
THRESHOLDS = [
    *(0, 1, -1, 2, 255, 256, -129, 2**24 + 1, 2**53 + 1, 2**63, 2**64, -(2**63), True),
    *(
        0.0,
        -0.0,
        0.1,
        -0.1,
        0.5,
        1e-320,
        1e-8,
        65520.0,
        2.0**53,
        2.0**63,
        1e300,
        np.inf,
        -np.inf,
        np.nan,
    ),
    *(np.float64(0.1), np.float32(0.1), np.float16(0.1), np.float32(2**24), np.longdouble("0.1")),
    *(np.int8(-1), np.int64(2**53 + 1), np.int32(2**24 + 1), np.uint64(2**63), np.True_),
]


def near_the_thresholds(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        x = np.array([float(value) for value in THRESHOLDS]).astype(dtype)
        x = np.concatenate([x, np.nextafter(x, np.inf), np.nextafter(x, -np.inf)])
        return np.concatenate([x, -x])
    info = np.iinfo(dtype)
    centres = [int(value) for value in THRESHOLDS if np.isfinite(float(value))] + [
        info.min,
        info.max,
    ]
    items = [centre + step for centre in centres for step in (-600, -2, -1, 0, 1, 2, 600)]
    return np.array([item for item in items if info.min <= item <= info.max], dtype)


@pytest.mark.skipif(np.__version__ < "2", reason="the oracle is NumPy 2's promotion")
@pytest.mark.parametrize("dtype", NUMERIC)
def test_comparisons_promote_as_in_numpy(dtype):
    with np.errstate(all="ignore"):
        x = near_the_thresholds(dtype)
        for value in THRESHOLDS:
            if x.dtype == bool and type(value) is int and value >= 2**63:
                continue  # NumPy overflows
            for name in COMPARISONS:
                expected = getattr(operator, name)(x, value)
                np.testing.assert_array_equal(
                    getattr(gp, name)(value)(x), expected, f"{name} {value!r}"
                )


@pytest.mark.parametrize("dtype", NUMERIC)
def test_combinations(backend, dtype):
    x = values(3000, dtype)
    if x.dtype.kind == "f":
        x[:5] = np.nan, -np.nan, np.inf, -np.inf, -0.0
    for predicate, expected in [
        (gp.isnan(), np.isnan(x)),
        (gp.notnan(), ~np.isnan(x)),
        (gp.isfinite(), np.isfinite(x)),
        (gp.between(1, 100), (x >= 1) & (x <= 100)),
        (gp.between(3, 1), np.zeros(x.shape, bool)),
        (~gp.gt(1), ~(x > 1)),
        (
            gp.lt(0) | gp.isnan() | (gp.gt(2) & ~gp.ge(90)),
            (x < 0) | np.isnan(x) | ((x > 2) & ~(x >= 90)),
        ),
    ]:
        assert_same(backend(predicate, x), expected)
        assert_same(backend(gp.copy_if, x, predicate), x[expected])


def test_limits(backend):
    x = np.arange(200)
    evens = [gp.eq(2 * n) for n in range(65)]
    assert_same(backend(gp.copy_if, x, functools.reduce(operator.or_, evens[:64])), x[:128:2])
    with pytest.raises(ValueError, match="64 separate ranges"):
        backend(gp.copy_if, x, functools.reduce(operator.or_, evens))
    with pytest.raises(ValueError, match="1024"):
        functools.reduce(operator.and_, [gp.gt(0)] * 600)


def test_pickles():
    predicate = (gp.gt(np.float64(0.1)) & ~gp.eq(3)) | gp.isnan()
    x = np.array([0.1, 3, 4, np.nan], "f4")
    assert pickle.loads(pickle.dumps(predicate))(x).tolist() == [True, False, True, True]


def test_opens_pickle_format_1():
    stored = b"\x80\x02cpygpuprim\nPredicate\n)\x81K\x01]("
    stored += b"X\x02\x00\x00\x00gtK\x02\x86X\x01\x00\x00\x00~N\x86e\x86b."
    assert repr(pickle.loads(stored)) == "~gt(2)"
    with pytest.raises(ValueError, match="format 9"):
        pickle.loads(stored.replace(b"K\x01]", b"K\x09]"))


def test_misuse():
    with pytest.raises(TypeError, match="truth value"):
        gp.gt(0) and gp.lt(1)
    with pytest.raises(TypeError, match="only with another"):
        gp.gt(0) & np.ones(3, bool)
    for value in "1", None, 1j, np.arange(2):
        with pytest.raises(TypeError, match="real number"):
            gp.gt(value)


@pytest.mark.parametrize(
    "text",
    [
        "isnan()",
        "~isnan()",
        "notnan()",
        "ne(3)",
        "~ne(3)",
        "between(-1, 2.5)",
        "(~between(0, 1) | (ge(2) & lt(3)))",
        "((gt(0) & ge(1)) & le(2))",
    ],
)
def test_repr_is_as_written(text):
    assert repr(eval(text, vars(gp))) == text


@pytest.mark.parametrize(
    "steps",
    [
        [("near", 1)],
        [],
        [("gt", 1), ("gt", 2)],
        [("gt", 1), ("&", None)],
        [("gt", "1")],
        [("gt", None)],
        [("gt", 1), *[("~", None)] * 1024],
    ],
)
def test_a_damaged_pickle_is_refused(steps):
    with pytest.raises(ValueError, match="damaged, or has an unknown operator"):
        gp.Predicate.__new__(gp.Predicate).__setstate__((1, steps))
