"""The groups of some rows, on the host, in a form that pickles and merges exactly."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._base.pickling import check_format
from ..._dispatch.call import Call
from ..._dispatch.placement import ON_CPU
from .plan import HASHED, Recipe
from .table import Groups

_PICKLE_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Partial:
    recipe: Recipe
    rows: int
    keys: list[NDArray[Any]]  # of each record, if they are hashed
    records: NDArray[np.int64]
    windows: NDArray[np.int32]

    def __sizeof__(self) -> int:
        """Dask decides by this what to spill to disk, and what to move between workers."""
        return self.records.nbytes + sum(key.nbytes for key in self.keys)

    def __reduce__(self) -> Any:
        return _restore, (_PICKLE_VERSION, *vars(self).values())


def _restore(version: int, *fields: Any) -> Partial:
    check_format(version, _PICKLE_VERSION, "this partial result was")
    return Partial(*fields)


def saved(call: Call | None, groups: Groups, rows: int) -> Partial:
    """`call` is the one that made them."""
    recipe = groups.recipe
    dtypes = recipe.key_dtypes if recipe.groups == HASHED else ()
    keys = [groups.key(call, i, np.empty(groups.count, own)) for i, own in enumerate(dtypes)]
    return Partial(recipe, rows, keys, *_core.save_groups(call or ON_CPU, groups.handle))


def _shape_of(recipe: Recipe) -> Any:
    """All that its records depend on."""
    dtypes = recipe.key_dtypes if recipe.groups == HASHED else ()
    return recipe.groups, dtypes, [field[:4] for field in recipe.fields]


def restored(parts: Sequence[Partial]) -> Groups:
    """As if from the rows of all these in turn."""
    recipe = parts[0].recipe
    groups = Groups(recipe)
    starts = itertools.accumulate((part.rows for part in parts), initial=0)
    for part, first_row in zip(parts, starts, strict=False):
        if _shape_of(part.recipe) != _shape_of(recipe):
            raise ValueError("the blocks of a column differ in dtype, or in the shape of a row")
        *keys, records, windows = (
            np.require(own, None, ["C", "A"]) for own in (*part.keys, part.records, part.windows)
        )
        _core.absorb_groups(ON_CPU, groups.handle, tuple(keys), records, windows, first_row)
    return groups.sealed(None)


def merged(*parts: Partial) -> Partial:
    return saved(None, restored(parts), sum(part.rows for part in parts))
