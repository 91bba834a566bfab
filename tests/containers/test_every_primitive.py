"""Every primitive gives for a container what it gives for a clean copy with a mask."""

import warnings

import grouped
import numpy as np
import pytest
from awkward import FLOATS, INTEGERS, assert_same, axes_of, selections
from containers import containers, library, some
from hypothesis import given
from hypothesis import strategies as st

import pygpuprim as gp
from pygpuprim._ops.reduce import OPS as REDUCE_OPS

CATEGORICAL = "dictionary", "categorical"  # which group in the order of their categories
chunk_sizes = st.sampled_from([None, 16, 200])  # a file's batches are 16 of these
OPS = [*REDUCE_OPS, "var", "nansum", "nanmax"]


def _few_keys(shape, dtype, seed):
    return np.asarray(np.random.default_rng(seed).integers(0, 7, shape)).astype(dtype)


def outcome(call, *args, **options):
    """The result, or the kind of error; and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = call(*args, **options)
        except ValueError as error:
            result = type(error)
    return result, {str(own.message) for own in caught if own.filename == __file__}


def assert_alike(actual, expected, is_exact=True):
    if isinstance(expected, type):
        assert actual is expected
    elif is_exact:
        assert_same(actual, expected)
    else:
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(actual, expected, rtol=20 * np.finfo(actual.dtype).eps)


@given(containers(), st.sampled_from(OPS), st.booleans(), chunk_sizes, st.data())
def test_reductions(backend, held, op, keepdims, chunk_bytes, data):
    x, reduce = held.items, getattr(gp, op)
    axis = data.draw(axes_of(x, tuples=not op.startswith("arg")))
    where, mask = data.draw(selections(x))
    options = {"axis": axis, "keepdims": keepdims}
    expected, warned = outcome(reduce, x, where=held.valid & mask, device="cpu", **options)
    with gp.config(chunk_bytes=chunk_bytes):
        options |= {"where": backend.put(where), "device": backend.device}
        actual, own = outcome(reduce, held.container, **options)
    is_exact = op not in ("var", "prod") or getattr(expected, "dtype", x.dtype).kind != "f"
    assert_alike(backend.get(actual), expected, is_exact)
    assert own == warned or backend.name == "resident"


@some
@given(containers(), chunk_sizes, st.data())
def test_stats_and_histograms(backend, held, chunk_bytes, data):
    x, axis = held.items, data.draw(axes_of(held.items))
    where, mask = data.draw(selections(x))
    expected = gp.stats(x, axis, where=held.valid & mask, device="cpu")
    with gp.config(chunk_bytes=chunk_bytes):
        actual = backend(gp.stats, held.container, axis, where=backend.put(where))
        counts = outcome(backend, gp.histogram, held.container, 5, where=backend.put(where))[0]
    for name in "count", "sum", "mean", "min", "max":
        assert_alike(outcome(getattr, actual, name)[0], outcome(getattr, expected, name)[0])
    assert_alike(actual.var(), expected.var(), False)
    wanted = outcome(gp.histogram, x[held.valid & mask], 5, device="cpu")[0]
    for own, other in (
        [(counts, wanted)] if wanted is ValueError else zip(counts, wanted, strict=True)
    ):
        assert_alike(own, other)


@some
@given(
    st.integers(0, 300),
    st.sampled_from([(), (3,)]),
    st.sampled_from([None, 7]),
    chunk_sizes,
    st.data(),
)
def test_grouped_sums(backend, rows, row_shape, groups, chunk_bytes, data):
    keys = data.draw(containers(INTEGERS, (rows,), make=_few_keys))
    held = data.draw(containers(shape=(rows, *row_shape)))
    codes = np.where(keys.valid, keys.items.astype(int), -1)
    expected = gp.group_sum(codes, held.items, groups, where=held.valid, device="cpu")
    with gp.config(chunk_bytes=chunk_bytes):
        actual = backend(gp.group_sum, keys.container, held.container, groups)
    for own, other in zip(actual, expected, strict=True):
        assert_same(own, other)


@some
@given(st.integers(0, 200), st.sampled_from([(), (3,)]), chunk_sizes, st.data())
def test_aggregate(backend, rows, row_shape, chunk_bytes, data):
    keys = data.draw(containers(shape=(rows,), make=_few_keys))
    held, other = (data.draw(containers(shape=(rows, *own))) for own in (row_shape, (2,)))
    ops = data.draw(st.lists(st.sampled_from(grouped.OPS), min_size=1, max_size=3, unique=True))

    def columns(x, y):
        return {op: (x, op) for op in ops} | {"other": (y, "mean"), "size": "size"}

    clean = (np.ma.array(own.items, mask=~own.valid) for own in (held, other))
    expected = outcome(grouped.expected, columns(*clean), {"key": keys.items}, keys.valid)[0]
    with gp.config(chunk_bytes=chunk_bytes):
        actual = outcome(
            backend, gp.aggregate, columns(held.container, other.container), keys.container
        )[0]
    if expected is ValueError:
        assert actual is ValueError
    else:
        order = np.argsort(actual["key"]) if keys.kind in CATEGORICAL else ...
        grouped.assert_as_promised({name: own[order] for name, own in actual.items()}, expected)


@some
@given(containers(make=_few_keys), chunk_sizes, st.data())
def test_unique_and_weights(backend, held, chunk_bytes, data):
    weights = data.draw(containers(["f4", "i8"], held.items.shape))
    both = held.valid & weights.valid
    with gp.config(chunk_bytes=chunk_bytes):
        found, counts = backend(gp.unique, held.container, return_counts=True)
        sums = backend(gp.histogram, held.container, 3, weights=weights.container)[0]
        if held.valid.all():
            inverse = backend(gp.unique, held.container, return_inverse=True)[1]
            assert_same(found[inverse], held.items[()])
        else:
            with pytest.raises(TypeError, match="fill_null"):
                backend(gp.unique, held.container, return_inverse=True)
    order = np.argsort(found) if held.kind in CATEGORICAL else ...
    np.testing.assert_equal(
        (found[order], counts[order]), np.unique(held.items[held.valid], return_counts=True)
    )
    expected = gp.histogram(held.items[both], 3, weights=weights.items[both], device="cpu")[0]
    assert_same(sums, expected)


def moving_calls(backend, x, data):
    other, axis = backend.put(np.ones(x.shape, "f4")), data.draw(axes_of(x, tuples=False))
    return {
        "evaluate": (lambda a, **options: gp.evaluate(gp.lazy(a), **options), x),
        "transpose": (gp.transpose, x.T),
        "cumsum": (
            lambda a, **options: gp.cumsum(a, axis, **options),
            gp.cumsum(x, axis, device="cpu"),
        ),
        "saxpy": (
            lambda a, **options: gp.saxpy(2, a, other, **options),
            gp.saxpy(2, x, backend.get(other), device="cpu"),
        ),
    }


@given(containers(null_shares=(0, 0, 0.1)), chunk_sizes, st.data())
def test_what_moves_items_refuses_just_the_nulls(backend, held, chunk_bytes, data):
    calls = moving_calls(backend, held.items, data)
    call, expected = calls[data.draw(st.sampled_from(list(calls)))]
    with gp.config(chunk_bytes=chunk_bytes):
        if held.valid.all():
            assert_same(backend(call, held.container), expected)
        else:
            with pytest.raises(TypeError, match="fill_null"):
                backend(call, held.container)
            filled = gp.lazy(held.container).fill_null(held.items.dtype.type(0))
            assert_same(backend(call, filled), expected)


@some
@given(containers(), chunk_sizes, st.data())
def test_copy_if(backend, held, chunk_bytes, data):
    x, leading = held.items, data.draw(st.integers(1, held.items.ndim))
    cond = data.draw(containers(["?"], x.shape[:leading]))
    with gp.config(chunk_bytes=chunk_bytes):
        assert_same(backend(gp.copy_if, held.container, ~gp.gt(0)), x[held.valid & ~(x > 0)])
        assert_same(backend((~gp.gt(0)), held.container), held.valid & ~(x > 0))
        if held.valid[cond.items].all():
            assert_same(backend(gp.copy_if, held.container, cond.container), x[cond.items])
        else:
            with pytest.raises(TypeError, match="fill_null"):
                backend(gp.copy_if, held.container, cond.container)
        whole_rows = held.valid.all(tuple(range(leading, x.ndim)))
        assert_same(backend(gp.copy_if, held.container, whole_rows), x[whole_rows])


@pytest.mark.filterwarnings("ignore:.*their labels differ")
@some
@given(st.integers(0, 30), st.integers(1, 9), st.integers(1, 9), chunk_sizes, st.data())
def test_matmul(backend, m, k, n, chunk_bytes, data):
    a, b = (
        data.draw(containers(FLOATS[1:], shape, null_shares=(0, 0, 0, 0.1)))
        for shape in ((m, k), data.draw(st.sampled_from([(k, n), (k,)])))
    )
    with gp.config(chunk_bytes=chunk_bytes):
        if m == 0 or (a.valid.all() and b.valid.all()):
            assert_same(backend(gp.matmul, a.container, b.container) + 0, a.items @ b.items + 0)
        else:
            with pytest.raises(TypeError, match="fill_null"):
                backend(gp.matmul, a.container, b.container)
        if a.valid.all():
            own = gp.lazy(a.container)
            assert_same(backend(gp.matmul, own.T, own) + 0, a.items.T @ a.items + 0)


@some
@given(containers(null_shares=(0, 0, 0.1)), chunk_sizes)
def test_transfers(device, held, chunk_bytes):
    with gp.config(chunk_bytes=chunk_bytes):
        if held.valid.all():
            assert_same(gp.to_numpy(gp.to_device(held.container, device)), held.items)
        else:
            with pytest.raises(TypeError, match="fill_null"):
                gp.to_device(held.container, device)


@given(containers(), chunk_sizes, st.data())
def test_any_view(device, held, chunk_bytes, data):
    e, x, valid = gp.lazy(held.container), held.items, held.valid
    for _ in range(2):
        key = tuple(
            data.draw(st.slices(n) | st.integers(-n, n - 1) if n else st.slices(n)) for n in x.shape
        )
        key = (*key, ...) if data.draw(st.booleans()) else (None, *key)
        e, x, valid = e[key].T, x[key].T, valid[key].T
    with gp.config(chunk_bytes=chunk_bytes, device=device):
        assert_same(gp.evaluate(e.fill_null(x.dtype.type(0))), x)
        assert_same(gp.evaluate(e.is_null()), np.asarray(~valid))
        assert_same(gp.sum(e), gp.sum(x))
        if valid.all():
            assert_same(gp.transpose(e), x.T)


def _owners_answer(held, op):
    own = held.container
    if held.kind == "arrow":
        return getattr(library("pyarrow.compute"), op)(own).as_py()
    if held.kind in ("h5py", "zarr", "netcdf", "dask"):
        own = own.compute() if held.kind == "dask" else own[...]
    if held.kind.startswith("pandas"):
        own = library("pandas").Series(own)
    answer = getattr(own, op)()
    return answer.compute() if hasattr(answer, "compute") else answer


@given(
    containers(
        ["i2", "i4", "u4", "f8"],
        (300,),
        [
            "masked",
            "arrow",
            "polars",
            "pandas masked",
            "pandas arrow",
            "h5py",
            "zarr",
            "netcdf",
            "dask",
            "xarray",
        ],
        make=lambda shape, dtype, seed: (
            np.random.default_rng(seed).integers(0, 99, shape).astype(dtype)
        ),
        null_shares=(0, 0.1, 0.9),
    ),
    st.sampled_from(["sum", "mean", "min", "max"]),
)
def test_the_library_that_owns_the_data_agrees(backend, held, op):
    expected = float(_owners_answer(held, op))
    assert backend(getattr(gp, op), held.container) == pytest.approx(expected, 1e-14)
