"""How fast a GPU and its link are, from what the system reports."""

from __future__ import annotations

import functools
import os
from typing import NamedTuple

from .. import _core

_NVIDIA_GPUS, _PCI_DEVICES = "/proc/driver/nvidia/gpus", "/sys/bus/pci/devices"
_PAYLOAD_SHARE = 0.82  # of a link's bits; PCIe 5 x16 carries 52 GB/s


class Rates(NamedTuple):
    """For each nanosecond: bytes each way, and operations."""

    link: float
    float32: float
    float64: float


# An H100 on PCIe 5, for which the costs were measured. It stands in for what is not reported.
FASTEST = Rates(link=52, float32=60_000, float64=30_000)


def _read_number(folder: str, name: str) -> float:
    with open(f"{folder}/{name}") as file:
        return float(file.read().split()[0])


def link_rate(address: str, devices: str = _PCI_DEVICES) -> float:
    """From the most that both ends can do, since an idle link slows down to save power."""
    card, ends = os.path.realpath(f"{devices}/{address}"), []
    for end in card, os.path.dirname(card):
        try:
            ends.append([_read_number(end, f"max_link_{name}") for name in ("speed", "width")])
        except (OSError, ValueError, IndexError):
            break
    if not ends:
        return FASTEST.link
    gigatransfers, lanes = map(min, zip(*ends, strict=True))
    return min(gigatransfers * lanes / 8 * _PAYLOAD_SHARE or FASTEST.link, FASTEST.link)


@functools.cache
def at_best() -> Rates:
    """Of any GPU here, with no CUDA call."""
    try:
        addresses = os.listdir(_NVIDIA_GPUS)
    except OSError:
        addresses = []
    return FASTEST._replace(link=max(map(link_rate, addresses), default=FASTEST.link))


@functools.cache
def of_gpu(gpu: int) -> Rates:
    """Starts it. No rate is above `at_best`, so a GPU that loses by those loses by these."""
    capability, multiprocessors, khz, slowdown, (domain, bus, slot) = _core.gpu_speed(gpu)
    lanes = 64 if capability <= (8, 0) else 128
    float32 = 2 * lanes * multiprocessors * khz / 1e6 or FASTEST.float32
    own = link_rate(f"{domain:04x}:{bus:02x}:{slot:02x}.0"), float32, float32 / (slowdown or 1)
    return Rates(*map(min, own, at_best()))
