from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from ... import _core
from ..._arrays.device_array import Input, as_input, broadcast
from ..._base.docstrings import documented
from ..._base.dtypes import INT64
from ..._base.hints import ArrayInput, StreamLike
from ..._base.pickling import publish
from ..._containers import labels
from ..._containers.codes import coded
from ..._containers.families import type_name
from ..._dispatch.call import Call
from ..._dispatch.estimate import Cost
from ..._dispatch.placement import Primitive
from ..._dispatch.progress import Progress
from ..._dispatch.workspace import Workspace
from ..._expr.expr import as_expr
from ..._expr.filters import EVERYTHING, as_mask, both, skipping_nulls
from ..._expr.predicates import Predicate
from ..._runtime.devices import Device
from ..reduce import checked_ddof
from . import effort, median, outputs
from .keys import Key, as_key, key_result, of_codes, without_nulls
from .outputs import OPS, GroupOp, Output, Values
from .plan import HASHED, MOST_OUTPUTS, Plan, Planner
from .table import Groups

# A dict that is built before the call has lost its literals, so any sequence must do as well.
Columns: TypeAlias = 'Mapping[Any, tuple[ArrayInput, GroupOp] | Literal["size"] | Sequence[object]]'
By: TypeAlias = "ArrayInput | Mapping[Any, object]"

AGGREGATE = Primitive(
    "aggregate", Cost(core_ns=2.7, gpu_call_ns=170e3, call_ns=110e3), needs_stream=True
)


class Entry(NamedTuple):
    op: str
    data: Any = None  # None for "size"


def _is_several(data: Any) -> bool:
    if isinstance(data, (list, tuple)):
        return bool(data and getattr(data[0], "shape", None))
    return len(getattr(data, "shape", ())) == 2 or hasattr(type(data), "levels")  # a MultiIndex


def checked_entries(columns: Any, by: Any) -> tuple[dict[Any, Entry], dict[Any, Any]]:
    """The aggregates and the keys, by name. No data is touched."""
    if not isinstance(columns, Mapping):
        raise TypeError(
            f"columns must be a dict of name: (values, op), not {type(columns).__name__}"
        )
    keys = {} if by is None else dict(by) if isinstance(by, Mapping) else {"key": by}
    if len(keys) > _core.MOST_KEYS:
        raise ValueError(f"by takes at most {_core.MOST_KEYS} keys, not {len(keys)}")
    for name, data in keys.items():
        if _is_several(data):
            raise ValueError(
                f"the key {name!r} is several columns; give several keys as a dict, as in "
                "by={name: frame[name] for name in names}"
            )
    entries = {}
    for name, given in columns.items():
        if name in keys:
            raise ValueError(f"the name {name!r} is used twice, in by and in columns")
        if isinstance(given, str) and given == "size":
            entries[name] = Entry("size")
            continue
        if not (isinstance(given, (tuple, list)) and len(given) == 2):
            shown = repr(given) if isinstance(given, str) else f"a {type(given).__name__}"
            raise TypeError(f"columns[{name!r}] must be (values, op) or 'size', not {shown}")
        if not isinstance(given[1], str) or given[1] not in OPS:
            raise ValueError(
                f"the op for {name!r} must be one of {', '.join(OPS)}, not {given[1]!r}; "
                "'size' stands alone"
            )
        entries[name] = Entry(given[1], given[0])
    for name, data in [*keys.items(), *((name, own.data) for name, own in entries.items())]:
        if isinstance(data, str) or type_name(data) == "polars.Expr":
            own = repr(data) if isinstance(data, str) else "name"
            raise TypeError(f"{name!r} needs a column, not its name; pass frame[{own}]")
    return entries, keys


