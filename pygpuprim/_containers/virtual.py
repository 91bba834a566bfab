"""Arrays that are not one stretch of memory. They have imaginary addresses, in which their items
lie in order, so that they are sliced, turned and broadcast as any other array is."""

from __future__ import annotations

import math
from typing import Any, Self

from numpy.typing import NDArray

from .._base import layout
from .._base.dtypes import DType
from .._base.layout import Shape


class Virtual:
    """A view of a `source`. A subclass says how to reach the items."""

    __slots__ = ("dtype", "offset", "shape", "source", "strides")

    def __init__(
        self, source: Any, dtype: DType, shape: Shape, strides: Shape | None = None, offset: int = 0
    ) -> None:
        self.source, self.dtype, self.shape, self.offset = source, dtype, shape, offset
        self.strides = layout.c_strides(shape, self.itemsize) if strides is None else strides

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize or 1

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def key(self) -> tuple[Any, ...]:
        """Equal for views that are the same."""
        return type(self), id(self.source), self.offset, self.shape, self.strides, self.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def _view(self, offset: int, shape: Shape, strides: Shape | None) -> Self:
        return type(self)(self.source, self.dtype, shape, strides, self.offset + offset)

    def __getitem__(self, key: Any) -> Self:
        return self._view(*layout.sliced(self.shape, self.strides, key))

    def _broadcast(self, shape: Shape) -> Self:
        return self._view(0, shape, layout.broadcast_strides(self.shape, self.strides, shape))

    def _permuted(self, axes: Shape) -> Self:
        shape, strides = self.shape, self.strides
        return self._view(0, tuple(shape[a] for a in axes), tuple(strides[a] for a in axes))

    def reshape(self, *shape: Any) -> Self:
        """It must lie in C order."""
        return self._view(0, layout.as_shape(shape[0] if len(shape) == 1 else shape), None)

    def view(self, dtype: DType) -> Self:
        """As a dtype of the same size."""
        return type(self)(self.source, dtype, self.shape, self.strides, self.offset)

    def load(self, blocks: dict[Any, Any]) -> NDArray[Any]:
        """Its items. Views that share `blocks` share their reads."""
        raise NotImplementedError

    def overlaps(self, target: Any) -> bool:
        """Whether writing to that array could change its items."""
        raise NotImplementedError
