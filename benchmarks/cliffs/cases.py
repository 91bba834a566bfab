"""Each primitive on a random case, with NumPy's and PyTorch's best ordinary spelling of it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import pygpuprim as gp
from benchmarks.cliffs.arrays import DTYPES, FLOATS, NUMBERS, Draw, Shape
from benchmarks.harness import peer

Spelling = Callable[..., Any]


class Case(NamedTuple):
    """Each spelling takes the arrays."""

    name: str
    arrays: tuple[Any, ...]
    ours: Spelling
    numpy: Spelling
    torch: Spelling
    inexact: bool = False  # NumPy rounds on the way, so the check gives it float64


def _as_float(tensor: Any) -> Any:
    return tensor if tensor.is_floating_point() else tensor.double()


def _torch_prod(x: Any, axes: Shape) -> Any:
    for axis in reversed(axes):
        x = x.prod(axis)
    return x


_TORCH_REDUCTIONS: dict[str, Spelling] = {
    "sum": lambda x, axes: x.sum(axes),
    "mean": lambda x, axes: x.mean(axes, dtype=None if x.is_floating_point() else _torch().float64),
    "prod": _torch_prod,
    "min": lambda x, axes: x.amin(axes),
    "max": lambda x, axes: x.amax(axes),
    "any": lambda x, axes: x.any(axes),
    "all": lambda x, axes: x.all(axes),
    "count_nonzero": lambda x, axes: x.count_nonzero(axes),
    "var": lambda x, axes: _as_float(x).var(axes, correction=0),
    "std": lambda x, axes: _as_float(x).std(axes, correction=0),
    "nansum": lambda x, axes: x.nansum(axes),
    "nanmean": lambda x, axes: x.nanmean(axes),
}
_EXACT_IN_NUMPY = "min", "max", "any", "all", "count_nonzero"


def _torch() -> Any:
    return peer("torch")


def reduction(draw: Draw) -> Case:
    op = draw.one_of(["sum", "sum", "max", *_TORCH_REDUCTIONS])
    data = draw.one_of(["normal", "constant"]) if op == "prod" else None
    x = draw.any_array(FLOATS if op.startswith("nan") else DTYPES, data)
    axes = draw.some_axes(x.ndim)
    return Case(
        f"{op} over {axes}",
        (x,),
        lambda x: getattr(gp, op)(x, axes),
        lambda x: getattr(np, op)(x, axes),
        lambda x: _TORCH_REDUCTIONS[op](
            x, axes if len(axes) < x.ndim or op == "prod" else _all(op, x)
        ),
        op not in _EXACT_IN_NUMPY,
    )


def _all(op: str, x: Any) -> Shape | None:
    """PyTorch's flat `count_nonzero` has a kernel of its own."""
    return None if op == "count_nonzero" else tuple(range(x.ndim))


def masked_sum(draw: Draw) -> Case:
    x = draw.any_array(NUMBERS)
    axes = draw.some_axes(x.ndim)
    mask = draw.mask(x.shape[draw.one_of([0, 0, x.ndim - 1]) :])
    return Case(
        f"sum over {axes}",
        (x, mask),
        lambda x, mask: gp.sum(x, axes, where=mask),
        lambda x, mask: np.sum(x, axes, where=mask),
        lambda x, mask: x.where(mask, 0).sum(axes),
        True,
    )


def index_of_extreme(draw: Draw) -> Case:
    op, x = draw.one_of(["argmin", "argmax"]), draw.any_array()
    axis = draw.one_of([None, *range(x.ndim)])
    return Case(
        f"{op} along {axis}",
        (x,),
        lambda x: getattr(gp, op)(x, axis),
        lambda x: getattr(np, op)(x, axis),
        lambda x: getattr(x.view(_torch().uint8) if x.dtype == _torch().bool else x, op)(axis),
    )


def stats(draw: Draw) -> Case:
    """Our results land on the host, so PyTorch's are downloaded."""
    x = draw.any_array(NUMBERS)
    axes, ops = draw.some_axes(x.ndim), ("sum", "min", "max", "var")

    def ours(x: Any) -> tuple[Any, ...]:
        found = gp.stats(x, axes)
        return found.sum, found.min, found.max, found.var()

    return Case(
        f"stats over {axes}",
        (x,),
        ours,
        lambda x: tuple(getattr(np, op)(x, axes) for op in ops),
        lambda x: [_TORCH_REDUCTIONS[op](x, axes).cpu() for op in ops],
        True,
    )


def cumsum(draw: Draw) -> Case:
    x = draw.any_array()
    axis = draw.one_of(range(x.ndim))
    return Case(
        f"cumsum along {axis}",
        (x,),
        lambda x: gp.cumsum(x, axis),
        lambda x: np.cumsum(x, axis),
        lambda x: x.cumsum(axis),
        True,
    )


