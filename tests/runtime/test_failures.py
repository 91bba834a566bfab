"""Calls to the fake device that fail, and memory that runs short."""

import contextlib
import gc
import itertools
import weakref

import fake_device
import numpy as np
import pytest
from awkward import table
from subprocesses import run_script

import pygpuprim as gp
from pygpuprim._tools.jobs import JOBS

X = table(40)


@pytest.fixture(autouse=True)
def without_the_collector():
    """After a MemoryError, the memory must be free as soon as the user lets go of it."""
    gc.disable()
    yield
    gc.enable()


def held():
    gp.trim()
    return gp.memory_usage(), fake_device.controls().fake_live_events()


def fail_each_call(run, expected, how):
    """Returns how many failures were raised rather than made up for, and how many there were."""
    run()
    before, raised = held(), 0
    kind = MemoryError if how == "out of memory" else gp.CudaError
    for nth in itertools.count(1):
        fake_device.fail_call(nth, how)
        try:
            np.testing.assert_array_equal(run(), expected)
        except kind as error:
            assert any(
                words in str(error) for words in ("told to fail", "cannot allocate", "cannot pin")
            )
            raised += 1
        finally:
            reached = fake_device.fail_call(0) == 0
        np.testing.assert_array_equal(run(), expected)
        assert held() == before
        if not reached:
            return raised, nth - 1


@pytest.mark.fake_gpu
@pytest.mark.parametrize("how", fake_device.FAILURES[:3])
@pytest.mark.parametrize("resident", [False, True], ids=["streamed", "resident"])
@pytest.mark.parametrize(("job", "numpys"), JOBS.values(), ids=JOBS)
def test_a_failure_raises_leaks_nothing_and_is_survived(job, numpys, resident, how):
    def run():
        return gp.to_numpy(job(gp.to_device(X[::-1])[::-1] if resident else X, device="cuda"))

    with gp.config(chunk_bytes=4000, threads=3):
        raised, failures = fail_each_call(run, numpys(X), how)
    if how == "out of memory":
        assert raised < failures
    else:
        assert raised == failures if how == "at the next wait" else raised > 5


@pytest.mark.fake_gpu
def test_a_failure_frees_nothing_that_another_stream_still_reads():
    other = gp.Stream()

    def run():
        x, failure = gp.to_device(X), None
        try:
            doubled = gp.saxpy(1, x, x, stream=other)
        except gp.CudaError as error:
            failure = str(error)  # its traceback would keep x alive
        del x
        gp._runtime.streams.current_stream(0).synchronize()
        other.synchronize()
        if failure:
            raise gp.CudaError(failure, 0)
        return doubled.to_numpy()

    assert fail_each_call(run, 2 * X, "at once")[0] > 5


@pytest.mark.fake_gpu
@pytest.mark.parametrize("room", [{"on_gpu": 330_000}, {"pinned": 20_000}])
def test_a_streamed_call_makes_do_with_less(room):
    x = table(3000)
    gp.sum(x, device="cuda")
    gp.trim()
    with fake_device.room_for_only(**room):
        for name, (job, numpys) in JOBS.items():
            if not name.startswith(
                ("sort", "unique", "aggregate")
            ):  # whose lines or groups must fit
                np.testing.assert_array_equal(job(x, device="cuda"), numpys(x))


@pytest.mark.fake_gpu
def test_a_table_of_known_size_comes_before_the_staging_buffers():
    keys, x = np.arange(1_000_000) % 100_000, np.ones(1_000_000)
    gp.sum(x, device="cuda")
    gp.trim()
    with fake_device.room_for_only(on_gpu=4 << 20):
        assert (gp.group_sum(keys, x, 100_000, device="cuda")[0] == 10).all()


@pytest.mark.fake_gpu
@pytest.mark.parametrize("room", [{"on_gpu": 0}, {"pinned": 0}])
def test_no_memory_at_all(room):
    gp.trim()
    out = np.zeros_like(X)
    with fake_device.room_for_only(**room), pytest.raises(MemoryError):
        gp.saxpy(1, X, X, out=out, device="cuda")
    assert not out.any()
    assert gp.sum(X, device="cuda") == X.sum()


@pytest.mark.fake_gpu
def test_the_cache_is_trimmed_to_make_room():
    gp.trim()
    with fake_device.room_for_only(on_gpu=4 << 20):
        gp.sum(table(5000), device="cuda")
        assert gp.empty(4 << 20, "u1").size == 4 << 20


@pytest.mark.fake_gpu
def test_the_cache_is_trimmed_to_open_a_stream():
    gp.trim()
    with fake_device.room_for_only(on_gpu=8 << 20):
        gp.sum(table(5000), device="cuda")
        held = []
        with contextlib.suppress(MemoryError):
            while True:
                held.append(gp.Stream())
        assert len(held) >= 62  # of 128 KiB each


@pytest.mark.gpu
def test_after_a_sticky_error_the_gpu_is_dead_and_the_cpu_lives():
    script = """
        import pytest
        x = np.ones(2**23)
        on_gpu, pinned = gp.to_device(x), gp.empty(3, memory="pinned")
        pinned[:] = 2
        if gp.devices()[0].name == "fake device":
            fake_device.fail_call(1, "for good")
        else:  # a kernel that writes to address 8
            gp._core.busy_loop(gp._runtime.streams.current_stream(0)._capsule, 8, 1, 3, 1, 1)
        with pytest.raises(gp.CudaError) as first:
            gp.sum(on_gpu)
        assert not isinstance(first.value, gp.NoDeviceError)
        for call in on_gpu.to_numpy, gp.Stream, lambda: gp.sum(x, device="cuda"):
            with pytest.raises(gp.NoDeviceError, match="lost earlier") as later:
                call()
            assert str(first.value)[:100] in str(later.value)
        assert not gp.is_available()
        large = np.broadcast_to(1.0, 2**26)
        assert gp.sum(large) == large.size and "lost earlier" in gp.last_run().reason
        assert gp.sum(pinned) == 6
        del on_gpu, pinned
        gp.trim()
    """
    assert run_script(script).stderr == ""


@pytest.mark.parametrize("refused", [np.add, np.multiply])
def test_refused_dates_are_not_kept(refused):
    days = np.arange(3).astype("M8[D]")
    kept = weakref.ref(days)
    try:
        refused(gp.lazy(days), days)
    except TypeError:
        del days
    assert kept() is None
