"""What every chart shares. matplotlib is optional, so it is imported only when one is drawn."""

from __future__ import annotations

from typing import Any

# These stay distinct to colour-blind readers.
BLUE, ORANGE, GREEN, PINK, SKY, RED = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
)


def load_pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plotting needs matplotlib: pip install matplotlib") from error
    return pyplot


def saved(figure: Any, path: Any) -> Any:
    """The figure, also written to `path` if there is one."""
    if path is not None:
        figure.savefig(path, dpi=100)
    return figure
