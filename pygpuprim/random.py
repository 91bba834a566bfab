"""Random numbers that are the same on every device."""

from __future__ import annotations

import operator
import os
import threading
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._arrays.device_array import Array, ArrayResult, ScalarOrArray
from ._base import typed
from ._base.docstrings import documented
from ._base.dtypes import DType, canonical, integer_range
from ._base.hints import ArrayOutput, Real, ShapeLike, StreamLike
from ._base.layout import as_shape, c_strides, checked_nbytes
from ._base.pickling import check_format
from ._dispatch.call import Call
from ._dispatch.estimate import Cost
from ._dispatch.placement import AS_INPUTS, Extent, Primitive
from ._dispatch.progress import Progress
from ._runtime.devices import Device

__all__ = ["Generator"]

_Seed: TypeAlias = "int | np.integer[Any] | Sequence[int] | NDArray[Any] | np.random.SeedSequence"

_PRIMITIVES = {
    _core.UNIFORM: Primitive("random", Cost(core_ns=2.3, float32_operations=120)),
    _core.INTEGERS: Primitive("random", Cost(core_ns=4, float32_operations=250)),
    _core.NORMAL: Primitive("random", Cost(core_ns=5.8, float64_operations=190)),
}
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
    """Counter-based random numbers (Philox4x64-10) that are the same on every device.

    A value depends only on the seed and on how many were drawn before it. Threads may share a
    generator, and it can be pickled.

    Parameters
    ----------
    seed : int, sequence of int or numpy.random.SeedSequence, optional
        A seed as `numpy.random.Philox` takes it. By default it comes from the operating system.

    Examples
    --------
    >>> ours = gp.random.Generator(7).random(3)
    >>> (ours == np.random.Generator(np.random.Philox(7)).random(3)).all().item()
    True
    """

    __slots__ = ("_key", "_spare_half", "_words")

    def __init__(self, seed: _Seed | None = None) -> None:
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
        nbytes = checked_nbytes(shape, dtype.itemsize)
        extent = AS_INPUTS if size is None else Extent(nbytes // dtype.itemsize, written=nbytes)
        call = Call(_PRIMITIVES[kind], (), out, device, stream, progress, extent)
        if call.target is not None and size is None:
            shape = call.target.shape
        elif out is None and device is not None and size is not None:
            call.keep_results_on_gpu()
        result = call.output(shape, dtype)
        draws = self._claim(result.size, kind == _core.UNIFORM and dtype == np.float32)
        request = kind, *self._key, low % 2**64, span, *draws
        may_turn = kind == _core.UNIFORM and not call.in_batches
        call.run(call.steps.random, request, _in_numpys_order(result) if may_turn else result)
        if out is not None or size is not None:
            return call.finish()
        return call.end(result[()] if kind == _core.INTEGERS else result.item())

    @typed.Floats
    @documented
    def random(
        self,
        size: ShapeLike | None = None,
        dtype: DTypeLike = np.float64,
        out: ArrayOutput | None = None,
        *,
        device: Device = None,
        stream: StreamLike | None = None,
        progress: Progress = None,
    ) -> float | ArrayResult:
        """Draw floats uniformly from [0, 1).

        They have the same bits as those of ``np.random.Generator(np.random.Philox(seed))``.

        Parameters
        ----------
        $size $dtype.random $out $device.random $stream $progress

        Returns
        -------
        $drawn

        Examples
        --------
        >>> gp.random.Generator(0).random((2, 3), "f4").shape
        (2, 3)
        """
        dtype = _float_dtype(dtype, "random")
        return self._draw(_core.UNIFORM, size, dtype, out, device, stream, progress)

    @typed.Floats
    @documented
    def standard_normal(
        self,
        size: ShapeLike | None = None,
        dtype: DTypeLike = np.float64,
        out: ArrayOutput | None = None,
        *,
        device: Device = None,
        stream: StreamLike | None = None,
        progress: Progress = None,
    ) -> float | ArrayResult:
        """Draw from the normal distribution with mean 0 and variance 1.

        The values are not those that NumPy draws from the same seed.

        Parameters
        ----------
        $size $dtype.random $out $device.random $stream $progress

        Returns
        -------
        $drawn

        Examples
        --------
        >>> round(float(gp.std(gp.random.Generator(0).standard_normal(10**6))), 2)
        1.0
        """
        dtype = _float_dtype(dtype, "standard_normal")
        return self._draw(_core.NORMAL, size, dtype, out, device, stream, progress)

    @typed.Integers
    @documented
    def integers(
        self,
        low: Real,
        high: Real | None = None,
        size: ShapeLike | None = None,
        dtype: DTypeLike = np.int64,
        endpoint: bool = False,
        *,
        out: ArrayOutput | None = None,
        device: Device = None,
        stream: StreamLike | None = None,
        progress: Progress = None,
    ) -> ScalarOrArray:
        """Draw integers uniformly from [low, high), with no bias.

        The values are not those that NumPy draws from the same seed.

        Parameters
        ----------
        low : int
            The lowest value; or without `high`, the upper bound of a range that starts at 0.
        high : int, optional
            The upper bound.
        $size
        dtype : dtype_like, default int64
            An integer type, or bool.
        endpoint : bool, default False
            Include the upper bound.
        $out $device.random $stream $progress

        Returns
        -------
        $drawn

        Examples
        --------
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
