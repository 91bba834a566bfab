"""Each primitive gives for an expression what it gives for the expression's value."""

import tracemalloc

import numpy as np
import pytest
from awkward import assert_same, axes_of, chunk_sizes, exact_sum, rounded, shapes, table, values
from hypothesis import given
from hypothesis import strategies as st
from oracles import assert_as_promised
from trees import expressions

import pygpuprim as gp

pytestmark = [
    pytest.mark.skipif(np.__version__ < "2.1", reason="the trees are built by NumPy 2"),
    pytest.mark.filterwarnings("ignore:Mean of empty", "ignore:Degrees of freedom"),
]
OPS = ["sum", "sum", "mean", "count_nonzero", "any", "all", "max", "argmin"]


@st.composite
def filters(draw, backend, shape):
    """A `where=`, and one with no expression that selects the same."""
    kind = draw(st.sampled_from(["none", "predicate", "mask", "expression", "expression"]))
    if kind in ("none", "predicate"):
        return (None, None) if kind == "none" else (gp.gt(0), gp.gt(0))
    own = tuple(draw(st.sampled_from([1, n, n])) for n in shape)
    expression, value = draw(expressions(backend.put, own))
    mask = np.asarray(value > 0)
    return expression > 0 if kind == "expression" else backend.put(mask), mask


@given(data=st.data(), op=st.sampled_from(OPS), chunk=chunk_sizes, keepdims=st.booleans())
def test_reductions(backend, data, op, chunk, keepdims):
    expression, x = data.draw(expressions(backend.put))
    where, plain = data.draw(filters(backend, x.shape))
    axis = data.draw(st.none() | axes_of(x, op != "argmin"))
    function = getattr(gp, op)
    try:
        expected = function(x, axis, where=plain, keepdims=keepdims, device="cpu")
    except ValueError:
        with pytest.raises(ValueError, match="empty"):
            backend(function, expression, axis, where=where, keepdims=keepdims)
        return
    with gp.config(chunk_bytes=chunk):
        actual = backend(function, expression, axis, where=where, keepdims=keepdims)
    assert_same(np.asarray(actual), np.asarray(expected))


@given(data=st.data(), chunk=chunk_sizes)
def test_copies_and_running_sums(backend, data, chunk):
    expression, x = data.draw(expressions(backend.put))
    flags, value = data.draw(expressions(backend.put, x.shape[: data.draw(st.integers(0, x.ndim))]))
    axis = data.draw(axes_of(x, False))
    with gp.config(chunk_bytes=chunk):
        assert_same(backend(gp.transpose, expression), x.T.copy())
        for own in expression, x:
            assert_same(backend(gp.copy_if, own, flags > 0), x[value > 0])
        assert_same(backend(gp.copy_if, expression, gp.gt(0)), x[x > 0])
        assert_same(backend(gp.cumsum, expression > 0, axis), np.cumsum(x > 0, axis))
        assert_same(backend(gp.saxpy, 2, expression, x), gp.saxpy(2, x, x, device="cpu"))


@given(data=st.data(), chunk=chunk_sizes, shape=shapes.filter(lambda own: len(own) in (1, 2)))
def test_aggregates(backend, data, chunk, shape):
    expression, x = data.draw(expressions(backend.put, shape))
    keys, plain_keys = (own > 0 for own in data.draw(expressions(backend.put, shape[:1])))
    where, plain = data.draw(filters(backend, shape))
    edges = [-9, -1, 0, 1, 2, 99]
    with gp.config(chunk_bytes=chunk):
        stats = backend(gp.stats, expression, 0, where=where)
        counts = backend(gp.histogram, expression, edges, where=where)[0]
        sums = backend(gp.group_sum, keys * 2 - 1, expression, where=where)
    assert_same(stats.sum, gp.sum(x, 0, where=plain, device="cpu"))
    assert_same(counts, gp.histogram(x, edges, where=plain, device="cpu")[0])
    expected = gp.group_sum(plain_keys * 2 - 1, x, where=plain, device="cpu")
    for own, wanted in zip(sums, expected, strict=True):
        assert_same(own, wanted)


