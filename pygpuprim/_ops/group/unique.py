from __future__ import annotations

from typing import Any

import numpy as np

from ..._arrays.device_array import Array, ArrayResult, DeviceArray
from ..._base import typed
from ..._base.docstrings import documented
from ..._base.dtypes import INT64
from ..._base.errors import null_error
from ..._base.hints import ArrayInput, StreamLike
from ..._base.pickling import publish
from ..._dispatch.call import Call
from ..._dispatch.estimate import Cost
from ..._dispatch.placement import Extent, Primitive
from ..._dispatch.progress import Progress
from ..._dispatch.workspace import Workspace
from ..._runtime.devices import Device
from ..reduce import total
from . import effort, outputs
from .keys import as_key, key_result, without_nulls
from .plan import Planner
from .table import Groups
from .unique_by_sort import has_many_groups, suits_counting, unique_by_sort

_UNIQUE = Primitive("unique", Cost(core_ns=6, gpu_call_ns=200e3, call_ns=80e3), needs_stream=True)
_SORTED_IN_CACHE = 1 << 21  # items; among fewer, many groups cost the CPU little more
_COUNTING = Extent(effort=0.3)


@typed.Unique
@documented
def unique(
    x: ArrayInput,
    *,
    return_inverse: bool = False,
    return_counts: bool = False,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ArrayResult | tuple[Array, ...]:
    """Find the distinct elements, in sorted order.

    All NaNs count as one value, and so do the two zeros. Nulls are skipped.

    Parameters
    ----------
    $x
    return_inverse, return_counts : bool, default False
        Whether to return `inverse` and `counts` too.
    $device $stream $progress

    Returns
    -------
    values : numpy.ndarray or DeviceArray
        The distinct elements. The results are on the GPU if `x` is.
    inverse : numpy.ndarray or DeviceArray
        With `return_inverse`: each element's index in `values`, in the shape of `x`.
    counts : numpy.ndarray or DeviceArray
        With `return_counts`: how often each value occurs.

    Raises
    ------
    TypeError
        If `return_inverse` is set and `x` has a null.

    Examples
    --------
    >>> gp.unique([70, 3, 70, -1], return_counts=True)
    (array([-1,  3, 70]), array([1, 1, 2]))
    """
    items, labels = as_key(x, "x")
    planner = Planner(*without_nulls([items if items.ndim else items[None]], None))
    counts = outputs.size(planner) if return_counts else None
    plan = planner.plan()
    may_count = not return_inverse and suits_counting(items)
    extent = _COUNTING if may_count else effort.of_plan(plan, _SORTED_IN_CACHE)
    call = Call(_UNIQUE, tuple(plan.columns), None, device, stream, progress, extent)
    plain: Any = items
    may_sort = not return_inverse and call.progress is None

    def compute(call: Call) -> list[Any]:
        call.expect(*plan.columns * (1 + bool(return_inverse)))
        work = Workspace(call)
        lies_there = type(items) is (np.ndarray if work.stream is None else DeviceArray)
        if may_sort and lies_there and (may_count or has_many_groups(work, plain)):
            return unique_by_sort(work, plain, bool(return_counts))
        groups = Groups.of(call, "unique", plan)
        order = groups.order(work)
        results = [key_result(call, groups, 0, labels, order)]
        if return_inverse:
            inverse = groups.locate(work, plan, order, call.new(plan.columns[0].shape, INT64))
            if plan.mask >= 0 and inverse.size and total(call, "min", inverse, INT64) < 0:
                raise null_error("a null would reach the inverse", labels is None)
            results.append(inverse.reshape(items.shape))
        if counts is not None:
            results.append(call.new((groups.count,), INT64))
            outputs.fill(call, groups, counts, order, 0, results[-1])
        return results

    results = call.run(compute)
    call.bytes_out = sum(own.nbytes for own in results)
    return call.end(tuple(results) if len(results) > 1 else results[0])


publish("pygpuprim", [unique])
