import pickle
from dataclasses import replace

import numpy as np
import pytest
from awkward import assert_same, values
from grouped import OPS, assert_same_bytes
from hypothesis import given, settings
from hypothesis import strategies as st

import pygpuprim as gp
from pygpuprim._ops.group import partial

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
_group_tasks = pytest.importorskip("pygpuprim.dask._group_tasks")

few = settings(max_examples=30)


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def cut(data, x):
    chunks = [data.draw(st.integers(n // 12 + 1, n + 1)) for n in x.shape]
    return da.from_array(x, chunks, asarray=False)


def with_some_nulls(x):
    """Only in the first rows, so that some blocks have none."""
    mask = values(x.shape, "?")
    mask[len(x) // 3 :] = False
    return np.ma.array(x, mask=mask)


@few
@given(st.data(), st.integers(0, 200), st.sampled_from([(), (), (3,)]), st.booleans())
def test_any_partition_gives_the_same_bytes(device, data, rows, row_shape, skipnan):
    shape = rows, *row_shape
    x = values(shape, "f8") * 2.0 ** (np.arange(rows) * 5 - 500).reshape(-1, *[1] * len(row_shape))
    x[::17] = np.nan
    n = with_some_nulls(values(rows, "i4"))
    keys = {
        "id": with_some_nulls(values(rows, "u1") % 5 * 0.5),
        "word": np.array(["b", "aa", "c"])[np.arange(rows) // 70],
        "day": (values(rows, "u1", 1) % 2).astype("M8[D]"),
    }
    by = {name: keys[name] for name in data.draw(st.sets(st.sampled_from(list(keys))).map(sorted))}
    where = data.draw(st.sampled_from([None, values(rows, "u1", 2) > 30]))
    ops = [op for op in OPS if not (op.startswith("arg") and (skipnan or rows < 9))]

    def columns(x, n):
        return {op: (x, op) for op in ops} | {"n": (n, "mean"), "m": (n, "median"), "size": "size"}

    options = {"skipnan": skipnan, "ddof": 1, "device": device}
    lazy = gp.dask.aggregate(
        columns(cut(data, x), cut(data, n)),
        {name: cut(data, key) for name, key in by.items()},
        where=None if where is None else cut(data, where),
        **options,
    )
    assert_same_bytes(lazy.compute(), gp.aggregate(columns(x, n), by, where=where, **options))


@pytest.mark.parametrize(
    "kind", ["str", "object", "category", "unknown categories", "held by pandas"]
)
def test_frames_whose_lengths_are_unknown(kind):
    pd, dd = pytest.importorskip("pandas"), pytest.importorskip("dask.dataframe")
    words = ["z", "z", None, "b", "z", "a", "b", "b", "c"]
    table = pd.DataFrame({"word": words, "x": pd.array([*range(8), None], "Int64"), "y": 1.5})
    if kind in ("category", "held by pandas"):
        table["word"] = pd.Categorical(words, ["z", "c", "b", "a"])
    frame = table if kind == "held by pandas" else dd.from_pandas(table, 3)
    if kind == "object":
        frame["word"] = frame.word.astype(object)
    if kind == "unknown categories":
        frame["word"] = frame.word.astype("category")

    def report(api, own):
        columns = {"s": (own.x, "sum"), "m": (own.x, "median"), "at": (own.y, "argmax")}
        return api.aggregate(columns | {"n": (own.word, "count")}, own.word, where=own.y > 0)

    assert_same_bytes(report(gp.dask, frame).compute(), report(gp, table))
    if kind != "unknown categories":  # which Dask joins in the order that they arrive
        assert_same_bytes(report(gp, frame), report(gp, table))


@few
@given(st.data(), st.sampled_from([3, [-2, 0, 9]]), st.booleans())
def test_a_weighted_histogram(data, bins, density):
    x, weights = values((40, 3), "f4"), values((40, 3), "f8", 1) * 2.0 ** np.arange(0, 120, 40)
    weights = data.draw(st.sampled_from([None, weights, with_some_nulls(weights)]))
    lazy = gp.dask.histogram(
        cut(data, x), bins, weights=None if weights is None else cut(data, weights), density=density
    )
    expected = gp.histogram(x, bins, weights=weights, density=density)
    for own, wanted in zip(dask.compute(*lazy), expected, strict=True):
        assert_same(own, wanted)


def test_a_large_table_is_saved_without_its_padding(device):
    keys = np.arange(1_300_000)
    lazy = gp.dask.aggregate(
        {"s": (keys * 0.5, "sum"), "m": (keys, "max"), "n": "size"}, keys, device=device
    )
    for own, wanted in zip(lazy.compute().values(), [keys, keys * 0.5, keys, keys**0], strict=True):
        assert_same(own, wanted)


def test_bad_arguments_are_refused_before_anything_is_computed():
    x = da.ones(4, chunks=2)
    for call, error, cause in [
        (lambda: gp.dask.aggregate({"a": (x[:3], "sum")}, x), ValueError, "has 3 rows"),
        (lambda: gp.dask.aggregate({"a": (x, "total")}, x), ValueError, "one of count"),
        (lambda: gp.dask.aggregate({"key": "size"}, x), ValueError, "used twice"),
        (lambda: gp.dask.aggregate({"a": (x * 1j, "sum")}, x), TypeError, "complex"),
        (lambda: gp.dask.aggregate({"a": "size"}, x, where=x), TypeError, "where has dtype"),
        (lambda: gp.dask.histogram(x, weights=x[:1]), ValueError, "weights has shape"),
    ]:
        with pytest.raises(error, match=cause):
            call()


def test_a_partial_table_pickles_and_is_checked():
    keys, x = np.array([0, 1]), np.array([1e300, 1e-300])
    own = pickle.loads(pickle.dumps(_group_tasks.group_sum_of_block(keys, x, 2, None, "cpu")))
    assert_same(partial.merged(own, own).records[:, 0], np.array([2, 2]))
    for damaged in replace(own, windows=own.windows * 9), replace(own, records=own.records[:, 1:]):
        with pytest.raises(ValueError, match="damaged"):
            partial.merged(own, damaged)
    restore, (version, *fields) = own.__reduce__()
    with pytest.raises(ValueError, match="upgrade"):
        restore(version + 1, *fields)
