"""The command line, the overlap demo, the example and the docstrings."""

import doctest
import json

import numpy as np
import pytest
from awkward import values
from subprocesses import NO_GPU, ROOT, run_python

import pygpuprim as gp
from pygpuprim import _demo
from pygpuprim.__main__ import main
from pygpuprim._overlap import STEPS, OverlapResult, Span


def test_info(capsys):
    assert main(["info", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert len(facts["gpus"]) == len(gp.devices())
    assert (facts["gpu_error"] is None) == gp.is_available()


@pytest.mark.parametrize("dtype", ["f2", ">f8", "u1", "?"])
def test_demo_on_a_users_file(tmp_path, capsys, device, dtype):
    x = values((50, 30), dtype)
    np.save(tmp_path / "x.npy", x)
    assert main(["demo", str(tmp_path / "x.npy"), "--device", device]) == 0
    printed = capsys.readouterr().out
    assert printed.count(" ok ") == 4
    assert f"Ran on {device}" in printed


def test_demo_notices_a_wrong_sum(monkeypatch):
    real = gp.sum
    monkeypatch.setattr(gp, "sum", lambda x, device: np.nextafter(real(x), np.float32(9e9)))
    assert [row.correct for row in _demo.run(values(999, "f4"), "cpu")] == [False, True, True, True]


def test_demo_explains_a_bad_file(tmp_path, capsys):
    (tmp_path / "text.npy").write_text("1,2,3")
    np.save(tmp_path / "words.npy", ["a"])
    for name, cause in (
        ("none.npy", "No such file"),
        ("text.npy", "not a .npy"),
        ("words.npy", "U1"),
    ):
        assert main(["demo", str(tmp_path / name)]) == 1
        assert cause in capsys.readouterr().err


def test_overlap_without_a_gpu_gives_no_figures():
    done = run_python("-m", "pygpuprim", "overlap", status=1, **NO_GPU)
    assert "needs a GPU" in done.stderr
    assert done.stdout == ""


@pytest.mark.real_gpu
def test_overlap_demo():
    result = gp.overlap_demo(3_000_004, 3)
    assert list(result.milliseconds) == ["sequential", "depth-first", "breadth-first", "pageable"]
    assert [len(spans) for spans in result.timeline.values()] == [3, 9, 9, 9]
    assert [span.step for span in result.timeline["breadth-first"][:4]] == ["upload"] * 3 + [
        "kernel"
    ]
    assert all(0 <= span.start_ms < span.end_ms for span in result.timeline["depth-first"])
    assert json.loads(json.dumps(result.to_dict()))["streams"] == 3


def test_overlap_chart_has_a_bar_for_each_span():
    pytest.importorskip("matplotlib").use("agg")
    spans = [Span(0, step, index, index + 1) for index, step in enumerate(STEPS)]
    result = OverlapResult(
        "made-up spans", 2, 1 << 20, 1, {"sequential": spans, "other": spans[:2]}
    )
    assert [len(panel.patches) for panel in result.plot().axes] == [3, 2]
    assert "1.50x" in repr(result)


def test_memmap_example(tmp_path):
    done = run_python(
        ROOT / "examples" / "sum_and_filter_memmap.py", tmp_path / "x.npy", "--create-gib", 0.04
    )
    x = np.load(tmp_path / "x.npy")
    assert np.array_equal(np.load(tmp_path / "x.kept.npy"), x[x > 3])
    assert f"sum = {gp.sum(x)}" in done.stdout


def test_profile_example(tmp_path):
    done = run_python(
        ROOT / "examples" / "profile_columns.py", tmp_path / "x.npy", "--create-gib", 0.04
    )
    x = np.load(tmp_path / "x.npy")
    assert f"{np.isnan(x).sum():,} of {x.size:,} values are missing" in done.stdout
    assert f" {np.nanmax(x[:, -1]):.6g}\n" in done.stdout
    assert "stats: 100%" in done.stderr


@pytest.mark.parametrize("name", gp.__all__)
def test_docstring_examples(name):
    public = getattr(gp, name)
    assert public.__doc__
    example = doctest.DocTestParser().get_doctest(
        public.__doc__, {"gp": gp, "np": np}, name, None, 0
    )
    assert doctest.DocTestRunner().run(example).failed == 0


def test_random_bits_example():
    done = run_python(ROOT / "examples" / "count_random_bits.py", "--bits", 100_003)
    ones = gp.random.Generator(0).integers(0, 2, 100_003).sum()
    assert f"{ones:,} ones in 100,003 bits" in done.stdout


def test_readme_example():
    code = (ROOT / "README.md").read_text().split("```python\n")[1].split("```")[0]
    names = {}
    exec(code, names)
    assert gp.last_run().bytes_in >= names["x"].nbytes // 4
