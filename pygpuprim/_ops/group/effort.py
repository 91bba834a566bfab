"""How much harder many groups are for the CPU, whose tables then outgrow its caches."""

from __future__ import annotations

import numpy as np

from ..._dispatch.placement import Extent
from .plan import Plan

_CACHED_GROUPS = 1 << 15
_FEW, _UNKNOWN, _MANY = Extent(), Extent(effort=3), Extent(effort=10)
_LEAST_SAMPLE, _MOST_SAMPLE, _WORTH_A_SAMPLE = 256, 2048, 4096  # rows


def of_groups(groups: float) -> Extent:
    return _FEW if groups <= _CACHED_GROUPS else _MANY


def of_plan(plan: Plan, worth_a_sample: int = _WORTH_A_SAMPLE) -> Extent:
    """Of n keys drawn from g groups, about n * n / 2g are repeats."""
    groups = 1.0
    for place in plan.keys:
        key = plan.columns[place]
        if type(key) is not np.ndarray or key.size < worth_a_sample:
            return _FEW if key.size <= _CACHED_GROUPS else _UNKNOWN
        size = min(max(key.size >> 10, _LEAST_SAMPLE), _MOST_SAMPLE)
        sample = np.sort(key.flat[:: key.size // size | 1])
        repeats = int(np.count_nonzero(sample[1:] == sample[:-1]))
        distinct = sample.size - repeats
        groups *= distinct if repeats > distinct else sample.size**2 / (2 * repeats + 1)
    return of_groups(groups)
