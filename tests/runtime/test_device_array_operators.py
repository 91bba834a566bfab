"""A DeviceArray with NumPy's operators and functions."""

import operator

import numpy as np
import pytest
from awkward import assert_same, table, values
from trees import OPERATORS

import pygpuprim as gp

pytestmark = pytest.mark.gpu
X = table(6)


def assert_on_gpu(actual, expected):
    assert isinstance(actual, gp.DeviceArray)
    assert_same(actual.to_numpy(), np.asarray(expected))


@pytest.mark.parametrize("function", [*OPERATORS, operator.pow])
def test_operators(function):
    x, y = values((5, 8), "u2"), values((5, 8), "u1") % 9 + 1
    a, b = gp.to_device(x), gp.to_device(y)
    for ours, numpys in (
        ((a, b), (x, y)),
        ((a, y[0]), (x, y[0])),
        ((x, b), (x, y)),
        ((a, a), (x, x)),
    ):
        assert_on_gpu(function(*ours), function(*numpys))
    assert_on_gpu(function(a.T, b.T), function(x.T, y.T))
    assert_on_gpu(function(a, 2), function(x, 2))
    assert_on_gpu(function(np.uint16(3), b), function(np.uint16(3), y))
    assert gp.last_run().device == "cuda:0"
    in_place = getattr(operator, f"i{function.__name__.strip('_')}", None)
    if in_place is operator.itruediv:
        with pytest.raises(TypeError, match="out has uint16"):
            a /= b
    elif in_place:
        view = a[1:]
        assert in_place(view, a[:-1]) is view
        in_place(x[1:], x[:-1])
        assert_on_gpu(a, x)


def test_functions_and_methods():
    a = gp.to_device(X)
    for function in [
        lambda x: -abs(+x),
        lambda x: ~(x > 0),
        lambda x: np.sqrt(np.maximum(x, 0)),
        lambda x: np.where(x > 0, x, X[0]),
        lambda x: np.clip(x, -5, 5),
        lambda x: np.isin(np.nan_to_num(x), [1, 2]),
        lambda x: np.add(x, 1, dtype="f4"),
        lambda x: x.astype("i2").view("u1")[:, ::2],
        lambda x: x.view("i8").T.ravel(),
        lambda x: x @ X.T + np.dot(X, x.T),
        lambda x: x.sum(0) + np.max(x, axis=0) + x.argmin(0) + np.count_nonzero(x, 0),
        lambda x: x.cumsum(1) + x.min(1, keepdims=True),
        lambda x: np.reshape(np.copy(np.transpose(x)), (-1, 2)),
        lambda x: np.flip(x),
        lambda x: x[x > 0],
        lambda x: x[X[:, 0] > 0],
        lambda x: x[x[:, 0] > 0, :],
        lambda x: np.dot(np.ravel(np.reshape(np.copy(x, order="C"), 300, order="C"), "C"), 2),
        lambda x: np.isin(x, x[0, :9]),
        lambda x: np.sum(x, 0, keepdims=np._NoValue) + np.nanmax(x, 0),
        lambda x: x[0, 0] * 2,
    ]:
        assert_on_gpu(function(a), function(X))
    assert_on_gpu(a[gp.gt(0)], X[X > 0])
    assert (a.sum(), np.mean(a), np.shape(a), np.size(a)) == (X.sum(), X.mean(), X.shape, X.size)
    assert np.array_equal(np.histogram(a, 4)[0].to_numpy(), np.histogram(X, 4)[0])
    holed = a / (a > 0) * 0
    assert (
        np.array_equal(a, X) and np.array_equiv(a[:1], a[0]) and np.array_equal(holed, holed, True)
    )
    assert not (
        np.array_equal(a[:1], a[0]) or np.array_equiv(a, a.T) or np.array_equal(holed, holed)
    )
    assert np.histogram(a, 2, density=False)[0].sum() == X.size
    assert a.astype("f8", copy=False) is a is not a.astype("f8")
    assert {a: 1}[a] == 1 and (a == None) is False  # noqa: E711
    host = X.copy()
    host += a
    assert_same(host, 2 * X)


def test_ravel_and_view_share_memory():
    a = gp.to_device(np.zeros((2, 2), "u2"))
    a.ravel()[0] = 1
    a.view("u1")[1, 1] = 1
    assert_on_gpu(a, np.array([[1, 0], [256, 0]], "u2"))


