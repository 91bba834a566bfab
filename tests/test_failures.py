"""Makes each call to the fake device fail in turn."""

import gc
import itertools

import numpy as np
import pytest
from awkward import values

import pygpuprim as gp

pytestmark = pytest.mark.fake_gpu

X = values((40, 50), "f8")
JOBS = {
    "sum": (lambda x: gp.sum(x, device="cuda"), gp.sum(X, device="cpu")),
    "queued sum": (lambda x: gp.sum(x, keepdims=True, device="cuda"), [[gp.sum(X, device="cpu")]]),
    "saxpy": (
        lambda x: gp.saxpy(2, x, X[:, ::2].repeat(2, 1).astype("f4") * 0, device="cuda"),
        2 * X,
    ),
    "transpose": (lambda x: gp.transpose(x, device="cuda"), X.T),
    "copy_if": (lambda x: gp.copy_if(x, gp.gt(4), device="cuda"), X[X > 4]),
}


def held():
    import fake_device

    gc.collect(0)
    gp.trim()
    return gp.memory_usage(), fake_device.controls().fake_live_events()


@pytest.mark.parametrize("resident", [False, True])
@pytest.mark.parametrize(("job", "expected"), JOBS.values(), ids=JOBS)
def test_a_failure_raises_leaks_nothing_and_is_survived(job, expected, resident):
    import fake_device

    def run():
        result = job(gp.to_device(X[::-1])[::-1] if resident else X)
        return result.to_numpy() if isinstance(result, gp.DeviceArray) else result

    fail_call, raised = fake_device.controls().fake_fail_call, 0
    with gp.config(chunk_bytes=4000, threads=3):
        run()
        before = held()
        for nth in itertools.count(1):
            fail_call(nth)
            try:
                np.testing.assert_array_equal(run(), expected)  # a failed release may go unseen
            except gp.CudaError as error:
                assert "told to fail" in str(error)
                raised += 1
            reached = fail_call(0) == 0
            np.testing.assert_array_equal(run(), expected)
            assert held() == before
            if not reached:
                break
    assert raised > 10