def saxpy(draw: Draw) -> Case:
    x = draw.any_array(NUMBERS)
    y = draw.array(x.shape, draw.one_of([x.dtype.str, draw.one_of(FLOATS)]), "normal")
    return Case(
        "saxpy",
        (x, y),
        lambda x, y: gp.saxpy(3, x, y),
        lambda x, y: 3 * x.astype(np.result_type(x, y), copy=False) + y,
        lambda x, y: y.add(x, alpha=3),
    )


_EXPRESSIONS: dict[str, Spelling] = {
    "x + y": lambda x, y, library: x + y,
    "x < y": lambda x, y, library: x < y,
    "(x - y) * x": lambda x, y, library: (x - y) * x,
    "where(x > y, x, y)": lambda x, y, library: library.where(x > y, x, y),
}


def expression(draw: Draw) -> Case:
    text, x = draw.one_of(list(_EXPRESSIONS)), draw.any_array(NUMBERS)
    own = draw.one_of([tuple(range(x.ndim)), draw.some_axes(x.ndim)])
    shape = tuple(length if axis in own else 1 for axis, length in enumerate(x.shape))
    y, compute = draw.array(shape, x.dtype.str, "normal"), _EXPRESSIONS[text]
    return Case(
        f"evaluate {text}",
        (x, y),
        lambda x, y: gp.evaluate(compute(gp.lazy(x), gp.lazy(y), np)),
        lambda x, y: compute(x, y, np),
        lambda x, y: compute(x, y, _torch()),
    )


def transpose(draw: Draw) -> Case:
    dtype = draw.one_of(DTYPES)
    x = draw.array(draw.shape(dtype, (2, 3, 3, 3, 4, 5)), dtype, "normal")
    order = draw.order(x.ndim)
    return Case(
        f"transpose to {order}",
        (x,),
        lambda x: gp.transpose(x, order),
        lambda x: x.transpose(order).copy(),
        lambda x: x.permute(order).clone(memory_format=_torch().contiguous_format),
    )


def copy_if(draw: Draw) -> Case:
    x = draw.any_array()
    if x.dtype.kind != "b" and draw.one_of([True, False, False]):
        return Case(
            "copy_if > 1", (x,), lambda x: gp.copy_if(x, gp.gt(1)), *[lambda x: x[x > 1]] * 2
        )
    mask = draw.mask(x.shape[: draw.one_of([1, *range(1, x.ndim + 1)])])
    return Case("copy_if", (x, mask), gp.copy_if, *[lambda x, mask: x[mask]] * 2)


def flatnonzero(draw: Draw) -> Case:
    x = draw.one_of([draw.any_array, lambda: draw.mask(draw.shape("?"))])()
    return Case("flatnonzero", (x,), gp.flatnonzero, np.flatnonzero, lambda x: x.ravel().nonzero())


