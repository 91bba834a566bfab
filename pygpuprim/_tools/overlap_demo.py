"""The same upload, kernel and download, queued in different orders and timed by events."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays.memory import empty
from .._base.docstrings import documented
from .._base.errors import CudaError
from .._base.hints import File
from .._base.pickling import publish, record
from .._runtime.devices import Device, describe
from .._runtime.streams import Event, Stream, parse_gpu
from .plotting import BLUE, GREEN, ORANGE, load_pyplot, saved

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STEPS = ("upload", "kernel", "download")
_COLOURS = {"upload": BLUE, "kernel": ORANGE, "download": GREEN}
MULTIPLIER, INCREMENT = 1664525, 1013904223  # of a full-period linear congruential generator
_TRIAL_ROUNDS = 256
_REPEATS = 3
_MAX_STREAMS = 128


@record
class Span(NamedTuple):
    """One step on one stream, in the timeline of an `OverlapResult`.

    Parameters
    ----------
    stream : int
        The stream's number, from 0.
    step : str
        Which step: "upload", "kernel" or "download".
    start_ms, end_ms : float
        When it could start and when it ended, in milliseconds from the start of the run.
    """

    stream: int
    step: str
    start_ms: float
    end_ms: float


@record
class OverlapResult:
    """The timings of `overlap_demo`. It prints as a table.

    Parameters
    ----------
    gpu : str
        The GPU's name.
    copy_engines : int
        How many copy engines it has.
    nbytes : int
        The size of the array.
    streams : int
        How many streams shared the work.
    timeline : dict of str to list of Span
        The steps of each issue order.

    Attributes
    ----------
    milliseconds : dict of str to float
        The total time of each issue order.
    """

    def __init__(
        self,
        gpu: str,
        copy_engines: int,
        nbytes: int,
        streams: int,
        timeline: dict[str, list[Span]],
    ) -> None:
        self.gpu = gpu
        self.copy_engines = copy_engines
        self.nbytes = nbytes
        self.streams = streams
        self.timeline = timeline
        self.milliseconds = {
            order: max(span.end_ms for span in spans) for order, spans in timeline.items()
        }

    def _title(self) -> str:
        return f"{self.nbytes / 2**20:g} MiB on {self.streams} streams, {self.gpu}"

    def __repr__(self) -> str:
        lines = [
            f"{self._title()} ({self.copy_engines} copy engines)",
            f"{'order':<15}{'ms':>9}{'speed-up':>10}",
        ]
        for order, time in self.milliseconds.items():
            lines.append(f"{order:<15}{time:>9.2f}{self.milliseconds['sequential'] / time:>9.2f}x")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """Convert the result to plain data.

        Returns
        -------
        dict
            Every attribute, in types that JSON can hold.
        """
        timeline = {
            order: [span._asdict() for span in spans] for order, spans in self.timeline.items()
        }
        return vars(self) | {"timeline": timeline}

    @documented
    def plot(self, path: File | None = None) -> Figure:
        """Draw the timelines as a Gantt chart. This needs matplotlib.

        Parameters
        ----------
        $path

        Returns
        -------
        matplotlib.figure.Figure
            The chart, with a panel for each issue order.
        """
        pyplot = load_pyplot()
        figure, panels = pyplot.subplots(
            len(self.timeline), sharex=True, figsize=(9, 7), layout="constrained"
        )
        for panel, (order, spans) in zip(panels, self.timeline.items(), strict=True):
            for stream, step, start, end in spans:
                panel.barh(stream, end - start, left=start, color=_COLOURS[step], edgecolor="white")
            panel.set_title(f"{order}: {self.milliseconds[order]:.1f} ms", loc="left")
            panel.set_ylim(self.streams - 0.5, -0.5)
            panel.set_yticks(range(0, self.streams, -(-self.streams // 8)))
            panel.set_ylabel("stream")
        panels[-1].set_xlabel("time (ms); a bar includes its wait for a free engine")
        figure.suptitle(self._title())
        keys = [
            pyplot.Rectangle((0, 0), 1, 1, color=colour, label=step)
            for step, colour in _COLOURS.items()
        ]
        figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))
        return saved(figure, path)


def after_busy_loop(source: NDArray[np.uint32], rounds: int) -> NDArray[np.uint32]:
    """What the kernel must give."""
    multiplier, increment = 1, 0
    for _ in range(rounds):
        multiplier = multiplier * MULTIPLIER % 2**32
        increment = (increment * MULTIPLIER + INCREMENT) % 2**32
    return source * np.uint32(multiplier) + np.uint32(increment)


class _Job:
    def __init__(self, count: int, streams: int, device: str) -> None:
        self.count = count
        self.streams = [Stream(device) for _ in range(streams)]
        with self.streams[0]:
            self.on_gpu = empty(count, np.uint32, device=device)
        self.streams[0].synchronize()
        self.rounds = _TRIAL_ROUNDS

    def _queue(self, part: int, parts: int, step: str, source: Any, result: Any) -> None:
        first, end = self.count * part // parts, self.count * (part + 1) // parts
        stream, on_gpu = self.streams[part]._capsule, self.on_gpu._operand[1] + 4 * first
        if step == "upload":
            _core.transfer(stream, on_gpu, source[first:].ctypes.data, 4 * (end - first))
        elif step == "kernel":
            _core.busy_loop(stream, on_gpu, end - first, MULTIPLIER, INCREMENT, self.rounds)
        else:
            _core.transfer(stream, result[first:].ctypes.data, on_gpu, 4 * (end - first))

    def run(self, order: list[tuple[int, str]], source: Any, result: Any) -> list[Span]:
        parts = len(order) // len(STEPS)
        result.fill(0)
        origin = self.streams[0].record()
        marks: list[tuple[int, str, Event, Event]] = []
        try:
            for part, step in order:
                stream = self.streams[part]
                start = stream.record()
                self._queue(part, parts, step, source, result)
                marks.append((part, step, start, stream.record()))
        finally:  # the copies use the arrays by address
            for stream in self.streams:
                stream.synchronize()
        return [
            Span(part, step, origin.elapsed_ms(a), origin.elapsed_ms(b))
            for part, step, a, b in marks
        ]

    def balance(self, order: list[tuple[int, str]], source: Any, result: Any) -> None:
        """Make the kernel take about as long as a copy, which is when overlap pays most."""
        for _ in range(_REPEATS):
            upload, kernel, _ = (
                span.end_ms - span.start_ms for span in self.run(order, source, result)
            )
            self.rounds = max(1, min(round(self.rounds * upload / max(kernel, 1e-3)), 1 << 14))


@documented
def overlap_demo(nbytes: int = 2**28, streams: int = 4, *, device: Device = None) -> OverlapResult:
    """Time an upload, a kernel and a download in four issue orders, checking each result.

    Parameters
    ----------
    nbytes : int, default 256 MiB
        The size of the array.
    streams : int, default 4
        How many streams share it, from 1 to 128.
    $device.gpu

    Returns
    -------
    records.OverlapResult
        The time and the timeline of each order, from the median of three runs.

    Notes
    -----
    "sequential" uses one stream. "depth-first" queues each stream's three steps together, and
    "breadth-first" all uploads, then all kernels, then all downloads. "pageable" is depth-first
    from ordinary memory rather than pinned.

    Examples
    --------
    >>> figure = gp.overlap_demo(2**24).plot("overlap.png")  # doctest: +SKIP
    """
    count, streams = operator.index(nbytes) // 4, operator.index(streams)
    if not 1 <= streams <= _MAX_STREAMS:
        raise ValueError(f"streams must be from 1 to {_MAX_STREAMS}, not {streams}")
    if count < streams:
        raise ValueError(f"nbytes must be at least 4 for each stream, not {nbytes}")
    gpu = describe(parse_gpu(device))
    if not gpu.can_overlap:
        raise CudaError(f"{gpu.name} has no copy engine, so it cannot overlap copies with kernels")

    job = _Job(count, streams, gpu.device)
    pinned = [empty(count, np.uint32, memory="pinned", device=gpu.device) for _ in range(2)]
    pageable = [np.arange(count, dtype=np.uint32), np.empty(count, np.uint32)]
    pinned[0][:] = pageable[0]
    sequential = [(0, step) for step in STEPS]
    depth_first = [(part, step) for part in range(streams) for step in STEPS]
    breadth_first = [(part, step) for step in STEPS for part in range(streams)]
    job.balance(sequential, *pinned)
    expected = after_busy_loop(pageable[0], job.rounds)

    timeline = {}
    for name, order, (source, result) in [
        ("sequential", sequential, pinned),
        ("depth-first", depth_first, pinned),
        ("breadth-first", breadth_first, pinned),
        ("pageable", depth_first, pageable),
    ]:
        runs = []
        for _ in range(_REPEATS):
            runs.append(job.run(order, source, result))
            if not np.array_equal(result, expected):
                raise CudaError(f"the {name} run gave a wrong result on {gpu.name}")
        timeline[name] = sorted(runs, key=lambda spans: max(s.end_ms for s in spans))[_REPEATS // 2]
    return OverlapResult(gpu.name, gpu.copy_engines, 4 * count, streams, timeline)


publish("pygpuprim", [overlap_demo])
