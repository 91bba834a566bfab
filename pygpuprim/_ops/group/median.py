"""The median of each group, by a sort of the values and then a stable one of their groups."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ... import _core
from ..._arrays.device_array import Input
from ..._base.dtypes import INT64, canonical
from ..._dispatch.workspace import Workspace
from ..._expr.expr import as_expr
from ..._expr.filters import Filter
from ..order.interpolation import median_of
from ..order.quantile import Finder
from ..order.sort import argsort_rows
from ..order.take import along_rows
from ..transpose import permuted


def _as_lines(x: Any) -> Any:
    """With the rows' axis last."""
    return permuted(x, [*range(1, x.ndim), 0])


def _settle_bits(work: Workspace, out: Any) -> None:
    """Half of the least negative number is -0, and a GPU's arithmetic has its own NaN."""
    if out.dtype.kind == "f":
        x, bits = as_expr(out, "median"), out.view(f"u{out.itemsize}")
        nan = np.array(np.nan, out.dtype).view(bits.dtype)[()]
        work.call.compute_aside(np.where(x != x, nan, as_expr(bits, "median") * (x != 0)), bits)


def _sorted_groups(work: Workspace, ranks: Any, valid: Any, by_value: Any, groups: int) -> Any:
    """The group of each value, in sorted order. A row that has none comes after them all."""
    dtype, shape = np.min_scalar_type(groups), by_value.shape
    own = as_expr(ranks, "median").astype(dtype)
    if valid is not None:
        own = np.where(as_expr(_as_lines(valid), "median"), own, ~dtype.type(0))  # type: ignore[assignment]
        return along_rows(work, work.held(own, shape), by_value)
    places = by_value.reshape(1, by_value.size)
    return along_rows(work, work.held(own, (1, shape[1])), places).reshape(shape)


def of_groups(work: Workspace, x: Input, valid: Any, ranks: Any, counts: Any, out: Any) -> None:
    """`ranks` has each row's group, or -1; and `counts`, like `out`, a row for each group."""
    groups, lines, dtype = len(counts), math.prod(x.shape[1:]), canonical(x.dtype)
    table = work.held(_as_lines(x), (lines, len(x)))
    work.count_pass(x, valid)
    by_value = argsort_rows(work, table)
    by_group = argsort_rows(work, _sorted_groups(work, ranks, valid, by_value, groups))
    counts = work.held(_as_lines(counts), (lines, groups))
    ends = work.new(counts.shape, INT64)
    _core.cumsum(work.aside, counts, 1, ends, None)
    # Expressions have no formula for the middle of two dates.
    use = work.fetched if dtype.kind in "mM" else lambda array: as_expr(array, "median")
    count, end = as_expr(counts, "median"), as_expr(ends, "median")
    a, b, last = (
        use(along_rows(work, table, along_rows(work, by_value, along_rows(work, by_group, place))))
        for place in (end - count // 2 - 1, end - (count + 1) // 2, end - 1)
    )
    middle = median_of(dtype).value(
        a, b, use(counts), last != last if dtype.kind in "fmM" else None
    )
    target = _as_lines(out)
    work.copy(work.held(middle, target.shape), target)
    _settle_bits(work, out)


def of_all_rows(work: Workspace, x: Input, mask: Any, out: Any) -> None:
    """With no keys, selection needs no sort. `out` has one row."""
    dtype = canonical(x.dtype)
    Finder(work, median_of(dtype), dtype, False).fill(out, x, Filter(mask), 1)
    _settle_bits(work, out)
