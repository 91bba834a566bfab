"""Checks, in their machine code, that the kernels suit GPUs with slow float64 and little shared
memory: python -m buildtools.kernel_limits BINARY"""

from __future__ import annotations

import heapq
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from buildtools import native
from buildtools.toolkit import required_toolkit

_TOOLS = Path(sysconfig.get_paths()["purelib"], "nvidia", "cu13", "bin")
# Each probe's items, and the most float64 instructions for one of them.
_PROBES = {"flat_sum": (16, 1.5), "axis_sum": (32, 1.5), "stats": (32, 5.0)}
_FLOAT64 = re.compile(r"\b(DADD|DMUL|DFMA|DSETP|DMNMX|MUFU\.\w+64H|\w+(\.\w+)*\.F64)\b")
_SMALLEST_MULTIPROCESSOR = 64 << 10
_PAIRED = re.compile("reduce|merge_slices|sum_by_|transpose|interpret")


def _output(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def _usual_cost(listing: str) -> int:
    """The float64 instructions on the cheapest way to the exit; the others are for rare data."""
    lines = [line.strip() for line in listing.splitlines()]
    queue, seen = [(0, 0)], set()
    while True:
        cost, place = heapq.heappop(queue)
        if place in seen:
            continue
        seen.add(place)
        line = lines[place]
        if re.search(r"\*/\s+EXIT", line):
            return cost
        if branch := re.search(r"BRA.*`\((.*)\)", line):
            heapq.heappush(queue, (cost, lines.index(f"{branch[1]}:")))
        if not branch or "@" in line:
            heapq.heappush(queue, (cost + bool(_FLOAT64.search(line)), place + 1))


def _float64_faults() -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        cubin = Path(folder, "probes.cubin")
        flags = [*native.CUDA_FLAGS, *native.CUDA_INCLUDES, "-arch=sm_86", "-cubin", "-o", cubin]
        _output(required_toolkit().nvcc, *flags, Path(__file__).with_name("float64_probes.cu"))
        listing = _output(_TOOLS / "nvdisasm", "--print-code", cubin)
    faults = []
    for name, (items, most) in _PROBES.items():
        each = _usual_cost(listing.split(f"\n.text.{name}:")[1]) / items
        print(f"sm_86: {name} of float32 takes {each:.2f} float64 instructions an item")
        faults += [f"{name} may take {most}"] * (not 0 < each <= most)
    return faults


def _shared_memory_faults(binary: str) -> list[str]:
    """Of what a kernel declares. Launchers fit what they add to the GPU at hand."""
    most: dict[tuple[int, bool], tuple[int, str]] = {}
    report = _output(_TOOLS / "cuobjdump", "--dump-resource-usage", binary)
    for number, part in re.findall(r"arch = sm_(\d+)(.*?)(?=arch = |\Z)", report, re.DOTALL):
        reserved = 1024 if int(number) >= 90 else 0  # which these reports count, and the GPU adds
        for name, size in re.findall(r"Function (\S+):\s+.*SHARED:(\d+)", part):
            key = int(number), bool(_PAIRED.search(name))
            most[key] = max(most.get(key, (0, "")), (int(size) - reserved, name))
    faults = [] if most else [f"{binary} has no machine code"]
    for (number, is_paired), (size, name) in sorted(most.items()):
        kind = "reduction, transpose or interpreter" if is_paired else "other kernel"
        print(f"sm_{number}: no {kind} declares more than {size} bytes of shared memory")
        faults += [f"{name} declares too much"] * (size << is_paired > _SMALLEST_MULTIPROCESSOR)
    return faults


if __name__ == "__main__":
    sys.exit("\n".join(_float64_faults() + _shared_memory_faults(sys.argv[1])) or None)
