"""An expression made ready for one step in the core."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .. import _core
from .._arrays.aliasing import key_of
from .._arrays.device_array import Array, broadcast, stored, uploaded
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

# As csrc/python/formulas.h takes it: with its constants, its arrays and its shape.
Bound: TypeAlias = "tuple[Program, bytes, tuple[Array, ...], Shape]"


def reduced(op: str, x: Any, dtype: DType, placement: _core.Placement) -> Any:
    """For a check before a step, which neither progress nor the record shows."""
    unrecorded = _core.Placement((placement.gpu, placement.stream, None, False))
    return _core.reduce_all(unrecorded, _core.REDUCE_OPS[op], x, dtype)


def negative_exponent() -> ValueError:
    return ValueError("an integer cannot be raised to a negative integer power; use a float")


def bound(
    formula: Formula,
    inputs: tuple[Any, ...],
    arrays: tuple[Array, ...],
    shape: Shape,
    placement: _core.Placement,
) -> Bound:
    program = compiled(formula)
    words = b"".join([own for own in inputs if type(own) is bytes])
    for exponent in program.signed_exponents if 0 not in shape else ():
        own, read = compiled(exponent, formula), exponent.inputs_read()
        needed = [a for place, a in zip(formula.arrays, arrays, strict=True) if place in read]
        # The core reads an array once, so those that are not needed become one that is.
        some = [
            a if place in read else needed[0]
            for place, a in zip(formula.arrays, arrays, strict=True)
        ]
        own_shape = np.broadcast_shapes(*(array.shape for array in needed))
        part = own, words + own.constants, tuple(some), own_shape
        if reduced("min", part, own.dtype, placement) < 0:
            raise negative_exponent()
    return program, words + program.constants, arrays, shape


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
    arrays = tuple([x._inputs[place] for place in x._formula.arrays])
    if x._is_one_array and _needs_no_program(x, arrays[0]):
        kept[id(x)] = broadcast(arrays[0], x._shape)
    else:
        if placement.gpu != CPU and np.ndarray in map(type, arrays):
            arrays = tuple(_within_reach(array, x, placement.gpu, kept) for array in arrays)
        kept[id(x)] = bound(x._formula, x._inputs, arrays, x._shape, placement)
    return kept[id(x)]  # type: ignore[no-any-return]
