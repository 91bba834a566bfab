import copy
import pickle

import numpy as np
import pytest
from awkward import LAYOUTS, MOVABLE, NUMERIC, arrays, assert_same, chunk_sizes, layouts, values
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

import pygpuprim as gp

pytestmark = pytest.mark.gpu


@given(
    x=arrays([*NUMERIC, *MOVABLE]),
    layout=layouts.filter(lambda name: name != "swapped"),
    chunk=chunk_sizes,
)
def test_round_trip(x, layout, chunk):
    out = LAYOUTS[layout](np.zeros(x.shape, x.dtype))
    with gp.config(chunk_bytes=chunk):
        on_gpu = gp.to_device(x)
        assert_same(on_gpu.to_numpy(), x)
        assert on_gpu.to_numpy(out) is out
    assert_same(out, x)
    assert (on_gpu.shape, on_gpu.ndim, on_gpu.size, on_gpu.nbytes) == (
        x.shape,
        x.ndim,
        x.size,
        x.nbytes,
    )


@given(data=st.data())
def test_views_match_numpys(data):
    x = values((6, 4, 9), "i2")
    view = gp.to_device(x)
    for _ in range(2):
        key = data.draw(basic_indices(x.shape, allow_newaxis=True))
        key = key if isinstance(key, tuple) else (key,)
        x, view = x[key if ... in key else (*key, ...)].T, view[key].T
        assert_same(view.to_numpy(), x)
    for shape in [
        (-1,),
        (1, x.size),
        *[(n, 1, -1) for n in (2, 3, 4, 6) if x.size and x.size % n == 0],
    ]:
        if x.size == 0 or np.shares_memory(x, x.reshape(shape)):
            assert_same(view.reshape(shape).to_numpy(), x.reshape(shape))
        else:
            with pytest.raises(ValueError, match="no view"):
                view.reshape(*shape)


def test_copy_from_writes_through_views():
    x = values((50, 60), "f4")
    on_gpu = gp.to_device(x)
    on_gpu[::2, 1].copy_from(np.ones(25, "f4"))
    on_gpu[1:].copy_from(on_gpu[:-1])
    x[::2, 1] = 1
    x[1:] = x[:-1].copy()
    assert_same(on_gpu.to_numpy(), x)
    assert on_gpu[3, 4].item() == float(on_gpu[3, 4]) == x[3, 4]


def test_host_and_device_operands_mix():
    x, y = values((300, 500), "f4"), values((300, 500), "f4", 1)
    dx, dy = gp.to_device(x), gp.to_device(y.T).T
    with gp.config(chunk_bytes=20_000):
        assert_same(gp.saxpy(2, dx, y).to_numpy(), 2 * x + y)
        assert_same(gp.saxpy(2, x, dy, out=np.empty_like(x)), 2 * x + y)
        assert_same(gp.transpose(x, out=gp.empty((500, 300), "f4")).to_numpy(), x.T)
        assert_same(gp.copy_if(dy, x > 0).to_numpy(), y[x > 0])
        assert_same(gp.copy_if(y, gp.gt(0)(dx)).to_numpy(), y[x > 0])
        assert_same(gp.copy_if(dx, gp.gt(0), out=np.empty(x.size, "f4")), x[x > 0])
        assert gp.max(x, out=gp.empty((), "f4")).item() == x.max()
        assert gp.max(dx, out=np.empty((), "f4")) == x.max()


def test_misuse():
    x = gp.to_device(np.zeros((2, 3)))
    assert gp.to_device(x) is x
    for call, kind, cause in [
        (lambda: np.asarray(x), TypeError, r"to_numpy\(\)"),
        (lambda: pickle.dumps(x), TypeError, "to_numpy"),
        (lambda: copy.copy(x), TypeError, "copy"),
        (lambda: x[2], IndexError, "out of bounds"),
        (lambda: x[0, 0, 0], IndexError, "too many"),
        (lambda: x.reshape(4), ValueError, "size 6"),
        (x.item, ValueError, "one item"),
        (x.prefetch, TypeError, "managed"),
        (lambda: x.copy_from(np.zeros(3)), ValueError, "shape"),
        (lambda: x.to_numpy(np.zeros((2, 3), "f4")), TypeError, "float32"),
        (lambda: gp.sum(x, device="cpu"), ValueError, "to_numpy"),
        (lambda: gp.empty(1, device="cpu"), ValueError, "needs a GPU"),
        (lambda: gp.to_device([None]), TypeError, "object"),
        (lambda: gp.empty(-1), ValueError, "negative"),
        (lambda: gp.empty((2**40, 2**40)), ValueError, "too big"),
        (lambda: gp.empty((1,) * 65), ValueError, "64 axes"),
        (lambda: gp.empty(1, memory="disk"), ValueError, "pinned"),
    ]:
        with pytest.raises(kind, match=cause):
            call()


def test_two_gpus():
    if len(gp.devices()) < 2:
        pytest.skip("one GPU")
    first, second = gp.to_device([1.0, 2]), gp.to_device([3.0, 4], "cuda:1")
    assert gp.sum(second) == gp.sum([3.0, 4], device="cuda:1") == 7
    assert gp.last_run().device == second.device == "cuda:1"
    assert gp.saxpy(1, gp.to_device(first, "cuda:1"), second).to_numpy().tolist() == [4, 6]
    with pytest.raises(ValueError, match="different GPUs"):
        gp.saxpy(1, first, second)
    with pytest.raises(ValueError, match="stream is on cuda:1"):
        gp.sum(first, stream=gp.Stream("cuda:1"))
