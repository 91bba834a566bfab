"""One table of measurements, and the figures that follow from them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from .._base.pickling import record

EVENTS, CPU_CLOCK = "events", "the CPU's clock"
BANDWIDTH, ARITHMETIC = "GB/s", "GFLOP/s"
ARRAY_SIZE = "size of an array"  # the one swept quantity that is in bytes


def in_bytes(count: int) -> str:
    for unit, power in ("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10):
        if count % power == 0:
            return f"{count // power} {unit}"
    return f"{count:,} B"


def rounded(value: float) -> str:
    """To three significant figures, or else to a whole number."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


@record
class Row(NamedTuple):
    """`at` is the place in a sweep. A row without one is a reference for the whole sweep."""

    rung: str
    at: int | None
    ms: float
    work: int | None = None  # bytes or operations
    occupancy: float | None = None


@record
@dataclass
class Experiment:
    """A ladder of rungs; with `swept`, each is measured at several values of what that names."""

    title: str
    unit: str | None = BANDWIDTH
    peak: float | None = None
    swept: str | None = None
    timed_by: str = EVENTS
    rows: list[Row] = field(default_factory=list)

    def rungs(self) -> dict[str, list[Row]]:
        grouped: dict[str, list[Row]] = {}
        for row in self.rows:
            grouped.setdefault(row.rung, []).append(row)
        return grouped

    def rate(self, row: Row) -> float | None:
        return None if row.work is None else row.work / row.ms / 1e6

    def share_of_peak(self, row: Row) -> float | None:
        rate = self.rate(row)
        return rate / self.peak if rate and self.peak else None

    def gain(self, row: Row) -> float:
        """Over the first rung at the same place; in a sweep of one rung, over the first place."""
        peers = self.rows if len(self.rungs()) > 1 else []
        base = next((peer for peer in peers if row.at in (peer.at, None)), self.rows[0])
        return (row.work or 1) / row.ms / ((base.work or 1) / base.ms)

    def place(self, at: int) -> str:
        return in_bytes(at) if self.swept == ARRAY_SIZE else f"{at:,}"

    def caption(self) -> str:
        peak = f"; the peak is {rounded(self.peak)} {self.unit}" if self.peak else ""
        return f"{self.title} (timed by {self.timed_by}{peak})"

    def table(self) -> list[list[str]]:
        """The headings, then a line for each row. A column with nothing in it is left out."""
        columns: list[tuple[str | None, Callable[[Row], Any], Callable[[Any], str]]] = [
            ("rung", lambda row: row.rung, str),
            (self.swept, lambda row: row.at, self.place),
            ("occupancy", lambda row: row.occupancy, "{:.0%}".format),
            ("ms", lambda row: row.ms, rounded),
            (self.unit, self.rate, rounded),
            ("of peak", self.share_of_peak, "{:.1%}".format),
            ("gain", self.gain, lambda gain: f"{rounded(gain)}x"),
        ]
        filled = []
        for heading, find, spell in columns:
            cells = ["" if value is None else spell(value) for value in map(find, self.rows)]
            if heading and any(cells):
                filled.append([heading, *cells])
        return [list(line) for line in zip(*filled, strict=True)]

    def to_dict(self) -> dict[str, Any]:
        derived = self.rate, self.share_of_peak, self.gain
        rows = [row._asdict() | {find.__name__: find(row) for find in derived} for row in self.rows]
        return vars(self) | {"rows": rows}

    @classmethod
    def from_dict(cls, facts: dict[str, Any]) -> Experiment:
        rows = [Row(*(row[name] for name in Row._fields)) for row in facts["rows"]]
        return replace(cls(**facts), rows=rows)
