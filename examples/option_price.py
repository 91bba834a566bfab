"""The price of a European call by Monte Carlo. The paths are drawn where they are used."""

import numpy as np

import pygpuprim as gp

DEVICE = "cuda" if gp.is_available() else "cpu"
SPOT, STRIKE, RATE, VOLATILITY, YEARS = 100.0, 105.0, 0.05, 0.2, 1.0


def discounted_payoff(z: gp.Expr) -> gp.Expr:
    """Plain NumPy code, which builds a formula when it is given one."""
    growth = (RATE - VOLATILITY**2 / 2) * YEARS + VOLATILITY * YEARS**0.5 * z
    return np.exp(-RATE * YEARS) * np.maximum(SPOT * np.exp(growth) - STRIKE, 0)


def price(paths: int) -> float:
    """The same seed gives the same bits on every device."""
    draws = gp.random.Generator(0).standard_normal(paths, device=DEVICE)
    return float(gp.mean(discounted_payoff(gp.lazy(draws))))


if __name__ == "__main__":
    print(f"price: {price(10**7):.3f}")
