"""Short ways for the usual small expressions, whose programs are cached whole.

Building an Expr for one would take longer than the work does on a small array.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .. import _core
from .._arrays.device_array import DeviceArray, allocate, resident_on
from .._base.dtypes import DType
from .._runtime.streams import current_stream
from . import functions
from .expr import lazy, within
from .lowering import COMPARISONS, Program, as_word, compiled

_STAND_INS = {"int": 1, "float": 1.0}


@functools.lru_cache(maxsize=1024)
def _prepared(ufunc: np.ufunc, *kinds: Any) -> tuple[Program, DType] | None:
    """The program, and the dtype that a number takes. None where the values have a say in those."""
    if any(type(kind) is not str and kind.kind in "mM" for kind in kinds):
        return None
    operands = [_STAND_INS[k] if type(k) is str else np.empty(1, k) for k in kinds]
    formula = functions.call(ufunc, operands)._formula
    loop = formula.terms[-1].loop
    if ufunc is np.power or (
        str in map(type, kinds) and ufunc.__name__ in COMPARISONS and loop[0].kind != "f"
    ):
        return None
    return compiled(formula), loop[0 if type(kinds[0]) is str else -1]


@functools.lru_cache(maxsize=256)
def mask_program(ranges: bytes, dtype: DType) -> tuple[Program, bytes]:
    """With its constants, for a predicate on one array."""
    mask = within(lazy(np.empty(1, dtype)), ranges)
    program = compiled(mask._formula)
    return program, mask._inputs[1] + program.constants


@functools.lru_cache(maxsize=256)
def saxpy_program(dtype: DType, x: DType, y: DType) -> Program:
    """For two arrays; its first constant is the factor."""
    return compiled(scaled_sum(dtype.type(1), np.empty(1, x), np.empty(1, y))._formula)


def scaled_sum(factor: np.generic, x: Any, y: Any) -> Any:
    x, y = (lazy(own).astype(factor.dtype)._unlabelled() for own in (x, y))
    return x * factor + y


def at_once(ufunc: np.ufunc, a: Any, b: Any) -> DeviceArray | None:
    """An operator on two device arrays of one shape, or on one and a number; or else None."""
    array, other = (a, b) if type(a) is DeviceArray else (b, a)
    if type(array) is not DeviceArray:
        return None
    _, _, shape, strides, dtype = array._operand
    if len(shape) > 1 and abs(strides[0]) < abs(strides[-1]):
        return None
    if type(other) is DeviceArray:
        if other._operand[2] != shape or other._gpu != array._gpu:
            return None
        prepared = _prepared(ufunc, dtype, other._operand[4])
        if prepared is None:
            return None
        program = prepared[0]
        bound = program, program.constants, (a, b), shape
    elif type(other) is float or type(other) is int:
        kind = type(other).__name__
        prepared = _prepared(ufunc, dtype, kind) if array is a else _prepared(ufunc, kind, dtype)
        if prepared is None:
            return None
        program, loop = prepared
        word = as_word(functions.as_scalar(other, loop, ufunc.__name__), loop)
        bound = program, word + program.constants, (array,), shape  # type: ignore[assignment]
    else:
        return None
    stream = current_stream(array._gpu)
    result = allocate(shape, program.dtype, stream)
    _core.copy(resident_on(stream), bound, result)
    return result
