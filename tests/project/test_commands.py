"""The command line and the overlap demo."""

import inspect
import json

import numpy as np
import pytest
from awkward import values
from subprocesses import NO_GPU, run_python

import pygpuprim as gp
from pygpuprim.__main__ import main
from pygpuprim._tools import demo, selftest
from pygpuprim._tools.overlap_demo import STEPS, OverlapResult, Span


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
    assert printed.count(" ok ") == 5
    assert f"Ran on {device}" in printed


@pytest.mark.gpu
def test_demo_shows_both_devices(tmp_path, capsys):
    np.save(tmp_path / "x.npy", values((50, 30), "f4"))
    assert main(["demo", str(tmp_path / "x.npy")]) == 0
    assert "cpu ms   cuda ms" in capsys.readouterr().out
    assert main(["demo", str(tmp_path / "x.npy"), "--json"]) == 0
    for job in json.loads(capsys.readouterr().out)["jobs"]:
        assert list(job["device_milliseconds"]) == ["cpu", "cuda"]
        assert job["reason"].startswith("estimated under")


@pytest.mark.parametrize(
    ("items", "dtype"),
    [
        ([1e300, -1e300, 1e-300, 5e-324], "f8"),
        ([1e308, 1e308, -1e308, -1e308, 5e-324], "f8"),
        ([-1e308, -1e308], "f8"),
        ([1, 2**-24, 2**-80], "f4"),
        ([65504, 15], "f2"),
        ([65504, 16], "f2"),
    ],
)
def test_demo_checks_a_sum_exactly(monkeypatch, items, dtype):
    x = np.array(items, dtype)
    total = gp.sum(x)
    with np.errstate(all="ignore"):
        assert demo.run(x, "cpu")[0].correct
        wrong = np.nextafter(total, total.dtype.type(0))
        monkeypatch.setattr(gp, "sum", lambda x, device: -total if np.isinf(total) else wrong)
        assert not demo.run(x, "cpu")[0].correct


@pytest.mark.parametrize(
    "header",
    [
        "{'descr': '<f8', 'fortran_order': False, 'shape': (-3,), }",
        "{'descr': '<f8', 'fortran_order': False, 'shape': (-3, -1), }",
        "{'descr': '<f8', 'fortran_order': False, 'shape': (3, }",
        "{'descr': '<f8', 'fortran_order': False, 'shape': (3,",
        "{'descr': '<f8', 'fortran_order': False, 'shape': (99,), }",
        f"{{'descr': '<f8', 'fortran_order': False, 'shape': ({10**30},), }}",
        "{'descr': '|V0', 'fortran_order': False, 'shape': (3,), }",
        "{'descr': '|O', 'fortran_order': False, 'shape': (3,), }",
        "[" * 20_000,
        "",
    ],
    ids=range(10),
)
def test_demo_explains_a_bad_header_in_one_line(tmp_path, capsys, header):
    start = np.lib.format.magic(1, 0) + len(header).to_bytes(2, "little")
    (tmp_path / "x.npy").write_bytes(start + header.encode() + bytes(24))
    assert main(["demo", str(tmp_path / "x.npy")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "x.npy cannot be read" in line or "does not support dtype" in line


def test_demo_notices_a_wrong_sum(monkeypatch):
    real = gp.sum
    monkeypatch.setattr(gp, "sum", lambda x, device: np.nextafter(real(x), np.float32(9e9)))
    assert [row.correct for row in demo.run(values(999, "f4"), "cpu")] == [
        False,
        True,
        True,
        True,
        False,
    ]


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


def test_selftest(capsys):
    assert main(["selftest", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert len(facts) == 1 + 2 * len(gp.devices())
    assert all(place["checks"] > 100 and not place["failures"] for place in facts.values())


def test_selftest_names_a_mismatch(monkeypatch, capsys):
    real = gp.cumsum
    monkeypatch.setattr(gp, "cumsum", lambda x, *axis, **options: real(x[::-1], *axis, **options))
    assert main(["selftest", "--device", "cpu"]) == 1
    assert "cumsum of float32" in capsys.readouterr().out


def test_selftest_reaches_every_primitive():
    takes_progress = {
        name
        for name in gp.__all__
        if inspect.isfunction(getattr(gp, name))
        and "progress" in inspect.signature(getattr(gp, name)).parameters
    }
    checked = {case.name.split()[0] for case in selftest.cases()}
    assert takes_progress <= checked


@pytest.mark.fake_gpu
@pytest.mark.parametrize(
    ("capability", "forced", "cause"),
    [
        ((8, 9), "0", None),
        ((7, 0), "0", "not built for compute capability 7.0"),
        ((12, 0), "0", "not built for compute capability 12.0"),
        ((9, 0), "1", "hidden by CUDA_FORCE_PTX_JIT"),
    ],
)
def test_info_says_when_kernels_come_from_ptx(monkeypatch, capsys, capability, forced, cause):
    gpu = gp.devices()[0]._replace(compute_capability=capability)
    monkeypatch.setattr(gp, "devices", lambda: [gpu])
    monkeypatch.setattr(gp._core, "MACHINE_CODE", "75 80 90")
    monkeypatch.setenv("CUDA_FORCE_PTX_JIT", forced)
    assert main(["info", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["fallbacks"]
    assert {own["capability"]: own["cause"] for own in found}.get("machine-code") == cause
