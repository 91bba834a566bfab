"""Prints the worst error of each transcendental function, in units in the last place (ULP)."""

import argparse
import functools
import math

import numpy as np

import pygpuprim as gp

UNARY = [
    *("exp", "expm1", "tanh", "log", "log1p", "log2", "log10"),
    *("sin", "cos", "arcsin", "arccos", "arctan"),
]
BINARY = ["power", "arctan2"]
FUNCTIONS = UNARY + BINARY
DTYPES = ["float32", "float64"]
MPMATH_NAMES = {"arcsin": "asin", "arccos": "acos", "arctan": "atan", "arctan2": "atan2"}


def evaluate(name, *arguments, device="cpu"):
    return gp.evaluate(getattr(np, name)(*map(gp.lazy, arguments)), device=device)


def closest_to_quarter_turns(dtype):
    """In each binade from 1 up, a float very near a multiple of pi/2, from a continued fraction."""
    info, angles, one = np.finfo(dtype), [], 1 << 1300
    half_pi = one  # by Euler's series, so that sampling needs no mpmath
    for k in range(1300, 0, -1):
        half_pi = one + half_pi * k // (2 * k + 1)
    two_over_pi = one * one // half_pi
    for exponent in range(-info.nmant, info.maxexp - info.nmant):
        step = two_over_pi << exponent if exponent >= 0 else two_over_pi >> -exponent
        a, b, before, best = one, step % one, 0, 1
        while (following := a // b * best + before) < 2 << info.nmant:
            a, b, before, best = b, a % b, best, following
        angles.append(math.ldexp(best, exponent))
    return np.array(angles, dtype)


def sample(name, dtype, count, seed=0):
    """About `count` arguments: from every binade, and from where the function is hardest."""
    rng, info = np.random.default_rng(seed), np.finfo(dtype)
    size = count // 5
    least, most = math.log(info.smallest_subnormal), math.log(info.max)

    def between(low, high):
        return rng.uniform(low, high, size)

    def binades(low=info.minexp - info.nmant, high=info.maxexp):
        return np.ldexp(between(1, 2 - float(info.eps)), rng.integers(low, high, size))

    def signed(values):
        return values * rng.choice([-1, 1], size)

    def small():
        return binades(-info.nmant - 2, 0)

    def join(*parts):
        return np.concatenate(parts).astype(dtype)

    if name in ("exp", "expm1", "tanh"):
        ends = rng.choice([least + 9, most - 9], size) + between(-10, 10)
        wide = between(-20, 20) if name == "tanh" else between(least, most)
        return (
            join(signed(binades()), signed(binades(-info.nmant, 6)), between(-2, 2), wide, ends),
        )
    if name in ("log", "log2", "log10"):
        subnormal = binades(high=info.minexp)
        return (join(binades(), subnormal, 1 + signed(small()), between(0.5, 2), between(0, 20)),)
    if name == "log1p":
        return (join(binades(), -binades(high=0), small() - 1, between(-1, 2), binades(-60, 60)),)
    if name in ("sin", "cos"):
        turns = np.rint(binades(0, 44)) * (np.pi / 2)
        hardest = rng.permutation(closest_to_quarter_turns(dtype))[:size]
        return (join(signed(binades()), signed(binades(-30, 44)), between(-7, 7), turns, hardest),)
    if name in ("arcsin", "arccos"):
        ends, middle = signed(1 - small()), signed(between(0.45, 0.55))
        return (join(signed(binades(high=0)), signed(small()), between(-1, 1), ends, middle),)
    if name == "arctan":
        moderate = signed(binades(-30, 60)), between(-1, 1), between(-4, 4), between(0.45, 0.6)
        return (join(signed(binades()), *moderate),)
    if name == "arctan2":
        huge, tiny = (info.maxexp - 2, info.maxexp), (info.minexp - info.nmant, info.minexp + 2)
        ranges = [(), huge, tiny, (-30, 30), (-2, 2)]
        return tuple(join(*(signed(binades(*each)) for each in ranges)) for _ in "yx")
    # A power's exponents are chosen so that the results fill the range, and pass both its ends.
    bases = join(binades(), 1 + signed(small()), between(0.5, 2))
    with np.errstate(divide="ignore"):
        exponents = rng.uniform(least - 1, most + 1, bases.size) / np.log(bases.astype(float))
    whole = np.rint(between(-30, 30))
    return join(bases, between(-20, 20), between(0, 20)), join(exponents, whole, between(-4, 4))


def ulps(result, nearest, residue=0.0):
    """The error of `result`, if the truth is the float64 `nearest` plus `residue` of its ULP."""
    info = np.finfo(result.dtype)
    with np.errstate(all="ignore"):
        size = abs(nearest)
        if np.any(residue):  # a truth just short of a power of two has the finer ULP
            size = np.where(residue * np.sign(nearest) < 0, np.nextafter(size, 0), size)
        exponent = np.frexp(np.maximum(size, info.smallest_normal))[1]
        error = abs(np.ldexp(result - nearest, info.nmant + 1 - exponent) - residue)
        rounded = nearest.astype(result.dtype)
    same = (result == rounded) | (np.isnan(result) & np.isnan(rounded))
    finite = np.isfinite(result) & np.isfinite(rounded)
    return np.where(finite, error, np.where(same, 0, np.inf))


def errors_by_numpy(name, arguments, result):
    """For float32, beside which the error of NumPy's float64 function is nothing."""
    with np.errstate(all="ignore"):
        return ulps(result, getattr(np, name)(*(each.astype(float) for each in arguments)))


def errors_by_mpmath(name, arguments, result):
    import mpmath

    if name == "log2":  # which mpmath has only from 1.4
        function = functools.partial(mpmath.log, b=2)
    else:
        function = getattr(mpmath, MPMATH_NAMES.get(name, name))
    info = np.finfo(result.dtype)
    nearest, residue = np.zeros((2, result.size))
    with mpmath.workprec(120):
        for i, point in enumerate(zip(*(each.tolist() for each in arguments), strict=True)):
            if name == "power" and math.isinf(point[1]):
                nearest[i] = math.pow(*point)
                continue
            truth = function(*map(mpmath.mpf, point))
            nearest[i] = rounded = float(truth)
            if math.isfinite(rounded):
                exponent = mpmath.frexp(max(abs(truth), float(info.smallest_normal)))[1]
                residue[i] = mpmath.ldexp(truth - rounded, info.nmant + 1 - exponent)
    return ulps(result, nearest, residue)


def worst_error(name, arguments, measure=errors_by_mpmath, device="cpu"):
    """The error, and the arguments that give it."""
    errors = measure(name, arguments, evaluate(name, *arguments, device=device))
    at = errors.argmax()
    return float(errors[at]), [float(each[at]) for each in arguments]


def worst_of_every_float32(name, device):
    step = 1 << 13  # so that the temporaries stay in the cache
    blocks = (np.arange(step, dtype="u4") + start for start in range(0, 1 << 32, step))
    return max(worst_error(name, [bits.view("f4")], errors_by_numpy, device) for bits in blocks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=100_000, help="for each function and dtype")
    parser.add_argument(
        "--every-float32", action="store_true", help="try all 2^32 inputs of the unary functions"
    )
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    for name in FUNCTIONS:
        for dtype in DTYPES:
            if options.every_float32 and dtype == "float32" and name in UNARY:
                error, point = worst_of_every_float32(name, options.device)
            else:
                arguments = sample(name, dtype, options.samples)
                error, point = worst_error(name, arguments, device=options.device)
            print(f"{name:8} {dtype} {error:6.3f} at", ", ".join(map(repr, point)), flush=True)


if __name__ == "__main__":
    main()
