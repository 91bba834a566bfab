"""The protocol behind the reductions, stats, histogram and Dask's partial results."""

import pickle

import numpy as np
import pytest
from awkward import LAYOUTS, NUMERIC, arrays, assert_same, chunk_sizes, layouts, values
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import assert_as_promised

import pygpuprim as gp
from pygpuprim import _core
from pygpuprim._base.axes import split_axes
from pygpuprim._base.dtypes import canonical
from pygpuprim._dispatch.call import Call
from pygpuprim._dispatch.estimate import Cost
from pygpuprim._dispatch.placement import Primitive
from pygpuprim._expr.filters import EVERYTHING, Filter
from pygpuprim._ops.aggregate import Feed, accumulate, merged
from pygpuprim._ops.histogram import Histogram
from pygpuprim._ops.reduce import OPS, result_dtype
from pygpuprim._ops.reduce_aggregate import Reduction

few = settings(max_examples=min(60, settings().max_examples))
EDGES = np.array([-1e9, -2, 0, 1, 3, 1e9])


def new_call(backend, progress=None):
    return Call(
        Primitive("test", Cost(), needs_stream=True), (), None, backend.device, None, progress
    )


def feed(call, *feeds, axes=2**64 - 1):
    accumulate(call, "test", feeds, axes)


class Kind:
    """An aggregate of a table's rows, and the public call that must agree with it."""

    def __init__(self, op, call, dtype, shape, axis):
        self.op, self.axis, dtype = op, axis, canonical(dtype)
        if op == "histogram":
            self.state, self.shape = Histogram(call, dtype, EDGES), len(EDGES) - 1
        else:
            self.shape = split_axes(axis, shape).kept
            self.state = Reduction(op, dtype, self.shape)

    def feed(self, x, kept=EVERYTHING):
        return Feed(self.state, x, kept)

    def check(self, call, state, x, mask):
        op, options = self.op, {"where": mask, "device": "cpu"}
        if op == "histogram":
            expected = {"count": gp.histogram(x, EDGES, **options)[0]}
        else:
            ops = ["sum", "mean", "min", "max", "var"] if op == "stats" else [op]
            expected = {own: getattr(gp, own)(x, self.axis, **options) for own in ops}
        for own, wanted in expected.items():
            found = state.finish(call, own, np.empty(self.shape, result_dtype(own, x.dtype)))
            assert_as_promised(own, found, np.asarray(wanted))


EVERY_OP = [*OPS, "var", "std", "stats", "histogram"]
tables = st.tuples(st.integers(1, 200), st.sampled_from([1, 1, 3, 40]))


def filters(data, backend, x, shared_mask):
    """A filter that keeps row 0, so that no output is empty; and the mask that it stands for."""
    mask, on_backend = data.draw(st.sampled_from([(True, None), shared_mask]))
    if not data.draw(st.booleans()) or (x[0] == 1).any():
        return Filter(on_backend), mask
    return Filter(on_backend, gp.ne(1)._encoded(x.dtype)), mask & (x != 1)


@few
@given(data=st.data(), shape=tables, axis=st.sampled_from([None, 0]), chunk=chunk_sizes)
def test_any_aggregates_share_a_pass(backend, data, shape, axis, chunk):
    columns = data.draw(st.lists(arrays(shape=shape), min_size=1, max_size=3))
    mask = values(data.draw(st.sampled_from([shape, (shape[0], 1)])), "?", 1)
    mask[0] = True
    mask = np.broadcast_to(LAYOUTS[data.draw(layouts)](mask), shape)
    placed, own_mask = list(map(backend.put, columns)), backend.put(mask)
    call, feeds, checks = new_call(backend), [], []
    for op in data.draw(st.lists(st.sampled_from(EVERY_OP), min_size=2, max_size=6)):
        which = data.draw(st.integers(0, len(columns) - 1))
        kind = Kind(op, call, columns[which].dtype, shape, axis)
        kept, as_mask = filters(data, backend, columns[which], (mask, own_mask))
        feeds.append(kind.feed(placed[which], kept))
        checks.append((kind, columns[which], as_mask))
    with gp.config(chunk_bytes=chunk):
        feed(call, *feeds, axes=split_axes(axis, shape).bits)
    for kind, x, as_mask in checks:
        kind.check(call, kind.state, x, as_mask)


