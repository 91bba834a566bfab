"""Which device a call on host arrays takes by default. Each test holds the reason too."""

import functools
import re

import numpy as np
import pytest
from awkward import table
from subprocesses import NO_GPU, run_script

import pygpuprim as gp
from pygpuprim import _core
from pygpuprim._dispatch import estimate, placement
from pygpuprim._runtime import config, gpu_rates
from pygpuprim._runtime.gpu_rates import FASTEST, Rates
from pygpuprim._tools.jobs import JOBS

GIB = 1 << 30
A_T4 = Rates(link=13, float32=8000, float64=250)
SMALL = r"estimated under [\d.]+ ms on the CPU, and over that on the GPU"
BOTH = r"estimated ([\d.]+) ms on the CPU and ([\d.]+) ms on the GPU(?:, and (\d+) ms to start it)?"


class Placed(Exception):
    """Stops a call that has chosen its device, so that its arrays may be of any size."""


class Machine:
    """Sixteen cores and a GPU that exists only for placing."""

    def __init__(self, monkeypatch):
        self.is_idle, self.is_pinned, self.rates, self.starts = False, False, FASTEST, 0
        by_estimate = placement._by_estimate

        def stopped(*arguments):
            raise Placed(by_estimate(*arguments))

        monkeypatch.setattr(placement, "_by_estimate", stopped)
        monkeypatch.setattr(placement, "_forgone_ns", 0.0)
        monkeypatch.setattr(placement, "current_stream", lambda _: None)
        monkeypatch.setattr(config, "cpu_count", lambda: 16)
        monkeypatch.setattr(gpu_rates, "at_best", lambda: FASTEST)
        monkeypatch.setattr(gpu_rates, "of_gpu", lambda _: self.rates)
        monkeypatch.setattr(_core, "gpu_is_idle", lambda _: self.is_idle)
        monkeypatch.setattr(_core, "is_pinned", lambda *_: self.is_pinned)
        monkeypatch.setattr(_core, "open_gpu", self._start)

    def _start(self, _):
        self.starts, self.is_idle = self.starts + self.is_idle, False

    def choice(self, call, nbytes=GIB, dtype="f4", threads=16):
        """Which must be the faster by the estimates in its reason."""
        x = np.broadcast_to(np.ones((), dtype), nbytes // np.dtype(dtype).itemsize)
        with gp.config(threads=threads), pytest.raises(Placed) as stop:
            call(x)
        (placed,) = stop.value.args
        cpu, gpu, start = map(float, re.fullmatch(BOTH, placed.reason).groups("0"))
        assert cpu >= gpu + start if placed.gpu == 0 else cpu <= gpu + start
        return "gpu" if placed.gpu == 0 else "cpu"


@pytest.fixture
def machine(monkeypatch):
    return Machine(monkeypatch)


def squared(x):
    side = int(x.size**0.5)
    square = x[: side * side].reshape(side, side)
    return gp.matmul(square, square)


def powers(x):
    return gp.sum(np.sin(gp.lazy(x)) ** 1.7)


@pytest.mark.parametrize("name", JOBS)
def test_a_small_call_stays_on_the_cpu(name):
    JOBS[name][0](table(4))
    assert gp.last_run().device == "cpu"
    assert re.fullmatch(SMALL, gp.last_run().reason)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (gp.sum, "cpu"),
        (lambda x: gp.sum(gp.lazy(x) * 2 + 1), "cpu"),
        (lambda x: gp.take(x, np.broadcast_to(0, x.size)), "cpu"),
        (lambda x: gp.matmul(x.reshape(-1, 8), x[:8]), "cpu"),
        (powers, "gpu"),
        (gp.sort, "gpu"),
        (gp.unique, "gpu"),
        (lambda x: gp.random.Generator(0).standard_normal(x.size, x.dtype), "gpu"),
        (squared, "gpu"),
    ],
)
def test_the_gpu_takes_heavy_work(machine, call, expected):
    assert machine.choice(call) == expected


def test_few_threads_and_pinned_memory_favour_the_gpu(machine):
    assert machine.choice(gp.sum, threads=2) == "cpu"
    machine.is_pinned = True
    assert machine.choice(gp.sum, threads=2) == "gpu"
    assert machine.choice(gp.sum, threads=16) == "cpu"


def test_the_cpu_takes_a_few_rows_that_a_gpu_would_read_all_to_find(machine):
    machine.is_pinned = True
    rows = np.arange(1 << 20)
    for kept, expected in (rows % 50 == 0, "cpu"), (rows % 50 > 0, "gpu"):
        call = functools.partial(lambda mask, x: gp.copy_if(x.reshape(len(mask), -1), mask), kept)
        assert machine.choice(call, threads=2) == expected
    gp.copy_if(np.broadcast_to(0, (len(rows), 256)), rows == 7)
    assert re.fullmatch(SMALL, gp.last_run().reason)


def test_the_stats_of_short_lines_are_not_worth_their_download(machine):
    def of_lines(length):
        return machine.choice(lambda x: gp.stats(x.reshape(length, -1), 0), 8 * GIB, threads=2)

    assert (of_lines(2), of_lines(1 << 20)) == ("cpu", "gpu")


