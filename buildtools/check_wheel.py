"""Installs a wheel into clean environments outside the checkout, and runs it there."""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from buildtools import old_glibc

LARGEST_BYTES = 35 * 10**6
NUMPYS = ["numpy==1.26.*", "numpy>=2"]


def _run(folder: Path, *command: str | Path) -> str:
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout


def _check_files(package: Path) -> None:
    for name in "py.typed", "_core.pyi", "labs/_kernels.pyi":
        if not (package / name).exists():
            sys.exit(f"the wheel has no {name}")
    for name in "_core", "labs/_kernels":
        symbols = _run(package, "nm", "-D", "--defined-only", f"{name}.abi3.so").split()[2::3]
        if symbols != [f"PyInit_{Path(name).name}"]:
            sys.exit(f"{name} exports {symbols}")
        if "PATH)" in _run(package, "readelf", "--dynamic", f"{name}.abi3.so"):
            sys.exit(f"{name} looks for libraries in a folder of the machine that built it")


def main(wheel: Path) -> None:
    if "-abi3-manylinux" not in wheel.name or wheel.stat().st_size > LARGEST_BYTES:
        sys.exit(f"{wheel.name} is not a manylinux abi3 wheel of at most {LARGEST_BYTES} bytes")
    glibcs = [(int(a), int(b)) for a, b in re.findall(r"manylinux_(\d+)_(\d+)", wheel.name)]
    if min(glibcs) > old_glibc.GLIBC:
        sys.exit(f"{wheel.name} needs too new a glibc; see `make wheel` in docs/building.md")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        venv.create(folder, with_pip=True)
        python = folder / "bin" / "python"
        # NumPy 1.26 has no wheels for later Pythons.
        for numpy in NUMPYS[sys.version_info >= (3, 13) :]:
            _run(folder, python, "-I", "-m", "pip", "install", "-q", wheel.resolve(), numpy)
            for command in "info", "selftest", "demo":
                print(_run(folder, python, "-I", "-m", "pygpuprim", command), flush=True)
        _check_files(next(folder.glob("lib/python*/site-packages/pygpuprim")))
    print(f"{wheel.name}, {wheel.stat().st_size / 1e6:.1f} MB, passed")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
