"""Finding a CUDA toolkit that can serve the target, or fetching one."""

from __future__ import annotations

import dataclasses
import functools
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from buildtools import conda_forge
from buildtools.target import FIRST_DRIVERS, Code, Target, dotted, find_target, output_of

WHEELS_FILE = Path(__file__).with_name("nvcc-wheels.txt")
# NVIDIA's wheels of CUDA 12 have no nvcc.
CUDA_12_PACKAGES = ["cuda-version=12.9", "cuda-nvcc-impl", "cuda-cudart-static", "cuda-nvtx-dev"]
# The major version and the architectures of what can be fetched.
_WHEELS = 13, (75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121)
_CUDA_12 = 12, (70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 120, 121)
_SYSTEM_TOOLKITS = Path("/usr/local")
# Files, and the folders of a toolkit where they may be.
_HEADER = "cuda_runtime_api.h", "include", "targets/*/include"
_RUNTIME = "libcudart_static.a", "lib64", "lib", "targets/*/lib", "lib/*-linux-gnu"


def cuda_wanted() -> bool:
    return os.environ.get("PYGPUPRIM_CUDA", "1") != "0"


@dataclasses.dataclass(frozen=True)
class Toolkit:
    nvcc: Path
    target: Target

    def _folders_with(self, name: str, *candidates: str) -> list[Path]:
        roots = self.nvcc.resolve().parent.parent, self.nvcc.parent.parent
        folders = (own for pattern in candidates for root in roots for own in root.glob(pattern))
        return [folder for folder in folders if (folder / name).exists()]

    @property
    def include(self) -> Path:
        return self._folders_with(*_HEADER)[0]

    @property
    def static_runtime(self) -> Path:
        return self._folders_with(*_RUNTIME)[0] / _RUNTIME[0]

    def jump_table_flags(self) -> list[str]:
        """Without them a switch is a tree of branches, which slows the interpreter by a fifth."""
        option = "--jump-table-density"  # from CUDA 12.4
        return [f"{option}=0"] if option in output_of(self.nvcc, "--help") else []

    @functools.cached_property
    def version(self) -> tuple[int, int] | None:
        found = re.search(r"release (\d+)\.(\d+)", output_of(self.nvcc, "--version"))
        return (int(found[1]), int(found[2])) if found else None

    @functools.cached_property
    def _supported(self) -> list[int]:
        listed = output_of(self.nvcc, "--list-gpu-arch")
        return [int(number) for number in re.findall(r"compute_(\d+)\b", listed)]

    def obstacle(self, jit: bool = False) -> str | None:
        if self.version is None:
            return "it does not run"
        if not self._folders_with(*_HEADER) or not self._folders_with(*_RUNTIME):
            return f"it lacks {_HEADER[0]} or {_RUNTIME[0]}"
        return self.target.obstacle(self.version[0], self._supported, jit)

    @property
    def code(self) -> Code:
        return self.target.code(self._supported)

    def architecture_flags(self) -> list[str]:
        deprecated = min(self.code.machine + self.code.ptx) < min(_WHEELS[1])
        return self.code.flags() + ["-Wno-deprecated-gpu-targets"] * deprecated

    def compression_flags(self) -> list[str]:
        """They keep a wheel small. Some drivers of CUDA 12 cannot unpack the code."""
        is_worthwhile = len(self.code.machine) > 1
        return ["--compress-mode=size"] if is_worthwhile and (self.version or ()) >= (13,) else []


def _installed(target: Target) -> Iterator[Toolkit]:
    """In order of preference."""
    home, on_path = os.environ.get("CUDA_HOME"), shutil.which("nvcc")
    if home and (nvcc := Path(home, "bin", "nvcc")).is_file():
        # Naming both the toolkit and the architectures is how to build for another machine.
        yield Toolkit(nvcc, dataclasses.replace(target, driver=None) if target.is_named else target)
    roots = [Path(entry, "nvidia", "cu13") for entry in sys.path]
    roots += sorted(_SYSTEM_TOOLKITS.glob("cuda*"), reverse=True)
    roots += filter(None, [conda_forge.fetched("cuda-12", CUDA_12_PACKAGES)])
    for nvcc in [*map(Path, filter(None, [on_path])), *(root / "bin" / "nvcc" for root in roots)]:
        if nvcc.is_file():
            yield Toolkit(nvcc, target)


def _first_that_serves(target: Target, jit: bool = False) -> Toolkit | None:
    return next((own for own in _installed(target) if not own.obstacle(jit)), None)


def find_toolkit() -> Toolkit | None:
    """The first installed one with machine code for the target, or else with PTX for it."""
    target = find_target()
    return _first_that_serves(target) or _first_that_serves(target, jit=True)


def _wheels() -> list[str]:
    return [line for line in WHEELS_FILE.read_text().splitlines() if not line.startswith("#")]


def _remedy(target: Target) -> str:
    if not target.obstacle(*_WHEELS, jit=True):
        return f"Set CUDA_HOME to a CUDA 13 toolkit, or pip install {shlex.join(_wheels())}"
    if target.driver is not None and target.driver < FIRST_DRIVERS[12]:
        return f"Install NVIDIA driver {FIRST_DRIVERS[12]} or later; this one is {target.driver}"
    if target.obstacle(*_CUDA_12, jit=True):
        wanted = ", ".join(map(dotted, target.architectures))
        return f"Set CUDA_HOME to a toolkit that compiles for compute capability {wanted}"
    return (
        f"CUDA 13 cannot serve, since {target.obstacle(*_WHEELS, jit=True)}. Install a CUDA 12 "
        f"toolkit and set CUDA_HOME to it; or put one of {', '.join(conda_forge.CLIENTS)} on PATH, "
        f"with which the build fetches {shlex.join(CUDA_12_PACKAGES)} from conda-forge"
    )


def _refusal(target: Target) -> SystemExit:
    reasons = {own.nvcc.resolve(): own.obstacle(jit=True) for own in _installed(target)}
    lines = [
        "No CUDA toolkit here can build pygpuprim.",
        *(f"  {nvcc}: {reason}" for nvcc, reason in reasons.items()),
        f"{_remedy(target)}.",
        "To build for the CPU alone, set PYGPUPRIM_CUDA=0.",
    ]
    return SystemExit("\n".join(lines))


def missing_wheels() -> list[str]:
    """What pip must install for the build to have a toolkit."""
    if not cuda_wanted() or _first_that_serves(target := find_target()):
        return []
    only_ptx_is_possible = target.obstacle(*_WHEELS) is not None
    if only_ptx_is_possible and find_toolkit():
        return []
    return [] if target.obstacle(*_WHEELS, jit=True) else _wheels()


@functools.cache
def required_toolkit() -> Toolkit:
    """Fetches CUDA 12 where 13 cannot serve. Without any, exits and says what to install."""
    target = find_target()
    needs_cuda_12 = target.obstacle(*_WHEELS, jit=True) and not target.obstacle(*_CUDA_12)
    if needs_cuda_12 and not _first_that_serves(target):
        conda_forge.fetch("cuda-12", CUDA_12_PACKAGES)
    toolkit = find_toolkit()
    if toolkit is None:
        raise _refusal(target)
    preferred = next(_installed(target))
    if preferred != toolkit:
        print(f"using {toolkit.nvcc}, not {preferred.nvcc}: {preferred.obstacle()}", flush=True)
    return toolkit


if __name__ == "__main__":
    print(*missing_wheels())
