import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from subprocesses import NO_GPU, run_script

import pygpuprim as gp
from pygpuprim._runtime.cgroups import cpu_quota, memory_limit


def test_with_restores_only_what_it_changed():
    with gp.config(threads=3, chunk_bytes=100):
        with gp.config(threads=5) as inner:
            assert (inner.threads, inner.chunk_bytes) == (5, 100)
        assert gp.config().threads == 3
    assert gp.config().chunk_bytes is None


@pytest.mark.parametrize(
    ("setting", "kind"),
    [
        ({"threads": 0}, ValueError),
        ({"threads": 1.5}, TypeError),
        ({"device": "tpu"}, ValueError),
        ({"device_memory_limit": -1}, ValueError),
    ],
)
def test_bad_setting_changes_nothing(setting, kind):
    with pytest.raises(kind, match=next(iter(setting))):
        gp.config(chunk_bytes=64, **setting)
    assert gp.config().chunk_bytes is None


def test_environment():
    script = "gp.sum(np.ones(2**23)); print(gp.config().threads, gp.last_run().reason)"
    done = run_script(script, PYGPUPRIM_DEVICE="cpu", PYGPUPRIM_THREADS="3")
    assert done.stdout == "3 cpu is the configured device\n"
    assert "PYGPUPRIM_THREADS='many'" in run_script("", status=1, PYGPUPRIM_THREADS="many").stderr


def test_without_a_gpu():
    script = """
        import pytest
        assert (gp.is_available(), gp.is_available(), gp.devices()) == (False, False, [])
        x = np.broadcast_to(1.0, 2**26)
        assert gp.sum(x) == x.size and gp.last_run().device == "cpu"
        with pytest.raises(gp.NoDeviceError) as asked:
            gp.Stream()
        assert gp.last_run().reason == str(asked.value)[:255]
        assert type(gp.empty(3, memory="pinned")) is np.ndarray
        assert gp.memory_usage() == (0, 0, 0)
        gp.trim()
        for call in (
            lambda: gp.sum(x, device="cuda"), lambda: gp.sum([], device="cuda"),
            lambda: gp.to_device(x), lambda: gp.empty(3), lambda: gp.empty(3, memory="managed"),
            gp.Stream, gp.Event, gp.overlap_demo,
        ):
            with pytest.raises(gp.NoDeviceError, match="driver|GPU|CPU alone"):
                call()
        with gp.config(device="cuda"), pytest.raises(gp.NoDeviceError):
            gp.sum([1])
    """
    assert run_script(script, **NO_GPU).stderr == ""


def test_threads_start_on_first_need_and_follow_affinity():
    script = """
        import os, pathlib
        def workers():
            names = pathlib.Path("/proc/self/task").glob("*/comm")
            return sum(name.read_text() == "pygpuprim\\n" for name in names)
        assert "libcuda" not in open("/proc/self/maps").read()
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        x = np.ones(2**22)
        gp.sum(x, device="cpu")
        print(workers())
        gp.config(threads=4)
        while workers() < 3:
            gp.sum(x, device="cpu")
        print(workers())
    """
    assert run_script(script).stdout.split() == ["0", "3"]


def cgroup_tree(root, membership, files):
    for name, text in {"membership": membership, **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    return str(root / "membership"), str(root)


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("0::/a", {"a/cpu.max": "max 100000"}, None),
        ("0::/elsewhere", {"cpu.max": "50000 100000"}, 1),
        (
            "3:cpu,cpuacct:/a",
            {
                "cpu,cpuacct/a/cpu.cfs_quota_us": "400000",
                "cpu,cpuacct/a/cpu.cfs_period_us": "100000",
            },
            4,
        ),
        (
            "3:cpuacct,cpu:/a",
            {
                "cpu,cpuacct/a/cpu.cfs_quota_us": "200000",
                "cpu,cpuacct/a/cpu.cfs_period_us": "100000",
                "cpuset/a/cpu.max": "100000 100000",
            },
            2,
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_cgroup_quota(tmp_path, membership, files, expected):
    assert cpu_quota(*cgroup_tree(tmp_path, membership, files)) == expected


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/a/b", {"a/memory.max": "5000", "a/b/memory.max": "max"}, 5000),
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": "7000", "a/memory.max": "1"}, 7000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": "9223372036854771712"}, None),
    ],
)
def test_cgroup_memory_limit(tmp_path, membership, files, expected):
    assert memory_limit(*cgroup_tree(tmp_path, membership, files)) == expected


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_blocks_may_end_in_any_order(order):
    """As those of different threads do."""
    blocks = [gp.config(threads=n).__enter__() for n in (3, 4, 5)]
    still_open = dict(enumerate([3, 4, 5]))
    for place in order:
        blocks[place].__exit__(None, None, None)
        del still_open[place]
        assert gp.config().threads == (still_open[max(still_open)] if still_open else None)


def test_a_block_that_ends_just_before_another_is_entered():
    with gp.config(threads=3):
        later = gp.config(threads=4)
    assert gp.config().threads is None
    with later:
        assert gp.config().threads == 4
    assert gp.config().threads is None


def test_blocks_on_many_threads_leave_the_defaults():
    def work(threads):
        for _ in range(300):
            with gp.config(threads=threads, chunk_bytes=threads):
                time.sleep(0)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(1, 5)))
    assert (gp.config().threads, gp.config().chunk_bytes) == (None, None)
