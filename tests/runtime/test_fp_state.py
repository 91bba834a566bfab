"""Flush-to-zero and rounding modes that another library has left switched on."""

import contextlib
import ctypes
import platform

import numpy as np
import pytest
from awkward import values

import pygpuprim as gp

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="sets MXCSR")

LIBM = ctypes.CDLL("libm.so.6")
MODES = {"flush": 0x8040, "down": 0x2000, "up": 0x4000, "to zero and flush": 0xE040}
MODE_BITS, MXCSR = 0xFFC0, 7


def environment():
    words = (ctypes.c_uint32 * 8)()
    LIBM.fegetenv(words)
    return words


@contextlib.contextmanager
def mode(bits):
    saved, changed = environment(), environment()
    changed[MXCSR] |= bits
    LIBM.fesetenv(changed)
    try:
        yield
        assert environment()[MXCSR] & MODE_BITS == changed[MXCSR] & MODE_BITS
    finally:
        LIBM.fesetenv(saved)


def sums(backend, x, cut):
    stats = backend(gp.stats, x, 0)
    results = [
        stats.sum,
        stats.merge(stats).mean,
        stats.var(),
        backend(gp.sum, x, where=gp.gt(cut)),
    ]
    results += [backend(op, x, axis) for op in (gp.sum, gp.mean) for axis in (None, 0, 1)]
    return [result.tobytes() for result in results]


@pytest.mark.parametrize("bits", MODES.values(), ids=MODES)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_mode_changes_no_sum_and_is_left_alone(backend, bits, dtype):
    ordinary = values((3000, 7), dtype)
    subnormal = ordinary * np.finfo(dtype).smallest_subnormal * 99
    cut = float(np.finfo(dtype).smallest_subnormal) * 3
    for x in ordinary, subnormal:
        with gp.config(threads=4, chunk_bytes=20_000):
            gp._expr.predicates._compile.cache_clear()
            with mode(bits):
                under_mode = sums(backend, x, cut)
            gp._expr.predicates._compile.cache_clear()
            assert under_mode == sums(backend, x, cut)


def test_a_callback_sees_the_callers_mode(device):
    seen = []

    def note(done, total):
        seen.append(environment()[MXCSR] & MODES["flush"])
        if done:
            raise ZeroDivisionError

    with mode(MODES["flush"]), pytest.raises(ZeroDivisionError):
        gp.sum(np.broadcast_to(1.0, 2**42), device=device, progress=note)
    assert set(seen) == {MODES["flush"]}
