"""`gp.dask` takes the same containers, and reads none of them until it is asked to."""

import pickle

import numpy as np
import pytest
from awkward import assert_same, table
from containers import B, library

import pygpuprim as gp

da, pd, pa = library("dask.array"), library("pandas"), library("pyarrow")
X = table(20)
CALLS = {
    "sum": lambda api, x: api.sum(x, 0),
    "mean": lambda api, x: api.mean(x, where=gp.gt(0)),
    "stats": lambda api, x: api.stats(x, 0).sum,
    "histogram": lambda api, x: api.histogram(x, 4)[0],
    "group_sum": lambda api, x: api.group_sum(np.arange(x.shape[0]) % 2, x)[0],
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@each_call
def test_an_hdf5_file_is_read_only_when_computed(hdf5, call):
    file = hdf5(np.zeros_like(X), chunks=(7, 9))
    result = call(gp.dask, file)
    file[...] = X
    assert_same(result.compute(), call(gp, X))


@each_call
def test_xarray_over_dask_is_read_only_when_computed(call):
    reads = []
    blocks = da.from_array(X, (9, 50)).map_blocks(
        lambda own: reads.append(1) or own, meta=X[:0, :0]
    )
    result = call(gp.dask, library("xarray").DataArray(blocks))
    assert not reads
    assert_same(result.compute(), call(gp, X))


@each_call
def test_nulls_are_skipped(call):
    masked = np.ma.masked_less(X, -99)
    masked[:9] = np.ma.masked  # a whole block
    arrow = pa.table({str(i): pa.array(own.data, mask=own.mask) for i, own in enumerate(masked.T)})
    for x in da.from_array(masked, (9, 50)), masked, arrow:
        result = pickle.loads(pickle.dumps(call(gp.dask, x))) if x is arrow else call(gp.dask, x)
        assert_same(result.compute(), call(gp, masked))


def test_null_keys_and_masks():
    keys = da.from_array(np.ma.array([0, 9, 1, 1], mask=[0, 1, 0, 0]), 2)
    where = pd.Series([True, True, None, True], dtype="boolean")
    assert gp.dask.group_sum(keys, [1, 2, 4, 8], where=where)[0].compute().tolist() == [1, 8]


def test_a_dask_frame_keeps_its_nulls_and_its_integers():
    dd = library("dask.dataframe")
    columns = {"a": pd.array([B, None, 2, None]), "b": [1, 2, 3, 4], "c": [True] * 4}
    frame = dd.from_pandas(pd.DataFrame(columns), npartitions=2)
    for x, expected in (frame.a, B + 2), (frame, [B + 2, 10, 4]), (frame[["b", "c"]], [10, 4]):
        assert gp.dask.sum(x, 0).compute().tolist() == gp.sum(x, 0).tolist() == expected


def test_stats_have_a_frames_names():
    frame = pd.DataFrame({"a": [1, 2], "b": [0.5, 1]})
    for x in frame, library("dask.dataframe").from_pandas(frame, npartitions=2):
        assert repr(gp.dask.stats(x, 0).compute()) == repr(gp.stats(frame, 0))
        assert "name" not in gp.dask.stats(x).compute().to_dict()


def test_an_unknown_length():
    x = da.from_array(X[0], 9)
    assert gp.sum(x[x > 0]) == X[0][X[0] > 0].sum()


def test_units_and_labels_that_differ():
    u, s = library("astropy.units"), pd.Series([1, 2])
    with pytest.raises(ValueError, match="different units"):
        gp.dask.histogram([100, 150] * u.cm, [0, 1, 2] * u.m)
    for call in (
        lambda: gp.dask.sum(s, where=s[::-1] > 1),
        lambda: gp.dask.stats(s, where=s[::-1] > 1),
        lambda: gp.dask.histogram(s, where=s[::-1] > 1),
        lambda: gp.dask.group_sum(s[::-1], s),
    ):
        with pytest.warns(UserWarning, match="labels differ"):
            call()
