"""NumPy's operations on every dtype, in terms of the few that the interpreters have."""

from __future__ import annotations

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base.dtypes import BOOL, FLOAT32, FLOAT64, INT64, UINT64, DType, integer_range
from .assembly import OPCODES, Statement, Value, assembled
from .formula import ARRAY, Formula, Part, pruned

COMPARISONS = "less", "less_equal", "greater", "greater_equal", "equal", "not_equal"

_INT32, _UINT32 = np.dtype("i4"), np.dtype("u4")
# By the kind of the arguments, the operations that are another's; or None, that change nothing.
_WHOLE: dict[str, str | None] = dict.fromkeys(["positive", "floor", "ceil", "trunc"])
_WHOLE |= {"fmin": "minimum", "fmax": "maximum"}
_ALIASES: dict[str, dict[str, str | None]] = {
    "f": {"positive": None},
    "i": _WHOLE,
    "u": _WHOLE | {"absolute": None, "fmod": "remainder"},
    "b": _WHOLE
    | {"absolute": None, "logical_not": "invert"}
    | dict.fromkeys(["add", "maximum", "fmax", "logical_or"], "bitwise_or")
    | dict.fromkeys(["multiply", "minimum", "fmin", "logical_and"], "bitwise_and")
    | dict.fromkeys(["not_equal", "logical_xor"], "bitwise_xor"),
}


class Program(NamedTuple):
    """As the core takes it. Its constants are the formula's, in order, and then its own."""

    code: bytes
    slots: int
    is_wide: bool
    dtype: DType
    constants: bytes
    signed_exponents: tuple[Part, ...]  # which must not be negative


def computed(dtype: DType) -> DType:
    """The dtype that the interpreters hold it in."""
    if dtype.itemsize >= 4 or dtype.kind == "b":
        return dtype
    return {"f": FLOAT32, "i": _INT32, "u": _UINT32}[dtype.kind]


def as_word(item: Any, dtype: DType) -> bytes:
    """The constant that stands for a value of the dtype."""
    word: bytes = computed(dtype).type(item).tobytes()
    return word.ljust(8, b"\0")


def _short_name(dtype: DType) -> str:
    return f"{dtype.kind}{8 * dtype.itemsize}"


