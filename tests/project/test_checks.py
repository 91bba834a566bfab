"""The checks that run outside pytest can fail, and leave nothing out."""

import re
import shutil
import subprocess

import fake_device
import mutate_waits
import pytest
from subprocesses import ROOT, run_script

import pygpuprim as gp


def test_removing_waits_stops_if_it_finds_too_few():
    units = fake_device.units()
    waits = mutate_waits.waits_in(units)
    assert len(waits) == mutate_waits.FEWEST_WAITS
    with pytest.raises(SystemExit, match="but the core has at least"):
        mutate_waits.waits_in([unit for unit in units if unit is not waits[0][0]])


EVERY_KERNEL = ["-q", "-p", "no:cacheprovider", str(ROOT / "tests/ops/test_every_kernel.py")]


@pytest.mark.fake_gpu
def test_the_sanitizers_tests_reach_every_kernel_of_the_list():
    script = f"""
        import ctypes, pytest
        unused = fake_device.controls().fake_unused_kernel
        unused.restype = ctypes.c_char_p
        assert unused() is not None
        assert pytest.main([*{EVERY_KERNEL}, "--fake-gpu"]) == 0
        assert unused() is None, unused()
    """
    run_script(script)


@pytest.mark.real_gpu
def test_the_sanitizers_tests_launch_every_cuda_kernel():
    """Every instance of our templates: those in the binary, beside those that a profiler saw."""
    pytest.importorskip("torch")
    if not shutil.which("cuobjdump"):
        pytest.skip("no cuobjdump")
    script = f"""
        import pytest, torch
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            assert pytest.main([*{EVERY_KERNEL}, "--require-gpu"]) == 0
        print(*{{event.name for event in profile.events()}}, sep="\\n")
    """
    launched = set(run_script(script).stdout.splitlines())
    listing = subprocess.check_output(["cuobjdump", "-res-usage", gp._core.__file__], text=True)
    mangled = "\n".join(re.findall(r"Function (\S+):", listing))
    names = subprocess.check_output(["c++filt"], input=mangled, text=True).splitlines()
    kernels = {name for name in names if not name.startswith("void cub::")}  # some never run
    assert len(kernels) > 200
    assert not kernels - launched, "\n".join(sorted(kernels - launched))
