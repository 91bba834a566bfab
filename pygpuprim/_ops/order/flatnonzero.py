from __future__ import annotations

import contextlib
from typing import Any

from ... import _core
from ..._arrays.device_array import Array, as_input
from ..._arrays.operators import Derived
from ..._base import typed
from ..._base.docstrings import documented
from ..._base.dtypes import BOOL, INT64, numeric
from ..._base.hints import ArrayInput, StreamLike
from ..._base.pickling import publish
from ..._containers.stores import Box
from ..._dispatch.call import Call
from ..._dispatch.estimate import Cost
from ..._dispatch.placement import Extent, Primitive
from ..._dispatch.progress import Progress
from ..._dispatch.workspace import Workspace
from ..._expr.expr import as_expr
from ..._runtime.devices import Device
from ..copy_if import into_new
from .lines import Lines

_FLATNONZERO = Primitive("flatnonzero", Cost(core_ns=1, gpu_call_ns=90e3))
_CHUNK = 32 << 20  # items; see csrc/exec/plan.c


@typed.Flatnonzero
@documented
def flatnonzero(
    x: ArrayInput,
    *,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> Array:
    """Find the positions, in the flattened array, of the elements that are not zero or null.

    Parameters
    ----------
    $x $device $stream $progress

    Returns
    -------
    $array

    Examples
    --------
    >>> gp.flatnonzero(gp.lazy([[5, 1], [2, 8]]) > 4)
    array([0, 3])
    """
    mask: Any = as_input(x, "x")
    if numeric(mask.dtype, "flatnonzero") != BOOL:
        mask = as_expr(mask, "flatnonzero") != 0
    if isinstance(mask, Derived):
        mask = as_expr(mask, "flatnonzero")._as_mask()
    mask = mask if mask.ndim else mask[None]
    extent = Extent(written=mask.size * INT64.itemsize // 2)
    call = Call(_FLATNONZERO, (mask,), None, device, stream, progress, extent)

    def fill(result: Array) -> int:
        seen = found = 0
        work, own = Workspace(call), mask
        # From several chunks, positions would pass through work memory, at 8 bytes for this 1.
        if call.placement.resident and _CHUNK < mask.size <= len(result) and not call.in_batches:
            with contextlib.suppress(MemoryError):
                own = work.held(mask, mask.shape)

        def add(part: Lines, _: Box) -> None:
            nonlocal seen, found
            found += _core.flatnonzero(call, part.x, seen, result[found:])
            seen += part.length

        Lines(own, None, 0).each_batch(work, add, 1 if call.in_batches else None)
        return found

    return call.end(call.run(into_new, fill, (mask.size,), INT64))


publish("pygpuprim", [flatnonzero])
