"""What the labs do that needs no GPU: their arguments, tables, charts and extension."""

import doctest
import json
import subprocess
import sys

import pytest
from subprocesses import NO_GPU, run_python, run_script

import pygpuprim as gp
from pygpuprim.__main__ import main
from pygpuprim.labs import LabResult
from pygpuprim.labs._experiment import ARRAY_SIZE, Experiment, Row


@pytest.fixture
def made_up():
    ladder = Experiment("a < b", peak=100.0)
    ladder.rows = [Row("slow", None, 4.0, 10**8), Row("gp.fast", None, 2.0, 10**8)]
    sweep = Experiment("two lines", swept=ARRAY_SIZE)
    sweep.rows = [
        Row("first", 4096, 1.0, 10**6, 0.5),
        Row("second", 4096, 0.5, 10**6, 0.5),
        Row("first", 2**20, 2.0, 10**8, 1.0),
        Row("second", 2**20, 8.0, 10**8, 1.0),
        Row("gp.reference", None, 0.1, 10**6),
    ]
    times = Experiment("one line", None, swept="threads")
    times.rows = [Row("only", 1, 3.0), Row("only", 2, 6.0)]
    return LabResult("made-up", "no GPU", [ladder, sweep, times], ["A note & more."])


def test_rates_shares_and_gains(made_up):
    ladder, sweep, times = (each["rows"] for each in made_up.to_dict()["experiments"])
    assert [(row["rate"], row["share_of_peak"], row["gain"]) for row in ladder] == [
        (25, 0.25, 1),
        (50, 0.5, 2),
    ]
    assert [row["gain"] for row in sweep] == [1, 2, 1, 0.25, 10]
    assert [(row["rate"], row["gain"]) for row in times] == [(None, 1), (None, 0.5)]


def test_table_has_only_the_columns_in_use(made_up):
    lines = [line.split() for line in repr(made_up).splitlines()]
    assert ["rung", "ms", "GB/s", "of", "peak", "gain"] in lines
    assert ["gp.fast", "2.00", "50.0", "50.0%", "2.00x"] in lines
    assert ["rung", *ARRAY_SIZE.split(), "occupancy", "ms", "GB/s", "gain"] in lines
    assert ["second", "1", "MiB", "100%", "8.00", "12.5", "0.250x"] in lines
    assert ["rung", "threads", "ms", "gain"] in lines
    assert lines[-1] == ["A", "note", "&", "more."]


def test_html_is_escaped(made_up):
    page = made_up._repr_html_()
    assert page.count("<table>") == 3
    assert "<th>gp.fast</th><td>2.00</td>" in page
    assert "a &lt; b" in page
    assert "note &amp; more" in page


def test_json_round_trip(made_up):
    assert LabResult.from_dict(json.loads(json.dumps(made_up.to_dict()))) == made_up


def test_chart_shows_every_row_on_labelled_axes(made_up):
    pytest.importorskip("matplotlib").use("agg")
    bars, lines, times = made_up.plot().axes
    assert [bar.get_width() for bar in bars.patches] == [25, 50]
    assert [list(line.get_ydata()) for line in lines.lines] == [[1, 50], [2, 12.5], [10, 10]]
    assert [label.get_text() for label in lines.get_xticklabels()] == ["4 KiB\n50%", "1 MiB\n100%"]
    assert "GB/s" in bars.get_xlabel()
    assert "GB/s" in lines.get_ylabel()
    assert (times.get_xlabel(), times.get_ylabel()) == ("threads", "time (ms)")


def test_chart_without_matplotlib(made_up, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        made_up.plot()


def test_command_passes_its_options_on(made_up, monkeypatch, capsys, tmp_path):
    pytest.importorskip("matplotlib").use("agg")
    calls = []
    monkeypatch.setattr(gp.labs, "run", lambda *a, **k: calls.append((a, k)) or made_up)
    options = f"--size 3 5 --repeats 2 --device cuda:1 --json --plot {tmp_path}/chart.png"
    assert main(["lab", "transpose", *options.split()]) == 0
    assert calls == [(("transpose", [3, 5]), {"repeats": 2, "device": "cuda:1"})]
    assert json.loads(capsys.readouterr().out) == made_up.to_dict()
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


def test_unknown_name_lists_the_labs(capsys):
    assert main(["lab", "sort"]) == 1
    printed = capsys.readouterr()
    assert f"no lab named 'sort'; the labs are {', '.join(gp.labs.names())}" in printed.err
    assert printed.out == ""


@pytest.mark.parametrize(
    ("name", "options", "error", "cause"),
    [
        (["reduce"], {}, ValueError, "no lab named"),
        ("reduce", {"size": 0}, ValueError, "size must be at least 1"),
        ("reduce", {"size": 1e6}, TypeError, "size must be an integer"),
        ("reduce", {"size": 2**31}, ValueError, "sizes up to"),
        ("reduce", {"size": (3, 4)}, ValueError, "is one number, not 2"),
        ("matmul", {"size": (3, 4)}, ValueError, "one number or 3, not 2"),
        ("reduce", {"repeats": 0}, ValueError, "repeats must be at least 1"),
        ("reduce", {"device": "cpu"}, ValueError, "needs a GPU"),
        ("reduce", {"device": "cuda:63"}, gp.NoDeviceError, "the reduce lab needs a GPU"),
    ],
)
def test_bad_arguments(name, options, error, cause):
    with pytest.raises(error, match=cause):
        gp.labs.run(name, **options)


def test_without_a_gpu_there_are_no_figures(tmp_path):
    chart = tmp_path / "chart.png"
    done = run_python("-m", "pygpuprim", "lab", "reduce", "--plot", chart, status=1, **NO_GPU)
    assert "the reduce lab needs a GPU" in done.stderr
    assert done.stdout == ""
    assert not chart.exists()


def test_nothing_is_loaded_until_it_is_needed():
    done = run_script("""
        import sys
        print("pygpuprim.labs" in sys.modules)
        gp.labs.names()
        print("pygpuprim.labs._kernels" in sys.modules, "matplotlib" in sys.modules)
    """)
    assert done.stdout.split() == ["False"] * 3


@pytest.mark.parametrize("name", gp.labs.__all__)
def test_docstring_examples(name):
    text = getattr(gp.labs, name).__doc__
    assert text
    example = doctest.DocTestParser().get_doctest(text, {"gp": gp}, name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0


@pytest.fixture
def kernels():
    return pytest.importorskip("pygpuprim.labs._kernels", reason="built without CUDA")


def test_extension_exports_only_its_entry_point(kernels):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", kernels.__file__], text=True)
    assert listing.split()[2::3] == ["PyInit__kernels"]


def test_extension_raises_rather_than_crashes(kernels):
    with pytest.raises(ValueError, match="no step named 'sort'"):
        kernels.run("sort", 0, 0, ())
    with pytest.raises(TypeError, match="takes 2 arguments, not 1"):
        kernels.run("poison", 0, 0, (1,))
    with pytest.raises(TypeError, match="integer"):
        kernels.run("hold", 0, 0, (1.5,))
    with pytest.raises(gp.NoDeviceError):
        kernels.run("hold", 63, 0, (1,))
