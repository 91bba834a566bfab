"""Random expressions, each built twice: of lazy arrays, and by NumPy."""

import operator

import numpy as np
from awkward import NUMERIC, arrays, shapes
from hypothesis import strategies as st

import pygpuprim as gp
from pygpuprim._expr.functions import UFUNCS

_INEXACT = "exp expm1 log log1p log2 log10 tanh sin cos arcsin arccos arctan arctan2 power"
_OPERATORS = "add sub mul truediv floordiv mod lt le gt ge eq ne and_ or_ xor lshift rshift"
INEXACT = _INEXACT.split()
OPERATORS = [getattr(operator, name) for name in _OPERATORS.split()]
EXTREMES = np.minimum, np.maximum, np.fmin, np.fmax
SCALARS = [0, 1, 2, 3, -1, 100, 0.5, -2.5, 1e-3, True, np.float32(1.5), np.int8(-3), np.uint64(5)]


def cast(x, dtype):
    """As documented, where NumPy's result depends on the processor."""
    x, dtype = np.asarray(x), np.dtype(dtype)
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(dtype)
    x, held = np.nan_to_num(x.astype("f8")), np.iinfo(dtype)
    result = np.where((held.min < x) & (x < held.max + 1), x, 0).astype(dtype)
    ends = np.array([held.min, held.max], dtype)
    return np.where(x <= held.min, ends[0], np.where(x >= held.max + 1, ends[1], result))


def by_numpy(ufunc, *args):
    """But with our answers where it defines none. A transcendental function is our own, alone."""
    result = np.asarray(ufunc(*args))
    dtype = result.dtype
    if ufunc in EXTREMES and dtype.kind == "f":  # of two zeros, the second
        a, b = (np.asarray(arg, dtype) for arg in args)
        return np.where(a == b, b, result)
    if ufunc is np.reciprocal and dtype.kind != "f":
        return cast(1 / np.asarray(args[0], "f8"), dtype)
    if ufunc.__name__ in INEXACT and dtype.kind == "f":
        own = [gp.lazy(np.asarray(a, dtype)) if type(a) is np.ndarray else a for a in args]
        return gp.evaluate(ufunc(*own), device="cpu").astype(dtype, casting="no")
    return result


def _step(draw, pool):
    """The next pair, from some of those so far; NumPy's is made first, as it may refuse."""

    def some(count):
        pairs = [draw(st.sampled_from(pool[-3:]))]
        for _ in range(count - 1):
            scalar = draw(st.sampled_from(SCALARS))
            pairs.append((scalar, scalar) if draw(st.booleans()) else draw(st.sampled_from(pool)))
        return zip(*draw(st.permutations(pairs)), strict=True)

    kind = draw(st.sampled_from(["ufunc"] * 3 + ["operator"] * 3 + ["astype", "where", "isin"]))
    if kind == "ufunc":
        ufunc = draw(st.sampled_from([own for own in UFUNCS if own is not np.copysign]))
        ours, numpys = some(ufunc.nin)
        return by_numpy(ufunc, *numpys), ufunc(*ours)
    if kind == "operator":
        function = draw(st.sampled_from(OPERATORS))
        ours, numpys = some(2)
        return np.asarray(function(*numpys)), function(*ours)
    if kind == "where":
        ours, numpys = some(3)
        np.maximum(*numpys[1:])  # which refuses an integer that does not fit, where np.where wraps
        return np.where(*numpys), np.where(*ours)
    (ours,), (numpys,) = some(1)
    if kind == "isin":
        members = draw(st.lists(st.integers(-3, 3), max_size=4))
        return np.isin(numpys, members), np.isin(ours, members)
    dtype = draw(st.sampled_from(NUMERIC))
    return cast(numpys, dtype), ours.astype(dtype)


@st.composite
def expressions(draw, put=lambda array: array, shape=None):
    """An Expr over awkward arrays that broadcast to the shape, and its value."""
    shape = draw(shapes) if shape is None else shape
    pool = []
    for _ in range(draw(st.integers(1, 4))):
        own = shape
        if pool and draw(st.booleans()):
            own = tuple(draw(st.sampled_from([1, n])) for n in shape)
            own = own[draw(st.integers(0, len(own))) :]
        array = draw(arrays(shape=own))
        pool.append((gp.lazy(put(array)), array.astype(array.dtype.newbyteorder("="))))
    whole = pool[0]
    for _ in range(draw(st.integers(1, 10))):
        try:
            with np.errstate(all="ignore"):
                value, expression = _step(draw, pool)
        except (TypeError, OverflowError, ValueError) as error:
            if "pygpuprim" in _raised_in(error):
                raise
            continue
        pool.append((expression, value))
    expression, value = pool[-1]
    if value.shape != shape:
        return np.where(whole[0] == whole[0], expression, expression), np.broadcast_to(value, shape)
    return expression, value


def _raised_in(error):
    trace = error.__traceback__
    while trace.tb_next:
        trace = trace.tb_next
    return trace.tb_frame.f_globals["__name__"]
