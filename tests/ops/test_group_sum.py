import numpy as np
import pytest
from awkward import FLOATS, INTEGERS, LAYOUTS, arrays, assert_same, chunk_sizes, layouts, values
from hypothesis import given
from hypothesis import strategies as st
from oracles import expected

import pygpuprim as gp


def keys_for(rows, groups, dtype="i4", seed=0):
    low = -1 if np.dtype(dtype).kind == "i" else 0
    return np.random.default_rng(seed).integers(low, groups, rows).astype(dtype)


def assert_groups(actual, keys, x, groups, mask=True):
    mask = np.broadcast_to(mask, x.shape)
    sums = [expected("sum", x[keys == key], 0, mask[keys == key]) for key in range(groups)]
    counts = [mask[keys == key].sum(0) for key in range(groups)]
    dtype = expected("sum", x[:0]).dtype
    assert_same(actual[0], np.array(sums, dtype).reshape(groups, *x.shape[1:]))
    assert_same(actual[1], np.array(counts, "i8").reshape(groups, *x.shape[1:]))


@given(
    data=st.data(),
    rows=st.one_of(st.integers(0, 5), st.integers(1, 300)),
    row_shape=st.sampled_from([(), (), (0,), (1,), (3,), (70,)]),
    chunk=chunk_sizes,
)
def test_any_layout(backend, data, rows, row_shape, chunk):
    x = data.draw(arrays(shape=(rows, *row_shape)))
    keys = keys_for(rows, 4, data.draw(st.sampled_from(["?", *INTEGERS])), rows)
    keys = LAYOUTS[data.draw(layouts)](keys)
    if data.draw(st.integers(0, 5)) == 0:
        keys = np.broadcast_to(keys[:1], keys.shape)
    of_rows, of_items = values(rows, "?"), LAYOUTS[data.draw(layouts)](values(x.shape, "?"))
    by_row = of_rows[:, None] if row_shape else of_rows
    choices = [(None, True), (gp.gt(0), x > 0), (of_rows, by_row), (of_items, of_items)]
    where, mask = data.draw(st.sampled_from(choices))
    groups = data.draw(st.sampled_from([None, 5]))
    with gp.config(chunk_bytes=chunk):
        actual = backend(gp.group_sum, keys, x, groups, where=backend.put(where))
    assert_groups(actual, keys, x, groups or int(keys.astype(int).max(initial=-1)) + 1, mask)


@pytest.mark.parametrize("dtype", FLOATS)
def test_whole_exponent_range_with_cancellation(backend, dtype):
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    exponents = rng.integers(info.minexp - info.nmant, info.maxexp, 3000)
    large = np.ldexp(rng.uniform(-0.99, 0.99, 3000), exponents).astype(dtype)
    x, keys = np.concatenate([large, -large[7:]]), np.arange(3000) % 11
    keys = np.concatenate([keys, keys[7:]])
    assert_groups(backend(gp.group_sum, keys, x), keys, x, 11)
    assert_groups(backend(gp.group_sum, keys[:3000], large), keys[:3000], large, 11)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_far_smaller_item_breaks_a_tie(backend, dtype):
    """At every exponent, so that the three items fall in any words of the sum."""
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    lowest = info.minexp - info.nmant
    exponents = np.tile(np.arange(info.minexp + 2, info.maxexp - 1), 2)
    signs = rng.choice([-1.0, 1.0], (2, len(exponents)))
    large = np.ldexp(signs[0], exponents).astype(dtype)
    half = np.ldexp(large, -info.nmant - 1)
    small = np.ldexp(signs[1], rng.integers(lowest, exponents - info.nmant - 1)).astype(dtype)
    keys = np.tile(np.arange(len(large)), 3)
    sums, _ = backend(gp.group_sum, keys, np.concatenate([large, half, small]))
    assert_same(sums, np.where(signs[0] == signs[1], large + 2 * half, large))


