"""The extension with a stand-in for the GPU, which `pytest --fake-gpu` loads in place of the real.

It runs queued work as late as events allow, or at seeded random moments, on poisoned and guarded
memory, with the CPU's kernels. That exposes missing waits, early reuse and leaks in the pipeline.
It says nothing about a CUDA kernel, or about speed.
"""

import contextlib
import ctypes
import functools
import importlib.abc
import importlib.util
import os
import sys
from pathlib import Path

from buildtools import native

# Names a build to use as it is. Child processes inherit it.
BUILT = "PYGPUPRIM_FAKE_EXTENSION"

FAILURES = ["at once", "out of memory", "at the next wait", "for good"]
# In the order of their bits. Listed apart from the package's own, to catch a slip there.
CAPABILITIES = [
    "host-register",
    "memory-pools",
    "concurrent-managed",
    "new-entry-points",
    "ample-pinning",
    "large-shared-memory",
]


class _Finder(importlib.abc.MetaPathFinder):
    def find_spec(self, name, path, target=None):
        if name == "pygpuprim._core":
            return importlib.util.spec_from_file_location(name, os.environ[BUILT])
        return None


def units():
    own = [native.c_unit(c, "-DGP_CHECKED") for c in sorted(Path(__file__).parent.glob("*.c"))]
    return [*own, *native.host_units(checked=True)]


def build(folder="fake_device"):
    extension = native.ROOT / "build" / folder / "_core.abi3.so"
    native.build(extension, units(), [])
    return extension


def install():
    if BUILT not in os.environ:
        os.environ[BUILT] = str(build())
    sys.meta_path.insert(0, _Finder())
    hidden = os.environ.get("PYGPUPRIM_HIDE", "")
    lack(*(name for name in CAPABILITIES if name in hidden or "all" in hidden), is_reported=False)


def lack(*names, is_reported=True):
    """Before a GPU is opened: the calls that need these capabilities fail from now on."""
    controls().fake_lack(sum(1 << CAPABILITIES.index(name) for name in names), is_reported)


@functools.cache
def controls():
    """The functions that the fake device exports for tests."""
    return ctypes.CDLL(os.environ[BUILT])


def fail_call(nth, how="at once"):
    """Returns how many calls were left of the last such order. 0 ends all failing."""
    return controls().fake_fail_call(nth, FAILURES.index(how))


@contextlib.contextmanager
def room_for_only(on_gpu=4 << 30, pinned=4 << 30):
    """As if other processes had taken the rest, after this thread had made its streams."""
    from pygpuprim._runtime import streams  # not before `install`

    streams.current_stream(0), streams.side_stream(0)
    controls().fake_leave_room(ctypes.c_int64(on_gpu), ctypes.c_int64(pinned))
    try:
        yield
    finally:
        controls().fake_leave_room(ctypes.c_int64(4 << 30), ctypes.c_int64(1 << 40))


@contextlib.contextmanager
def capturing(handle):
    controls().fake_capture(ctypes.c_void_p(handle))
    try:
        yield
    finally:
        controls().fake_capture(None)
