"""Random numbers, running sums, histograms and grouped sums."""

from __future__ import annotations

import functools

import numpy as np

import pygpuprim as gp
from benchmarks import cub
from benchmarks.harness import (
    SIDE,
    Call,
    check,
    event_ms,
    heading,
    normals,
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
    row("random, on the CPU", wall_ms(lambda: ours.random(ITEMS, "f4", device="cpu")), others)
    with gp.config(device="cpu", threads=1):
        row("  on one thread", timed(lambda: ours.random(ITEMS, "f4"))[1], {"NumPy": numpy_ms})
    if not gp.is_available():
        return
    with gp.config(device="cuda"):
        row("  through the GPU", wall_ms(lambda: ours.random(ITEMS, "f4")), others)

    heading("2^28 random numbers on the GPU, by wall clock with a wait")
    check("random", gp.random.Generator(0).random(ITEMS, "f4", device="cuda"), expected)
    if cupy:
        older = peers_on_the_gpu([], lambda: cupy.random.random(ITEMS, "f4"), None)
        uniforms_ms = waited_ms(lambda: ours.random(ITEMS, "f4", device="cuda"))
        row("random, beside cupy.random.random", uniforms_ms, older)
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


@functools.cache
def _keys(groups: int, hot: bool = False) -> np.ndarray:
    keys = gp.random.Generator(groups).integers(0, groups, ITEMS, "i4")
    return np.where(normals(1) < 2.326, np.int32(groups // 2), keys) if hot else keys


def _check_cumsum(result: gp.DeviceArray | np.ndarray, x: np.ndarray, axis: int = 0) -> None:
    last = result[(slice(None),) * axis + (slice(-1, None),)]
    last = last.to_numpy() if isinstance(last, gp.DeviceArray) else last
    if not np.allclose(last, gp.sum(x, axis, keepdims=True, device="cpu"), 1e-6, 1e-9):
        raise SystemExit("cumsum: wrong result")


def _beside_cub(x: gp.DeviceArray) -> None:
    heading("Running sums and histograms on the GPU, by events")
    with gp.Stream() as stream:
        out, counts = gp.empty(x.shape, "f4"), gp.empty(256, "u4")
        for name, ours, arguments in [
            ("cumsum", lambda: gp.cumsum(x, out=out), (out,)),
            ("histogram", lambda: gp.histogram(x, 256, (-4, 4)), (256, -4.0, 4.0, counts)),
        ]:
            others = {}
            if cub.library():
                others["CUB"] = event_ms(cub.bind(name, stream, x, x.size, *arguments), stream)
            row(name, event_ms(ours, stream), others)


def _grouped(x: gp.DeviceArray, groups: int, hot: bool) -> None:
    host = _keys(groups, hot)
    keys, some = gp.to_device(host), slice(ITEMS // 64)
    sums, counts = gp.group_sum(keys, x, groups)
    for ours, on_cpu in zip(
        (sums, counts), gp.group_sum(host, normals(), device="cpu"), strict=True
    ):
        check("group_sum", ours, on_cpu)
    check("group_sum", gp.group_sum(keys[some], x[some])[1], np.bincount(host[some]))
    cupy, torch = peer("cupy"), peer("torch")
    others = peers_on_the_gpu(
        [host, normals()],
        None if hot else lambda k, v: cupy.bincount(k, v, groups),
        lambda k, v: torch.bincount(k, v, groups),
    )
    name = f"group_sum, {groups:,} groups{', one of 99%' * hot}"
    row(name, waited_ms(lambda: gp.group_sum(keys, x, groups)), others)


def grouped_sums() -> None:
    heading("group_sum, NumPy in and NumPy out; and on the GPU, by wall clock with a wait")
    ours = functools.partial(gp.group_sum, _keys(1000), normals(), 1000)
    _from_the_host("group_sum", ours, lambda: np.bincount(_keys(1000), normals(), 1000))
    if gp.is_available():
        x = gp.to_device(normals())
        for groups, hot in (16, False), (1000, False), (10**6, False), (1000, True), (10**6, True):
            _grouped(x, groups, hot)


def on_the_gpu() -> None:
    host, cupy = normals(), peer("cupy")
    x = gp.to_device(host)
    _beside_cub(x)
    heading("Running sums and histograms on the GPU, by wall clock with a wait")
    for shape, axis in [
        ((ITEMS,), 0),
        ((SIDE, SIDE), 0),
        ((SIDE, SIDE), 1),
        ((ITEMS // 64, 64), 0),
    ]:
        ours = functools.partial(gp.cumsum, x.reshape(shape), axis)
        _check_cumsum(ours(), host.reshape(shape), axis)

        def theirs(array: gp.DeviceArray, axis: int = axis) -> gp.DeviceArray:
            return array.cumsum(axis)

        others = peers_on_the_gpu([host.reshape(shape)], theirs, theirs)
        row(f"cumsum, {shape}, axis {axis}", waited_ms(ours), others)
    for bins in 256, 10**6:
        ours, some = functools.partial(gp.histogram, bins=bins, range=(-4, 4)), slice(ITEMS // 64)
        check("histogram", ours(x[some])[0], np.histogram(host[some], bins, (-4, 4))[0])
        check("histogram", ours(x)[0], ours(host, device="cpu")[0])
        others = peers_on_the_gpu(
            [host],
            lambda a, bins=bins: cupy.histogram(a, bins, (-4, 4)),
            lambda a, bins=bins: a.histc(bins, -4, 4),
        )
        row(f"histogram, {bins:,} bins", waited_ms(lambda ours=ours: ours(x)), others)


def _from_the_host(name: str, ours: Call, numpys: Call) -> None:
    expected, numpy_ms = timed(numpys)
    for device, threads in [("cpu", None), ("cpu", 1)] + [("cuda", None)] * gp.is_available():
        with gp.config(device=device, threads=threads):
            result = ours()
            if name == "cumsum":
                _check_cumsum(result, normals())
            elif not np.allclose(result[0], expected[0] if "hist" in name else expected, 1e-7, 0):
                raise SystemExit(f"{name}: wrong result")
            del result
            where = "one thread" if threads else device
            row(f"{name}, {where}", wall_ms(ours, warm=True), {"NumPy": numpy_ms})


def on_the_host() -> None:
    heading("Running sums and histograms, NumPy in and NumPy out")
    x, bins = normals(), (256, (-4, 4))
    _from_the_host("cumsum", functools.partial(gp.cumsum, x), x.cumsum)
    _from_the_host(
        "histogram, 256 bins", lambda: gp.histogram(x, *bins), lambda: np.histogram(x, *bins)
    )