def test_ties_and_overflow(backend):
    for items, dtype, total in [
        ([1e100, 1, -1e100], "f8", 1),
        ([1e308, 1e308, -1e308], "f8", 1e308),
        ([1e308, 1e308], "f8", np.inf),
        ([1, 2**-24, 2**-80], "f4", 1 + 2**-23),
        ([1, 2**-24], "f4", 1),
        ([-0.0], "f4", 0),
        ([5e-324, 5e-324], "f8", 1e-323),
    ]:
        sums, _ = backend(gp.group_sum, np.zeros(len(items), "i1"), np.array(items, dtype))
        assert_same(sums, np.array([total], dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_special_values(backend, dtype):
    x = np.array([1, np.inf, 2, -np.inf, np.inf, -np.inf, np.nan, 3, 4], dtype)
    keys = np.array([0, 0, 1, 1, 2, 2, 3, 3, 4])
    assert_same(
        backend(gp.group_sum, keys, x)[0], np.array([np.inf, -np.inf, np.nan, np.nan, 4], dtype)
    )
    assert backend(gp.group_sum, keys, x, where=gp.isfinite())[1].tolist() == [1, 1, 0, 1, 1]


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
@pytest.mark.parametrize("groups", [1, 16, 1000, 9000, 10**6])
@pytest.mark.parametrize("hot", [False, True], ids=["even", "one hot key"])
def test_many_rows(backend, dtype, groups, hot):
    """Terms of one sign that fill their limbs, so that cells and limbs overflow."""
    rng, rows = np.random.default_rng(0), 1_500_000
    whole = rng.integers(2**23, 2**24, rows) * np.where(np.arange(rows) % 5, 1, -1)
    keys = np.where(hot & (rng.random(rows) < 0.99), groups // 2, keys_for(rows, groups))
    counts = np.bincount(keys + 1, minlength=groups + 1)[1:]
    exact = np.bincount(keys + 1, whole, groups + 1)[1:].astype("i8")
    scale = {"f4": 2.0**13, "f8": 2.0**10, "i8": 2**39}[dtype]
    with gp.config(threads=4):
        actual = backend(gp.group_sum, keys, (whole * scale).astype(dtype), groups)
    assert_same(actual[0], (exact * scale).astype(dtype))
    assert_same(actual[1], counts)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_terms_that_widen_the_table_cost_no_pass(backend, dtype):
    rows, groups = 150_000, 20_000
    x, keys = np.round(values(rows, dtype) * 8), keys_for(rows, 7, "u1")
    outliers, once = np.zeros_like(x), x.nbytes + keys.nbytes
    outliers[[1, 2, 4]] = 1e35, 1e-35, -1e35
    keys[[1, 2, 4]] = 6, 3, 6
    x[(keys == 3) | (outliers != 0)] = 0

    def check(data, expected, mask=None):
        sums, counts = backend(gp.group_sum, keys, data, groups, where=backend.put(mask))
        assert_same(sums, expected.astype(dtype))
        assert_same(counts, np.bincount(keys if mask is None else keys[mask], minlength=groups))
        return backend.run.bytes_in / (once + (0 if mask is None else mask.nbytes))

    assert check(x, np.bincount(keys, x, groups)) == 1
    expected = np.bincount(keys, x * (keys != 5), groups)
    expected[3] = outliers[2]
    assert check(x + outliers, expected, keys != 5) == 1
    assert check(0 * x, np.zeros(groups)) == 1


@pytest.mark.parametrize(
    ("key", "dtype"),
    [(5, "i1"), (-2, "i1"), (255, "u1"), (-(2**63), "i8"), (2**32, "i8"), (2**64 - 1, "u8")],
)
def test_a_bad_key_is_named(backend, key, dtype):
    keys = keys_for(40_000, 5, dtype)
    keys[30_000] = key
    x = np.ones(keys.size)
    with gp.config(chunk_bytes=20_000), pytest.raises(ValueError, match=f"key {key} is out"):
        backend(gp.group_sum, keys, x, 5)
    rest = np.arange(keys.size) != 30_000
    assert_groups(backend(gp.group_sum, keys, x, 5, where=backend.put(rest)), keys, x, 5, rest)


def test_no_groups(backend):
    assert backend(gp.group_sum, np.array([-1, -1]), np.ones(2))[0].shape == (0,)
    assert backend(gp.group_sum, [], [], 2)[0].tolist() == [0, 0]
    with pytest.raises(ValueError, match="key 0"):
        backend(gp.group_sum, np.array([0]), np.ones(1), 0)


def test_pandas_categories():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"k": pandas.Categorical(["b", None, "a", "b"]), "v": [1.0, 2, 3, 4]})
    assert gp.group_sum(frame.k.cat.codes, frame.v)[0].tolist() == [3, 5]
    with pytest.raises(TypeError, match=r"\.cat\.codes"):
        gp.group_sum(frame.k, frame.v)


@pytest.mark.gpu
def test_a_few_rows_get_a_small_table():
    gp.trim()
    with gp.config(device_memory_limit=gp.memory_usage().device_in_use + (2 << 20)):
        sums, _ = gp.group_sum(np.arange(5000), np.ones(5000), device="cuda")
    assert_same(sums, np.ones(5000))


def test_bad_arguments():
    for arguments, error, cause in [
        (([0.5], [1]), TypeError, "integers"),
        (([0], [1j]), TypeError, "complex"),
        (([0, 1], [1]), ValueError, "2 keys for 1"),
        (([[0]], [1]), ValueError, "one axis"),
        (([0], [[[1]]]), ValueError, "one or two"),
        (([0], [1], -1), ValueError, "negative"),
        (([0], [1], 2.0), TypeError, "num_groups"),
        (([0], [1], np.array([3])), TypeError, "num_groups"),
        (([10**12], [1]), ValueError, "factorize"),
    ]:
        with pytest.raises(error, match=cause):
            gp.group_sum(*arguments)
    with pytest.raises(ValueError, match=r"where has shape \(3,\), but values has shape \(2,\)"):
        gp.group_sum([0, 1], [1, 2], where=[True] * 3)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "i4", "i8", "u8"])
