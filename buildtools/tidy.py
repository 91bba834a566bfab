"""Runs the given clang-tidy on every C source, with the flags that the build uses."""

from __future__ import annotations

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from buildtools import native, toolkit


def _repeats(unit: native.Unit) -> bool:
    """Whether it is another instruction set's build of a source that is the same for all."""
    return "-mavx2" in unit.flags and "__AVX" not in unit.source.read_text()


def main(clang_tidy: str) -> int:
    units = [*native.host_units(), *native.gpu_units()[0]]
    units = [unit for unit in units if not _repeats(unit)]
    if toolkit.cuda_wanted():
        units += [unit for unit in native.lab_units()[0] if unit not in units]
    units += map(
        native.c_unit, [native.ROOT / "cuda" / "absent.c", *native.ROOT.glob("tests/**/*.c")]
    )

    def passes(unit: native.Unit) -> bool:
        command = [clang_tidy, "--quiet", str(unit.source), "--", *unit.flags]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            print(done.stdout, done.stderr, flush=True)
        return done.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(passes, [unit for unit in units if unit.source.suffix == ".c"]))
    print(f"clang-tidy: {sum(verdicts)} of {len(verdicts)} translation units are clean")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
