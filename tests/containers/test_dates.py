"""Dates and durations, against NumPy."""

import datetime
import operator
import pickle

import numpy as np
import pytest
from awkward import assert_same
from containers import library

import pygpuprim as gp

pd, pa = library("pandas"), library("pyarrow")
NAT, SECOND = np.datetime64("NaT", "D"), np.timedelta64(1, "s")
DAYS = np.array(["2024-02-29", "NaT", "2024-03-01", "1969-12-31", "2024-03-02"], "M8[D]")
INSTANTS = pd.Series(DAYS.astype("M8[us]")).dt.tz_localize("Asia/Tokyo")
IN_UTC = DAYS.astype("M8[us]") - 9 * 3600 * SECOND
COMPARISONS = "gt", "ge", "lt", "le", "eq", "ne"


def times(dtype, shape=200, seed=0, nat_share=0.1):
    """Within two centuries of 1970, so that every unit holds them."""
    rng = np.random.default_rng(seed)
    seconds = rng.integers(-70_000, 70_000, shape) * 86400 + rng.integers(0, 2, shape) * 3601
    items = seconds.view(f"{np.dtype(dtype).kind}8[s]").astype(dtype)
    items[rng.random(shape) < nat_share] = "NaT"
    return items


@pytest.mark.parametrize("dtype", ["M8[Y]", "M8[M]", "M8[W]", "M8[D]", ">M8[10s]", "M8[ns]"])
def test_predicates_take_dates_of_any_unit(backend, dtype):
    x = times(dtype, nat_share=0.2)
    first = x[~np.isnat(x)][0].astype("M8[s]")
    for value in first, first + SECOND, first.astype("M8[M]"), NAT:
        for name in COMPARISONS:
            expected = getattr(operator, name)(x.astype("M8[s]"), value)
            assert_same(backend(gp.copy_if, x, getattr(gp, name)(value)), x[expected])
    assert_same(backend(gp.isnan(), x), np.isnat(x))


@pytest.mark.parametrize(
    "start",
    [
        np.datetime64("2024-03-01"),
        np.datetime64("2024-03"),
        np.array("2024-03-01", "M8[h]"),
        datetime.date(2024, 3, 1),
        datetime.datetime(2024, 2, 29, 0, 0, 1),
        pd.Timestamp("2024-02-29 00:00:00.000000001"),
    ],
    ids=repr,
)
def test_each_kind_of_date_in_each_kind_of_column(device, start):
    columns = [DAYS, pd.Series(DAYS), pd.Series(DAYS).astype("category"), pa.array(DAYS)]
    columns += [pa.array(DAYS).cast(own) for own in (pa.date64(), pa.timestamp("ns"))]
    for days in *columns, pa.chunked_array([DAYS[:2], DAYS[2:]]):
        for later in gp.ge(start), gp.lazy(days) >= start, start <= gp.lazy(days):
            assert (
                gp.copy_if(days, later, device=device).astype("M8[D]").tolist()
                == DAYS[2::2].tolist()
            )


def test_a_date_beyond_the_columns_range_compares_rightly(backend):
    x = times("M8[ns]")
    assert backend(gp.count_nonzero, gp.lazy(x) < np.datetime64("9999-12-31")) == sum(~np.isnat(x))
    assert not len(backend(gp.copy_if, x, gp.lt(datetime.date(1, 1, 1))))


@pytest.mark.parametrize("dtype", ["M8[D]", ">M8[s]", "m8[ms]"])
@pytest.mark.parametrize("nat_share", [0, 0.1])
def test_reductions(backend, dtype, nat_share, hdf5):
    x = times(dtype, (40, 7), nat_share=nat_share)
    ops = ["min", "max", "argmin", "argmax", "nanmin", "nanmax", *["sum"] * (dtype[0] == "m")]
    in_file = gp.lazy(hdf5(x.astype("i8"), chunks=(9, 3))).astype(dtype)
    for op in ops:
        for axis in None, 0, 1:
            expected = getattr(np, op)(x.astype(x.dtype.newbyteorder("=")), axis)
            assert_same(backend(getattr(gp, op), x, axis), expected)
            with gp.config(chunk_bytes=64):
                assert_same(backend(getattr(gp, op), in_file, axis), expected)


