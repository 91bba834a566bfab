"""How the examples time themselves."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pygpuprim as gp

_host_seconds: dict[str, float] = {}


@contextmanager
def on_the_host(step: str) -> Iterator[None]:
    """Marks work that pygpuprim cannot do."""
    start = time.perf_counter()
    yield
    _host_seconds[step] = _host_seconds.get(step, 0) + time.perf_counter() - start


def compare(ours: Callable[[], Any], peer: str, theirs: Callable[[], Any]) -> tuple[Any, Any]:
    """Prints both times and returns both results. Ours runs once before, to start the GPU."""
    ours()
    _host_seconds.clear()
    start = time.perf_counter()
    our_result = ours()
    middle = time.perf_counter()
    their_result = theirs()
    our_seconds, their_seconds = middle - start, time.perf_counter() - middle
    print(f"pygpuprim on {gp.last_run().device}: {our_seconds * 1e3:.1f} ms")
    for step, seconds in _host_seconds.items():
        print(f"  on the host, {step}: {seconds / our_seconds:.1%}")
    print(f"{peer}: {their_seconds * 1e3:.1f} ms, {their_seconds / our_seconds:.1f} times as long")
    return our_result, their_result
