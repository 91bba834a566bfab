"""One table of measurements, and the figures that follow from them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from .._base.docstrings import documented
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
    """One measurement in an `Experiment`.

    Parameters
    ----------
    rung : str
        The name of the variant that was timed.
    at : int or None
        The value of the swept quantity. In a sweep, a row with None is a reference for all of it.
    ms : float
        The time in milliseconds.
    work : int, optional
        The bytes moved, or the operations done.
    occupancy : float, optional
        The kernel's occupancy, from 0 to 1.
    """

    rung: str
    at: int | None
    ms: float
    work: int | None = None  # bytes or operations
    occupancy: float | None = None


@record
@dataclass
class Experiment:
    """One table of a lab: the times of several variants, or rungs, of one task.

    Parameters
    ----------
    title : str
        What is measured.
    unit : str or None, default "GB/s"
        The unit of the rates.
    peak : float, optional
        The hardware's peak rate, in that unit.
    swept : str, optional
        The name of a quantity at several values of which each rung is measured.
    timed_by : str, default "events"
        The clock: CUDA events, or the CPU's.
    rows : list of Row, optional
        The measurements.
    """

    title: str
    unit: str | None = BANDWIDTH
    peak: float | None = None
    swept: str | None = None
    timed_by: str = EVENTS
    rows: list[Row] = field(default_factory=list)

    def rungs(self) -> dict[str, list[Row]]:
        """Group the rows by rung.

        Returns
        -------
        dict of str to list of Row
            The rungs in the order measured.
        """
        grouped: dict[str, list[Row]] = {}
        for row in self.rows:
            grouped.setdefault(row.rung, []).append(row)
        return grouped

    @documented
    def rate(self, row: Row) -> float | None:
        """Compute a row's throughput.

        Parameters
        ----------
        $row

        Returns
        -------
        float or None
            The rate in `unit`, or None if the row has no `work`.
        """
        return None if row.work is None else row.work / row.ms / 1e6

    @documented
    def share_of_peak(self, row: Row) -> float | None:
        """Compare a row's throughput with the peak.

        Parameters
        ----------
        $row

        Returns
        -------
        float or None
            The rate as a fraction of `peak`, or None if either is unknown.
        """
        rate = self.rate(row)
        return rate / self.peak if rate and self.peak else None

    @documented
    def gain(self, row: Row) -> float:
        """Compute a row's speed-up.

        Parameters
        ----------
        $row

        Returns
        -------
        float
            Its speed over that of the first rung at the same point of the sweep; or in a sweep
            of one rung, over that of the first row.
        """
        peers = self.rows if len(self.rungs()) > 1 else []
        base = next((peer for peer in peers if row.at in (peer.at, None)), self.rows[0])
        return (row.work or 1) / row.ms / ((base.work or 1) / base.ms)

    def place(self, at: int) -> str:
        """Format a value of the swept quantity.

        Parameters
        ----------
        at : int
            The value.

        Returns
        -------
        str
            The value as the table shows it, such as "4 MiB".
        """
        return in_bytes(at) if self.swept == ARRAY_SIZE else f"{at:,}"

    def caption(self) -> str:
        """Describe the experiment in one line.

        Returns
        -------
        str
            The title, the clock and any peak.
        """
        peak = f"; the peak is {rounded(self.peak)} {self.unit}" if self.peak else ""
        return f"{self.title} (timed by {self.timed_by}{peak})"

    def table(self) -> list[list[str]]:
        """Format the measurements as cells, leaving out empty columns.

        Returns
        -------
        list of list of str
            The headings, then a line for each row.
        """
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
        """Convert the experiment to plain data.

        Returns
        -------
        dict
            The fields, and each row's rate, share of peak and gain, in types that JSON can hold.
        """
        derived = self.rate, self.share_of_peak, self.gain
        rows = [row._asdict() | {find.__name__: find(row) for find in derived} for row in self.rows]
        return vars(self) | {"rows": rows}

    @classmethod
    def from_dict(cls, facts: dict[str, Any]) -> Experiment:
        """Rebuild an experiment.

        Parameters
        ----------
        facts : dict
            What `to_dict` returned.

        Returns
        -------
        Experiment
            The experiment.
        """
        rows = [Row(*(row[name] for name in Row._fields)) for row in facts["rows"]]
        return replace(cls(**facts), rows=rows)
