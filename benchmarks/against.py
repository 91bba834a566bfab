"""This checkout beside another that has been built in place, taking turns on the same calls.

    python -m benchmarks.against ../older [--only SECTION ...]

It fails if a result's bits differ, or if a call stays slower than its section allows.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.against_cases import SECTIONS
from pygpuprim import is_available

ROOT = Path(__file__).resolve().parent.parent
_TURNS, _TRIES = 7, 3
_ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # idle ones would spin in the other side's turn
# Each side imports its own library, and then the cases from here.
_SERVE = """
import sys
sys.path[0] = sys.argv[1]
import pygpuprim
sys.path[0] = sys.argv[2]
from benchmarks.against_cases import serve
serve()
"""


class Side:
    def __init__(self, checkout: Path) -> None:
        command = [sys.executable, "-c", _SERVE, str(checkout), str(ROOT)]
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | _ONE_BLAS_THREAD,
        )

    def tell(self, request: str) -> None:
        print(request, file=self.process.stdin, flush=True)

    def answer(self) -> Any:
        return json.loads(self.process.stdout.readline() or sys.exit("a side has failed"))

    def ask(self, request: str) -> Any:
        self.tell(request)
        return self.answer()


def _compare(theirs: Side, ours: Side, allowed: float) -> tuple[float, float, float]:
    """The median times, and the median of their ratios. A miss is timed again, with more turns."""
    pairs: list[tuple[float, float]] = []
    for _ in range(_TRIES):
        pairs += [(theirs.ask("time"), ours.ask("time")) for _ in range(_TURNS)]
        ratio = statistics.median(own / other for other, own in pairs)
        if ratio <= allowed:
            break
    return *map(statistics.median, zip(*pairs, strict=True)), ratio


def _run_section(name: str, theirs: Side, ours: Side) -> int:
    allowed, faults = SECTIONS[name].allowed, 0
    print(f"\n{name}: their ms, ours, and ours over theirs (at most {allowed})", flush=True)
    request = name
    while True:
        theirs.tell(request), ours.tell(request)
        (job, expected), (_, found), request = theirs.answer(), ours.answer(), "next"
        if job is None:
            return faults
        other_ms, own_ms, ratio = _compare(theirs, ours, allowed)
        verdict = "  OTHER BITS" * (found != expected) + "  SLOWER" * (ratio > allowed)
        print(f"  {job:<44}{other_ms:>10.4g}{own_ms:>10.4g}{ratio:>7.2f}{verdict}", flush=True)
        faults += bool(verdict)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.against", description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    options = parser.parse_args()
    if not list(options.checkout.glob("pygpuprim/_core*.so")):
        parser.error(f"{options.checkout} has no library that is built in place")
    theirs, ours, faults = Side(options.checkout.resolve()), Side(ROOT), 0
    for name in options.only:
        if SECTIONS[name].needs_gpu and not is_available():
            print(f"\n{name}: not measured, since it needs a GPU")
        else:
            faults += _run_section(name, theirs, ours)
    sys.exit(f"{faults} calls differ or are slower" if faults else 0)


if __name__ == "__main__":
    main()
