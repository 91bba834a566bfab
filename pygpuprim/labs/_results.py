"""What a lab measured, as text, HTML, JSON and a chart."""

from __future__ import annotations

import html
import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._base import formatting
from .._base.docstrings import documented
from .._base.hints import File
from .._base.pickling import record
from . import _charts
from ._experiment import Experiment

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@record
@dataclass(repr=False)
class LabResult:
    """What a lab measured. It prints as tables, and in a notebook as HTML.

    Parameters
    ----------
    name : str
        The lab's name.
    gpu : str
        The GPU's name.
    experiments : list of Experiment
        The tables of measurements, each with its `rows`.
    notes : list of str
        Findings that have no place in a table.

    Examples
    --------
    >>> stored = gp.labs.run("reduce", 100_000).to_dict()  # doctest: +SKIP
    >>> gp.labs.LabResult.from_dict(stored).name  # doctest: +SKIP
    'reduce'
    """

    name: str
    gpu: str
    experiments: list[Experiment]
    notes: list[str]

    def _title(self) -> str:
        return f"The {self.name} lab on {self.gpu}"

    def __repr__(self) -> str:
        tables = [
            f"{each.caption()}\n{formatting.as_text(each.table())}" for each in self.experiments
        ]
        notes = [textwrap.fill(note, 100) for note in self.notes]
        return "\n\n".join([self._title(), *tables, *notes])

    def _repr_html_(self) -> str:
        parts = [f"<p><b>{html.escape(self._title())}</b></p>"]
        for each in self.experiments:
            cells = [[html.escape(cell) for cell in row] for row in each.table()]
            parts += [f"<p>{html.escape(each.caption())}</p>", formatting.as_html(cells)]
        return "".join([*parts, *(f"<p>{html.escape(note)}</p>" for note in self.notes)])

    def to_dict(self) -> dict[str, Any]:
        """Convert the result to plain data.

        Returns
        -------
        dict
            Everything, in types that JSON can hold.
        """
        return vars(self) | {"experiments": [each.to_dict() for each in self.experiments]}

    @classmethod
    def from_dict(cls, facts: dict[str, Any]) -> LabResult:
        """Rebuild a result, to show or plot it on a machine with no GPU.

        Parameters
        ----------
        facts : dict
            What `to_dict` returned.

        Returns
        -------
        LabResult
            The result.
        """
        experiments = [Experiment.from_dict(each) for each in facts["experiments"]]
        return cls(facts["name"], facts["gpu"], experiments, facts["notes"])

    @documented
    def plot(self, path: File | None = None) -> Figure:
        """Chart the result. This needs matplotlib.

        Parameters
        ----------
        $path

        Returns
        -------
        matplotlib.figure.Figure
            The chart, with a panel for each experiment.
        """
        return _charts.draw(self._title(), self.experiments, path)
