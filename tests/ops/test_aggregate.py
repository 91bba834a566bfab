import grouped
import numpy as np
import pytest
from awkward import FLOATS, LAYOUTS, NUMERIC, arrays, assert_same, chunk_sizes, layouts, values
from grouped import OPS, assert_as_promised, assert_same_bytes
from hypothesis import given, settings
from hypothesis import strategies as st

import pygpuprim as gp

few = settings(max_examples=settings().max_examples // 2)
ORDERLESS = [op for op in OPS if not op.startswith("arg")]


def every_op(x, ops=OPS):
    return {op: (x, op) for op in ops} | {"size": "size"}


def keys_for(rows, dtype, seed):
    """A few that span the dtype, with all its odd ones."""
    pool, dtype = values(6, dtype, seed), np.dtype(dtype)
    if dtype.kind == "f":
        pool[:4] = 0.0, -0.0, np.nan, -np.nan
    elif dtype.kind in "mM":
        pool[0] = "NaT"
    elif dtype.kind != "b":
        pool[:3] = 0, np.iinfo(dtype).min, np.iinfo(dtype).max
    return pool[np.random.default_rng(seed).integers(0, 6, rows)]


def spread_out(rows, dtype="f8", seed=0):
    """Over the whole range of exponents."""
    info, rng = np.finfo(dtype), np.random.default_rng(seed)
    exponents = rng.integers(info.minexp - info.nmant, info.maxexp, rows)
    return np.ldexp(rng.uniform(-0.99, 0.99, rows), exponents).astype(dtype)


def check(backend, columns, by, where=None, **options):
    try:
        expected = grouped.expected(columns, by, True if where is None else where, **options)
    except ValueError:
        with pytest.raises(ValueError, match="a group has no values"):
            backend(gp.aggregate, columns, by, where=backend.put(where), **options)
    else:
        actual = backend(gp.aggregate, columns, by, where=backend.put(where), **options)
        assert_as_promised(actual, expected)


@given(data=st.data(), rows=st.one_of(st.integers(0, 4), st.integers(1, 200)), chunk=chunk_sizes)
def test_any_keys_values_and_layouts(backend, data, rows, chunk):
    dtypes = data.draw(st.lists(st.sampled_from([*NUMERIC, "M8[s]", "m8[D]"]), max_size=3))
    by = {
        f"key {i}": LAYOUTS[data.draw(layouts)](keys_for(rows, dtype, i))
        for i, dtype in enumerate(dtypes)
    }
    if by and data.draw(st.integers(0, 5)) == 0:
        by["key 0"] = np.broadcast_to(by["key 0"][:1], rows)
    columns = {"size": "size"}
    for i in range(data.draw(st.integers(1, 3))):
        row_shape = data.draw(st.sampled_from([(), (), (), (0,), (1,), (3,), (2, 2), (1, 1)]))
        x = data.draw(arrays(shape=(rows, *row_shape)))
        if data.draw(st.integers(0, 3)) == 0:
            x = np.ma.array(x, mask=values(x.shape, "u1", i) < 40)
        columns |= {
            f"{op} {i}": (x, op)
            for op in data.draw(st.sets(st.sampled_from(OPS), min_size=1, max_size=3).map(sorted))
        }
    where = data.draw(st.sampled_from([None, LAYOUTS[data.draw(layouts)](values(rows, "?"))]))
    with gp.config(chunk_bytes=chunk):
        check(backend, columns, by, where, ddof=data.draw(st.sampled_from([0, 1, 0.5])))


@few
@given(
    rows=st.integers(1, 3000),
    groups=st.sampled_from([1, 7, 2000]),
    dtype=st.sampled_from(FLOATS),
    seed=st.integers(0, 99),
    chunk=chunk_sizes,
    threads=st.integers(1, 4),
)
def test_the_same_bytes_in_any_order(backend, rows, groups, dtype, seed, chunk, threads):
    rng = np.random.default_rng(seed)
    x, keys = spread_out(rows, dtype, seed), rng.integers(0, groups, rows) * 0.5
    x[rng.random(rows) < 0.2], keys[::9] = -0.0, -0.0
    x[rng.random(rows) < 0.001] = -np.nan
    expected = gp.aggregate(every_op(x, ORDERLESS), keys, device="cpu")
    shuffled = rng.permutation(rows)
    with gp.config(chunk_bytes=chunk, threads=threads):
        actual = backend(gp.aggregate, every_op(x[shuffled], ORDERLESS), keys[shuffled])
    assert_same_bytes(actual, expected)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("chunk", [None, 256])
def test_whole_exponent_range(backend, dtype, chunk):
    x = spread_out(600, dtype)
    x, keys = np.concatenate([x, -x[7:]]), np.arange(600) % 11
    with gp.config(chunk_bytes=chunk):
        check(backend, every_op(x), {"key": np.concatenate([keys, keys[7:]])})
        order = np.argsort(abs(x[:600]))  # so that each group has its own magnitude
        check(backend, every_op(x[order]), {"key": np.arange(600) // 3})


@pytest.mark.parametrize("dtype", NUMERIC)
def test_sums_and_means_are_those_of_the_plain_calls(backend, dtype):
    x, keys = values(5000, dtype), values(5000, "u1") % 3
    report = backend(gp.aggregate, every_op(x), keys)
    for op in "sum", "mean", "min", "max", "median":
        wanted = [getattr(gp, op)(x[keys == key], device="cpu") for key in range(3)]
        assert_same(report[op], np.array(wanted))


@pytest.mark.parametrize("skipnan", [False, True])
@pytest.mark.parametrize("dtype", FLOATS)
def test_special_values(backend, dtype, skipnan):
    tiny = np.finfo(dtype).smallest_subnormal
    x = [1, np.inf, 2, -np.inf, np.inf, -np.inf, 3, -np.nan, np.nan, -0.0, -0.0, -tiny, 0]
    keys = np.array([0, 0, 1, 1, 2, 2, 3, 3, 3, 4, 4, 5, 5])
    check(backend, every_op(np.array(x, dtype)), {"key": keys}, skipnan=skipnan)


def test_a_variance_does_not_suffer_from_its_mean(backend):
    x = np.concatenate([1e15 + np.arange(1000) % 4, np.full(1000, 0.1), [1e200, -1e200] * 500])
    report = backend(gp.aggregate, every_op(x, ["var", "std"]), np.arange(3000) // 1000)
    assert report["var"].tolist() == [1.25, 0, np.inf]
    assert report["std"].tolist() == pytest.approx([1.25**0.5, 0, 1e200], rel=2e-16)


def test_a_group_with_no_values(backend):
    keys, nulls = np.array([5, 6, 5]), [False, True, False]
    x = np.ma.array([1.0, 2.0, 4.0], mask=nulls)
    report = backend(gp.aggregate, every_op(x, ORDERLESS), keys)
    last = {name: own[1] for name, own in report.items()}
    assert [last.pop(name) for name in ("key", "count", "sum", "size")] == [6, 0, 0, 1]
    assert np.isnan(list(last.values())).all()
    for own, op in (x.astype(int), "min"), (x.astype(bool), "max"), (x, "argmax"):
        with pytest.raises(ValueError, match=r"no values for 'it'.*fill_null"):
            backend(gp.aggregate, {"it": (own, op)}, keys)
    as_floats = gp.lazy(x.astype(int)).astype(float)
    assert_same(
        backend(gp.aggregate, {"it": (as_floats, "min")}, keys)["it"], np.array([1, np.nan])
    )


@pytest.mark.parametrize("dtype", ["M8[s]", "m8[ns]"])
def test_dates_and_durations(backend, dtype):
    x, keys = np.array([7, 2, 3, "NaT", 4, "NaT"], dtype), np.array([0, 0, 1, 1, 1, 2])
    wanted = {"min": [2, "NaT", "NaT"], "max": [7, "NaT", "NaT"], "median": [4, "NaT", "NaT"]}
    skipping = {"min": [2, 3, "NaT"], "max": [7, 4, "NaT"], "median": [3, 3, "NaT"]}
    skipping["median"] = [gp.median(x[:2]), gp.median(x[[2, 4]]), "NaT"]
    wanted["median"][0] = skipping["median"][0]
    if dtype[0] == "m":
        wanted["sum"], skipping["sum"] = [9, "NaT", "NaT"], [9, 7, 0]
    for skipnan, expected in (False, wanted), (True, skipping):
        report = backend(gp.aggregate, every_op(x, expected), keys, skipnan=skipnan)
        for op, items in expected.items():
            assert_same(report[op], np.array(items, dtype))
    report = backend(gp.aggregate, every_op(x, ["argmin", "argmax", "count"]), keys)
    assert [own.tolist() for own in report.values()][1:4] == [[1, 3, 5], [0, 3, 5], [2, 3, 1]]


ROWS = 400_000
PATTERNS = {
    "one group": lambda rows: rows * 0,
    "all distinct": lambda rows: rows * 0x1E3779B97F4A7C15,
    "shuffled": lambda rows: rows * 7919 % 150_001,
    "sorted runs": lambda rows: rows // 3,
    "only high bits": lambda rows: rows % 70_000 << 46,
    "one hot key, late": lambda rows: np.where((rows > 100_000) & (rows % 100 > 0), -1, rows),
}


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("words", [1, 2])
def test_the_table_grows(backend, pattern, words):
    """And it widens at the same time, while other chunks are in flight."""
    rows = np.arange(ROWS)
    keys, x = PATTERNS[pattern](rows), (rows * 31 % 1009 - 300.0) * 2.0**40
    found, firsts, codes, sizes = np.unique(keys, True, True, True)
    by = {"key": keys} | ({"other": keys % 3 == 1} if words == 2 else {})
    columns = {"sum": (x, "sum"), "first": (x * 0, "argmax"), "last": (rows, "argmax"), "n": "size"}
    with gp.config(threads=4, chunk_bytes=200_000):
        report = backend(gp.aggregate, columns, by)
    lasts = np.zeros_like(firsts)
    np.maximum.at(lasts, codes, rows)
    expected = [found, np.bincount(codes, x), firsts, lasts, sizes]
    for name, wanted in zip(["key", *columns], expected, strict=True):
        assert_same(report[name], wanted)


SMALL_KEYS = {
    "flags": [("i1", -2, 2), ("?", 0, 2)],
    "every pair of bytes": [("u1", 0, 256), ("i1", -128, 128)],
    "about the last that is small": [("i4", 65_530, 65_540)],
    "two words, about their last": [("i8", 250, 260), ("u2", 0, 3)],
    "mostly small, in a table that grows": [("i8", -99, 66_000)],
    "eight": [("i2", 0, 4)] * 7 + [("f2", 0, 2)],
    "large": [("u8", 1 << 40, (1 << 40) + 9)],
}


@pytest.mark.real_gpu
@pytest.mark.parametrize("case", SMALL_KEYS)
@pytest.mark.parametrize("put", [np.asarray, gp.to_device])
def test_small_keys(case, put):
    """Enough rows for a GPU to come back to the codes that it has noted by their keys' bits."""
    rng, rows = np.random.default_rng(0), 2**23 + 77
    keys = [rng.integers(low, high, rows).astype(dtype) for dtype, low, high in SMALL_KEYS[case]]
    x, where = rng.integers(-99, 99, rows, "i1"), rng.integers(0, 3, rows, "u1").view("?")

    def report(put, start, is_masked, device):
        by = {number: put(key)[start:] for number, key in enumerate(keys)}
        columns = {"n": "size", "sum": (put(x)[start:], "sum")}
        mask = put(where)[start:] if is_masked else None
        found = gp.aggregate(columns, by, where=mask, device=device)
        return {name: gp.to_numpy(own) for name, own in found.items()}

    for options in (0, False), (0, True), (1, True):
        assert_same_bytes(report(put, *options, "cuda"), report(np.asarray, *options, "cpu"))


def keys_in_runs(dtype, longest=200, rows=2**21 + 77):
    """Enough rows for a GPU to look for runs. They are of any length, and their keys come back."""
    rng = np.random.default_rng(0)
    runs = 3 * rows // longest
    keys = rng.integers(0, min(np.iinfo(dtype).max, 30_000), runs, dtype)
    return np.repeat(keys, rng.integers(1, longest, runs))[:rows]


@pytest.mark.real_gpu
@pytest.mark.parametrize("dtype", NUMERIC)
def test_keys_in_runs(dtype):
    keys = keys_in_runs("i8") * 0x1E3779B97F4A7C15
    rows, x = np.arange(len(keys)), values(len(keys), dtype)
    if dtype in FLOATS:
        x[::97] = spread_out(len(x[::97]), dtype)
        x[::50_001] = np.resize([np.nan, np.inf, -np.inf, -0.0], len(x[::50_001]))
    arrays = x, keys, (rows % 7 > 0) & (rows % 9000 > 99)

    def report(x, keys, where, is_awkward):
        columns = every_op(x[is_awkward:], ["sum", "mean", "count", "min", "argmax"])
        options = {"where": where[1:], "skipnan": True} if is_awkward else {}
        found = gp.aggregate(columns, keys[is_awkward:], **options)
        return {name: gp.to_numpy(own) for name, own in found.items()}

    for is_awkward in 0, 1:
        with gp.config(device="cpu"):
            expected = report(*arrays, is_awkward)
        assert_same_bytes(report(*map(gp.to_device, arrays), is_awkward), expected)


@pytest.mark.real_gpu
@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "i8", "u8"])
@pytest.mark.parametrize("longest", [30, 9000])
def test_group_sum_of_keys_in_runs(dtype, longest):
    keys = keys_in_runs(dtype, longest)
    x, kept = values(len(keys), "i2").astype("f4"), np.ones(len(keys), bool)
    if keys.dtype.kind == "i":
        kept[::13] = kept[:100] = False
        keys[~kept] = -1
    codes, on_gpu = keys[kept].astype(int), gp.to_device(x)
    expected = np.bincount(codes, x[kept], 30_000).astype("f4"), np.bincount(codes, None, 30_000)
    for own, wanted in zip(gp.group_sum(gp.to_device(keys), on_gpu, 30_000), expected, strict=True):
        assert_same(own.to_numpy(), wanted)
    keys[-3] = -2 if dtype == "i1" else 30_000
    with pytest.raises(ValueError, match=str(keys[-3])):
        gp.group_sum(gp.to_device(keys), on_gpu, 30_000)
    where = gp.to_device(np.arange(len(keys)) != len(keys) - 3)
    assert (
        gp.sum(gp.group_sum(gp.to_device(keys), on_gpu, 30_000, where=where)[1])
        == kept.sum() - kept[-3]
    )


def test_threads_share_partitions(device):
    """Each spills its own table, deals rows, and goes back to its table for a frequent key."""
    rows = np.arange(600_000)
    keys, x = np.where(rows > 500_000, 7, rows * 7919 % 200_003), spread_out(len(rows), "f4")
    x = np.ma.array(x, mask=(rows % 11 == 0) & (rows > 300_000))
    columns, where = (
        every_op(x, ["sum", "count", "var", "argmin"]),
        (rows % 5 > 0) | (rows < 300_000),
    )
    with gp.config(threads=1):
        expected = gp.aggregate(columns, keys, where=where, device="cpu")
    with gp.config(threads=3):
        assert_same_bytes(gp.aggregate(columns, keys, where=where, device=device), expected)


def test_eight_keys_and_many_aggregates(backend):
    by = {f"key {i}": keys_for(300, "f8" if i else "i1", i % 2) for i in range(8)}
    columns = {f"{op} {i}": (values(300, "f4", i) * 1e20, op) for i in range(8) for op in OPS}
    check(backend, columns, by)


def test_rows_that_are_longer_than_a_chunk(backend):
    x, keys = values((5, 3, 40), "f4"), np.array([9, 4, 9, 9, 4])
    with gp.config(chunk_bytes=128):
        check(backend, every_op(x) | {"flat": (x[:, 0, 0], "sum")}, {"key": keys})


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "i8", "u8"])
@pytest.mark.parametrize("shape", [(400, 11), (50, 3, 9), (20, 2, 1, 150)], ids=str)
def test_wide_rows_with_nulls(backend, dtype, shape):
    random = np.random.default_rng(0)
    x = (random.standard_normal(shape) * 1000).astype("i8" if dtype == "u8" else dtype).view(dtype)
    if x.dtype.kind == "f":
        x[random.random(shape) < 0.05] = np.nan
        x.flat[::97] = 1e30
    x = np.ma.array(x, mask=random.random(shape) < 0.2)
    columns = {op: (x, op) for op in ("count", "sum", "mean")} | {"rows": "size"}
    by = {"key": random.integers(0, 3, len(x))}
    for skipnan in False, True:
        wanted = grouped.expected(columns, by, skipnan=skipnan)
        for chunk_bytes in None, 4096:
            with gp.config(chunk_bytes=chunk_bytes):
                assert_as_promised(backend(gp.aggregate, columns, by, skipnan=skipnan), wanted)


