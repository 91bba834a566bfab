"""The engine itself: jobs of any width, the planner's refusals, and short memory."""

import contextlib
import ctypes
import signal

import fake_device
import numpy as np
import pytest
from awkward import table, values
from subprocesses import run_script

import pygpuprim as gp
from pygpuprim._tools.jobs import JOBS

pytestmark = pytest.mark.fake_gpu

FLAWS = [
    "differ in shape",
    "an output is derived",
    "an operand is on a GPU",
    "not to one output",
    "its lines",
    "nothing to run",
]


def add_up(operands, inputs, on_gpu, flaw=0):
    """Each row is an operand. Returns the error, or None."""
    function = fake_device.controls().fake_add_up
    function.restype = ctypes.c_char_p
    data, items = ctypes.c_void_p(operands.ctypes.data), ctypes.c_int64(operands.shape[1])
    by_columns = not operands.flags.c_contiguous
    error = function(data, items, inputs, len(operands) - inputs, by_columns, on_gpu, flaw)
    return error and error.decode()


@pytest.mark.parametrize("on_gpu", [False, True])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("inputs", "outputs", "items"), [(2, 2, 300_000), (40, 5, 30_000), (900, 1, 99)]
)
def test_any_number_of_inputs_and_outputs(inputs, outputs, items, order, on_gpu):
    operands = values((inputs + outputs, items), "i8").copy(order)
    expected = operands[:inputs].sum(0) + np.arange(outputs)[:, None] * operands[0]
    assert add_up(operands, inputs, on_gpu) is None
    assert np.array_equal(operands[inputs:], expected)


@pytest.mark.parametrize(("flaw", "words"), list(enumerate(FLAWS, 1)))
def test_the_planner_refuses_a_flawed_job(flaw, words):
    operands = np.ones((4, 9), "i8")
    assert words in add_up(operands, 2, False, flaw)
    assert (operands == 1).all()


def test_many_operands_on_a_nearly_full_gpu():
    operands = np.ones((101, 999), "i8")
    gp.trim()
    with gp.config(device_memory_limit=gp.memory_usage().device_in_use + 100_000):
        assert add_up(operands, 100, True) is None
    assert (operands[100] == 100).all()
    gp.trim()
    with gp.config(device_memory_limit=gp.memory_usage().device_in_use + 9000):
        assert "cannot allocate" in add_up(operands, 100, True)


def test_more_operands_than_a_staging_buffer_holds():
    assert "one item of 33000 operands" in add_up(np.ones((33_000, 2), "i8"), 32_999, True)


@contextlib.contextmanager
def kernels_demanding(scratch_bytes):
    fake_device.controls().fake_demand_scratch(ctypes.c_int64(scratch_bytes))
    try:
        yield
    finally:
        gp.trim()
        fake_device.controls().fake_demand_scratch(ctypes.c_int64(0))


@pytest.mark.parametrize("put", [np.asarray, gp.to_device], ids=["streamed", "resident"])
@pytest.mark.parametrize("name", ["sum", "copy_if", "cumsum", "max (rows)"])
def test_scratch_that_does_not_shrink_with_the_chunk(name, put):
    (ours, numpys), x = JOBS[name], table(200)
    own = put(x)
    gp.trim()
    limit = gp.memory_usage().device_in_use + (1 << 20)
    with gp.config(device="cuda", device_memory_limit=limit):
        with kernels_demanding(400_000):
            result = ours(own)
            assert gp.last_run().chunks <= 2
            assert np.array_equal(gp.to_numpy(result), numpys(x))
        for too_much in 2 << 20, 20 << 20:
            with kernels_demanding(too_much), pytest.raises(MemoryError, match="bytes"):
                ours(own)
        assert np.array_equal(gp.to_numpy(ours(own)), numpys(x))


def test_this_build_asserts_its_invariants():
    done = run_script("fake_device.controls().fake_break_invariant()", status=-signal.SIGABRT)
    assert "bytes_in_use" in done.stderr
