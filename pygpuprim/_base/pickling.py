"""Keeps pickles loadable: they name only public paths, and each has a format version."""

from __future__ import annotations

from collections.abc import Iterable
from types import FunctionType
from typing import Any, TypeVar

_RECORD_FORMAT = 1
_RECORDS = "pygpuprim.records"

_Record = TypeVar("_Record")


def publish(module: str, things: Iterable[Any]) -> None:
    """Make pickle name these functions and classes, and the classes' methods, by `module`."""
    for thing in things:
        members = vars(thing).values() if isinstance(thing, type) else ()
        for member in members:
            function = getattr(member, "__func__", member)  # of a classmethod
            if isinstance(function, FunctionType) and function is not _reduce_record:
                function.__module__ = module
        thing.__module__ = module


def check_format(found: object, newest: int, subject: str) -> None:
    if found not in range(1, newest + 1):
        raise ValueError(f"{subject} pickled in format {found}; upgrade pygpuprim")


def restore(kind: Any, version: int, fields: dict[str, Any]) -> Any:
    """Rebuild a pickled record. `pickle` calls this; programs need not.

    Parameters
    ----------
    kind : type
        The record's class.
    version : int
        The format that it was pickled in.
    fields : dict
        Its fields, by name.

    Returns
    -------
    object
        The record.
    """
    check_format(version, _RECORD_FORMAT, f"this {kind.__name__} was")
    if issubclass(kind, tuple):
        return kind(**fields)
    made = kind.__new__(kind)
    vars(made).update(fields)
    return made


publish(_RECORDS, [restore])


def _reduce_record(self: Any) -> Any:
    fields = self._asdict() if hasattr(self, "_asdict") else vars(self)
    return restore, (type(self), _RECORD_FORMAT, fields)


def record(kind: type[_Record]) -> type[_Record]:
    """For a named tuple or a plain class, which then pickles as its fields, by name.

    `pygpuprim.records` must list it, unless another module publishes it afterwards.
    """
    publish(_RECORDS, [kind])
    kind.__reduce__ = _reduce_record  # type: ignore[method-assign]
    return kind
