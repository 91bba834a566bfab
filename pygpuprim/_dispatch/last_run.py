"""The record of a thread's last call."""

from __future__ import annotations

from typing import NamedTuple

from .. import _core
from .._base.pickling import record
from .._runtime.devices import device_name


@record
class Run(NamedTuple):
    """One call of a primitive, with all its passes, as `last_run` reports it.

    Parameters
    ----------
    device : str
        Where it ran: "cpu" or "cuda:N".
    reason : str
        Why it ran there. The wording may change.
    bytes_in, bytes_out : int
        The bytes that it read, and that it wrote.
    chunks : int
        How many chunks the work was cut into.
    seconds : float
        How long it took; for work left queued on a stream, how long it took to queue.
    """

    device: str
    reason: str
    bytes_in: int
    bytes_out: int
    chunks: int
    seconds: float


def last_run() -> Run | None:
    """Report where this thread's last successful call ran, and why.

    Returns
    -------
    records.Run or None
        The call's `device`, `reason`, `bytes_in`, `bytes_out`, `chunks` and `seconds`; or None
        before the first call.

    Examples
    --------
    >>> total = gp.sum(np.ones(1000), device="cpu")
    >>> gp.last_run().device, gp.last_run().bytes_in
    ('cpu', 8000)
    """
    run = _core.last_run()
    return None if run is None else Run(device_name(run[0]), *run[1:])