def test_the_rest(backend):
    x, weights = table(300), table(50, 1).astype("f4")
    shifted = gp.lazy(backend.put(x)) - x[0]
    for op in "var", "std", "prod":
        assert_as_promised(op, backend(getattr(gp, op), shifted, 1), getattr(gp, op)(x - x[0], 1))
    for own, wanted in zip(backend(gp.histogram, shifted), np.histogram(x - x[0]), strict=True):
        assert_same(own, wanted)
    for chunk in None, 9000:
        with gp.config(chunk_bytes=chunk):
            assert_same(
                backend(gp.matmul, shifted, gp.lazy(weights) + 1), (x - x[0]) @ (weights + 1)
            )
            assert_same(backend(gp.matmul, shifted.T, shifted), (x - x[0]).T @ (x - x[0]))
            assert backend(gp.matmul, shifted[1], shifted[2]) == (x[1] - x[0]) @ (x[2] - x[0])


def test_group_sum_of_a_long_expression(backend):
    x = np.asfortranarray(values((70_001, 2), "f8"))
    keys = np.arange(len(x)) % 30_000
    sums, _ = backend(gp.group_sum, gp.lazy(keys)[::-1] + 0, gp.lazy(backend.put(x)) * x[0])
    assert_same(sums, gp.group_sum(keys[::-1], x * x[0], device="cpu")[0])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_sum_that_needs_the_exact_pass(backend, dtype):
    large = values(9001, dtype) * 2.0 ** (np.arange(9001) % (np.finfo(dtype).maxexp - 9))
    x = np.concatenate([large, [2**-140, 9], -large]).astype(dtype)
    own = gp.lazy(backend.put(x))
    expected = rounded(exact_sum(3 * x[x != 9]), dtype)
    assert 0 < expected < 1e-40
    assert_same(backend(gp.sum, 3 * own, where=own != 9), expected)
    assert backend.run.bytes_in == 2 * x.nbytes
    assert backend(gp.sum, 3 * own, where=own != 9, keepdims=True) == expected


@pytest.mark.parametrize("dtype", ["?", "i2", "u8", "f4", "f8"])
def test_sums_under_masks_of_every_density(backend, dtype):
    x = values((20_003, 3), dtype)
    draws = np.random.default_rng(0).random(x.shape)
    for share in 0, 0.001, 0.05, 0.07, 0.5, 1, np.linspace(-0.05, 0.2, len(x))[:, None]:
        mask = draws < share
        e, where = gp.lazy(backend.put(x)) * x[0], backend.put(mask)
        for function in gp.sum, gp.mean, gp.count_nonzero, gp.all:
            expected = function(x * x[0], where=mask, device="cpu")
            assert_same(backend(function, e, where=where), expected)


def test_an_array_is_read_once_however_often_it_occurs(backend):
    x, row = table(999), table(1)[0]
    own = backend.put(x)
    e = gp.lazy(own)
    for call in [
        lambda: backend(gp.sum, (e - row) * (e + row), where=e > row),
        lambda: backend(gp.sum, own, 0, where=e > row),
        lambda: backend(gp.copy_if, own, e > row),
        lambda: backend(gp.histogram, e * e, 5, (0, 9), where=gp.lazy(own[:]) < row),
        lambda: backend(gp.evaluate, np.where(e > row, e, -e)),
    ]:
        call()
        assert backend.run.bytes_in == x.nbytes + row.nbytes


