from __future__ import annotations

from typing import Any

from ..._base.dtypes import INT64
from ..._base.errors import null_error
from ..._base.pickling import publish
from ..._dispatch.placement import Primitive
from ..._dispatch.progress import Progress
from ..._dispatch.workspace import Workspace
from ..._runtime.devices import Device
from ..reduce import total
from . import outputs
from .keys import as_key, key_result, without_nulls
from .plan import Planner
from .table import Groups, call_for, on_cpu_if_too_large

_UNIQUE = Primitive("unique", needs_stream=True)


def unique(
    x: Any,
    *,
    return_inverse: bool = False,
    return_counts: bool = False,
    device: Device = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """The distinct items, sorted; and if asked for, each item's place among them, and their counts.

    NaNs are one item, and so are the zeros. Nulls are skipped.

    >>> gp.unique([70, 3, 70, -1], return_counts=True)
    (array([-1,  3, 70]), array([1, 1, 2]))
    """
    items, labels = as_key(x, "x")
    planner = Planner(*without_nulls([items if items.ndim else items[None]], None))
    counts = outputs.size(planner) if return_counts else None
    plan = planner.plan()
    call = call_for(_UNIQUE, plan.columns, device, stream, progress)

    def compute() -> list[Any]:
        call.expect(*plan.columns * (1 + bool(return_inverse)))
        groups, work = Groups.of(call, "unique", plan), Workspace(call)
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

    results = on_cpu_if_too_large(call, compute)
    call.bytes_out = sum(own.nbytes for own in results)
    return call.end(tuple(results) if len(results) > 1 else results[0])


publish("pygpuprim", [unique])
