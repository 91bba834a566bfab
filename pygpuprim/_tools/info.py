"""The devices at hand, and the fallbacks in use on them."""

from __future__ import annotations

import contextlib
import os
from typing import Any

import numpy as np

import pygpuprim as gp

from .. import _core
from .._runtime import capabilities, cgroups, config
from .._runtime.devices import parse_device, why_unusable


def _why_from_ptx(major: int, minor: int) -> str | None:
    if os.environ.get("CUDA_FORCE_PTX_JIT") == "1":
        return "hidden by CUDA_FORCE_PTX_JIT"
    built = [divmod(int(number), 10) for number in _core.MACHINE_CODE.split()]
    if any((major, 0) <= own <= (major, minor) for own in built):
        return None
    return f"not built for compute capability {major}.{minor}"


def _fallbacks(device: str, compute_capability: tuple[int, int]) -> list[dict[str, str]]:
    gpu = parse_device(device)
    if why_unusable(gpu):
        return []
    with contextlib.suppress(MemoryError):
        _core.pinned_bytes(gpu, 1)  # only trying shows that a driver declines to register memory
    found = {
        name: (
            "hidden by PYGPUPRIM_HIDE" if name in capabilities.hidden else "not offered here",
            capabilities.CAPABILITIES[name],
        )
        for name in capabilities.lacking(gpu)
    }
    if cause := _why_from_ptx(*compute_capability):
        found["machine-code"] = (
            cause,
            "the driver compiles PTX on first calls, which takes seconds; a build on this machine "
            "avoids that",
        )
    if limit := cgroups.memory_limit():
        found["host-memory"] = (
            f"limited to {limit / 2**30:.1f} GiB by a cgroup",
            "at most 7/8 of that is pinned, and streaming keeps to about 1/8",
        )
    return [
        {"device": device, "capability": name, "cause": cause, "effect": effect}
        for name, (cause, effect) in found.items()
    ]


def facts() -> dict[str, Any]:
    gpus = gp.devices()
    return {
        "version": gp.__version__,
        "numpy": np.__version__,
        "cpu": {"threads": config.thread_count(), "instruction_set": _core.instruction_sets()[-1]},
        "gpus": [gpu._asdict() for gpu in gpus],
        "gpu_error": why_unusable(),
        "fallbacks": [
            own for gpu in gpus for own in _fallbacks(gpu.device, gpu.compute_capability)
        ],
    }


def text(found: dict[str, Any]) -> str:
    lines = [
        "pygpuprim {version}, NumPy {numpy}".format_map(found),
        "cpu: {threads} threads, {instruction_set}".format_map(found["cpu"]),
    ]
    for gpu in found["gpus"]:
        major, minor = gpu["compute_capability"]
        lines.append(
            f"{gpu['device']}: {gpu['name']}, compute capability {major}.{minor}, "
            f"{gpu['memory'] / 2**30:.1f} GiB at up to {gpu['peak_gb_per_s']:.0f} GB/s, "
            f"{gpu['multiprocessors']} SMs, {gpu['copy_engines']} copy engines"
        )
        lines += [
            "  {capability} is {cause}: {effect}".format_map(own)
            for own in found["fallbacks"]
            if own["device"] == gpu["device"]
        ]
    if found["gpu_error"]:
        lines.append(f"no GPU in use: {found['gpu_error']}")
    return "\n".join(lines)
