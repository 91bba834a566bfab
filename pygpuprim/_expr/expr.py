"""An expression: a formula, and the arrays and scalars that it reads."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays.aliasing import address
from .._arrays.device_array import Array, DeviceArray, as_array, broadcast, stored, uploaded
from .._arrays.operators import Derived, overloads
from .._base import layout
from .._base.dtypes import BOOL, DType, numeric
from .._base.layout import Shape
from .._base.pickling import publish
from .._runtime.devices import CPU
from . import binding
from .formula import ARRAY, RANGES, SCALAR, Formula, joined, leaf
from .lowering import as_word
from .text import as_text

_LARGEST_UPLOAD = 32 << 20


class Expr(Derived):
    """A computation on arrays that has yet to be done, made from `lazy` by NumPy's operators and
    functions. Any primitive takes one in place of an array, and computes it a chunk at a time.

    >>> x = gp.lazy([1.0, 4.0, 9.0])
    >>> 2 * np.sqrt(x) + 1
    <Expr 2.0 * sqrt(x0) + 1.0, shape=(3,), dtype=float64>
    >>> print(gp.sum(2 * np.sqrt(x) + 1, where=x > 1))
    12.0
    """

    __slots__ = ("_formula", "_inputs", "_keys", "_shape")

    _formula: Formula
    _inputs: tuple[Any, ...]  # arrays, each of which broadcasts to the shape; and constants
    _keys: tuple[Any, ...]  # equal for inputs that are the same
    _shape: Shape

    def __init__(self) -> None:
        raise TypeError("make an Expr with pygpuprim.lazy")

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def dtype(self) -> DType:
        return self._formula.terms[-1].dtype

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def nbytes(self) -> int:
        """What its value would take."""
        return self.size * self.dtype.itemsize

    @property
    def T(self) -> Expr:
        """With the axes reversed."""
        return self._permuted(tuple(range(self.ndim))[::-1])

    def astype(self, dtype: Any, *, copy: bool = True) -> Expr:
        """A float that does not fit an integer dtype gives the nearest that does, and NaN 0."""
        wanted = numeric(np.dtype(dtype), "astype")
        return self if wanted == self.dtype else operation("astype", wanted, (wanted,), [self])

    def __getitem__(self, key: Any) -> Expr:
        """By basic indexing."""
        shape = layout.sliced(self._shape, self._shape, key)[1]
        key = key if isinstance(key, tuple) else (key,)
        key = key if any(entry is ... for entry in key) else (*key, ...)  # never a NumPy scalar
        return self._viewed(shape, lambda array: array[key])

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("len() of a 0-d expression")
        return self._shape[0]

    def __iter__(self) -> Iterator[Expr]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        raise TypeError(
            "an Expr has no truth value; use & | ~ rather than and, or, not; or gp.any or gp.all"
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if any(isinstance(array, DeviceArray) for array in self._arrays):
            raise TypeError("an Expr of device arrays is not converted implicitly; use gp.to_numpy")
        if copy is False:
            raise ValueError("an Expr has no memory, so it cannot become an array without a copy")
        return np.asarray(overloads().evaluate(self), dtype)

    def __repr__(self) -> str:
        text = as_text(self._formula, self._inputs)
        return f"<Expr {text}, shape={self._shape}, dtype={self.dtype}>"

    def __reduce__(self) -> Any:
        raise TypeError("an Expr cannot be pickled; pickle its arrays, or gp.to_numpy of it")

    def __copy__(self) -> Expr:
        return self

    @property
    def _arrays(self) -> tuple[Array, ...]:
        return tuple([self._inputs[place] for place in self._formula.arrays])

    @property
    def _is_light(self) -> bool:
        return self._formula.is_light

    def _simplest(self) -> Expr | Array:
        is_one_array = self._formula.terms[-1].name == ARRAY
        return broadcast(self._inputs[0], self._shape) if is_one_array else self

    def _with_arrays(self, replace: Callable[[Any], Array], shape: Shape) -> Expr:
        inputs, keys = list(self._inputs), list(self._keys)
        for place in self._formula.arrays:
            inputs[place] = replace(inputs[place])
            keys[place] = _key_of(inputs[place])
        return _made(self._formula, tuple(inputs), tuple(keys), shape)

    def _viewed(self, shape: Shape, view: Callable[[Any], Array]) -> Expr:
        return self._with_arrays(lambda array: view(broadcast(array, self._shape)), shape)

    def _permuted(self, axes: Shape) -> Expr:
        return self._viewed(
            tuple(self._shape[axis] for axis in axes),
            lambda a: a._permuted(axes) if isinstance(a, DeviceArray) else a.transpose(axes),
        )

    def _broadcast(self, shape: Shape) -> Expr:
        return _made(self._formula, self._inputs, self._keys, shape)

    def _within_reach(self, array: Array, gpu: int, uploads: dict[Any, Any]) -> Array:
        """A broadcast host array goes to the GPU once, and not with each chunk that reads it."""
        own = stored(array)
        if not isinstance(own, np.ndarray) or own.size >= self.size or own.nbytes > _LARGEST_UPLOAD:
            return array
        key = _key_of(np.broadcast_to(own, self._shape))
        if key not in uploads:
            with contextlib.suppress(MemoryError):
                uploads[key] = uploaded(own, gpu)
        return uploads.get(key, array)  # type: ignore[no-any-return]

    def _bind(self, placement: _core.Placement, kept: dict[Any, Any]) -> binding.Bound:
        """The core calls this at the start of each step that reads it, with the step's own dict."""
        if id(self) not in kept:
            arrays = self._arrays
            if placement.gpu != CPU and np.ndarray in map(type, arrays):
                arrays = tuple(self._within_reach(array, placement.gpu, kept) for array in arrays)
            kept[id(self)] = binding.bound(
                self._formula, self._inputs, arrays, self._shape, placement
            )
        return kept[id(self)]  # type: ignore[no-any-return]