def check_paired(entries: dict[Any, Entry], keys: dict[Any, Any], where: Any) -> None:
    if isinstance(where, Predicate):
        raise TypeError(
            "where must be a mask over the rows, since a predicate has no column to test; "
            "pass predicate(gp.lazy(column))"
        )
    given = [*keys.items(), *((name, own.data) for name, own in entries.items()), ("where", where)]
    found = [(name, own[:1]) for name, data in given if any((own := labels.labels_of(data))[:1])]
    for name, own in found[1:]:
        labels.check_paired(found[0][1], own, f"{found[0][0]!r} and {name!r}", refuses=True)


def common_length(shapes: dict[str, Any], keys: int) -> Any:
    """The first few `shapes` are those of keys, or the mask's. A length may be NaN."""
    if not shapes:
        raise ValueError("with no values, keys or mask there are no rows to count")
    for number, (name, shape) in enumerate(shapes.items()):
        if not shape or (number < keys and len(shape) > 1):
            hint = "; give several keys as a dict" if shape and name != "where" else ""
            raise ValueError(f"{name} must have an item for each row, not shape {shape}{hint}")
        if math.prod(shape[1:]) > MOST_OUTPUTS:
            raise ValueError(f"a row of {name} may have at most {MOST_OUTPUTS} items")
    (first, (rows, *_)), *others = shapes.items()
    for name, shape in others:
        if abs(shape[0] - rows) > 0:
            raise ValueError(f"{name} has {shape[0]} rows, but {first} has {rows}")
    return rows


def _values(entry: Entry, name: str, skipnan: bool) -> Values:
    own = coded(entry.data, only_nulls=True) if entry.op == "count" else None
    x = as_input(entry.data, name) if own is None else of_codes(*own, name).items
    items, kept = skipping_nulls(x, EVERYTHING)
    if not (skipnan and items.dtype.kind in "fmM"):
        return Values(items, kept.mask)
    is_number: Any = ~(np.isnan if items.dtype.kind == "f" else np.isnat)(as_expr(items, name))
    return Values(items, both(kept.mask, is_number._bare()))


class Query:
    """The checked arguments, and the plan of their pass. `sources` is as in `outputs.planned`."""

    def __init__(
        self,
        entries: dict[Any, Entry],
        keys: dict[Any, Key],
        where: Any,
        skipnan: bool,
        sources: dict[Any, Any] | None = None,
    ) -> None:
        self.labels = {name: key.labels for name, key in keys.items()}
        mask = None if where is None or where is True else as_mask(where, "where")
        read: dict[Any, Values] = {}
        values = {}
        for name, entry in entries.items():
            if entry.op != "size":
                if (same := (id(entry.data), entry.op == "count")) not in read:
                    read[same] = _values(entry, f"the values of {name!r}", skipnan)
                values[name] = read[same]
        shapes = {f"the key {name!r}": key.items.shape for name, key in keys.items()}
        shapes |= {"where": mask.shape} if mask is not None and mask.shape else {}
        of_values = {f"column {name!r}": own.items.shape for name, own in values.items()}
        self.rows = common_length(shapes | of_values, len(shapes))
        dtypes = {
            name: outputs.output_dtype(entries[name].op, own.items.dtype, name)
            for name, own in values.items()
        }
        mask = None if mask is None else broadcast(mask, (self.rows,))
        planner = Planner(*without_nulls([key.items for key in keys.values()], mask))
        planner.groups = HASHED if keys else 1
        self.outputs = {
            name: outputs.size(planner)
            if entry.op == "size"
            else outputs.planned(
                planner, entry.op, dtypes[name], values[name], sources and sources[name]
            )
            for name, entry in entries.items()
        }
        if not planner.columns:  # a pass counts only the rows that it reads
            planner.mask = planner.column(np.broadcast_to(True, self.rows))
        self.plan = planner.plan()
        self.medians = {name: own for name, own in values.items() if entries[name].op == "median"}
        self.inputs: list[Input] = [
            *self.plan.columns,
            *(own.items for own in self.medians.values()),
        ]