def test_integers_in_a_small_range_are_quick_to_sort_on_the_cpu(machine):
    wide = np.random.default_rng(0).integers(0, 2**31, 1_100_000, np.int32)
    for own, expected in (wide % 200, "cpu"), (wide, "gpu"):
        assert machine.choice(lambda _, own=own: gp.sort(own)) == expected


def test_a_slow_link_and_slow_float64_favour_the_cpu(machine):
    calls = (squared, GIB, "f8"), (powers, GIB, "f8"), (gp.histogram, GIB, "f8")
    assert [machine.choice(*call) for call in calls] == ["gpu"] * 3
    machine.rates = A_T4
    assert [machine.choice(*call) for call in calls] == ["cpu"] * 3
    assert machine.choice(squared) == "gpu"


def test_an_idle_gpu_starts_once_that_would_have_been_repaid(machine):
    machine.is_idle = True
    assert {machine.choice(gp.sum) for _ in range(100)} == {"cpu"}
    choices = [machine.choice(gp.sort, GIB // 16) for _ in range(30)]
    first = choices.index("gpu")
    assert first > 1
    assert (choices[first:], machine.starts) == (["gpu"] * (30 - first), 1)


def test_many_groups_repay_the_start_sooner_than_few(machine):
    keys = np.random.default_rng(0).integers(0, 10**6, 2**23)
    for own, expected in (keys % 100, "cpu"), (keys, "gpu"):
        machine.is_idle = True
        assert machine.choice(lambda _, own=own: gp.unique(own), threads=1) == expected


def test_few_rows_cannot_have_many_groups():
    gp.unique(np.arange(20_000, dtype="i4"))
    assert re.fullmatch(SMALL, gp.last_run().reason)


def test_one_call_may_repay_the_start(machine):
    machine.is_idle = True
    assert machine.choice(gp.sort, 4 * GIB) == "gpu"


@pytest.mark.parametrize("call", [gp.var, gp.nanstd, gp.stats, gp.prod, gp.cumsum, squared])
@pytest.mark.parametrize("rates", [FASTEST, A_T4])
def test_a_call_that_repeats_ignores_what_came_before(machine, call, rates):
    def choices(is_idle):
        for nbytes in GIB // 32, GIB // 4, GIB, 64 * GIB:
            for threads in 1, 16:
                machine.is_idle, machine.is_pinned = is_idle, not is_idle
                yield machine.choice(call, nbytes, threads=threads)

    machine.rates = rates
    at_first = list(choices(is_idle=True))
    assert at_first[1] == "cpu"
    assert list(choices(is_idle=False)) == at_first
    placement._forgone_ns = estimate.START_NS - 1
    assert list(choices(is_idle=True)) == at_first


def test_choosing_the_cpu_starts_nothing():
    script = """
        gp.var(np.ones(2**22)), gp.sum(np.ones(2**22))
        assert gp._core.gpu_is_idle(0) and "libcuda" not in open("/proc/self/maps").read()
        print(gp.last_run().reason)
    """
    assert re.fullmatch(BOTH, run_script(script).stdout.strip())[3]


def test_a_start_that_fails_is_the_reason():
    script = """
        gp._dispatch.estimate.START_NS = 0
        gp.config(threads=1)
        gp.sort(np.arange(2**20))
        print(gp.last_run().device, gp.last_run().reason == gp._runtime.devices.why_unusable())
    """
    assert run_script(script, **NO_GPU).stdout == "cpu True\n"


@pytest.mark.gpu
def test_on_a_gpu_that_has_started():
    pinned = gp.empty(2**24, "f4", memory="pinned")
    pinned[:], estimates = 1, []
    with gp.config(threads=1):
        for x in pinned, pinned.copy():
            assert gp.sum(x) == x.size
            estimates.append(float(re.fullmatch(BOTH, gp.last_run().reason)[2]))
        gp.sort(pinned[: 2**20])
    assert estimates[0] < estimates[1]
    assert gp.last_run().device == "cuda:0"
    assert re.fullmatch(BOTH, gp.last_run().reason)[3] is None
    assert all(
        0 < own <= best for own, best in zip(gpu_rates.of_gpu(0), gpu_rates.at_best(), strict=True)
    )


@pytest.mark.parametrize(
    ("card", "port", "expected"),
    [
        (("16.0 GT/s PCIe", 16), ("32.0 GT/s PCIe", 16), 26.2),
        (("16.0 GT/s PCIe", 16), ("8.0 GT/s PCIe", 4), 3.3),
        (("8.0 GT/s", 16), None, 13.1),
        (("64.0 GT/s PCIe", 16), None, FASTEST.link),
        (("Unknown", 255), None, FASTEST.link),
        (("2.5 GT/s PCIe", 0), None, FASTEST.link),
        (None, None, FASTEST.link),
    ],
)
def test_a_link_is_as_fast_as_its_slower_end(tmp_path, card, port, expected):
    (tmp_path / "port/card").mkdir(parents=True)
    (tmp_path / "0000:01:00.0").symlink_to("port/card")
    for folder, facts in ("port/card", card), ("port", port):
        for name, fact in zip(["speed", "width"], facts or (), strict=False):
            (tmp_path / folder / f"max_link_{name}").write_text(f"{fact}\n")
    assert gpu_rates.link_rate("0000:01:00.0", str(tmp_path)) == pytest.approx(expected, abs=0.1)
