"""Strings and categoricals as keys, in each library that holds them."""

import numpy as np
import pytest
from awkward import assert_same
from containers import library
from grouped import assert_same_bytes

import pygpuprim as gp

WORDS = ["pear", None, "é", "apple", "pear", "", "Zoo", None, "apple"]
SORTED = ["", "Zoo", "apple", "pear", "é"]
ORDER = ["é", "unused", "pear", "", "apple", "Zoo"]
X = 2 ** np.arange(len(WORDS))


def _arrow_chunks(dictionary):
    pa = library("pyarrow")
    parts = [pa.array(WORDS[a:b], pa.string()) for a, b in ((0, 3), (3, 3), (3, 9))]
    return pa.chunked_array([part.dictionary_encode() if dictionary else part for part in parts])


def _arrow_dictionary(labels):
    codes = [len(labels) - 1 - labels[::-1].index(w) if w in labels else None for w in WORDS]
    codes[0] = labels.index(WORDS[0])
    return library("pyarrow").DictionaryArray.from_arrays(codes, labels)


STRINGS = {
    "list": lambda: WORDS,
    "objects": lambda: np.array(WORDS, object),
    "objects with NaN": lambda: np.array(
        [np.float32("nan") if w is None else w for w in WORDS], object
    ),
    "masked": lambda: np.ma.array([w or "" for w in WORDS], mask=[w is None for w in WORDS]),
    "StringDType": lambda: np.array(WORDS, np.dtypes.StringDType(na_object=None)),
    "xarray": lambda: library("xarray").DataArray(np.array(WORDS, object)),
    "pandas": lambda: library("pandas").Series(WORDS),
    "pandas objects": lambda: library("pandas").Series(WORDS, dtype=object),
    "pandas string": lambda: library("pandas").Series(WORDS, dtype="string"),
    "pandas index": lambda: library("pandas").Index(WORDS),
    "pandas Arrow": lambda: library("pandas").arrays.ArrowExtensionArray(_arrow_chunks(False)),
    "Polars": lambda: library("polars").Series(WORDS),
    "Polars Categorical": lambda: (
        library("polars").Series(WORDS).cast(library("polars").Categorical)
    ),
    "Arrow": lambda: _arrow_chunks(False),
    "Arrow large": lambda: library("pyarrow").array(WORDS, "large_string"),
    "Arrow view": lambda: library("pyarrow").array(WORDS, "string_view"),
}
CATEGORIES = {
    "pandas": (
        lambda: library("pandas").Series(library("pandas").Categorical(WORDS, ORDER)),
        ORDER,
    ),
    "xarray": (lambda: library("xarray").DataArray(CATEGORIES["pandas"][0]()), ORDER),
    "pandas array": (lambda: library("pandas").Categorical(WORDS, ORDER), ORDER),
    "pandas index": (lambda: library("pandas").CategoricalIndex(WORDS, ORDER), ORDER),
    "Polars": (lambda: library("polars").Series(WORDS, dtype=library("polars").Enum(ORDER)), ORDER),
    "Arrow": (lambda: _arrow_dictionary(ORDER), ORDER),
    "Arrow, with repeats": (lambda: _arrow_dictionary([*ORDER, None, "pear"]), ORDER),
    "Arrow chunks": (lambda: _arrow_chunks(True), ["pear", "é", "apple", "", "Zoo"]),
}


def check(backend, keys, order):
    present = [word for word in order if word in WORDS]
    report = backend(gp.aggregate, {"x": (X, "sum"), "n": (keys, "count")}, keys)
    assert report["key"].tolist() == present
    assert report["x"].tolist() == [X[[w == word for w in WORDS]].sum() for word in present]
    assert report["n"].tolist() == [WORDS.count(word) for word in present]
    assert backend(gp.unique, keys).tolist() == present
    assert backend(gp.aggregate, {"n": (keys, "count")}) == {"n": 7}
    columns = {"x": (library("dask.array").from_array(X, 2), "sum"), "n": (keys, "count")}
    assert_same_bytes(gp.dask.aggregate(columns, keys).compute(scheduler="synchronous"), report)
    for rows in np.s_[:0], np.s_[1:2]:
        assert backend(gp.aggregate, {"n": "size"}, keys[rows])["n"].shape == (0,)


@pytest.mark.parametrize("kind", STRINGS)
def test_strings_are_sorted(backend, kind):
    keys = STRINGS[kind]()
    check(backend, np.array(keys, object) if kind == "list" else keys, SORTED)
    assert gp.unique(keys).tolist() == SORTED


@pytest.mark.parametrize("kind", CATEGORIES)
def test_categories_keep_their_order(backend, kind):
    make, order = CATEGORIES[kind]
    check(backend, make(), order)


