"""Fork and exit."""

import pytest
from subprocesses import run_script

FORK = """
    import os, warnings
    warnings.simplefilter("ignore", DeprecationWarning)
    def in_child(check):
        if (child := os.fork()) == 0:
            check()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
    x = np.arange(2**23)
"""


def test_fork_after_the_pool_started():
    script = """
    def check():
        assert gp.sum(x, device="cpu") == x.sum()
    check()
    in_child(check)
    """
    assert run_script(FORK + script).stderr == ""


@pytest.mark.real_gpu
def test_fork_before_and_after_using_the_gpu():
    script = """
    def on_gpu():
        assert gp.sum(x, device="cuda") == x.sum()
    def on_cpu():
        held.clear()
        assert gp.sum(x) == x.sum() and gp.last_run().device == "cpu"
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


@pytest.mark.real_gpu
def test_exit_with_live_objects_and_a_busy_thread():
    script = """
        import threading, time
        x = np.ones(2**24)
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


@pytest.mark.parametrize("target", ["cpu", pytest.param("cuda", marks=pytest.mark.real_gpu)])
def test_exit_while_daemon_threads_report_progress(target):
    script = f"""
        import threading, time
        gp.config(threads=16, device="{target}")
        gp.sum([1])
        def busy():
            gp.sum(np.broadcast_to(1.0, 2**42), progress=max)
        for _ in range(8):
            threading.Thread(target=busy, daemon=True).start()
        time.sleep(0.2)
    """
    assert run_script(script).stderr == ""
