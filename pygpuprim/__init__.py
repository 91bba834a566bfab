"""GPU primitives for NumPy users, with correctly rounded sums and a threaded CPU back end."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from . import _released_paths  # noqa: F401
from ._arrays.device_array import DeviceArray
from ._arrays.memory import empty, memory_usage, to_device, to_numpy, trim
from ._base.errors import CudaError, NoDeviceError
from ._base.pickling import publish as _publish
from ._dispatch.last_run import last_run
from ._expr.predicates import Predicate, between, eq, ge, gt, isfinite, isnan, le, lt, ne, notnan
from ._ops.copy_if import copy_if
from ._ops.cumsum import cumsum
from ._ops.histogram import histogram
from ._ops.matmul import matmul
from ._ops.reduce_functions import (
    all,
    any,
    argmax,
    argmin,
    count_nonzero,
    max,
    mean,
    min,
    prod,
    reduce,
    std,
    sum,
    var,
)
from ._ops.saxpy import saxpy
from ._ops.stats import Stats, stats
from ._ops.transpose import transpose
from ._runtime.config import config
from ._runtime.devices import devices, is_available
from ._runtime.streams import Event, Stream

__version__ = "0.1.0"

__all__ = [
    "CudaError",
    "DeviceArray",
    "Event",
    "Expr",
    "NoDeviceError",
    "Predicate",
    "Stats",
    "Stream",
    "aggregate",
    "all",
    "any",
    "argmax",
    "argmin",
    "argsort",
    "between",
    "config",
    "copy_if",
    "count_nonzero",
    "cumsum",
    "devices",
    "empty",
    "eq",
    "evaluate",
    "flatnonzero",
    "ge",
    "group_sum",
    "gt",
    "histogram",
    "is_available",
    "isfinite",
    "isnan",
    "last_run",
    "lazy",
    "le",
    "lt",
    "matmul",
    "max",
    "mean",
    "median",
    "memory_usage",
    "min",
    "nanmax",
    "nanmean",
    "nanmedian",
    "nanmin",
    "nanquantile",
    "nanstd",
    "nansum",
    "nanvar",
    "ne",
    "notnan",
    "overlap_demo",
    "prod",
    "quantile",
    "reduce",
    "saxpy",
    "sort",
    "stats",
    "std",
    "sum",
    "take",
    "to_device",
    "to_numpy",
    "top_k",
    "transpose",
    "trim",
    "unique",
    "var",
]

_publish(__name__, [globals()[name] for name in __all__ if name in globals()])

if _TYPE_CHECKING:
    from . import dask as dask
    from . import labs as labs
    from . import random as random
    from . import records as records
    from ._expr.evaluate import evaluate
    from ._expr.expr import Expr, lazy
    from ._ops.group.aggregate import aggregate
    from ._ops.group.group_sum import group_sum
    from ._ops.group.unique import unique
    from ._ops.nan_functions import nanmax, nanmean, nanmin, nanstd, nansum, nanvar
    from ._ops.order.flatnonzero import flatnonzero
    from ._ops.order.quantile import median, nanmedian, nanquantile, quantile
    from ._ops.order.sort import argsort, sort
    from ._ops.order.take import take
    from ._ops.order.top_k import top_k
    from ._tools.overlap_demo import overlap_demo
else:
    _LOADED_ON_FIRST_USE = {
        name: module
        for module, names in {
            "._expr.evaluate": "evaluate",
            "._expr.expr": "Expr lazy",
            "._ops.group.aggregate": "aggregate",
            "._ops.group.group_sum": "group_sum",
            "._ops.group.unique": "unique",
            "._ops.nan_functions": "nanmax nanmean nanmin nanstd nansum nanvar",
            "._ops.order.flatnonzero": "flatnonzero",
            "._ops.order.quantile": "median nanmedian nanquantile quantile",
            "._ops.order.sort": "argsort sort",
            "._ops.order.take": "take",
            "._ops.order.top_k": "top_k",
            "._tools.overlap_demo": "overlap_demo",
        }.items()
        for name in names.split()
    }

    def __getattr__(name: str) -> object:
        import importlib

        if name in _LOADED_ON_FIRST_USE:
            module = importlib.import_module(_LOADED_ON_FIRST_USE[name], __name__)
            return globals().setdefault(name, getattr(module, name))
        if name not in ("dask", "labs", "random", "records"):
            raise AttributeError(f"module 'pygpuprim' has no attribute {name!r}")
        return importlib.import_module(f".{name}", __name__)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
