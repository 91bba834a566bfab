"""Straight-line code, as a program for the accumulator machine of csrc/backend/program.h."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

from .. import _core
from .._base.dtypes import DType

OPCODES = {name: code for code, name in enumerate(_core.OPCODES.split())}

_INSTRUCTION = struct.Struct("=IHBB?Bxx")
# What gives the same result from the arguments in the other order, which can spare a slot.
_MIRRORS = {"less": "greater", "less_equal": "greater_equal", "subtract": "subtract_from"}
_MIRRORS |= {mirror: name for name, mirror in _MIRRORS.items()}
_MIRRORS |= {name: name for name in ("add", "multiply", "equal", "not_equal")}
_MIRRORS |= {f"bitwise_{name}": f"bitwise_{name}" for name in ("and", "or", "xor")}


class Value(NamedTuple):
    """An array, a constant, or, FROM_SLOT, the result of the statement of that index."""

    source: int
    number: int
    dtype: DType


class Statement(NamedTuple):
    opcode: str
    args: tuple[Value, ...]  # `choose` has the condition first; `within` has the ranges last


def _itemsize(opcode: str, value: Value) -> int:
    is_widened = opcode != "within" and value.dtype.kind != "b"
    return max(value.dtype.itemsize, 4) if is_widened else value.dtype.itemsize


def _oriented(place: int, statement: Statement) -> Statement:
    """With the last result, which is in the accumulator, as its first argument if it can be."""
    name, _, machine_type = statement.opcode.rpartition("_")
    if name in _MIRRORS and statement.args[1][:2] == (_core.FROM_SLOT, place - 1):
        return Statement(f"{_MIRRORS[name]}_{machine_type}", statement.args[::-1])
    return statement


def _instructions(place: int, statement: Statement) -> Iterator[tuple[str, int, Value]]:
    """Each as its opcode, the kind of its source, and the value there."""
    opcode, args = statement
    held = _core.FROM_SLOT, place - 1

    def reading(opcode: str, value: Value) -> tuple[str, int, Value]:
        return opcode, _core.FROM_ACCUMULATOR if value[:2] == held else value.source, value

    if opcode == "choose":
        yield reading("test", args[0])
        args = args[1:]
    if args[0][:2] != held:
        yield reading("take", args[0])
        held = args[0][:2]
    is_binary = len(args) == 2 and opcode != "within"
    yield reading(opcode, args[1]) if is_binary else (opcode, _core.FROM_NOWHERE, args[-1])


def assembled(statements: list[Statement]) -> tuple[bytes, int]:
    """The instructions, and how many slots they use."""
    groups = [list(_instructions(p, _oriented(p, own))) for p, own in enumerate(statements)]
    last_reads = {
        value.number: place
        for place, group in enumerate(groups)
        for _, source, value in group
        if source == _core.FROM_SLOT
    }
    code, slot_count = [], 0
    slots: dict[int, int] = {}  # of the results that are yet to be read
    for place, group in enumerate(groups):
        if place in last_reads:
            slots[place] = min(set(range(_core.MAX_SLOTS)) - set(slots.values()))
            slot_count = max(slot_count, slots[place] + 1)
        for position, (opcode, source, value) in enumerate(group, 1):
            index = slots[value.number] if source == _core.FROM_SLOT else value.number
            is_kept = position == len(group) and place in slots
            fields = (
                index,
                OPCODES[opcode],
                source,
                _itemsize(opcode, value),
                is_kept,
                slots.get(place, 0),
            )
            code.append(_INSTRUCTION.pack(*fields))
        slots = {number: slot for number, slot in slots.items() if last_reads[number] > place}
    return b"".join(code), slot_count
