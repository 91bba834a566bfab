"""The types of the small results that other calls return, for annotations and for pickles."""

from ._config import Config
from ._devices import DeviceInfo
from ._memory import MemoryUsage
from ._overlap import OverlapResult, Span
from ._pickling import publish as _publish
from ._pickling import restore
from ._placement import Run

__all__ = ["Config", "DeviceInfo", "MemoryUsage", "OverlapResult", "Run", "Span", "restore"]

_publish(__name__, [globals()[name] for name in __all__])
