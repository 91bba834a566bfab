"""What an item of an expression costs, for choosing the device."""

from __future__ import annotations

import functools

from .._dispatch.estimate import Cost
from .formula import ARRAY, TRANSCENDENTAL, Formula

# For a load or an operation: a core's nanoseconds for each byte, and a GPU's operations.
_SIMPLE = 0.012, 2
_COSTS = {ARRAY: (0.03, 2)}
_COSTS |= dict.fromkeys(["divide", "reciprocal", "sqrt"], (0.06, 20))
_COSTS |= dict.fromkeys(TRANSCENDENTAL, (0.12, 60))
_COSTS |= dict.fromkeys(["power", "fmod", "remainder", "floor_divide"], (0.6, 200))


@functools.lru_cache(maxsize=256)
def cost_of(formula: Formula) -> Cost:
    core_ns = float32 = float64 = 0.0
    for term in formula.terms:
        if not (term.args or term.name == ARRAY):
            continue
        ns_per_byte, operations = _COSTS.get(term.name, _SIMPLE)
        dtype = term.loop[-1] if term.loop else term.dtype
        core_ns += ns_per_byte * max(dtype.itemsize, 4)
        if dtype.char == "d":
            float64 += operations
        else:
            float32 += operations
    return Cost(core_ns, float32_operations=float32, float64_operations=float64)
