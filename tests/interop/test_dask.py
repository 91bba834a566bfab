import os
import pickle
import signal
import weakref
from pathlib import Path

import numpy as np
import pytest
from awkward import assert_same, axes_of, selections, values
from hypothesis import given, settings
from hypothesis import strategies as st
from subprocesses import run_script

import pygpuprim as gp

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
_tasks = pytest.importorskip("pygpuprim.dask._tasks")
_group_tasks = pytest.importorskip("pygpuprim.dask._group_tasks")


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def wide(shape, dtype="f8"):
    """So many magnitudes that any rounded partial sum would show."""
    x = values(shape, dtype)
    return x * 2.0 ** (values(shape, "u1", 1) % 110).astype(dtype) if dtype[0] == "f" else x


def cut(data, x):
    return da.from_array(x, [data.draw(st.integers(n // 3 + 1, n + 1)) for n in x.shape])


few = settings(max_examples=40)
dtypes = st.sampled_from(["f4", "f8", "i2", "u8", "?"])


@few
@given(data=st.data(), shape=st.lists(st.integers(1, 9), min_size=1, max_size=3), dtype=dtypes)
def test_reductions_do_not_depend_on_the_partition(data, shape, dtype):
    x = wide(shape, dtype)
    axis, (where, _) = data.draw(axes_of(x)), data.draw(selections(x))
    options = {"keepdims": data.draw(st.booleans()), "where": where}
    lazy = gp.dask.sum(cut(data, x), axis, **options)
    expected = gp.sum(x, axis, **options)
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    assert_same(lazy.compute(), expected)
    assert_same(
        gp.dask.mean(cut(data, x), axis, dtype="f8").compute(), gp.mean(x, axis, dtype="f8")
    )
    merged, whole = gp.dask.stats(cut(data, x), axis).compute(), gp.stats(x, axis)
    for name in "count", "sum", "mean", "min", "max":
        assert_same(getattr(merged, name), getattr(whole, name))


@few
@given(data=st.data(), dtype=dtypes, bins=st.sampled_from([1, 7, [-1, 0, 2**60]]))
def test_histogram(data, dtype, bins):
    x = wide((20, 9), dtype)
    range, (where, _) = data.draw(st.sampled_from([None, (-9, 999)])), data.draw(selections(x))
    lazy = gp.dask.histogram(cut(data, x), bins, range, where=where)
    for own, expected in zip(lazy, gp.histogram(x, bins, range, where=where), strict=True):
        assert (own.shape, own.dtype) == (expected.shape, expected.dtype)
        assert_same(own.compute(), expected)


@few
@given(data=st.data(), dtype=dtypes, shape=st.sampled_from([(50,), (50, 3)]))
def test_group_sum(data, dtype, shape):
    x, keys = wide(shape, dtype), values(50, "u1").astype(int) % 5 - 1
    groups = data.draw(st.sampled_from([None, 6, 40_000]))
    where = data.draw(st.sampled_from([None, gp.gt(0), keys != 2, x != 0]))
    lazy = gp.dask.group_sum(cut(data, keys), cut(data, x), groups, where=where)
    expected = gp.group_sum(keys, x, groups, where=where)
    for own, wanted in zip(dask.compute(*lazy), expected, strict=True):
        assert_same(own, wanted)


def test_blocks_of_unknown_length():
    x = wide((40, 3))
    whole, rows = da.from_array(x, (7, 2)), x[:, 0] > 0
    kept = whole[whole[:, 0] > 0]
    for axis in None, 0, 1:
        assert_same(gp.dask.sum(kept, axis).compute(), gp.sum(x[rows], axis))
    sums, _ = gp.dask.group_sum(kept[:, 1] > 0, kept, 2, where=kept[:, 2] > 0)
    assert_same(sums.compute(), gp.group_sum(x[rows, 1] > 0, x[rows], where=x[rows, 2] > 0)[0])


@pytest.mark.parametrize("name", ["histogram", "group_sum"])
def test_two_passes_do_not_hold_the_blocks_in_between(name):
    alive, counts = weakref.WeakValueDictionary(), []

    def watched(block):
        made = alive[len(counts)] = block % 5
        counts.append(len(alive))
        return made

    x = da.arange(640, chunks=10).map_blocks(watched, meta=np.empty(0, int), name="watched")
    operands = (x, 5) if name == "histogram" else (x, x)
    lazy = getattr(gp.dask, name)(*operands, where=x >= 0)[name == "group_sum"]
    assert lazy.compute().tolist() == [128] * 5
    assert len(counts) == 2 * x.npartitions
    assert max(counts) <= x.npartitions // 4


def test_the_layers_of_a_graph_do_not_grow_with_its_blocks():
    def layers(blocks):
        x = da.ones(2 * blocks, chunks=2, dtype=int)
        lazy = gp.dask.sum(x), gp.dask.histogram(x)[0], gp.dask.group_sum(x, x)[0]
        return [len(result.dask.layers) for result in lazy]

    assert layers(200) == layers(3)


def test_similar_calls_are_computed_together_and_kept_apart():
    x = da.arange(12, chunks=5).reshape(6, 2)
    calls = [
        {},
        {"axis": 0},
        {"axis": 1},
        {"where": gp.gt(3)},
        {"where": gp.gt(4)},
        {"dtype": "f8"},
    ]
    together = dask.compute(*(gp.dask.sum(x, **options) for options in calls))
    for result, options in zip(together, calls, strict=True):
        assert_same(result, gp.sum(x.compute(), **options))


def test_columns_of_a_dask_frame():
    pandas, frames = pytest.importorskip("pandas"), pytest.importorskip("dask.dataframe")
    table = pandas.DataFrame({"key": np.arange(50) % 4, "value": wide(50)})
    lazy = frames.from_pandas(table, npartitions=3)
    sums, counts = gp.dask.group_sum(lazy.key, lazy.value)[0], gp.dask.histogram(lazy.value)[0]
    assert_same(sums.compute(), gp.group_sum(table.key, table.value)[0])
    assert_same(counts.compute(), np.histogram(table.value)[0])


def test_nothing_is_computed_early_and_bad_arguments_are_refused_at_once():
    def fail(block):
        raise ZeroDivisionError

    x = da.ones(9, chunks=4, dtype=int).map_blocks(fail, meta=np.empty(0, int))
    lazy = [gp.dask.sum(x), gp.dask.stats(x), *gp.dask.histogram(x), *gp.dask.group_sum(x, x)]
    for result in lazy:
        with pytest.raises(ZeroDivisionError):
            result.compute()
    for call, error in [
        (lambda: gp.dask.sum(x, 1), np.exceptions.AxisError),
        (lambda: gp.dask.sum(x * 1j), TypeError),
        (lambda: gp.dask.sum(x, where=x), TypeError),
        (lambda: gp.dask.sum(x, device="tpu"), ValueError),
        (lambda: gp.dask.histogram(x, 0), ValueError),
        (lambda: gp.dask.histogram(x, 3, (x.min(), x.max())), TypeError),
        (lambda: gp.dask.group_sum(x[:1], x), ValueError),
    ]:
        with pytest.raises(error):
            call()


def die_once(block, marker, block_id=None):
    if block_id[0] == 9 and not Path(marker).exists():
        Path(marker).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return block


SPREADS = "sum", "var", "argmax", "median"


def spreads(x):
    return {op: (x, op) for op in SPREADS}


def devices_used(block, device):
    gp.dask._tasks.reduction_of_block("stats", block, None, None, None, device)
    return gp.last_run().device


@pytest.mark.own_process
@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda:0", marks=pytest.mark.real_gpu)])
def test_a_cluster_of_processes_survives_losing_a_worker(tmp_path, where):
    distributed = pytest.importorskip("distributed")
    x, keys, marker = wide((6000, 4)), np.arange(6000) % 7, tmp_path / "died"
    lazy = da.from_array(x, (500, 4)).map_blocks(die_once, str(marker), meta=x[:0])
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        jobs = [
            gp.dask.sum(lazy, device=where),
            gp.dask.mean(lazy, 0, device=where),
            gp.dask.histogram(lazy, 9, device=where)[0],
            gp.dask.group_sum(keys, lazy, device=where)[0],
            gp.dask.median(lazy, device=where),
            gp.dask.quantile(lazy, [0.1, 0.9], 0, device=where),
            gp.dask.top_k(lazy, 5, 0, device=where)[1],
            gp.dask.min(lazy, 0, device=where),
            gp.dask.max(lazy, device=where),
            gp.dask.var(lazy > 0, device=where).round(9),
            gp.dask.std(lazy > 0, 0, ddof=1, device=where).round(9),
            # Dask moves a Delayed after the arrays that it is computed with.
            gp.dask.stats(lazy, 0, where=gp.gt(0), device=where).sum,
            *(gp.dask.aggregate(spreads(lazy), -keys << 40, device=where)[op] for op in SPREADS),
        ]
        results = client.gather(client.compute(jobs))
        held = client.persist(lazy)
        assert_same(gp.dask.histogram(held, 9, device=where)[0].compute(), results[2])
        assert client.submit(devices_used, x, where).result() == where
    assert marker.exists()
    expected = [
        gp.sum(x),
        gp.mean(x, 0),
        np.histogram(x, 9)[0],
        gp.group_sum(keys, x)[0],
        np.median(x),
        np.quantile(x, [0.1, 0.9], 0),
        np.argsort(-x, 0, "stable")[:5],
        x.min(0),
        x.max(),
        np.var(x > 0).round(9),
        np.std(x > 0, 0, ddof=1).round(9),
        gp.sum(x, 0, where=gp.gt(0)),
        *(gp.aggregate(spreads(x), -keys << 40)[op] for op in SPREADS),
    ]
    for result, wanted in zip(results, expected, strict=True):
        assert_same(result[()], wanted)


@pytest.mark.skipif(not hasattr(da, "array_expr_enabled"), reason="this Dask is too old")
def test_query_planning():
    """Dask reads that setting once, on import."""
    script = """
        import dask, dask.array as da
        assert da.array_expr_enabled()
        x, keys = np.arange(60.0).reshape(20, 3) * 1e15 + 0.5, np.arange(20) % 3
        lazy, rows = da.from_array(x, (7, 2)) + 0, (keys > 0)[:, None]
        for name, arguments, options in [
            ("sum", [], {}),
            ("sum", [0], {"where": rows}),
            ("mean", [1], {"keepdims": True}),
            ("histogram", [4], {"where": gp.gt(9)}),
            ("histogram", [4, (0, 9e15)], {}),
        ]:
            (found,) = dask.compute(getattr(gp.dask, name)(lazy, *arguments, **options))
            np.testing.assert_equal(found, getattr(gp, name)(x, *arguments, **options))
        np.testing.assert_equal(gp.dask.stats(lazy, 1).compute().sum, gp.sum(x, 1))
        for key, groups in (np.s_[:, 0], None), (np.s_[:], 4), (np.s_[:], None):
            found = dask.compute(*gp.dask.group_sum(keys, lazy[key], groups))
            np.testing.assert_equal(found, gp.group_sum(keys, x[key], groups))
        counts, total = gp.dask.histogram(lazy[:7], 4)[0], gp.dask.stats(lazy[:7]).sum
        found = dask.compute(counts, gp.dask.sum(lazy[:7]), total)
        np.testing.assert_equal(found, (gp.histogram(x[:7], 4)[0], gp.sum(x[:7]), gp.sum(x[:7])))
        print((gp.dask.sum(lazy, 0) * 0 + 1).sum().compute())
    """
    assert run_script(script, DASK_ARRAY__QUERY_PLANNING="True").stdout == "3.0\n"


def test_an_empty_mask_in_other_blocks():
    mask = da.zeros(0, dtype=bool, chunks=((0, 0),))
    assert gp.dask.sum(da.ones((3, 0), chunks=(2, -1)), where=mask).compute() == 0


def test_dask_sees_the_size_of_partial_results():
    x, many = np.arange(10.0), 10**4
    for partial in (
        _group_tasks.group_sum_of_block(np.arange(10), x, many, None, "cpu"),
        _tasks.histogram_of_block(x, many, (0, 9), None, "cpu"),
        _tasks.reduction_of_block("sum", np.ones((2, many)), 0, None, None, "cpu"),
    ):
        assert dask.sizeof.sizeof(partial) == pytest.approx(len(pickle.dumps(partial)), rel=0.01)
