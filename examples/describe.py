"""Summary statistics with quartiles for each column of a data frame, as in pandas' `describe`."""

import numpy as np
import pandas as pd

import pygpuprim as gp

SHARES = {"min": 0, "25%": 0.25, "50%": 0.5, "75%": 0.75, "max": 1}


def made_up_trips(rows: int) -> pd.DataFrame:
    """Three columns have missing values: NaT, pd.NA and NaN."""
    rng = np.random.default_rng(0)
    seconds = rng.integers(0, 365 * 86400, rows).astype("m8[s]")
    trips = pd.DataFrame(
        {
            "pickup": np.datetime64("2025-01-01") + seconds,
            "passengers": pd.array(rng.integers(1, 7, rows), "Int64"),
            "zone": rng.integers(1, 266, rows),
            "distance": rng.lognormal(0.5, 0.9, rows),
            "minutes": rng.gamma(2, 7, rows),
            "fare": rng.lognormal(2.5, 0.6, rows).round(2),
            "tip": rng.exponential(2, rows).round(2),
        }
    )
    for name in "pickup", "passengers", "tip":
        trips[name] = trips[name].mask(rng.random(rows) < 0.02)
    return trips


def describe_column(column: pd.Series) -> dict[str, object]:
    quantiles = dict(zip(SHARES, gp.nanquantile(column, list(SHARES.values())), strict=True))
    if column.dtype.kind == "M":
        return {"count": gp.count_nonzero(~np.isnat(gp.lazy(column))), **quantiles}
    stats = gp.stats(column, where=gp.notnan())
    return {"count": stats.count, "mean": stats.mean, "std": stats.std(ddof=1), **quantiles}


def describe(frame: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({name: describe_column(column) for name, column in frame.items()})


if __name__ == "__main__":
    print(describe(made_up_trips(10**6)).to_string())
