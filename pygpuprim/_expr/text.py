"""A formula as it might have been written."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from .formula import ARRAY, SCALAR, Formula
from .lowering import computed

# Each with how tightly it binds, as in Python.
_INFIX = {
    name: (symbol, strength)
    for strength, level in enumerate(
        [
            "less < less_equal <= greater > greater_equal >= equal == not_equal !=",
            "bitwise_or |",
            "bitwise_xor ^",
            "bitwise_and &",
            "left_shift << right_shift >>",
            "add + subtract -",
            "multiply * divide / floor_divide // remainder %",
        ]
    )
    for name, symbol in zip(level.split()[::2], level.split()[1::2], strict=True)
}
_PREFIX = {"negative": "-", "positive": "+", "invert": "~"}
_PREFIXED, _ATOM = 7, 8


def _bracketed(part: tuple[str, int], least: int) -> str:
    return part[0] if part[1] >= least else f"({part[0]})"


def _operation(name: str, dtype: Any, args: list[tuple[str, int]]) -> tuple[str, int]:
    if name in _INFIX:
        symbol, strength = _INFIX[name]
        left, right = _bracketed(args[0], max(strength, 1)), _bracketed(args[1], strength + 1)
        return f"{left} {symbol} {right}", strength
    if name in _PREFIX:
        return _PREFIX[name] + _bracketed(args[0], _PREFIXED), _PREFIXED
    if name == "astype":
        return f"{_bracketed(args[0], _ATOM)}.astype({dtype})", _ATOM
    return f"{name}({', '.join(text for text, _ in args)})", _ATOM


def as_text(formula: Formula, inputs: Sequence[Any]) -> str:
    """Arrays are x0, x1 and so on. A value that is used again is named, or it could double the
    length with each operation."""
    uses = Counter(arg for term in formula.terms for arg in term.args)
    parts: list[tuple[str, int]] = []
    named: list[str] = []
    for place, term in enumerate(formula.terms):
        if term.name == ARRAY:
            part = f"x{formula.arrays.index(term.input)}", _ATOM
        elif term.name == SCALAR:
            item = np.frombuffer(inputs[term.input], computed(term.dtype))[0]
            part = str(term.dtype.type(item)), _PREFIXED
        elif not term.args:
            part = "...", _ATOM
        else:
            part = _operation(term.name, term.dtype, [parts[arg] for arg in term.args])
            if uses[place] > 1:
                named.append(f"t{len(named)} = {part[0]}")
                part = f"t{len(named) - 1}", _ATOM
        parts.append(part)
    return "; ".join([*named, parts[-1][0]])
