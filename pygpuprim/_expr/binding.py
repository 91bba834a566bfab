"""An expression made ready for one step in the core."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .. import _core
from .._arrays.aliasing import key_of
from .._arrays.device_array import Array, DeviceArray, allocate, broadcast, stored, uploaded
from .._base.dtypes import BOOL, DType, is_numeric
from .._base.errors import null_error
from .._base.layout import Shape
from .._containers.virtual import Virtual
from .._runtime.devices import CPU
from .formula import Formula
from .lowering import Program, compiled
from .traits import PLAIN

if TYPE_CHECKING:
    from .expr import Expr

_LARGEST_UPLOAD = 32 << 20
# Items, from which the time that a part saves repays its step of about 20 microseconds.
_WORTH_HOISTING_ON_CPU, _WORTH_HOISTING_ON_GPU = 1 << 22, 1 << 26

# As csrc/python/formulas.h takes it: with its constants, its arrays and its shape.
Bound: TypeAlias = "tuple[Program, bytes, tuple[Array, ...], Shape]"


def _unrecorded(placement: _core.Placement) -> _core.Placement:
    """For work before a step, which neither progress nor the record shows."""
    return _core.Placement((placement.gpu, placement.stream, None, False))


def reduced(op: str, x: Any, dtype: DType, placement: _core.Placement) -> Any:
    return _core.reduce_all(_unrecorded(placement), _core.REDUCE_OPS[op], x, dtype)


def negative_exponent() -> ValueError:
    return ValueError("an integer cannot be raised to a negative integer power; use a float")


def _bound(formula: Formula, inputs: Sequence[Any], shape: Shape) -> Bound:
    program = compiled(formula)
    words = b"".join([own for own in inputs if type(own) is bytes])
    return program, words + program.constants, tuple([inputs[at] for at in formula.arrays]), shape


def _checked(
    formula: Formula, inputs: Sequence[Any], shape: Shape, placement: _core.Placement
) -> Bound:
    whole = _bound(formula, inputs, shape)
    for exponent, places in whole[0].signed_exponents if 0 not in shape else ():
        read = [inputs[place] for place in places]
        own_shape = np.broadcast_shapes(*(read[place].shape for place in exponent.arrays))
        part = _bound(exponent, read, own_shape)
        if reduced("min", part, part[0].dtype, placement) < 0:
            raise negative_exponent()
    return whole


def _hoisted(x: Expr, placement: _core.Placement) -> tuple[Formula, tuple[Any, ...]]:
    """A formula and its inputs, among them what `hoisting` sets apart, computed on that device."""
    from . import hoisting

    is_on_cpu, formula, inputs = placement.gpu == CPU, x._formula, list(x._inputs)
    if all(inputs[at].shape == x._shape and 0 not in inputs[at].strides for at in formula.arrays):
        return formula, x._inputs
    shapes = []
    for place in formula.arrays:
        array, shape = inputs[place], x._shape
        if type(array) is (np.ndarray if is_on_cpu else DeviceArray):
            own = [n if step else 1 for n, step in zip(array.shape, array.strides, strict=True)]
            shape = (1,) * (len(shape) - len(own)) + tuple(own)
        shapes.append(shape)
    split = hoisting.split(formula, tuple(shapes), x.size)
    if split is None:
        return formula, x._inputs
    for (part, places), shape in split.parts:
        read = [inputs[at] if type(inputs[at]) is bytes else stored(inputs[at]) for at in places]
        dtype = part.terms[-1].dtype
        value = np.empty(shape, dtype) if is_on_cpu else allocate(shape, dtype, placement.stream)
        _core.copy(_unrecorded(placement), _checked(part, read, shape, placement), value)
        inputs.append(value)
    rest, places = split.rest
    return rest, tuple(inputs[place] for place in places)


def _within_reach(array: Array, x: Expr, gpu: int, uploads: dict[Any, Any]) -> Array:
    """A broadcast host array goes to the GPU once, and not with each chunk that reads it."""
    own = stored(array)
    if not isinstance(own, np.ndarray) or own.size >= x.size or own.nbytes > _LARGEST_UPLOAD:
        return array
    key = key_of(np.broadcast_to(own, x._shape))
    if key not in uploads:
        with contextlib.suppress(MemoryError):
            uploads[key] = uploaded(own, gpu)
    return uploads.get(key, array)  # type: ignore[no-any-return]


def refuse_nulls(x: Expr, placement: _core.Placement) -> None:
    valid = x._traits.valid
    if valid is not None and x.size and not reduced("all", valid, BOOL, placement):
        raise null_error("a null would reach the result", is_numeric(x._formula.terms[-1].dtype))


def _needs_no_program(x: Expr, array: Array) -> bool:
    """The interpreter takes only numbers, but spares the link a broadcast array's copies."""
    is_plain = x._traits is PLAIN and not isinstance(array, Virtual)
    return not is_numeric(array.dtype) or (array.shape == x._shape and not is_plain)


def bind(x: Expr, placement: _core.Placement, kept: dict[Any, Any]) -> Bound | Array:
    """The core calls this at the start of each step that reads `x`, with the step's own dict.

    A primitive that skips nulls has by then turned them into a mask.
    """
    if id(x) in kept:
        return kept[id(x)]  # type: ignore[no-any-return]
    refuse_nulls(x, placement)
    formula, inputs = x._formula, x._inputs
    if x._is_one_array and _needs_no_program(x, inputs[0]):
        kept[id(x)] = broadcast(inputs[0], x._shape)
        return kept[id(x)]  # type: ignore[no-any-return]
    is_on_cpu = placement.gpu == CPU
    if x.size >= (_WORTH_HOISTING_ON_CPU if is_on_cpu else _WORTH_HOISTING_ON_GPU):
        with contextlib.suppress(MemoryError):
            formula, inputs = _hoisted(x, placement)
    if not is_on_cpu and np.ndarray in map(type, inputs):
        inputs = tuple(
            own if type(own) is bytes else _within_reach(own, x, placement.gpu, kept)
            for own in inputs
        )
    kept[id(x)] = _checked(formula, inputs, x._shape, placement)
    return kept[id(x)]  # type: ignore[no-any-return]