class Report(NamedTuple):
    """What the results are made from. Only a median needs the plan, for its keys and its mask."""

    groups: Groups
    labels: dict[Any, Any]
    outputs: dict[Any, Output]
    medians: dict[Any, Values]
    plan: Plan | None

    def _fill_medians(self, work: Workspace, order: Any, results: dict[Any, Any]) -> None:
        plan, ranks = self.plan, None
        for name, (items, valid) in self.medians.items():
            out, request = results[name], self.outputs[name].request
            if plan is None or request is None or not out.size:
                continue
            if not plan.keys:
                if plan.mask >= 0:
                    of_rows = plan.columns[plan.mask][(..., *[None] * (items.ndim - 1))]
                    valid = both(valid, as_expr(broadcast(of_rows, items.shape), "where"))
                median.of_all_rows(work, items, valid, out)
                continue
            if ranks is None:
                ranks = self.groups.locate(work, plan, order, work.new((len(items),), INT64))
            counts = self.groups.finish(work.call, request, work.new(out.shape, INT64), order)
            median.of_groups(work, items, valid, ranks, counts, out)

    def results(self, call: Call, ddof: float) -> dict[Any, Any]:
        groups, work = self.groups, Workspace(call)
        for name, output in self.outputs.items():
            outputs.check_has_values(call, groups, name, output)
        order = groups.order(work)
        results = {
            name: key_result(call, groups, number, own, order)
            for number, (name, own) in enumerate(self.labels.items())
        }
        for name, output in self.outputs.items():
            shape = groups.count, *output.row_shape
            is_scalar = not self.labels and not output.row_shape
            out = np.empty(shape, output.dtype) if is_scalar else call.new(shape, output.dtype)
            results[name] = out
            if output.op != "median":
                outputs.fill(call, groups, output, order, ddof, out)
        self._fill_medians(work, order, results)
        call.bytes_out = sum(own.nbytes for own in results.values())
        return results if self.labels else {name: own[0] for name, own in results.items()}


@documented
def aggregate(
    columns: Columns,
    by: By | None = None,
    *,
    where: ArrayInput | None = None,
    skipnan: bool = False,
    ddof: float = 0,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> dict[Any, Any]:
    """Compute many aggregates for each combination of keys, in one pass.

    Every result has the same bits on any device.

    Parameters
    ----------
    $columns $by $where.rows $skipnan $ddof $device $stream $progress

    Returns
    -------
    dict
        The keys and then the aggregates, as arrays with a row for each combination of keys that
        is present, sorted by key. They are on the GPU if any operand is, except for string and
        object keys. Without `by` there is no axis of groups, so columns give scalars.

    Raises
    ------
    ValueError
        If a group has no values for "argmin", "argmax", or an integer "min" or "max".

    See Also
    --------
    group_sum, unique

    Examples
    --------
    >>> price = [2.0, 5.0, 4.0]
    >>> report = gp.aggregate({"mean": (price, "mean"), "n": "size"}, by={"id": [70, 3, 70]})
    >>> report
    {'id': array([ 3, 70]), 'mean': array([5., 3.]), 'n': array([1, 2])}
    """
    entries, given = checked_entries(columns, by)
    check_paired(entries, given, where)
    ddof = checked_ddof(ddof)
    keys = {name: as_key(data, f"the key {name!r}") for name, data in given.items()}
    query = Query(entries, keys, where, bool(skipnan))
    call = Call(
        AGGREGATE, tuple(query.inputs), None, device, stream, progress, effort.of_plan(query.plan)
    )

    def compute(call: Call) -> dict[Any, Any]:
        plan = query.plan
        call.expect(*query.inputs, *(plan.key_columns if query.medians and keys else ()))
        groups = Groups.of(call, "aggregate", plan)
        return Report(groups, query.labels, query.outputs, query.medians, plan).results(call, ddof)

    return call.end(call.run(compute))


publish("pygpuprim", [aggregate])
