"""The types of the small results that other calls return, for annotations and for pickles."""

from ._arrays.memory import MemoryUsage
from ._base.pickling import restore
from ._dispatch.last_run import Run
from ._runtime.config import Config
from ._runtime.devices import DeviceInfo
from ._tools.overlap_demo import OverlapResult, Span

__all__ = ["Config", "DeviceInfo", "MemoryUsage", "OverlapResult", "Run", "Span", "restore"]
