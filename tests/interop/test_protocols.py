"""DLPack and the CUDA Array Interface, with our own arrays on both ends."""

import gc
import weakref

import numpy as np
import pytest
from awkward import NUMERIC, assert_same, values
from protocols import Interface, Legacy, Versioned

import pygpuprim as gp

pytestmark = pytest.mark.gpu


PROTOCOLS = [Versioned, Legacy, Interface]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_memory_is_shared(protocol):
    for dtype in [*NUMERIC, "c8"]:
        x = values((7, 9), dtype)
        for key in np.s_[...], np.s_[1::2, 3:], np.s_[2, 3, ...], np.s_[:0], np.s_[::-1]:
            assert_same(gp.to_device(protocol(gp.to_device(x)[key].T)).to_numpy(), x[key].T)
    own = gp.to_device(np.ones(5))
    out = protocol(own)
    assert gp.saxpy(2, out, own, out=out) is out
    assert gp.sum(own) == 15


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_consumer_waits_for_the_producer(protocol, delay):
    x, writer = gp.to_device(np.ones(1000)), gp.Stream()
    delay(writer)
    gp.saxpy(1, x, x, out=x, stream=writer)
    assert gp.sum(protocol(x)) == 2000


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_nothing_leaks_or_goes_early(protocol, delay):
    gp.to_device([1])
    gc.collect()
    gp.trim()
    before, stream = gp.memory_usage().device_in_use, gp.Stream()
    foreign = protocol(gp.to_device(np.ones(1000)))
    foreign.inner.__dlpack__()  # a capsule that nobody consumes
    delay(stream)
    total = gp.sum(foreign, keepdims=True, stream=stream)
    del foreign
    assert gp.sum(gp.to_device(np.zeros(1000))) == 0
    assert total.item() == 1000
    del total
    gp.trim()
    assert gp.memory_usage().device_in_use == before


def test_interface_owner_outlives_the_work(delay):
    foreign, stream = Interface(gp.to_device(np.ones(1000))), gp.Stream()
    alive = weakref.ref(foreign)
    delay(stream)
    gp.sum(foreign, keepdims=True, stream=stream)
    del foreign
    assert alive()
    stream.synchronize()
    assert not alive()


def test_read_only_is_honoured():
    x = gp.to_device(np.ones(3))
    frozen = gp.to_device(Interface(x, data=(x.__cuda_array_interface__["data"][0], True)))
    for out in frozen, frozen[:], Versioned(frozen):
        with pytest.raises(ValueError, match="read-only"):
            gp.saxpy(1, x, x, out=out)
    with pytest.raises(BufferError, match="read-only"):
        frozen.__dlpack__()


def test_refusals():
    x = gp.to_device(np.ones(3))
    for call, kind, cause in [
        (lambda: gp.sum(Interface(x, mask=x)), TypeError, "mask"),
        (lambda: gp.sum(Interface(x, typestr="<c8")), TypeError, "complex64"),
        (lambda: gp.sum(Interface(x, stream=0)), ValueError, "stream"),
        (lambda: gp.sum(Interface(x, data=(np.ones(3).ctypes.data, False))), ValueError, "GPU"),
        (lambda: x.__dlpack__(stream=0), ValueError, "stream=0"),
        (lambda: x.__dlpack__(dl_device=(1, 0), copy=False), BufferError, "shared"),
        (lambda: gp.empty(3, "M8[s]").__dlpack__(), BufferError, "datetime"),
    ]:
        with pytest.raises(kind, match=cause):
            call()


def test_an_export_to_the_host_says_that_it_is_a_copy():
    x = np.arange(6, dtype="i2").reshape(2, 3)
    capsule = gp.to_device(x).T.__dlpack__(dl_device=(1, 0), max_version=(1, 0))
    *_, device, _, shape, steps, flags = gp._core.dlpack_import(capsule)
    assert (device, shape, steps, flags) == ((1, 0), (3, 2), (2, 1), 2)
    if np.__version__ >= "2.1":
        assert np.array_equal(np.from_dlpack(gp.to_device(x).T, device="cpu"), x.T)


def test_a_null_pointer_is_refused():
    class Hollow(Versioned):
        def __dlpack__(self, **options):
            return gp._core.dlpack_export(None, 0, (2, 0), (2, 32), (4,), (1,), True, 0)

    with pytest.raises(ValueError, match="x has no memory"):
        gp.sum(Hollow(gp.to_device([1.0])))


def test_a_negative_stride_that_was_divided_as_unsigned():
    x = gp.to_device(np.arange(5.0))

    class Reversed(Versioned):
        def __dlpack__(self, **options):
            last, step = x[-1]._operand[1], (2**64 - 8) // 8
            return gp._core.dlpack_export(x, last, (2, 0), (2, 64), (5,), (step,), True, 0)

    assert gp.cumsum(Reversed(x)).to_numpy().tolist() == [4, 7, 9, 10, 10]
