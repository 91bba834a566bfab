"""Many calls, the refused ones too, leave neither references nor memory behind."""

import contextlib
import ctypes
import gc
import sys

import numpy as np
import pytest
from awkward import table

import pygpuprim as gp
from pygpuprim._tools.jobs import JOBS

CALLS = 100_000


class HeapInfo(ctypes.Structure):
    _fields_ = [(f"field{i}", ctypes.c_size_t) for i in range(10)]


def heap_bytes():
    mallinfo = ctypes.CDLL("libc.so.6").mallinfo2
    mallinfo.restype = HeapInfo
    info = mallinfo()
    return info.field4 + info.field7  # mapped, and in use


def interrupt(done, total):
    raise ZeroDivisionError


# A real driver keeps caches of its own on the heap; the soak covers that.
@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.fake_gpu)])
def test_nothing_leaks(where):
    x, wide, short = table(2), np.array([1e100, 1e50, 1]), np.zeros(1)
    operands = [x, gp.to_device(x)] if where == "cuda" else [x]
    calls = [
        lambda job=job, v=v: gp.to_numpy(job(v, device=where))
        for job, _ in JOBS.values()
        for v in operands
    ]
    calls += [
        lambda: gp.stats(wide, device=where).merge(gp.stats(wide, device=where)).sum,
        lambda: gp.sum(x, device=where, progress=max),
        lambda: gp.sum(x, device=where, progress=interrupt),
        lambda: gp.max(x, where=gp.isnan(), device=where),
        lambda: gp.copy_if(x, gp.notnan(), out=short, device=where),
    ]
    if where == "cuda":
        calls += [
            operands[1].__dlpack__,
            lambda: gp.Event().record(),
            lambda: gp.empty(9, "f4", memory="pinned"),
        ]

    def after(count):
        for _ in range(count // len(calls) + 1):
            for call in calls:
                with contextlib.suppress(ValueError, ZeroDivisionError):
                    call()
        gc.collect()
        gp.trim()
        watched = [*operands, x.dtype, wide, interrupt, max]
        return (
            [*map(sys.getrefcount, watched), gp.memory_usage()],
            sys.getallocatedblocks(),
            heap_bytes(),
        )

    counts, blocks, heap = after(5000)
    later_counts, later_blocks, later_heap = after(CALLS)
    rounds = CALLS // len(calls)
    assert later_counts == counts
    assert later_blocks - blocks < rounds / 2
    assert later_heap - heap < rounds * 16  # half of the smallest block
