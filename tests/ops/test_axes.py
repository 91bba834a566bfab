"""Reductions along axes, and with `where=`."""

import math
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from awkward import (
    FLOATS,
    LAYOUTS,
    NUMERIC,
    arrays,
    assert_same,
    axes_of,
    chunk_sizes,
    layouts,
    selections,
    values,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import MOMENTS, OPS, assert_as_promised, check, expected

import pygpuprim as gp

pytestmark = pytest.mark.filterwarnings("ignore:Mean of empty", "ignore:Degrees of freedom")


@settings(max_examples=300)
@given(data=st.data(), x=arrays(), op=st.sampled_from(OPS + MOMENTS), chunk=chunk_sizes)
def test_any_layout_axes_and_selection(backend, data, x, op, chunk):
    axis = data.draw(axes_of(x, tuples=not op.startswith("arg")))
    with gp.config(chunk_bytes=chunk):
        check(backend, op, x, axis, *data.draw(selections(x)))


@given(
    data=st.data(),
    x=arrays(["i2", "f4"]),
    layout=layouts,
    keepdims=st.booleans(),
    chunk=chunk_sizes,
)
def test_out_in_any_layout(backend, data, x, layout, keepdims, chunk):
    axis = data.draw(axes_of(x))
    wanted = np.reshape(expected("sum", x, axis), np.sum(x, axis, keepdims=keepdims).shape)
    out = LAYOUTS[layout](np.asarray(np.ones_like(wanted)))
    out = backend.put(out) if data.draw(st.booleans()) else out
    with gp.config(chunk_bytes=chunk):
        assert (
            gp.sum(backend.put(x), axis, keepdims=keepdims, out=out, device=backend.device) is out
        )
    assert_same(backend.get(out), np.asarray(wanted))


def test_keepdims_of_no_axes_is_a_scalar_as_in_numpy(device):
    assert_same(gp.sum(2.5, keepdims=True, device=device), np.float64(2.5))


# Between them these reach every way in which a back end cuts a chunk up.
ROWS = [(1, 9001), (3, 20_000), (40, 1000), (300, 64), (700, 16), (3000, 4), (2500, 7)]
COLUMNS = [(9001, 3), (300, 130), (150, 1000), (3, 9001)]
SLABS = [(70, 50, 3), (2, 3000, 64), (2, 40, 700), (2, 1, 9001)]
SHAPES = [*((*shape, 1) for shape in ROWS), *((1, *shape) for shape in COLUMNS), *SLABS]


@pytest.mark.parametrize("dtype", NUMERIC)
def test_every_geometry_against_numpy(backend, dtype):
    for shape in SHAPES:
        x = values(shape, dtype)
        x = np.round(x) if dtype in FLOATS else x  # which NumPy too adds exactly, in float64
        mask = values(shape, "?", 1)
        mask[:, 0] = True
        on_backend = backend.put(x)
        for where, kept in (None, True), (backend.put(mask), mask):
            wide = "f8" if dtype in FLOATS else None
            assert_same(
                backend(gp.sum, on_backend, 1, where=where, dtype=wide),
                x.sum(1, wide, where=kept) + 0,
            )
            hidden = np.where(kept, x, x[:, :1])
            assert_same(backend(gp.argmax, on_backend, 1, where=where), hidden.argmax(1))
            np.testing.assert_array_equal(
                backend(gp.min, on_backend, 1, where=where), hidden.min(1)
            )
            if dtype != "f2":
                np.testing.assert_allclose(
                    backend(gp.var, on_backend, 1, where=where), x.var(1, "f8", where=kept), 1e-6
                )


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("rows", [2, 100, 5000])
@pytest.mark.parametrize("columns", [3, 150])
def test_only_some_sums_need_the_exact_pass(backend, dtype, rows, columns):
    top = np.finfo(dtype).maxexp - 5
    large = values((rows, columns), dtype).astype("f8")
    large[:, ::2] *= 2.0 ** (np.arange(rows)[:, None] * 37 % top)
    large[0, ::2], large[1, ::2] = 2.0**top, 2.0 ** (top // 2)
    rest = (np.arange(columns)[None] + 1) * float(np.finfo(dtype).smallest_normal)
    x = np.concatenate([large, rest, np.full((1, columns), np.nan), -large]).astype(dtype)
    for table, axis in (x, 0), (x.T.copy(), 1):
        for chunk, where in (None, gp.notnan()), (x.nbytes // 5, backend.put(table == table)):
            with gp.config(chunk_bytes=max(chunk, 200) if chunk else None):
                assert_same(backend(gp.sum, table, axis, where=where), rest[0].astype(dtype))
                assert_same(
                    backend(gp.mean, table, axis, where=where),
                    (rest[0] / (2 * rows + 1)).astype(dtype),
                )
                assert_same(backend(gp.stats, table, axis, where=where).sum, rest[0].astype(dtype))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_column_sum_is_the_sum_of_the_column(backend, dtype):
    x = values((70_001, 5), dtype)
    x -= x.mean(0)
    x[[5, 60_000], [1, 2]] = np.inf, np.nan
    wanted = np.array([gp.sum(column) for column in x.T])
    assert_same(backend(gp.sum, x, 0), wanted)
    assert backend.run.bytes_in == x.nbytes


def test_column_mean_of_many_ones(backend):
    assert backend(gp.mean, np.broadcast_to(np.float32(1), (3 * 2**23, 3)), 0).tolist() == [1] * 3


def test_a_predicate_of_many_ranges_or_none(backend):
    x = values((300, 40), "i1")
    several = gp.eq(3) | gp.between(10, 50) | gp.between(-90, -70) | gp.eq(77)
    check(backend, "sum", x, 0, several, several(x))
    check(backend, "count_nonzero", x, 1, gp.gt(200), False)


def test_empty_axes(backend):
    x = np.empty((4, 0))
    assert backend(gp.max, x, 0).shape == (0,)
    assert backend(gp.sum, x, 1).tolist() == [0] * 4
    assert backend(gp.max, x, 1, initial=7).tolist() == [7] * 4
    with pytest.raises(ValueError, match="empty"):
        backend(gp.max, x, 1)
    with pytest.raises(ValueError, match="empty"):  # before there is no memory for the result
        backend(gp.max, np.empty((0, 2**45)), 0)


@pytest.mark.parametrize("dtype", NUMERIC)
def test_initial(backend, dtype):
    x, mask = values((50, 3), dtype), values((50, 3), "?", 1)
    for op in "min", "max":
        for axis in None, 1:
            for initial in 0, 1, x[0, 0]:
                result = backend(getattr(gp, op), x, axis, where=mask, initial=initial)
                assert_as_promised(op, result, getattr(x, op)(axis, where=mask, initial=initial))
    assert np.isnan(backend(gp.min, np.ones(3), initial=math.nan))


def test_the_first_selected_item_wins_even_with_the_least_key(backend):
    for least in -np.inf, np.iinfo("i8").min, False:
        x = np.full((2000, 3), least)
        assert backend(
            gp.argmax, x, 0, where=np.arange(2000)[:, None] >= [0, 77, 1999]
        ).tolist() == [0, 77, 1999]


def test_initial_at_the_edge_of_an_integer_type():
    assert gp.max([1], initial=2**63 - 1) == 2**63 - 1
    with pytest.raises(OverflowError):
        gp.min([1], initial=np.float64(2**63 - 1))


def test_an_index_runs_along_one_axis():
    for axes in (0,), [0, 1], np.arange(2):
        with pytest.raises(TypeError, match="one axis"):
            gp.argmax(np.ones((2, 2, 2)), axes)


@pytest.mark.gpu
def test_threads_that_share_a_stream_keep_their_exact_passes():
    stream = gp.Stream()
    rows = [
        gp.to_device([[1e100, 1e50, 1, -1e100, -1e50]]),
        gp.to_device([[1e308, 1e308, 1, -1e308, -1e308]]),
    ]

    def sums(x):
        return {total.item() for total in [gp.sum(x, 1, stream=stream) for _ in range(300)]}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(sums, rows * 2)) == [{1}] * 4


def test_too_few_items_warn(device):
    x = np.array([[1.0, np.nan], [2, np.nan]])
    with pytest.warns(RuntimeWarning, match="Mean of empty") as caught:
        assert_same(gp.mean(x, 0, where=gp.notnan(), device=device), np.array([1.5, np.nan]))
    assert caught[0].filename == __file__
    for where in None, gp.notnan():
        with pytest.warns(RuntimeWarning, match="Degrees of freedom"):
            assert gp.var(x[:, 0], ddof=2, where=where, device=device) == np.inf
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert gp.var(x, ddof=1, where=gp.notnan(), device=device) == 0.5


def test_out_may_overlap_the_input_or_the_mask(backend):
    x = backend.put(np.arange(3000.0).reshape(3, -1))
    mask = backend.put(np.ones((3, 1000), bool))
    with gp.config(chunk_bytes=1000):
        gp.any(x, 0, where=mask, out=mask[0, ::-1], device=backend.device)
        gp.sum(x, 0, out=x[1, ::-1], device=backend.device)
    assert backend.get(x)[1, ::-1].tolist() == list(range(3000, 6000, 3))
    assert backend.get(mask).all()


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"axis": 2}, np.exceptions.AxisError, "out of bounds"),
        ({"axis": (0, -2)}, ValueError, "repeated"),
        ({"axis": 1.0}, TypeError, "integer"),
        ({"axis": 0, "where": np.ones(2, bool)}, ValueError, r"mask\[:, None\]"),
        ({"axis": 0, "where": np.ones((1, 2, 3), bool)}, ValueError, "broadcast"),
        ({"axis": 0, "where": np.ones(3)}, TypeError, "float64"),
        ({"axis": 0, "where": gp.notnan}, TypeError, r"gp.notnan\("),
        ({"axis": 0, "where": lambda v: v}, TypeError, "Python function"),
        ({"axis": 1}, ValueError, "shape"),
        ({"axis": 0, "initial": -1}, OverflowError, "out of bounds"),
        ({"axis": 0, "initial": np.float16(256)}, OverflowError, "out of bounds"),
        ({"axis": ""}, TypeError, "integer"),
        ({"axis": 0, "initial": math.nan}, ValueError, "NaN"),
        ({"axis": 0, "initial": "1"}, TypeError, "real number"),
        ({"axis": 0, "initial": [1, 2]}, TypeError, "real number"),
    ],
)
def test_bad_arguments_write_nothing(options, error, words):
    out = np.full(3, 9, "u1")
    with pytest.raises(error, match=words):
        gp.max(np.ones((2, 3), "u1"), out=out, **options)
    assert out.tolist() == [9] * 3
