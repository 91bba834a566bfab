"""Arrow data, from any library that exports it through the C interface."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base import layout
from .._base.dtypes import BOOL, FLOAT64
from . import frames, refusals
from .column import Block, Column, of_block
from .families import family
from .segments import segmented
from .stores import Box, Store, Window

_UNITS = {"s": "s", "m": "ms", "u": "us", "n": "ns"}
_DTYPES = dict(zip("cCsSiIlLefg", "bBhHiIlLefd", strict=True))  # Arrow's codes, and NumPy's
_DTYPES |= {"tdm": "M8[ms]", "tdD": "i4"}
_DTYPES |= {f"ts{code}": f"M8[{unit}]" for code, unit in _UNITS.items()}
_DTYPES |= {f"tD{code}": f"m8[{unit}]" for code, unit in _UNITS.items()}


class _Unreadable(Exception):
    """Its arguments are a column's name and format."""


class _Part(NamedTuple):
    """A node of the schema, and the items of it that each chunk uses."""

    node: Any  # as csrc/python/arrow.c describes it
    chunks: slice
    firsts: NDArray[np.int64]
    lengths: NDArray[np.int64]
    owner: object

    @classmethod
    def whole(cls, node: Any, chunks: slice, owner: object) -> _Part:
        return cls(node, chunks, node[2][chunks, 1], node[2][chunks, 0], owner)

    @property
    def format(self) -> str:
        return self.node[0]  # type: ignore[no-any-return]

    def child(self, number: int, items_each: int = 1) -> _Part:
        own = self.whole(self.node[3][number], self.chunks, self.owner)
        skipped, lengths = self.firsts * items_each, self.lengths * items_each
        if ((skipped + lengths > own.lengths) & (lengths > 0)).any():
            raise ValueError("the Arrow data has a child that is shorter than its parent")
        return own._replace(firsts=own.firsts + skipped, lengths=lengths)

    def chunk(self, number: int) -> _Part:
        own, start = slice(number, number + 1), (self.chunks.start or 0) + number
        return _Part(
            self.node, slice(start, start + 1), self.firsts[own], self.lengths[own], self.owner
        )

    def validities(self) -> tuple[Any, ...]:
        null_counts, bitmaps = self.node[2][self.chunks, 2:4].T
        has_nulls = (null_counts != 0) & (bitmaps != 0) & (self.lengths > 0)
        if not has_nulls.any():
            return ()
        bits = np.where(has_nulls, 8 * bitmaps + self.firsts, 0)
        return (segmented(bits, self.lengths, BOOL, self.owner, True),)

    def flat(self, name: str) -> Column:
        """Of a type that has no children."""
        data = self.node[2][self.chunks, 4]
        kind, _, zone = self.format.partition(":")
        if kind == "n":
            length = int(self.lengths.sum())
            return Column(
                np.broadcast_to(FLOAT64.type(0), length), (np.broadcast_to(True, length),)
            )
        if kind != "b" and kind not in _DTYPES:
            raise _Unreadable(name, self.format)
        if ((data == 0) & (self.lengths > 0)).any():
            raise ValueError(f"{name} is Arrow data that lacks its values")
        dtype = np.dtype(_DTYPES.get(kind, BOOL))
        addresses = (8 * data if kind == "b" else data) + self.firsts * dtype.itemsize
        values = segmented(addresses, self.lengths, dtype, self.owner, kind == "b")
        meaning = np.dtype("M8[D]") if kind == "tdD" else None
        return Column(values, (), self.validities(), meaning, bool(zone))


