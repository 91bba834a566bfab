"""What a DeviceArray and an Expr have in common: NumPy's operators, protocols and reductions."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from types import FunctionType
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from .._base import typed
from .._base.dtypes import DType
from .._base.layout import Shape

if TYPE_CHECKING:
    from .device_array import Array

_Array = TypeVar("_Array")


@functools.cache
def overloads() -> Any:
    """The one way up through the layers: an array's methods are made of the primitives."""
    return importlib.import_module("pygpuprim._ops.overloads")


def _unary(ufunc: np.ufunc) -> Callable[[_Array], _Array]:
    return lambda self: overloads().operate(ufunc, self)


def _binary(ufunc: np.ufunc) -> typed.Operator:
    return typed.Operator(lambda self, other: overloads().operate(ufunc, self, other))


def _both_ways(ufunc: np.ufunc) -> tuple[typed.Operator, typed.Operator]:
    reflected = typed.Operator(lambda self, other: overloads().operate(ufunc, other, self))
    return _binary(ufunc), reflected


def in_place(ufunc: np.ufunc) -> Callable[[_Array, Any], _Array]:
    return lambda self, other: ufunc(self, other, out=self)


def _method(name: str) -> Callable[..., Any]:
    def method(self: Any, *args: Any, **options: Any) -> Any:
        return overloads().FUNCTIONS[getattr(np, name)](self, *args, **options)

    method.__doc__ = f"""Call `pygpuprim.{name}` on this array or expression.

    Parameters
    ----------
    *args, **options
        The arguments of `pygpuprim.{name}`. By position they follow NumPy's order.

    Returns
    -------
    scalar, numpy.ndarray or DeviceArray
        The result, which is never an `Expr`.
    """
    return method


class Operators:
    __slots__ = ()
    __pandas_priority__ = 5000  # above a DataFrame's, so that pandas leaves the operator to us

    __add__, __radd__ = _both_ways(np.add)
    __sub__, __rsub__ = _both_ways(np.subtract)
    __mul__, __rmul__ = _both_ways(np.multiply)
    __truediv__, __rtruediv__ = _both_ways(np.divide)
    __floordiv__, __rfloordiv__ = _both_ways(np.floor_divide)
    __mod__, __rmod__ = _both_ways(np.remainder)
    __and__, __rand__ = _both_ways(np.bitwise_and)
    __or__, __ror__ = _both_ways(np.bitwise_or)
    __xor__, __rxor__ = _both_ways(np.bitwise_xor)
    __lshift__, __rlshift__ = _both_ways(np.left_shift)
    __rshift__, __rrshift__ = _both_ways(np.right_shift)
    _power, __rpow__ = _both_ways(np.power)
    __lt__, __le__ = _binary(np.less), _binary(np.less_equal)
    __gt__, __ge__ = _binary(np.greater), _binary(np.greater_equal)
    __eq__, __ne__ = _binary(np.equal), _binary(np.not_equal)
    __neg__, __pos__ = _unary(np.negative), _unary(np.positive)
    __abs__, __invert__ = _unary(np.absolute), _unary(np.invert)
    __hash__ = object.__hash__

    sum, prod, mean = _method("sum"), _method("prod"), _method("mean")
    min, max = _method("min"), _method("max")
    argmin, argmax = _method("argmin"), _method("argmax")
    any, all = _method("any"), _method("all")
    var, std, cumsum = _method("var"), _method("std"), _method("cumsum")

    @typed.Operator
    def __pow__(self, other: Any) -> Any:
        is_square = type(other) is int and other == 2  # as in NumPy, whose dtype differs for bools
        return overloads().operate(np.square, self) if is_square else self._power(other)

    def __matmul__(self, other: Any) -> Any:
        return overloads().matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return overloads().matmul(other, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return overloads().array_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return overloads().array_function(function, types, args, options)


def publish_methods(kind: type) -> None:
    """Make pickle and help() name the methods that are made here as the class's own."""
    for name, member in (*vars(Operators).items(), *vars(kind).items()):
        if isinstance(member, FunctionType):
            member.__name__, member.__qualname__ = name, f"{kind.__name__}.{name}"
            member.__module__ = "pygpuprim"


class Derived(Operators):
    """What the layers below `_expr` know of an Expr."""

    __slots__ = ()

    _operand = None  # so the core asks it to `_bind`

    if TYPE_CHECKING:

        @property
        def shape(self) -> Shape: ...
        @property
        def dtype(self) -> DType: ...
        @property
        def ndim(self) -> int: ...
        @property
        def size(self) -> int: ...
        @property
        def nbytes(self) -> int: ...
        @property
        def T(self) -> Self: ...
        @property
        def _arrays(self) -> tuple[Array, ...]: ...
        @property
        def _cost(self) -> Any: ...  # the `Cost` of an item
        @property
        def _in_batches(self) -> bool: ...
        @property
        def _has_nulls(self) -> bool: ...
        def __len__(self) -> int: ...
        def _loaded(self, blocks: dict[Any, Any]) -> Self | Array: ...
        def __getitem__(self, key: Any) -> Self: ...
        def _permuted(self, axes: Shape) -> Self: ...
        def _broadcast(self, shape: Shape) -> Self: ...
        def _simplest(self) -> Self | Array: ...
