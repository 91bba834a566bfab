"""Missing values: in any wrapper, and through expressions."""

import functools
import gc
import operator
from collections import UserList, deque

import numpy as np
import pytest
from awkward import assert_same
from containers import KINDS, B, containers, library, some
from hypothesis import given
from hypothesis import strategies as st

import pygpuprim as gp

pd, pa = library("pandas"), library("pyarrow")
MASKED = np.ma.array([B, -999, 2], mask=[0, 1, 0])


def as_list(e, **options):
    """With None at each null."""
    values, nulls = (
        gp.to_numpy(gp.evaluate(own, **options)) for own in (e.fill_null(False), e.is_null())
    )
    return np.ma.array(values, mask=nulls).tolist()


def test_a_masked_dask_array(backend):
    da = library("dask.array")
    assert backend(gp.sum, da.ma.masked_equal(da.from_array(np.array([4, -999, 6])), -999)) == 10


def test_nulls_within_lists(backend):
    pl = library("polars")
    column = pl.Series([[B, 1], [2, None]], dtype=pl.Array(pl.Int64, 2))
    assert backend(gp.sum, column, 1).tolist() == [B + 1, 2]


def test_integers_beside_a_null_stay_exact(backend):
    for column in pd.Series([B, None, 2], dtype="Int64"), pa.array([7, None, 7, B, None, 2])[3:]:
        assert_same(backend(gp.sum, column), np.int64(B + 2))


@pytest.mark.parametrize("length", [3, 4])
def test_a_netcdf_variable(backend, tmp_path, length):
    with library("netCDF4").Dataset(tmp_path / "x.nc", "w") as file:
        file.createDimension("time", length)
        plain, packed = (
            file.createVariable("a", "f8", "time"),
            file.createVariable("b", "i2", "time"),
        )
        packed.scale_factor = 0.25
        for variable in plain, packed:
            variable[:3] = [1, 2, 3]
            assert_same(backend(gp.mean, variable), np.float64(2))


def test_a_null_in_a_mask_is_false(backend):
    mask = pd.Series([True, None, False], dtype="boolean")
    assert backend(gp.copy_if, np.arange(3.0), mask).tolist() == [0]
    assert backend(gp.copy_if, np.arange(3.0), ~gp.lazy(mask)).tolist() == [2]


class Wrapper:
    """Of a library that pygpuprim does not know."""

    def __init__(self, **members):
        vars(self).update(members)

    def __array__(self, dtype=None, copy=None):
        return self.array


class Sliceable:
    shape, dtype = MASKED.shape, MASKED.dtype

    def __getitem__(self, key):
        return MASKED[key]


HOLDERS = {
    "list": [MASKED],
    "items": list(MASKED),
    "0-d arrays": [MASKED[i : i + 1].reshape(()) for i in range(3)],
    "deque": deque([MASKED]),
    "UserList": UserList([MASKED]),
    "nested": ([deque([MASKED, np.zeros(3, int)])], [[[0, 0, 0], (0, 0, 0)]]),
    "columns": [pd.array([B, None]), pa.array([None, 2])],
    "gives a masked array": Wrapper(array=MASKED),
    "shows a mask": Wrapper(array=MASKED.data, mask=MASKED.mask),
    "sliceable": Sliceable(),
    "list of wrappers": [Wrapper(array=MASKED), Wrapper(array=np.zeros(3, int))],
}


@pytest.mark.parametrize("data", HOLDERS.values(), ids=HOLDERS)
def test_no_wrapper_loses_a_mask(device, data):
    assert_same(gp.sum(data, device=device), np.int64(B + 2))
    with pytest.raises(TypeError, match="fill_null"):
        gp.transpose(data, device=device)


@pytest.mark.parametrize(
    "members", [{"null_count": 1}, {"is_null": lambda: MASKED.mask}, {"isna": lambda: MASKED.mask}]
)
def test_nulls_that_cannot_be_seen_are_refused(members):
    with pytest.raises(TypeError, match="Wrapper, which has nulls"):
        gp.sum(Wrapper(array=MASKED.data, **members))
    assert gp.sum(Wrapper(array=np.arange(3), null_count=0)) == 3


def test_a_list_that_holds_itself():
    items = []
    items.append(items)
    for call in gp.sum, lambda x: gp.saxpy(1, x, x):
        with pytest.raises(ValueError, match="hold itself"):
            call(items)


def test_three_valued_logic(device):
    truths = [True, False, None]
    a, b = (pd.array(own, "boolean") for own in (np.repeat(truths, 3), truths * 3))
    for ours, theirs in [
        *((op, op) for op in (operator.and_, operator.or_, operator.xor, operator.eq)),
        (np.logical_and, operator.and_),
        (np.logical_or, operator.or_),
        (lambda a, b: ~a | (b & False), lambda a, b: ~a),
        (lambda a, b: a | True, lambda a, b: a | True),
    ]:
        expected = theirs(a, b).to_numpy(object, na_value=None).tolist()
        assert as_list(ours(gp.lazy(a), gp.lazy(b)), device=device) == expected


def _strict(op):
    return op, lambda *items: None if None in items else op(*items)


def _kleene(op, settles):
    def of_items(a, b):
        truths = [None if own is None else own > 0 for own in (a, b)]
        return int(settles) if settles in truths else None if None in truths else int(not settles)

    return lambda a, b: op(a > 0, b > 0).astype("i8"), of_items


