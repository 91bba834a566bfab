"""Order between streams. The fake device runs work late; on a real one `delay` holds it up."""

import threading

import numpy as np
import pytest

import pygpuprim as gp

pytestmark = pytest.mark.gpu
SIZE = 100_000


def ones():
    return gp.to_device(np.ones(SIZE))


def test_calls_are_queued(delay):
    x = ones()
    with gp.Stream() as stream:
        delay(stream)
        total = gp.sum(gp.saxpy(2, x, x), keepdims=True)
        event = stream.record()
        assert total.dtype == "f8"
        assert not stream.query()
        assert not event.query()
    event.synchronize()
    assert event.query()
    assert total.item() == 3 * SIZE


def test_read_after_write(delay):
    x, writer, reader = ones(), gp.Stream(), gp.Stream()
    delay(writer)
    gp.saxpy(1, x, x, out=x, stream=writer)
    assert gp.sum(x[1:], stream=reader) == 2 * (SIZE - 1)


def test_write_after_read(delay):
    x, reader, writer = ones(), gp.Stream(), gp.Stream()
    delay(reader)
    total = gp.sum(x, keepdims=True, stream=reader)
    gp.saxpy(1, x, x, out=x, stream=writer)
    writer.synchronize()
    assert total.item() == SIZE


def test_upload_after_read(delay):
    x, reader = ones(), gp.Stream()
    delay(reader)
    total = gp.sum(x, keepdims=True, stream=reader)
    x.copy_from(np.zeros(SIZE))
    assert total.item() == SIZE


def test_array_dropped_while_in_use(delay):
    x, reader = ones(), gp.Stream()
    delay(reader)
    total = gp.sum(x, keepdims=True, stream=reader)
    del x, reader
    assert gp.sum(gp.to_device(np.zeros(SIZE))) == 0
    assert total.item() == SIZE


def test_waiting_for_an_event(delay):
    x, first, second = ones(), gp.Stream(), gp.Stream()
    delay(first)
    gp.saxpy(1, x, x, out=x, stream=first)
    event = gp.Event().record(first)
    second.wait(event)
    second.synchronize()
    assert event.query()


def test_threads_do_not_wait_for_each_other(delay):
    x, seen = ones(), []
    gp.sum(x, keepdims=True)
    ready, go = threading.Event(), threading.Event()

    def other():
        gp.sum(x)
        ready.set()
        go.wait()
        seen.append(gp.sum(x))

    thread = threading.Thread(target=other)
    thread.start()
    ready.wait()
    own = gp._runtime.streams.current_stream(0)
    for _ in range(5):
        delay(own)
    gp.sum(x, keepdims=True)
    go.set()
    thread.join()
    assert seen == [SIZE]
    assert not own.query()


def test_any_object_with_the_protocol_is_a_stream(delay):
    class Wrapper:
        inner = gp.Stream()

        def __cuda_stream__(self):
            return self.inner.__cuda_stream__()

    x = ones()
    gp.sum(x, stream=Wrapper())
    delay(Wrapper.inner)
    doubled = gp.saxpy(1, x, x, stream=Wrapper())
    assert not Wrapper.inner.query()
    assert gp.sum(doubled) == 2 * SIZE


@pytest.mark.real_gpu
def test_elapsed_time(delay):
    stream = gp.Stream()
    start = stream.record()
    delay(stream)
    assert start.elapsed_ms(stream.record()) > 0
    with pytest.raises(ValueError, match="recorded"):
        start.elapsed_ms(gp.Event())
