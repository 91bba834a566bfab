"""What a build must run on: the driver, and the GPUs' architectures, numbered as in sm_86."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

OLDEST = 70  # for __grid_constant__, and threads that are scheduled independently
PORTABLE = 75, 80, 90  # machine code also runs on later GPUs of its generation
REFERENCE = 90  # on which the kernels are tuned
FIRST_DRIVERS = {12: 525, 13: 580}  # of each major version of CUDA
_WSL_PROGRAMS = "/usr/lib/wsl/lib"


def output_of(*command: str | Path) -> str:
    """Empty if it fails."""
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return ""


def dotted(architecture: int) -> str:
    return f"{architecture // 10}.{architecture % 10}"


@dataclass(frozen=True)
class Code:
    machine: tuple[int, ...]
    ptx: tuple[int, ...]

    def flags(self) -> list[str]:
        return [
            f"-gencode=arch=compute_{number},code={kind}_{number}"
            for kind, numbers in (("sm", self.machine), ("compute", self.ptx))
            for number in numbers
        ]


@dataclass(frozen=True)
class Target:
    architectures: tuple[int, ...]
    driver: int | None = None
    is_named: bool = False  # by PYGPUPRIM_CUDA_ARCHS, rather than found
    is_portable: bool = False  # for GPUs unknown

    def _machine_code_for(self, gpu: int, supported: Sequence[int]) -> int | None:
        oldest = gpu if self.is_named else gpu // 10 * 10
        return max((number for number in supported if oldest <= number <= gpu), default=None)

    def obstacle(self, cuda: int, supported: Sequence[int], jit: bool = False) -> str | None:
        """Why a toolkit of that major version cannot serve. With `jit`, PTX may do."""
        if cuda < min(FIRST_DRIVERS):
            return f"CUDA {min(FIRST_DRIVERS)} or later is needed"
        needed = FIRST_DRIVERS[min(cuda, max(FIRST_DRIVERS))]
        if self.driver is not None and self.driver < needed:
            return f"it needs driver {needed}, and this one is {self.driver}"
        for gpu in self.architectures:
            by_ptx = jit and not self.is_named and gpu > min(supported, default=gpu)
            if not (by_ptx or self._machine_code_for(gpu, supported)):
                return f"it cannot compile for compute capability {dotted(gpu)}"
        return None

    def code(self, supported: Sequence[int]) -> Code:
        """From a toolkit that can serve."""
        machine = {self._machine_code_for(gpu, supported) for gpu in self.architectures}
        ptx = {
            max(number for number in supported if number <= gpu)
            for gpu in self.architectures
            if gpu == max(self.architectures) or not self._machine_code_for(gpu, supported)
        }
        if self.is_portable and OLDEST in supported:
            ptx.add(OLDEST)
        return Code(tuple(sorted(filter(None, machine))), tuple(sorted(ptx)))


def _query(field: str) -> list[tuple[int, int]]:
    """A number with a point, for each GPU. Old drivers refuse a query with any unknown field."""
    smi = shutil.which("nvidia-smi") or Path(_WSL_PROGRAMS, "nvidia-smi")
    listing = output_of(smi, f"--query-gpu={field}", "--format=csv,noheader")
    return [(int(a), int(b)) for a, b in re.findall(r"^(\d+)\.(\d+)", listing, re.MULTILINE)]


def _parse(text: str) -> tuple[int, ...]:
    digits = [word.removeprefix("sm_").replace(".", "") for word in re.split(r"[\s,;]+", text)]
    if not all(number.isdecimal() and int(number) >= OLDEST for number in digits):
        raise SystemExit(
            f"PYGPUPRIM_CUDA_ARCHS={text!r}: give 'native', or architectures from {OLDEST} up, "
            "as in '80 90'"
        )
    return tuple(sorted({int(number) for number in digits}))


def find_target() -> Target:
    named = os.environ.get("PYGPUPRIM_CUDA_ARCHS", "").strip()
    driver = min((major for major, _ in _query("driver_version")), default=None)
    if named not in ("", "native"):
        return Target(_parse(named), driver, is_named=True)
    gpus = sorted({10 * major + minor for major, minor in _query("compute_cap")})
    if not gpus:
        return Target((REFERENCE,), driver) if named else Target(PORTABLE, driver, is_portable=True)
    if gpus[-1] < OLDEST:
        raise SystemExit(
            f"pygpuprim needs compute capability {dotted(OLDEST)} or later, and the best GPU here "
            f"has {dotted(gpus[-1])}. Set PYGPUPRIM_CUDA=0 to build for the CPU alone, or name "
            "another machine's architectures in PYGPUPRIM_CUDA_ARCHS."
        )
    return Target(tuple(gpu for gpu in gpus if gpu >= OLDEST), driver)
