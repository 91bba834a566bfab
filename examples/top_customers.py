"""Five statistics for each of millions of customers, and the ten who spent most."""

import numpy as np
import pandas as pd

import pygpuprim as gp


def made_up_orders(rows: int) -> pd.DataFrame:
    """About ten orders a customer. The ids are scattered over 62 bits."""
    rng = np.random.default_rng(0)
    customers = rng.choice(rng.integers(0, 2**62, rows // 10), rows)
    return pd.DataFrame({"customer": customers, "amount": rng.lognormal(3, 1, rows)})


def top_customers(orders: pd.DataFrame) -> pd.DataFrame:
    columns = {op: (orders.amount, op) for op in ("sum", "mean", "min", "max", "count")}
    report = gp.aggregate(columns, by={"customer": orders.customer})
    _, best = gp.top_k(report["sum"], 10)
    return pd.DataFrame({name: column[best] for name, column in report.items()})


if __name__ == "__main__":
    print(top_customers(made_up_orders(10**6)))
