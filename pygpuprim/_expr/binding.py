"""An expression made ready for one step in the core."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._arrays.device_array import Array
from .._base.dtypes import DType
from .._base.layout import Shape
from .formula import Formula
from .lowering import Program, compiled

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
