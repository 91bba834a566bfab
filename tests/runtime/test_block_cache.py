"""The cache that stands in for memory pools. These run with PYGPUPRIM_HIDE=memory-pools."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import fake_device
import numpy as np
import pytest

import pygpuprim as gp
from pygpuprim._runtime import capabilities

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif("memory-pools" not in capabilities.hidden, reason="pools are not hidden"),
]
SIZE = 100_000


@pytest.fixture
def x():
    ones = gp.to_device(np.ones(SIZE))
    gp.trim()
    return ones


def address(array):
    return array._operand[1]


def test_a_block_is_reused_at_once_only_on_its_own_stream(x, delay):
    first, second = gp.Stream(), gp.Stream()
    released = address(gp.saxpy(1, x, x, stream=first))
    delay(first)
    assert address(gp.saxpy(1, x[32:], x[32:], stream=first)) == released
    held = gp.saxpy(1, x, x, stream=second)
    assert address(held) != released
    first.synchronize()
    assert address(gp.saxpy(1, x, x, stream=second)) == released


@pytest.mark.fake_gpu
def test_the_handle_of_a_stream_that_has_ended_may_be_anothers(x):
    stream = gp.Stream()
    borrowed = SimpleNamespace(__cuda_stream__=stream.__cuda_stream__)
    with ThreadPoolExecutor(1) as pool:  # what it borrows ends with its thread
        released = pool.submit(lambda: address(gp.saxpy(1, y := x + x, y, stream=borrowed)))
    assert address(gp.saxpy(1, x, x, stream=stream)) != released.result()


def test_the_cache_keeps_to_the_limit_and_frees_nothing_in_use(x, delay):
    reader = gp.Stream()
    delay(reader)
    total = gp.sum(gp.saxpy(1, x, x, stream=reader), keepdims=True, stream=reader)
    held = gp.memory_usage().device
    with gp.config(device_memory_limit=held - x.nbytes // 2):
        assert gp.empty(9).size == 9
    assert gp.memory_usage().device < held - x.nbytes // 2
    assert total.item() == 2 * SIZE


@pytest.mark.fake_gpu
def test_sizes_that_never_recur_do_not_fill_the_gpu():
    for mebibytes in 530, 570, 1:
        gp.empty(mebibytes << 20, "u1")
    assert gp.memory_usage().device < 9 << 20


@pytest.mark.fake_gpu
@pytest.mark.parametrize("nth", [1, 2])
def test_a_release_that_fails_waits_instead(x, nth):
    doubled = x + x
    total, held = gp.sum(doubled, keepdims=True), gp.memory_usage().device
    fake_device.fail_call(nth)
    del doubled
    assert fake_device.fail_call(0) == 0
    assert gp.memory_usage().device <= held - x.nbytes
    assert total.item() == 2 * SIZE
