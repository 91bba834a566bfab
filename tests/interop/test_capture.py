"""Another library's capture of a CUDA graph is never ruined."""

from concurrent.futures import ThreadPoolExecutor

import fake_device
import numpy as np
import pytest
from protocols import Interface
from subprocesses import run_script

import pygpuprim as gp


class Handle:
    def __init__(self, stream):
        self.__cuda_stream__ = stream.__cuda_stream__


@pytest.mark.fake_gpu
def test_on_the_fake_device():
    """Any use of that stream is a fault there, as is any call that has not relaxed the capture."""
    x, theirs, seen_before = gp.to_device(np.ones(99)), gp.Stream(), gp.Stream()
    gp.sum(x, stream=Handle(seen_before))
    for stream in theirs, seen_before:
        handle, doomed = stream.__cuda_stream__()[1], x + 1
        shared = Interface(x, stream=handle)
        with fake_device.capturing(handle):
            for call in [
                lambda: gp.sum(shared),  # noqa: B023
                lambda: gp.sum(x, stream=stream),  # noqa: B023
                lambda: gp.sum([1], stream=Handle(stream)),  # noqa: B023
                lambda: x.__dlpack__(stream=handle),  # noqa: B023
            ]:
                with pytest.raises(ValueError, match="capturing a CUDA graph"):
                    call()
            del doomed
            with ThreadPoolExecutor() as pool, gp.config(chunk_bytes=999, threads=3):
                assert pool.submit(gp.sum, np.ones(9999), device="cuda").result() == 9999
        assert gp.sum(shared) == gp.sum(x, stream=Handle(stream)) == 99


@pytest.mark.real_gpu
@pytest.mark.parametrize("is_started", [False, True])
def test_with_pytorch(is_started):
    pytest.importorskip("torch")
    run_script(f"""
        import pytest, torch
        from concurrent.futures import ThreadPoolExecutor
        t, graph = torch.ones(999, device="cuda"), torch.cuda.CUDAGraph()
        t + 1
        doomed = [gp.to_device(np.ones(999)) * 2, gp.to_device(t)] if {is_started} else []
        with torch.cuda.graph(graph):
            t *= 2
            for call in [
                lambda: gp.sum(t),
                lambda: gp.saxpy(1, np.ones(999, "f4"), np.ones(999, "f4"), out=t),
                lambda: gp.sum([1], stream=torch.cuda.current_stream()),
                lambda: torch.from_dlpack(gp.to_device([1.0])),
            ]:
                with pytest.raises(ValueError, match="capturing a CUDA graph"):
                    call()
            doomed.clear()
            with ThreadPoolExecutor() as pool:
                assert pool.submit(gp.sum, np.ones(2**23), device="cuda").result() == 2**23
            t += 1
        graph.replay()
        graph.replay()
        assert gp.sum(t) == 7 * 999
    """)
