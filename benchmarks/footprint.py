"""What it costs to start, and how memory grows."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys

import numpy as np

import pygpuprim as gp
from benchmarks.harness import ROWS, heading, normals, peer, row, timed, wall_ms


def _python(code: str) -> str:
    """With cached bytecode, as after any install."""
    command = [sys.executable, "-c", f"import time, numpy as np\n{code}"]
    settings = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    return subprocess.run(command, env=settings, capture_output=True, text=True, check=True).stdout


def _process_ms(code: str) -> float:
    return min(timed(lambda: _python(code))[1] for _ in range(2))


def measure() -> None:
    heading("Footprint")
    importing = "t = time.perf_counter(); import pygpuprim; print(time.perf_counter() - t)"
    row(
        "import, after NumPy",
        statistics.median(1e3 * float(_python(importing)) for _ in range(5)),
        {},
    )
    if not gp.is_available():
        return
    theirs = "import cupy; cupy.asarray(np.ones(1000)).sum().item()"
    row(
        "new process to first GPU sum",
        _process_ms("import pygpuprim as gp; gp.sum(np.ones(1000), device='cuda')"),
        {"CuPy": _process_ms(theirs)} if peer("cupy") else {},
    )
    x, tenth = normals(), normals()[: normals().size // 10]
    row(
        "sum of 1 GiB",
        wall_ms(lambda: gp.sum(x, device="cuda")),
        {"a tenth of it": wall_ms(lambda: gp.sum(tenth, device="cuda"))},
    )
    table, keys = x.reshape(-1, 8192), np.broadcast_to(0, x.size)
    for name, call in [
        ("saxpy", lambda: gp.saxpy(2, x, x, device="cuda")),
        ("transpose", lambda: gp.transpose(table, device="cuda")),
        ("cumsum", lambda: gp.cumsum(x, device="cuda")),
        ("group_sum", lambda: gp.group_sum(keys, x, 1000, device="cuda")),
        ("matmul", lambda: gp.matmul(table, table[:8192], device="cuda")),
    ]:
        gp.trim()
        before = gp.memory_usage()
        call()
        pinned, device, _ = (np.array(gp.memory_usage()) - before) / 2**20
        ROWS.append({"job": name, "pinned_mib": pinned, "device_mib": device})
        print(f"  {name} of 1 GiB holds {pinned:.0f} MiB pinned and {device:.0f} MiB on the GPU")
