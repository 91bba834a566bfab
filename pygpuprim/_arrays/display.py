"""A DeviceArray as text."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._runtime.streams import current_stream

if TYPE_CHECKING:
    from .device_array import DeviceArray


def values_text(array: DeviceArray, **style: Any) -> str:
    """As NumPy would print it, from only the items that are shown."""
    options = np.get_printoptions()
    edge = max(options["edgeitems"], 1)
    is_cut = [array.size > options["threshold"] and n > 2 * edge for n in array.shape]
    axes: list[tuple[int, int]] = []
    for n, step, cut in zip(array.shape, array.strides, is_cut, strict=True):
        axes += [(2, (n - edge) * step), (edge, step)] if cut else [(n, step)]
    ends = array._view(0, tuple(n for n, _ in axes), tuple(step for _, step in axes))
    shown = np.empty(ends.shape, array.dtype)
    unrecorded = _core.Placement((array._gpu, current_stream(array._gpu), None, False))
    _core.deliver(unrecorded, ends, shown)
    if not any(is_cut):
        return np.array2string(shown, **style) if style or shown.ndim else str(shown)
    shown = shown.reshape([2 * edge if c else n for n, c in zip(array.shape, is_cut, strict=True)])
    for axis in np.flatnonzero(is_cut):  # NumPy needs something in the middle, to leave out
        shown = np.take(shown, [*range(edge), *range(edge - 1, 2 * edge)], axis)
    return np.array2string(shown, threshold=0, **style)