def test_a_column_is_read_once_and_again_only_for_who_asks(backend):
    x, cancelling = values((5000, 1), "f4"), np.tile([1e100, 1e50, 1, -1e100, -1e50], 1000)[:, None]
    own_x, call = backend.put(x), new_call(backend)
    kinds = [Kind(op, call, x.dtype, x.shape, None) for op in EVERY_OP]
    exact = Reduction("sum", cancelling.dtype, ())
    feeds = [kind.feed(own_x) for kind in kinds]
    with gp.config(chunk_bytes=4096, threads=3):
        feed(call, *feeds, Feed(exact, backend.put(cancelling)))
    assert call.bytes_in == x.nbytes + 2 * cancelling.nbytes
    assert exact.result("sum") == 1000
    for kind in kinds:
        kind.check(call, kind.state, x, True)


@pytest.mark.parametrize("count", [5, 300])
def test_many_columns_in_one_pass(backend, count):
    columns = [values(700, NUMERIC[i % len(NUMERIC)], i) for i in range(count)]
    states, call = [Reduction("sum", x.dtype, ()) for x in columns], new_call(backend)
    feed(call, *map(Feed, states, map(backend.put, columns)))
    assert call.bytes_in == sum(x.nbytes for x in columns)
    for state, x in zip(states, columns, strict=True):
        assert_same(state.result("sum")[()], gp.sum(x, device="cpu"))


@pytest.mark.parametrize("op", ["any", "all"])
def test_a_pass_stops_early_only_when_every_aggregate_is_settled(backend, op):
    x, dtype = backend.put(np.arange(9000)[::-1] % 2), np.dtype("i8")
    with gp.config(chunk_bytes=800, threads=1):
        alone, together = new_call(backend), new_call(backend)
        feed(alone, Feed(Reduction(op, dtype, ()), x))
        total = Reduction("sum", dtype, ())
        feed(together, Feed(Reduction(op, dtype, ()), x), Feed(total, x))
    assert total.result("sum") == 4500
    assert alone.bytes_in < together.bytes_in == 72_000 or backend.name == "resident"


def wide(shape, dtype):
    """So many magnitudes that any rounded partial sum would show."""
    x = values(shape, dtype)
    return x * 2.0 ** (values(shape, "u1", 1) % 110).astype(dtype) if dtype in ("f4", "f8") else x


@few
@given(
    data=st.data(),
    op=st.sampled_from(EVERY_OP),
    shape=tables,
    dtype=st.sampled_from(NUMERIC),
    axis=st.sampled_from([None, 0]),
    chunk=chunk_sizes,
)
def test_batches_and_merges_give_the_result_of_the_whole(
    backend, data, op, shape, dtype, axis, chunk
):
    x = (wide if op in ("sum", "mean") else values)(shape, dtype)
    axes = split_axes(axis, shape).bits
    cuts = sorted(data.draw(st.lists(st.integers(0, shape[0]), max_size=4)))
    call = new_call(backend)
    whole, parts = Kind(op, call, x.dtype, shape, axis), []
    for rows in map(slice, [0, *cuts], [*cuts, None]):
        part = Kind(op, call, x.dtype, shape, axis)
        batch = backend.put(x[rows])
        with gp.config(chunk_bytes=chunk):
            feed(call, whole.feed(batch), part.feed(batch), axes=axes)
        parts.append(pickle.loads(pickle.dumps(part.state.on_host(call))))
    whole.check(call, whole.state, x, True)
    whole.check(None, merged(parts), x, True)


def test_a_later_batch_cancels_an_earlier_one(backend):
    state, call = Reduction("sum", np.dtype("f8"), ()), new_call(backend)
    for batch in [1e300, 1e100, 1, 1e-100], [-1e300, 1e-200], [], [-1e100, -1, -1e-100]:
        feed(call, Feed(state, backend.put(np.array(batch, "f8"))))
    assert state.result("sum") == 1e-200


