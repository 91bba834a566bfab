"""Builds a Dask graph as one layer. With `dask.delayed`, each task would copy all those before."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask._task_spec import Alias, DataNode, List, Task, TaskRef, convert_legacy_graph
from dask.base import tokenize
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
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
        for index in np.ndindex(grid.shape):
            key = array.name, *index
            grid[index] = TaskRef(renamed.get(key, key))
        return grid

    def _make_again(self, array: Any) -> dict[Any, Any]:
        """Copies its tasks, to run after the first pass, and returns their new keys.

        Otherwise Dask would hold every block in between. Its own `bind` breaks on sliced arrays.
        """
        nodes = convert_legacy_graph(dict(array.dask))
        renamed = {
            key: (f"{key_split(key)}-again-{self._token}", key)
            for key, node in nodes.items()
            if isinstance(node, (Task, Alias))
        }
        for key, new_key in renamed.items():
            needs = tuple(nodes[key].dependencies)
            inputs = [TaskRef(renamed.get(need, need)) for need in needs]
            if renamed.keys().isdisjoint(needs):
                inputs.append(self._first_pass)
            self._tasks[new_key] = Task(new_key, partial(_replay, nodes[key], needs), *inputs)
        return renamed

    def value(self, value: Any) -> Any:
        """For a constant, or a `Delayed` first pass, after which `blocks` reads afresh."""
        if not isinstance(value, Delayed):
            key = f"constant-{self._token}", len(self._tasks)
            self._tasks[key] = DataNode(key, value)
            return TaskRef(key)
        self._inputs.append(value)
        self._first_pass = TaskRef(value.key)
        return self._first_pass

    def task(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """A list among the arguments is one of references."""
        key = f"{function.__name__.strip('_')}-{self._token}", len(self._tasks)
        wrapped = (List(*own) if isinstance(own, list) else own for own in arguments)
        self._tasks[key] = Task(key, function, *wrapped)
        return TaskRef(key)

    def tree(self, merge: Callable[[list[Any]], Any], parts: list[Any]) -> Any:
        while len(parts) > 1:
            parts = [
                self.task(merge, parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)
            ]
        return parts[0]

    def _finished(self, results: dict[Any, Any]) -> Any:
        layer = self._tasks | {key: Alias(key, result.key) for key, result in results.items()}
        return HighLevelGraph.from_collections(self._name, layer, self._inputs)

    def as_delayed(self, result: Any) -> Any:
        return Delayed(self._name, self._finished({self._name: result}))

    def as_array(self, grid: NDArray[Any], chunks: tuple[Any, ...], dtype: DType) -> Any:
        graph = self._finished({(self._name, *i): block for i, block in np.ndenumerate(grid)})
        return da.Array(graph, self._name, chunks, dtype)


def _replay(node: Any, needs: tuple[Any, ...], *values: Any) -> Any:
    return node(dict(zip(needs, values, strict=False)))
