"""A quick pass through every CUDA kernel, small enough to run under compute-sanitizer."""

import itertools

import numpy as np
import pytest
from awkward import FLOATS, NUMERIC, assert_same, values
from oracles import assert_as_promised
from ordered import assert_same_bits, patterned, quietly, scaled_down

import pygpuprim as gp
from pygpuprim._dispatch.call import Call
from pygpuprim._dispatch.estimate import Cost
from pygpuprim._dispatch.placement import Primitive
from pygpuprim._dispatch.workspace import Workspace
from pygpuprim._ops.order import selection
from pygpuprim._ops.order.lines import Lines

pytestmark = pytest.mark.gpu
WORDS = ["u1", "u2", "u4", "u8"]


@pytest.mark.parametrize("dtype", NUMERIC)
def test_reductions_and_saxpy(dtype):
    x = values(140_000 // np.dtype(dtype).itemsize + 3, dtype)
    on_gpu = gp.to_device(x)
    for op in "sum", "prod", "argmin", "count_nonzero":
        assert gp.reduce(on_gpu[1:], op) == gp.reduce(x[1:], op, device="cpu")
    for key in np.s_[:9001], np.s_[-9001:]:
        for a in True, 0.5:
            expected = gp.saxpy(a, x[key], x[key], device="cpu")
            assert_same(gp.saxpy(a, on_gpu[key], on_gpu[key]).to_numpy(), expected)


@pytest.mark.parametrize("dtype", NUMERIC)
def test_tiled_reductions(dtype):
    for shape in (1, 14_000, 3), (130, 64, 1), (1, 3, 3001), (1, 70, 300):
        x = values(shape, dtype)
        on_gpu, mask = gp.to_device(x), values(shape, "?", 1)
        mask[:, 0] = True
        ops = ["sum", "prod", "argmin", "count_nonzero", "var"]
        for op, where in zip(ops, [None, gp.ne(0), mask, None, mask], strict=True):
            result = getattr(gp, op)(
                on_gpu, 1, where=gp.to_device(mask) if where is mask else where
            )
            assert_as_promised(
                op, result.to_numpy(), getattr(gp, op)(x, 1, where=where, device="cpu")
            )
        several = gp.eq(1) | gp.between(3, 9) | gp.gt(11)
        assert_same(
            gp.stats(on_gpu, 1, where=several).sum, gp.sum(x, 1, where=several, device="cpu")
        )
        wide = gp.prod(on_gpu, 1, dtype="f8").to_numpy()
        assert_as_promised("prod", wide, gp.prod(x, 1, dtype="f8", device="cpu"))


@pytest.mark.parametrize("dtype", NUMERIC)
def test_reductions_in_boxes_and_by_warps(dtype):
    x, mask = values((40, 37, 7, 9), dtype), values((37, 7, 9), "?", 1)
    mask[:, 1, 1] = True
    lines = values((3, 40_001), dtype)
    for op in "sum", "prod", "max", "count_nonzero":
        for own, key, axes, where in [
            (x, np.s_[:], (0, 2, 3), mask),
            (x, np.s_[:, 1:-1, :, 1:-1], (2,), None),
            (lines, np.s_[:], 1, None),
            (lines, np.s_[:, 1:], (0, 1), None),
            (lines, np.s_[:, 1:2200], 1, None),
        ]:
            result = getattr(gp, op)(gp.to_device(own)[key], axes, keepdims=True, where=where)
            wanted = getattr(gp, op)(own[key], axes, keepdims=True, where=where, device="cpu")
            assert_as_promised(op, result.to_numpy(), wanted)
    on_gpu = gp.to_device(x)
    for op, options in ("var", {}), ("prod", {"dtype": "f8"}):
        result = getattr(gp, op)(on_gpu, (0, 2), **options).to_numpy()
        assert_as_promised(op, result, getattr(gp, op)(x, (0, 2), device="cpu", **options))
    assert_same(gp.stats(on_gpu, (0, 2)).sum, gp.sum(x, (0, 2), device="cpu"))


@pytest.mark.parametrize("dtype", FLOATS)
def test_exact_pass(dtype):
    large = values(9001, dtype) * 2.0 ** (np.arange(9001) % (np.finfo(dtype).maxexp - 5))
    x = np.concatenate([large, [2**-14], -large]).astype(dtype)
    assert gp.sum(gp.to_device(x), keepdims=True).item() == 2**-14
    short = gp.to_device(np.tile(np.concatenate([x[8900:9002], -x[8900:9001]]), (3, 1)))
    assert gp.sum(short, 1).to_numpy().tolist() == gp.stats(short, 1).sum.tolist() == [2**-14] * 3
    apart = gp.to_device(np.tile(np.append(x, x[:4] * 0).reshape(-1, 1, 11), (1, 3, 1)))
    assert gp.sum(apart, (0, 2)).to_numpy().tolist() == [2**-14] * 3
    many = np.tile(np.array([x[8999], x[8950], 2**-14, -x[8950], -x[8999]], dtype), (17_000, 1))
    assert (gp.stats(gp.to_device(many), 1).sum == 2**-14).all()


@pytest.mark.parametrize("dtype", [*WORDS, "c16"])
def test_copies(dtype):
    narrow = (5001, 3), (7, 3001), (9000, 3), (5, 9000)
    for shape in (132, 260), (67, 131), (131, 67), (9, 11), *narrow:
        x = values(shape, dtype)
        assert_same(gp.transpose(gp.to_device(x)).to_numpy(), x.T)
    x = values((131, 17, 33), dtype)
    for order in (0, 2, 1), (1, 0, 2):
        assert_same(gp.transpose(gp.to_device(x), order).to_numpy(), x.transpose(order))


@pytest.mark.parametrize("dtype", WORDS)
def test_selection(dtype):
    x = values((9001, 3), dtype)
    cut = int(np.iinfo(dtype).max) // 2
    on_gpu, low = gp.to_device(x), gp.lt(cut)
    for cond in low, low(on_gpu):
        assert_same(gp.copy_if(on_gpu, cond).to_numpy(), x[x < cut])
        assert gp.sum(gp.copy_if(on_gpu, cond, ordered=False)) == x[x < cut].sum()
    assert_same(gp.copy_if(x, x[:, 0] < cut, device="cuda"), x[x[:, 0] < cut])


def test_selection_with_several_tiles_for_each_block():
    x = values(9_000_001, "u1")
    assert np.array_equal(gp.copy_if(gp.to_device(x), gp.lt(9)).to_numpy(), x[x < 9])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_matmul(dtype):
    shapes = [(301, 1, 70), (2, 1, 3001), (67, 3, 19), (9, 7, 2000), (260, 16, 37), (65, 70, 600)]
    for m, n, k in [*shapes, (1921, 1924, 9)]:
        a, b = (np.round(values(shape, dtype)) for shape in [(m, k), (k, n)])
        for left in gp.to_device(a), gp.to_device(a.T).T:
            for right in gp.to_device(b), gp.to_device(b.T).T:
                assert np.array_equal(gp.matmul(left, right).to_numpy(), a @ b)


def test_random():
    on_gpu, on_cpu = gp.random.Generator(3), gp.random.Generator(3)
    draws = [(name, (), dtype) for name in ("random", "standard_normal") for dtype in FLOATS[1:]]
    for name, bounds, dtype in [*draws, *(("integers", (3, 200), word) for word in WORDS)]:
        for size in 20_001, 3:
            expected = getattr(on_cpu, name)(*bounds, size, dtype)
            assert_same(
                getattr(on_gpu, name)(*bounds, size, dtype, device="cuda").to_numpy(), expected
            )


@pytest.mark.parametrize("dtype", NUMERIC)
def test_cumsum(dtype):
    x = values(40_003, dtype) if dtype not in FLOATS else np.round(values(40_003, dtype))
    on_gpu = gp.to_device(x)
    for key in np.s_[:], np.s_[1:]:
        assert_same(gp.cumsum(on_gpu[key]).to_numpy(), gp.cumsum(x[key], device="cpu"))
    for shape in (1, 13_001, 3), (130, 67, 1), (2, 70, 259), (3, 9000, 1), (7, 3, 301):
        size = np.prod(shape)
        expected = gp.cumsum(x[:size].reshape(shape), 1, device="cpu")
        assert_same(gp.cumsum(on_gpu[:size].reshape(shape), 1).to_numpy(), expected)


@pytest.mark.parametrize("dtype", NUMERIC)
def test_histogram_and_group_sum(dtype):
    x = values(40_002, dtype)
    on_gpu = gp.to_device(x)
    for bins, where in (7, None), (np.arange(-3, 9, dtype=dtype) if dtype == "i8" else 9, gp.ne(1)):
        expected = gp.histogram(x[1:], bins, where=where, device="cpu")[0]
        assert_same(gp.histogram(on_gpu[1:], bins, where=where)[0].to_numpy(), expected)
    edges = np.arange(70_000, dtype="u4") * 3
    assert_same(gp.histogram(on_gpu, edges)[0].to_numpy(), gp.histogram(x, edges, device="cpu")[0])
    for groups, shape in (5, (-1,)), (30_000, (-1,)), (40, (-1, 3)), (99, (-1, 177)):
        keys = np.random.default_rng(0).integers(-1, groups, len(x.reshape(shape)))
        expected = gp.group_sum(keys, x.reshape(shape), device="cpu")
        actual = gp.group_sum(gp.to_device(keys), on_gpu.reshape(shape))
        for own, wanted in zip(actual, expected, strict=True):
            assert_same(own.to_numpy(), wanted)


def test_group_sum_of_sorted_keys():
    keys = np.arange(2**21 + 5) // 77
    sums, counts = gp.group_sum(gp.to_device(keys), gp.to_device(keys % 9 * 0.5))
    assert_same(sums.to_numpy(), np.bincount(keys, keys % 9 * 0.5))
    assert_same(counts.to_numpy(), np.bincount(keys))


@pytest.mark.parametrize("dtype", ["i1", "u2", "i8", "u8", *FLOATS])
def test_aggregate_unique_and_weights(dtype):
    x, rng = values(9000, dtype), np.random.default_rng(0)
    x[::1000] = 1e-30 if dtype == "f4" else 1e300 if dtype == "f8" else 1  # which widens the table
    for groups, shape in (5, (-1,)), (3000, (-1,)), (40, (-1, 3)):
        table = x.reshape(shape)
        by = {"a": rng.integers(0, groups, len(table)), "b": np.zeros(len(table), dtype)}
        ops = "mean", "var", "max", "argmin", "median"
        expected = gp.aggregate({op: (table, op) for op in ops}, by, device="cpu")
        actual = gp.aggregate({op: (gp.to_device(table), op) for op in ops}, by)
        for name, wanted in expected.items():
            assert_same(actual[name].to_numpy(), wanted)
    many = np.arange(70_000)[::-1] if dtype == "i8" else x  # for which the table grows
    for own, wanted in zip(
        gp.unique(gp.to_device(many), return_inverse=True),
        np.unique(many, return_inverse=True),
        strict=True,
    ):
        np.testing.assert_array_equal(own.to_numpy(), wanted)
    edges = np.array([0, 1, 2, 100], dtype)
    expected = gp.histogram(x, edges, weights=x, device="cpu")[0]
    assert_same(gp.histogram(x, edges, weights=x, device="cuda")[0], expected)


@pytest.mark.parametrize("dtype", NUMERIC)
def test_expressions(dtype):
    x = values((301, 12), dtype)
    for key in np.s_[:], np.s_[0], np.s_[:, :1], np.s_[::-1, ::-1]:
        results = []
        for own in gp.lazy(gp.to_device(x)), gp.lazy(x):
            e = np.where(np.isin(own, [0, 1, 3]), own[key], own * own)
            results.append([gp.to_numpy(e), gp.sum(e), gp.count_nonzero(e, where=own > 0)])
        for actual, expected in zip(*results, strict=True):
            assert_same(actual, expected)


@pytest.mark.parametrize("alive", [12, 30])
def test_long_expressions_and_far_angles(alive):
    x = values(9001, "f4") * 1e6
    results = []
    for own in gp.lazy(gp.to_device(x)), gp.lazy(x):
        parts = [np.sin(own + n) * 2 - own for n in range(alive)]
        e = sum(parts) * sum(reversed(parts))
        results.append([gp.to_numpy(e), gp.sum(e)])
    for actual, expected in zip(*results, strict=True):
        assert_same(actual, expected)


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "i8", "f8"])
def test_sorts(dtype):
    for shape in (70, 1), (67, 5), (3, 700), (2, 4096), (3, 5001), (1, 9001):
        x = patterned(shape, dtype, "specials", 2)
        assert_same_bits(gp.sort(gp.to_device(x)).to_numpy(), np.sort(x, kind="stable"))
        assert_same(gp.argsort(gp.to_device(x)).to_numpy(), np.argsort(x, kind="stable"))


