"""The record of a thread's last call."""

from __future__ import annotations

from typing import NamedTuple

from .. import _core
from .._base.pickling import record
from .._runtime.devices import device_name


@record
class Run(NamedTuple):
    """A whole call. For work left queued on a stream, `seconds` is the time to queue it."""

    device: str
    reason: str
    bytes_in: int
    bytes_out: int
    chunks: int
    seconds: float


def last_run() -> Run | None:
    """Where this thread's last successful call ran, and why; None before the first.

    >>> total = gp.sum(np.ones(1000), device="cpu")
    >>> gp.last_run().device, gp.last_run().bytes_in
    ('cpu', 8000)
    """
    run = _core.last_run()
    return None if run is None else Run(device_name(run[0]), *run[1:])
