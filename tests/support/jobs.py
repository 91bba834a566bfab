"""One call of each kind, with its right answer, for the tests that treat them all alike."""

import numpy as np
from awkward import values

import pygpuprim as gp


def on_host(result):
    return result.to_numpy() if isinstance(result, gp.DeviceArray) else result


def table(rows, seed=0):
    """Whole numbers, whose sums NumPy too gets exactly."""
    return np.round(values((rows, 50), "f8", seed) * 100)


_WEIGHTS = np.arange(100, dtype="f4").reshape(50, 2)
_CANCELLING = np.array([1e100, 1e50, 1, 1e-50, -1e100, -1e50, -1e-50] * 7 + [0])


def _sum_needing_two_passes(x, **options):
    return gp.sum(gp.saxpy(0, x, np.broadcast_to(_CANCELLING, x.shape), **options), **options)


# Each is ours, which also takes `device=`, and NumPy's.
JOBS = {
    "sum": (gp.sum, np.sum),
    "queued sum": (lambda x, **o: gp.sum(x, keepdims=True, **o), lambda x: x.sum(keepdims=True)),
    "exact sum": (_sum_needing_two_passes, lambda x: 7 * len(x)),
    "column sums": (
        lambda x, **o: gp.sum(x, 0, where=np.arange(50) > 3, **o),
        lambda x: x.sum(0, where=np.arange(50) > 3),
    ),
    "row maxima": (lambda x, **o: gp.max(x, 1, where=gp.notnan(), **o), lambda x: x.max(1)),
    "stats": (lambda x, **o: gp.stats(x, 0, **o).mean, lambda x: x.mean(0)),
    "saxpy": (
        lambda x, **o: gp.saxpy(2, x, np.ones(x.shape[::-1], "f4").T, **o),
        lambda x: 2 * x + 1,
    ),
    "transpose": (gp.transpose, np.transpose),
    "copy_if": (lambda x, **o: gp.copy_if(x, gp.gt(4), **o), lambda x: x[x > 4]),
    "mask": (gp.gt(4), lambda x: x > 4),
    "cumsum": (gp.cumsum, np.cumsum),
    "histogram": (
        lambda x, **o: gp.histogram(x, 7, where=gp.ne(0), **o)[0],
        lambda x: np.histogram(x[x != 0], 7)[0],
    ),
    "group_sum": (
        lambda x, **o: gp.group_sum(np.arange(len(x)) % 2, x, 2, **o)[0],
        lambda x: np.stack([x[::2].sum(0), x[1::2].sum(0)]),
    ),
    "matmul": (lambda x, **o: gp.matmul(x, _WEIGHTS, **o), lambda x: x @ _WEIGHTS),
    "gram": (lambda x, **o: gp.matmul(x[:, :3].T, x[:, :3], **o), lambda x: x[:, :3].T @ x[:, :3]),
    "random": (
        lambda x, **o: gp.random.Generator(1).random(out=gp.transpose(x, **o), **o),
        lambda x: np.random.Generator(np.random.Philox(1)).random(x.shape[::-1]),
    ),
}