def test_each_column_is_read_once(backend):
    keys, x, y = np.arange(100_000) * 3, spread_out(100_000), values(100_000, "i2")
    own_keys, own_x, own_y = map(backend.put, (keys, x, y))
    columns = every_op(own_x, OPS[:-1]) | {"keys": (own_keys, "max")}
    columns["product"] = gp.lazy(own_x) * own_y, "sum"
    by = {"key": own_keys, "sign": gp.lazy(own_y) > 0}
    backend(gp.aggregate, columns, by, where=gp.lazy(own_y) != 5, skipnan=True)
    assert backend.run.bytes_in == keys.nbytes + x.nbytes + y.nbytes
    backend(gp.aggregate, {"m": (own_x, "median"), "s": (own_x, "sum")}, own_keys)
    assert backend.run.bytes_in == 2 * (keys.nbytes + x.nbytes)
    report = backend(gp.aggregate, {"a": (own_x, "std"), "b": (own_y, "min"), "c": "size"})
    assert backend.run.bytes_in == x.nbytes + y.nbytes
    assert [type(own) for own in report.values()] == [np.float64, np.int16, np.int64]


def test_calls_that_need_no_values(backend):
    keys = np.array([3, 1, 3])
    assert backend(gp.aggregate, {}, keys)["key"].tolist() == [1, 3]
    assert backend(gp.aggregate, {"n": (keys, "count")}) == {"n": 3}
    assert backend(gp.aggregate, {"n": "size"}, where=keys > 1) == {"n": 2}
    assert backend(gp.aggregate, {"n": "size"}, keys, where=False)["n"].shape == (0,)


