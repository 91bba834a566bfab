"""The CPU time and the memory that the process's cgroups allow."""

from __future__ import annotations

import math
import os
from collections.abc import Callable

_MEMBERSHIP, _ROOT = "/proc/self/cgroup", "/sys/fs/cgroup"


def _read(*path: str) -> str:
    try:
        with open(os.path.join(*path), encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _quota_in(folder: str) -> float:
    words = _read(folder, "cpu.max").split()
    words = (
        words or (_read(folder, "cpu.cfs_quota_us") + _read(folder, "cpu.cfs_period_us")).split()
    )
    if len(words) == 2 and all(word.isdigit() and int(word) > 0 for word in words):
        return int(words[0]) / int(words[1])
    return math.inf


def _memory_in(folder: str) -> float:
    limit = (_read(folder, "memory.max") or _read(folder, "memory.limit_in_bytes")).strip()
    return int(limit) if limit.isdigit() else math.inf


def _mounts(root: str, controller: str) -> list[str]:
    """Of a v1 controller. Their names need not list the controllers as a membership does."""
    try:
        return [name for name in os.listdir(root) if controller in name.split(",")]
    except OSError:
        return []


def _tightest(
    controller: str, limit_in: Callable[[str], float], membership: str, root: str
) -> int | None:
    """Of the process's groups and their parents, rounded up; v1 or v2."""
    limit = math.inf
    for line in _read(membership).splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if controllers and controller not in controllers.split(","):
            continue
        names = [name for name in path.split("/") if name]
        for mount in _mounts(root, controller) if controllers else [""]:
            for depth in range(len(names) + 1):
                limit = min(limit, limit_in(os.path.join(root, mount, *names[:depth])))
    return None if limit == math.inf else math.ceil(limit)


def cpu_quota(membership: str = _MEMBERSHIP, root: str = _ROOT) -> int | None:
    """How many CPUs' worth of time."""
    return _tightest("cpu", _quota_in, membership, root)


def memory_limit(membership: str = _MEMBERSHIP, root: str = _ROOT) -> int | None:
    """In bytes; None unless it is below the host's memory."""
    limit = _tightest("memory", _memory_in, membership, root)
    host = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return limit if limit is not None and limit < host else None