@pytest.mark.parametrize("count", [3, 127, 128, 129, 40_000])
def test_long_arrow_chunks_with_dictionaries_of_their_own(count):
    pa, rng = library("pyarrow"), np.random.default_rng(count)
    words = np.array([f"{number:05}" for number in range(count)], object)
    orders = [np.arange(count), *(rng.permutation(count) for _ in range(4))]
    codes = rng.integers(0, count, (len(orders), 200_000), "i4")
    are_null = codes % 7 == 1
    keys = pa.chunked_array(
        pa.DictionaryArray.from_arrays(own, words[order], mask=mask)
        for own, order, mask in zip(codes, orders, are_null, strict=True)
    )
    numbers = np.take_along_axis(np.array(orders), codes, 1).ravel()
    rows, kept = np.arange(numbers.size), ~are_null.ravel()
    with gp.config(threads=3):
        report = gp.aggregate({"rows": (rows, "sum")}, keys)
    present = np.unique(numbers[kept])
    assert report["key"].tolist() == words[present].tolist()
    assert report["rows"].tolist() == np.bincount(numbers[kept], rows[kept])[present].tolist()


@pytest.mark.parametrize("dtype", ["U3", "S3"])
def test_numpys_strings_keep_their_dtype(dtype):
    assert_same(gp.unique(np.array(["b", "ab", "b"], dtype)), np.array(["ab", "b"], dtype))


def test_bytes():
    items = [b"b", None, b"a", b"b"]
    for keys in items, library("polars").Series(items), library("pyarrow").array(items):
        assert [own.tolist() for own in gp.unique(keys, return_counts=True)] == [
            [b"a", b"b"],
            [1, 2],
        ]


def test_strings_in_a_file(tmp_path):
    with library("netCDF4").Dataset(tmp_path / "words.nc", "w") as file:
        words = file.createVariable("words", str, file.createDimension("row", 3))
        words[:] = np.array(["b", "a", "b"], object)
        assert gp.unique(words).tolist() == ["a", "b"]


def test_several_keys_need_a_dict():
    pd = library("pandas")
    frame = pd.DataFrame({"id": [1, 2], "word": ["a", "b"]})
    for by in frame, [frame.id, frame.word], pd.MultiIndex.from_frame(frame):
        with pytest.raises(ValueError, match="several keys as a dict"):
            gp.aggregate({"n": "size"}, by)


def test_categories_of_other_kinds(backend):
    pd = library("pandas")
    dates = pd.to_datetime(["2026-01-02", "2026-01-01", "2026-01-02"]).tz_localize("Asia/Tokyo")
    by = {
        "number": pd.Categorical([10, 30, 10], [30, 10]),
        "interval": pd.cut([1, 8, 2], [0, 5, 9]),
        "date": pd.Categorical(dates),
        "zoned": pd.Series(dates),
    }
    report = backend(gp.aggregate, {"x": (np.ones(3), "sum")}, by)
    assert_same(report["number"], np.array([30, 10]))
    assert report["interval"].tolist() == [pd.Interval(5, 9), pd.Interval(0, 5)]
    for name in "date", "zoned":
        assert_same(
            report[name].astype("M8[h]"), np.array(["2025-12-31T15", "2026-01-01T15"], "M8")
        )


@pytest.mark.parametrize("name", ["pandas.DataFrame", "polars.DataFrame", "pyarrow.table"])
def test_a_report_makes_a_frame(name):
    module, maker = name.split(".")
    frame = getattr(library(module), maker)(gp.aggregate({"n": "size"}, {"word": WORDS}))
    assert library("pyarrow").table(frame).to_pydict() == {"word": SORTED, "n": [1, 1, 2, 2, 1]}


def test_objects_that_are_not_text_are_refused():
    for keys in np.array(["a", 1], object), library("pandas").Series([(1, 2), "a"]), ["a", b"b"]:
        with pytest.raises(TypeError, match="the key 'key'"):
            gp.aggregate({"n": "size"}, keys)


def test_labels_that_disagree_are_refused():
    s = library("pandas").Series([1.0, 2.0, 3.0])
    for call in (
        lambda: gp.aggregate({"x": (s, "sum")}, s[::-1]),
        lambda: gp.aggregate({"x": (s, "sum"), "y": (gp.lazy(s[::-1]) + 1, "sum")}),
        lambda: gp.aggregate({"x": (s.to_numpy(), "sum")}, s, where=s[::-1] > 0),
        lambda: gp.histogram(s, weights=s[::-1]),
    ):
        with pytest.raises(ValueError, match="labels differ"):
            call()
