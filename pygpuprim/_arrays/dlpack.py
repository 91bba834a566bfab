"""DLPack's numbers and conventions."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._base.dtypes import DType
from .._base.layout import c_strides
from .._runtime.streams import LEGACY_STREAM, usable_handle

CPU, CUDA, CUDA_MANAGED = 1, 2, 13
READ_ONLY, IS_COPIED = 1, 2

_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
_KINDS = {code: kind for kind, code in _CODES.items()}
_BITS = {"i": (8, 16, 32, 64), "u": (8, 16, 32, 64), "f": (16, 32, 64), "c": (64, 128), "b": (8,)}


def encode_dtype(dtype: DType) -> tuple[int, int]:
    if 8 * dtype.itemsize not in _BITS.get(dtype.kind, ()) or not dtype.isnative:
        raise BufferError(f"DLPack cannot describe dtype {dtype}")
    return _CODES[dtype.kind], 8 * dtype.itemsize


def decode_dtype(code: int, bits: int, lanes: int) -> DType:
    kind = _KINDS.get(code, "")
    if lanes != 1 or bits not in _BITS.get(kind, ()):
        name = f"bfloat{bits}" if code == 4 else f"(DLPack code {code}, {bits} bits, {lanes} lanes)"
        raise TypeError(f"dtype {name} is not supported; convert the array to float32 first")
    return np.dtype(f"{kind}{bits // 8}")


def request_capsule(producer: Any, stream: int) -> object:
    try:
        return producer.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # a producer from before 1.0
        return producer.__dlpack__(stream=stream)


def consumer_stream(stream: int | None) -> int:
    """The handle of the stream that must wait for the data, or 0 for none."""
    if stream is None:
        return LEGACY_STREAM
    if not isinstance(stream, int):
        raise TypeError(f"stream must be an integer or None, not {type(stream).__name__}")
    if stream == 0 or stream < -1:
        raise ValueError(f"stream={stream} is not allowed; the legacy default stream is 1")
    return 0 if stream == -1 else usable_handle(stream)


def host_capsule(copy: Any, versioned: bool) -> object:
    """Of a NumPy array that was made for the consumer, which NumPy's own export would not say."""
    kind, steps = encode_dtype(copy.dtype), c_strides(copy.shape, 1)
    address = copy.__array_interface__["data"][0]
    return _core.dlpack_export(
        copy, address, (CPU, 0), kind, copy.shape, steps, versioned, IS_COPIED
    )