def test_misuse_is_refused(backend):
    x, f8, call = np.ones((4, 2)), np.dtype("f8"), new_call(backend)

    def fed(state, *more):
        feed(call, Feed(state, x, *more))
        return state

    twice, spoiled = Reduction("sum", f8, ()), Reduction("sum", f8, (2,))
    with pytest.raises(ValueError, match="unlike its own"):
        fed(spoiled)
    for misuse, words in [
        (lambda: fed(Reduction("sum", np.dtype("f4"), ())), "unlike its own"),
        (lambda: fed(Reduction("sum", f8, ()), Filter(x[:3] > 0)), "differ in shape"),
        (lambda: feed(call, Feed(twice, x), Feed(twice, x)), "twice"),
        (lambda: spoiled.finish(call, "sum", np.empty(2)), "an earlier step failed"),
        (lambda: Reduction("sum", f8, ()).result("sum"), "no batch"),
        (lambda: fed(Reduction("sum", f8, ())).result("max"), "no such result"),
        (lambda: merged([fed(Reduction(op, f8, ())) for op in ("min", "max")]), "unlike its own"),
        (lambda: Reduction("sum", f8, ()).load(np.zeros(5, "i8")), "damaged"),
    ]:
        with pytest.raises(ValueError, match=words):
            misuse()


@pytest.mark.gpu
def test_a_table_on_a_gpu_keeps_to_its_stream():
    calls = [Call(Primitive("test", Cost()), (), None, None, gp.Stream(), None) for _ in range(2)]
    x, state = np.ones(4), Histogram(calls[0], np.dtype("f8"), EDGES)
    feed(calls[0], Feed(state, x))
    with pytest.raises(ValueError, match="the stream it began on"):
        feed(calls[1], Feed(state, x))
    with pytest.raises(ValueError, match="needs a stream on its own GPU"):
        merged([state])
    assert state.finish(calls[0], "count", np.empty(5, "i8")).sum() == 4


@few
@given(data=st.data(), x=arrays(), chunk=chunk_sizes, ranges=st.sampled_from([1, 3]))
def test_a_filter_is_its_mask_and_its_predicate(backend, data, x, chunk, ranges):
    """For the kernels that write an output; the tests above cover the aggregates'."""
    predicate = gp.gt(0) if ranges == 1 else gp.eq(1) | gp.between(3, 9) | gp.gt(11)
    mask = LAYOUTS[data.draw(layouts)](np.asarray(values(x.shape, "u1", 1) % 3)).view(
        "?"
    )  # true may be 2
    both, own = (mask != 0) & predicate(x, device="cpu"), backend.put(x)
    kept, call = Filter(backend.put(mask), predicate._encoded(x.dtype)), new_call(backend)
    axes = split_axes(0 if x.ndim else None, x.shape)
    out, sums = (
        np.empty(x.size, canonical(x.dtype)),
        np.empty(axes.kept, result_dtype("sum", x.dtype)),
    )
    with gp.config(chunk_bytes=chunk):
        count = _core.copy_if(call, own, kept, True, out) // x.itemsize
        _core.reduce(call, _core.REDUCE_OPS["sum"], own, axes.bits, kept, None, sums, False)
    assert_same(out[:count], x[both].ravel())
    assert_same(sums, np.asarray(gp.sum(x, 0 if x.ndim else None, where=both, device="cpu")))


@pytest.mark.parametrize("rows", [5, 5000])
def test_the_exact_pass_applies_both_parts_of_a_filter(backend, rows):
    x = np.tile([1e100, 1e50, 1, 1e-50, -1e100, -1e50, -1e-50, 7, 9], rows)
    state = Reduction("sum", x.dtype, ())
    kept = Filter(backend.put(x != 7), gp.ne(9)._encoded(x.dtype))
    call = new_call(backend)
    feed(call, Feed(state, backend.put(x), kept))
    assert (state.result("sum"), call.bytes_in) == (rows, 2 * 9 * x.size)