class _Encoded(Store):
    """A dictionary, or runs of equal values. Each chunk has its own."""

    may_have_nulls = True

    def __init__(self, part: _Part, name: str) -> None:
        self.part, self.name = part, name
        self.ends = np.cumsum(part.lengths)
        values = self._values(part)
        self.shape = int(part.lengths.sum()), *values.values.shape[1:]
        self.dtype, self.is_zoned = values.dtype, values.is_zoned

    def _values(self, part: _Part) -> Column:
        node = part.node[3][1] if part.format == "+r" else part.node[4]
        return _column(_Part.whole(node, part.chunks, part.owner), self.name)

    def _decoded(self, chunk: _Part, rows: range) -> Block:
        if chunk.format == "+r":
            ends = _Part.whole(chunk.node[3][0], chunk.chunks, chunk.owner).flat(self.name).values
            places = np.arange(rows.start, rows.stop, rows.step) + chunk.firsts[0]
            codes, mask = np.searchsorted(ends, places, "right"), None
        else:
            codes, mask = chunk.flat(self.name).block(slice(rows.start, rows.stop, rows.step))
        values, nulls = self._values(chunk).block()
        shape = len(rows), *self.shape[1:]
        missing = np.zeros(shape, bool)
        if mask is not None:
            if mask.all():
                return np.zeros(shape, self.dtype), ~missing
            missing[mask], codes = True, np.where(mask, 0, codes)
        return values[codes], missing if nulls is None else missing | nulls[codes]

    def read(self, box: Box) -> Block:
        rest, blocks = range(self.shape[0])[box[0]], []
        while rest:
            number = int(np.searchsorted(self.ends, rest.start, "right"))
            end, chunk = int(self.ends[number]), self.part.chunk(number)
            start = end - int(chunk.lengths[0])
            rows = range(rest.start - start, min(rest.stop, end) - start, rest.step)
            blocks.append(self._decoded(chunk, rows))
            rest = rest[len(rows) :]
        values, mask = (np.concatenate(own)[:, *box[1:]] for own in zip(*blocks, strict=True))
        return values, mask


def _fixed_lists(part: _Part, name: str) -> Column:
    width, rows = int(part.format[3:]), int(part.lengths.sum())
    items = _column(part.child(0, width), name)
    if isinstance(items.values, Window):  # whose axes cannot be split
        items = of_block(items.block())._replace(is_zoned=items.is_zoned)
    shape = rows, width, *items.values.shape[1:]

    def split(array: Any) -> Any:
        if type(array) is np.ndarray:
            return array.reshape(shape)
        strides = layout.reshaped_strides(array.shape, array.strides, shape, array.itemsize)
        return array._view(0, shape, strides)

    of_rows = [
        own[(..., *[None] * (len(shape) - 1))]._broadcast(shape) for own in part.validities()
    ]
    return items._replace(
        values=split(items.values),
        masks=tuple(map(split, items.masks)),
        validities=(*map(split, items.validities), *of_rows),
    )


def _column(part: _Part, name: str) -> Column:
    if part.node[4] is not None or part.format == "+r":
        return _Encoded(part, name).column()
    return _fixed_lists(part, name) if part.format.startswith("+w:") else part.flat(name)


def _table(part: _Part, name: str) -> Column:
    labels, of_rows, columns = [child[1] for child in part.node[3]], part.validities(), []
    for number, label in enumerate(labels):
        own = _column(part.child(number), f"column {label!r} of {name}")
        columns.append(own._replace(validities=own.validities + of_rows))
    return frames.of_columns(columns, labels, int(part.lengths.sum()), name)


def _imported(data: Any) -> _Part:
    export = getattr(data, "__arrow_c_array__", None) or data.__arrow_c_stream__
    try:
        owner, node = _core.arrow_import(export(None))  # older Polars has no default schema
    except OSError:
        if not (family(type(data)) == "polars" and hasattr(data, "to_frame")):
            raise
        return _imported(data.to_frame()).child(0)  # and exports dates only in a frame
    return _Part.whole(node, slice(None), owner)


def read(data: Any, name: str, library: str = "") -> Column:
    """`library` is the one that the user holds it in, if that is not its own."""
    library = library or family(type(data))
    if library == "polars" and hasattr(data, "get_columns"):
        # Exported whole, a frame would join its own chunks in place.
        columns = [read(own, f"column {own.name!r} of {name}") for own in data.get_columns()]
        return frames.of_columns(columns, data.columns, len(data), name)
    part = _imported(data)
    try:
        return _table(part, name) if part.format == "+s" else _column(part, name)
    except _Unreadable as refusal:
        column, format = refusal.args
        # Polars gives text as fixed-width strings, which `transpose` and `copy_if` can move.
        if format in ("u", "U", "vu") and library == "polars" and not data.null_count():
            text = np.asarray(data)
            if text.dtype.kind == "U":
                return Column(text)
        raise refusals.of_arrow(column, format, library) from None
