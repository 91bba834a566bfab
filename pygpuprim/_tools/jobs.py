"""One call of each kind with its right answer, for `selftest` and the tests that treat all alike.

Each takes a table of small whole numbers, whose sums NumPy too gets exactly.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import pygpuprim as gp

_CANCELLING = [1e100, 1e50, 1, 1e-50, -1e100, -1e50, -1e-50]


def _repeats(x: Any) -> int:
    return int(x.shape[1]) // len(_CANCELLING)


def _sum_needing_two_passes(x: Any, **options: Any) -> Any:
    row = _CANCELLING * _repeats(x) + [0] * (x.shape[1] % len(_CANCELLING))
    return gp.sum(gp.saxpy(0, x, np.broadcast_to(row, x.shape), **options), **options)


def _later_columns(x: Any) -> Any:
    return np.arange(x.shape[1]) > 3


def _ones(x: Any) -> Any:
    return np.ones(x.shape[::-1], "f4").T


def _row(x: Any) -> Any:
    return np.arange(x.shape[1], dtype="i1")


def _derived(x: Any) -> Any:
    return np.where(x > 4, np.sqrt(abs(x * 1.0)), x[::-1] - _row(x))


def _halves(x: Any) -> Any:
    return np.arange(len(x)) % 2 * -(10**12)


def _columns(x: Any) -> dict[str, Any]:
    return {"s": (x, "sum"), "v": (x[:, 0], "var"), "i": (x[:, 1], "argmin"), "n": "size"}


def _weights(x: Any) -> Any:
    return np.arange(2 * x.shape[1], dtype="f4").reshape(-1, 2)


# Each is ours, which also takes `device=`, and NumPy's. A name begins with that of its primitive.
JOBS: dict[str, tuple[Callable[..., Any], Callable[[Any], Any]]] = {
    "sum": (gp.sum, np.sum),
    "sum (queued)": (lambda x, **o: gp.sum(x, keepdims=True, **o), lambda x: x.sum(keepdims=True)),
    "sum (exact pass)": (_sum_needing_two_passes, lambda x: np.float64(_repeats(x) * len(x))),
    "sum (masked columns)": (
        lambda x, **o: gp.sum(x, 0, where=_later_columns(x), **o),
        lambda x: x.sum(0, where=_later_columns(x)),
    ),
    "reduce": (lambda x, **o: gp.reduce(x, where=gp.gt(0), **o), lambda x: x[x > 0].sum()),
    "max (rows)": (lambda x, **o: gp.max(x, 1, where=gp.notnan(), **o), lambda x: x.max(1)),
    "stats": (lambda x, **o: gp.stats(x, 0, **o).sum, lambda x: x.sum(0)),
    "saxpy": (lambda x, **o: gp.saxpy(3, x, x[::-1], **o), lambda x: 3 * x + x[::-1]),
    "saxpy (mixed)": (
        lambda x, **o: gp.saxpy(2, x, _ones(x), **o),
        lambda x: 2 * x.astype(np.result_type(x, "f4")) + 1,
    ),
    "evaluate": (
        lambda x, **o: gp.evaluate(_derived(gp.lazy(x)), **o),
        _derived,
    ),
    "sum (of an expression)": (
        lambda x, **o: gp.sum(gp.lazy(x) * x[::-1], where=gp.lazy(x) > _row(x), **o),
        lambda x: np.sum(x * x[::-1], where=x > _row(x)),
    ),
    "max (of an expression)": (
        lambda x, **o: gp.max(_derived(gp.lazy(x)), 0, **o),
        lambda x: _derived(x).max(0),
    ),
    "transpose": (gp.transpose, np.transpose),
    "copy_if": (lambda x, **o: gp.copy_if(x, gp.gt(4), **o), lambda x: x[x > 4]),
    "mask": (gp.gt(4), lambda x: x > 4),
    "cumsum": (lambda x, **o: gp.cumsum(x, **o), np.cumsum),
    "cumsum (columns)": (lambda x, **o: gp.cumsum(x, 0, **o), lambda x: x.cumsum(0)),
    "histogram": (
        lambda x, **o: gp.histogram(x, 7, where=gp.ne(0), **o)[0],
        lambda x: np.histogram(x[x != 0], 7)[0],
    ),
    "group_sum": (
        lambda x, **o: gp.group_sum(np.arange(len(x)) % 2, x, 2, **o)[0],
        lambda x: np.stack([x[::2].sum(0), x[1::2].sum(0)]),
    ),
    "aggregate": (
        lambda x, **o: gp.aggregate(_columns(x), {"a": _halves(x), "b": _halves(x) * 0.5}, **o)[
            "s"
        ],
        lambda x: np.stack([x[1::2].sum(0), x[::2].sum(0)]),
    ),
    "aggregate (median)": (
        lambda x, **o: gp.aggregate({"m": (x[:, 0], "median")}, _halves(x), **o)["m"],
        lambda x: np.array([np.median(x[1::2, 0]), np.median(x[::2, 0])]),
    ),
    "unique": (gp.unique, np.unique),
    "unique (inverse)": (
        lambda x, **o: gp.unique(x, return_inverse=True, **o)[1],
        lambda x: np.unique(x, return_inverse=True)[1].reshape(x.shape),
    ),
    "histogram (weights)": (
        lambda x, **o: gp.histogram(x, 7, weights=gp.lazy(x) * 2.0**70, **o)[0],
        lambda x: np.histogram(x, 7, weights=x * 2.0**70)[0],
    ),
    "median": (gp.median, np.median),
    "quantile (columns)": (
        lambda x, **o: gp.quantile(x, [0.25, 0.5], 0, **o),
        lambda x: np.quantile(x, [0.25, 0.5], 0),
    ),
    "nanmedian (masked)": (
        lambda x, **o: gp.nanmedian(x, where=_later_columns(x), **o),
        lambda x: np.median(x[:, 4:]),
    ),
    "nanquantile (rows)": (
        lambda x, **o: gp.nanquantile(x, 0.25, 1, method="higher", **o),
        lambda x: np.quantile(x, 0.25, 1, method="higher"),
    ),
    "top_k": (
        lambda x, **o: gp.top_k(x, 2, None, largest=False, **o)[1],
        lambda x: np.argsort(x, None, "stable")[:2],
    ),
    "top_k (rows)": (
        lambda x, **o: gp.top_k(x, 3, largest=False, **o)[0],
        lambda x: np.sort(x)[:, :3],
    ),
    "sort": (lambda x, **o: gp.sort(x, None, **o), lambda x: np.sort(x, None)),
    "argsort": (lambda x, **o: gp.argsort(x, 0, **o), lambda x: np.argsort(x, 0, "stable")),
    "take": (lambda x, **o: gp.take(x, [3, -1, 3], 1, **o), lambda x: x[:, [3, -1, 3]]),
    "flatnonzero": (gp.flatnonzero, np.flatnonzero),
    "matmul": (lambda x, **o: gp.matmul(x, _weights(x), **o), lambda x: x @ _weights(x)),
    "matmul (X.T @ X)": (
        lambda x, **o: gp.matmul(x[:, :20].T, x[:, :20], **o),
        lambda x: x[:, :20].T @ x[:, :20],
    ),
    "random": (
        lambda x, **o: gp.random.Generator(1).random(None, x.dtype, gp.transpose(x, **o), **o),
        lambda x: np.random.Generator(np.random.Philox(1)).random(x.shape[::-1], x.dtype),
    ),
}
FOR_FLOATS_ONLY = {name for name in JOBS if name.startswith(("matmul", "random"))}
