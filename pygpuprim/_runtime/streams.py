"""Streams and events, and which stream a call uses."""

from __future__ import annotations

import threading
from typing import Any

from .. import _core
from .._base.docstrings import documented
from .._base.hints import StreamLike
from . import config
from .devices import CPU, Device, device_name, names_no_gpu, parse_device

LEGACY_STREAM = _core.LEGACY_STREAM
_PER_THREAD_STREAM = 2
_BORROWED_STREAMS_KEPT = 32


class _ThreadStreams(threading.local):
    def __init__(self) -> None:
        self.entered: list[Stream] = []
        self.own: dict[int, Stream] = {}
        self.side: dict[int, Stream] = {}
        # Each keeps its owner alive, so no other stream can come to have its handle.
        self.borrowed: dict[tuple[int, int], Stream] = {}


_thread = _ThreadStreams()


def parse_gpu(device: Device) -> int:
    """The index of the GPU that `device` names."""
    gpu = config.default_gpu() if names_no_gpu(device) else parse_device(device)
    if gpu == CPU:
        raise ValueError("this needs a GPU, but device is 'cpu'")
    return gpu


@documented
class Stream:
    """A CUDA stream: an ordered queue of work on one GPU.

    Inside ``with stream:`` it is the current stream, which this thread's calls on GPU arrays
    use by default.

    Parameters
    ----------
    $device.gpu

    Examples
    --------
    >>> on_gpu = gp.to_device(np.ones(1000))  # doctest: +SKIP
    >>> with gp.Stream() as stream:  # doctest: +SKIP
    ...     doubled = gp.saxpy(1, on_gpu, on_gpu)
    >>> stream.synchronize()  # doctest: +SKIP
    """

    __slots__ = ("__weakref__", "_capsule", "_gpu", "_handle")

    def __init__(self, device: Device = None) -> None:
        self._open(parse_gpu(device), 0, None)

    def _open(self, gpu: int, handle: int, owner: object) -> None:
        self._gpu = gpu
        self._capsule, self._handle = _core.stream_open(gpu, handle, owner)

    @property
    def device(self) -> str:
        """The stream's GPU, as "cuda:N"."""
        return device_name(self._gpu)

    def synchronize(self) -> None:
        """Wait until all the work queued so far has finished."""
        _core.stream_synchronize(self._capsule)

    def query(self) -> bool:
        """Check on the work queued so far, without waiting.

        Returns
        -------
        bool
            True if all of it has finished.
        """
        return _core.stream_query(self._capsule)

    def wait(self, event: Event) -> None:
        """Make later work on this stream wait for an event. This returns at once.

        Parameters
        ----------
        event : Event
            The event to wait for.
        """
        if not isinstance(event, Event):
            raise TypeError(f"a stream waits for a pygpuprim.Event, not {type(event).__name__}")
        if event._capsule is not None:
            _core.stream_wait(self._capsule, event._capsule)

    def record(self) -> Event:
        """Mark the present end of the stream.

        Returns
        -------
        Event
            An event that completes when all the work queued so far has finished.
        """
        return Event.__new__(Event).record(self)

    def __enter__(self) -> Stream:
        _thread.entered.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _thread.entered.pop()

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._handle

    def __repr__(self) -> str:
        return f"<Stream {self._handle:#x} on {self.device}>"


