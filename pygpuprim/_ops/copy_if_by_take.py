"""A mask's rows by their positions, which reads none of the others."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .. import _core
from .._arrays.device_array import DeviceArray
from .._base.dtypes import INT64
from .._dispatch.call import Call
from .._dispatch.placement import AS_INPUTS, Extent
from .._dispatch.workspace import Workspace, is_contiguous
from .._runtime.devices import CPU

# With fewer, counting the mask first would show: on a GPU it ends in a wait.
_LEAST_BYTES = {np.ndarray: 256 << 10, DeviceArray: 16 << 20}
_NARROWEST_ROW, _WIDE_ROW = 16, 256  # in bytes
_SHARE_ON_GPU = 0.3  # of the rows, up to which it pays in any layout
_SHARE_FOR_TILES, _TILE_SIDE, _WIDEST_TILED_ROW = 0.4, 64, 32 << 10
_SECTOR, _ROW_OVERHEAD = 32, 64  # the least that a read costs, and a row's position, in bytes


def count_beforehand(x: Any, mask: Any, row_bytes: int) -> tuple[int | None, Extent]:
    """The CPU reads only the wide rows that are kept, so their number decides the device."""
    is_on_host = type(x) is type(mask) is np.ndarray
    if not is_on_host or row_bytes < _WIDE_ROW or x.nbytes < _LEAST_BYTES[np.ndarray]:
        return None, AS_INPUTS
    kept = int(np.count_nonzero(mask))
    return kept, Extent(None, kept / mask.size, None, kept * row_bytes, x.nbytes - kept * row_bytes)


def may_pay(call: Call, x: Any, row_bytes: int) -> bool:
    least = _LEAST_BYTES.get(type(x))
    return (
        least is not None
        and x.nbytes >= least
        and (type(x) is DeviceArray or call.placement.gpu == CPU)
        and (row_bytes >= _NARROWEST_ROW or not is_contiguous(x))
        and call.progress is None
        and not call.in_batches
    )


def _moves_in_tiles(x: Any, leading: int) -> bool:
    """Whether compacting would transpose whole tiles, where taking reads item by item."""
    if abs(x.strides[-1]) <= _TILE_SIDE:
        return False
    finest = min(range(x.ndim), key=lambda axis: (x.shape[axis] == 1, abs(x.strides[axis])))
    if finest >= leading:
        return bool(finest < x.ndim - 1)
    return bool(
        math.prod(x.shape[finest + 1 :]) * x.itemsize <= _WIDEST_TILED_ROW
        and x.shape[-1] >= _TILE_SIDE
    )


def _pays(call: Call, x: Any, leading: int, row_bytes: int, kept: int) -> bool:
    is_scattered = abs(x.strides[-1]) > _SECTOR > x.itemsize
    if (
        call.placement.gpu == CPU
        and call.target is None
        and (row_bytes >= _WIDE_ROW or (is_scattered and row_bytes >= _TILE_SIDE))
    ):
        are_many = kept * row_bytes >= _SHARE_FOR_TILES * x.nbytes
        # Otherwise each row moves once, rather than through work memory.
        return not (are_many and _moves_in_tiles(x, leading))
    if type(x) is DeviceArray and kept * row_bytes <= _SHARE_ON_GPU * x.nbytes:
        return True
    read = row_bytes // x.itemsize * _SECTOR if is_scattered else row_bytes
    return bool(kept * (read + _ROW_OVERHEAD) <= x.nbytes // (2 if is_contiguous(x) else 1))


def rows_if_few(call: Call, x: Any, mask: Any, row_bytes: int, kept: int | None) -> Any:
    """`x[mask]`; or None, if compacting all the rows would be faster."""
    work = Workspace(call)
    if kept is None:
        kept = int(_core.reduce_all(work.aside, _core.REDUCE_OPS["count_nonzero"], mask, INT64))
    if not _pays(call, x, mask.ndim, row_bytes, kept):
        return None
    rows = call.new((kept, *x.shape[mask.ndim :]), x.dtype)
    if kept:
        positions = work.new((1, kept), INT64)
        _core.flatnonzero(work.aside, mask, 0, positions[0])
        _core.take(work.aside, x, 0, mask.ndim, positions, rows)
    work.count_pass(x, mask)
    call.bytes_out = rows.nbytes
    return rows
