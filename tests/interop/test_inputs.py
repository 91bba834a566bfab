"""Data as users hold it, and arguments that must be refused before anything is written."""

import array

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from awkward import assert_same, exact_sum, rounded
from sklearn.datasets import load_breast_cancer

import pygpuprim as gp


class OnlyDLPack:
    def __init__(self, inner):
        self.inner = inner

    def __dlpack__(self, **options):
        return self.inner.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.inner.__dlpack_device__()


@pytest.mark.parametrize(
    "data",
    [
        [1, 2, 3],
        ((1,), (5,)),
        6,
        np.int8(6),
        range(4),
        b"\1\5",
        bytearray(b"\6"),
        memoryview(array.array("d", [2, 4])),
        OnlyDLPack(np.arange(4)),
        pd.Series([1, 5]),
        pd.Series([1, 5], dtype="Int16"),
        pd.Index([2, 4]),
        pd.array([2.5, 3.5]),
        pd.Series([1, 5], dtype="int32[pyarrow]"),
        pd.DataFrame({"a": [1, 2], "b": [0.5, 2.5]}),
        pd.DataFrame({"a": pd.array([1, 2]), "b": [0.5, 2.5]}),
        pa.array([9, 1, 5])[1:],
        pa.array([True] * 6),
        pa.chunked_array([[1], [2, 3]]),
    ],
    ids=lambda data: type(data).__name__,
)
def test_containers(device, data):
    assert gp.sum(data, device=device) == 6


def test_nan_is_an_ordinary_value():
    assert np.isnan(gp.sum(pd.Series([1, np.nan])))
    assert np.isnan(gp.sum(pa.array([1, np.nan])))


@pytest.mark.parametrize("dtype", ["c8", "U2", "O", np.longdouble])
def test_unsupported_dtype_is_named(dtype):
    x = np.zeros(3, dtype)
    for call in gp.sum, gp.argmax, gp.gt(0), lambda x: gp.saxpy(1, x, x):
        with pytest.raises(TypeError) as error:
            call(x)
        assert str(x.dtype) in str(error.value)


def test_objects_are_not_moved():
    for x in np.zeros(2, object), np.zeros(2, [("a", "O")]):
        with pytest.raises(TypeError, match="dtype"):
            gp.transpose(x)
        with pytest.raises(TypeError, match="dtype"):
            gp.copy_if(x, [True, True])


CALLS = {
    "saxpy": lambda x, **options: gp.saxpy(2, x, x, **options),
    "transpose": gp.transpose,
    "copy_if": lambda x, **options: gp.copy_if(x, gp.gt(0), **options),
    "sum": lambda x, **options: gp.sum(x, keepdims=True, **options),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_bad_arguments_write_nothing(device, call):
    x, out = np.ones(1), np.zeros(1)
    for options, kind, cause in [
        ({"out": np.zeros(1, "f4")}, TypeError, "float32"),
        ({"out": np.zeros((1, 2))}, ValueError, "shape"),
        ({"out": np.broadcast_to(0.0, 1)}, ValueError, "read-only"),
        ({"out": [0.0]}, TypeError, "list"),
        ({"out": np.ma.zeros(1)}, TypeError, "masked"),
        ({"device": "gpu"}, ValueError, "'cuda:N'"),
        ({"device": "cuda:-1"}, ValueError, "'cuda:N'"),
        ({"device": 0.0}, TypeError, "'cuda:N'"),
        ({"device": "cuda:63"}, gp.NoDeviceError, "cuda:63|driver|GPU|CPU alone"),
        ({"device": None, "stream": 7}, TypeError, "stream"),
        ({"progress": "yes"}, TypeError, "progress"),
    ]:
        with pytest.raises(kind, match=cause):
            call(x, **{"device": device, "out": out} | options)
        assert out[0] == 0
    call(x, device=device, out=out)
    assert out[0] > 0


def test_bad_op_and_shapes():
    with pytest.raises(ValueError, match="count_nonzero"):
        gp.reduce([1], "median")
    with pytest.raises(TypeError, match="name"):
        gp.reduce([1], np.add)
    with pytest.raises(ValueError, match=r"\(2,\) and \(1,\)"):
        gp.saxpy(1, [1, 2], [1])
    with pytest.raises(ValueError, match="share memory"):
        gp.saxpy(
            1, [1.0, 2], [1.0, 2], out=np.lib.stride_tricks.as_strided(np.zeros(1), (2,), (0,))
        )


def test_most_axes_that_numpy_allows(backend):
    x = np.arange(8.0).reshape((2,) * 3 + (1,) * (29 if np.__version__ < "2" else 61))
    assert backend(gp.sum, x) == 28
    assert_same(backend(gp.transpose, x), x.T)
    assert_same(backend(gp.copy_if, x, x > 5), np.array([6.0, 7]))


def test_wisconsin_breast_cancer_table(backend):
    table, benign = load_breast_cancer(return_X_y=True)
    for column in table.T:
        assert backend(gp.sum, column) == rounded(exact_sum(column), "f8")
    assert_same(backend(gp.copy_if, table, benign == 1), table[benign == 1])
    assert_same(backend(gp.transpose, table), table.T)
    assert_same(backend(gp.saxpy, 0.1, table[:, 0], table[:, 1]), 0.1 * table[:, 0] + table[:, 1])
