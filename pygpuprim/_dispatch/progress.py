"""The `progress=` argument."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

Progress: TypeAlias = "bool | Callable[[int, int], object] | None"


class _Bar:
    def __init__(self, name: str) -> None:
        try:
            from tqdm.auto import tqdm
        except ImportError as error:
            raise ImportError(
                "progress=True needs tqdm: pip install tqdm, or pass a function (done, total)"
            ) from error
        self._make: Callable[[int], Any] = lambda total: tqdm(
            desc=name, total=total, unit="B", unit_scale=True, unit_divisor=1024
        )
        self._bar: Any = None

    def __call__(self, done: int, total: int) -> None:
        if self._bar is None:
            self._bar = self._make(total)
        self._bar.update(done - self._bar.n)
        if done == total:
            self._bar.close()


def as_callback(progress: Progress, name: str) -> Callable[[int, int], object]:
    if progress is True:
        return _Bar(name)
    if not callable(progress):
        raise TypeError(f"progress must be True or a function (done, total), not {progress!r}")
    return progress


def as_half(
    callback: Callable[[int, int], object] | None, half: int
) -> Callable[[int, int], object] | None:
    """For the first or the second of two equal passes."""
    if callback is None:
        return None
    return lambda done, total: callback(half * total + done, 2 * total)
