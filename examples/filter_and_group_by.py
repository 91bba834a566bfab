"""The revenue of each store from its larger orders, on pandas columns, timed beside pandas."""

import argparse

import numpy as np
import pandas as pd
from stopwatch import compare, on_the_host

import pygpuprim as gp

STORES = 1000


def made_up_orders(rows: int) -> pd.DataFrame:
    """A few have no store, and a few no price."""
    random = gp.random.Generator(0)
    names = [f"store {number:03}" for number in range(STORES)]
    price = np.round(100 * random.random(rows) ** 2, 2)
    price[::997] = np.nan
    columns = {
        "store": pd.Categorical.from_codes(random.integers(-1, STORES, rows, "i2"), names),
        "quantity": random.integers(1, 10, rows, "i4"),
        "price": price,
    }
    return pd.DataFrame(columns, copy=False)


def revenue(orders: pd.DataFrame) -> pd.DataFrame:
    columns = {op: (orders.price, op) for op in ("sum", "count", "mean")}
    larger = gp.lazy(orders.quantity) >= 5
    report = gp.aggregate(columns, {"store": orders.store}, where=larger, skipnan=True)
    with on_the_host("building the table"):
        return pd.DataFrame(report).set_index("store")


def revenue_by_pandas(orders: pd.DataFrame) -> pd.DataFrame:
    larger = orders.loc[orders.quantity >= 5, ["store", "price"]]
    return larger.groupby("store", observed=True).price.agg(["sum", "count", "mean"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10**8)
    orders = made_up_orders(parser.parse_args().rows)
    ours, theirs = compare(lambda: revenue(orders), "pandas", lambda: revenue_by_pandas(orders))
    np.testing.assert_allclose(ours, theirs, 1e-14)
    print(f"{ours.head(3)}\nall {len(ours)} stores agree with pandas")


if __name__ == "__main__":
    main()
