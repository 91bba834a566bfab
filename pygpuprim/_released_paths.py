"""The private modules that pickles of release 0.1.0 name, as aliases of the public package."""

import sys
from importlib import import_module
from types import ModuleType

_MODULES = (
    "config copy_if cumsum device_array devices errors group_sum histogram matmul memory overlap "
    "placement predicates reduce saxpy stats streams transpose"
)


def _public(name: str) -> object:
    if name.startswith("__"):  # tools that search every module must not load any
        raise AttributeError(name)
    for module in map(import_module, ("pygpuprim", "pygpuprim.records")):
        if name in getattr(module, "__all__", ()):
            return getattr(module, name)
    raise AttributeError(f"pygpuprim has no public name {name!r}")


_alias = ModuleType(__name__)
vars(_alias).update(__getattr__=_public, __spec__=__spec__)
sys.modules.update((f"pygpuprim._{name}", _alias) for name in _MODULES.split())
