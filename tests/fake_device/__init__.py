"""The extension with a stand-in for the GPU, which `pytest --fake-gpu` loads in place of the real.

It runs queued work as late as events allow, on poisoned and guarded memory, with the CPU's kernels.
That exposes missing waits, early reuse and leaks in the pipeline. It says nothing about a CUDA
kernel, or about speed.
"""

import ctypes
import importlib.abc
import importlib.util
import sys
from pathlib import Path

from buildtools import native

EXTENSION = native.ROOT / "build" / "fake_device" / "_core.abi3.so"


class _Finder(importlib.abc.MetaPathFinder):
    def find_spec(self, name, path, target=None):
        if name == "pygpuprim._core":
            return importlib.util.spec_from_file_location(name, EXTENSION)
        return None


def install():
    own = [native.c_unit(source) for source in Path(__file__).parent.glob("*.c")]
    native.build(EXTENSION, [*own, *native.host_units()], [])
    sys.meta_path.insert(0, _Finder())


def controls():
    """The functions that driver.c exports for tests."""
    return ctypes.CDLL(str(EXTENSION))