def test_reductions_of_a_selection(backend):
    known = DAYS[~np.isnat(DAYS)]
    assert backend(gp.max, DAYS, where=gp.lt(DAYS[2])) == DAYS[0]
    assert backend(gp.min, DAYS, where=gp.gt(DAYS[0])) == DAYS[2]
    assert backend(gp.argmax, DAYS, where=gp.notnan()) == 4
    assert np.isnat(backend(gp.min, DAYS, where=gp.ne(DAYS[0])))
    assert backend(gp.max, known, initial=datetime.date(2030, 1, 1)) == np.datetime64("2030")
    assert np.isnat(backend(gp.max, known, initial=NAT))
    assert backend(gp.nanmax, DAYS, initial=NAT) == known.max()
    assert_same(backend(gp.nansum, DAYS - DAYS[0]), (known - DAYS[0]).sum())
    assert_same(backend(gp.max, pa.array(DAYS)), known.max())  # in which NaT became a null
    with pytest.raises(ValueError, match="empty selection"):
        backend(gp.max, DAYS, where=gp.gt(DAYS[4]))
    for op in gp.nanmin, gp.nanmax:
        with pytest.warns(RuntimeWarning, match="All-NaN"):
            assert np.isnat(op(DAYS[1:2], device=backend.device))


FORMULAS = [
    *(lambda a, b, d, name=name: getattr(operator, name)(a, b) for name in COMPARISONS),
    *(lambda a, b, d, f=f: f(a, b) for f in (np.minimum, np.maximum, np.fmin, np.fmax)),
    lambda a, b, d: a - b,
    lambda a, b, d: d + a - np.timedelta64(90, "m"),
    lambda a, b, d: a + 3,
    lambda a, b, d: abs(-d) * 3,
    lambda a, b, d: d / np.timedelta64(7, "h"),
    lambda a, b, d: d // np.timedelta64(7, "h"),
    lambda a, b, d: d % np.timedelta64(7, "h"),
    lambda a, b, d: d > np.timedelta64(9, "D"),
    lambda a, b, d: np.isnat(a) | ~np.isfinite(d),
    lambda a, b, d: np.where(a > b, a, b),
    lambda a, b, d: np.clip(a, np.datetime64("1900"), np.datetime64("2000-01-01T01")),
    lambda a, b, d: a.astype(b.dtype),
    lambda a, b, d: a.astype("i8"),
]


@pytest.mark.parametrize("units", ["D D", "M s", "s M", "Y W", "h ms"])
def test_expressions(backend, units):
    a, b = (times(f"M8[{unit}]", seed=seed) for seed, unit in enumerate(units.split()))
    arrays = a, b, times("m8[s]", seed=2)
    for formula in FORMULAS:
        with np.errstate(all="ignore"):
            expected = formula(*arrays)
        e = formula(*(gp.lazy(backend.put(own)) for own in arrays))
        assert_same(backend(gp.evaluate, e), expected)


def test_every_month_of_four_centuries(backend):
    days = np.arange("1799-01-01", "2201-01-01", dtype="M8[D]")
    months = backend(gp.evaluate, gp.lazy(days).astype("M8[M]"))
    assert_same(months, days.astype("M8[M]"))
    assert_same(backend(gp.evaluate, gp.lazy(months).astype("M8[D]")), months.astype("M8[D]"))


def test_a_conversion_saturates():
    far = np.array(["0001-01-01", "9999-12-31", "NaT"], "M8[D]")
    ticks = gp.evaluate(gp.lazy(far).astype("M8[ns]")).view("i8")
    assert ticks.tolist() == [-(2**63) + 1, 2**63 - 1, -(2**63)]


