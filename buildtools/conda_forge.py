"""Build tools that PyPI lacks, fetched from conda-forge into build/tools."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

TOOLS = Path(__file__).resolve().parent.parent / "build" / "tools"
CLIENTS = "micromamba", "mamba", "conda"


def client() -> str | None:
    """In an activated shell these are functions, and only a variable names the program."""
    names = [*CLIENTS, *filter(None, map(os.environ.get, ["MAMBA_EXE", "CONDA_EXE"]))]
    return next(filter(None, map(shutil.which, names)), None)


def fetched(name: str, packages: list[str]) -> Path | None:
    """The folder of an earlier `fetch`, if that ended well."""
    receipt = TOOLS / name / "fetched"
    return TOOLS / name if receipt.exists() and receipt.read_text().split() == packages else None


def fetch(name: str, packages: list[str]) -> Path | None:
    """The folder that holds them; None if there is no client, or it fails."""
    folder, program = TOOLS / name, client()
    if not fetched(name, packages) and program:
        print("fetching", *packages, "from conda-forge", file=sys.stderr, flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
        command = [program, "create", *options, "--prefix", str(folder), *packages]
        if subprocess.run(command, stdout=sys.stderr, check=False).returncode == 0:
            (folder / "fetched").write_text(" ".join(packages))
    return fetched(name, packages)
