"""A call that named no device moves to the CPU if the GPU is full or lost."""

import itertools

import fake_device
import numpy as np
import pytest
from awkward import table
from subprocesses import run_script

import pygpuprim as gp
from pygpuprim._tools.jobs import JOBS

pytestmark = [pytest.mark.fake_gpu, pytest.mark.usefixtures("slow_cpu")]

X = table(40)
MOVED = "moved from the GPU: "
# The record is that of the last of several calls.
ONE_CALL = sorted(set(JOBS) - {"sum (exact pass)", "random"})


def with_each_call_failing(run, how):
    """Yields what `run` returns, with each call to the device failing in turn."""
    for nth in itertools.count(1):
        fake_device.fail_call(nth, how)
        try:
            result = run()
        finally:
            reached = fake_device.fail_call(0) == 0
        if not reached:
            return
        yield result


def drawn(x):
    return gp.random.Generator(1).random(x.shape[::-1], x.dtype)


@pytest.mark.parametrize("how", fake_device.FAILURES[:3])
@pytest.mark.parametrize("name", JOBS)
def test_any_failure_is_made_up_for(name, how):
    job, numpys = JOBS[name]
    job = drawn if name == "random" else job  # that one writes to `out`
    with gp.config(chunk_bytes=8000, threads=2):
        job(X)
        assert gp.last_run().device == "cuda:0"
        assert gp.last_run().reason.startswith("estimated")
        gp.trim()
        before, moves = gp.memory_usage(), 0
        for result in with_each_call_failing(lambda: job(X), how):
            np.testing.assert_array_equal(result, numpys(X))
            moves += gp.last_run().device == "cpu" and gp.last_run().reason.startswith(MOVED)
            gp.trim()
            assert gp.memory_usage() == before
    assert moves or how == "out of memory"  # for which smaller chunks may do


@pytest.mark.parametrize("name", ONE_CALL)
def test_on_a_full_gpu_the_record_is_the_cpus_and_progress_ends_once(name):
    job, reports = JOBS[name][0], []
    job(X, device="cpu")
    on_cpu = gp.last_run()
    gp.trim()
    with fake_device.room_for_only(on_gpu=0):
        job(X, progress=lambda *report: reports.append(report))
    assert gp.last_run().device == "cpu"
    assert gp.last_run().reason.startswith(MOVED)
    assert gp.last_run()[2:5] == on_cpu[2:5]
    done, totals = zip(*reports, strict=True)
    assert (list(done), list(totals)) == (sorted(done), sorted(totals))
    assert [own == total for own, total in reports] == [False] * (len(reports) - 1) + [True]


@pytest.mark.parametrize("memory", ["pageable", "pinned"])
@pytest.mark.parametrize(
    ("update", "expected"),
    [
        (lambda y: gp.saxpy(2, y, y, out=y), lambda y: 3 * y),
        (lambda y: gp.evaluate(gp.lazy(y) + 1, out=y), lambda y: y + 1),
        (lambda y: gp.cumsum(y, out=y), np.cumsum),
        (lambda y: gp.copy_if(y, gp.gt(4), out=y), lambda y: y[y > 4]),
    ],
    ids=["saxpy", "evaluate", "cumsum", "copy_if"],
)
def test_an_update_in_place_moves_only_until_it_has_written(update, expected, memory):
    x = np.arange(3000.0) % 10
    y = gp.empty(x.shape, memory="pinned") if memory == "pinned" else np.empty_like(x)

    def run():
        y[:] = x
        try:
            np.testing.assert_array_equal(update(y), expected(x))
        except gp.CudaError:
            return "raised"
        return gp.last_run().reason[: len(MOVED)]

    with gp.config(chunk_bytes=4000, threads=1):
        assert {MOVED, "raised"} <= set(with_each_call_failing(run, "at once"))


def test_a_generator_draws_once():
    ours, numpys = gp.random.Generator(1), np.random.Generator(np.random.Philox(1))
    gp.trim()
    with fake_device.room_for_only(on_gpu=0):
        assert (ours.random(99) == numpys.random(99)).all()
    assert gp.last_run().reason.startswith(MOVED)
    assert (ours.random(99) == numpys.random(99)).all()


@pytest.mark.parametrize("kind", [MemoryError, gp.CudaError])
@pytest.mark.parametrize("job", [gp.sum, gp.sort, gp.median])
def test_an_error_from_the_progress_function_is_not_retried(job, kind):
    reports = []

    def progress(*report):
        reports.append(report)
        raise kind("mine")

    with pytest.raises(kind, match=r"^mine$"):
        job(X, progress=progress)
    assert len(reports) == 1


def test_a_gpu_that_was_named_is_insisted_on():
    stream, on_gpu = gp.Stream(), gp.to_device(X)
    gp.trim()
    with fake_device.room_for_only(on_gpu=0):
        for options in {"device": "cuda"}, {"stream": stream}, {"out": on_gpu}:
            with pytest.raises(MemoryError):
                gp.saxpy(2, X, X, **options)
        with gp.config(device="cuda"), pytest.raises(MemoryError):
            gp.sum(X)


@pytest.mark.parametrize(
    "job",
    [
        lambda gd, x: gd.sum(x),
        lambda gd, x: gd.stats(x, 0),
        lambda gd, x: gd.histogram(x, 5, (0, 9)),
        lambda gd, x: gd.histogram(x, 5, (0, 9), weights=x),
        lambda gd, x: gd.group_sum(x[:, 0].astype(int), x[:, 1], 3),
        lambda gd, x: gd.aggregate({"s": (x[:, 1], "sum")}, x[:, 0]),
        lambda gd, x: gd.median(x),
        lambda gd, x: gd.top_k(x, 2, None),
    ],
)
def test_dasks_tasks_move(job):
    pytest.importorskip("dask")
    import dask.array

    import pygpuprim.dask as gd

    def computed():
        blocks = dask.array.from_array(np.arange(600.0).reshape(-1, 4) % 3, (50, 4))
        return repr(dask.compute(job(gd, blocks), scheduler="sync"))

    with gp.config(device="cpu"):
        expected = computed()
    gp.trim()
    with fake_device.room_for_only(on_gpu=0):
        assert computed() == expected
        with gp.config(device="cuda"), pytest.raises(MemoryError):
            computed()


def test_the_call_that_loses_the_gpu_moves_too():
    script = """
        from pygpuprim._dispatch import estimate
        estimate.cpu_ns = lambda *_: 1e12
        x = np.ones(2**18)
        assert gp.sum(x) == x.size and gp.last_run().device == "cuda:0"
        fake_device.fail_call(1, "for good")
        for _ in range(2):
            assert gp.sum(x) == x.size and gp.last_run().device == "cpu"
            print(gp.last_run().reason)
    """
    first, later = run_script(script).stdout.splitlines()
    assert first.startswith(MOVED)
    assert "lost earlier" in later