def _made(formula: Formula, inputs: tuple[Any, ...], keys: tuple[Any, ...], shape: Shape) -> Expr:
    made = Expr.__new__(Expr)
    made._formula, made._inputs, made._keys, made._shape = formula, inputs, keys, shape
    return made


def _key_of(array: Array) -> tuple[Any, ...]:
    if isinstance(array, DeviceArray):
        return array._operand[1:]
    return address(array), array.shape, array.strides, array.dtype, None


def as_expr(x: Any, user: str) -> Expr:
    if type(x) is Expr:
        return x
    array = as_array(x, "x")
    if isinstance(array, np.ndarray):
        array = array.view()  # whose shape and dtype nobody else can set
    elif array is not x:  # another library's, whose stream may not last as long
        _core.settle(array._operand[0])
    formula = leaf(ARRAY, numeric(array.dtype, user))
    return _made(formula, (array,), (_key_of(array),), array.shape)


def scalar(item: Any, dtype: DType) -> Expr:
    """`item` must be one that the dtype holds."""
    word = as_word(item, dtype)
    return _made(leaf(SCALAR, dtype), (word,), ((word, dtype.char),), ())


def within(x: Expr, ranges: bytes) -> Expr:
    """Whether each item lies in a predicate's ranges, which are for its dtype."""
    constants = np.uint64(len(ranges) // 16).tobytes() + ranges
    own = _made(leaf(RANGES, BOOL, len(constants) // 8), (constants,), (constants,), ())
    return operation("within", BOOL, (x.dtype, BOOL), [x, own])


def operation(name: str, dtype: DType, loop: tuple[DType, ...], args: Sequence[Expr]) -> Expr:
    head = args[0]
    inputs, keys, shape = head._inputs, head._keys, head._shape
    parts = []
    for arg in args[1:]:
        places = []
        for own, key in zip(arg._inputs, arg._keys, strict=True):
            if key in keys:
                places.append(keys.index(key))
            else:
                places.append(len(keys))
                inputs, keys = (*inputs, own), (*keys, key)
        parts.append((arg._formula, tuple(places)))
        if arg._shape and arg._shape != shape:
            shape = layout.broadcast_shapes(shape, arg._shape, name) if shape else arg._shape
    return _made(joined(name, dtype, loop, head._formula, *parts), inputs, keys, shape)


def lazy(x: Any) -> Expr:
    """`x` as an expression. Nothing is copied or computed: like a view, it reads `x` when used.

    >>> price, discount = gp.lazy([10.0, 20.0, 30.0]), gp.lazy([0.0, 0.5, 0.25])
    >>> print(gp.sum(price * (1 - discount), where=discount > 0))
    32.5
    """
    return as_expr(x, "lazy")


publish("pygpuprim", [Expr, lazy])
