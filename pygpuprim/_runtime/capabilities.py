"""What a GPU's driver may lack, and how pygpuprim does without it."""

from __future__ import annotations

from .. import _core

# In the order of their bits in csrc/backend/capabilities.h.
CAPABILITIES = {
    "host-register": "pinned memory comes from cudaHostAlloc, which is slower to allocate",
    "memory-pools": "device memory comes from cudaMalloc, through a cache of pygpuprim's own",
    "concurrent-managed": (
        "managed arrays are pinned host memory, which kernels read across the link, and prefetch "
        "does nothing"
    ),
    "new-entry-points": "the GPU of another library's stream is found from its context",
    "ample-pinning": (
        f"at most {_core.SCARCE_PINNED_BYTES >> 20} MiB is pinned, so streaming has fewer buffers, "
        "and further pinned arrays are ordinary memory"
    ),
    "large-shared-memory": "kernels keep to 64 KiB a block, so fewer bins and groups are cached",
}
_BITS = {name: 1 << place for place, name in enumerate(CAPABILITIES)}

hidden: set[str] = set()


def hide(names: str) -> None:
    """Before any GPU is opened. Takes names between commas, or "all"."""
    asked = set(names.replace(",", " ").split())
    if unknown := asked - {*CAPABILITIES, "all"}:
        known = ", ".join(CAPABILITIES)
        raise ValueError(f"no capability is named {min(unknown)!r}; choose from {known} and all")
    hidden.update(CAPABILITIES if "all" in asked else asked)
    _core.hide_capabilities(sum(_BITS[name] for name in hidden))


def lacking(gpu: int) -> list[str]:
    """The hidden ones too. Starts the GPU."""
    bits = _core.gpu_lacks(gpu)
    return [name for name, bit in _BITS.items() if bits & bit]
