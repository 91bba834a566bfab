"""How long a call on host arrays would take on each device, in nanoseconds.

The figures here and in each `Cost` are fitted to 16 Xeon cores beside an H200;
`python -m benchmarks --only default-device` shows how well they choose.
"""

from __future__ import annotations

from typing import NamedTuple

from .._runtime.gpu_rates import Rates

START_NS = 300e6  # of an idle GPU, with its staging buffers
DOUBT_NS = 25e3  # a smaller saving is less than the error in waking the CPU's threads

# Bytes a nanosecond, for one thread and for any number.
_MEMORY_RATES = 14.0, 130.0
_STAGING_RATES = 9.5, 70.0
_FAULT_RATES = 6.0, 45.0

_SCALING = 0.88  # n threads do the work of n to this power
_WAKE_NS = 75e3
_LINK_SHARE_IF_STAGED = 0.82  # the copy engines share the memory with the threads
_CORE_CACHE_BYTES = 2 << 20
_REUSED_BYTES = 32 << 20  # malloc serves less than this with pages that it has touched
_CPU_CHUNK, _LEAST_GPU_CHUNK, _GPU_CHUNK = 256 << 10, 1 << 20, 2 << 20  # see csrc/exec/plan.c


class Cost(NamedTuple):
    """Of an operation, for each item that it reads unless said otherwise.

    csrc/python/call.c reads the first three fields.
    """

    core_ns: float = 0  # on one core, from its cache
    core_ns_per_byte: float = 0  # besides that
    gpu_call_ns: float = 40e3  # for the whole call's launches and waits
    call_ns: float = 0  # for the whole call, on either device
    float32_operations: float = 0  # on a GPU; or as many as would take the time of its kernels
    float64_operations: float = 0
    writes: float = 0  # bytes of the result for each byte read
    uses_every_core: bool = False  # as NumPy's BLAS does, whatever is configured
    cores_work_anyway: bool = False  # whether `core_ns` is spent before anything reaches a GPU


class Work(NamedTuple):
    """Of one call."""

    core_ns: float
    float32_operations: float
    float64_operations: float
    read: float  # bytes
    written: float
    is_fresh: bool  # whether the result is a new array
    skipped_on_cpu: float = 0  # of the bytes read


def _busy_threads(work: Work, threads: int, chunk_bytes: int) -> float:
    return min(threads, max(work.read / chunk_bytes, work.written / chunk_bytes, 1))


def _ns_to_move(nbytes: float, rates: tuple[float, float], busy: float) -> float:
    return float(nbytes / min(rates[0] * busy**_SCALING, rates[1]))


def _fault_ns(work: Work, busy: float) -> float:
    is_faulted = work.is_fresh and work.written >= _REUSED_BYTES
    return _ns_to_move(work.written, _FAULT_RATES, busy) if is_faulted else 0


def cpu_ns(cost: Cost, work: Work, threads: int) -> float:
    work = work._replace(read=work.read - work.skipped_on_cpu)
    busy = _busy_threads(work, threads, _CPU_CHUNK)
    uncached = work.read + work.written - _CORE_CACHE_BYTES * busy
    main = max(work.core_ns / busy**_SCALING, _ns_to_move(uncached, _MEMORY_RATES, busy))
    return float(cost.call_ns + _WAKE_NS * min(busy - 1, 1) + main + _fault_ns(work, busy))


def gpu_ns(cost: Cost, work: Work, threads: int, pinned_bytes: float, rates: Rates) -> float:
    """Once it has started. Threads copy what is not pinned while the link carries the rest."""
    busy = _busy_threads(work, threads, _LEAST_GPU_CHUNK)
    staged = max(work.read + work.written - pinned_bytes, 0)
    host = _ns_to_move(staged, _STAGING_RATES, busy) + _fault_ns(work, busy)
    if cost.cores_work_anyway:
        host += cpu_ns(cost, work, threads)
    link = max(work.read, work.written) / rates.link / (_LINK_SHARE_IF_STAGED if staged else 1)
    unhidden = min(host, link) * min(_GPU_CHUNK * busy / (staged or 1), 1)  # the first chunks
    kernels = work.float32_operations / rates.float32 + work.float64_operations / rates.float64
    fixed = cost.call_ns + cost.gpu_call_ns + _WAKE_NS * min(busy - 1, 1) * bool(staged)
    return fixed + max(host, link) + unhidden + kernels
