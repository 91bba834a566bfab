"""Fork, process pools, signals, threads and exit, each in a process of its own."""

import pytest
from subprocesses import run_script

FORK = """
    import os, threading, time, warnings
    warnings.simplefilter("ignore", DeprecationWarning)
    def in_child(check):
        if (child := os.fork()) == 0:
            check()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
    x = np.arange(2**23)
"""


@pytest.mark.gpu
def test_fork_before_and_after_using_the_gpu():
    script = """
    def on_gpu():
        assert gp.sum(x, device="cuda") == x.sum()
    def on_cpu():
        held.clear()
        gp.trim()
        large = np.broadcast_to(1, 2**26)
        assert gp.sum(large) == large.size and gp.last_run().device == "cpu"
        assert "forked" in gp.last_run().reason
        try:
            on_gpu()
        except gp.NoDeviceError as error:
            print(error, flush=True)
    in_child(on_gpu)
    held = [gp.to_device(x), gp.Stream(), gp.empty(9, memory="pinned")]
    in_child(on_cpu)
    on_gpu()
    """
    assert "spawn" in run_script(FORK + script).stdout


def test_fork_while_other_threads_are_inside_calls(device):
    script = f"""
    gp.config(threads=4)
    def check(device=None):
        assert gp.sum(x, device=device) == 2**22 * (2**23 - 1)
    check("{device}")
    stop = threading.Event()
    def busy():
        while not stop.is_set():
            check("{device}")
    threads = [threading.Thread(target=busy) for _ in range(3)]
    for thread in threads:
        thread.start()
    for _ in range(10):
        in_child(lambda: check("cpu"))
    stop.set()
    """
    assert run_script(FORK + script).stderr == ""


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.real_gpu)])
def test_process_pools(where):
    pytest.importorskip("joblib")
    script = f"""
    import functools, joblib, multiprocessing
    assert gp.sum(x, device="{where}") == x.sum()
    pieces = np.split(x, 2)
    def check(results):
        assert functools.reduce(gp.Stats.merge, results).sum == x[x > 9].sum()
    for method, device in ("fork", None), ("spawn", "{where}"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            check(pool.map(functools.partial(gp.stats, where=gp.gt(9), device=device), pieces))
    for backend in "loky", "threading":
        calls = (joblib.delayed(gp.stats)(p, where=gp.gt(9), device="{where}") for p in pieces)
        check(joblib.Parallel(2, backend=backend)(calls))
    """
    run_script(FORK + script)


def test_ctrl_c_stops_every_primitive(device):
    script = f"""
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        x = np.broadcast_to(1.0, (2**19, 2**19))
        gp.config(device="{device}")
        gp.sum([1])
        for call in (
            lambda: gp.sum(x),
            lambda: gp.var(x, 0),
            lambda: gp.stats(x, 1, where=gp.notnan()),
            lambda: gp.copy_if(x, gp.lt(0), out=np.empty(1)),
        ):
            threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
            try:
                call()
            except KeyboardInterrupt:
                print(gp.sum(np.ones(10**6)))
    """
    assert run_script(script).stdout.split() == ["1000000.0"] * 4


def test_the_work_goes_on_when_no_thread_can_start(device):
    script = f"""
        import ctypes, os
        gp.sum([1], device="{device}")
        libc, attributes = ctypes.CDLL(None), ctypes.create_string_buffer(256)
        libc.pthread_attr_init(attributes)
        libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(2**60))
        assert libc.pthread_setattr_default_np(attributes) == 0
        before, x = os.listdir("/proc/self/task"), np.arange(2**21)
        gp.config(threads=8, device="{device}")
        assert gp.sum(x) == x.sum() and np.array_equal(gp.copy_if(x, gp.gt(5)), x[6:])
        assert os.listdir("/proc/self/task") == before
    """
    assert run_script(script).stderr == ""


def test_idle_workers_sleep(device):
    script = f"""
        import pathlib, time
        gp.config(threads=4)
        gp.sum(np.ones(2**22), device="{device}")
        time.sleep(0.3)
        for task in pathlib.Path("/proc/self/task").iterdir():
            name, state = (task / "stat").read_text().split()[1:3]
            if name == "(pygpuprim)":
                print(state)
    """
    assert run_script(script).stdout.split() == ["S"] * 3


@pytest.mark.gpu
def test_exit_with_live_objects_and_a_busy_thread():
    script = """
        import threading, time
        x = np.ones(2**22)
        held = gp.to_device(x), gp.Stream().record()
        held += gp.empty(9, memory="pinned"), gp.empty(9, memory="managed")
        capsule = held[0].__dlpack__()
        def busy():
            while True:
                gp.saxpy(2, x, x, device="cuda")
        threading.Thread(target=busy, daemon=True).start()
        time.sleep(0.3)
    """
    assert run_script(script).stderr == ""


def test_exit_while_daemon_threads_report_progress(device):
    script = f"""
        import threading, time
        gp.config(threads=16, device="{device}")
        gp.sum([1])
        def busy():
            gp.sum(np.broadcast_to(1.0, 2**42), progress=max)
        for _ in range(8):
            threading.Thread(target=busy, daemon=True).start()
        time.sleep(0.2)
    """
    assert run_script(script).stderr == ""


RESIDENT = """
    def mebibytes():
        return int(open("/proc/self/statm").read().split()[1]) >> 8
"""


@pytest.mark.gpu
def test_pinned_memory_goes_back_to_the_system():
    script = """
    gp.empty(1, memory="pinned")
    before = mebibytes()
    x = gp.empty(120 << 20, "u1", memory="pinned", device="cuda")
    x[:] = 1
    # A driver's own pages need not count as the process's.
    assert mebibytes() > before + 100 or "host-register" in gp._runtime.capabilities.lacking(0)
    del x
    gp.trim()
    assert mebibytes() < before + 30
    """
    run_script(RESIDENT + script)


def test_a_sparse_selection_touches_little_memory(device):
    script = f"""
    x, seen = np.broadcast_to(np.arange(1024.0), (2**17, 1024)), []
    gp.config(threads=2, device="{device}")
    gp.sum(x[:4096])
    kept = gp.copy_if(x, gp.eq(7), progress=lambda *_: seen.append(mebibytes()))
    assert kept.shape == (2**17,) and max(seen) < seen[0] + 100
    """
    run_script(RESIDENT + script)
