"""How many baskets hold each pair of items, and the surest rule that follows."""

import numpy as np
import pandas as pd

import pygpuprim as gp

DEVICE = "cuda" if gp.is_available() else "cpu"
ITEMS = 256
BASKETS_AT_ONCE = 1 << 20  # float32 counts exactly up to 2^24


def made_up_baskets(count: int) -> pd.DataFrame:
    """A row of flags for each basket. Whoever buys item 3 also buys item 9."""
    odds = (80 / np.arange(1, ITEMS + 1) ** 0.7).astype("u1")
    flags = gp.random.Generator(0).integers(0, 256, (count, ITEMS), "u1") < odds
    flags[:, 9] |= flags[:, 3]
    return pd.DataFrame(flags, columns=[f"item {i}" for i in range(ITEMS)], copy=False)


def pair_counts(baskets: pd.DataFrame) -> pd.DataFrame:
    """The diagonal counts the baskets that hold one item."""
    flags = gp.to_device(baskets.to_numpy(), DEVICE)
    pairs = gp.to_device(np.zeros((ITEMS, ITEMS)), DEVICE)
    for start in range(0, len(flags), BASKETS_AT_ONCE):
        numbers = gp.evaluate(gp.lazy(flags[start : start + BASKETS_AT_ONCE]).astype("f4"))
        pairs += gp.matmul(numbers.T, numbers)
    return pd.DataFrame(gp.to_numpy(pairs).astype(int), baskets.columns, baskets.columns)


def surest_rule(pairs: pd.DataFrame) -> tuple[str, str]:
    confidence = (pairs / np.diag(pairs)).mask(np.eye(ITEMS, dtype=bool))
    return confidence.unstack().idxmax()


if __name__ == "__main__":
    print("whoever buys {} buys {}".format(*surest_rule(pair_counts(made_up_baskets(100_000)))))
