"""How many baskets hold each item, and each pair of items, timed beside pandas."""

import argparse

import numpy as np
import pandas as pd
from stopwatch import compare, on_the_host

import pygpuprim as gp

ITEMS = 256
BASKETS_AT_ONCE = 1 << 20  # float32 counts exactly up to 2^24


def made_up_baskets(count: int) -> pd.DataFrame:
    """A row of flags for each basket. Whoever buys item 3 also buys item 9."""
    odds = (80 / np.arange(1, ITEMS + 1) ** 0.7).astype("u1")
    flags = gp.random.Generator(0).integers(0, 256, (count, ITEMS), "u1") < odds
    flags[:, 9] |= flags[:, 3]
    return pd.DataFrame(flags, columns=[f"item {i}" for i in range(ITEMS)], copy=False)


def supports(baskets: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame]:
    device = "cuda" if gp.is_available() else "cpu"
    flags = gp.to_device(baskets.to_numpy(), device)
    pairs = gp.to_device(np.zeros((ITEMS, ITEMS)), device)
    for start in range(0, len(flags), BASKETS_AT_ONCE):
        numbers = gp.evaluate(gp.lazy(flags[start : start + BASKETS_AT_ONCE]).astype("f4"))
        pairs += gp.matmul(numbers.T, numbers)
    items, pairs = gp.to_numpy(gp.count_nonzero(flags, axis=0)), gp.to_numpy(pairs)
    with on_the_host("building the tables"):
        names = baskets.columns
        return pd.Series(items, names), pd.DataFrame(pairs.astype(int), names, names)


def supports_by_pandas(baskets: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame]:
    starts = range(0, len(baskets), BASKETS_AT_ONCE)
    parts = (baskets[start : start + BASKETS_AT_ONCE].astype("f4") for start in starts)
    return baskets.sum(), sum((part.T @ part).astype(int) for part in parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baskets", type=int, default=4 * 10**6)
    baskets = made_up_baskets(parser.parse_args().baskets)
    ours, theirs = compare(lambda: supports(baskets), "pandas", lambda: supports_by_pandas(baskets))
    pd.testing.assert_series_equal(ours[0], theirs[0])
    pd.testing.assert_frame_equal(ours[1], theirs[1])
    confidence = (ours[1] / ours[0]).mask(np.eye(ITEMS, dtype=bool)).unstack()
    print("all counts agree with pandas; the surest rule is {} -> {}".format(*confidence.idxmax()))


if __name__ == "__main__":
    main()