# Each for expressions, and for Python's integers or None.
STEPS = [
    _strict(operator.add),
    _strict(lambda a, b: a * b % 7 - 3),
    _strict(lambda a, b: np.maximum(a, -b)),
    _strict(lambda a, b: (a < b) * 1),
    _strict(lambda a, b: np.isin(a + b, [0, 2]) * 1),
    _kleene(operator.and_, False),
    _kleene(operator.or_, True),
    (lambda a, b: a.fill_null(b), lambda a, b: b if a is None else a),
    (lambda a, b: a.is_null() * 1, lambda a, b: int(a is None)),
    (lambda a, b: np.where(a > 0, b, 5), lambda a, b: b if (a or 0) > 0 else 5),
    (lambda a, b: np.where(a > 0, a, b), lambda a, b: a if (a or 0) > 0 else b),
]


@some
@given(st.sampled_from([(70,), (9, 3)]), st.sampled_from([None, 16]), st.data())
def test_nulls_propagate_through_any_expression(device, shape, chunk_bytes, data):
    def small(shape, dtype, seed):
        return np.random.default_rng(seed).integers(-3, 4, shape).astype(dtype)

    made, kinds = [], [kind for kind in KINDS if kind != "pandas frame"]  # whose labels differ
    for own in shape, shape[-1:]:
        held = data.draw(containers(["i8"], own, kinds, small))
        made.append((gp.lazy(held.container), np.where(held.valid, held.items, None)))
    for ours, theirs in data.draw(st.lists(st.sampled_from(STEPS), min_size=1, max_size=4)):
        (a, a_items), (b, b_items) = data.draw(st.permutations(made))[:2]
        items = np.frompyfunc(theirs, 2, 1)(a_items, b_items)
        made.append((ours(a, b) + np.zeros(items.shape, int), items))
    e, items = made[-1]
    with gp.config(chunk_bytes=chunk_bytes, device=device):
        assert as_list(e) == items.tolist()
        assert gp.sum(e) == sum(filter(None, items.flat))


def test_an_exponent_under_a_null_is_not_negative(backend):
    exponents = np.ma.array([3, -1], mask=[0, 1])
    assert backend(gp.sum, 2 ** gp.lazy(exponents)) == 8
    assert backend(gp.sum, gp.lazy(exponents) ** exponents.data) == 27


def test_an_expression_reads_a_mask_when_it_is_used():
    x = np.ma.array([1, 2, 4], mask=[0, 0, 1])
    e = gp.lazy(x) + 0
    x.mask[0] = True
    assert gp.sum(e) == 2


def test_validity_counts_toward_the_limits():
    columns = [gp.lazy(np.ma.array([1, 1], mask=[0, i == 9])) for i in range(32)]
    assert gp.sum(functools.reduce(operator.add, columns)) == 32
    with pytest.raises(ValueError, match="32"):
        gp.sum(functools.reduce(operator.add, columns).fill_null(0))


LAST_IS_NULL = np.ma.array(np.ones((400, 2)), mask=np.arange(800) == 799)
IN_MEMORY = {
    "masked": LAST_IS_NULL,
    "mixed frame": pd.DataFrame({"a": np.ones(400, int), "b": pd.array([1.5] * 399 + [None])}),
    "categories": gp.lazy(pd.Categorical([1.5] * 399 + [None]))[:, None] + np.zeros(2),
}
WRITERS = {
    "evaluate": gp.evaluate,
    "cumsum": lambda x, **options: gp.cumsum(x, 0, **options),
    "saxpy": lambda x, **options: gp.saxpy(2, x, x, **options),
    "transpose": lambda x, **options: gp.transpose(x, (0, 1), **options),
    "copy_if": lambda x, **options: gp.copy_if(x, np.ones(400, bool), **options),
    "matmul": lambda x, **options: gp.matmul(x, np.eye(2), **options),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_a_null_in_memory_is_refused_before_anything_is_written(device, write, hdf5):
    for x in IN_MEMORY.values():
        for out in np.zeros((400, 2)), hdf5(np.zeros((400, 2))):
            with gp.config(chunk_bytes=64), pytest.raises(TypeError, match="fill_null"):
                write(x, out=out, device=device)
            assert not out[...].any()


@pytest.mark.gpu
def test_a_device_array_cannot_hold_a_null():
    on_gpu = gp.to_device(np.zeros((400, 2)))
    for x in IN_MEMORY.values():
        for write in on_gpu.copy_from, on_gpu.__iadd__, functools.partial(on_gpu.__setitem__, ...):
            with gp.config(chunk_bytes=64), pytest.raises(TypeError, match="fill_null"):
                write(x)
    assert not on_gpu.any()
    assert gp.sum(gp.lazy(on_gpu) + LAST_IS_NULL) == 799


def test_arrow_gets_its_memory_back(device):
    def use():
        column = pa.chunked_array([[1, None] * 500, [2] * 9])
        table = pa.table({"a": column, "b": column.cast("float64").dictionary_encode()})
        assert gp.sum(column.chunk(0), device=device) == 500
        assert gp.stats(table, 0, device=device).sum.tolist() == [518] * 2
        for refused in column, table.append_column("c", column.cast("string")):
            with pytest.raises(TypeError):
                gp.cumsum(refused, device=device)
        return gp.lazy(column)

    gc.collect()
    before = pa.total_allocated_bytes()
    kept = use()
    gc.collect()
    assert pa.total_allocated_bytes() > before
    assert gp.sum(kept, device=device) == 518
    del kept
    assert pa.total_allocated_bytes() == before


def test_arrow_chunks_are_listed_only_if_they_cannot_be_streamed():
    column = pa.chunked_array([[1, None], [], [5]])

    class Older:
        __module__ = "pyarrow"
        chunks = property(lambda self: pytest.fail("the chunks were listed"))
        combine_chunks = column.combine_chunks

    class Newer(Older):
        __module__ = "pyarrow"
        __arrow_c_stream__ = column.__arrow_c_stream__
        combine_chunks = None

    assert gp.sum(Older()) == gp.sum(Newer()) == 6