def test_nat_is_no_null_and_a_null_is_no_nat():
    x = gp.lazy(np.ma.array(DAYS, mask=[1, 0, 0, 0, 0]))
    assert gp.evaluate((x - DAYS[::-1]).is_null()).tolist() == [True, *[False] * 4]
    assert gp.count_nonzero(np.isnat(x)) == 1
    assert_same(gp.evaluate(x.fill_null(DAYS[0])), DAYS)
    assert gp.count_nonzero(np.isin(x, [DAYS[0], datetime.date(2024, 3, 1), NAT])) == 1


@pytest.mark.parametrize("hold", [lambda own: own, pd.DatetimeIndex, pa.array, "polars"])
def test_zoned_dates_compare_by_instant(device, hold):
    x = library("polars").from_arrow(pa.array(INSTANTS)) if hold == "polars" else hold(INSTANTS)
    west = datetime.timezone(datetime.timedelta(hours=-5))
    with gp.config(device=device):
        for start in datetime.datetime(2024, 2, 29, 10, tzinfo=west), INSTANTS[2]:
            assert_same(gp.copy_if(x, gp.ge(start)), IN_UTC[2::2])
            assert gp.nanmin(abs(gp.lazy(x) - start)) == 0 * SECOND
        assert gp.count_nonzero(gp.lazy(x) == INSTANTS.dt.tz_convert("UTC")) == 4
        assert_same(gp.nanmax(gp.lazy(x) + SECOND), IN_UTC[4] + SECOND)


@pytest.mark.parametrize(
    "call",
    [
        lambda: gp.copy_if(INSTANTS, gp.gt(DAYS[0])),
        lambda: gp.copy_if(DAYS, gp.gt(INSTANTS[0])),
        lambda: gp.lazy(INSTANTS) - DAYS,
        lambda: gp.lazy(INSTANTS)[1:] + SECOND > DAYS[0],
        lambda: np.where(True, gp.lazy(INSTANTS), DAYS),
        lambda: np.isin(gp.lazy(INSTANTS), DAYS),
        lambda: gp.max(INSTANTS, initial=DAYS[0]),
        lambda: gp.max([INSTANTS, DAYS]),
    ],
)
def test_zoned_and_naive_dates_do_not_mix(call):
    with pytest.raises(TypeError, match="time zone"):
        call()


def test_zoned_members():
    for members in INSTANTS[2:], pd.DatetimeIndex(INSTANTS[2:]), list(INSTANTS[2:]):
        assert gp.count_nonzero(np.isin(gp.lazy(INSTANTS), members)) == 3
        with pytest.raises(TypeError, match="time zone"):
            np.isin(gp.lazy(DAYS), members)


@pytest.mark.parametrize(
    "call",
    [
        *(gp.sum, gp.mean, gp.stats, gp.cumsum, gp.histogram),
        lambda x: gp.copy_if(x, gp.gt(1.5)),
        lambda x: gp.copy_if(x, gp.gt(SECOND)),
        lambda x: gp.copy_if([1, 2], gp.gt(x[0])),
        lambda x: gp.lazy(x) + x,
        lambda x: np.sqrt(gp.lazy(x)),
        lambda x: gp.max(x, initial=3),
    ],
)
def test_what_makes_no_sense_for_dates_is_refused(call):
    with pytest.raises(TypeError, match="date"):
        call(DAYS)


def test_months_are_no_number_of_days():
    months = gp.lazy(np.ones(2, "m8[M]"))
    for call in lambda: months > SECOND, lambda: months + SECOND, lambda: months.astype("m8[D]"):
        with pytest.raises(TypeError, match=r"timedelta64\[M\]"):
            call()


def test_predicates_with_dates_pickle():
    for x, test in (
        (INSTANTS, gp.between(INSTANTS[0], INSTANTS[2])),
        (DAYS - DAYS[0], gp.gt(SECOND)),
    ):
        pickled = pickle.dumps(test)
        assert b"numpy" not in pickled and b"pygpuprim._" not in pickled
        assert repr(pickle.loads(pickled)) == repr(test)
        assert pickle.loads(pickled)(x).sum() == 2
    assert (gp.gt(SECOND).__getstate__()[0], gp.gt(1).__getstate__()[0]) == (2, 1)