def histogram(draw: Draw) -> Case:
    x = draw.any_array([dtype for dtype in NUMBERS if dtype != "f2"])
    limits = (-4, 4) if x.dtype.kind == "f" else (0, 100)
    bins = draw.one_of([10, 256, 5000, 10**5, 10**6 if x.dtype == np.float32 else 10**7])
    bins = min(bins, x.size // 4)  # NumPy takes minutes where the bins outnumber the items
    if draw.one_of([True, True, False]):
        return Case(
            f"histogram of {bins} bins",
            (x,),
            lambda x: gp.histogram(x, bins, limits),
            lambda x: np.histogram(x, bins, limits),
            lambda x: (x if x.itemsize >= 4 else x.int()).histc(
                bins, *limits
            ),  # counts in its dtype
        )
    edges = limits[0] + np.linspace(0, 1, min(bins, 10**5) + 1) ** 2 * (limits[1] - limits[0])

    def by_search(x: Any) -> Any:
        return _torch().bucketize(x, _torch().from_numpy(edges).cuda()).ravel().bincount()

    return Case(
        f"histogram of {len(edges) - 1} uneven bins",
        (x,),
        lambda x: gp.histogram(x, edges),
        lambda x: np.histogram(x, edges),
        by_search,
    )


def _numpy_group_sum(keys: Any, x: Any, groups: int) -> Any:
    if x.ndim == 1:
        return np.bincount(keys, x, groups)
    if x.shape[1] < 16:
        return np.stack([np.bincount(keys, column, groups) for column in x.T], 1)
    if groups <= 1000:
        return np.stack([x[keys == group].sum(0) for group in range(groups)])
    sums = np.zeros((groups, x.shape[1]), np.result_type(x, np.float32))
    np.add.at(sums, keys, x)
    return sums


def group_sum(draw: Draw) -> Case:
    dtype = draw.one_of(["f4", "f4", "f8", "f8", "i4", "i8"])
    x = draw.array(draw.shape(dtype, (1, 1, 2)), dtype)
    groups = min(draw.one_of([3, 120, 1000, 10**5, 10**6]), max(len(x) // 16, 1))
    return Case(
        "group_sum",
        (draw.keys(len(x), groups, draw.one_of(["i4", "i8"])), x),
        lambda keys, x: gp.group_sum(keys, x, groups)[0],
        lambda keys, x: _numpy_group_sum(keys, x, groups),
        lambda keys, x: x.new_zeros((groups, *x.shape[1:])).index_add_(0, keys, x),
        True,
    )


def aggregate(draw: Draw) -> Case:
    dtype = draw.one_of(["f4", "f8", "i4"])
    x = draw.array(draw.shape("i8", (1,)), dtype)
    keys = draw.keys(len(x), draw.one_of([3, 1000, 10**5, 10**7]), draw.one_of(["i4", "i8"]))

    def numpys(keys: Any, x: Any) -> tuple[Any, ...]:
        found, codes = np.unique(keys, return_inverse=True)
        return found, np.bincount(codes, x)

    def torchs(keys: Any, x: Any) -> Any:
        found, codes = keys.unique(return_inverse=True)
        return x.new_zeros(len(found)).index_add_(0, codes, x)

    def ours(keys: Any, x: Any) -> tuple[Any, ...]:
        return tuple(gp.aggregate({"sum": (x, "sum")}, by=keys).values())

    return Case("aggregate", (keys, x), ours, numpys, torchs, True)


def unique(draw: Draw) -> Case:
    draw.nbytes //= 4
    return Case(
        "unique",
        (draw.any_array(NUMBERS),),
        lambda x: gp.unique(x, return_counts=True),
        lambda x: np.unique(x, return_counts=True),
        lambda x: x.unique(return_counts=True),
    )


def median(draw: Draw) -> Case:
    """PyTorch's is the lower of the two in the middle, which is less work."""
    x = draw.any_array(NUMBERS)
    axis = draw.one_of([None, *range(x.ndim)])
    return Case(
        f"median along {axis}",
        (x,),
        lambda x: gp.median(x, axis),
        lambda x: np.median(x, axis),
        lambda x: x.median() if axis is None else x.median(axis),
        True,
    )


def top_k(draw: Draw) -> Case:
    x = draw.any_array(NUMBERS)
    axis = draw.one_of(range(x.ndim))
    k = min(draw.one_of([1, 5, 100, 1000]), x.shape[axis] // 2)

    def numpys(x: Any) -> Any:
        places = np.argpartition(x, -k, axis).take(range(-k, 0), axis)
        return np.flip(np.sort(np.take_along_axis(x, places, axis), axis), axis)

    return Case(
        f"top_k of {k} along {axis}",
        (x,),
        lambda x: gp.top_k(x, k, axis)[0],
        numpys,
        lambda x: x.topk(k, axis),
    )


def sort(draw: Draw) -> Case:
    draw.nbytes //= 4
    op, x = draw.one_of(["sort", "argsort"]), draw.any_array(NUMBERS)
    axis = draw.one_of(range(x.ndim))
    return Case(
        f"{op} along {axis}",
        (x,),
        lambda x: getattr(gp, op)(x, axis),
        lambda x: np.sort(x, axis) if op == "sort" else np.argsort(x, axis, "stable"),
        lambda x: x.sort(dim=axis, stable=op == "argsort"),
    )


def take(draw: Draw) -> Case:
    x = draw.any_array()
    axis = draw.one_of(range(x.ndim))
    indices = draw.integers(x.shape[axis] // draw.one_of([1, 2]), x.shape[axis])
    return Case(
        f"take of {len(indices)} along {axis}",
        (x, indices),
        lambda x, indices: gp.take(x, indices, axis),
        lambda x, indices: np.take(x, indices, axis),
        lambda x, indices: x.index_select(axis, indices),
    )


def matmul(draw: Draw) -> Case:
    dtype = draw.one_of(["f4", "f8"])
    draw.nbytes //= 4
    a = draw.array(draw.shape(dtype, (2,)), dtype, "normal")
    columns = min(draw.one_of([1, 3, 17, 100, 785]), *a.shape)
    b = draw.array((a.shape[1], columns), dtype, "normal")
    return Case("matmul", (a, b), gp.matmul, *[lambda a, b: a @ b] * 2, True)


def random_numbers(draw: Draw) -> Case:
    """NumPy's best generator is not Philox, so its values are not ours."""
    name, dtype = draw.one_of(["random", "standard_normal"]), draw.one_of(["f4", "f8"])
    numpys = getattr(np.random.default_rng(0), name)
    return Case(
        f"Generator.{name}",
        (draw.array(draw.shape(dtype), dtype, "constant", ["whole", "Fortran"]),),
        lambda x: getattr(gp.random.Generator(0), name)(dtype=dtype, out=x),
        lambda x: numpys(dtype=dtype, out=x),
        lambda x: x.uniform_() if name == "random" else x.normal_(),
    )


# Each, and how often it is drawn.
KINDS: dict[Callable[[Draw], Case], int] = {
    reduction: 28,
    masked_sum: 4,
    index_of_extreme: 6,
    stats: 4,
    cumsum: 6,
    saxpy: 5,
    expression: 5,
    transpose: 9,
    copy_if: 7,
    flatnonzero: 2,
    histogram: 4,
    group_sum: 4,
    aggregate: 1,
    unique: 1,
    median: 3,
    top_k: 3,
    sort: 3,
    take: 3,
    matmul: 2,
    random_numbers: 1,
}