def test_a_sort_of_floats_as_they_are():
    x = np.round(values(1 << 20, "f4"))
    assert_same_bits(gp.sort(gp.to_device(x)).to_numpy(), np.sort(x, kind="stable"))


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "i8"])
def test_quantiles_and_top_k(dtype):
    x, mask = values((5, 20_003), dtype), values((5, 20_003), "?", 1)
    for where, on_gpu in (None, None), (mask, gp.to_device(mask)):
        with scaled_down(1 << 20):
            results = [
                [
                    gp.median(own, 1, where=flags),
                    *(gp.quantile(own, np.linspace(0, 1, n), where=flags) for n in (3, 1200)),
                    *(gp.top_k(own, k, axis, where=flags)[1] for k, axis in [(9, 1), (70, 1)]),
                    gp.top_k(own[:, :16_000], 1, None, where=gp.ne(1))[1],
                ]
                for own, flags in ((gp.to_device(x), on_gpu), (x, where))
            ]
        for actual, expected in zip(*results, strict=True):
            assert_same(gp.to_numpy(actual), expected)
    plan = selection.Plan(np.array([[0, 2**32 - 1]], "u4"), 15_000)  # which keeps nearly all
    x = values((1, 20_003), "u4")
    work = Workspace(
        Call(Primitive("census", Cost(), needs_stream=True), (x,), None, "cuda", None, None)
    )
    counts, kept = map(work.fetched, selection.take_census(work, Lines(x), plan))
    assert counts.tolist() == [[0, 0, x.size, 0, 0, 0, x.size]]
    assert len(np.intersect1d(kept, x)) == 15_000


