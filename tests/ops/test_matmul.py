import itertools

import numpy as np
import pytest
from awkward import LAYOUTS, arrays, assert_same, chunk_sizes, layouts, values
from hypothesis import given
from hypothesis import strategies as st

import pygpuprim as gp
from pygpuprim._ops import matmul

DTYPES = ["f4", "f8"]


def assert_product(actual, a, b):
    """Within the bound of a sum of k products in the result's precision."""
    dtype = np.result_type(a, b).newbyteorder("=")
    a, b = a.astype("f8"), b.astype("f8")
    expected, bound = a @ b, np.abs(a) @ np.abs(b) * (len(b) + 1) * np.finfo(dtype).eps
    assert (actual.shape, actual.dtype.newbyteorder("=")) == (expected.shape, dtype)
    assert np.all(np.abs(actual - expected) <= bound)


def whole_numbers(shape, dtype, seed=0):
    return np.round(values(shape, dtype, seed))


lengths = st.one_of(st.integers(0, 5), st.integers(1, 40))


@given(data=st.data(), m=lengths, n=lengths, k=lengths, chunk=chunk_sizes)
def test_any_layout(backend, data, m, n, k, chunk):
    a = data.draw(arrays(DTYPES, data.draw(st.sampled_from([(m, k), (m, k), (k,)]))))
    b = data.draw(arrays(DTYPES, data.draw(st.sampled_from([(k, n), (k, n), (k,)]))))
    out = backend.put(LAYOUTS[data.draw(layouts)](np.full_like(a @ b, np.nan)))
    with gp.config(chunk_bytes=chunk):
        assert_product(backend(gp.matmul, a, b), a, b)
        assert_product(backend(gp.matmul, a, b, out=out), a, b)


@pytest.mark.real_gpu
@pytest.mark.parametrize("dtype", DTYPES)
def test_sizes_around_every_tile_edge(dtype):
    def around(*edges):
        return [edge + step for edge in edges for step in (-1, 0, 1)]

    sides = [1, 2, *around(4, 16, 32, 64, 128)]
    shapes = [(m, n, 37) for m in sides for n in sides]
    shapes += [(side, side, 19) for side in around(2048)]
    shapes += [(m, n, 5) for m in around(256, 1024, 2048) for n in (1, 3)]
    for m, n in (2048, 2052), (130, 70), (200, 16), (200, 3), (70, 1), (1, 1):
        long = around(512) + [5001] * (m < 1000)
        shapes += [(m, n, k) for k in [0, 1, *around(8, 16, 24, 32, 48), *long]]
    a, b = whole_numbers((2052, 5001), dtype), whole_numbers((5001, 2052), dtype, 1)
    lefts, rights = ([gp.to_device(x), gp.to_device(x.T).T] for x in (a, b))
    for m, n, k in shapes:
        expected = a[:m, :k].astype("f8") @ b[:k, :n].astype("f8")
        for left, right in itertools.product(lefts, rights):
            out = gp.to_device(np.full((m, n), np.nan, dtype))
            gp.matmul(left[:m, :k], right[:k, :n], out=out)
            assert np.array_equal(out.to_numpy(), expected), (m, n, k)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(70, 67, 35), (150, 9, 35), (40, 1, 35), (3, 3, 1100)])
