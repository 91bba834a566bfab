"""Every rung of every lab, at sizes that end in part of a block. Small enough to sanitize."""

import math

import pytest

import pygpuprim as gp
from pygpuprim.labs import _coalescing, _launch, _streams

pytestmark = pytest.mark.real_gpu

# The number of rungs in each experiment, and the sizes to try.
LABS = {
    "reduce": ([9], [1, 255, 513, 70_001, 1_200_007]),
    "count_ones": ([3, 3], [77, 30_011]),
    "transpose": ([6], [(1, 70), (67, 1), (45, 131)]),
    "copy_if": ([7], [1, 257, 20_011]),
    "matmul": ([4], [(1, 1, 1), (131, 37, 259), (7, 300, 5)]),
    "launch": ([3, 3, 3], [1, 5003]),
    "coalescing": ([1, 1, 1, 4], [3, 3001]),
    "transfers": ([3, 3, 1, 3, 5], [1, 5003]),
    "streams": ([4, 3], [1001]),
    "unified": ([5, 5], [1, 70_001]),
}


@pytest.mark.parametrize(
    ("name", "size"), [(name, size) for name in gp.labs.names() for size in LABS[name][1]]
)
def test_every_rung_is_right(name, size, monkeypatch):
    """A lab raises if a rung's result differs from NumPy's."""
    monkeypatch.setattr(_launch, "_failures", lambda gpu: [])  # a sanitizer would report them
    monkeypatch.setattr(_coalescing, "_READS", 19)
    monkeypatch.setattr(_streams, "_ROUNDS", 1001)
    monkeypatch.setattr(_streams, "_THREADS", [1])  # racecheck loses track of concurrent launches
    experiments = gp.labs.run(name, size, repeats=1).experiments
    assert [len(each.rungs()) for each in experiments] == LABS[name][0]
    assert all(0 < row.ms < math.inf for each in experiments for row in each.rows)
