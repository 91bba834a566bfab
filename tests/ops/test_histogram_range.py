"""Histograms of which stretches lie outside the range."""

import numpy as np
import pytest
from awkward import assert_same

import pygpuprim as gp


@pytest.mark.parametrize("dtype", ["i2", "f4", "f8", "i8"])
def test_stretches_inside_and_outside(backend, dtype):
    random = np.random.default_rng(0)
    stretches = (0, 101, 17_000), (-300, 300, 17_001), (101, 200, 700), (0, 101, 300)
    x = np.concatenate([random.integers(*own) for own in stretches]).astype(dtype)
    assert_same(backend(gp.histogram, x, 10, (0, 100))[0], np.histogram(x, 10, (0, 100))[0])
    counts = backend(gp.histogram, x, 10, (0, 100), where=backend.put(x != 50))[0]
    assert_same(counts, np.histogram(x[x != 50], 10, (0, 100))[0])
