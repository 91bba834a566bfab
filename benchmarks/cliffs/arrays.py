"""Random shapes, layouts and data. One seed gives the same case at any size."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

import pygpuprim as gp

_Item = TypeVar("_Item")
Shape = tuple[int, ...]

FLOATS = "f2", "f4", "f4", "f4", "f8", "f8"
NUMBERS = *FLOATS, "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"
DTYPES = *NUMBERS, "?"
DATA = "normal", "normal", "normal", "sorted", "constant", "spread"

_LENGTHS = 2, 3, 3, 4, 5, 7, 10, 17, 33, 64, 100, 127, 224, 512, 785, 1001
_MOST_FIXED_ITEMS = 1 << 15  # of the axes whose lengths do not follow the size
_VIEWS = "whole", "whole", "whole", "whole", "trimmed", "stepped", "permuted", "Fortran"
_SPREAD_EXPONENTS = {2: 3, 4: 17, 8: 70}  # of e, such that no sum of squares overflows


class Draw:
    """Makes the choices and the arrays of one case, and notes them for its name."""

    def __init__(self, seed: str, nbytes: int, device: str) -> None:
        self._random, self.nbytes, self.device = random.Random(seed), nbytes, device
        self._generator = gp.random.Generator(self._random.getrandbits(32))
        self.notes: list[str] = []

    def one_of(self, choices: Sequence[_Item]) -> _Item:
        return self._random.choice(choices)

    def some_axes(self, ndim: int) -> Shape:
        return tuple(sorted(self._random.sample(range(ndim), self._random.randint(1, ndim))))

    def order(self, ndim: int) -> Shape:
        return tuple(self._random.sample(range(ndim), ndim))

    def shape(self, dtype: str, ndims: Sequence[int] = (1, 2, 2, 2, 3, 3, 4, 5)) -> Shape:
        """One axis, or sometimes two, take the items that the others leave."""
        ndim = self.one_of(ndims)
        long = self._random.sample(range(ndim), min(ndim, self.one_of([1, 1, 1, 2])))
        lengths = [_MOST_FIXED_ITEMS + 1]
        while math.prod(lengths) > _MOST_FIXED_ITEMS:
            lengths = [1 if axis in long else self.one_of(_LENGTHS) for axis in range(ndim)]
        items = self.nbytes // max(np.dtype(dtype).itemsize, 2) // math.prod(lengths)
        for axis in long:
            lengths[axis] = max(int(items ** (1 / len(long))) - self.one_of([0, 0, 1, 3]), 2)
        return tuple(lengths)

    def _items(self, count: int, dtype: np.dtype, data: str) -> Any:
        generator, device = self._generator, self.device
        if data == "constant":
            return gp.evaluate(gp.lazy(self.integers(count, 1, "u1") + 1).astype(dtype))
        if dtype.kind == "b":
            return generator.random(count, "f4", device=device) < 0.5
        if dtype.kind != "f":
            limits = np.iinfo(dtype)
            low, high = (limits.min, limits.max) if data == "spread" else (0, 100)
            return generator.integers(low, high, count, dtype, device=device)
        wide = "f8" if dtype.itemsize == 8 else "f4"
        items = gp.lazy(generator.standard_normal(count, wide, device=device))
        if data == "spread":
            exponents = gp.lazy(generator.random(count, "f4", device=device)) * 2 - 1
            items = items * np.exp(exponents.astype(wide) * _SPREAD_EXPONENTS[dtype.itemsize])
        return gp.evaluate(items.astype(dtype))

    def array(
        self, shape: Shape, dtype: str, data: str | None = None, views: Sequence[str] = _VIEWS
    ) -> Any:
        data, view = data or self.one_of(DATA), self.one_of(views)
        ndim, axis = len(shape), self._random.randrange(len(shape))
        orders = {"permuted": self.order(ndim), "Fortran": tuple(reversed(range(ndim)))}
        order = orders.get(view, tuple(range(ndim)))
        lengths, index = list(shape), [slice(None)] * ndim
        if view == "trimmed":
            lengths[axis], index[axis], view = shape[axis] + 2, slice(1, -1), f"[1:-1] on {axis}"
        elif view == "stepped":
            lengths[axis], index[axis], view = (
                shape[axis] * 2,
                slice(0, None, 2),
                f"[::2] on {axis}",
            )
        elif view == "permuted":
            view = f"stored as {order}"
        flat = self._items(math.prod(lengths), np.dtype(dtype), data)
        flat = gp.sort(flat) if data == "sorted" else flat
        stored = flat.reshape([lengths[axis] for axis in order])
        usual = "normal", "whole"
        words = [np.dtype(dtype).name, "x".join(map(str, shape)), data, view]
        self.notes.append(" ".join(word for word in words if word not in usual))
        return _permuted(stored, np.argsort(order).tolist())[tuple(index)]

    def any_array(self, dtypes: Sequence[str] = DTYPES, data: str | None = None) -> Any:
        dtype = self.one_of(dtypes)
        return self.array(self.shape(dtype), dtype, data)

    def mask(self, shape: Shape, shares: Sequence[float] = (0.001, 0.1, 0.5, 0.99)) -> Any:
        share = self.one_of(shares)
        self.notes.append(f"a mask of {share:.1%} on {len(shape)} axes")
        return self._generator.random(shape, "f4", device=self.device) < share

    def integers(self, count: int, below: int, dtype: str = "i8") -> Any:
        return self._generator.integers(0, below, count, dtype, device=self.device)

    def keys(self, count: int, groups: int, dtype: str) -> Any:
        kind = self.one_of(["random", "random", "sorted", "skewed"])
        self.notes.append(f"{groups} {kind} {np.dtype(dtype).name} keys")
        keys = self.integers(count, groups, dtype)
        if kind == "skewed":
            is_rare = gp.lazy(self.integers(count, 10, "u1")) == 0
            return gp.evaluate(np.where(is_rare, gp.lazy(keys), 0))
        return gp.sort(keys) if kind == "sorted" else keys


def _permuted(array: Any, order: list[int]) -> Any:
    """A view, which `gp.transpose` is not."""
    return (
        array.transpose(order) if isinstance(array, np.ndarray) else array._permuted(tuple(order))
    )
