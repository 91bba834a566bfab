"""Builds a Dask graph as one layer. With `dask.delayed`, each task would copy all those before."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.core import flatten, get, get_dependencies, istask
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.optimization import cull
from dask.task_spec import DataNode, GraphNode, Task, TaskRef
from dask.utils import key_split
from numpy.typing import NDArray

from .._base.dtypes import DType

_FAN_IN = 8


class Graph:
    """Its methods give and take references, which stand for values in the arguments of tasks."""

    def __init__(self, label: str, *arguments: Any) -> None:
        """`arguments` are all that the result depends on, since Dask shares tasks by name."""
        self._token = tokenize(label, *arguments)
        self._name = f"{label}-{self._token}"
        self._tasks: dict[Any, Any] = {}
        self._inputs: list[Any] = []
        self._first_pass: Any = None

    def blocks(self, array: Any) -> NDArray[Any]:
        self._inputs.append(array)
        renamed = {} if self._first_pass is None else self._make_again(array)
        grid = np.empty(array.numblocks, object)
        for key in flatten(array.__dask_keys__()):
            grid[key[1:]] = TaskRef(renamed.get(key, key))
        return grid

    def _make_again(self, array: Any) -> dict[Any, Any]:
        """Copies its tasks, to run after the first pass, and returns their new keys.

        Otherwise Dask would hold every block in between. Its own `bind` breaks on sliced arrays.
        """
        nodes = dict(array.__dask_graph__())
        needs = {key: _needs(nodes, key) for key in nodes}
        renamed = {
            key: (f"{key_split(key)}-again-{self._token}", key)
            for key, node in nodes.items()
            if key not in needs[key] and (needs[key] or istask(node))
        }
        for key, new_key in renamed.items():
            inputs = [TaskRef(renamed.get(need, need)) for need in needs[key]]
            if renamed.keys().isdisjoint(needs[key]):
                inputs.append(self._first_pass)
            replay = partial(_replay, key, nodes[key], needs[key])
            self._tasks[new_key] = Task(new_key, replay, *inputs)
        return renamed

    def value(self, value: Any) -> Any:
        """For a constant, or a `Delayed` first pass, after which `blocks` reads afresh."""
        if isinstance(value, TaskRef):
            return value
        if not isinstance(value, Delayed):
            key = f"constant-{self._token}", len(self._tasks)
            self._tasks[key] = DataNode(key, value)
            return TaskRef(key)
        self._inputs.append(value)
        self._first_pass = TaskRef(value.key)
        return self._first_pass

    def task(self, function: Callable[..., Any], *arguments: Any) -> Any:
        key = f"{function.__name__}-{self._token}", len(self._tasks)
        self._tasks[key] = Task(key, function, *arguments)
        return TaskRef(key)

    def tree(self, merge: Callable[..., Any], parts: list[Any]) -> Any:
        while len(parts) > 1:
            parts = [
                self.task(merge, *parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)
            ]
        return parts[0]

    def _finished(self, name: str, results: dict[Any, Any]) -> Any:
        layer = self._tasks | {key: Task(key, _same, result) for key, result in results.items()}
        return HighLevelGraph.from_collections(name, layer, self._inputs)

    def as_delayed(self, result: Any) -> Any:
        return Delayed(self._name, self._finished(self._name, {self._name: result}))

    def as_array(self, grid: NDArray[Any], chunks: tuple[Any, ...], dtype: DType) -> Any:
        """By rebuilding a stand-in, as `persist` does, which works with query planning too.

        But its arrays cannot have several axes and an unknown length, so those are classic ones.
        """
        name = f"{self._name}-{tokenize([block.key for block in grid.flat])}"
        if grid.ndim > 1 and np.isnan(np.concatenate(chunks)).any():
            blocks = {(name, *index): block for index, block in np.ndenumerate(grid)}
            return da.core.Array(self._finished(name, blocks), name, chunks, dtype)
        meta = np.empty((0,) * grid.ndim, dtype)
        stand_in = da.zeros(grid.shape, chunks=1).map_blocks(
            np.asarray, chunks=chunks, dtype=dtype, meta=meta, name=name
        )
        keys = list(flatten(stand_in.__dask_keys__()))
        tasks = self._finished(keys[0][0], {key: grid[key[1:]] for key in keys})
        if not isinstance(stand_in, da.core.Array):
            # Computed beside a `Delayed`, every task that no other needs would become a result.
            tasks, _ = cull(dict(tasks), keys)
        rebuild, arguments = stand_in.__dask_postpersist__()
        return rebuild(tasks, *arguments)

    def as_block(self, result: Any, shape: tuple[Any, ...], dtype: DType) -> Any:
        """An array of one block. A length may be NaN."""
        grid = np.full((1,) * len(shape), None, object)
        grid.flat[0] = result
        return self.as_array(grid, tuple((length,) for length in shape), dtype)


def _needs(nodes: dict[Any, Any], key: Any) -> tuple[Any, ...]:
    """A block that a cluster already holds needs only itself."""
    node = nodes[key]
    return tuple(node.dependencies if isinstance(node, GraphNode) else get_dependencies(nodes, key))


def _same(value: Any) -> Any:
    return value


def _replay(key: Any, node: Any, needs: tuple[Any, ...], *values: Any) -> Any:
    given = {need: DataNode(need, value) for need, value in zip(needs, values, strict=False)}
    return get(given | {key: node}, [key])[0]
