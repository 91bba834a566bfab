"""An expression: a formula, and the arrays and scalars that it reads."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _core
from .._arrays.aliasing import key_of
from .._arrays.device_array import Array, DeviceArray, as_column, broadcast
from .._arrays.operators import Derived, overloads
from .._base import layout
from .._base.docstrings import documented
from .._base.dtypes import BOOL, INT64, DType, canonical, numeric
from .._base.hints import ArrayInput, BasicIndex, Scalar
from .._base.layout import Shape
from .._base.pickling import publish
from .._containers import labels
from .._containers.column import Column
from .._containers.stores import Window
from .._containers.virtual import Virtual
from .._dispatch.estimate import Cost
from . import binding, traits
from .costs import cost_of
from .formula import ARRAY, RANGES, SCALAR, Formula, joined, leaf
from .lowering import as_word
from .text import as_text
from .traits import PLAIN, Traits


class Expr(Derived):
    """A deferred computation on arrays, built from `lazy` with NumPy's operators and functions.

    Any primitive takes one in place of an array, and computes it a chunk at a time, with no
    full-size temporary. It supports basic indexing, and `evaluate` gives its value.

    Examples
    --------
    >>> x = gp.lazy([1.0, 4.0, 9.0])
    >>> 2 * np.sqrt(x) + 1
    <Expr 2.0 * sqrt(x0) + 1.0, shape=(3,), dtype=float64>
    >>> print(gp.sum(2 * np.sqrt(x) + 1, where=x > 1))
    12.0
    """

    __slots__ = ("_formula", "_inputs", "_keys", "_shape", "_traits")

    _formula: Formula
    _inputs: tuple[Any, ...]  # arrays, each of which broadcasts to the shape; and constants
    _keys: tuple[Any, ...]  # equal for inputs that are the same
    _shape: Shape
    _traits: Traits

    def __init__(self) -> None:
        raise TypeError("make an Expr with pygpuprim.lazy")

    @property
    def shape(self) -> Shape:
        """The shape of the value."""
        return self._shape

    @property
    def dtype(self) -> DType:
        """The dtype of the value."""
        time = self._traits.time
        return self._formula.terms[-1].dtype if time is None else time

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._shape)

    @property
    def nbytes(self) -> int:
        """The number of bytes that the value would take."""
        return self.size * self.dtype.itemsize

    @property
    def T(self) -> Expr:
        """The expression with its axes reversed."""
        return self._permuted(tuple(range(self.ndim))[::-1])

    @documented
    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Expr:
        """Convert to another dtype, lazily.

        Parameters
        ----------
        $dtype.cast
        copy : bool, default True
            Ignored, since an expression has no memory of its own.

        Returns
        -------
        Expr
            The converted expression.
        """
        wanted = np.dtype(dtype)
        if wanted.kind in "mM" or self._traits.time is not None:
            return overloads().dates.astype(self, wanted)  # type: ignore[no-any-return]
        wanted = numeric(wanted, "astype")
        return self if wanted == self.dtype else operation("astype", wanted, (wanted,), [self])

    def is_null(self) -> Expr:
        """Test whether each element is missing. NaN and NaT are values, not nulls.

        Returns
        -------
        Expr
            A mask, which has no nulls itself.

        Examples
        --------
        >>> gp.evaluate(gp.lazy(np.ma.array([1.0, np.nan, 3.0], mask=[0, 0, 1])).is_null())
        array([False, False,  True])
        """
        valid = self._traits.valid
        nulls = scalar(False, BOOL)._broadcast(self._shape) if valid is None else ~valid
        return nulls._with(Traits(labels=self._labels))

    def fill_null(self, value: ArrayInput | Scalar) -> Expr:
        """Replace the nulls.

        Parameters
        ----------
        value : scalar, array_like or Expr
            What to put in place of each null. It broadcasts and promotes as in `numpy.where`.

        Returns
        -------
        Expr
            The filled expression.

        Examples
        --------
        >>> gp.evaluate(gp.lazy(np.ma.array([1, 2, 3], mask=[0, 1, 0])).fill_null(0))
        array([1, 0, 3])
        """
        valid = self._traits.valid
        return np.where(True if valid is None else valid, self._with_validity(None), value)  # type: ignore[arg-type, return-value]

    def __getitem__(self, key: BasicIndex) -> Expr:
        """Select part of the expression, by basic indexing."""
        shape = layout.sliced(self._shape, self._shape, key)[1]
        key = key if isinstance(key, tuple) else (key,)
        key = key if any(entry is ... for entry in key) else (*key, ...)  # never a NumPy scalar
        sliced = self._viewed(shape, lambda array: array[key])
        if not self._labels:
            return sliced
        kept = labels.indexed(labels.labels_of(self), key)
        return sliced._with(sliced._traits._replace(labels=kept))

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

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if any(isinstance(array, DeviceArray) for array in self._arrays):
            raise TypeError("an Expr of device arrays is not converted implicitly; use gp.to_numpy")
        if copy is False:
            raise ValueError("an Expr has no memory, so it cannot become an array without a copy")
        return np.asarray(overloads().evaluate(self), dtype)

    def __repr__(self) -> str:
        text = as_text(self._formula, self._inputs)
        notes = ", UTC" * self._traits.is_zoned + ", nullable" * self._has_nulls
        return f"<Expr {text}, shape={self._shape}, dtype={self.dtype}{notes}>"

    def __reduce__(self) -> Any:
        raise TypeError("an Expr cannot be pickled; pickle its arrays, or gp.to_numpy of it")

    def __copy__(self) -> Expr:
        return self

    @property
    def _arrays(self) -> tuple[Array, ...]:
        """With those that its validity reads."""
        own, valid = tuple([self._inputs[at] for at in self._formula.arrays]), self._traits.valid
        return own if valid is None else own + valid._arrays

    @property
    def _cost(self) -> Cost:
        return cost_of(self._formula)

    @property
    def _is_one_array(self) -> bool:
        return self._formula.terms[-1].name == ARRAY

    @property
    def _in_batches(self) -> bool:
        return any(isinstance(array, Window) for array in self._arrays)

    @property
    def _has_nulls(self) -> bool:
        """Or may have."""
        return self._traits.valid is not None

    @property
    def _is_zoned(self) -> bool:
        return self._traits.is_zoned

    @property
    def _labels(self) -> labels.Labels:
        return self._traits.labels

    @property
    def _unit(self) -> Any:
        return self._traits.unit

    def _with(self, own: Traits) -> Expr:
        is_plain = own.valid is own.time is own.unit is None and not own.labels
        return _made(
            self._formula, self._inputs, self._keys, self._shape, PLAIN if is_plain else own
        )

    def _bare(self) -> Expr:
        return self._with(PLAIN)

    def _unlabelled(self) -> Expr:
        return self._with(self._traits._replace(labels=(), unit=None))

    def _ticks(self) -> Expr:
        return self._with(self._traits._replace(time=None, is_zoned=False))

    def _with_validity(self, valid: Expr | None) -> Expr:
        valid = None if valid is None else valid._bare()._broadcast(self._shape)
        return self._with(self._traits._replace(valid=valid))

    def _as_mask(self) -> Expr:
        """In which a null is false."""
        valid = self._traits.valid
        return self if valid is None else self._with_validity(None).astype(BOOL) & valid

    def _simplest(self) -> Expr | Array:
        own = self._traits
        if not self._is_one_array or own.valid is not None or own.is_zoned:
            return self
        array = self._inputs[0]
        if isinstance(array, Virtual):
            return self
        array = broadcast(array, self._shape)
        return array if own.time is None else _viewed_as(array, own.time)  # type: ignore[no-any-return]

    def _loaded(self, blocks: dict[Any, Any]) -> Expr | Array:
        """With the items of its files in memory."""

        def load(array: Any) -> Any:
            return array.load(blocks) if isinstance(array, Window) else array

        return self._with_arrays(load, self._shape)._simplest()

    def _with_arrays(self, replace: Callable[[Any], Array], shape: Shape) -> Expr:
        inputs, keys, own = list(self._inputs), list(self._keys), self._traits
        for place in self._formula.arrays:
            inputs[place] = replace(inputs[place])
            keys[place] = key_of(inputs[place])
        if own.valid is not None:
            own = own._replace(valid=own.valid._with_arrays(replace, shape))
        return _made(self._formula, tuple(inputs), tuple(keys), shape, own)

    def _viewed(self, shape: Shape, view: Callable[[Any], Array]) -> Expr:
        return self._with_arrays(lambda array: view(broadcast(array, self._shape)), shape)

    def _permuted(self, axes: Shape) -> Expr:
        turned = self._viewed(
            tuple(self._shape[axis] for axis in axes),
            lambda a: a.transpose(axes) if isinstance(a, np.ndarray) else a._permuted(axes),
        )
        if not self._labels:
            return turned
        each = labels.labels_of(self)
        return turned._with(turned._traits._replace(labels=tuple(each[axis] for axis in axes)))

    def _broadcast(self, shape: Shape) -> Expr:
        own = self._traits
        if own.valid is not None:
            own = own._replace(valid=own.valid._broadcast(shape))
        return _made(self._formula, self._inputs, self._keys, shape, own)

    _bind, _refuse_nulls = binding.bind, binding.refuse_nulls


def _made(
    formula: Formula,
    inputs: tuple[Any, ...],
    keys: tuple[Any, ...],
    shape: Shape,
    own: Traits = PLAIN,
) -> Expr:
    made = Expr.__new__(Expr)
    made._formula, made._inputs, made._keys, made._shape = formula, inputs, keys, shape
    made._traits = own
    return made


def _viewed_as(array: Any, dtype: DType) -> Any:
    return array.view(dtype.newbyteorder(array.dtype.byteorder))


def _of_array(array: Any) -> Expr:
    dtype, own = canonical(array.dtype), PLAIN
    if dtype.kind in "mM":
        array, dtype, own = _viewed_as(array, INT64), INT64, Traits(time=dtype)
    elif type(array) is np.ndarray:
        array = array.view()  # whose shape and dtype nobody else can set
    return _made(leaf(ARRAY, dtype), (array,), (key_of(array),), array.shape, own)


def of_column(column: Column) -> Expr:
    """Of any dtype, though only what moves items takes those that `lazy` does not."""
    x = _of_array(column.values)
    if column.meaning is not None:
        x = x.astype(INT64)._with(Traits(time=column.meaning))
    if column.is_zoned:
        x = x._with(x._traits._replace(is_zoned=True))
    valids = [*(~_of_array(mask) for mask in column.masks), *map(_of_array, column.validities)]
    return x._with_validity(functools.reduce(operator.and_, valids)) if valids else x


def as_expr(x: Any, user: str) -> Expr:
    if type(x) is Expr:
        return x
    if type(x) is np.ndarray or type(x) is DeviceArray:
        made = _of_array(x)
    else:
        column = as_column(x, "x")
        if isinstance(column, DeviceArray):  # another library's, whose stream may not last as long
            _core.settle(column._operand[0])
            column = Column(column)
        made = of_column(column)
        own_labels, unit = labels.labels_of(x), labels.unit_of(x)
        if own_labels or unit is not None:
            made = made._with(made._traits._replace(labels=own_labels, unit=unit))
    numeric(made._formula.terms[-1].dtype, user)
    return made


def scalar(item: Any, dtype: DType) -> Expr:
    """`item` must be one that the dtype holds."""
    word = as_word(item, dtype)
    return _made(leaf(SCALAR, dtype), (word,), ((word, dtype.char),), ())


def within(x: Expr, ranges: bytes) -> Expr:
    """Whether each item lies in a predicate's ranges, which are for its dtype."""
    constants = np.uint64(len(ranges) // 16).tobytes() + ranges
    own = _made(leaf(RANGES, BOOL, len(constants) // 8), (constants,), (constants,), ())
    return operation("within", BOOL, (x._formula.terms[-1].dtype, BOOL), [x, own])


def operation(name: str, dtype: DType, loop: tuple[DType, ...], args: Sequence[Expr]) -> Expr:
    for arg in args:
        if arg._traits is not PLAIN:
            args = traits.prepared(name, dtype, args)
            value = operation(name, dtype, loop, [own._bare() for own in args])
            own = traits.of_operation(name, dtype, args)
            return value._with(own)._with_validity(own.valid)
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


@documented
def lazy(x: ArrayInput) -> Expr:
    """Wrap an array as an expression, on which NumPy's operators and functions are deferred.

    Nothing is copied or computed: like a view, the expression reads `x` when it is used.

    Parameters
    ----------
    $x

    Returns
    -------
    Expr
        An expression whose value is `x`.

    See Also
    --------
    evaluate

    Examples
    --------
    >>> price, discount = gp.lazy([10.0, 20.0, 30.0]), gp.lazy([0.0, 0.5, 0.25])
    >>> print(gp.sum(price * (1 - discount), where=discount > 0))
    32.5
    """
    return as_expr(x, "lazy")


publish("pygpuprim", [Expr, lazy])
