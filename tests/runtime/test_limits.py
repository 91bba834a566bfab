"""Past a limit the refusal is clear, and the next call works."""

import functools
import operator

import numpy as np
import pytest
from protocols import Interface

import pygpuprim as gp

VAST = np.broadcast_to(np.uint8(1), (2**31, 2**31))


def too_big():
    return pytest.raises((ValueError, MemoryError), match=r"too big|allocate|reserve|memory")


@pytest.mark.parametrize(
    "call",
    [
        gp.transpose,
        gp.gt(0),
        lambda x, **o: gp.saxpy(0.5, x, x, **o),
        lambda x, **o: gp.copy_if(x, gp.gt(0), **o),
        lambda x, **o: gp.sum(x, (), **o),
        lambda x, **o: gp.stats(x, (), **o),
    ],
)
def test_a_result_that_cannot_exist(device, call):
    with too_big():
        call(VAST, device=device)
    assert gp.sum(np.arange(4), device=device) == 6


@pytest.mark.gpu
def test_a_device_result_that_cannot_exist():
    x = gp.to_device(np.ones(1, "u1"))._view(0, VAST.shape, (0, 0))
    for call in gp.transpose, lambda x: gp.saxpy(0.5, x, x), lambda x: gp.sum(x, ()):
        with too_big():
            call(x)
    with too_big():
        gp.to_device(VAST)


@pytest.mark.parametrize(
    ("shape", "words"),
    [((2**40, 2**40), "too big"), ((1,) * 65, "at most 64"), ((-1,), "negative")],
)
def test_a_shape_that_cannot_exist(shape, words):
    for memory in "device", "pinned":
        with pytest.raises(ValueError, match=words):
            gp.empty(shape, memory=memory)
    if gp.is_available():
        with pytest.raises(ValueError, match=words):
            gp.sum(Interface(gp.empty(1), shape=shape))


def test_a_predicate_nests_to_any_depth_within_its_length():
    deep = functools.reduce(lambda p, _: ~p, range(1022), gp.gt(1))
    assert gp.sum([1, 2, 3], where=deep) == 5
    with pytest.raises(ValueError, match="at most 1024"):
        deep & deep
    with pytest.raises(ValueError, match="more than 64"):
        gp.sum([1], where=functools.reduce(operator.or_, map(gp.eq, range(0, 200, 2))))


def test_many_axes_that_do_not_merge(backend):
    x = np.arange(2**16).reshape((2,) * 16)
    odd = tuple(range(1, 16, 2))
    assert np.array_equal(backend(gp.sum, x, odd), x.sum(odd))
    assert np.array_equal(backend(gp.transpose, x), x.T)
