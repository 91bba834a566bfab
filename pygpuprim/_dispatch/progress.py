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
        self._bar.total = total
        self._bar.update(done - self._bar.n)
        if done == total:
            self._bar.close()


class Meter:
    """Turns the reports of a call's steps into those of the whole call.

    The total grows if a pass is needed that was not expected. Only the last report reaches it.
    """

    def __init__(self, progress: Progress, name: str) -> None:
        if progress is True:
            progress = _Bar(name)
        if not callable(progress):
            raise TypeError(f"progress must be True or a function (done, total), not {progress!r}")
        self._report = progress
        self._earlier = self._total = 0  # the bytes of the steps that have ended, and of all
        self._shown = self._wasted = 0  # the last report; and those before a restart
        self._has_started = self.has_raised = False

    def expect(self, total: int) -> None:
        self._total = max(self._total, self._wasted + total)

    def restart(self) -> None:
        """The work so far stays counted, as an unexpected pass would be, so no report goes back."""
        self._earlier = self._wasted = self._shown

    def __call__(self, done: int, total: int) -> None:
        """Of the step under way, which has ended when the two are equal."""
        self._total = max(self._total, self._earlier + total)
        overall = self._earlier + done
        if done == total:
            self._earlier = overall
        if overall < self._total or not self._has_started:
            self._has_started, self._shown = True, overall
            try:
                self._report(overall, self._total)
            except BaseException:
                self.has_raised = True
                raise

    def end(self) -> None:
        self._report(self._total, self._total)