class _Lowering:
    def __init__(self, first_constant: int) -> None:
        self.statements: list[Statement] = []
        self.constants: dict[bytes, int] = {}
        self.first_constant = first_constant
        self.is_wide = False

    def constant(self, item: Any, dtype: DType) -> Value:
        own = self.constants.setdefault(as_word(item, dtype), len(self.constants))
        return Value(_core.FROM_CONSTANT, self.first_constant + own, dtype)

    def emit(self, name: str, dtype: DType, *args: Value) -> Value:
        """Where only the bits matter, the unsigned type's operation serves."""
        own = _short_name(computed(args[0].dtype))
        opcode = next(o for o in (name, f"{name}_{own}", f"{name}_u{own[1:]}") if o in OPCODES)
        self.statements.append(Statement(opcode, args))
        self.is_wide |= 8 in (dtype.itemsize, *(arg.dtype.itemsize for arg in args))
        return Value(_core.FROM_SLOT, len(self.statements) - 1, dtype)

    def narrowed(self, value: Value, dtype: DType) -> Value:
        if dtype == computed(dtype):
            return value._replace(dtype=dtype)
        return self.emit(f"to_{_short_name(dtype)}", dtype, value)

    def cast(self, value: Value, dtype: DType) -> Value:
        own, wanted = computed(value.dtype), computed(dtype)
        if value.dtype == dtype:
            return value
        if dtype == BOOL:
            return self.emit("not_equal", BOOL, value, self.constant(0, own))
        if own == FLOAT64 and dtype.char == "e":  # in one rounding
            return self.narrowed(value, dtype)
        if own.kind == "f" and dtype.kind != "f":
            value = self.emit(f"to_{_short_name(wanted)}", wanted, value)
            if dtype != wanted:
                bounds = (self.constant(integer_range(dtype)[end], wanted) for end in (0, -1))
                value = self.operation("clip", wanted, value, *bounds)
            return value._replace(dtype=dtype)
        is_exact = np.can_cast(value.dtype, dtype)
        if dtype.kind == "f" and own != wanted:
            value = self.emit(f"to_{_short_name(wanted)}", wanted, value)
        elif own.itemsize != wanted.itemsize:
            value = self.emit(f"to_u{8 * wanted.itemsize}", wanted, value)
        return value._replace(dtype=dtype) if is_exact else self.narrowed(value, dtype)

    def comparison(self, name: str, a: Value, b: Value) -> Value:
        if a.dtype == b.dtype:
            own = _UINT32 if a.dtype == BOOL else a.dtype
            return self.emit(name, BOOL, self.cast(a, own), self.cast(b, own))
        # An int64 and a uint64, which compare as unsigned unless the one is negative.
        signed, sample = (a, (-1, 0)) if a.dtype == INT64 else (b, (0, -1))
        is_negative = self.emit("less", BOOL, signed, self.constant(0, INT64))
        otherwise = self.emit(name, BOOL, a._replace(dtype=UINT64), b._replace(dtype=UINT64))
        outcome = self.constant(getattr(np, name)(*sample), BOOL)
        return self.emit("choose", BOOL, is_negative, outcome, otherwise)

    def within(self, x: Value, ranges: Value) -> Value:
        bits = np.dtype(f"u{x.dtype.itemsize}")
        if x.dtype.char == "e":
            x = self.emit("half_bits", bits, x)
        elif x.dtype == BOOL:
            x = self.cast(x, bits)
        return self.emit("within", BOOL, x, ranges._replace(dtype=bits))

    def nan_to_num(self, x: Value, nan: Value, highest: Value, lowest: Value) -> Value:
        result = self.emit("choose", x.dtype, self.emit("isnan", BOOL, x), nan, x)
        for infinity, stand_in in (np.inf, highest), (-np.inf, lowest):
            is_it = self.emit("equal", BOOL, x, self.constant(infinity, x.dtype))
            result = self.emit("choose", x.dtype, is_it, stand_in, result)
        return result

    def operation(self, name: str, dtype: DType, *args: Value) -> Value:
        """The arguments have the dtypes of NumPy's loop, and the result gets `dtype`."""
        x = args[0]
        alias = _ALIASES[x.dtype.kind].get(name, name)
        match alias:
            case None | "astype":
                return x
            case "where":
                return self.emit("choose", dtype, *args)
            case "within":
                return self.within(*args)
            case "nan_to_num":
                return self.nan_to_num(*args)
            case "clip":
                raised = self.operation("maximum", dtype, x, args[1])
                return self.operation("minimum", dtype, raised, args[2])
            case "square":
                return self.operation("multiply", dtype, x, x)
            case "reciprocal":
                real = dtype if dtype.kind == "f" else FLOAT64
                quotient = self.operation(
                    "divide", real, self.constant(1, real), self.cast(x, real)
                )
                return self.cast(quotient, dtype)
            case "invert":
                return self.emit("bitwise_xor", dtype, x, self.constant(~dtype.type(0), dtype))
            case "isnan" | "isinf" | "isfinite" if x.dtype.kind != "f":
                return self.constant(name == "isfinite", BOOL)
            case _ if alias in COMPARISONS:
                return self.comparison(alias, *args)
            case _:
                return self.narrowed(self.emit(alias, computed(dtype), *args), dtype)


def _signed_exponents(formula: Formula) -> tuple[Part, ...]:
    terms = formula.terms
    places = {term.args[1] for term in terms if term.name == "power" and term.dtype.kind == "i"}
    return tuple(
        pruned(terms[: place + 1])
        for place in sorted(places)
        if terms[place].dtype.kind == "i" and (terms[place].args or terms[place].name == ARRAY)
    )


@functools.lru_cache(maxsize=512)
def compiled(formula: Formula) -> Program:
    leaves = sorted((t for t in formula.terms if not t.args), key=lambda t: t.input)
    arrays, constants = itertools.count(), 0
    inputs = {}
    for term in leaves:
        if term.name == ARRAY:
            inputs[term.input] = Value(_core.FROM_ARRAY, next(arrays), term.dtype)
        else:
            inputs[term.input] = Value(_core.FROM_CONSTANT, constants, term.dtype)
            constants += term.words

    own, terms = _Lowering(constants), formula.terms
    values = {place: inputs[term.input] for place, term in enumerate(terms) if not term.args}
    for place in formula.schedule():
        name, dtype, args, loop, *_ = terms[place]
        values[place] = own.operation(name, dtype, *map(own.cast, map(values.get, args), loop))  # type: ignore[arg-type]
    result = values[len(terms) - 1]
    if result[:2] != (_core.FROM_SLOT, len(own.statements) - 1):
        own.emit("copy", result.dtype, result)
    code, slots = assembled(own.statements)
    exponents = _signed_exponents(formula)
    return Program(code, slots, own.is_wide, terms[-1].dtype, b"".join(own.constants), exponents)
