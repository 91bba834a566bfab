"""python -m pygpuprim info | demo | selftest | overlap | lab NAME"""

from __future__ import annotations

import argparse
import json
import sys
from typing import Any

import pygpuprim as gp

from ._tools import demo, info, selftest


def _show(options: argparse.Namespace, facts: dict[str, Any], text: str) -> None:
    print(json.dumps(facts, indent=2) if options.json else text)


def _info(options: argparse.Namespace) -> int:
    facts = info.facts()
    _show(options, facts, info.text(facts))
    return 0


def _run_demo(options: argparse.Namespace) -> int:
    source, data = demo.file_data(options.file) if options.file else demo.built_in_data()
    rows = demo.run(data, options.device)
    facts = {"data": source, "shape": data.shape, "dtype": str(data.dtype)}
    _show(
        options, facts | {"jobs": [row._asdict() for row in rows]}, demo.table(source, data, rows)
    )
    return 0 if all(row.correct for row in rows) else 1


def _run_selftest(options: argparse.Namespace) -> int:
    places = selftest.run(options.device)
    _show(options, places, selftest.table(places))
    return 1 if any(place["failures"] for place in places.values()) else 0


def _report(options: argparse.Namespace, result: Any) -> int:
    _show(options, result.to_dict(), repr(result))
    if options.plot:
        result.plot(options.plot)
    return 0


def _overlap(options: argparse.Namespace) -> int:
    try:
        result = gp.overlap_demo(options.nbytes, options.streams, device=options.device)
    except gp.NoDeviceError as error:
        raise gp.NoDeviceError(f"the overlap demo needs a GPU: {error}") from None
    return _report(options, result)


def _lab(options: argparse.Namespace) -> int:
    result = gp.labs.run(options.name, options.size, repeats=options.repeats, device=options.device)
    return _report(options, result)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m pygpuprim", description=gp.__doc__)
    commands = parser.add_subparsers(required=True, dest="command")
    info = commands.add_parser("info", help="list the devices, and the fallbacks in use")
    demo = commands.add_parser("demo", help="check and time the main primitives beside NumPy")
    demo.add_argument("file", nargs="?", help="a .npy file of your own")
    selftest = commands.add_parser("selftest", help="check every primitive on each device")
    overlap = commands.add_parser("overlap", help="show copies overlapping kernels on a GPU")
    overlap.add_argument(
        "--nbytes", type=int, default=2**28, help="size of the job (default 256 MiB)"
    )
    overlap.add_argument("--streams", type=int, default=4, help="number of streams (default 4)")
    lab = commands.add_parser("lab", help="run a classic CUDA experiment on a GPU")
    lab.add_argument("name", metavar="NAME", help=", ".join(gp.labs.names()))
    lab.add_argument("--size", type=int, nargs="+", metavar="N", help="items, or a matrix's sides")
    lab.add_argument("--repeats", type=int, default=7, help="timings of each rung (default 7)")
    for command, run in (
        (info, _info),
        (demo, _run_demo),
        (selftest, _run_selftest),
        (overlap, _overlap),
        (lab, _lab),
    ):
        command.add_argument("--json", action="store_true", help="print JSON")
        command.set_defaults(run=run)
    for command in overlap, lab:
        command.add_argument("--plot", metavar="FILE", help="save a chart (needs matplotlib)")
    for command in demo, selftest, overlap, lab:
        command.add_argument("--device", help="cpu, cuda or cuda:N")
    return parser


def main(arguments: list[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        return int(options.run(options))
    except (gp.CudaError, OSError, ValueError, TypeError, MemoryError, ImportError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