def test_nothing_the_size_of_the_data_is_made(device, tmp_path):
    x = np.memmap(tmp_path / "x", "f4", "w+", shape=(40_000, 100))
    x[:] = np.arange(100)
    out = np.memmap(tmp_path / "out", "f4", "w+", shape=x.shape)
    e = (gp.lazy(x) - x[0] + 1) / np.full((len(x), 1), 2, "f4")
    gp.trim()
    tracemalloc.start()
    with gp.config(device_memory_limit=gp.memory_usage().device_in_use + x.nbytes // 8):
        assert gp.evaluate(e, out=out, device=device) is out
        assert gp.sum(e, device=device) == gp.sum(e, 0, device=device).sum() == x.size / 2
        assert gp.evaluate(e + 1, out=x, device=device) is x
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes // 8
    assert (out == 0.5).all() and (x == 1.5).all()


@pytest.mark.gpu
@pytest.mark.parametrize("rows", [5, 300])
def test_a_row_too_long_to_upload_crosses_once_for_many_rows(monkeypatch, rows):
    x, row = values((rows, 3001), "i4"), values(3001, "i8")
    e = gp.lazy(x) - row
    monkeypatch.setattr("pygpuprim._expr.binding._LARGEST_UPLOAD", 0)
    for function, axis in (gp.evaluate, ()), (gp.sum, ()), (gp.max, (0,)), (gp.argmin, (1,)):
        expected = function(x - row, *axis, device="cpu")
        with gp.config(chunk_bytes=16_000):
            assert_same(function(e, *axis, device="cuda"), expected)
        assert gp.last_run().bytes_in == x.nbytes + row.nbytes * -(-rows // 128)


def test_an_exponent_is_checked_without_the_other_arrays(monkeypatch):
    x, k = np.ones((9, 4)), np.arange(4, dtype="i1")
    checked = []
    monkeypatch.setattr("pygpuprim._expr.binding.reduced", lambda *own: checked.append(own[1]) or 0)
    assert gp.sum(x * 2 ** (gp.lazy(k) + 1)) == 270
    ((_, _, arrays, shape),) = checked
    assert shape == (4,) and all(np.shares_memory(array, k) for array in arrays)


def test_an_outer_product_is_never_expanded(device):
    a, b = np.arange(3000), np.arange(2000)
    assert gp.sum(gp.lazy(a)[:, None] * b, device=device) == a.sum() * b.sum()
    assert gp.last_run().bytes_in == a.nbytes + b.nbytes


def test_numpys_reductions_and_the_methods_call_ours():
    e = gp.lazy([[1e100, 1.0, -1e100]]) * 2
    assert np.sum(e) == e.sum() == np.sum(e, None, None, None) == 2
    assert np.mean(e, 1, keepdims=True).tolist() == [[2 / 3]]
    assert np.sum(e, axis=0, where=e < 9).tolist() == [0, 2, -2e100]
    assert (np.argmin(e), np.amax(e), e.any(), np.count_nonzero(e)) == (2, 2e100, True, 3)
    assert np.var(e[:, 1:2], ddof=0) == 0
    assert np.cumsum(e > 0).tolist() == [1, 2, 2]
    assert (e @ np.ones((3, 0))).shape == (1, 0)
    assert (np.shape(e), np.ndim(e), np.size(e), np.transpose(e).shape) == ((1, 3), 2, 3, (3, 1))


def test_to_numpy_and_the_cpu_as_a_device():
    x = np.arange(3)
    assert gp.to_numpy(x) is gp.to_device(x, "cpu") is x
    assert_same(gp.to_numpy(np.float32(2)), np.array(2, "f4"))
    assert_same(gp.to_device(gp.lazy(x) + 1, "cpu"), x + 1)


@pytest.mark.gpu
def test_expressions_between_the_host_and_the_gpu():
    x, y = table(200), table(200, 1)
    on_gpu = gp.to_device(x)
    mixed = gp.lazy(y) - on_gpu
    assert isinstance(mixed, gp.Expr) and isinstance(on_gpu + gp.lazy(y), gp.Expr)
    with gp.config(chunk_bytes=5000):
        assert_same(gp.evaluate(mixed).to_numpy(), y - x)
        assert_same(gp.to_numpy(mixed), y - x)
        assert_same(gp.to_device(mixed).to_numpy(), y - x)
        assert_same(gp.to_device(gp.lazy(y) * 2).to_numpy(), y * 2)
        assert gp.sum(y, where=gp.lazy(on_gpu) > 0) == y[x > 0].sum()
        assert_same(on_gpu.copy_from(mixed[::-1]).to_numpy(), (y - x)[::-1])
    with pytest.raises(TypeError, match="to_numpy"):
        np.asarray(mixed)
    with pytest.raises(ValueError, match="an operand is on cuda:0"):
        gp.sum(mixed, device="cpu")


@pytest.mark.gpu
def test_a_row_from_the_host_leaves_the_call_queued(delay):
    x, row = gp.to_device(np.ones((99, 4))), np.arange(4.0)
    gp.evaluate(gp.lazy(x) - row)  # loading a kernel may wait for the GPU
    with gp.Stream() as stream:
        delay(stream)
        centred = gp.evaluate(gp.lazy(x) - row)
        row[:] = 9
        assert not stream.query()
    assert centred.to_numpy()[-1].tolist() == [1, 0, -1, -2]
