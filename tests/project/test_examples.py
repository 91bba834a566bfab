"""The examples, the docstrings and the README run, and are right."""

import doctest
import inspect
import json
import operator
from pathlib import Path

import numpy as np
import pytest
from subprocesses import NO_GPU, ROOT, run_python

import pygpuprim as gp

EXAMPLES = ROOT / "examples"


def test_memmap_example(tmp_path):
    done = run_python(
        EXAMPLES / "sum_and_filter_memmap.py", tmp_path / "x.npy", "--create-gib", 0.04
    )
    x = np.load(tmp_path / "x.npy")
    assert np.array_equal(np.load(tmp_path / "x.kept.npy"), x[x > 3])
    assert f"sum = {gp.sum(x)}" in done.stdout


def test_profile_example(tmp_path):
    done = run_python(EXAMPLES / "profile_columns.py", tmp_path / "x.npy", "--create-gib", 0.04)
    x = np.load(tmp_path / "x.npy")
    assert f"{np.isnan(x).sum():,} of {x.size:,} values are missing" in done.stdout
    assert f" {np.nanmax(x[:, -1]):.6g}\n" in done.stdout
    assert "stats: 100%" in done.stderr


@pytest.fixture(params=["cpu", pytest.param("cuda:0", marks=pytest.mark.real_gpu)])
def machine(request):
    """The device that an example should use, even at a small size, and the environment for that."""
    return request.param, NO_GPU if request.param == "cpu" else {"PYGPUPRIM_DEVICE": request.param}


@pytest.mark.parametrize(
    ("script", "size", "verdict"),
    [
        ("filter_and_group_by.py", "--rows=200000", "all 1000 stores agree"),
        ("kmeans.py", "--points=40000", "centres agree"),
        (
            "market_baskets.py",
            "--baskets=30000",
            "agree with pandas; the surest rule is item 3 -> item 9",
        ),
    ],
)
def test_examples_agree_with_their_peers(machine, script, size, verdict):
    pytest.importorskip("pandas"), pytest.importorskip("sklearn")
    printed = run_python(EXAMPLES / script, size, **machine[1]).stdout
    assert verdict in printed
    assert f"pygpuprim on {machine[0]}:" in printed


def test_random_bits_example(machine):
    done = run_python(EXAMPLES / "count_random_bits.py", "--bits", 100_003, **machine[1])
    ones = gp.random.Generator(0).integers(0, 2, 100_003).sum()
    assert f"{ones:,} ones in 100,003 bits" in done.stdout


@pytest.mark.own_process
def test_the_tour_runs_in_jupyter(monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.setenv("PYTHONPATH", str(Path(gp.__file__).parent.parent))
    notebook = nbformat.read(EXAMPLES / "tour.ipynb", 4)
    nbclient.NotebookClient(notebook, timeout=120).execute()
    assert "<table>" in json.dumps(notebook.cells[7].outputs)


@pytest.mark.real_gpu
def test_the_tour_on_a_gpu():
    names = {}
    for cell in json.loads((EXAMPLES / "tour.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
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


def test_readme_example():
    code = (ROOT / "README.md").read_text().split("```python\n")[1].split("```")[0]
    names = {}
    exec(code, names)
    assert gp.last_run().bytes_in >= names["x"].nbytes // 4


def test_the_page_on_inputs(tmp_path, monkeypatch):
    h5py, pandas = map(pytest.importorskip, ["h5py", "pandas"])
    monkeypatch.chdir(tmp_path)
    with h5py.File("data.h5", "w") as file:
        file["x"] = [[1.0, 10], [3, 30]]
    names = {"gp": gp, "np": np, "h5py": h5py, "pd": pandas}
    for block in (ROOT / "docs/inputs.md").read_text().split("```python\n")[1:]:
        exec(block.split("```")[0], names)
    with h5py.File("data.h5") as file:
        assert file["z"][...].tolist() == [[-1, -1], [1, 1]]


def test_the_page_on_order():
    names = {}
    exec((ROOT / "docs/order.md").read_text().split("```python\n")[1].split("```")[0], names)
    assert np.array_equal(names["neighbours"][0], names["table"][0])


def test_the_page_on_expressions():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"price": [10.0, 20.0], "discount": [0.0, 0.5]})
    names = {"gp": gp, "np": np, "frame": frame, "table": np.ones((3, 2)), "draws": np.zeros(3)}
    names |= {"mean": [0, 3], "std": 2, "memmap": np.empty((3, 2))}
    for block in (ROOT / "docs/expressions.md").read_text().split("```python\n")[1:]:
        exec(block.split("```")[0], names)
    assert (names["revenue"], names["memmap"][0].tolist()) == (10, [0.5, -1])


def test_the_page_on_grouping():
    names = {}
    for block in (ROOT / "docs/grouping.md").read_text().split("```python\n")[1:]:
        exec(block.split("```")[0], names)
    assert {"report", "sums"} <= set(names)
