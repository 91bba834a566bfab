"""Arrays large enough to fill a GPU's tiles, with several short, sliced or permuted axes."""

import math
import random

import numpy as np
import pytest
from awkward import NUMERIC, assert_same, values
from oracles import assert_as_promised

import pygpuprim as gp

pytestmark = pytest.mark.gpu
LENGTHS = 2, 3, 5, 7, 8, 16, 17, 33, 64, 127, 256, 785
CASES = 12
SEVERAL_RANGES = gp.eq(1) | gp.between(3, 9) | gp.gt(11)


def drawn(draw, dtype):
    """The same view on the host and on the GPU."""
    shape = [1 << 20]
    while math.prod(shape) > 50_000:
        shape = draw.choices(LENGTHS, k=draw.randint(1, 5))
    shape.insert(draw.randint(0, len(shape)), draw.randint(100_000, 300_000) // math.prod(shape))
    cuts = [slice(None)] * 5 + [slice(1, None), slice(None, None, 2), slice(None, None, -1)]
    x, key = values(tuple(shape), dtype), tuple(draw.choice(cuts) for _ in shape)
    return x[key], gp.to_device(x)[key]


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8", "c16"])
def test_transposes(dtype):
    draw = random.Random(dtype)
    for _ in range(2 * CASES):
        x, on_gpu = drawn(draw, dtype)
        order = draw.sample(range(x.ndim), x.ndim)
        assert_same(gp.transpose(on_gpu, order).to_numpy(), x.transpose(order))


@pytest.mark.parametrize("dtype", NUMERIC)
@pytest.mark.filterwarnings("ignore:Degrees of freedom")
def test_reductions(dtype):
    draw = random.Random(dtype)
    for _ in range(CASES):
        x, on_gpu = drawn(draw, dtype)
        axes = tuple(draw.sample(range(x.ndim), draw.randint(1, x.ndim)))
        mask = values(x.shape[draw.randrange(x.ndim) :], "?", 1)
        for op, axis, where in [
            ("sum", axes, draw.choice([None, mask, gp.ne(1)])),
            (draw.choice(["min", "max", "count_nonzero"]), axes, None),
            (draw.choice(["argmin", "argmax"]), axes[0], None),
            ("var", axes, draw.choice([None, mask])),
        ]:
            function, sent = getattr(gp, op), gp.to_device(mask) if where is mask else where
            result = gp.to_numpy(function(on_gpu, axis, where=sent))[()]
            assert_as_promised(op, result, function(x, axis, where=where, device="cpu"))


@pytest.mark.real_gpu
@pytest.mark.parametrize("dtype", NUMERIC)
def test_rows_that_are_not_aligned(dtype):
    for shape in (301, 1031), (40, 3001), (5, 60, 131), (900, 137), (3, 30_001):
        x = values(shape, dtype)
        for key in np.s_[..., :], np.s_[::-1, ..., 1:], np.s_[..., 3:-3]:
            for axis in range(x.ndim):
                for op, where in ("sum", None), ("argmax", None), ("sum", SEVERAL_RANGES):
                    result = getattr(gp, op)(gp.to_device(x)[key], axis, where=where)
                    wanted = getattr(gp, op)(x[key], axis, where=where, device="cpu")
                    assert_same(result.to_numpy(), wanted)
    x = values((5, 7, 20_003), dtype)
    for key, axes in (np.s_[..., 1:-1], None), (np.s_[:, 1:], (0, 2)), (np.s_[:, 1:], 2):
        result = gp.to_numpy(gp.sum(gp.to_device(x)[key], axes))[()]
        assert_same(result, gp.sum(x[key], axes, device="cpu"))


@pytest.mark.real_gpu
@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_sums_of_every_magnitude(dtype):
    """A thread's few items are close in size, and so add up without the slow path."""
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    scales = np.arange(info.minexp - info.nmant, info.maxexp + 1)[:, None]
    for spread in 0, 12, 30:
        shape = len(scales), 4099
        x = np.ldexp(rng.uniform(-0.999, 0.999, shape), scales - rng.integers(0, spread + 1, shape))
        for own in x.astype(dtype), np.abs(x).astype(dtype):
            on_gpu, wanted = gp.to_device(own), gp.sum(own, 1, dtype="f8", device="cpu")
            assert_same(gp.sum(on_gpu, 1, dtype="f8").to_numpy(), wanted)
            assert_same(gp.sum(gp.transpose(on_gpu), 0, dtype="f8").to_numpy(), wanted)
            assert [gp.sum(row, dtype="f8") for row in on_gpu] == wanted.tolist()


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8", "c16"])
def test_take_of_long_rows(dtype):
    x, rows = values((7, 9003), dtype), np.array([3, 0, -1, 3])
    for key in np.s_[:], np.s_[:, 1:-1], np.s_[:, ::-2]:
        assert_same(gp.take(gp.to_device(x)[key], rows, 0).to_numpy(), x[key][rows])


@pytest.mark.real_gpu
@pytest.mark.parametrize("dtype", ["u1", "f2", "f4"])
def test_running_sums_of_many_short_lines(dtype):
    x = np.round(values((2, 17, 525_001), dtype))
    assert_same(gp.cumsum(gp.to_device(x), 1).to_numpy(), gp.cumsum(x, 1, device="cpu"))


def awkward_values(shape, dtype):
    x = values(shape, dtype)
    if x.dtype.kind == "f":
        rng = np.random.default_rng(1)
        x *= (2.0 ** rng.integers(-12, 12, shape)).astype(dtype)
        rare = np.array(
            [0, np.inf, np.nan, np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal]
        )
        x.flat[rng.integers(0, x.size, 40)] = np.resize(rare.astype(dtype), 40)
    return x


def assert_as_on_the_cpu(x, keys, groups, where=None):
    on_gpu = gp.to_device(x)
    for own, wanted in zip(
        gp.group_sum(keys, on_gpu, groups, where=where),
        gp.group_sum(keys, x, groups, where=where, device="cpu"),
        strict=True,
    ):
        assert_same(own.to_numpy(), wanted)
    ops = "max", "sum", "count", "argmin"
    actual = gp.aggregate({op: (on_gpu, op) for op in ops}, keys)
    for name, wanted in gp.aggregate({op: (x, op) for op in ops}, keys, device="cpu").items():
        assert_same(actual[name].to_numpy(), wanted)


@pytest.mark.parametrize("dtype", NUMERIC)
def test_groups_of_wide_rows(dtype):
    rng = np.random.default_rng(0)
    for rows, columns, groups in (9, 20_001, 2), (700, 333, 90), (9001, 37, 1500):
        x, keys = awkward_values((rows, columns), dtype), rng.integers(-1, groups, rows)
        for where in None, values(rows, "?"), values(x.shape, "?"):
            assert_as_on_the_cpu(x, keys, groups, where)
        assert_as_on_the_cpu(x, np.sort(keys), groups)
        keys[5], kept = groups, np.ones(x.shape, bool)
        with pytest.raises(ValueError, match=f"key {groups} is out of range"):
            gp.group_sum(keys, gp.to_device(x), groups, where=kept)
        kept[5] = False
        assert_as_on_the_cpu(x, keys, groups, kept)


@pytest.mark.real_gpu
@pytest.mark.parametrize("dtype", ["i1", "i8", "f4", "f8"])
def test_many_groups_at_random_and_in_runs(dtype):
    x = awkward_values(12_000_001, dtype)
    keys = np.random.default_rng(0).integers(-1, 60_000, x.size, "i4")
    for own in keys, np.sort(keys):
        assert_as_on_the_cpu(x, own, 60_000)
