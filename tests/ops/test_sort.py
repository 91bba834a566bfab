import numpy as np
import pytest
from awkward import LAYOUTS, assert_same, axes_of, layouts, values
from hypothesis import given
from hypothesis import strategies as st
from ordered import PATTERNS, assert_same_bits, hard_arrays, patterned, scales, stable_order

import pygpuprim as gp


def check(backend, x, axis, descending):
    order = stable_order(x, axis, descending)
    assert_same(backend(gp.argsort, x, axis, descending=descending), order)
    expected = np.take_along_axis(x, order, axis)
    assert_same_bits(backend(gp.sort, x, axis, descending=descending), expected)


@given(hard_arrays(), st.booleans(), scales, st.data())
def test_any_array(backend, x, descending, chunk_bytes, data):
    with gp.config(chunk_bytes=chunk_bytes):
        check(backend, x, data.draw(axes_of(x, tuples=False)), descending)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("dtype", ["f4", "f8", "i2"])
def test_a_line_that_threads_share(device, pattern, dtype):
    from backends import Backend

    backend = Backend("resident" if device == "cuda" else "cpu")
    with gp.config(threads=3):
        check(backend, patterned((1 << 20) + 5, dtype, pattern, 3), 0, dtype == "f8")


@pytest.mark.parametrize("dtype", ["f2", "f4", "u8", "m8[s]"])
def test_several_lines_longer_than_a_tile(backend, dtype):
    for pattern in "specials", "random":
        check(backend, patterned((5, 9001), dtype, pattern, 2), 1, dtype != "f4")


def test_keys_that_differ_only_far_down(backend):
    x = np.append(values(300_000, "u2").astype("i8") << np.arange(300_000) % 3, [-(2**62), 2**62])
    check(backend, x, 0, False)


@given(layouts, st.sampled_from([None, 0, 1]))
def test_out(backend, layout, axis):
    x = values((30, 50), "f4")
    out = backend.put(LAYOUTS[layout](np.zeros(x.size if axis is None else x.shape, "f4")))
    assert gp.sort(backend.put(x), axis, out=out, device=backend.device) is out
    assert_same(backend.get(out), np.sort(x, axis))
    own = backend.put(LAYOUTS[layout](x))
    assert_same(backend(gp.sort, own, axis or 0, out=own), np.sort(x, axis or 0))


def test_expressions_and_numpys_spelling(backend):
    x = values((70, 90), "i4")
    e = gp.lazy(backend.put(x)) % 7 + x[0] % 2
    assert_same(backend.get(np.sort(e, axis=0)), np.sort(x % 7 + x[0] % 2, 0))
    assert_same(
        backend.get(np.argsort(e, kind="stable")), np.argsort(x % 7 + x[0] % 2, kind="stable")
    )


def test_bad_arguments(device):
    out = np.zeros(2)
    with pytest.raises(TypeError, match="fill_null"):
        gp.sort(np.ma.array([2.0, 1.0], mask=[0, 1]), out=out, device=device)
    with pytest.raises(TypeError, match="int64"):
        gp.argsort([2.0, 1.0], out=out, device=device)
    with pytest.raises(TypeError, match="<U1"):
        gp.sort(["b", "a"], device=device)
    with pytest.raises(np.exceptions.AxisError):
        gp.sort([2.0, 1.0], 1, out=out, device=device)
    assert not out.any()


@pytest.mark.gpu
def test_a_line_that_does_not_fit_the_gpu(slow_cpu):
    x = values(9 << 20, "i4")
    with gp.config(device_memory_limit=x.nbytes * 3 // 2):
        with pytest.raises(
            MemoryError, match=rf"\({x.nbytes} bytes\) takes up to \d+ bytes on cuda:0"
        ):
            gp.sort(x, device="cuda")
        assert_same(gp.sort(x), np.sort(x))
        assert gp.last_run().device == "cpu"
        assert gp.last_run().reason.startswith("moved from the GPU: cannot allocate")
        assert gp.sort([2, 1], device="cuda").tolist() == [1, 2]


@pytest.mark.parametrize("dtype", ["u1", "i2", "f2", "f4", "i8", "f8"])
@pytest.mark.parametrize("length", [2, 3, 11, 16, 17, 700])
def test_short_lines_and_lines_in_order(backend, dtype, length):
    x = values((2100 // length, length), dtype)
    few_values = np.random.default_rng(0).integers(0, 9, x.shape).astype(dtype)
    for own in x, few_values, np.sort(x), np.sort(few_values)[:, ::-1]:
        check(backend, own, 1, False)
        check(backend, own, 1, True)


@pytest.mark.parametrize("step_down", [None, 1 << 15, 299_999])
def test_a_long_line_that_is_in_order_or_nearly(step_down):
    x = np.arange(300_000, dtype="f4") // 3
    x[step_down or len(x) :] -= 2
    with gp.config(threads=2, device="cpu"):
        assert_same(gp.argsort(x), np.argsort(x, kind="stable"))
        assert_same(gp.sort(x), np.sort(x))


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "i8", "u8"])
def test_integers_in_a_small_range(backend, dtype):
    limits = np.iinfo(dtype)
    steps = np.random.default_rng(0).integers(0, 90, (3, 1000)).astype(dtype)
    with_an_outlier = steps.copy()
    with_an_outlier[1, 500] = limits.max
    for x in limits.min + steps, limits.max - steps, with_an_outlier:
        check(backend, x, 1, False)
        check(backend, x, 1, True)


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u8", "m8[s]"])
@pytest.mark.parametrize("descending", [False, True])
def test_a_long_line_of_integers_in_a_small_range(dtype, descending):
    """With the outlier, it is one bucket of the first digit that has the small range."""
    x = (np.random.default_rng(0).integers(0, 11, 300_007) ** 2).astype(dtype)
    with_an_outlier = np.append(x, np.array([-(2**63)]).astype(dtype) if dtype[0] == "m" else ~x[0])
    with gp.config(threads=2, device="cpu"):
        for own in x, with_an_outlier:
            expected = own[stable_order(own, 0, descending)]
            assert_same(gp.sort(own, descending=descending), expected)
            assert_same(gp.sort(own, descending=descending, out=own), expected)
