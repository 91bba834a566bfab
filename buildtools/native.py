"""Compiles an extension in parallel, redoing only the objects whose inputs have changed."""

from __future__ import annotations

import hashlib
import os
import platform
import shlex
import subprocess
import sysconfig
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from buildtools.toolkit import Toolkit, cuda_wanted, required_toolkit

ROOT = Path(__file__).resolve().parent.parent
OBJECTS = ROOT / "build" / "objects"
LABS = ROOT / "cuda" / "labs"
INTERPRETER = ROOT / "cuda" / "kernels" / "evaluate"

CUDA_FLAGS = ["-std=c++17", "-O3", "--fmad=false"]
CUDA_INCLUDES = [f"-I{ROOT / 'csrc'}", f"-I{ROOT / 'cuda'}"]

# csrc/cpu/dispatch.c checks for the same features.
_AVX2 = ["-mavx2", "-mfma", "-mf16c", "-mpopcnt"]
_AVX512 = [*_AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
INSTRUCTION_SETS: dict[str, list[str]] = {"baseline": []}
if platform.machine() == "x86_64":
    INSTRUCTION_SETS |= {"avx2": _AVX2, "avx512": [*_AVX512, "-mprefer-vector-width=512"]}
# GCC keeps a loop scalar if a vector form could raise other floating-point flags. Sums read those.
_OWN_FLAGS = {
    name: ["-fno-trapping-math"] for name in ("evaluate_operations.c", "reduce_columns_moments.c")
}


def _words(variable: str, default: str = "") -> list[str]:
    return shlex.split(os.environ.get(variable, default))


def _strict() -> bool:
    return os.environ.get("PYGPUPRIM_WERROR") == "1"


@dataclass(frozen=True)
class Unit:
    source: Path
    compiler: list[str]
    flags: list[str]

    @property
    def object(self) -> Path:
        recipe = repr([str(self.source), self.compiler, self.flags]).encode()
        return OBJECTS / f"{self.source.stem}-{hashlib.sha256(recipe).hexdigest()[:12]}.o"

    def compile(self) -> None:
        depfile = self.object.with_suffix(".d")
        if depfile.exists():
            listed = shlex.split(depfile.read_text().replace("\\\n", " ").split(": ", 1)[1])
            if _is_newer(self.object, [Path(name) for name in listed]):
                return
        print("compiling", self.source.relative_to(ROOT), flush=True)
        partial = self.object.with_suffix(".partial")  # an interrupt must not leave half an object
        outputs = ["-MD", "-MF", str(depfile), "-o", str(partial)]
        _run([*self.compiler, *self.flags, *outputs, "-c", str(self.source)])
        partial.replace(self.object)


def _is_newer(target: Path, inputs: list[Path]) -> bool:
    try:
        built = target.stat().st_mtime_ns
        return all(path.stat().st_mtime_ns <= built for path in inputs)
    except FileNotFoundError:
        return False


def _run(command: list[str]) -> None:
    if subprocess.run(command, check=False).returncode != 0:
        raise SystemExit(f"failed: {shlex.join(command)}")


def c_unit(source: Path, *extra: str) -> Unit:
    flags = ["-std=c11", "-D_GNU_SOURCE", "-O3", "-fPIC", "-fvisibility=hidden", "-Wall", "-Wextra"]
    flags += ["-Werror"] * _strict() + _words("CFLAGS")
    # Last, so that no CFLAGS can change a result.
    flags += ["-fno-fast-math", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing"]
    return Unit(source, _words("CC", "cc"), [*flags, f"-I{ROOT / 'csrc'}", *extra])


def _python_headers() -> list[str]:
    import numpy  # a build requirement, so absent while pip only asks what those are

    return ["-isystem", sysconfig.get_paths()["include"], "-isystem", numpy.get_include()]


def host_units(checked: bool = False, machine_code: Iterable[int] = ()) -> list[Unit]:
    """Everything but the GPU back end, whose architectures `info` reports. If `checked`, the engine
    asserts its invariants."""
    units = [
        c_unit(source, f"-DGP_ISA={name}", *flags, *_OWN_FLAGS.get(source.name, []))
        for name, flags in INSTRUCTION_SETS.items()
        for source in sorted(ROOT.glob("csrc/cpu/kernels/*.c"))
    ]
    for source in sorted(ROOT.glob("csrc/*/*.c")):
        flags = _python_headers() if source.parent.name == "python" else []
        if source.name == "module.c":
            flags.append(f'-DGP_MACHINE_CODE="{" ".join(map(str, machine_code))}"')
        units.append(c_unit(source, *flags, *["-DGP_CHECKED"] * checked))
    return units


def _cuda_units(toolkit: Toolkit, sources: Iterable[Path], *extra: str) -> list[Unit]:
    flags = [*CUDA_FLAGS, *toolkit.architecture_flags(), *toolkit.compression_flags()]
    flags += ["-Xcompiler=-fPIC,-fvisibility=hidden,-fno-exceptions,-Wall"]
    flags += ["-Werror=all-warnings"] * _strict() + _words("NVCCFLAGS")
    flags += [*CUDA_INCLUDES, *extra]
    return [Unit(source, [str(toolkit.nvcc)], flags) for source in sorted(sources)]


def _runtime_libraries(toolkit: Toolkit) -> list[str]:
    return [str(toolkit.static_runtime), "-ldl", "-lrt"]


def gpu_units() -> tuple[list[Unit], list[str]]:
    """The GPU back end, and the libraries that it needs."""
    absent = ROOT / "cuda" / "absent.c"
    if not cuda_wanted():
        return [c_unit(absent)], []
    toolkit = required_toolkit()
    sources = (cu for cu in ROOT.glob("cuda/**/*.cu") if cu.parent not in (LABS, INTERPRETER))
    units = _cuda_units(toolkit, sources)
    units += _cuda_units(toolkit, INTERPRETER.glob("*.cu"), *toolkit.jump_table_flags())
    units += [
        c_unit(source, "-isystem", str(toolkit.include))
        for source in sorted(ROOT.glob("cuda/*.c"))
        if source != absent
    ]
    return units, _runtime_libraries(toolkit)


def lab_units() -> tuple[list[Unit], list[str]]:
    """The labs' extension, which shares only the core's error reporting, and how to link it."""
    toolkit = required_toolkit()
    cuda_headers = ["-isystem", str(toolkit.include)]
    units = [
        *_cuda_units(toolkit, LABS.glob("*.cu"), "-Xcompiler=-fexceptions"),  # Thrust throws
        c_unit(LABS / "binding.c", *_python_headers(), *cuda_headers, f"-I{ROOT / 'cuda'}"),
        c_unit(ROOT / "csrc" / "base" / "status.c"),
        c_unit(ROOT / "csrc" / "python" / "errors.c", *_python_headers()),
        c_unit(ROOT / "cuda" / "errors.c", *cuda_headers),
    ]
    return units, [*_runtime_libraries(toolkit), f"-Wl,--version-script={LABS / 'exports.map'}"]


def build(target: Path, units: list[Unit], libraries: list[str]) -> None:
    OBJECTS.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(Unit.compile, units))
    target.parent.mkdir(parents=True, exist_ok=True)
    objects = [str(unit.object) for unit in units]
    # Hiding the static runtime's symbols keeps it apart from any other copy in the process.
    options = ["-shared", "-pthread", "-Wl,--exclude-libs,ALL", "-Wl,--as-needed"]
    options += _words("LDFLAGS")
    _run([*_words("CXX", "c++"), *options, *objects, *libraries, "-lm", "-o", str(target)])