def test_nan_and_infinity_stay_in_their_lines(backend, dtype, shape):
    m, n, k = shape
    a, b = whole_numbers((m, k), dtype), whole_numbers((k, n), dtype, 1)
    a[-1, -1], a[1, 0], b[k // 2, n - 1] = np.inf, np.nan, -np.inf if n > 1 else 0
    with np.errstate(invalid="ignore"):
        expected = (a[:, :, None] * b).sum(1)
    np.testing.assert_array_equal(backend(gp.matmul, a, b), expected)


def test_nothing_to_add_gives_zeros(backend):
    assert_same(backend(gp.matmul, np.ones((3, 0)), np.ones((0, 4))), np.zeros((3, 4)))
    assert_same(backend(gp.matmul, np.ones(0, "f4"), np.ones(0, "f4")), np.float32(0))


def test_float32_keeps_all_its_bits(backend):
    a = np.full((256, 256), 4097, "f4")
    assert_same(backend(gp.matmul, a, np.eye(256, dtype="f4")), a)


def test_the_result_repeats(backend):
    x = values((30_000, 20), "f4")
    first = backend(gp.matmul, x.T, x)
    assert_product(first, x.T, x)
    assert_same(backend(gp.matmul, x.T, x), first)


def test_out_may_be_an_input(backend):
    a = whole_numbers((40, 40), "f8")
    held = backend.put(a.copy())
    assert gp.matmul(held, held, out=held, device=backend.device) is held
    assert np.array_equal(backend.get(held), a @ a)


@pytest.mark.gpu
def test_operands_larger_than_the_gpu_may_hold():
    x, w = whole_numbers((60_000, 16), "f8"), whole_numbers((16, 5), "f8")
    gp.trim()
    with gp.config(device_memory_limit=gp.memory_usage().device_in_use + (4 << 20)):
        assert np.array_equal(gp.matmul(x, w, device="cuda"), x @ w)
        assert gp.last_run().chunks > 2
        assert np.array_equal(gp.matmul(w.T, x.T, device="cuda"), w.T @ x.T)
        assert np.array_equal(gp.matmul(x.T, x, device="cuda"), x.T @ x)
        assert np.array_equal(gp.matmul(x.T, gp.to_device(x[:, 0])).to_numpy(), x.T @ x[:, 0])


def test_the_cpu_tidies_a_large_operand_by_panels(monkeypatch):
    monkeypatch.setattr(matmul, "_TIDIED_BYTES", 300)
    for m, n, k in itertools.permutations([3, 20, 90]):
        a, b = whole_numbers((m, k), ">f8"), whole_numbers((k, 2 * n), "f4")[:, ::2]
        out = np.zeros((m, n))[::-1]
        assert np.array_equal(gp.matmul(a, b, out=out, device="cpu"), a @ b)


def test_a_long_product_on_the_cpu_reports_progress_and_can_be_stopped(monkeypatch):
    monkeypatch.setattr(matmul, "_PANEL_MULTIPLIES", 500)
    for m, n, k in itertools.permutations([3, 20, 90]):
        a, b, calls = whole_numbers((m, k), "f8"), whole_numbers((k, n), "f8"), []
        with gp.config(threads=1, device="cpu"):
            product = gp.matmul(a, b, progress=lambda *bytes, calls=calls: calls.append(bytes))
            with pytest.raises(ZeroDivisionError):
                gp.matmul(a, b, progress=lambda done, total: 0 < done < total and 1 / 0)
        assert np.array_equal(product, a @ b)
        assert calls == sorted(set(calls))
        assert len(calls) > 10
        assert calls[-1] == (a.nbytes + b.nbytes,) * 2


def test_overlapping_rows_are_not_left_for_numpy_to_copy():
    windows = np.lib.stride_tricks.sliding_window_view(np.ones(100), 10)
    for step, suits in (1, False), (2, False), (9, False), (10, True), (11, True):
        assert matmul._suits_blas(windows[::step], windows.dtype) == suits
        assert matmul._suits_blas(windows[::step].T, windows.dtype) == suits


def test_a_small_product_overflows_quietly_and_is_recorded():
    x = np.full((3, 3), 1e30, "f4")
    with np.errstate(all="raise"):
        assert np.isinf(gp.matmul(x, x.T)).all()
        assert np.geterr()["over"] == "raise"
    assert gp.last_run()[2:5] == (72, 36, 1)
    assert gp.last_run().reason.startswith("estimated under")


def test_bad_arguments():
    x = np.ones((2, 3))
    for a, b, error, cause in [
        (x, x, ValueError, "3 is not 2"),
        (x[None], x.T, ValueError, "batches"),
        (2.0, x, ValueError, "scalars"),
        (x, x.T.astype(int), TypeError, "b has dtype int64"),
        (x.astype("f2"), x.T, TypeError, "float16"),
        (np.ones((2**40, 0)), np.ones((0, 2**40)), ValueError, "too big"),
    ]:
        with pytest.raises(error, match=cause):
            gp.matmul(a, b)
    with pytest.raises(ValueError, match="shape"):
        gp.matmul(x, x.T, out=x)
