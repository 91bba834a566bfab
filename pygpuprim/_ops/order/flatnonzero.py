from __future__ import annotations

from typing import Any

from ... import _core
from ..._arrays.device_array import Array, as_input
from ..._arrays.operators import Derived
from ..._base.dtypes import BOOL, INT64, numeric
from ..._base.pickling import publish
from ..._containers.stores import Box
from ..._dispatch.call import Call
from ..._dispatch.placement import Primitive
from ..._dispatch.progress import Progress
from ..._dispatch.workspace import Workspace
from ..._expr.expr import as_expr
from ..._runtime.devices import Device
from ..copy_if import into_new
from .lines import Lines

_FLATNONZERO = Primitive("flatnonzero", is_light=True)


def flatnonzero(
    x: Any, *, device: Device = None, stream: Any = None, progress: Progress = None
) -> Any:
    """The positions, in the flattened array, of the items that are neither zero nor null.

    >>> gp.flatnonzero(gp.lazy([[5, 1], [2, 8]]) > 4)
    array([0, 3])
    """
    mask: Any = as_input(x, "x")
    if numeric(mask.dtype, "flatnonzero") != BOOL:
        mask = as_expr(mask, "flatnonzero") != 0
    if isinstance(mask, Derived):
        mask = as_expr(mask, "flatnonzero")._as_mask()
    mask = mask if mask.ndim else mask[None]
    call = Call(_FLATNONZERO, (mask,), None, device, stream, progress)

    def fill(result: Array) -> int:
        seen = found = 0

        def add(part: Lines, _: Box) -> None:
            nonlocal seen, found
            found += _core.flatnonzero(call, part.x, seen, result[found:])
            seen += part.length

        Lines(mask, None, 0).each_batch(Workspace(call), add, 1 if call.in_batches else None)
        return found

    return call.end(into_new(call, fill, (mask.size,), INT64))


publish("pygpuprim", [flatnonzero])
