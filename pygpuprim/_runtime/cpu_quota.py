"""How many CPUs' worth of time the process's cgroups allow."""

from __future__ import annotations

import math
import os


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


def _mounts(root: str) -> list[str]:
    """Of v1's cpu controller. Their names need not list the controllers as a membership does."""
    try:
        return [name for name in os.listdir(root) if "cpu" in name.split(",")]
    except OSError:
        return []


def cpu_quota(membership: str = "/proc/self/cgroup", root: str = "/sys/fs/cgroup") -> int | None:
    """The tightest quota of the process's groups and their parents, rounded up; v1 or v2."""
    quota = math.inf
    for line in _read(membership).splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = [name for name in path.split("/") if name]
        for mount in _mounts(root) if controllers else [""]:
            for depth in range(len(names) + 1):
                quota = min(quota, _quota_in(os.path.join(root, mount, *names[:depth])))
    return None if quota == math.inf else math.ceil(quota)
