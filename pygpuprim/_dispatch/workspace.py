"""Temporary arrays, and steps on them, where a call runs: for a primitive of several stages."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays.device_array import DeviceArray, allocate, resident_on, uploaded
from .._arrays.operators import Derived
from .._base import layout
from .._base.dtypes import DType, canonical
from .._base.layout import Shape
from .._runtime import config
from .._runtime.streams import side_stream
from .call import Call

_MOST_BYTES = 128 << 20
_MOST_CHUNKS = 256  # if their size is configured
_SHARE_OF_THE_GPU = 16
_LEAST_BYTES = 4096

_Result = TypeVar("_Result")


class Workspace:
    """The call's primitive must be one that `needs_stream`."""

    __slots__ = ("aside", "budget", "call", "passes", "stream")

    passes: Any  # for a step that reads the call's inputs,
    aside: _core.Placement  # and for any other, which neither progress nor the record shows

    def __init__(self, call: Call) -> None:
        call.start()
        own, chunk_bytes = call.placement, config.chunk_bytes()
        self.call, self.passes, self.stream = call, call, own.stream
        self.aside = _core.Placement((own.gpu, own.stream, None, True))
        # For one temporary array. A stage has a few, and a sort its scratch memory.
        self.budget = min(_MOST_BYTES, _MOST_CHUNKS * chunk_bytes) if chunk_bytes else _MOST_BYTES
        if self.stream is not None:
            self.budget = min(self.budget, _core.gpu_room(own.gpu) // _SHARE_OF_THE_GPU)

    def inner(self) -> Workspace:
        """For the same work on a temporary, which is no pass over the inputs."""
        own = Workspace.__new__(Workspace)
        own.call, own.stream, own.budget = self.call, self.stream, self.budget
        own.passes = own.aside = self.aside
        return own

    def run(self, stages: Callable[[], _Result], reads: Iterable[Any], least: int = 0) -> _Result:
        """Again with a smaller budget, down to `least`, if others have filled the GPU."""
        self.call.expect(*reads)
        if self.call.progress is not None:
            self.call.progress(0, 0)
        while True:
            try:
                return stages()
            except MemoryError:
                is_least = self.budget <= max(least, _LEAST_BYTES)
                if self.stream is None or is_least or self.call.was_stopped:
                    raise
            self.budget //= 4

    def count_pass(self, *read: Any) -> None:
        """For inputs that were read by steps aside."""
        if self.passes is self.call:
            nbytes = sum(own.nbytes for own in read if own is not None)
            self.call.bytes_in += nbytes
            self.call.chunks += 1
            if self.call.progress is not None:
                self.call.progress(nbytes, nbytes)

    def new(self, shape: Shape, dtype: DType) -> Any:
        if self.stream is None:
            return np.empty(shape, canonical(dtype))
        return allocate(shape, dtype, self.stream)

    def zeros(self, shape: Shape, dtype: DType) -> Any:
        if self.stream is None:
            return np.zeros(shape, dtype)
        array = allocate(shape, dtype, self.stream)
        if array.size:
            _core.clear(self.aside, array)
        return array

    def holds(self, x: Any) -> bool:
        """Whether it is an array such as `new` gives."""
        if self.stream is None:
            return type(x) is np.ndarray and x.flags.carray and x.dtype.isnative
        return type(x) is DeviceArray and is_contiguous(x) and not x._operand[1] % x.itemsize

    def held(self, x: Any, shape: Shape) -> Any:
        """Its items in C order, as such an array, which may be itself and must not be written."""
        is_readable = self.stream is None and type(x) is np.ndarray and x.flags.aligned
        if not ((is_readable and x.flags.c_contiguous and x.dtype.isnative) or self.holds(x)):
            source, x = x, self.new(x.shape, x.dtype)
            self.copy(source, x)
        return x if x.shape == shape else x.reshape(shape)

    def copy(self, source: Any, target: Any) -> None:
        if isinstance(source, Derived):
            _core.copy(self.aside, source._loaded({}) if source._in_batches else source, target)
        else:
            _core.deliver(self.aside, source, target)

    def sent(self, table: Any) -> Any:
        """A contiguous table, with no wait for what is queued."""
        is_there = self.stream is None or type(table) is DeviceArray
        return table if is_there else uploaded(table, self.aside.gpu)

    def peeked(self, own: Any) -> NDArray[Any]:
        """A temporary, fetched with no wait for what has been queued since it was written."""
        if isinstance(own, np.ndarray):
            return own
        on_host = np.empty(own.shape, own.dtype)
        _core.deliver(_core.Call(resident_on(side_stream(self.aside.gpu)), True), own, on_host)
        return on_host

    def fetched(self, array: Any) -> NDArray[Any]:
        if isinstance(array, np.ndarray):
            return array
        on_host = np.empty(array.shape, array.dtype)
        self.copy(array, on_host)
        return on_host


def is_contiguous(array: Any) -> bool:
    if isinstance(array, np.ndarray):
        return array.flags.c_contiguous
    shape, strides = array.shape, array.strides
    packed = layout.c_strides(shape, array.itemsize)
    return strides == packed or all(
        length == 1 or a == b for length, a, b in zip(shape, strides, packed, strict=True)
    )
