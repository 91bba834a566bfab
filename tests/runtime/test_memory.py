import gc

import numpy as np
import pytest
from awkward import assert_same, values

import pygpuprim as gp
from pygpuprim._runtime import capabilities

pytestmark = pytest.mark.gpu
MIB = 1 << 20


@pytest.fixture
def before():
    gp.sum(gp.to_device([1]))
    gc.collect()
    gp.trim()
    return gp.memory_usage()


def test_trim_gives_back_what_is_cached(before):
    held = (
        gp.to_device(np.ones(10 * MIB)),
        gp.empty(10 * MIB, memory="pinned"),
        gp.empty(MIB, memory="managed"),
    )
    usage = gp.memory_usage()
    stand_in = 8 * MIB * ("concurrent-managed" in capabilities.lacking(0))
    assert usage.pinned >= before.pinned + 80 * MIB + stand_in
    assert usage.device >= usage.device_in_use >= before.device_in_use + 88 * MIB - stand_in
    del held
    gp.trim()
    assert gp.memory_usage() == before


@pytest.mark.real_gpu
def test_a_steady_loop_reuses_the_pool(before):
    x = gp.empty(8 * MIB)
    sizes = set()
    for step in range(200):
        x = gp.saxpy(1, x, x)
        if step > 2:
            sizes.add(gp.memory_usage().device)
    assert len(sizes) == 1


def test_limit(before):
    with gp.config(device_memory_limit=before.device_in_use + 16 * MIB):
        assert gp.sum(np.ones(4 * MIB), device="cuda") == 4 * MIB
        held = gp.empty(14 * MIB, "u1")  # takes the room of the idle staging slots
        with pytest.raises(MemoryError, match=rf"{4 * MIB} bytes.*device_memory_limit"):
            gp.empty(4 * MIB, "u1")
        assert gp.sum(np.ones(4 * MIB), device="cuda") == 4 * MIB
        del held
        assert gp.empty(4 * MIB, "u1").nbytes == 4 * MIB


@pytest.mark.parametrize("memory", ["device", "managed", "pinned"])
def test_too_much_is_refused_and_survived(memory):
    with pytest.raises(MemoryError, match=str(2**45)):
        gp.empty(2**45, "u1", memory=memory)
    assert gp.sum(gp.to_device([1, 2])) == 3


def test_a_sparse_selection_keeps_little(before):
    x = gp.to_device(np.arange(4 * MIB) % 1024)
    gp.trim()
    kept = gp.copy_if(x, gp.eq(0))
    assert gp.memory_usage().device_in_use == before.device_in_use + x.nbytes + kept.nbytes


@pytest.mark.real_gpu
def test_a_large_array_streams_within_a_small_limit(before):
    x = np.zeros(2048 * MIB, "u1")
    x[:: 64 * MIB] = 1
    with gp.config(device_memory_limit=before.device_in_use + 256 * MIB):
        assert gp.sum(x, device="cuda") == 32
    assert gp.memory_usage().pinned - before.pinned <= 256 * MIB


def test_numpy_views_managed_memory():
    x = values((100, 30), "f4")
    managed = gp.empty(x.shape, "f4", memory="managed")
    np.asarray(managed)[...] = x
    gp.saxpy(2, managed.prefetch(), managed, out=managed)
    view = np.asarray(managed[::-2].T.prefetch("cpu"))
    del managed
    assert_same(view, (3 * x)[::-2].T)


def test_an_array_that_nearly_fills_the_limit_is_usable(before):
    x = np.zeros(63 * MIB, "u1")
    x[::MIB] = 1
    with gp.config(device_memory_limit=before.device_in_use + 64 * MIB):
        on_gpu = gp.to_device(x)
        assert gp.sum(on_gpu[::2]) == gp.sum(x, device="cuda") == 63
        assert gp.copy_if(on_gpu, gp.gt(0)).to_numpy().tolist() == [1] * 63
        assert np.array_equal(on_gpu.to_numpy(), x)


@pytest.mark.gpu
def test_managed_memory_is_prefetched_to_its_own_gpu(monkeypatch):
    if len(gp.devices()) < 2:
        pytest.skip("one GPU")
    targets = []
    monkeypatch.setattr(gp._core, "prefetch", lambda *args: targets.append(args[-1]))
    gp.empty(9, memory="managed", device="cuda:1").prefetch("cuda").prefetch().prefetch("cuda:0")
    assert targets == [1, 1, 0]
