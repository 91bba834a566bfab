"""Doing without what a driver lacks. A process settles that when it opens a GPU, so each test has
one of its own."""

import json
import textwrap

import fake_device
import pytest
from subprocesses import run_script

pytestmark = pytest.mark.own_process
NAMES = fake_device.CAPABILITIES
INFO = "from pygpuprim.__main__ import main; main(['info', '--json'])\n"

USE_EACH = """
from protocols import Interface
from pygpuprim._tools.jobs import JOBS
from awkward import table

class Theirs:
    __cuda_stream__ = gp.Stream().__cuda_stream__

x = table(300)
pinned, managed = (gp.empty(x.shape, x.dtype, memory=memory) for memory in ("pinned", "managed"))
pinned[...] = np.asarray(managed)[...] = x
for job, numpys in JOBS.values():
    for operand in x, pinned, managed.prefetch(), np.asarray(managed):
        np.testing.assert_array_equal(gp.to_numpy(job(operand, device="cuda")), numpys(x))
assert gp.sum(managed.prefetch("cpu"), stream=Theirs()) == gp.sum(Interface(managed)) == x.sum()
del pinned, managed, operand
gp.trim()
"""


def run(script, hide=""):
    """The fake device's faults count there too."""
    check = "if 'fake_device' in dir(): assert fake_device.controls().fake_faults() == 0"
    return run_script(f"import pytest\n{textwrap.dedent(script)}\n{check}", PYGPUPRIM_HIDE=hide)


def causes(printed):
    found = [own for own in json.loads(printed)["fallbacks"] if own["device"] == "cuda:0"]
    return {own["capability"]: own["cause"] for own in found if own["capability"] in NAMES}


def use_each(before="", hide=""):
    return causes(run(f"{before}\n{USE_EACH}{INFO}", hide).stdout)


@pytest.mark.gpu
@pytest.mark.parametrize("name", [*NAMES, "all"])
def test_hidden(name):
    hidden = {own for own, cause in use_each(hide=name).items() if "PYGPUPRIM_HIDE" in cause}
    assert hidden == (set(NAMES) if name == "all" else {name})


@pytest.mark.fake_gpu
@pytest.mark.parametrize(
    "lacking",
    [
        pytest.param([], id="nothing"),
        pytest.param(["host-register", "concurrent-managed"], id="WSL2"),
        pytest.param(["memory-pools", "concurrent-managed"], id="vGPU"),
        pytest.param(["new-entry-points"], id="driver 525"),
    ],
)
def test_a_driver_that_lacks(lacking):
    assert use_each(f"fake_device.lack(*{lacking})") == dict.fromkeys(lacking, "not offered here")


@pytest.mark.fake_gpu
@pytest.mark.parametrize("code", [1, 801])
def test_a_driver_that_declines_to_register(code):
    decline = f"fake_device.controls().fake_decline_registering({code})\n"
    assert list(causes(run(decline + INFO).stdout)) == ["host-register"]
    assert list(use_each(decline)) == ["host-register"]


@pytest.mark.fake_gpu
@pytest.mark.parametrize("name", NAMES[:4])
def test_the_fake_device_notices_a_missing_fallback(name):
    with pytest.raises(AssertionError, match=r"does not support|AssertionError"):
        use_each(f"fake_device.lack({name!r}, is_reported=False)")


def test_an_unknown_name():
    error = run_script("", status=1, PYGPUPRIM_HIDE="memory-pools,pools").stderr
    assert (
        "PYGPUPRIM_HIDE='memory-pools,pools' is not valid: no capability is named 'pools'" in error
    )


@pytest.mark.gpu
def test_info_explains_in_words():
    printed = run("from pygpuprim.__main__ import main; main(['info'])", "memory-pools").stdout
    assert "  memory-pools is hidden by PYGPUPRIM_HIDE: device memory comes from" in printed


@pytest.mark.gpu
def test_the_host_touches_managed_memory_while_kernels_run():
    script = """
    managed, x = gp.empty(1 << 20, memory="managed"), gp.to_device(np.ones(1 << 22))
    view = np.asarray(managed)
    for step in range(20):
        x += x
        view[:] = step
        assert gp.sum(view, device="cuda") == gp.sum(managed) == step << 20
    """
    run(script, "concurrent-managed")


@pytest.mark.gpu
def test_streaming_goes_on_when_arrays_take_all_that_can_be_pinned():
    script = """
    x = np.arange(1 << 23)
    with gp.config(threads=24, chunk_bytes=1 << 20):
        assert gp.sum(x, device="cuda") == x.sum()
    held = [gp.empty(120 << 20, "u1", memory="pinned", device="cuda")]  # staging gives way
    for size in 1 << 20, 4096:
        with pytest.raises(MemoryError, match=f"cannot pin {size} bytes: the system refuses"):
            while True:
                held.append(gp.empty(size, "u1", memory="pinned", device="cuda"))
    with pytest.warns(RuntimeWarning, match="ordinary memory"):
        ordinary = gp.empty(x.shape, x.dtype, memory="pinned")
    ordinary[:] = x
    assert np.array_equal(gp.copy_if(ordinary, gp.gt(9), device="cuda"), x[10:])
    assert gp.memory_usage().pinned <= 128 << 20
    """
    run(script, "ample-pinning")


@pytest.mark.gpu
def test_pinning_keeps_within_a_cgroups_limit():
    script = """
    gp._core.limit_host_memory(128 << 20)
    with pytest.raises(MemoryError, match=f"the cgroup allows {128 << 20}"):
        gp.empty(120 << 20, "u1", memory="pinned")
    with gp.config(threads=8):
        assert gp.sum(np.ones(1 << 24), device="cuda") == 1 << 24
    assert gp.memory_usage().pinned < 17 << 20
    """
    run(script)


@pytest.mark.fake_gpu
def test_a_driver_is_not_asked_again_for_what_it_refused_to_pin():
    script = """
    x = np.ones(1 << 22)
    gp.config(threads=1, device="cuda", chunk_bytes=1 << 20)
    with fake_device.room_for_only(pinned=3 << 20):
        assert gp.sum(x) == x.size
        fake_device.fail_call(1, "out of memory")
        assert gp.sum(x) == x.size
        assert fake_device.fail_call(0) == 1
    """
    run(script)
