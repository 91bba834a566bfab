"""Checks each result, then times it beside the peers that are installed.

A ratio is the other's time over ours: above 1, we are faster. Needs about 12 GiB of host memory.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from benchmarks import (
    axes,
    containers,
    default_device,
    expressions,
    footprint,
    group_questions,
    grouping,
    harness,
    host,
    jobs,
    matmul,
    mining,
    order,
    resident,
    sizes,
)
from benchmarks.cliffs import sweep as cliffs
from pygpuprim import is_available
from pygpuprim.__main__ import main as command_line

# Each section, and whether it needs a GPU.
SECTIONS = {
    "small": (host.small, False),
    "streamed": (host.through_the_gpu, True),
    "resident": (resident.on_the_gpu, True),
    "tensors": (resident.on_tensors, True),
    "axes": (axes.beside_peers, True),
    "sweep": (axes.sweep, True),
    "matmul": (matmul.beside_cublas, True),
    "random": (mining.random_numbers, False),
    "mining": (mining.on_the_gpu, True),
    "mining-host": (mining.on_the_host, False),
    "expr-host": (expressions.on_the_host, False),
    "expr-resident": (expressions.on_the_gpu, True),
    "expr-small": (expressions.small_on_the_gpu, True),
    "expr-one-thread": (expressions.on_one_thread, False),
    "containers": (containers.in_memory, False),
    "files": (containers.in_files, False),
    "order-host": (order.on_the_host, False),
    "order-resident": (order.on_the_gpu, True),
    "order-hard": (order.on_hard_data, False),
    "order-one-thread": (order.on_one_thread, False),
    "group-host": (grouping.on_the_host, False),
    "group-q1": (grouping.tpch_q1, False),
    "group-questions": (group_questions.db_benchmark, False),
    "group-resident": (grouping.on_the_gpu, True),
    "group-hard": (grouping.on_hard_data, False),
    "group-sum": (mining.grouped_sums, False),
    "jobs": (jobs.beside_peers, False),
    "cliffs": (cliffs.on_the_gpu, True),
    "cliffs-one-thread": (cliffs.on_one_thread, False),
    "default-device": (default_device.sample, True),
    "first-call": (default_device.first_calls, True),
    "interrupts": (host.interrupts, False),
    "cpu": (host.on_the_cpu, False),
    "sizes": (sizes.sweep, False),
    "footprint": (footprint.measure, False),
    "one-thread": (host.on_one_thread, False),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save the figures")
    parser.add_argument("--seed", type=int, default=1, help="which cases the cliffs sections draw")
    options = parser.parse_args()
    command_line(["info"])
    for name in options.only:
        run, needs_gpu = SECTIONS[name]
        if needs_gpu and not is_available():
            print(f"\n{name}: not measured, since it needs a GPU")
        elif name.startswith("cliffs"):
            run(options.seed)
        else:
            run()
        if options.json:
            options.json.write_text(json.dumps(harness.ROWS, indent=1))


main()
