"""What an expression derives from small, broadcast arrays is computed once, with the same bits."""

import fake_device
import numpy as np
import pytest
from awkward import assert_same, values
from hypothesis import given
from hypothesis import strategies as st
from trees import expressions

import pygpuprim as gp
from pygpuprim._expr import binding, hoisting


@pytest.fixture(autouse=True)
def parts(monkeypatch):
    """Small arrays take the way of large ones. Gives the shape and dtype of each part computed."""
    seen, split = [], hoisting.split.__wrapped__

    def watched(*arguments):
        own = split(*arguments)
        for (part, _), shape in own.parts if own else ():
            seen.append((shape, part.terms[-1].dtype))
        return own

    monkeypatch.setattr(binding, "_WORTH_HOISTING_ON_CPU", 1)
    monkeypatch.setattr(binding, "_WORTH_HOISTING_ON_GPU", 1)
    monkeypatch.setattr(hoisting, "_FEWEST_REPEATS", 2)
    monkeypatch.setattr(hoisting, "split", watched)
    return seen


def lazily(backend, *arrays):
    return [gp.lazy(backend.put(array)) for array in arrays]


def expect(backend, parts, expected):
    """Host arrays on their way to a GPU wait for the transfer, not for arithmetic."""
    assert parts == ([] if backend.name == "streamed" else expected)


@pytest.mark.skipif(np.__version__ < "2.1", reason="the oracle is NumPy 2")
@given(data=st.data())
def test_random_expressions(backend, data):
    expression, expected = data.draw(expressions(backend.put, (4, 3, 6)))
    assert_same(backend(gp.evaluate, expression), expected)
    assert_same(backend(gp.evaluate, expression[1:, ::-1].T), expected[1:, ::-1].T)


def test_conversions_and_functions_of_rows(backend, parts):
    arrays = values((50, 8), "f8"), values(8, "f4", 1), abs(values(8, ">f4", 2))

    def standardised(x, mean, variance):
        return (x - mean) / np.sqrt(variance + 0.1) * mean

    result = backend(gp.evaluate, standardised(*lazily(backend, *arrays)))
    assert_same(result, standardised(*arrays))
    expect(backend, parts, [((1, 8), "f8")] * 2)


def test_a_row_and_a_column_together_are_not_small(backend, parts):
    row, column = values(20, "i2"), values((30, 1), "i2", 1)
    a, b = lazily(backend, row, column)
    assert_same(backend(gp.evaluate, -((a + 1) * (b - 1))), -((row + 1) * (column - 1)))
    expect(backend, parts, [((1, 20), "i2"), ((30, 1), "i2")])


def test_plain_rows_need_no_step(backend, parts):
    table, row = values((50, 8), "f4"), values(8, "f4", 1)
    x, m = lazily(backend, table, row)
    assert_same(backend(gp.evaluate, x * 2 - m), table * 2 - row)
    assert parts == []


def test_a_view_of_an_expression_as_a_mask(backend, parts):
    table, row = values((50, 8), "i4"), np.arange(8, dtype="i4")
    x, m = lazily(backend, table, row)
    total = backend(gp.sum, x[3:], where=((m % 3 == 0) & (x > 0))[3:])
    assert total == table[3:].sum(where=((row % 3 == 0) & (table > 0))[3:])
    expect(backend, parts, [((1, 8), "?")])


def test_out_may_hold_the_row(backend):
    table = values((50, 8), "f8")
    expected, out = table - 2 * table[7], backend.put(table.copy())
    gp.evaluate(gp.lazy(out) - 2 * gp.lazy(out[7]), out=out, device=backend.device)
    assert_same(backend.get(out), expected)


def test_each_use_reads_the_row_again():
    table, row = np.zeros((50, 8)), np.ones(8)
    expression = gp.lazy(table) + 2 * gp.lazy(row)
    assert gp.sum(expression, device="cpu") == 800
    row[:] = 2
    assert gp.sum(expression, device="cpu") == 1600


def test_parts_that_would_be_too_many_arrays(backend, parts):
    table, row = values((50, 8), "i4"), values(8, "i4", 1)

    def many(x, m):
        for k in range(40):
            x = x ^ (m + k)
        return x

    assert_same(backend(gp.evaluate, many(*lazily(backend, table, row))), many(table, row))
    assert parts == []


def test_a_negative_exponent_in_or_from_a_part(backend):
    x, m = lazily(backend, np.ones((50, 3), "i4"), np.array([3, 2, 1], "i4"))
    out = np.zeros((50, 3), "i4")
    for power in x + 2 ** (m - 2), x ** (m - 2):
        with pytest.raises(ValueError, match="negative integer power"):
            backend(gp.evaluate, power, out=out)
    assert not out.any()


@pytest.mark.fake_gpu
def test_with_no_room_for_a_part_the_whole_formula_runs(parts):
    table, row = values((4, 1 << 19), "f8"), values(1 << 19, "f8", 1)
    x, m = gp.to_device(table), gp.to_device(row)
    gp.evaluate(gp.lazy(x) + 0, out=x)
    gp.trim()
    with fake_device.room_for_only(on_gpu=1 << 20):
        gp.evaluate(gp.lazy(x) - 2 * gp.lazy(m), out=x)
    assert parts == [((1, 1 << 19), "f8")]
    assert_same(x.to_numpy(), table - 2 * row)
