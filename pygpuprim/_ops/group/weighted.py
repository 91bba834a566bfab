"""A histogram with weights: the sums of groups whose codes are bins."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ... import _core
from ..._arrays.device_array import Input, as_input
from ..._base.dtypes import BOOL, INT64, DType, canonical, numeric
from ..._containers import labels
from ..._dispatch.call import Call
from ..._expr.filters import Filter, as_one_mask, skipping_nulls
from .plan import Field, Planner
from .table import Groups, Request


def sum_dtype(dtype: DType) -> DType:
    """As in NumPy it is that of the weights, except that bools are counted."""
    return INT64 if dtype == BOOL else numeric(dtype, "histogram's weights=")


def checked_weights(x: Any, array: Input, weights: Any, kept: Filter) -> tuple[Input, Filter]:
    """The weights, and a filter that also drops their nulls."""
    own = as_input(weights, "weights")
    sum_dtype(own.dtype)
    if own.shape != array.shape:
        raise ValueError(f"weights has shape {own.shape}, but x has shape {array.shape}")
    labels.check_items(x, weights, "x and weights", refuses=True)
    return skipping_nulls(own, kept)


def gather(call: Call, x: Any, weights: Any, kept: Filter, bins: tuple[Any, Any, Any]) -> Groups:
    mask: Any = as_one_mask(x, kept)
    if not x.ndim:
        x, weights, mask = x[None], weights[None], None if mask is None else mask[None]
    planner = Planner([x], mask, len(bins[0]) - 1)
    planner.field(Field(_core.TOTAL, canonical(weights.dtype), values=planner.column(weights)))
    return Groups.of(call, "histogram", planner.plan(bins[1:]))


def finished(call: Call | None, groups: Groups, edges: int, new: Callable[..., Any]) -> Any:
    out = new((max(edges - 1, 0),), sum_dtype(groups.recipe.fields[0].dtype))
    return groups.finish(call, Request(_core.GROUP_FIELD, 0), out)