class Event:
    """A CUDA event: a point in a stream, to wait for or to time.

    One that was never recorded counts as complete.

    Examples
    --------
    >>> on_gpu = gp.to_device(np.ones((999, 999)))  # doctest: +SKIP
    >>> start = gp.Event().record()  # doctest: +SKIP
    >>> turned = gp.transpose(on_gpu)  # doctest: +SKIP
    >>> milliseconds = start.elapsed_ms(gp.Event().record())  # doctest: +SKIP
    """

    __slots__ = ("_capsule", "_gpu")

    def __init__(self) -> None:
        _core.gpu_count()  # raises where there is no GPU
        self._capsule: object = None

    @documented
    def record(self, stream: StreamLike | None = None) -> Event:
        """Mark the present end of a stream.

        Parameters
        ----------
        $stream

        Returns
        -------
        Event
            The event itself.
        """
        chosen = choose_stream(stream, None)
        self._capsule = _core.record(chosen._capsule)
        self._gpu = chosen._gpu
        return self

    def synchronize(self) -> None:
        """Wait until the event is complete."""
        if self._capsule is not None:
            _core.event_synchronize(self._capsule)

    def query(self) -> bool:
        """Check on the event, without waiting.

        Returns
        -------
        bool
            True if it is complete.
        """
        return self._capsule is None or _core.event_query(self._capsule)

    def elapsed_ms(self, later: Event) -> float:
        """Wait for this event and a later one, and measure the GPU's time between them.

        Parameters
        ----------
        later : Event
            An event on the same GPU. Both must have been recorded.

        Returns
        -------
        float
            The time in milliseconds.
        """
        if not isinstance(later, Event):
            raise TypeError(f"later must be a pygpuprim.Event, not {type(later).__name__}")
        if self._capsule is None or later._capsule is None:
            raise ValueError("both events must have been recorded")
        if self._gpu != later._gpu:
            raise ValueError("the two events were recorded on different GPUs")
        self.synchronize()
        later.synchronize()
        return _core.event_elapsed(self._capsule, later._capsule)


def usable_handle(handle: int) -> int:
    """The legacy default stream stands in for the per-thread one, with which CUDA orders it.

    That one differs between threads and ends with its own, and CUDA has been seen to hang once a
    thread exits with work still queued there.
    """
    return LEGACY_STREAM if handle in (0, _PER_THREAD_STREAM) else handle


def _handle_of(stream: Any) -> int:
    protocol = getattr(stream, "__cuda_stream__", None)
    if protocol is not None:
        handle = (protocol() if callable(protocol) else protocol)[1]
    elif "Stream" in type(stream).__name__:  # older PyTorch and CuPy
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", None))
    else:
        handle = None
    if not isinstance(handle, int) or handle < 0:
        raise TypeError(
            "stream must be a pygpuprim.Stream, a CuPy or PyTorch stream, or have "
            f"__cuda_stream__; got {type(stream).__name__}"
        )
    return usable_handle(handle)


def _borrow(foreign: Any, gpu: int) -> Stream:
    handle = _handle_of(foreign)
    _core.refuse_capture(gpu, handle)
    borrowed = _thread.borrowed
    stream = borrowed.pop((gpu, handle), None)
    if stream is None:
        stream = Stream.__new__(Stream)
        stream._open(_core.stream_gpu(gpu, handle), handle, foreign)
        if len(borrowed) >= _BORROWED_STREAMS_KEPT:
            del borrowed[next(iter(borrowed))]
    borrowed[gpu, handle] = stream
    return stream


def _made_once(streams: dict[int, Stream], gpu: int) -> Stream:
    if gpu not in streams:
        streams[gpu] = Stream(device_name(gpu))
    return streams[gpu]


def current_stream(gpu: int) -> Stream:
    """The innermost entered stream on the GPU, or else one of this thread's own."""
    for stream in reversed(_thread.entered):
        if stream._gpu == gpu:
            return stream
    return _made_once(_thread.own, gpu)


def side_stream(gpu: int) -> Stream:
    """One of this thread's on which nothing stays queued."""
    return _made_once(_thread.side, gpu)


def choose_stream(stream: Any, gpu: int | None) -> Stream:
    """The stream for a `stream=` argument, which must be on `gpu` if that is known."""
    if stream is None:
        if gpu is None and _thread.entered:
            return _thread.entered[-1]
        return current_stream(config.default_gpu() if gpu is None else gpu)
    if not isinstance(stream, Stream):
        stream = _borrow(stream, config.default_gpu() if gpu is None else gpu)
    else:  # another library may have been handed it
        _core.refuse_capture(stream._gpu, stream._handle)
    if gpu is not None and stream._gpu != gpu:
        raise ValueError(f"the stream is on {stream.device}, but the work is on {device_name(gpu)}")
    return stream  # type: ignore[no-any-return]
