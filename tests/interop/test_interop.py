"""Real CuPy, PyTorch, JAX and Numba, each where it is installed."""

import os
from types import SimpleNamespace

import numpy as np
import pytest
from awkward import assert_same, values

import pygpuprim as gp

pytestmark = pytest.mark.real_gpu
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
SIZE = 100_000


@pytest.fixture(params=["cupy", "torch"])
def peer(request):
    module = pytest.importorskip(request.param)
    if request.param == "cupy":
        library = SimpleNamespace(
            put=module.asarray,
            get=module.asnumpy,
            address=lambda x: x.data.ptr,
            enter=lambda s: s,
            imports=[module.from_dlpack, module.asarray],
            stream=lambda: module.cuda.Stream(non_blocking=True),
        )
    else:
        library = SimpleNamespace(
            put=lambda x: module.from_numpy(x).cuda(),
            get=lambda x: x.cpu().numpy(),
            address=module.Tensor.data_ptr,
            enter=module.cuda.stream,
            imports=[module.from_dlpack, lambda x: module.as_tensor(x, device="cuda")],
            stream=module.cuda.Stream,
        )
    warm = library.put(np.ones(SIZE))  # compiling or loading a kernel would hide a missing wait
    warm += 1
    library.get(warm + 1)
    return library


def test_their_arrays_in(peer):
    x = values((300, 200), "f4")
    theirs = peer.put(x)
    assert gp.to_device(theirs).__cuda_array_interface__["data"][0] == peer.address(theirs)
    assert gp.sum(theirs[1::3, 5:]) == gp.sum(x[1::3, 5:])
    assert_same(gp.transpose(theirs.T).to_numpy(), x)
    assert_same(gp.copy_if(theirs, theirs[:, 0] > 0).to_numpy(), x[x[:, 0] > 0])
    assert gp.saxpy(2, x, theirs, out=theirs) is theirs
    assert_same(peer.get(theirs), 3 * x)


def test_our_arrays_out(peer):
    x = values((300, 200), "f4")
    for convert in peer.imports:
        ours = gp.to_device(x)[2::2].T
        theirs = convert(ours)
        assert peer.address(theirs) == ours.__cuda_array_interface__["data"][0]
        del ours
        gp.to_device(np.zeros_like(x))
        assert_same(peer.get(theirs), x[2::2].T)
    assert_same(peer.get(peer.imports[0](gp.to_device(x)[::-1])), x[::-1])


def test_we_wait_for_their_stream(peer, delay):
    theirs, stream = peer.put(np.ones(SIZE)), peer.stream()
    with peer.enter(stream):
        delay(stream)
        theirs += 1
        assert gp.sum(theirs) == 2 * SIZE


def test_they_wait_for_our_export(peer, delay):
    ours, writer = gp.to_device(np.ones(SIZE)), gp.Stream()
    with peer.enter(peer.stream()):
        delay(writer)
        gp.saxpy(1, ours, ours, out=ours, stream=writer)
        assert (peer.get(peer.imports[0](ours)) == 2).all()


def test_they_wait_for_our_write_to_their_array(peer, delay):
    theirs, writer = peer.put(np.ones(SIZE)), gp.Stream()
    with peer.enter(peer.stream()):
        delay(writer)
        gp.saxpy(1, theirs, theirs, out=theirs, stream=writer)
        assert (peer.get(theirs) == 2).all()


def test_our_memory_outlives_their_work(peer, delay):
    stream = peer.stream()
    with peer.enter(stream):
        theirs = peer.imports[0](gp.to_device(np.ones(SIZE)))
        peer.get(theirs + 1)
        delay(stream)
        result = theirs + 1
        del theirs
        gp.to_device(np.zeros(SIZE))
        assert (peer.get(result) == 2).all()


def test_their_pinned_memory_skips_staging():
    torch = pytest.importorskip("torch")
    pinned = torch.ones(1 << 22).pin_memory()
    gp.sum([1], device="cuda")
    gp.trim()
    before = gp.memory_usage().pinned
    assert gp.sum(pinned, device="cuda") == 1 << 22
    assert gp.memory_usage().pinned == before


def test_unsupported_dtype():
    torch = pytest.importorskip("torch")
    with pytest.raises(TypeError, match="bfloat16"):
        gp.sum(torch.ones(3, dtype=torch.bfloat16, device="cuda"))


def test_cupys_reversed_views():
    cupy = pytest.importorskip("cupy")
    assert gp.cumsum(cupy.arange(5.0)[::-1]).to_numpy().tolist() == [4, 7, 9, 10, 10]
    for dtype in "u1", "f2", "f4", "c16":
        x = values((7, 9), dtype)
        assert_same(gp.transpose(cupy.asarray(x)[::-2, ::-1]).to_numpy(), x[::-2, ::-1].T)


def test_tensors_whose_memory_is_not_their_value():
    torch = pytest.importorskip("torch")
    z = torch.tensor([1 + 2j, 3 + 4j], device="cuda")
    for function, x, expected in (
        (gp.sum, z.conj().imag, -6),
        (gp.transpose, z.conj(), [1 - 2j, 3 - 4j]),
    ):
        with pytest.raises(TypeError, match=r"x.resolve_conj\(\).resolve_neg\(\)"):
            function(x)
        assert gp.to_numpy(function(x.resolve_conj().resolve_neg())).tolist() == expected
    zeros = torch._efficientzerotensor(4, device="cuda")
    with pytest.raises(ValueError, match=r"no memory.*x.clone\(\)"):
        gp.sum(zeros)
    assert gp.sum(zeros.clone()) == gp.sum(torch.empty(0, device="cuda")) == 0


def test_autograd_sees_a_write_to_out():
    torch = pytest.importorskip("torch")
    weight, saved = torch.ones(3, device="cuda", requires_grad=True), torch.ones(3, device="cuda")
    loss = (weight * saved).sum()
    gp.saxpy(1, saved[1:], saved[1:], out=saved[1:])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with pytest.raises((BufferError, RuntimeError), match="detach"):
        gp.sum(weight)
    with torch.inference_mode():
        out = torch.ones(3, device="cuda")
    assert gp.sum(gp.saxpy(1, weight.detach(), out, out=out)) == 6


def test_a_tensor_keeps_its_memory_for_us():
    torch = pytest.importorskip("torch")
    tensor = torch.ones(SIZE, device="cuda")
    shared = gp.to_device(tensor)
    tensor.set_(torch.zeros(SIZE, device="cuda"))
    assert torch.zeros(SIZE, device="cuda").sum() == 0
    assert gp.sum(shared) == SIZE


def test_jax():
    jnp = pytest.importorskip("jax.numpy")
    theirs = jnp.arange(1000, dtype="float32")
    assert float(jnp.from_dlpack(gp.saxpy(1, theirs, theirs))[-1]) == 1998
    with pytest.raises(ValueError, match="read-only"):
        gp.saxpy(1, theirs, theirs, out=theirs)


def test_numba():
    try:
        from numba import cuda

        theirs = cuda.to_device(np.arange(1000.0))
    except Exception as error:
        pytest.skip(f"Numba does not work here: {error}")
    assert cuda.as_cuda_array(gp.saxpy(1, theirs, theirs)).copy_to_host()[-1] == 1998
