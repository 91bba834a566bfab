"""The labs' harness on a GPU: that its checks can fail, and that it leaves the process unharmed."""

import ctypes
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pygpuprim as gp
from pygpuprim.__main__ import main
from pygpuprim.labs._bench import Bench, equal

pytestmark = pytest.mark.real_gpu


@pytest.mark.parametrize(
    ("name", "skipped"),
    [
        ("reduce", "reduce.shuffles"),
        ("transpose", "transpose.padded"),
        ("copy_if", "copy_if.per_warp"),
        ("copy_if", "copy_if.thrust"),
        ("matmul", "matmul.register_tiles"),
        ("launch", "launch.saxpy"),
        ("coalescing", "coalescing.copy"),
        ("transfers", "transfers.all_rows"),
        ("streams", "streams.iterate"),
        ("unified", "unified.add"),
        ("unified", "unified.fill"),
    ],
)
def test_a_rung_that_does_nothing_is_caught(name, skipped, monkeypatch):
    real = Bench.step

    def step(bench, step_name, *arguments, **options):
        return real(bench, step_name, *arguments, **options) if step_name != skipped else int

    monkeypatch.setattr(Bench, "step", step)
    with pytest.raises(gp.CudaError, match="gave a wrong result"):
        gp.labs.run(name, 99, repeats=1)


def test_nan_never_passes():
    bench, out = Bench(0, 1), np.zeros(3)
    with pytest.raises(gp.CudaError, match="the rung 'idle' gave a wrong result"):
        bench.verify("idle", lambda: None, equal(out, np.full(3, np.nan)))


def test_failed_launches_are_shown_from_a_child():
    at_launch, at_wait = gp.labs.run("launch", 1001, repeats=1).notes
    assert "the launch fails" in at_launch
    assert at_launch.endswith("the next wait succeeds; a correct launch after that succeeds.")
    assert "the launch succeeds; the next wait fails with error 700" in at_wait
    assert "after that fails" in at_wait
    assert gp.sum(gp.to_device([1, 2])) == 3


def test_kernels_from_several_threads():
    _, from_threads = gp.labs.run("streams", 1001, repeats=1).experiments
    places = [[row.at for row in rows] for rows in from_threads.rungs().values()]
    assert places == [[1, 2, 4, 8]] * 3


def test_managed_memory_that_does_not_fit_is_refused(monkeypatch):
    monkeypatch.setattr(gp, "empty", lambda *_, **__: pytest.fail("it went on to allocate"))
    too_many = gp.devices()[0].memory // 8 + 1  # either array alone would fit
    with pytest.raises(MemoryError, match=f"needs {8 * too_many:,} bytes on .* smaller size"):
        gp.labs.run("unified", too_many)


def test_a_thread_without_a_context_is_left_without():
    def context_after_a_lab():
        gp.labs.run("transpose", 33, repeats=1)
        context = ctypes.c_void_p(1)
        assert ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context)) == 0
        return context.value

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(context_after_a_lab).result() is None


def test_command(capsys):
    assert main(["lab", "transpose", "--size", "100", "300", "--device", "cuda:0", "--json"]) == 0
    (experiment,) = json.loads(capsys.readouterr().out)["experiments"]
    assert experiment["peak"] == gp.devices()[0].peak_gb_per_s
    assert [row["work"] for row in experiment["rows"]] == [2 * 4 * 100 * 300] * 6
    assert experiment["rows"][-1]["rung"] == "gp.transpose"
