import functools
from fractions import Fraction

import numpy as np
import pytest
from ulp_error import BINARY, DTYPES, FUNCTIONS, evaluate, sample, ulps, worst_error

every_function = pytest.mark.parametrize("name", FUNCTIONS)
every_dtype = pytest.mark.parametrize("dtype", DTYPES)


def special_arguments(name, dtype):
    info = np.finfo(dtype)
    whole = 1 / info.eps
    sizes = [0, info.smallest_subnormal, info.smallest_normal, 0.5, 1 - info.epsneg, 1]
    sizes += [1 + info.eps, 1.5, 2, 3, 1000, whole - 0.5, whole + 1, 2 * whole - 1, 2 * whole]
    sizes = np.array([*sizes, info.max, np.inf, np.nan], dtype)
    values = np.concatenate([sizes, -sizes])
    return [grid.ravel() for grid in np.meshgrid(*[values] * (2 if name in BINARY else 1))]


def bits(values):
    """With one NaN, since the payloads and signs of NaNs may differ."""
    return np.where(np.isnan(values), np.nan, values).view(f"u{values.itemsize}")


def assert_exact(name, dtype, *arguments, gives):
    result = evaluate(name, *(np.array(each, dtype) for each in arguments))
    np.testing.assert_array_equal(result, np.array(gives, dtype), strict=True)


@every_dtype
@every_function
def test_within_two_ulp(name, dtype):
    pytest.importorskip("mpmath")
    error, point = worst_error(name, sample(name, dtype, 2500))
    assert error < 2, point


def test_the_measure_counts_last_places():
    results = np.float32([1 + 2**-22, 1, 2**-148, np.inf, np.inf, np.nan, np.nan, 0])
    truths = np.array([1, 1 - 2**-25, 0, 1e39, 1, np.nan, 1, np.inf])
    assert ulps(results, truths).tolist() == [2, 0.5, 2, 0, np.inf, 0, np.inf, np.inf]
    assert ulps(np.array([1 - 2**-53]), np.array([1.0]), -0.25) == 0.75


@every_dtype
@every_function
def test_special_values(name, dtype):
    arguments = special_arguments(name, dtype)
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(*(each.astype(float) for each in arguments)).astype(dtype)
    result = evaluate(name, *arguments)
    special = ~np.isfinite(expected) | (expected == 0)
    for each in arguments:
        special |= ~np.isfinite(each) | (each == 0)
    np.testing.assert_array_equal(bits(result[special]), bits(expected[special]))
    assert ulps(result, expected.astype(float)).max() <= 2


@every_dtype
def test_exact_logarithms(dtype):
    info = np.finfo(dtype)
    twos = np.arange(info.minexp - info.nmant, info.maxexp)
    assert_exact("log2", dtype, np.ldexp(1.0, twos), gives=twos)
    tens = range(int(np.log10(info.max)) + 1)
    assert_exact("log10", dtype, [float(10**k) for k in tens], gives=tens)
    assert_exact("log", dtype, [1], gives=[0])
    assert_exact("exp", dtype, [0], gives=[1])


@every_dtype
def test_exact_powers(dtype):
    info = np.finfo(dtype)
    twos = np.arange(info.minexp - info.nmant, info.maxexp)
    assert_exact("power", dtype, np.full(twos.size, 2), twos, gives=np.ldexp(1.0, twos))
    x = sample("power", dtype, 50_000)[0]
    assert_exact("power", dtype, x, np.ones_like(x), gives=x)
    roots = np.arange(4096)
    assert_exact("power", dtype, roots**2, np.full(roots.size, 0.5), gives=roots)
    cases = [(base, k, base**k) for base in range(-100, 101) for k in range(54)]
    cases = [case for case in cases if abs(case[2]) <= float(info.max)]
    cases = [case for case in cases if Fraction(float(info.dtype.type(case[2]))) == case[2]]
    bases, exponents, powers = zip(*cases, strict=True)
    assert_exact("power", dtype, bases, exponents, gives=powers)


@every_dtype
def test_bounded_functions_reach_one_and_stop(dtype):
    peaks = np.arange(-200, 200)[:, None] * (np.pi / 2)
    angles = (peaks + np.linspace(-4, 4, 101) * np.finfo(dtype).eps ** 0.5).ravel()
    for name, x in [("sin", angles), ("cos", angles), ("tanh", np.linspace(-25, 25, 50_000))]:
        result = evaluate(name, x.astype(dtype))
        assert (result.min(), result.max()) == (-1, 1)


@functools.cache
def varied_arguments(name, dtype):
    """The domain, the special values and random bits, shuffled so that neighbours differ."""
    rng, specials = np.random.default_rng(1), special_arguments(name, dtype)
    noise = [np.frombuffer(rng.bytes(8000), dtype) for _ in specials]
    columns = np.hstack([sample(name, dtype, 10_000), specials, noise])
    return list(np.ascontiguousarray(rng.permutation(columns, axis=1)))


@pytest.fixture(scope="module")
def on_the_cpu():
    """Module-scoped, so it is made before `backend` changes the instruction set."""
    return {
        (name, dtype): evaluate(name, *varied_arguments(name, dtype))
        for name in FUNCTIONS
        for dtype in DTYPES
    }


@every_dtype
@every_function
def test_the_same_bits_everywhere(on_the_cpu, backend, name, dtype):
    arguments = map(backend.put, varied_arguments(name, dtype))
    result = backend.get(evaluate(name, *arguments, device=backend.device))
    np.testing.assert_array_equal(bits(result), bits(on_the_cpu[name, dtype]), strict=True)
