"""A GPU's table of groups moves while other chunks are in flight."""

import fake_device
import numpy as np
import pytest
from awkward import assert_same

import pygpuprim as gp


@pytest.mark.fake_gpu
@pytest.mark.parametrize("seed", range(4))
def test_no_kernel_uses_a_table_that_is_moving(request, seed):
    """Each chunk brings a greater magnitude, and the table is soon full."""
    rows = np.arange(90_000)
    keys, x = rows % 70_000, 2.0 ** (rows // 3000 * 30)
    fake_device.controls().fake_shuffle(seed)
    try:
        with gp.config(chunk_bytes=24_000, threads=3):
            report = gp.aggregate({"x": (x, "sum"), "n": "size"}, keys, device="cuda")
    finally:
        fake_device.controls().fake_shuffle(request.config.option.shuffle)
    assert_same(report["x"], np.bincount(keys, x))
    assert_same(report["n"], np.bincount(keys))
