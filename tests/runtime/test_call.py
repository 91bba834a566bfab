"""What every call does around its primitive: `out=`, progress and the record."""

import itertools

import numpy as np
import pytest
from awkward import assert_same, table, values
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided

import pygpuprim as gp
from pygpuprim._tools.jobs import JOBS

CANCELLING = np.tile([1e100, 1e50, 1, -1e100, -1e50], 999)


def reported(call, *arguments, **options):
    """The result, and the reports, which must run once from nothing to everything."""
    reports = []
    result = call(*arguments, progress=lambda *report: reports.append(report), **options)
    done, totals = zip(*reports, strict=True)
    assert (list(done), list(totals)) == (sorted(done), sorted(totals))
    assert done[0] == 0
    assert [own == total for own, total in reports] == [False] * (len(reports) - 1) + [True]
    return result, reports


@pytest.mark.parametrize("name", sorted(set(JOBS) - {"sum (exact pass)", "random"}))
def test_progress_ends_once(device, name):
    reported(JOBS[name][0], table(40), device=device)


def test_the_exact_pass_counts(backend):
    total, reports = reported(backend, gp.sum, CANCELLING)
    assert total == 999
    assert reports[0] == (0, CANCELLING.nbytes)
    assert reports[-1][1] == backend.run.bytes_in == 2 * CANCELLING.nbytes


def test_the_pass_that_finds_a_histograms_range_counts(backend):
    x = values(3000, "f4")
    with gp.config(chunk_bytes=4096):
        backend(gp.histogram, x, 5, (0, 1))
        one_pass = backend.run
        _, reports = reported(backend, gp.histogram, x, 5)
    assert {total for _, total in reports} == {2 * x.nbytes}
    assert backend.run[2:5] == (2 * x.nbytes, 5 * 8, 2 * one_pass.chunks)


def test_every_pass_of_a_group_sum_counts(backend):
    """One finds the greatest key. A term that widens the table costs none."""
    keys, x = np.arange(100_000) % 30_000, np.ones(100_000)
    x[1] = 1e300
    (sums, _), reports = reported(backend, gp.group_sum, keys, x)
    assert sums[:3].tolist() == [4, 1e300, 4]
    assert {total for _, total in reports} == {backend.run.bytes_in} == {2 * keys.nbytes + x.nbytes}


@pytest.mark.gpu
def test_the_pass_that_counts_for_a_copy_if_counts():
    x = gp.to_device(np.arange(2**20))
    gp.trim()
    with gp.config(device_memory_limit=gp.memory_usage().device_in_use + x.nbytes // 2):
        kept, reports = reported(gp.copy_if, x, gp.lt(10))
    assert gp.last_run()[2:4] == (2 * x.nbytes, kept.nbytes) == (reports[-1][1], 80)


def test_a_temporary_is_no_pass(backend):
    x = backend.put(np.arange(100.0))
    _, reports = reported(gp.saxpy, 2, x, x, out=x[::-1], device=backend.device)
    assert gp.last_run()[2:4] == (1600, 800)
    assert reports[-1] == (1600, 1600)


def test_a_result_that_is_fetched_leaves_the_record(backend):
    assert backend(gp.matmul, np.ones(9), np.ones(9)) == 9
    assert backend.run[2:4] == (144, 8)


def test_a_failed_call_and_a_nested_one_leave_the_record(device):
    x = np.ones(50)
    gp.histogram(x, device=device, progress=lambda *_: gp.sum(np.ones(7)))
    assert gp.last_run().bytes_in == 2 * x.nbytes
    with pytest.raises(ValueError, match="not finite"):
        gp.histogram([1, np.inf], device=device)
    assert gp.last_run().bytes_in == 2 * x.nbytes


def test_the_bar_grows_with_a_second_pass(capsys):
    gp.sum(CANCELLING, progress=True)
    assert "78.0k/78.0k" in capsys.readouterr().err.split("\r")[-1]


def strided(backend, shape, strides):
    if backend.name == "resident":
        return gp.to_device(np.zeros(999))._view(4000, shape, strides)
    return as_strided(np.zeros(999)[500:], shape, strides)


@pytest.mark.parametrize(
    "call",
    [
        lambda x, **o: gp.saxpy(2, x, x, **o),
        gp.transpose,
        gp.cumsum,
        lambda x, **o: gp.sum(x, (), **o),
        lambda x, **o: gp.copy_if(x, gp.gt(0), **o),
        lambda x, **o: gp.matmul(np.eye(6), x, **o),
        lambda x, **o: gp.random.Generator(0).random(**o),
    ],
)
def test_an_out_that_overlaps_itself_is_refused(backend, call):
    with pytest.raises(ValueError, match=r"out has strides \(4,\), so its items share memory"):
        call(np.ones(6), out=strided(backend, (6,), (4,)), device=backend.device)


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(-70, 70)), min_size=1, max_size=3))
def test_an_out_is_refused_only_if_two_items_share_a_byte(backend, axes):
    shape, strides = zip(*axes, strict=True)
    starts = sorted(int(np.dot(index, strides)) for index in np.ndindex(shape))
    x, out = values(shape, "f8"), strided(backend, shape, strides)
    if any(after - before < 8 for before, after in itertools.pairwise(starts)):
        with pytest.raises(ValueError, match="share memory"):
            gp.saxpy(2, x, x, out=out, device=backend.device)
    else:
        assert_same(backend.get(gp.saxpy(2, x, x, out=out, device=backend.device)), 3 * x)