@pytest.mark.parametrize(("rows", "columns", "groups"), [(700, 9, 2), (90, 83, 7), (60, 8, 1030)])
def test_wide_rows_are_added_by_group(backend, dtype, rows, columns, groups):
    random = np.random.default_rng(0)
    keys = random.choice([-1, 0, 1, groups - 1, max(groups - 1024, 0)], rows)
    tables = [values((rows, columns), dtype)]
    if dtype in FLOATS:
        normal = random.standard_normal((rows, columns))
        tables += [normal, normal * 2.0 ** random.integers(-100, 100, normal.shape)]
        tables += [np.full_like(normal, np.nextafter(2**32, 0, dtype=dtype)), normal.round()]
    wanted = np.unique(keys[keys >= 0])
    for x in tables:
        x = x.astype(dtype)
        for chunk_bytes in None, 4096:
            with gp.config(chunk_bytes=chunk_bytes):
                sums, counts = backend(gp.group_sum, keys, x, groups)
            codes = np.where(keys < 0, -1, np.searchsorted(wanted, keys))
            assert_groups((sums[wanted], counts[wanted]), codes, x, len(wanted))


@pytest.mark.parametrize("sign", [1, -1])
def test_sums_that_carry_into_the_last_word(backend, sign):
    x = np.resize([np.nextafter(2.0**32, 0), 2.0**32 - 1, -(2.0**-40), 2.0**-33], 1001) * sign
    keys = np.arange(len(x)) % 3
    assert_groups(backend(gp.group_sum, keys, x, 3), keys, x, 3)


@pytest.mark.parametrize("dtype", ["?", "i2", "u8", "f2", "f4", "f8"])
def test_a_few_very_wide_rows(backend, dtype):
    x = values((6, 33_000), dtype)
    if dtype in FLOATS:
        x[:, :4] = [np.inf, -0.0, np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal]
        x[1, 4:7] = np.nan, -np.inf, np.finfo(dtype).max
    for keys, groups in ([0] * 6, 1), ([3, 3, -1, 0, 0, 0], 5), ([1, 0, 1, -1, 0, 1], None):
        keys = np.array(keys, "i1")
        by_table = gp.group_sum(keys, x, groups, where=np.ones(6, bool), device="cpu")
        for own in x, np.asfortranarray(x):
            for actual, wanted in zip(
                backend(gp.group_sum, keys, own, groups), by_table, strict=True
            ):
                assert_same(actual, wanted)
    assert backend(gp.group_sum, np.full(6, -1), x)[0].shape == (0, 33_000)
    for key, kind in (2, "i4"), (-2, "i8"), (2**64 - 1, "u8"):
        with pytest.raises(ValueError, match=f"key {key} is out of range"):
            backend(gp.group_sum, np.array([0, 0, key, 1, 1, 1], kind), x, 2)


@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
@pytest.mark.parametrize(("columns", "in_runs"), [(2051, True), (8195, False)])
def test_wide_rows_are_summed_by_group_on_the_cpu(monkeypatch, dtype, columns, in_runs):
    x, keys = values((150, columns), dtype), keys_for(150, 7)
    keys = np.where(keys == 3, -1, keys)
    keys = np.sort(keys)[::-1] if in_runs else keys
    with gp.config(device="cpu", threads=1):
        by_table = gp.group_sum(keys, x, 9, where=np.ones(150, bool))
        monkeypatch.delattr("pygpuprim._ops.group.group_sum.Groups")
        for actual, wanted in zip(gp.group_sum(keys, x, 9), by_table, strict=True):
            assert_same(actual, wanted)


@pytest.mark.parametrize("layout", ["swapped", "unaligned", "fortran"])
@pytest.mark.parametrize("shape", [(20, 33_000), (150, 8195)])
def test_wide_rows_that_each_group_would_read_again_get_a_table(monkeypatch, layout, shape):
    x, keys = values(shape, "f4"), np.arange(shape[0]) % 7
    with gp.config(device="cpu", threads=1):
        wanted = gp.group_sum(keys, x, 7)[0]
        monkeypatch.delattr("pygpuprim._core.reduce")
        assert_same(gp.group_sum(keys, LAYOUTS[layout](x), 7)[0], wanted)


@pytest.mark.parametrize("columns", [2, 7])
def test_many_groups_of_a_few_columns(backend, columns):
    x, keys = values((3000, columns), "i4"), keys_for(3000, 20_000)
    for kept in np.ones(3000, bool), values(3000, "?"):
        sums = np.zeros((20_001, columns), "i8")
        np.add.at(sums, keys[kept], x[kept])
        assert_same(backend(gp.group_sum, keys, x, 20_000, where=backend.put(kept))[0], sums[:-1])
