"""Device arrays past 32-bit indices and 16-bit grids, checked beyond those limits."""

import numpy as np
import pytest

import pygpuprim as gp

pytestmark = [pytest.mark.real_gpu, pytest.mark.huge]
SIZE = 2**32 + 2**20 + 7
PLACES = [2, 2**31 + 5, 2**32 + 9, SIZE - 1]


@pytest.fixture(autouse=True)
def _room():
    if gp.devices()[0].memory < 24 << 30:
        pytest.skip("needs 24 GiB on the GPU")
    yield
    gp.trim()


def marked(dtype, marks):
    x = gp.empty(SIZE, dtype)
    x.copy_from(gp.to_device(np.zeros(1, dtype))._view(0, (SIZE,), (0,)))
    for place, mark in zip(PLACES, marks, strict=True):
        x[place].copy_from(np.array(mark, dtype))
    return x


def test_reductions():
    x = marked("u1", [4, 5, 9, 9])
    assert (gp.sum(x), gp.argmax(x), gp.count_nonzero(x)) == (27, 2**32 + 9, 4)
    assert gp.argmax(x[::-1]) == 0
    assert gp.count_nonzero(gp.eq(0)(x)) == SIZE - 4


def test_reductions_along_an_axis():
    x = marked("u1", [4, 5, 9, 7])[: 65537 * 65536].reshape(65537, 65536)
    x[-1].copy_from(np.ones(65536, "u1"))
    sums = gp.sum(x, 1).to_numpy()
    assert (sums[-1], sums[2**15], sums.sum()) == (65536, 5, 65545)
    assert gp.argmax(x, 0).to_numpy()[:6].tolist() == [65536, 65536, 0, 65536, 65536, 2**15]
    assert gp.argmax(x, where=gp.eq(1)) == 2**32
    assert gp.stats(x).count == x.size
    pairs = gp.max(x.reshape(-1, 2), 1)
    assert (pairs[-1].item(), gp.sum(pairs)) == (1, 9 + 2**15)


def test_both_passes_of_a_sum():
    x = marked("f4", [2.0**100, 1, 2.0**-100, 3])
    assert gp.sum(x[3:]) == 4
    scales = np.float32([2.0**120, 2.0**60, 1, 2.0**-60])
    x[:4].copy_from(scales)
    x[-5:-1].copy_from(-scales)
    x[PLACES[1]].copy_from(np.float32(-3))
    assert gp.sum(x) == 2.0**-100
    assert gp.last_run().bytes_in == 2 * x.nbytes


