"""Each layer uses only itself and those before it."""

import ast
import re

from subprocesses import ROOT

PYTHON = [
    "_base",
    "_core",
    "_runtime",
    "_containers",
    "_arrays",
    "_dispatch",
    "_expr",
    "_ops",
    "_tools",
]
PUBLIC = len(PYTHON)  # the rank of everything else in the package, which may use all of those
C = ["math", "base", "backend", "runtime", "exec", "ops", "cpu", "python"]
# A back end sees the contract, and nothing of the engine that calls it.
SEEN_BY_KERNELS = {"math", "base", "backend"}


def python_rank(parts):
    return PYTHON.index(parts[0]) if parts and parts[0] in PYTHON else PUBLIC


def imports(path):
    """Each as its parts below the package."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        found = []
        if isinstance(node, ast.Import):
            found = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            module = node.module.split(".") if node.module else []
            found = [[*base, *module, alias.name] for alias in node.names]
        yield from (parts[1:] for parts in found if parts[0] == "pygpuprim")


def included_folders(folder):
    """(file, folder of csrc) for each include."""
    for path in (ROOT / folder).rglob("*.*"):
        for name in re.findall(r'#include "(\w+)/', path.read_text()):
            if name in C:
                yield path.relative_to(ROOT), name


def test_every_private_package_and_folder_has_a_place():
    packages = {path.parent.name for path in ROOT.glob("pygpuprim/_*/__init__.py")}
    assert packages == set(PYTHON) - {"_core"}
    assert {path.parent.name for path in ROOT.glob("csrc/*/*.[ch]")} == set(C)


def test_python_imports():
    uses = [
        (path.relative_to(ROOT / "pygpuprim").parts, used)
        for path in ROOT.glob("pygpuprim/**/*.py")
        for used in imports(path)
    ]
    assert len(uses) > 200
    upward = [(own, used) for own, used in uses if python_rank(used) > python_rank(own)]
    # The tools try out the public functions, as a user would.
    assert [(own, used) for own, used in upward if own[0] != "_tools" or used] == []


def test_c_includes():
    uses = list(included_folders("csrc"))
    assert len(uses) > 100
    assert [(path, used) for path, used in uses if C.index(used) > C.index(path.parts[1])] == []


def test_kernels_see_only_the_back_ends_contract():
    uses = [*included_folders("csrc/cpu"), *included_folders("cuda/kernels")]
    uses += included_folders("cuda/common")
    assert {used for _, used in uses} - {"cpu"} == SEEN_BY_KERNELS


def test_only_the_binding_sees_python():
    sources = ROOT.glob("csrc/**/*.[ch]")
    assert {path.parent.name for path in sources if "PyObject" in path.read_text()} == {"python"}
