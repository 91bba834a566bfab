"""Builds and calls cub.cu."""

from __future__ import annotations

import ctypes
import functools
import subprocess
from collections.abc import Callable
from pathlib import Path

import pygpuprim as gp
from benchmarks.harness import address
from buildtools.native import ROOT
from buildtools.toolkit import find_toolkit

SOURCE = Path(__file__).with_name("cub.cu")
LIBRARY = ROOT / "build" / "cub" / "libcub_benchmark.so"


@functools.cache
def library() -> ctypes.CDLL | None:
    """None without a toolkit. Delete build/cub to rebuild."""
    toolkit = find_toolkit()
    if not LIBRARY.exists() and toolkit:
        LIBRARY.parent.mkdir(parents=True, exist_ok=True)
        flags = ["-O3", "-std=c++17", "-shared", "-Xcompiler=-fPIC", *toolkit.architecture_flags()]
        flags.append(f"-L{toolkit.static_runtime.parent}")
        subprocess.run([toolkit.nvcc, *flags, SOURCE, "-o", LIBRARY], check=True)
    return ctypes.CDLL(str(LIBRARY)) if LIBRARY.exists() else None


def bind(
    name: str, stream: gp.Stream, *arguments: gp.DeviceArray | int | float
) -> Callable[[], None]:
    """A call with its scratch memory allocated beforehand, as CUB is meant to be used."""
    function = getattr(library(), name)
    function.restype = ctypes.c_int64
    as_c = {
        gp.DeviceArray: lambda array: ctypes.c_void_p(address(array)),
        int: ctypes.c_int,
        float: ctypes.c_float,
    }
    rest = [
        *(as_c[type(value)](value) for value in arguments),
        ctypes.c_void_p(stream.__cuda_stream__()[1]),
    ]
    scratch = gp.empty(function(None, ctypes.c_size_t(0), *rest), "u1")

    def call() -> None:
        if function(ctypes.c_void_p(address(scratch)), ctypes.c_size_t(scratch.size), *rest) < 0:
            raise RuntimeError(f"CUB's {name} failed")

    return call
