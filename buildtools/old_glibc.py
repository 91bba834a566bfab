"""A linker whose binaries need no more than glibc 2.28: python -m buildtools.old_glibc c++ ...

Linking decides which versions of symbols are needed, so objects are shared with other builds. If
the old glibc cannot be fetched, the given linker runs instead.
"""

from __future__ import annotations

import platform
import subprocess
import sys
from pathlib import Path

from buildtools import conda_forge
from buildtools.target import output_of

GLIBC = 2, 28
_MACHINE = platform.machine()
_SUBDIR = "linux-64" if _MACHINE == "x86_64" else f"linux-{_MACHINE}"
_PACKAGES = [f"gxx_impl_{_SUBDIR}", f"sysroot_{_SUBDIR}={GLIBC[0]}.{GLIBC[1]}"]


def check(binary: Path) -> None:
    """Newer headers may bring in a symbol that is then not found. auditwheel would overlook it."""
    rows = [line.split() for line in output_of("nm", "-D", "-u", binary).splitlines()]
    needed = [name for kind, name in rows if kind == "U"]
    unknown = [name for name in needed if "@" not in name and not name.lstrip("_").startswith("Py")]
    if unknown or not needed:
        sys.exit(f"{binary.name} needs symbols that its glibc lacks: {unknown}")


def main(command: list[str]) -> None:
    folder = conda_forge.fetch("old-glibc", _PACKAGES)
    if not folder:
        subprocess.run(command, check=True)
        return
    linker = folder / "bin" / f"{_MACHINE}-conda-linux-gnu-g++"
    arguments = command[command.index("-shared") :]
    subprocess.run([linker, "-static-libstdc++", "-static-libgcc", *arguments], check=True)
    binary = Path(arguments[arguments.index("-o") + 1])
    patchelf = Path(sys.executable).with_name("patchelf")
    subprocess.run([patchelf, "--remove-rpath", binary], check=True)  # it adds its own folder
    check(binary)


if __name__ == "__main__":
    main(sys.argv[1:])