@pytest.mark.parametrize("dtype", ["?", "i1", "f2", "f4", "u4", "f8", "i8", "m8[s]"])
@pytest.mark.parametrize("length", [64, 1030])
def test_quantiles_of_many_lines(dtype, length):
    x, mask = values((261, length), dtype.replace("m8[s]", "i4")).astype(dtype), values(length, "?")
    x[1], x[2, ::2], x[3, 1:] = x[1, 0], x[2, 0], x[3].max()  # ties
    x[4, 5] = {"f": np.nan, "m": "NaT"}.get(x.dtype.kind, 1)
    on_gpu, shares = gp.to_device(x), [0.5, 0, 0.3, 0.3, 1][: 1 + length // 256]
    with quietly():
        for function in gp.quantile, gp.nanquantile:
            for options in {"method": "lower"}, {"method": "higher", "where": mask}:
                expected = function(x, shares, 1, device="cpu", **options)
                assert_same(function(on_gpu, shares, 1, **options).to_numpy(), expected)
        for largest in True, False:
            wanted = gp.top_k(x, length // 5, largest=largest, device="cpu")[1]
            assert_same(gp.top_k(on_gpu, length // 5, largest=largest)[1].to_numpy(), wanted)
        for own in x, x[:, 1:]:
            assert_same(gp.median(own, 1, device="cuda"), gp.median(own, 1, device="cpu"))


@pytest.mark.parametrize("dtype", [*WORDS, "c16"])
def test_take_and_flatnonzero(dtype):
    x, rows = values((3, 301, 3), dtype), np.arange(2000) * 7 % 301 - 150
    assert_same(gp.to_device(x)[:, rows].to_numpy(), x[:, rows])
    assert_same(gp.take(gp.to_device(x).T, rows).to_numpy(), np.take(x.T, rows))
    mask = values(20_003, "?")
    assert_same(gp.flatnonzero(gp.to_device(mask)).to_numpy(), np.flatnonzero(mask))


def test_arrow_bitmaps_and_chunks():
    pa = pytest.importorskip("pyarrow")
    x, nulls, flags = values(40_003, "i4"), values(40_003, "?", 1), values(40_003, "?", 2)
    kept = (flags & ~nulls)[3:]
    for cuts in [3, 40_003], [3, 4, 4, 9001, 40_003]:
        column, where = (
            pa.chunked_array([own[a:b] for a, b in itertools.pairwise(cuts)])
            for own in (pa.array(x, mask=nulls), pa.array(flags))
        )
        with gp.config(device="cuda", chunk_bytes=20_000):
            assert gp.sum(column, where=where) == x[3:][kept].sum()
            assert_same(gp.evaluate(gp.lazy(column).is_null()), nulls[3:])
            assert_same(gp.to_device(where).to_numpy(), flags[3:])


@pytest.mark.real_gpu
def test_busy_loop():
    gp.overlap_demo(40_000, 2)  # which checks what the kernel gave
