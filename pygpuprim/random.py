"""Random numbers that are the same on every device."""

from __future__ import annotations

import operator
import os
import threading
from typing import Any

import numpy as np

from . import _core
from ._arrays.device_array import Array
from ._base.dtypes import DType, canonical, integer_range
from ._base.layout import as_shape, c_strides, checked_nbytes
from ._base.pickling import check_format
from ._dispatch.call import Call
from ._dispatch.placement import Primitive
from ._dispatch.progress import Progress
from ._runtime.devices import Device

__all__ = ["Generator"]

_RANDOM = Primitive("random")
_PICKLE_VERSION = 1

_lock = threading.RLock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def _float_dtype(dtype: Any, user: str) -> DType:
    chosen: DType = np.dtype(dtype)
    if chosen not in (np.float32, np.float64):
        raise TypeError(f"{user} gives float32 or float64, not dtype {chosen}")
    return chosen


def _bound(value: Any, name: str) -> int:
    if isinstance(value, (float, np.floating)) and value.is_integer():
        return int(value)
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be one integer, not {value!r}") from None


def _in_numpys_order(out: Array) -> Array:
    """NumPy fills a Fortran-ordered `out` in the order of its memory."""
    turned = out.T
    steps = zip(turned.shape, turned.strides, c_strides(turned.shape, out.itemsize), strict=True)
    return turned if all(n == 1 or own == contiguous for n, own, contiguous in steps) else out


class Generator:
    """Counter-based random numbers (Philox4x64-10), whose values depend only on the seed.

    `seed` is what `np.random.Philox` takes. Results are NumPy arrays, or DeviceArrays when `device`
    names a GPU. Threads may share a generator, and it can be pickled.

    >>> ours = gp.random.Generator(7).random(3)
    >>> (ours == np.random.Generator(np.random.Philox(7)).random(3)).all().item()
    True
    """

    __slots__ = ("_key", "_spare_half", "_words")

    def __init__(self, seed: Any = None) -> None:
        if not isinstance(seed, np.random.SeedSequence):
            seed = np.random.SeedSequence(seed)
        self._key: tuple[int, ...] = tuple(seed.generate_state(2, np.uint64).tolist())
        self._words = 0  # how many have been drawn
        self._spare_half: int | None = None  # as in NumPy, the next float32 uses it first

    def _claim(self, count: int, halves: bool) -> tuple[int, int]:
        """The draw for item 0, and the one that the others count from."""
        with _lock:
            if not halves or not count:
                self._words += count
                return self._words - count, self._words - count
            spare = self._spare_half
            first = 2 * self._words - (spare is not None)
            self._words = (first + count + 1) // 2
            self._spare_half = first + count if (first + count) % 2 else None
            return first if spare is None else spare, first

    def _draw(
        self,
        kind: int,
        size: Any,
        dtype: DType,
        out: Any,
        device: Device,
        stream: Any,
        progress: Progress,
        low: int = 0,
        span: int = 0,
    ) -> Any:
        shape = () if size is None else as_shape(size)
        checked_nbytes(shape, dtype.itemsize)
        call = Call(_RANDOM, (), out, device, stream, progress, gpu_pays=False)
        if call.target is not None and size is None:
            shape = call.target.shape
        elif out is None and device is not None and size is not None:
            call.keep_results_on_gpu()
        result = call.output(shape, dtype)
        draws = self._claim(result.size, kind == _core.UNIFORM and dtype == np.float32)
        request = kind, *self._key, low % 2**64, span, *draws
        may_turn = kind == _core.UNIFORM and not call.in_batches
        call.steps.random(call, request, _in_numpys_order(result) if may_turn else result)
        if out is not None or size is not None:
            return call.finish()
        return call.end(result[()] if kind == _core.INTEGERS else result.item())

    def random(
        self,
        size: Any = None,
        dtype: Any = np.float64,
        out: Any = None,
        *,
        device: Device = None,
        stream: Any = None,
        progress: Progress = None,
    ) -> Any:
        """Uniform on [0, 1), with the bits of `np.random.Generator(np.random.Philox(seed))`.

        >>> gp.random.Generator(0).random((2, 3), "f4").shape
        (2, 3)
        """
        dtype = _float_dtype(dtype, "random")
        return self._draw(_core.UNIFORM, size, dtype, out, device, stream, progress)

    def standard_normal(
        self,
        size: Any = None,
        dtype: Any = np.float64,
        out: Any = None,
        *,
        device: Device = None,
        stream: Any = None,
        progress: Progress = None,
    ) -> Any:
        """Normal, with mean 0 and variance 1. The values are not NumPy's.

        >>> round(float(gp.std(gp.random.Generator(0).standard_normal(10**6))), 2)
        1.0
        """
        dtype = _float_dtype(dtype, "standard_normal")
        return self._draw(_core.NORMAL, size, dtype, out, device, stream, progress)

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
        *,
        out: Any = None,
        device: Device = None,
        stream: Any = None,
        progress: Progress = None,
    ) -> Any:
        """Uniform on [low, high), or [0, low), with no bias. The values are not NumPy's.

        >>> dice = gp.random.Generator(0).integers(1, 7, 1000)
        >>> print(dice.min(), dice.max())
        1 6
        """
        dtype = canonical(np.dtype(dtype))
        if dtype.kind not in "biu":
            raise TypeError(f"integers gives bool or an integer type, not dtype {dtype}")
        low = _bound(low, "low")
        low, high = (0, low) if high is None else (low, _bound(high, "high"))
        last = high if endpoint else high - 1
        if size is not None and 0 in as_shape(size):
            low = last = 0  # as in NumPy, any bounds do for no items
        if low > last:
            raise ValueError(f"there is no integer from low={low} up to high={high}")
        bounds = range(2) if dtype.kind == "b" else integer_range(dtype)
        if low not in bounds or last not in bounds:
            raise ValueError(f"the range from {low} to {last} is out of bounds for {dtype}")
        return self._draw(
            _core.INTEGERS, size, dtype, out, device, stream, progress, low, last - low
        )

    def __repr__(self) -> str:
        return f"<Generator (Philox4x64-10) after {self._words} words>"

    def __getstate__(self) -> tuple[Any, ...]:
        with _lock:
            return _PICKLE_VERSION, self._key, self._words, self._spare_half

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        check_format(state[0], _PICKLE_VERSION, "this generator was")
        _, key, words, spare_half = state
        numbers = *key, words, spare_half or 0
        if len(key) != 2 or not all(type(n) is int and 0 <= n < 2**64 for n in numbers):
            raise ValueError("this pickled generator is damaged")
        self._key, self._words, self._spare_half = key, words, spare_half