def test_exact_pass_empties_its_digits_in_time():
    count = 2**30
    x = gp.empty(count + 2, "f8")
    value = 1e300 * (2 - 2.0**-52)
    x[: count // 2].copy_from(gp.to_device([value])._view(0, (count // 2,), (0,)))
    x[count // 2 :].copy_from(gp.to_device([-value])._view(0, (count // 2 + 2,), (0,)))
    x[count:].copy_from([0.5, 0.25])
    assert gp.sum(x) == 0.75


def test_saxpy_and_copy_if():
    x = marked("u1", [4, 5, 9, 7])
    gp.saxpy(2, x, x, out=x)
    assert gp.copy_if(x, gp.gt(0)).to_numpy().tolist() == [12, 15, 27, 21]
    assert gp.copy_if(x, gp.gt(20)(x)).to_numpy().tolist() == [27, 21]
    most = gp.copy_if(x, gp.ne(12))
    assert (most.size, most[2**32 + 8].item(), most[-1].item()) == (SIZE - 1, 27, 21)
    assert gp.sum(gp.copy_if(x, gp.ne(12), ordered=False)) == 63


@pytest.mark.parametrize(
    "shape", [(65540, 65536), (65537, 65537), (2**30 + 9, 4), (3, 2**32 // 3 + 9)]
)
def test_transpose(shape):
    rows, columns = shape
    turned = gp.transpose(marked("u1", [4, 5, 9, 7])[: rows * columns].reshape(shape))
    assert gp.sum(turned) == 18
    assert [turned[place % columns, place // columns].item() for place in PLACES[:3]] == [4, 5, 9]


def test_more_tiles_than_a_grid_axis_holds():
    x = np.arange(27_000_003, dtype="i4").reshape(-1, 3)
    assert np.array_equal(gp.transpose(gp.to_device(x)).to_numpy(), x.T)
    x = np.arange(70_000 * 33 * 33, dtype="i4").reshape(-1, 33, 33)
    assert np.array_equal(gp.transpose(gp.to_device(x), (0, 2, 1)).to_numpy(), x.transpose(0, 2, 1))


def test_random_numbers():
    numbers = gp.random.Generator(5).random(SIZE, "f4", device="cuda")
    for place in 2**31 + 8, SIZE - 15:
        numpys = np.random.Generator(np.random.Philox(5).advance(place // 8))
        assert np.array_equal(numbers[place : place + 15].to_numpy(), numpys.random(15, "f4"))
    assert gp.max(numbers) < 1


def test_matmul():
    x = marked("f4", [4, 5, 9, 7])
    assert gp.matmul(x, x) == 171
    rows = x[7:].reshape(-1, 64)
    weights = np.arange(64 * 5, dtype="f4").reshape(64, 5)
    product = gp.matmul(rows, gp.to_device(weights))
    assert np.array_equal(product[-1].to_numpy(), 7 * weights[-1])
    assert np.array_equal(product[2**26].to_numpy(), 9 * weights[2])
    assert gp.sum(gp.matmul(rows.T, rows)) == 155


def test_cumsum_histogram_and_group_sum():
    x = marked("u1", [4, 5, 9, 7])
    assert gp.histogram(x, 2, (0, 10))[0].to_numpy().tolist() == [SIZE - 3, 3]
    sums, counts = (result.to_numpy() for result in gp.group_sum(x, x))
    assert (sums[9], sums[7], counts[0], counts.sum()) == (9, 7, SIZE - 4, SIZE)
    running = gp.cumsum(x, dtype="u1")
    assert [running[place].item() for place in (*PLACES, 2**32)] == [4, 9, 18, 25, 9]
    del running
    x = marked("f4", [4, 5, 9, 7])
    gp.cumsum(x, out=x)
    assert [x[place].item() for place in (*PLACES, 2**32)] == [4, 9, 18, 25, 9]


def test_selections_and_take():
    x = marked("u1", [4, 5, 9, 7])
    assert [own.to_numpy().tolist() for own in gp.top_k(x, 3)] == [
        [9, 7, 5],
        [PLACES[2], PLACES[3], PLACES[1]],
    ]
    assert gp.flatnonzero(x).to_numpy().tolist() == PLACES
    assert x[PLACES].to_numpy().tolist() == [4, 5, 9, 7]
    assert gp.median(x, where=gp.gt(0)) == 6
    shares = [0.5, 1 - 4.1 / SIZE, 1 - 3.1 / SIZE, 1 - 1.1 / SIZE, 1]
    assert gp.quantile(x, shares, method="nearest").to_numpy().tolist() == [0, 0, 4, 7, 9]
    assert gp.median(gp.lazy(x) + 3) == 3


def test_sort():
    if gp.devices()[0].memory < 64 << 30:
        pytest.skip("needs 64 GiB on the GPU")
    x = marked("u1", [4, 5, 9, 7])
    assert gp.sort(x)[-5:].to_numpy().tolist() == [0, 4, 5, 7, 9]
    rows = gp.sort(x[7:].reshape(-1, 64), descending=True)
    assert (rows[-1, 0].item(), rows[2**26, 0].item(), gp.sum(rows)) == (7, 9, 21)
    del rows
    with pytest.raises(MemoryError, match="numbers at most"):
        gp.argsort(x)
