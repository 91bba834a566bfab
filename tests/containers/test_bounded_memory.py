"""No container is loaded or joined whole."""

import tracemalloc

import numpy as np
import pytest
from containers import library
from subprocesses import run_script

import pygpuprim as gp

ROWS, COLUMNS = 1 << 18, 8


def _columns(x):
    return {str(i): x[:, i].astype("f8" if i else "i8") for i in range(COLUMNS)}


def _chunked(x):
    return library("pyarrow").chunked_array(np.split(x.ravel(), 16))


def _grown(x):
    frame = library("pandas").DataFrame()
    for i in range(COLUMNS):
        frame[i] = x[:, i]
    return frame


HOLDERS = {
    "h5py": None,
    "zarr": lambda x: library("zarr").array(x, chunks=(ROWS // 32, COLUMNS)),
    "dask": lambda x: (
        library("dask.array").ones(x.shape, chunks=(ROWS // 32, COLUMNS)).map_blocks(np.copy)
    ),
    "masked": lambda x: np.ma.array(x, mask=x < 0),
    "chunked Arrow": _chunked,
    "frame built column by column": _grown,
    "mixed frame": lambda x: library("pandas").DataFrame(_columns(x)),
    "Arrow table": lambda x: library("pyarrow").table(_columns(x)),
}


@pytest.mark.parametrize("kind", HOLDERS)
def test_stats_takes_little_memory(hdf5, kind):
    x = np.ones((ROWS, COLUMNS))
    data, arrow = (HOLDERS[kind] or hdf5)(x), library("pyarrow")
    gp.stats(gp.lazy(data)[:1])  # which imports what it needs
    pool = arrow.default_memory_pool()
    arrows_before = pool.max_memory()
    tracemalloc.start()
    try:
        with gp.config(chunk_bytes=x.nbytes >> 9, device="cpu"):
            totals = [np.sum(gp.stats(data, axis).sum) for axis in (None, 0)]
        peak = tracemalloc.get_traced_memory()[1] + pool.max_memory() - arrows_before
    finally:
        tracemalloc.stop()
    assert totals == [x.size] * 2
    assert peak < x.nbytes / 4


def test_a_file_several_times_larger_than_the_memory_is_standardised(device, tmp_path):
    """CUDA reserves too many addresses for a cap on those, so the cap is on writable memory."""
    library("h5py")
    script = f"""
        import h5py, os, re, resource

        ROOM, ROWS = 64 << 20, 1 << 16
        block = np.random.default_rng(0).normal(np.arange(8), np.arange(1, 9), (ROWS, 8))
        repeats = 4 * ROOM // block.nbytes
        gp.config(device={device!r}, threads=2, chunk_bytes=1 << 19)
        source, target = (h5py.File(os.path.join({str(tmp_path)!r}, name), "w") for name in "ab")
        x = source.create_dataset("x", (repeats * ROWS, 8), "f8", chunks=(ROWS // 4, 8))
        for i in range(repeats):
            x[i * ROWS : (i + 1) * ROWS] = block
        z = target.create_dataset("z", x.shape, x.dtype, chunks=x.chunks)

        def standardise(x, out):
            stats = gp.stats(x, axis=0)
            gp.evaluate((gp.lazy(x) - stats.mean) / stats.std(), out=out)
            return stats

        standardise(gp.lazy(x)[: 5 * ROWS], None)  # starts the GPU and the threads
        held = int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
        resource.setrlimit(resource.RLIMIT_DATA, (held + ROOM, held + ROOM))
        try:
            x[...]
        except MemoryError:
            print("too large")
        stats = standardise(x, z)
        assert gp.last_run().device.startswith({device!r})
        assert (stats.mean == gp.mean(block, 0)).all() and np.allclose(stats.std(), block.std(0))
        expected = (block - stats.mean) / stats.std()
        print(all((z[i * ROWS : (i + 1) * ROWS] == expected).all() for i in range(repeats)))
        for file in source, target:
            os.remove(file.filename)
    """
    assert run_script(script).stdout.split("\n") == ["too large", "True", ""]
