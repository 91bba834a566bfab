"""Random numbers, running sums, histograms and grouped sums."""

from __future__ import annotations

import numpy as np

import pygpuprim as gp
from benchmarks.harness import (
    SIDE,
    check,
    heading,
    peer,
    peers_on_the_gpu,
    row,
    timed,
    waited_ms,
    wall_ms,
)

ITEMS = SIDE * SIDE


def random_numbers() -> None:
    heading("2^28 random float32, as a NumPy array")
    numpys = np.random.Generator(np.random.Philox(0))
    expected, numpy_ms = timed(lambda: numpys.random(ITEMS, "f4"))
    check("random", gp.random.Generator(0).random(ITEMS, "f4"), expected)
    ours, cupy, torch = gp.random.Generator(0), peer("cupy"), peer("torch")
    others = {"NumPy": numpy_ms}
    if cupy:
        theirs = cupy.random.default_rng(0)
        others["CuPy"] = wall_ms(lambda: theirs.random(ITEMS, "f4").get())
    row("random, on the CPU", wall_ms(lambda: ours.random(ITEMS, "f4")), others)
    with gp.config(threads=1):
        row("  on one thread", timed(lambda: ours.random(ITEMS, "f4"))[1], {"NumPy": numpy_ms})
    if not gp.is_available():
        return
    with gp.config(device="cuda"):
        row("  through the GPU", wall_ms(lambda: ours.random(ITEMS, "f4")), others)

    heading("2^28 random numbers on the GPU, by wall clock with a wait")
    check("random", gp.random.Generator(0).random(ITEMS, "f4", device="cuda"), expected)
    for name, arguments, torchs in [
        ("random", (ITEMS, "f4"), lambda: torch.rand(ITEMS, device="cuda")),
        ("standard_normal", (ITEMS, "f4"), lambda: torch.randn(ITEMS, device="cuda")),
        (
            "integers",
            (0, 1000, ITEMS, "i4"),
            lambda: torch.randint(1000, (ITEMS,), dtype=torch.int32, device="cuda"),
        ),
    ]:
        row(
            name,
            waited_ms(lambda n=name, a=arguments: getattr(ours, n)(*a, device="cuda")),
            peers_on_the_gpu([], lambda n=name, a=arguments: getattr(theirs, n)(*a), torchs),
        )
