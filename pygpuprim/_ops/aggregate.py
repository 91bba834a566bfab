"""States that build up from data, as csrc/ops/aggregate.h defines them.

Several can share one pass, each can be fed batch after batch, and two of a kind can be merged.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays.device_array import Array, Input
from .._base.pickling import check_format
from .._dispatch.call import Call
from .._dispatch.placement import ON_CPU
from .._expr.filters import EVERYTHING, Filter
from .._runtime.devices import CPU

_PICKLE_VERSION = 1
_EVERY_AXIS = 2**64 - 1

_Out = TypeVar("_Out", bound=Array)
_Kind = TypeVar("_Kind", bound="Aggregate")


class Aggregate:
    """Each kind makes its `_handle` in the core. One that lies on the host can be pickled."""

    _handle: object
    _recipe: tuple[Any, ...]  # the arguments that make an empty one like it, on the host

    def finish(
        self, call: Call | None, op: str, out: _Out, option: Any = None, first: int = 0
    ) -> _Out:
        """Fills `out` with the results of `op`, from output number `first`, and returns it."""
        _core.finish(call or ON_CPU, self, _core.REDUCE_OPS[op], option, first, out)
        return out

    def saved(self, call: Call | None = None) -> NDArray[np.int64]:
        return _core.save(call or ON_CPU, self)

    def load(self, words: NDArray[np.int64]) -> Self:
        """Into one that is new. Returns it."""
        _core.load(ON_CPU, self, np.require(words, np.int64, ["C", "A"]))
        return self

    def empty_like(self) -> Self:
        return type(self)(*self._recipe)

    def on_host(self, call: Call) -> Self:
        """`call` is the one that fed it."""
        return self if call.placement.gpu == CPU else self.empty_like().load(self.saved(call))

    def __sizeof__(self) -> int:
        """Dask decides by this what to spill to disk, and what to move between workers."""
        return 8 * _core.saved_words(self)

    def __reduce__(self) -> Any:
        return _restore, (_PICKLE_VERSION, type(self), self._recipe, self.saved())


def _restore(version: int, kind: Any, recipe: tuple[Any, ...], words: Any) -> Any:
    check_format(version, _PICKLE_VERSION, "this partial result was")
    return kind(*recipe).load(words)


def merged(parts: Sequence[_Kind]) -> _Kind:
    """A new one, as if fed the batches of all these in turn. They must lie on the host."""
    total = parts[0].empty_like()
    for part in parts:
        _core.merge(ON_CPU, total, part)
    return total


class Feed(NamedTuple):
    """What one aggregate takes from a batch."""

    aggregate: Aggregate
    values: Input
    filter: Filter = EVERYTHING


def accumulate(call: Call, name: str, feeds: Iterable[Feed], axes: int = _EVERY_AXIS) -> None:
    """Feeds one batch, whose values all have one shape. `axes` has a bit for each that is reduced.

    An array that several feeds name is read once in each pass. Profilers show the step as `name`.
    Files are fed in several batches, so a reduction of them must take every axis.
    """
    name = f"pygpuprim.{name}"
    if not call.in_batches:
        _core.accumulate(call, name, axes, *feeds)
        return
    from .._dispatch import batches, boxes

    feeds = list(feeds)
    columns = {id(x): x for own in feeds for x in (own.values, own.filter.mask)}
    operands, shape = list(columns.values()), feeds[0].values.shape
    tile = boxes.any_tile(operands, shape)

    def work(batch: batches.Batch) -> None:
        own = dict(zip(columns, batch.operands, strict=True))
        fields = [
            (state, own[id(values)], (own[id(mask)], ranges))
            for state, values, (mask, ranges) in feeds
        ]
        _core.accumulate(call, name, axes, *fields)

    each = batches.parts(boxes.boxes(shape, tile), *operands)
    batches.in_batches(call, batches.bytes_of(*operands), each, work)
