"""A step whose operands are in files. One batch is computed while the next is read.

Files are read and written on the calling thread, which may hold their library's lock, as in h5py's
`visititems`, unless their store `reads_ahead`. That thread also sees Ctrl-C, and reports progress.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays.operands import arrays_of
from .._arrays.operators import Derived
from .._containers.stores import Box, Window
from .boxes import any_tile, boxes, part

if TYPE_CHECKING:
    from .call import Call


class Batch:
    """What the work on one box gets."""

    def __init__(self, box: Box, operands: Sequence[Any]) -> None:
        blocks: dict[Any, Any] = {}
        self.box = box
        self.operands = [x._loaded(blocks) if isinstance(x, Derived) else x for x in operands]
        self.nbytes = sum(x.nbytes for x in operands if x is not None)
        self.writes: list[tuple[Window, Any]] = []

    def room_for(self, target: Any) -> Any:
        """The array itself; or for a part of a file, memory that is then written to it."""
        if not isinstance(target, Window):
            return target
        self.writes.append((target, np.empty(target.shape, target.dtype)))
        return self.writes[-1][1]


def parts(each: Iterable[Box], *operands: Any) -> Iterable[tuple[Box, list[Any]]]:
    return ((box, [part(operand, box) for operand in operands]) for box in each)


def refuse_nulls_first(call: Call, *operands: Any) -> None:
    """Before any of `out` is written, unless finding them would mean reading a file twice."""
    for x in operands if call.target is not None else ():
        valid = x._traits.valid if isinstance(x, Derived) else None  # type: ignore[attr-defined]
        if valid is None:
            continue
        if all(own.source.is_in_memory for own in valid._arrays if isinstance(own, Window)):
            nulls_alone = valid._with_validity(valid)
            for box in boxes(x.shape, any_tile([x], x.shape)):
                part(nulls_alone, box)._loaded({})._refuse_nulls(call.placement)


class _Helper(contextlib.ExitStack):
    """Threads that start on first use, and whose work has ended on leaving."""

    def __init__(self, threads: int) -> None:
        super().__init__()
        self._threads = threads
        self._executor: Any = None

    def submit(self, work: Callable[[], Any]) -> Callable[[], Any]:
        """Returns what waits for the result."""
        try:
            if self._executor is None:
                from concurrent.futures import ThreadPoolExecutor

                self._executor = self.enter_context(ThreadPoolExecutor(self._threads, "pygpuprim"))
                self._executor.submit(int)  # which stays queued if no thread can start
            return self._executor.submit(work).result  # type: ignore[no-any-return]
        except RuntimeError:  # the process is out of threads, or its main one has ended
            self._executor = None
        return work


def _may_read_ahead(call: Call, operands: Sequence[Any]) -> bool:
    arrays: list[Any] = arrays_of(*operands)
    stores = [own.source for own in arrays if isinstance(own, Window)]
    writes_a_file = isinstance(call.target, Window)  # whose chunks the next batch may share
    return bool(stores) and not writes_a_file and all(own.reads_ahead for own in stores)


def in_batches(
    call: Call,
    total_bytes: int,
    each: Iterable[tuple[Box, Sequence[Any]]],
    work: Callable[[Batch], object],
) -> None:
    """Calls `work` on each batch in turn, one at a time, though on another thread."""
    meter, done = call.progress, 0

    def compute(batch: Batch) -> tuple[int, list[tuple[Window, Any]]]:
        work(batch)
        batch.operands.clear()
        return batch.nbytes, batch.writes

    def retire(nbytes: int, writes: list[tuple[Window, Any]]) -> None:
        nonlocal done
        for window, items in writes:
            window.write(items)
        done += nbytes
        if meter is not None and done < total_bytes:
            meter(done, total_bytes)

    def begin_reading(box: Box, operands: Sequence[Any]) -> Callable[[], Batch]:
        read = functools.partial(Batch, box, operands)
        return readers.submit(read) if _may_read_ahead(call, operands) else read

    if meter is not None:
        meter(0, total_bytes)
    call.progress = None
    call.start()
    try:
        with _Helper(2) as readers, _Helper(1) as helper:
            under_way: Callable[[], Any] | None = None
            batches = itertools.starmap(begin_reading, each)
            upcoming = next(batches)
            for following in batches:
                batch, upcoming = upcoming(), following
                ended = None if under_way is None else under_way()
                under_way = helper.submit(functools.partial(compute, batch))
                if ended is not None:
                    retire(*ended)
            batch = upcoming()  # the last, and often the only one, needs no thread
            if under_way is not None:
                retire(*under_way())
            retire(*compute(batch))
    finally:
        call.progress = meter
    if meter is not None:
        meter(total_bytes, total_bytes)


def bytes_of(*operands: Any) -> int:
    return sum(x.nbytes for x in operands if x is not None)
