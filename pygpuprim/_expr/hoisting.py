"""Sets apart what a formula derives from small, broadcast arrays alone, to be computed once.

In `x / sqrt(row)`, the interpreter would otherwise take each root again for every row of `x`.
"""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

from .._base.dtypes import DType
from .._base.layout import Shape
from .formula import ARRAY, Formula, Part, Term, pruned

_MOST_ITEMS = 1 << 22  # of a part, whose value is stored
_FEWEST_REPEATS = 32


class Split(NamedTuple):
    """The value of each part is one more input of `rest`, after those of the whole formula."""

    parts: tuple[tuple[Part, Shape], ...]
    rest: Part


def _term_shapes(formula: Formula, array_shapes: tuple[Shape, ...]) -> list[Shape]:
    """Empty for a term that reads no array."""
    of_input = dict(zip(formula.arrays, array_shapes, strict=True))
    shapes: list[Shape] = []
    for term in formula.terms:
        read = [shapes[arg] for arg in term.args if shapes[arg]]
        shapes.append(of_input.get(term.input) or tuple(map(max, zip(*read, strict=True))))
    return shapes


@functools.lru_cache(maxsize=256)
def split(formula: Formula, array_shapes: tuple[Shape, ...], size: int) -> Split | None:
    """For a value of `size` items. The shapes have all its axes, with 1 where an array repeats."""
    terms, shapes = formula.terms, _term_shapes(formula, array_shapes)
    most_items = min(size // _FEWEST_REPEATS, _MOST_ITEMS)
    is_large = [math.prod(shape) > most_items for shape in shapes[:-1]] + [True]
    input_count = sum(not term.args for term in terms)
    rest: list[Term] = []
    moved: list[int] = []
    stand_ins: dict[tuple[int, DType], int] = {}  # by a term, and the dtype that it is converted to

    def argument(place: int, dtype: DType) -> int:
        takes_work = terms[place].args or terms[place].dtype != dtype
        if is_large[place] or not (shapes[place] and takes_work):
            return moved[place]
        if (place, dtype) not in stand_ins:
            rest.append(Term(ARRAY, dtype, input=input_count + len(stand_ins)))
            stand_ins[place, dtype] = len(rest) - 1
        return stand_ins[place, dtype]

    for term, is_kept in zip(terms, is_large, strict=True):
        args = map(argument, term.args, term.loop) if is_kept else (moved[a] for a in term.args)
        rest.append(term._replace(args=tuple(args)))
        moved.append(len(rest) - 1)
    if not stand_ins:
        return None
    remaining = pruned(rest)
    if remaining[0].excess():
        return None
    parts = tuple(
        (pruned([*terms[: place + 1], Term("astype", dtype, (place,), (dtype,))]), shapes[place])
        for place, dtype in stand_ins
    )
    return Split(parts, remaining)
