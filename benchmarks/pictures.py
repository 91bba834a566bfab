"""Draws the pictures in docs/ from what `python -m benchmarks --json FILE` saved."""

from __future__ import annotations

import argparse
import json
import re
from pathlib import Path
from typing import Any

from benchmarks.host import JOBS
from pygpuprim._tools.plotting import BLUE, GREEN, ORANGE, PINK, SKY, load_pyplot, saved

Rows = list[dict[str, Any]]


def _section(rows: Rows, start: str) -> Rows:
    first = next(i for i, row in enumerate(rows) if row.get("section", "").startswith(start)) + 1
    ends = [i for i in range(first, len(rows)) if "section" in rows[i]]
    return rows[first : min(ends, default=len(rows))]


def headline(rows: Rows, path: Path) -> None:
    figure, panels = load_pyplot().subplots(1, len(JOBS), figsize=(10, 2.9), layout="constrained")
    sections = _section(rows, "Pageable NumPy in"), _section(rows, "The CPU back end, ")
    for panel, job, streamed, on_cpu in zip(panels, JOBS, *sections, strict=False):
        times = {"ours, GPU": streamed["ms"], "ours, CPU": on_cpu["ms"]}
        times |= {name: streamed["others_ms"][name] for name in ("NumPy", "CuPy", "PyTorch")}
        bars = panel.barh(list(times), list(times.values()), color=[GREEN, SKY, BLUE, ORANGE, PINK])
        panel.bar_label(bars, fmt="%.0f", padding=2)
        panel.set(
            title=job.name, xlabel="ms (less is better)", xlim=(0, 1.28 * max(times.values()))
        )
        panel.invert_yaxis()
        panel.label_outer()
    figure.suptitle("1 GiB of float32, NumPy in and NumPy out; CuPy and PyTorch use the GPU")
    saved(figure, path)


def sizes(rows: Rows, path: Path) -> None:
    figure, panels = load_pyplot().subplots(
        2, 2, sharex=True, figsize=(10, 6), layout="constrained"
    )
    for panel, job in zip(panels.flat, JOBS, strict=True):
        own = {
            int(re.findall(r"\d+", row["job"])[-1]): {"default": row["ms"]} | row["others_ms"]
            for row in _section(rows, "Host arrays of float32")
            if row["job"].startswith(job.name)
        }
        for key, label, colour, style in [
            ("default", "ours, default device", GREEN, "-"),
            ("cpu", "ours, held to the CPU", SKY, "--"),
            ("cuda", "ours, held to the GPU", ORANGE, "--"),
            ("NumPy", "NumPy", BLUE, ".-"),
        ]:
            rates = {size: size / ms[key] / 1e6 for size, ms in own.items() if key in ms}
            width = 5 if key == "default" else 1.5  # it lies under the device that it chose
            panel.loglog(*zip(*rates.items(), strict=True), style, c=colour, lw=width, label=label)
        panel.set_xticks(
            [2**10, 2**15, 2**20, 2**25, 2**30], ["1 KiB", "32 KiB", "1 MiB", "32 MiB", "1 GiB"]
        )
        panel.tick_params("x", which="minor", bottom=False)
        panel.set_title(job.name)
        panel.grid(alpha=0.3)
    figure.supxlabel("size of x")
    figure.supylabel("GB of x a second (more is better)")
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    saved(figure, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="with the sections streamed and cpu, or sizes")
    measured, docs = (
        json.loads(parser.parse_args().file.read_text()),
        Path(__file__).parents[1] / "docs",
    )
    for draw, section in (headline, "Pageable NumPy in"), (sizes, "Host arrays of float32"):
        if any(row.get("section", "").startswith(section) for row in measured):
            draw(measured, docs / f"{draw.__name__}.png")
