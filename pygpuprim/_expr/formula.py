"""The structure of an expression, apart from its arrays and scalars, so that a loop which builds
the same one again and again pays for checking and compiling it once."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from .. import _core
from .._base.dtypes import DType

MAX_OPERATIONS = 256
MAX_ALIVE = 32

# The leaves. Each stands for an input: an array, or the bytes of a scalar or of a predicate.
ARRAY, SCALAR, RANGES = "array", "scalar", "ranges"

_TRANSCENDENTAL = "exp expm1 log log1p log2 log10 power tanh sin cos arcsin arccos arctan arctan2"
TRANSCENDENTAL = frozenset(_TRANSCENDENTAL.split())


class Term(NamedTuple):
    name: str  # of a leaf, or NumPy's for an operation
    dtype: DType
    args: tuple[int, ...] = ()  # earlier terms
    loop: tuple[DType, ...] = ()  # the dtypes that those are converted to
    input: int = -1  # a leaf's
    words: int = 1  # how many constants that input fills


class Formula:
    """Distinct terms, each after its arguments; the last is the value. Nothing here recurses."""

    __slots__ = ("arrays", "terms")

    def __init__(self, terms: Iterable[Term]) -> None:
        self.terms = tuple(terms)
        self.arrays = sorted(term.input for term in self.terms if term.name == ARRAY)

    def schedule(self) -> list[int]:
        """Its operations, in an order that keeps few values alive (Sethi and Ullman, 1970)."""
        needs: list[int] = []
        for term in self.terms:
            ranked = sorted((needs[arg] for arg in term.args if needs[arg]), reverse=True)
            needs.append(max([bool(term.args), *(n + k for k, n in enumerate(ranked))]))
        order: dict[int, None] = {}
        pending = [len(self.terms) - 1]
        while pending:
            args = self.terms[pending[-1]].args
            waiting = [arg for arg in args if needs[arg] and arg not in order]
            if waiting:
                pending.append(max(waiting, key=needs.__getitem__))
            else:
                order[pending.pop()] = None
        return [place for place in order if needs[place]]

    def _most_alive(self) -> int:
        order = self.schedule()
        uses = Counter(arg for place in order for arg in self.terms[place].args)
        alive: set[int] = set()
        most = 0
        for place in order:
            uses.subtract(self.terms[place].args)
            alive.difference_update(arg for arg in self.terms[place].args if not uses[arg])
            alive.add(place)
            most = max(most, len(alive))
        return most

    def excess(self) -> str | None:
        """The limit that it passes, if any."""
        operations = sum(bool(term.args) for term in self.terms)
        if len(self.arrays) > _core.MAX_ARRAYS:
            return f"reads at most {_core.MAX_ARRAYS} distinct arrays"
        if operations > MAX_OPERATIONS:
            return f"has at most {MAX_OPERATIONS} distinct operations"
        if operations > MAX_ALIVE and self._most_alive() > MAX_ALIVE:
            return f"needs at most {MAX_ALIVE} values alive together"
        return None


# A part of a larger formula, and where each of its inputs is among those of that.
Part: TypeAlias = tuple[Formula, tuple[int, ...]]


@functools.lru_cache(maxsize=256)
def leaf(name: str, dtype: DType, words: int = 1) -> Formula:
    return Formula([Term(name, dtype, input=0, words=words)])


@functools.lru_cache(maxsize=2048)
def joined(
    name: str, dtype: DType, loop: tuple[DType, ...], head: Formula, *parts: Part
) -> Formula:
    """The operation on `head`, whose inputs keep their places, and on the parts."""
    places = {term: place for place, term in enumerate(head.terms)}
    args = [len(places) - 1]
    for formula, inputs in parts:
        moved: list[int] = []
        for term in formula.terms:
            if term.args:
                term = term._replace(args=tuple(moved[arg] for arg in term.args))
            else:
                term = term._replace(input=inputs[term.input])
            moved.append(places.setdefault(term, len(places)))
        args.append(moved[-1])
    whole = Formula([*places, Term(name, dtype, tuple(args), loop)])
    if excess := whole.excess():
        raise ValueError(f"an expression {excess}; compute a part of it first, with gp.evaluate")
    return whole


def pruned(terms: Sequence[Term]) -> Part:
    """The last term, with only those that it needs."""
    needed = {len(terms) - 1}
    for place in reversed(range(len(terms))):
        if place in needed:
            needed.update(terms[place].args)
    places = {old: new for new, old in enumerate(sorted(needed))}
    inputs = tuple(terms[place].input for place in places if not terms[place].args)
    kept = (
        term._replace(args=tuple(places[arg] for arg in term.args))
        if term.args
        else term._replace(input=inputs.index(term.input))
        for term in (terms[place] for place in places)
    )
    return Formula(kept), inputs
