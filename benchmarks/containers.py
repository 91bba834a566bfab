"""Chunks, nulls and files, beside the same items in a plain array."""

from __future__ import annotations

import functools
import tempfile
import threading
from pathlib import Path
from typing import Any

import numpy as np

import pygpuprim as gp
from benchmarks.harness import Call, check, heading, normals, peer, reference_sum, row, turns_ms

DEVICES = ["cpu", "cuda"] if gp.is_available() else ["cpu"]
_FILE_CHUNK = 16384, 64  # 4 MiB


def _chunked(pyarrow: Any, chunks: int) -> Any:
    return pyarrow.chunked_array([part.copy() for part in np.array_split(normals(), chunks)])


def in_memory() -> None:
    heading("Chunks and nulls, beside the plain array on the same device")
    pyarrow, pandas = peer("pyarrow", False), peer("pandas", False)
    if not (pyarrow and pandas):
        print("  not measured, since it needs pyarrow and pandas")
        return
    x, nulls = normals(), normals(1) > 2.326
    all_of_it, the_rest = reference_sum(x), reference_sum(x[~nulls])
    jobs = [
        *((f"Arrow, {n} chunks", _chunked(pyarrow, n), [gp.sum], all_of_it) for n in (8, 1000)),
        ("Arrow, 1% nulls", pyarrow.array(x, mask=nulls), [gp.sum, gp.stats], the_rest),
        ("pandas, 1% nulls", pandas.arrays.FloatingArray(x, nulls), [gp.sum, gp.stats], the_rest),
    ]
    for name, column, primitives, expected in jobs:
        for primitive in primitives:
            for device in DEVICES:
                ours, plain = (
                    functools.partial(primitive, own, device=device) for own in (column, x)
                )
                check(name, ours().sum if primitive is gp.stats else ours(), expected)
                took, usual = turns_ms(ours, plain)
                row(f"{primitive.__name__}, {name}, {device}", took, {"plain": usual})


def _resident_mib() -> float:
    fields = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields.get("RssAnon", fields["VmRSS"]).split()[0]) / 1024


def _peak_extra_mib(call: Call) -> float:
    before, seen, done = _resident_mib(), [], threading.Event()

    def watch() -> None:
        while not done.wait(0.002):
            seen.append(_resident_mib())

    watcher = threading.Thread(target=watch)
    watcher.start()
    call()
    done.set()
    watcher.join()
    return max(seen, default=before) - before


def _read_in_parts(stored: Any) -> None:
    rows = 8 * _FILE_CHUNK[0]
    for start in range(0, stored.shape[0], rows):
        stored[start : start + rows]


def _beside_reading(name: str, stored: Any, table: np.ndarray) -> None:
    expected = gp.sum(table, 0, device="cpu")
    for device in DEVICES:
        ours = functools.partial(gp.stats, stored, 0, device=device)
        extra = _peak_extra_mib(lambda ours=ours: check(name, ours().sum, expected))
        took, parts, whole = turns_ms(
            ours, lambda: _read_in_parts(stored), lambda: stored[...], turns=3
        )
        row(f"stats, {name}, {device}", took, {"reading it": min(parts, whole)})
        print(f"    {extra:.0f} MiB of extra memory")


def in_files() -> None:
    heading("Column stats of a file in the page cache, beside reading it whole or in parts")
    table = normals().reshape(-1, 64)
    with tempfile.TemporaryDirectory() as folder:
        if h5py := peer("h5py", False):
            with h5py.File(f"{folder}/x.h5", "w") as file:
                stored = file.create_dataset("x", data=table, chunks=_FILE_CHUNK)
                _beside_reading("HDF5", stored, table)
        if zarr := peer("zarr", False):
            stored = zarr.create_array(f"{folder}/x.zarr", data=table, chunks=_FILE_CHUNK)
            _beside_reading("zarr with zstd", stored, table)