@pytest.mark.gpu
def test_results_stay_on_the_gpu_unless_it_cannot_hold_them():
    x = gp.to_device([1.0, 2.0, 4.0])
    report = gp.aggregate({"x": (x, "sum")}, {"name": ["b", "a", "b"], "id": [1, 2, 1]})
    assert [type(own) for own in report.values()] == [np.ndarray, gp.DeviceArray, gp.DeviceArray]
    assert report["x"].to_numpy().tolist() == [2, 5]


@pytest.mark.gpu
def test_a_table_that_outgrows_the_gpu(slow_cpu):
    keys = np.arange(2**22) % 2**20 * 5
    gp.trim()
    with gp.config(device_memory_limit=gp.memory_usage().device_in_use + (30 << 20)):
        for call in gp.unique, lambda x, **o: gp.aggregate({"n": "size"}, x, **o)["key"]:
            with pytest.raises(MemoryError, match=r"table of \d+ groups needs \d+ bytes.*limit"):
                call(keys, device="cuda")
            assert_same(call(keys), keys[: 2**20])
            assert gp.last_run().device == "cpu"
            assert gp.last_run().reason.startswith("moved from the GPU: a table of")
            assert_same(call(keys % 7), np.arange(7))
            assert gp.last_run().device == "cuda:0"


