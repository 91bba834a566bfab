"""Draws random bits on the GPU and counts the ones there, so only the count crosses the link."""

import argparse
import time

import pygpuprim as gp

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--bits", type=int, default=10**9)
count = parser.parse_args().bits

if gp.is_available():
    for _ in range(2):  # the first round loads the kernels and fills the memory pool
        start = gp.Event().record()
        bits = gp.random.Generator(0).integers(0, 2, count, bool, device="cuda")
        drawn = gp.Event().record()
        total = gp.count_nonzero(bits, keepdims=True)
        counted = gp.Event().record()
        ones = total.item()
        del bits
    timing = (
        f"drawn in {start.elapsed_ms(drawn):.3f} ms and counted in "
        f"{drawn.elapsed_ms(counted):.3f} ms on {gp.devices()[0].name}"
    )
else:
    began = time.perf_counter()
    ones = gp.count_nonzero(gp.random.Generator(0).integers(0, 2, count, bool))
    timing = f"in {(time.perf_counter() - began) * 1e3:.0f} ms on the CPU, as there is no GPU"

print(f"{ones:,} ones in {count:,} bits, {timing}")
