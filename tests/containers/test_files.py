"""Files and lazy arrays, which are read and written in batches."""

import signal
import threading
import weakref

import numpy as np
import pytest
from awkward import assert_same, table, values
from containers import library
from subprocesses import run_script

import pygpuprim as gp

X = table(60)
BATCH_BYTES = 4096


@pytest.fixture(autouse=True)
def _small_batches():
    with gp.config(chunk_bytes=BATCH_BYTES // 16):
        yield


@pytest.fixture(params=["h5py", "zarr"])
def stored(request, hdf5):
    def make(items):
        chunks = tuple(max(n // 2, 1) for n in items.shape)
        if request.param == "zarr":
            return library("zarr").array(items, chunks=chunks)
        return hdf5(items, chunks=chunks if items.size and chunks else None)

    return make


class Watched:
    """A file that calls `on_read` with the number of each read, and remembers its largest part."""

    def __init__(self, items, on_read=lambda number: None):
        self.items, self.on_read, self.shape, self.dtype = items, on_read, items.shape, items.dtype
        self.reads, self.largest = [], 0

    def __getitem__(self, key):
        self.on_read(len(self.reads))
        part = self.items[key].copy()
        self.reads.append(weakref.ref(part))
        self.largest = max(self.largest, part.nbytes)
        return part

    def __setitem__(self, key, part):
        self.items[key] = part
        self.largest = max(self.largest, part.nbytes)


CALLS = {
    "sum": lambda x, **options: gp.sum(x, 0, **options),
    "argmax": lambda x, **options: gp.argmax(x, 1, keepdims=True, **options),
    "mean of all": gp.mean,
    "evaluate": lambda x, **options: gp.evaluate(gp.lazy(x) * 2 - X[0], **options),
    "saxpy": lambda x, **options: gp.saxpy(2, x, X, **options),
    "transpose": gp.transpose,
    "cumsum": gp.cumsum,
    "cumsum down": lambda x, **options: gp.cumsum(x, 0, **options),
    "copy_if": lambda x, **options: gp.copy_if(x, gp.gt(0), **options),
    "rows": lambda x, **options: gp.copy_if(x, X[:, 0] > 0, **options),
    "matmul": lambda x, **options: gp.matmul(x, X[:20].T, **options),
    "matrix by vector": lambda x, **options: gp.matmul(x, X[0], **options),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@each_call
def test_a_file_as_out(backend, hdf5, call):
    expected = np.asarray(call(X, device="cpu"))
    for x in backend.put(X), hdf5(X, chunks=(7, 9)):
        out = hdf5(np.zeros_like(expected))
        result = call(x, out=out, device=backend.device)
        assert_same(out[...], expected)
        assert_same(gp.to_numpy(result), expected)


@each_call
def test_reads_and_writes_are_bounded(device, call):
    expected = np.asarray(call(X, device="cpu"))
    for x in X, Watched(X):
        out = Watched(np.zeros_like(expected))
        call(x, out=out, device=device)
        assert_same(out.items, expected)
        assert 0 < max(out.largest, getattr(x, "largest", 0)) <= 2 * BATCH_BYTES


@pytest.mark.parametrize("draw", ["random", "standard_normal", "integers"])
def test_random_numbers_into_a_file(device, hdf5, draw):
    options = {"low": 99} if draw == "integers" else {"dtype": "f4"}
    ours, theirs = (getattr(gp.random.Generator(5), draw) for _ in range(2))
    for shape in 1, (61, 51), 2:  # the first leaves half of a word
        expected = theirs(size=shape, **options)
        out = ours(out=hdf5(np.zeros_like(expected)), device=device, **options)
        assert_same(out[...], expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda x, **options: gp.saxpy(2, x, x, **options),
        lambda x, **options: gp.cumsum(x, 0, **options),
        lambda x, **options: gp.evaluate(gp.lazy(x) - gp.lazy(x)[0], **options),
        lambda x, **options: gp.evaluate(gp.lazy(x)[::-1], **options),
        lambda x, **options: gp.matmul(x, np.eye(40)[::-1], **options),
        lambda x, **options: gp.copy_if(gp.lazy(x)[::-1], np.ones(40, bool), **options),
        gp.transpose,
    ],
)
def test_out_may_be_the_file_that_is_read(device, stored, call):
    file = stored(X[:40, :40])
    with gp.config(chunk_bytes=400):
        call(file, out=file, device=device)
    assert_same(file[...], call(X[:40, :40], device="cpu"))


def test_two_handles_of_one_file(hdf5, tmp_path, monkeypatch):
    square = X[:40, :40]
    first = hdf5(square)
    gp.transpose(first, out=first.file[first.name])
    assert_same(first[...], square.T)
    zarr = library("zarr")
    monkeypatch.chdir(tmp_path)
    zarr.save_array("group/x", square)
    gp.transpose(zarr.open("group/x"), out=zarr.open(str(tmp_path / "group/x")))
    assert_same(zarr.open("group/x")[...], square.T)


def test_a_file_that_cannot_take_the_result(stored):
    out = stored(np.zeros(3))
    with pytest.raises(ValueError, match="shape"):
        gp.cumsum(np.ones(4), out=out)
    with pytest.raises(TypeError, match="dtype"):
        gp.cumsum(np.ones(3, "f4"), out=out)
    assert not out[...].any()
    with pytest.raises(ValueError, match="room for 3, and 2000 were selected"):
        gp.copy_if(np.ones(2000), gp.gt(0), out=out)


def test_read_only_files(tmp_path):
    h5py = library("h5py")
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["x"] = X
    with h5py.File(tmp_path / "x.h5") as file, pytest.raises(ValueError, match="read-only"):
        gp.evaluate(X, out=file["x"])
    zarr = library("zarr")
    zarr.save_array(str(tmp_path / "x"), X)
    with pytest.raises(ValueError, match="read-only"):
        gp.evaluate(X, out=zarr.open(str(tmp_path / "x"), mode="r"))


def test_files_with_no_axes_or_no_items(device, stored):
    with gp.config(device=device):
        assert gp.sum(stored(np.array(3.0))) == 3
        for shape in (0, 3), (3, 0):
            empty, file = np.zeros(shape), stored(np.zeros(shape))
            for call in (
                lambda x: gp.sum(x, 0),
                lambda x: gp.stats(x, 1).count,
                lambda x: gp.cumsum(x, 1),
                lambda x: gp.histogram(x)[0],
                lambda x: gp.group_sum(np.arange(x.shape[0]), x)[1],
                lambda x: gp.copy_if(x, stored(np.ones(x.shape[0], bool))),
                lambda x: gp.matmul(x, np.ones(x.shape[1])),
            ):
                assert_same(call(file), call(empty))


def test_the_same_bits_as_from_memory(backend, hdf5):
    x = values((40, 30), "f8") * 2.0 ** (np.arange(1200).reshape(40, 30) % 200)
    x = np.concatenate([x, values((3, 30), "f8"), -x])  # whose sums need the exact pass
    file, keys = hdf5(x, chunks=(7, 9), compression="gzip"), np.arange(len(x)) % 43 // 40
    for call in (
        gp.sum,
        lambda x, **options: gp.mean(x, 0, **options),
        lambda x, **options: gp.stats(x, 0, **options).sum,
        lambda x, **options: gp.sum(gp.lazy(x).T, 1, **options),
        lambda x, **options: gp.group_sum(keys, x, **options)[0],
        lambda x, **options: gp.histogram(x, **options)[0],
    ):
        assert_same(backend(call, file), call(x, device="cpu"))


@pytest.mark.gpu
def test_a_file_beside_a_device_array(hdf5):
    file, on_gpu = hdf5(X, chunks=(7, 9)), gp.empty(X.shape)
    assert_same(on_gpu.copy_from(file).to_numpy(), X)
    on_gpu[::-1] = file
    on_gpu += file
    on_gpu[X[:, 0] > 0] = hdf5(X[0])
    expected = np.where(X[:, :1] > 0, X[0], X[::-1] + X)
    assert_same(on_gpu.to_numpy(), expected)
    assert_same(on_gpu[hdf5(X > 0)].to_numpy(), expected[X > 0])
    assert gp.sum(file, where=on_gpu > 0) == X[expected > 0].sum()


@pytest.mark.parametrize("name", [*CALLS, "stats", "histogram"])
def test_progress_and_the_record_cover_every_batch(device, name):
    reports = []

    def progress(*report):
        reports.append((*report, threading.get_ident()))

    (CALLS.get(name) or getattr(gp, name))(Watched(X), device=device, progress=progress)
    done, totals, threads = zip(*reports, strict=True)
    assert len(done) > 3 and list(done) == sorted(done) and done[0] == 0
    assert [a == b for a, b in zip(done, totals, strict=True)].index(True) == len(done) - 1
    assert set(threads) == {threading.get_ident()}
    assert gp.last_run().bytes_in >= X.nbytes and gp.last_run().device.startswith(device)


def fail(*_):
    raise OSError("the disk has gone")


def press_ctrl_c():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize(("mishap", "kind"), [(fail, OSError), (press_ctrl_c, KeyboardInterrupt)])
@pytest.mark.parametrize("name", [*CALLS, "stats", "histogram"])
def test_a_call_that_is_cut_short_leaks_nothing(device, name, mishap, kind):
    call, file = CALLS.get(name) or getattr(gp, name), Watched(X, lambda n: n == 2 and mishap())
    threads, in_use = threading.active_count(), gp.memory_usage().device_in_use
    with pytest.raises(kind):
        call(file, device=device)
    gp.trim()
    assert len(file.reads) <= 3 and not any(part() is not None for part in file.reads)
    assert threading.active_count() <= threads and gp.memory_usage().device_in_use <= in_use
    assert gp.sum(Watched(X), device=device) == X.sum()


def test_other_failures_in_mid_call(device):
    class Full(Watched):
        __setitem__ = fail

    with pytest.raises(OSError, match="disk"):
        gp.evaluate(X, out=Full(X), device=device)
    with pytest.raises(ValueError, match="77"):  # on the thread that computes
        gp.group_sum(Watched(np.where(np.arange(60) == 20, 77, 0)), Watched(X), 2, device=device)
    shrunk = Watched(X)
    shrunk.items = X[:50]
    with pytest.raises(ValueError, match="a slice of x has shape"):
        gp.sum(shrunk, device=device)


def test_a_batch_is_read_while_the_last_is_computed(monkeypatch):
    reading, accumulate = threading.Event(), gp._core.accumulate

    def wait_for_the_next_read(*args):
        assert reading.wait(60)
        accumulate(*args)

    monkeypatch.setattr(gp._core, "accumulate", wait_for_the_next_read)
    assert gp.sum(Watched(X, lambda n: n and reading.set())) == X.sum()


def test_two_batches_of_a_zarr_array_are_read_at_once(monkeypatch):
    zarr = library("zarr")
    x = values((2, BATCH_BYTES // 4), "i4")
    stored, both_began = zarr.array(x, chunks=(1, x.shape[1])), threading.Barrier(2, timeout=20)
    read = zarr.Array.__getitem__
    monkeypatch.setattr(zarr.Array, "__getitem__", lambda *a: (both_began.wait(), read(*a))[1])
    assert gp.sum(stored) == x.sum()

    def fail(*_):
        raise OSError("a bad chunk")

    monkeypatch.setattr(zarr.Array, "__getitem__", fail)
    with pytest.raises(OSError, match="a bad chunk"):
        gp.sum(stored)
    assert not any(own.name.startswith("pygpuprim") for own in threading.enumerate())


def test_a_thread_that_outlives_the_main_one():
    script = """
        import h5py, threading
        def late():
            threading.main_thread().join()
            print(gp.sum(file["x"]))
        file = h5py.File("x", "w", driver="core", backing_store=False)
        file["x"] = np.ones(999)
        gp.config(chunk_bytes=64)
        threading.Thread(target=late).start()
    """
    library("h5py")
    assert run_script(script).stdout == "999.0\n"


def test_while_h5py_holds_its_lock(device, hdf5):
    sums = []
    hdf5(X).file.visititems(lambda name, x: sums.append(gp.sum(x, device=device)))
    assert sums == [X.sum()]


def test_xarray_leaves_its_file_unread(device, tmp_path):
    xr, _ = library("xarray"), library("netCDF4")
    xr.DataArray(X, dims=["y", "x"]).to_netcdf(tmp_path / "x.nc")
    with xr.open_dataarray(tmp_path / "x.nc") as x:
        assert_same(gp.sum(x[::-1].T, 0, device=device), X[::-1].sum(1))
        assert not x.variable._in_memory


def test_bad_arguments_are_refused_before_anything_is_read():
    da = library("dask.array")
    for x in Watched(X, fail), da.from_array(X).map_blocks(fail, meta=X[:0, :0]):
        with pytest.raises(np.exceptions.AxisError):
            gp.sum(x, axis=7)
        with pytest.raises(ValueError, match="shape"):
            gp.cumsum(gp.lazy(x) * 2, out=np.zeros(3))
