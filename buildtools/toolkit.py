"""Finding a CUDA toolkit, and choosing the architectures to compile for."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

WHEELS_FILE = Path(__file__).with_name("nvcc-wheels.txt")


def cuda_wanted() -> bool:
    return os.environ.get("PYGPUPRIM_CUDA", "1") != "0"


def _output(*command: str | Path) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return ""


@dataclass(frozen=True)
class Toolkit:
    nvcc: Path

    def _folder_with(self, name: str, *candidates: str) -> Path:
        root = self.nvcc.resolve().parent.parent
        for pattern in candidates:
            for folder in [*root.glob(pattern), *self.nvcc.parent.parent.glob(pattern)]:
                if (folder / name).exists():
                    return folder
        raise SystemExit(f"the CUDA toolkit at {root} has no {name}")

    @property
    def include(self) -> Path:
        return self._folder_with("cuda_runtime_api.h", "include", "targets/*/include")

    @property
    def static_runtime(self) -> Path:
        name = "libcudart_static.a"
        return self._folder_with(name, "lib64", "lib", "targets/*/lib", "lib/*-linux-gnu") / name

    def jump_table_flags(self) -> list[str]:
        """Without them a switch is a tree of branches, which slows the interpreter by a fifth."""
        option = "--jump-table-density"  # from CUDA 12.4
        return [f"{option}=0"] if option in _output(self.nvcc, "--help") else []

    def architecture_flags(self) -> list[str]:
        listed = _output(self.nvcc, "--list-gpu-arch")
        supported = sorted(int(number) for number in re.findall(r"compute_(\d+)\b", listed))
        named = os.environ.get("PYGPUPRIM_CUDA_ARCHS", "")
        if named:
            machine_code = _parse_architectures(named, supported)
            ptx = max(machine_code)
        else:
            local = _output("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader")
            gpus = {int(major + minor) for major, minor in re.findall(r"(\d+)\.(\d)", local)}
            machine_code = sorted(gpus.intersection(supported))
            if machine_code and len(machine_code) == len(gpus):
                ptx = max(machine_code)
            else:  # __grid_constant__ needs 7.0
                machine_code, ptx = [90], min(number for number in supported if number >= 70)
        flags = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in machine_code]
        return [*flags, f"-gencode=arch=compute_{ptx},code=compute_{ptx}"]


def _parse_architectures(text: str, supported: list[int]) -> list[int]:
    words = re.split(r"[\s,;]+", text.strip())
    digits = [word.removeprefix("sm_").replace(".", "") for word in words]
    if not all(number.isdigit() and int(number) in supported for number in digits):
        raise SystemExit(f"PYGPUPRIM_CUDA_ARCHS={text!r}: this nvcc supports {supported}")
    return sorted({int(number) for number in digits})


def find_toolkit() -> Toolkit | None:
    """The one in CUDA_HOME, else on PATH, else from NVIDIA's wheels."""
    home, on_path = os.environ.get("CUDA_HOME"), shutil.which("nvcc")
    candidates = [Path(home, "bin", "nvcc")] if home else []
    candidates += [Path(on_path)] if on_path else []
    candidates += [Path(entry, "nvidia", "cu13", "bin", "nvcc") for entry in sys.path]
    return next((Toolkit(nvcc) for nvcc in candidates if nvcc.is_file()), None)


def missing_wheels() -> list[str]:
    """What must be installed for the build to have a toolkit."""
    if not cuda_wanted() or find_toolkit():
        return []
    return [line for line in WHEELS_FILE.read_text().splitlines() if not line.startswith("#")]


if __name__ == "__main__":
    print(*missing_wheels())
