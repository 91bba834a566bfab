"""Streaming: bounded memory, progress, threads and interrupts."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from awkward import LAYOUTS, assert_same, values

import pygpuprim as gp

ENDLESS = np.broadcast_to(1.0, 2**42)


def test_memmaps_larger_than_the_device_limit(device, tmp_path):
    data = values((3000, 2000), "f4")
    np.save(tmp_path / "in.npy", data)
    x = np.load(tmp_path / "in.npy", mmap_mode="r")
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", x.dtype, x.shape)
    gp.trim()
    limit = gp.memory_usage().device_in_use + (4 << 20)
    with gp.config(device=device, device_memory_limit=limit):
        assert gp.sum(x) == gp.sum(data, device="cpu")
        assert gp.saxpy(3, x, x, out=out) is out
        assert np.array_equal(out, 3 * data + data)
        assert np.array_equal(gp.transpose(x, out=out.reshape(2000, 3000)), data.T)
        assert np.array_equal(gp.copy_if(x, gp.gt(0), out=out.reshape(-1)), data[data > 0])
        assert gp.last_run().chunks > 5
        assert gp.memory_usage().device_in_use <= limit


def test_one_item_chunks(backend):
    x = values((7, 9), "f8")
    with gp.config(chunk_bytes=1, threads=5):
        assert backend(gp.argmax, x[::-1]) == x[::-1].argmax()
        assert_same(backend(gp.transpose, x), x.T)
        assert_same(backend(gp.copy_if, x, x[:, 0] > 0), x[x[:, 0] > 0])


@pytest.mark.gpu
@pytest.mark.parametrize("chunk", [None, 5000, 1 << 40])
def test_pinned_operands_in_any_layout(chunk):
    data = values((700, 1100), "f4")
    x, out = (gp.empty(data.shape, "f4", memory="pinned") for _ in range(2))
    x[...] = data
    for key in np.s_[...], np.s_[:, 3:900], np.s_[::2], np.s_[::-1], np.s_[:, ::3], np.s_[:, :5]:
        with gp.config(device="cuda", chunk_bytes=chunk):
            assert gp.sum(x[key]) == gp.sum(data[key], device="cpu")
            assert_same(gp.saxpy(2, x[key], data[key], out=out[key]), 3 * data[key])
            assert_same(gp.transpose(x[key]), data[key].T)
            assert_same(gp.transpose(x[key].T, out=out[key]), data[key])
            assert_same(gp.copy_if(x[key], gp.gt(0), out=out.ravel()), data[key][data[key] > 0])


@pytest.mark.gpu
def test_pinned_operands_skip_staging():
    x = gp.empty(1 << 22, "f4", memory="pinned")
    x[:] = 1
    gp.sum(x[:1], device="cuda")
    gp.trim()
    before = gp.memory_usage().pinned
    assert gp.sum(gp.saxpy(1, x, x, out=x, device="cuda"), device="cuda") == 1 << 23
    assert gp.memory_usage().pinned == before


def reports_of(call, items=2**16):
    """Of call(items, progress), on more and more items until some fall between start and end."""
    while items <= 2**31:
        reports = []
        with gp.config(chunk_bytes=4096, threads=1):
            call(items, lambda *report, reports=reports: reports.append(report))
        if len(reports) > 5:
            return items, reports
        items *= 2
    pytest.fail("only the start and the end were reported")


def test_progress_runs_from_nothing_to_everything(device):
    def call(items, progress):
        x = np.broadcast_to(np.uint8(1), items)
        gp.saxpy(2, x, x, device=device, progress=progress)

    items, reports = reports_of(call)
    assert reports[0] == (0, 2 * items)
    assert reports[-1] == (2 * items, 2 * items)
    assert reports == sorted(reports)
    assert len({done for done, total in reports if 0 < done < total}) > 2


def test_progress_bar(capsys, monkeypatch):
    gp.sum(np.ones(1000), progress=True)
    assert "sum: 100%" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    with pytest.raises(ImportError, match="pip install tqdm"):
        gp.sum([1], progress=True)


def test_callback_may_call_the_library_and_may_raise(device):
    x, sums = np.arange(1 << 20), []

    def nested(done, total):
        if done > 0:
            assert done < total
            sums.append(gp.sum(x, device=device))
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        gp.prod(ENDLESS, device=device, progress=nested)
    assert sums == [x.sum()]
    assert gp.sum(x, device=device) == x.sum()


def test_signal_handlers_run_during_a_call(device):
    import signal

    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    try:
        with pytest.raises(KeyboardInterrupt):
            gp.sum(ENDLESS, device=device)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert gp.sum(np.ones(10**6), device=device) == 10**6


def test_many_threads_share_bounded_memory(device):
    gp.trim()
    before = gp.memory_usage()

    def work(seed):
        x = LAYOUTS["reversed"](values(400_000, "i8", seed))
        kept = gp.copy_if(x, gp.gt(0), device=device)
        return gp.sum(x, device=device) == x.sum() and np.array_equal(kept, x[x > 0])

    with gp.config(threads=8), ThreadPoolExecutor(40) as pool:
        assert all(pool.map(work, range(80)))
    assert gp.memory_usage().pinned - before.pinned <= 256 << 20
    assert gp.memory_usage().device_in_use - before.device_in_use <= 512 << 20


def test_last_run(device):
    x = np.ones(4096, "f4")
    with gp.config(chunk_bytes=4096):
        gp.saxpy(2, x, x, device=device)
    run = gp.last_run()
    assert (run.bytes_in, run.bytes_out, run.chunks) == (2 * x.nbytes, x.nbytes, 4)
    assert run.device.startswith(device)
    assert device in run.reason
    assert run.seconds > 0
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(gp.last_run).result() is None
