"""TPC-H's pricing summary report (Q1), from a Parquet file."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import pygpuprim as gp

KEYS = ["returnflag", "linestatus"]
LAST_DAY = np.datetime64("1998-09-02")


def made_up_file(path: Path, rows: int) -> None:
    rng = gp.random.Generator(0)
    columns = {
        "returnflag": pa.array(["A", "N", "R"]).take(rng.integers(0, 3, rows, "i1")),
        "linestatus": pa.array(["F", "O"]).take(rng.integers(0, 2, rows, "i1")),
        "quantity": rng.integers(1, 51, rows) * 1.0,
        "price": rng.integers(90_000, 10_500_000, rows) / 100,
        "discount": rng.integers(0, 11, rows) / 100,
        "tax": rng.integers(0, 9, rows) / 100,
        "shipdate": np.datetime64("1992-01-02") + rng.integers(0, 2526, rows),
    }
    pq.write_table(pa.table(columns), path)


def read(path: Path) -> pa.Table:
    """The keys stay coded, as they are in the file."""
    return pq.read_table(path, read_dictionary=KEYS)


def pricing_summary(items: pa.Table) -> pa.Table:
    quantity, price, discount, tax, shipdate = (
        gp.lazy(items[name]) for name in ("quantity", "price", "discount", "tax", "shipdate")
    )
    columns = {
        "sum_qty": (quantity, "sum"),
        "sum_base_price": (price, "sum"),
        "sum_disc_price": (price * (1 - discount), "sum"),
        "sum_charge": (price * (1 - discount) * (1 + tax), "sum"),
        "avg_qty": (quantity, "mean"),
        "avg_price": (price, "mean"),
        "avg_disc": (discount, "mean"),
        "count_order": "size",
    }
    by = {name: items[name] for name in KEYS}
    report = gp.aggregate(columns, by, where=shipdate <= LAST_DAY)
    # Coded keys come in the order of their dictionary.
    return pa.table(report).sort_by([(name, "ascending") for name in KEYS])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "lineitem.parquet")
        made_up_file(file, 10**6)
        print(pricing_summary(read(file)).to_pandas().to_string())
