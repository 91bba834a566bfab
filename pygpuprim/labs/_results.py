"""What a lab measured, as text, HTML, JSON and a chart."""

from __future__ import annotations

import html
import textwrap
from dataclasses import dataclass
from typing import Any

from .._base import formatting
from .._base.pickling import record
from . import _charts
from ._experiment import Experiment


@record
@dataclass(repr=False)
class LabResult:
    """A lab's `experiments`, each with its `rows`, and `notes` on what has no place in a table.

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
        """Everything, as JSON's types."""
        return vars(self) | {"experiments": [each.to_dict() for each in self.experiments]}

    @classmethod
    def from_dict(cls, facts: dict[str, Any]) -> LabResult:
        """The reverse of `to_dict`, to show or plot a result on a machine with no GPU."""
        experiments = [Experiment.from_dict(each) for each in facts["experiments"]]
        return cls(facts["name"], facts["gpu"], experiments, facts["notes"])

    def plot(self, path: Any = None) -> Any:
        """A matplotlib figure with a panel for each experiment, also saved to `path` if given."""
        return _charts.draw(self._title(), self.experiments, path)