def test_bad_arguments_are_refused_before_any_work():
    x, size = np.ones(3), {"n": "size"}
    gp.sum(x)
    before = gp.last_run()
    for arguments, options, error, cause in [
        (
            ({"a": (x[:2], "sum")}, x),
            {},
            ValueError,
            "column 'a' has 2 rows, but the key 'key' has 3",
        ),
        (({"a": (x, "sum"), "b": (x[:1], "count")},), {}, ValueError, "'b' has 1 rows"),
        ((size, x), {"where": x[:2] > 0}, ValueError, "where has 2 rows"),
        (({"a": (x, "total")}, x), {}, ValueError, "one of count, sum.*not 'total'"),
        (({"a": (x, "size")}, x), {}, ValueError, "'size' stands alone"),
        (({"key": (x, "sum")}, x), {}, ValueError, "'key' is used twice"),
        (({"a": "size"}, {"a": x}), {}, ValueError, "'a' is used twice"),
        (({"a": x}, x), {}, TypeError, r"\(values, op\)"),
        (({"a": "sum"}, x), {}, TypeError, "not 'sum'"),
        (({"a": (x, ["sum"])}, x), {}, ValueError, "one of count"),
        (([(x, "sum")], x), {}, TypeError, "must be a dict"),
        ((size, "store"), {}, TypeError, "not its name"),
        (({"a": ("price", "sum")}, x), {}, TypeError, "not its name"),
        ((size, dict.fromkeys(range(9), x)), {}, ValueError, "at most 8 keys"),
        ((size, [x, x]), {}, ValueError, "several keys as a dict"),
        ((size, 5), {}, ValueError, "an item for each row"),
        (({"a": (1.0, "sum")}, x), {}, ValueError, "an item for each row"),
        ((size, x), {"where": np.ones((3, 2), bool)}, ValueError, "an item for each row"),
        ((size, x), {"where": x}, TypeError, "where has dtype float64"),
        ((size, x), {"where": gp.gt(0)}, TypeError, "no column to test"),
        ((size, x * 1j), {}, TypeError, "a key takes"),
        (({"a": (x * 1j, "sum")}, x), {}, TypeError, "for 'a', sum does not support"),
        (({"a": (x.astype("M8[s]"), "mean")}, x), {}, TypeError, "for 'a', mean"),
        ((size, x), {"ddof": np.nan}, ValueError, "ddof"),
        ((size,), {}, ValueError, "no rows to count"),
    ]:
        with pytest.raises(error, match=cause):
            gp.aggregate(*arguments, **options)
    assert gp.last_run() == before
