import numpy as np
import pytest
from awkward import assert_same, axes_of, values
from hypothesis import given, settings
from hypothesis import strategies as st
from ordered import assert_same_bits, hard_arrays, quietly, wheres

import pygpuprim as gp

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
_order = pytest.importorskip("pygpuprim.dask._order")
few = settings(max_examples=settings().max_examples // 3)


def agree(name, data, x, *arguments, compare=assert_same, **options):
    """In their results, or in a ValueError."""
    blocks = da.from_array(x, [data.draw(st.integers(n // 3 + 1, n + 1)) for n in x.shape])
    options["where"] = data.draw(wheres(x))[0]
    with quietly(), dask.config.set(scheduler="synchronous"):
        try:
            expected = getattr(gp, name)(x, *arguments, **options)
        except ValueError:
            with pytest.raises(ValueError, match=r"empty|fewer"):
                dask.compute(getattr(gp.dask, name)(blocks, *arguments, **options))
            return
        lazy = getattr(gp.dask, name)(blocks, *arguments, **options)
        for own, wanted in (
            zip(lazy, expected, strict=True) if name == "top_k" else [(lazy, expected)]
        ):
            assert (own.shape, own.dtype) == (wanted.shape, wanted.dtype)
            compare(own.compute(), wanted)


@few
@given(hard_arrays(), st.sampled_from([0.3, [1, 0.5, 0.51, 0]]), st.booleans(), st.data())
def test_quantiles(x, q, joins_short_lines, data):
    options = {"axis": data.draw(axes_of(x)), "keepdims": data.draw(st.booleans())}
    with pytest.MonkeyPatch.context() as patch:
        if not joins_short_lines:
            patch.setattr(_order, "_SHORTEST_PART", 0)
        agree("median", data, x, **options)
        agree("quantile", data, x, q, method="higher" if x.dtype == bool else "linear", **options)


@few
@given(hard_arrays(), st.booleans(), st.data())
def test_top_k(x, largest, data):
    axis = data.draw(axes_of(x, tuples=False))
    k = data.draw(st.integers(0, min(x.size if axis is None else x.shape[axis], 40)))
    agree("top_k", data, x, k, axis, largest=largest, compare=assert_same_bits)


@few
@given(hard_arrays(), st.sampled_from(["min", "max"]), st.booleans(), st.data())
def test_extremes(x, op, has_initial, data):
    initial = x.flat[0] if has_initial and x.size else None
    agree(op, data, x, data.draw(axes_of(x)), initial=initial, keepdims=data.draw(st.booleans()))


@few
@given(st.sampled_from(["var", "std"]), st.sampled_from(["f4", "f8", "i2"]), st.data())
def test_variances(op, dtype, data):
    def nearly(actual, expected):
        np.testing.assert_allclose(actual, expected, 8 * np.finfo(expected.dtype).eps)

    x = values((40, 9), dtype)
    agree(
        op, data, x, data.draw(axes_of(x)), ddof=data.draw(st.sampled_from([0, 1])), compare=nearly
    )


def test_a_median_gathers_little(monkeypatch):
    x, gathered = np.sort(values(1_000_000, "f8")), []
    finish = _order.tasks.finish_quantiles

    def watched(*arguments):
        gathered.append(arguments[-1].kept.size)
        return finish(*arguments)

    monkeypatch.setattr(_order.tasks, "finish_quantiles", watched)
    lazy = gp.dask.median(da.from_array(x, 100_000))
    assert not gathered
    assert lazy.compute(scheduler="synchronous") == np.median(x)
    assert gathered[0] < len(x) / 100


def test_unknown_lengths():
    x = values(1000, "f8")
    blocks = da.from_array(x, 300)
    assert gp.dask.median(blocks[blocks > 5]).compute() == np.median(x[x > 5])
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        gp.dask.top_k(blocks[blocks > 5], 1)
    assert gp.dask.top_k(blocks[blocks > 5].compute_chunk_sizes(), 1)[0].compute() == x.max()
