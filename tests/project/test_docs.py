"""The code in the README, the manual, the docstrings and the tour runs, and is right."""

import doctest
import inspect
import json
import operator
import re
from pathlib import Path

import numpy as np
import pytest
from subprocesses import ROOT

import pygpuprim as gp

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
TOUR = ROOT / "examples/tour.ipynb"


def blocks():
    for page in sorted(PAGES):
        text = page.read_text()
        for block in re.finditer(r"^```(python|pycon)\n(.*?)^```", text, re.M | re.S):
            line = text.count("\n", 0, block.start()) + 1
            yield pytest.param(*block.groups(), id=f"{page.relative_to(ROOT)}:{line}")


@pytest.fixture(params=["default", pytest.param("cuda", marks=pytest.mark.gpu)])
def reader(request, tmp_path, monkeypatch):
    """An empty folder, and either no settings or every call on the GPU."""
    monkeypatch.chdir(tmp_path)
    with gp.config(device=None if request.param == "default" else request.param):
        yield


@pytest.mark.parametrize(("language", "code"), list(blocks()))
def test_a_block_of_a_page_prints_what_it_shows(language, code, reader, request):
    if request.config.option.fake_gpu and "import torch" in code:
        pytest.skip("PyTorch's memory is not the fake device's")
    for module in re.findall(r"^(?:>>> )?(?:import|from) ([\w.]+)", code, re.M):
        pytest.importorskip(module)
    names = {} if "import pygpuprim" in code else {"gp": gp, "np": np}
    if language == "python":  # a script, which shows no output
        try:
            exec(code, names)
        except gp.CudaError as error:
            if "fake device" not in str(error):
                raise
            pytest.skip(f"it ran up to a timing: {error}")
    else:
        session = doctest.DocTestParser().get_doctest(code, names, "block", None, 0)
        failed, tried = doctest.DocTestRunner(verbose=False).run(session)
        assert tried and not failed


def test_no_python_escapes_that_test():
    text = "\n".join(page.read_text() for page in PAGES)
    assert set(re.findall(r"(?i)^ *```.*py.*", text, re.M)) == {"```python", "```pycon"}


def test_the_reference_lists_every_public_name():
    pytest.importorskip("dask.array")
    names = set(gp.__all__)
    for module in "dask", "labs", "random", "records":
        names |= {f"{module}.{name}" for name in getattr(gp, module).__all__}
    listed = re.findall(r"^   ([\w.]+)$", (ROOT / "docs/api.md").read_text(), re.M)
    assert sorted(listed) == sorted(names - {"records.restore"})  # only pickle calls that


@pytest.mark.own_process
def test_the_tour_runs_in_jupyter(monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.setenv("PYTHONPATH", str(Path(gp.__file__).parent.parent))
    notebook = nbformat.read(TOUR, 4)
    nbclient.NotebookClient(notebook, timeout=120).execute()
    stats = next(cell for cell in notebook.cells if "gp.stats(" in cell.source)
    assert "<table>" in json.dumps(stats.outputs)


@pytest.mark.gpu
def test_the_tour_on_a_gpu(request):
    pytest.importorskip("pandas")
    cells = json.loads(TOUR.read_text())["cells"]
    names = {}
    for code in ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"):
        if not (request.config.option.fake_gpu and "gp.labs" in code):
            exec(code, names)
    assert isinstance(names["complete"], gp.DeviceArray)


def public(name):
    if name.startswith("dask."):
        pytest.importorskip("dask.array")
    return operator.attrgetter(name)(gp)


GENERATOR = [
    "random.Generator",
    *(f"random.Generator.{m}" for m in ("random", "integers", "standard_normal")),
]
SUBMODULES = [*GENERATOR, "labs.run", "labs.names", "labs.LabResult"]
SUBMODULES += [
    f"dask.{name}" for name in ("sum", "mean", "stats", "histogram", "group_sum", "aggregate")
]


@pytest.mark.parametrize("name", [*gp.__all__, *SUBMODULES])
def test_every_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    """One that needs a GPU is marked to be skipped, and runs here if there is one."""
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(public(name))
    if gp.is_available() and gp.devices()[0].name != "fake device":
        text = text.replace("# doctest: +SKIP", "")
    example = doctest.DocTestParser().get_doctest(text, {"gp": gp, "np": np}, name, None, 0)
    assert example.examples
    assert doctest.DocTestRunner().run(example).failed == 0
