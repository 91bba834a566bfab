"""The process's defaults."""

from __future__ import annotations

import operator
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any

from .. import _core
from .._base.pickling import record
from . import capabilities
from .cgroups import cpu_quota, memory_limit
from .devices import CPU, Device, as_name, parse_device

_UNCHANGED: Any = object()
_NO_LIMIT = 2**63 - 1
_CPU_QUOTA = min(cpu_quota() or _core.MAX_THREADS, _core.MAX_THREADS)

_settings: dict[str, Any] = dict.fromkeys(
    ["device", "threads", "chunk_bytes", "device_memory_limit"]
)

# The configured device as a GPU's index or CPU; None lets each call choose.
default_device: int | None = None

# Those that may yet be undone, oldest first.
_made: list[weakref.ref[Config]] = []
_lock = threading.RLock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def _apply(changes: dict[str, Any]) -> None:
    global default_device
    _settings.update(changes)
    default_device = None if _settings["device"] is None else parse_device(_settings["device"])
    _core.configure(
        _settings["threads"] or 0,
        _CPU_QUOTA,
        _settings["chunk_bytes"] or 0,
        _settings["device_memory_limit"] or _NO_LIMIT,
    )


def chunk_bytes() -> int | None:
    return _settings["chunk_bytes"]  # type: ignore[no-any-return]


def default_gpu() -> int:
    """The GPU meant by a request for one that does not say which."""
    return 0 if default_device is None or default_device == CPU else default_device


def cpu_count() -> int:
    return min(len(os.sched_getaffinity(0)), _CPU_QUOTA)


def thread_count() -> int:
    return _settings["threads"] or cpu_count()


def _checked(name: str, value: Any) -> Any:
    if value is None:
        return None
    if name == "device":
        parse_device(value)
        return as_name(value)
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer or None, not {value!r}")
    largest = _core.MAX_THREADS if name == "threads" else _NO_LIMIT
    if not 1 <= operator.index(value) <= largest:
        raise ValueError(f"{name} must be from 1 to {largest}, not {value}")
    return operator.index(value)


@record
class Config:
    """The settings as a call of `config` left them.

    It has an attribute for each of them: `device`, `threads`, `chunk_bytes` and
    `device_memory_limit`. As a context manager, it undoes that call's changes on exit.
    """

    device: str | None
    threads: int | None
    chunk_bytes: int | None
    device_memory_limit: int | None

    _is_entered = False
    _missed: tuple[str, ...] = ()  # settings that another block reset before this one was entered

    def __init__(self, undo: dict[str, Any]) -> None:
        self.__dict__.update(_settings)
        self._undo = undo

    def __enter__(self) -> Config:
        with _lock:
            if self._missed:
                _apply({name: getattr(self, name) for name in self._missed})
            self._is_entered, self._missed = True, ()
        return self

    def __exit__(self, *exception: object) -> None:
        """Blocks on different threads end in any order. A later one that is still open keeps its
        settings, and restores what this one would have."""
        with _lock:
            live = [own for ref in _made if (own := ref()) is not None]
            later = live[live.index(self) + 1 :] if self in live else []
            _made[:] = [weakref.ref(own) for own in live if own is not self]
            for name, value in self._undo.items():
                heirs = [own for own in later if name in own._undo]
                if heirs:
                    heirs[0]._undo[name] = value
                if not any(own._is_entered for own in heirs):
                    _apply({name: value})
                    for own in heirs:
                        own._missed += (name,)
            self._is_entered = False

    def __repr__(self) -> str:
        return f"config({', '.join(f'{name}={getattr(self, name)!r}' for name in _settings)})"


def config(
    *,
    device: Device = _UNCHANGED,
    threads: int | None = _UNCHANGED,
    chunk_bytes: int | None = _UNCHANGED,
    device_memory_limit: int | None = _UNCHANGED,
) -> Config:
    """Set defaults for the whole process.

    A setting that is not passed stays as it is, and None makes one automatic.

    Parameters
    ----------
    device : str, int or None, optional
        Where host arrays are processed when a call names no device.
    threads : int or None, optional
        How many CPU threads one call may use.
    chunk_bytes : int or None, optional
        The size of the chunks that an array is cut into.
    device_memory_limit : int or None, optional
        The most bytes that may be in use on each GPU.

    Returns
    -------
    records.Config
        All the settings. In a ``with`` statement, it undoes this call's changes on exit.

    Examples
    --------
    >>> with gp.config(threads=2) as settings:
    ...     settings.threads
    2
    """
    given = zip(_settings, (device, threads, chunk_bytes, device_memory_limit), strict=True)
    changes = {name: _checked(name, value) for name, value in given if value is not _UNCHANGED}
    with _lock:
        undo = {name: _settings[name] for name in changes}
        _apply(changes)
        made = Config(undo)
        _made[:] = [*(ref for ref in _made if ref() is not None), weakref.ref(made)]
    return made


def _read_variable(variable: str, use: Callable[[str], None]) -> None:
    if text := os.environ.get(variable, "").strip():
        try:
            use(text)
        except ValueError as error:
            raise ValueError(f"{variable}={text!r} is not valid: {error}") from None


_apply({})
_core.limit_host_memory(memory_limit() or _NO_LIMIT)
_read_variable("PYGPUPRIM_DEVICE", lambda text: _apply({"device": _checked("device", text)}))
_read_variable(
    "PYGPUPRIM_THREADS", lambda text: _apply({"threads": _checked("threads", int(text))})
)
_read_variable("PYGPUPRIM_HIDE", capabilities.hide)
