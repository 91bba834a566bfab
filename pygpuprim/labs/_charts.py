"""Bars for a ladder, and lines for a sweep."""

from __future__ import annotations

import itertools
import textwrap
from typing import Any

from .._tools.plotting import BLUE, GREEN, ORANGE, PINK, RED, SKY, load_pyplot, saved
from ._experiment import Experiment, Row, rounded

_COLOURS, _MARKERS = (BLUE, ORANGE, PINK, SKY, RED, "#555555"), "os^vDP"
_OURS = "gp."  # how the library's own rungs begin; they are green
_MOST_TICKS = 12
_PANEL_INCHES = 9, 3.3


def _height(experiment: Experiment, row: Row) -> float:
    return experiment.rate(row) or row.ms


def _height_label(experiment: Experiment) -> str:
    return f"{experiment.unit} (more is better)" if experiment.unit else "time (ms)"


def _bars(panel: Any, experiment: Experiment) -> None:
    rows = experiment.rows
    heights = [_height(experiment, row) for row in rows]
    colours = [GREEN if row.rung.startswith(_OURS) else BLUE for row in rows]
    bars = panel.barh([row.rung for row in rows], heights, color=colours)
    longest = max([*heights, experiment.peak or 0])
    for bar, height, row in zip(bars, heights, rows, strict=True):
        inside = height > longest / 2
        panel.annotate(
            f"{rounded(height)} ({rounded(experiment.gain(row))}x)",
            (height, bar.get_center()[1]),
            xytext=(-4 if inside else 4, 0),
            textcoords="offset points",
            color="white" if inside else "black",
            ha="right" if inside else "left",
            va="center",
        )
    panel.invert_yaxis()
    panel.set_xlim(0, 1.05 * longest)
    panel.set_xlabel(f"{_height_label(experiment)}, and the gain over the first rung")
    if experiment.peak:
        panel.axvline(experiment.peak, color="black", linestyle=":")
        middle = (len(rows) - 1) / 2
        panel.text(1.01 * experiment.peak, middle, "peak", rotation=90, va="center")


def _lines(panel: Any, experiment: Experiment) -> None:
    colours, own_colours = itertools.cycle(_COLOURS), itertools.cycle([GREEN, "#004D38"])
    for (rung, rows), marker in zip(experiment.rungs().items(), itertools.cycle(_MARKERS)):
        colour = next(own_colours if rung.startswith(_OURS) else colours)
        heights = [_height(experiment, row) for row in rows]
        if rows[0].at is None:
            panel.axhline(heights[0], color=colour, linestyle="--", label=rung)
        else:
            places = [row.at for row in rows]
            panel.plot(places, heights, color=colour, marker=marker, fillstyle="none", label=rung)
    if experiment.peak:
        panel.axhline(experiment.peak, color="black", linestyle=":", label="theoretical peak")
    _label_places(panel, experiment)
    heights = [_height(experiment, row) for row in experiment.rows]
    if max(heights) > 100 * min(heights):
        panel.set_yscale("log")
        panel.yaxis.set_major_formatter(lambda value, _: f"{value:,g}")
    else:
        panel.set_ylim(0, 1.05 * panel.get_ylim()[1])
    panel.set_ylabel(_height_label(experiment))
    panel.grid(alpha=0.25)
    panel.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def _label_places(panel: Any, experiment: Experiment) -> None:
    occupancies = {row.at: row.occupancy for row in experiment.rows if row.at is not None}
    places = sorted(occupancies)
    if places[0] > 0 and places[-1] > 100:
        panel.set_xscale("log")
    if len(places) > _MOST_TICKS:
        places = places[:: len(places) // _MOST_TICKS + 2]
    labels, name = [experiment.place(place) for place in places], experiment.swept
    if all(occupancies.values()):
        labels = [f"{experiment.place(place)}\n{occupancies[place]:.0%}" for place in places]
        name = f"{name}, and occupancy"
    panel.set_xticks(places, labels)
    panel.set_xticks([], minor=True)
    panel.set_xlabel(name)


def draw(title: str, experiments: list[Experiment], path: Any) -> Any:
    width, height = _PANEL_INCHES
    heights = [height if each.swept else 1.1 + 0.3 * len(each.rows) for each in experiments]
    figure = load_pyplot().figure(figsize=(width, sum(heights) + 0.4), layout="constrained")
    figure.suptitle(title, weight="bold")
    # In a subfigure of its own, one panel's long labels do not narrow the others.
    parts = figure.subfigures(len(experiments), squeeze=False, height_ratios=heights)
    for (part,), experiment in zip(parts, experiments, strict=True):
        part.suptitle(textwrap.fill(experiment.title, 95), fontsize="medium")
        (_lines if experiment.swept else _bars)(part.subplots(), experiment)
    return saved(figure, path)
