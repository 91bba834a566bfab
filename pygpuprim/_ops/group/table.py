"""A table of groups, as csrc/ops/grouping.h defines it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from ... import _core
from ..._arrays.device_array import DeviceArray
from ..._arrays.operators import Derived
from ..._base.dtypes import INT64, UINT64
from ..._dispatch import batches, boxes
from ..._dispatch.call import Call
from ..._dispatch.placement import ON_CPU
from ..._dispatch.workspace import Workspace
from ..order.sort import argsort_rows
from ..order.take import along_rows
from .plan import ABSENT, HASHED, Plan, Recipe

_Out = TypeVar("_Out")


class Request(NamedTuple):
    """A result, and the numbers of the fields that it is made from."""

    result: int
    field: int
    squares: int = ABSENT
    tally: int = ABSENT


def _in_batches(call: Call, columns: list[Any], use: Callable[[Any, list[Any]], None]) -> None:
    """Files are read a box at a time, in C order. Rows are whole if the columns differ in shape."""
    given = [x for x in columns if x is not None]
    if not any(isinstance(x, Derived) and x._in_batches for x in given):
        use((), columns)
        return
    shape, shapes = given[0].shape, {x.shape for x in given}
    if len(shapes) == 1:
        tile = boxes.ordered_tile(given, shape)
    else:
        alike = {own: [x for x in given if x.shape in (own, own[:1])] for own in shapes}
        shape, tile = shape[:1], min(boxes.ordered_tile(alike[own], own, 1)[:1] for own in shapes)
    each = batches.parts(boxes.boxes(shape, tile), *columns)
    batches.in_batches(
        call, batches.bytes_of(*given), each, lambda batch: use(batch.box, batch.operands)
    )


class Groups:
    """It lies where it is first used. Only once it is sealed does it have a `count`, or results."""

    count: int

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.handle = recipe, _core.new_grouping(*recipe)

    @classmethod
    def of(cls, call: Call, name: str, plan: Plan) -> Groups:
        """A sealed one. Profilers show its pass as `name`."""
        own, name = cls(plan.recipe), f"pygpuprim.{name}"
        if plan.recipe.groups != HASHED and call.placement.stream is not None:
            own.sealed(call)  # which takes its memory before the staging buffers take the rest
        if call.in_batches:
            _in_batches(call, plan.columns, functools.partial(own._add, call, name, plan))
        else:
            own._add(call, name, plan, (), plan.columns)
        return own.sealed(call)

    def _add(self, call: Call, name: str, plan: Plan, box: Any, columns: list[Any]) -> None:
        first_row = box[0].start if box else 0
        steps = _by_shape(call, plan, columns) if plan.is_wide else [(columns, 0, False)]
        for taken, start, repeats_rows in steps:
            arguments = plan.keys, plan.mask, first_row + start, repeats_rows, plan.bins
            _core.add_groups(call, name, self.handle, taken, *arguments)

    def sealed(self, call: Call | None) -> Groups:
        self.count, self._key_words = _core.seal_groups(call or ON_CPU, self.handle)
        return self

    def finish(
        self, call: Call | None, request: Request, out: _Out, order: Any = None, ddof: float = 0
    ) -> _Out:
        """Fills `out`, which has a row for each group: in `order`, or else in that of the codes."""
        _core.finish_groups(call or ON_CPU, self.handle, request, ddof, order, out)
        return out

    def key(self, call: Call | None, number: int, out: _Out, order: Any = None) -> _Out:
        return self.finish(call, Request(_core.GROUP_KEY, number), out, order)

    def order(self, work: Workspace) -> Any:
        """The codes, sorted by key, as a table of one row; or None if they are in order."""
        order = None
        if self.recipe.groups != HASHED or self.count < 2:
            return order
        for word in reversed(range(self._key_words)):
            words = work.new((1, self.count), UINT64)
            self.key(work.call, len(self.recipe.key_dtypes) + word, words, order)
            places = argsort_rows(work, words)
            order = places if order is None else along_rows(work, order, places)
        return order

    def locate(self, work: Workspace, plan: Plan, order: Any, out: _Out) -> _Out:
        """Fills `out`, in another pass, with each row's place in `order`; or -1."""
        ranks = work.zeros((1, 1), INT64) if order is None else argsort_rows(work, order)

        def locate_batch(box: Any, columns: list[Any]) -> None:
            part = boxes.part(out, box) if box else out
            _core.locate_groups(work.call, self.handle, columns, plan.keys, plan.mask, ranks, part)

        _in_batches(work.call, plan.key_columns, locate_batch)
        return out


def _by_shape(call: Call, plan: Plan, columns: list[Any]) -> Iterable[tuple[list[Any], int, bool]]:
    """A pass takes values of one shape. For several, some rows' keys wait on the GPU.

    Gives the columns of each pass, its first row, and whether an earlier pass had those rows.
    """
    shapes = list(dict.fromkeys(x.shape for x in columns if x.ndim > 1))
    if len(shapes) == 1:
        yield columns, 0, False
        return
    work, rows = Workspace(call), len(columns[0])
    shared = {place for place in (*plan.keys, plan.mask) if place != ABSENT}
    crossing = [i for i in shared if work.stream and type(columns[i]) is not DeviceArray]
    step = work.budget // INT64.itemsize // len(crossing) if crossing else rows
    for start in range(0, rows, step or 1):
        own = [x[start : start + (step or 1)] for x in columns]
        for place in crossing:
            own[place] = work.held(own[place], own[place].shape)
        for number, shape in enumerate(shapes):
            taken = [
                x
                if x.shape[1:] == shape[1:] or (x.ndim == 1 and (i in shared or not number))
                else None
                for i, x in enumerate(own)
            ]
            yield taken, start, number > 0