def test_assignment():
    x, a = X.copy(), gp.to_device(X)
    for own in x, a:
        own[0] = 7
        own[1:, ::2] = np.arange(25, dtype="i1")
        own[:, 1] = own[::-1, 3]
        own[2] = np.full((1, 50), 0.5)
        own[3:] += own[:3]
        own[4, 4] = np.float32(0.1)
        own[own < -200] = np.nan
        own[own > 300] = [7.0]
        own[X[:, 0] > 0] = X[5]
        own[5] = gp.lazy(own[5]) * 2
        own[...] = own[:, ::-1]
    assert_on_gpu(a, x)
    names = gp.to_device(np.array(["a", "b"]))
    names[1] = "c"
    assert names.to_numpy().tolist() == ["a", "c"]


def test_misuse():
    a = gp.to_device(X)
    for call, kind, cause in [
        (lambda: np.tan(a), TypeError, "np.tan.*to_numpy.*CuPy"),
        (lambda: np.cumprod(a), TypeError, "to_numpy.*CuPy"),
        (lambda: a + gp.to_device(X.T), ValueError, "broadcast"),
        (lambda: gp.to_device(X.astype("c8")) + 1, TypeError, "complex64"),
        (lambda: operator.setitem(a, [0], 1), IndexError, "mask"),
        (lambda: a[np.ones(5, bool)], IndexError, r"\(5,\)"),
        (lambda: operator.setitem(a, 0, [1, 2]), ValueError, r"\(2,\)"),
        (lambda: operator.setitem(a, a > 0, [1, 2]), ValueError, "one value"),
        (lambda: operator.setitem(a.astype("u1"), 0, 300), OverflowError, "300"),
        (lambda: operator.setitem(a.astype("u1")[0, :2], ..., [300, 1]), OverflowError, "300"),
        (lambda: np.ravel(a, "F"), TypeError, "C order"),
        (lambda: a[[0], [0]], IndexError, "one array of indices"),
        (lambda: operator.iadd(a[0], a), ValueError, "out has"),
        (lambda: a.T.view("f4"), ValueError, "contiguous"),
        (lambda: a.view(object), TypeError, "object"),
        (lambda: bool(a > 0), ValueError, "one item"),
    ]:
        with pytest.raises(kind, match=cause):
            call()
    assert_on_gpu(a, X)


def test_numpy_still_computes_with_managed_memory_itself():
    managed = gp.empty(X.shape, memory="managed").copy_from(X)
    for function in np.sort, np.cumsum, np.ravel, np.transpose, np.mean, lambda x: np.clip(x, 0, 1):
        assert type(function(managed)) is type(function(X))
        assert_same(function(managed), function(X))
    assert np.sum(managed) == X.sum()
    assert_on_gpu(np.flip(managed) + 1, np.flip(X) + 1)


@pytest.mark.parametrize("shape", [(), (0, 3), (4,), (2, 3), (2000,), (7, 2, 300), (6, 500)])
def test_it_prints_as_numpys_does(shape):
    x = values(shape, "f4")
    a = gp.to_device(x)
    last = gp.last_run()
    assert str(a) == f"{a}" == str(x)
    assert str(a.T) == str(x.T)
    assert np.array2string(x, separator=", ", prefix="DeviceArray(") in repr(a)
    assert repr(a).endswith(f"shape={shape}, dtype=float32, device='cuda:0')")
    assert gp.last_run() == last


def test_printing_fetches_only_what_it_shows():
    huge = gp.to_device([1, 2])[None, None]._broadcast((10**7, 10**7, 2))
    assert str(huge) == str(np.broadcast_to([1, 2], huge.shape))
    assert f"{gp.to_device([0.126])[0]:.2f}" == "0.13"


def test_other_names_for_a_device():
    assert gp.to_device([1], 0).device == gp.empty(1, device=np.int64(0)).device == "cuda:0"
    assert gp.sum([1], device=0) == 1 and gp.last_run().device == "cuda:0"
    assert_same(gp.to_device(gp.to_device(X), "cpu"), X)
    with gp.config(device=0) as settings:
        assert settings.device == "cuda:0"


@pytest.mark.real_gpu
def test_other_libraries_devices_and_arrays():
    torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
    for device in torch.device("cuda"), torch.device("cuda", 0), cupy.cuda.Device(0):
        assert gp.to_device(X, device).device == "cuda:0"
        assert gp.sum(X, device=device) == X.sum() and gp.last_run().device == "cuda:0"
    assert gp.to_device(X, torch.device("cpu")) is X
    tensor, theirs = torch.from_numpy(X).cuda(), cupy.asarray(X)
    assert gp.sum(gp.lazy(tensor) * theirs) == (X * X).sum()
    assert_on_gpu(gp.to_device(X) + tensor - theirs, X + X - X)
    assert_same(gp.to_numpy(tensor), X)
