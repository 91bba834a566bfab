"""Order with another library's work, which is played by bare copies that no array knows about."""

import weakref

import numpy as np
import pytest
from protocols import Interface
from subprocesses import run_script

import pygpuprim as gp
from pygpuprim import _core
from pygpuprim._runtime.streams import choose_stream, current_stream

pytestmark = pytest.mark.gpu
SIZE = 1000


class Handle:
    def __init__(self, handle):
        self.handle = handle

    def __cuda_stream__(self):
        return 0, self.handle


@pytest.fixture
def legacy():
    return choose_stream(Handle(1), 0)


def handle(stream):
    return stream.__cuda_stream__()[1]


def filled(value):
    return gp.to_device(np.full(SIZE, float(value)))


def their_copy(stream, target, source):
    _core.transfer(stream._capsule, target._operand[1], source._operand[1], SIZE * 8)


def test_our_work_follows_theirs(delay):
    x, twos, theirs = filled(1), filled(2), gp.Stream()
    for use in gp.sum, lambda shared: gp.sum(gp.to_device(shared)):
        x.copy_from(np.ones(SIZE))
        shared = Interface(x, stream=handle(theirs))
        delay(theirs)
        their_copy(theirs, x, twos)
        assert use(shared) == 2 * SIZE


def test_their_work_follows_ours(delay):
    x, ones, seen, theirs = filled(1), filled(1), filled(0), gp.Stream()
    shared = Interface(x, stream=handle(theirs))
    delay(current_stream(0))
    gp.saxpy(1, ones, ones, out=shared)
    their_copy(theirs, seen, x)
    theirs.synchronize()
    assert gp.sum(seen, stream=theirs) == 2 * SIZE


def test_a_second_consumer_follows_the_first(delay, legacy):
    x, twos, seen, second = filled(1), filled(2), filled(0), gp.Stream()
    x.__dlpack__()
    delay(legacy)
    their_copy(legacy, x, twos)
    x.__dlpack__(stream=handle(second))
    their_copy(second, seen, x)
    assert gp.sum(seen, stream=second) == 2 * SIZE


@pytest.mark.parametrize("on_legacy", [True, False])
def test_memory_is_not_reused_while_they_read_it(delay, legacy, on_legacy):
    x, seen, theirs = filled(2), filled(0), legacy if on_legacy else gp.Stream()
    x.__dlpack__(stream=handle(theirs))
    delay(theirs)
    their_copy(theirs, seen, x)
    del x
    assert gp.sum(filled(5)) == 5 * SIZE
    assert gp.sum(seen, stream=theirs) == 2 * SIZE


@pytest.mark.parametrize("written", [False, True])
def test_dropped_owners_do_not_pile_up(delay, written):
    ones, total = filled(1), filled(0)
    alive, most = weakref.WeakSet(), 0
    delay(current_stream(0))
    for _ in range(300):
        foreign = Interface(total if written else ones)
        alive.add(foreign)
        gp.saxpy(1, ones if written else foreign, total, out=foreign if written else total)
        most = max(most, len(alive))
    del foreign
    assert most < 70
    assert gp.sum(total) == 300 * SIZE
    assert not alive


def test_the_legacy_stream_stands_in_for_the_per_thread_one(delay, legacy):
    x, ones, twos, seen = filled(1), filled(1), filled(2), filled(0)
    assert handle(choose_stream(Handle(2), 0)) == handle(legacy)
    shared = Interface(x, stream=2)
    delay(legacy)
    their_copy(legacy, x, twos)
    assert gp.sum(shared) == 2 * SIZE
    doubled = gp.saxpy(1, ones, ones)
    doubled.__dlpack__(stream=2)
    their_copy(legacy, seen, doubled)
    assert gp.sum(seen, stream=legacy) == 2 * SIZE


def test_a_thread_exits_with_work_on_its_default_stream():
    script = """
        import faulthandler, threading
        faulthandler.dump_traceback_later(60, exit=True)
        class PerThread:
            def __cuda_stream__(self):
                return 0, 2
        def work(x):
            for _ in range(20):
                gp.sum(x, keepdims=True, stream=PerThread())
        x = gp.to_device(np.ones(2**22))
        thread = threading.Thread(target=work, args=[x])
        thread.start()
        thread.join()
        del x
        print(gp.sum(gp.to_device([1, 2]), stream=PerThread()))
    """
    assert run_script(script).stdout == "3\n"
