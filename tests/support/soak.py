"""Mixed GPU calls from 16 threads, each checked, while memory is watched."""

import argparse
import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from awkward import LAYOUTS, table

import pygpuprim as gp
from pygpuprim._tools.jobs import JOBS

THREADS, PERIODS = 16, 8
SLACK = 1.1  # the peaks are samples, and depend on which calls coincide


def work(seed, tables, deadline):
    choose, calls = random.Random(seed).choice, 0
    while time.monotonic() < deadline:
        (x, answers), name = choose(tables), choose(list(JOBS))
        way = choose(["host", "host", "GPU", "new stream", "pinned"])
        if way == "pinned":
            x, source = gp.empty(x.shape, memory="pinned"), x
            x[...] = source
        options = {"stream": gp.Stream()} if way == "new stream" else {"device": "cuda"}
        result = JOBS[name][0](x if way in ("host", "pinned") else gp.to_device(x), **options)
        if not np.array_equal(gp.to_numpy(result), answers[name]):
            raise AssertionError(f"{name} of {x.shape}, {way}: wrong result")
        calls += 1
    return calls


def mebibytes():
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    return np.array([resident, *gp.memory_usage()[:2]]) / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120)
    seconds = parser.parse_args().seconds
    tables = []
    for rows in 1, 30, 2000, 40_000:
        x = table(rows, rows)
        answers = {name: numpys(x) for name, (_, numpys) in JOBS.items()}
        tables += [(LAYOUTS[layout](x), answers) for layout in ("c", "fortran", "reversed")]

    gp.to_device([0])
    start, means = time.monotonic(), []
    print("mean MiB: resident, pinned, device")
    with ThreadPoolExecutor(THREADS) as pool:
        running = [pool.submit(work, seed, tables, start + seconds) for seed in range(THREADS)]
        for period in range(1, PERIODS + 1):
            samples = [mebibytes()]
            while time.monotonic() < start + seconds * period / PERIODS - 0.1:
                time.sleep(0.05)
                samples.append(mebibytes())
            means.append(np.mean(samples, 0))
            print(
                f"{time.monotonic() - start:4.0f} s", *(f"{v:7.0f}" for v in means[-1]), flush=True
            )
        print(f"{sum(thread.result() for thread in running):,} calls, all right")
    del running
    gp.trim()
    print("after trim:", gp.memory_usage())
    if (means[-1] > SLACK * means[PERIODS // 2 - 1] + 32).any() or gp.memory_usage().device_in_use:
        sys.exit("memory grew")


main()
