"""What NumPy's operators and functions do with an Expr, which stays lazy, and with a DeviceArray,
whose result is computed at once."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np

from .._arrays.device_array import DeviceArray, as_target
from .._arrays.operators import Operators
from .._base.dtypes import canonical, numeric
from .._base.layout import broadcasts
from .._expr import dates, functions
from .._expr.eager import at_once
from .._expr.evaluate import evaluate, evaluate_on_host
from .._expr.expr import Expr, as_expr, of_column
from . import nan_functions, reduce_functions
from .cumsum import cumsum
from .device_items import assign, astype, select
from .group.unique import unique
from .histogram import histogram
from .matmul import matmul
from .order.flatnonzero import flatnonzero
from .order.quantile import median, nanmedian, nanquantile, quantile
from .order.sort import argsort, sort
from .order.take import take
from .transpose import permuted

# For the layers below.
__all__ = [
    "assign",
    "astype",
    "dates",
    "evaluate",
    "evaluate_on_host",
    "matmul",
    "of_column",
    "select",
]

_UNSET = np._NoValue  # what NumPy's own wrappers pass on


def _refuse(name: str, types: Iterable[type]) -> TypeError:
    if Expr in types:
        return TypeError(f"an Expr does not support np.{name}; apply it to gp.to_numpy of the Expr")
    return TypeError(
        f"a DeviceArray does not support np.{name}; call its to_numpy(), or hand it to CuPy with "
        "cupy.asarray"
    )


def _result(expression: Expr, operands: Iterable[Any], out: Any = None) -> Any:
    if out is None:
        return expression if Expr in map(type, operands) else evaluate(expression)
    target = as_target(out)
    if not np.can_cast(expression.dtype, target.dtype, "same_kind"):
        raise TypeError(f"the result has dtype {expression.dtype}, but out has {target.dtype}")
    if not broadcasts(expression.shape, target.shape):
        raise ValueError(f"the result has shape {expression.shape}, but out has {target.shape}")
    return evaluate(expression.astype(canonical(target.dtype))._broadcast(target.shape), out=out)


def operate(ufunc: np.ufunc, *operands: Any) -> Any:
    if len(operands) == 2 and (result := at_once(ufunc, *operands)) is not None:
        return result
    for x in operands:
        if type(x) is str and any(own.dtype.kind == "M" for own in operands if own is not x):
            raise TypeError(f"{x!r} is text, not a date; pass np.datetime64({x!r})")
        if x is None or type(x) is str or getattr(x, "__array_ufunc__", True) is None:
            return NotImplemented
    return _result(functions.call(ufunc, operands), operands)


def array_ufunc(
    ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
    out, dtype = options.pop("out", [None])[0], options.pop("dtype", None)
    if method != "__call__" or not (ufunc is np.matmul or ufunc in functions.UFUNCS):
        raise _refuse(name, map(type, inputs))
    if options or (ufunc is np.matmul and dtype is not None):
        raise _refuse(f"{name} with {next(iter(options), 'dtype')}=", map(type, inputs))
    if ufunc is np.matmul:
        return matmul(*inputs, out=out)
    if (
        out is None
        and dtype is None
        and len(inputs) == 2
        and (result := at_once(ufunc, *inputs)) is not None
    ):
        return result
    requested = None if dtype is None else numeric(np.dtype(dtype), name)
    return _result(functions.call(ufunc, inputs, requested), inputs, out)


def _in_numpys_order(primitive: Callable[..., Any], names: str) -> Callable[..., Any]:
    """NumPy takes by position what we take by name, and has arguments that we take only unset."""
    positional, code = names.split(), primitive.__code__
    ours = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]

    def adapted(a: Any, *args: Any, **options: Any) -> Any:
        if len(args) > len(positional) or not options.keys().isdisjoint(positional[: len(args)]):
            raise TypeError(f"{primitive.__name__} takes, once each: {', '.join(positional)}")
        options |= zip(positional, args, strict=False)
        given = {
            name: own for name, own in options.items() if own is not None and own is not _UNSET
        }
        for name in given.keys() - ours:
            if given.pop(name) is not False and name != "overwrite_input":
                raise _refuse(f"{primitive.__name__} with {name}=", [type(a)])
        return primitive(a, **given)

    return adapted


def _in_c_order(name: str, method: Callable[..., Any], arguments: int = 0) -> Callable[..., Any]:
    def function(a: Any, *args: Any, order: Any = "C", **options: Any) -> Any:
        if {order, *args[arguments:]} != {"C"} or options.keys() - {"shape"}:
            raise _refuse(f"{name}, but in C order", [type(a)])
        return method(a, *args[:arguments], *options.values())

    return function


def _stable(primitive: Callable[..., Any]) -> Callable[..., Any]:
    """Which is right for any `kind`."""

    def function(
        a: Any,
        axis: Any = -1,
        kind: Any = None,
        order: Any = None,
        *,
        stable: Any = None,
        descending: Any = False,
    ) -> Any:
        if order is not None:
            raise _refuse(f"{primitive.__name__} with order=", [type(a)])
        return primitive(a, axis, descending=descending)

    return function


def _take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: str = "raise") -> Any:
    if mode != "raise":
        raise _refuse("take with mode=", [type(a)])
    return take(a, indices, axis, out=out)


def _unique(
    ar: Any, *args: Any, equal_nan: bool = True, sorted: bool = True, **options: Any
) -> Any:
    if not equal_nan:
        raise _refuse("unique with equal_nan=False", [type(ar)])
    options = dict(
        zip(["return_index", "return_inverse", "return_counts", "axis"], args, strict=False),
        **options,
    )
    for name, unset in ("return_index", False), ("axis", None):
        if options.pop(name, unset) is not unset:
            raise _refuse(f"unique with {name}=", [type(ar)])
    return unique(ar, **options)


def _in_percent(of_shares: Callable[..., Any]) -> Callable[..., Any]:
    def function(a: Any, q: Any, *args: Any, **options: Any) -> Any:
        return of_shares(
            a, q / 100 if type(q) in (int, float) else np.divide(q, 100), *args, **options
        )

    return function


def _dot(a: Any, b: Any, out: Any = None) -> Any:
    return matmul(a, b, out=out) if np.ndim(a) and np.ndim(b) else np.multiply(a, b, out=out)


def _array_equiv(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    try:
        np.broadcast_shapes(np.shape(a1), np.shape(a2))
    except ValueError:
        return False
    x, y = as_expr(a1, "equal"), as_expr(a2, "equal")
    return bool(reduce_functions.all((x == y) | ((x != x) & (y != y)) if equal_nan else x == y))


def _array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    return np.shape(a1) == np.shape(a2) and _array_equiv(a1, a2, equal_nan)


def _elementwise(build: Callable[..., Expr]) -> Callable[..., Any]:
    def function(*args: Any, **options: Any) -> Any:
        return _result(build(*args, **options), (*args, *options.values()))

    return function


def _clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, **bounds: Any) -> Any:
    clipped = functions.clip(a, a_min, a_max, **bounds)
    return _result(clipped, (a, a_min, a_max, *bounds.values()), out)


def _nan_to_num(x: Any, copy: bool = True, *args: Any, **options: Any) -> Any:
    in_place = not copy and type(x) is DeviceArray
    return _result(functions.nan_to_num(x, *args, **options), [x], x if in_place else None)


_ORDERS = {
    "sum prod nansum": "axis dtype out keepdims initial where",
    "mean nanmean": "axis dtype out keepdims",
    "min max nanmin nanmax": "axis out keepdims initial where",
    "any all": "axis out keepdims",
    "argmin argmax": "axis out",
    "count_nonzero": "axis",
    "var std nanvar nanstd": "axis dtype out ddof keepdims",
}
FUNCTIONS: dict[Any, Callable[..., Any]] = {
    getattr(np, name): _in_numpys_order(
        getattr(nan_functions if name.startswith("nan") else reduce_functions, name), order
    )
    for names, order in _ORDERS.items()
    for name in names.split()
}
FUNCTIONS |= {
    np.amin: FUNCTIONS[np.min],
    np.amax: FUNCTIONS[np.max],
    np.cumsum: _in_numpys_order(cumsum, "axis dtype out"),
    np.histogram: _in_numpys_order(histogram, "bins range density weights"),
    np.median: _in_numpys_order(median, "axis out overwrite_input keepdims"),
    np.nanmedian: _in_numpys_order(nanmedian, "axis out overwrite_input keepdims"),
    np.quantile: _in_numpys_order(quantile, "q axis out overwrite_input method keepdims"),
    np.nanquantile: _in_numpys_order(nanquantile, "q axis out overwrite_input method keepdims"),
    np.sort: _stable(sort),
    np.argsort: _stable(argsort),
    np.take: _take,
    np.unique: _unique,
    np.flatnonzero: lambda a: flatnonzero(a),
    np.dot: _dot,
    np.array_equal: _array_equal,
    np.array_equiv: _array_equiv,
    np.transpose: lambda a, axes=None: a.T if axes is None else permuted(a, axes),
    np.where: _elementwise(functions.where),
    np.isin: _elementwise(functions.isin),
    np.clip: _clip,
    np.nan_to_num: _nan_to_num,
}
FUNCTIONS[np.percentile] = _in_percent(FUNCTIONS[np.quantile])
FUNCTIONS[np.nanpercentile] = _in_percent(FUNCTIONS[np.nanquantile])
_FOR_DEVICE_ARRAYS: dict[Any, Callable[..., Any]] = {
    np.copy: _in_c_order("copy", DeviceArray.copy),
    np.ravel: _in_c_order("ravel", DeviceArray.ravel),
    np.reshape: _in_c_order("reshape", DeviceArray.reshape, 1),
}
_NEED_NO_ITEMS = np.shape, np.ndim, np.size, np.result_type
# Any other function views managed memory as a NumPy array, and gives NumPy's own result.
_EVEN_IF_MANAGED = np.sum, np.prod, np.min, np.max, np.amin, np.amax, np.any, np.all


def _host_view(x: Any) -> Any:
    return np.asarray(x) if type(x) is DeviceArray else x


def array_function(
    function: Any, types: Collection[type], args: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    numpys = getattr(function, "_implementation", None)
    if numpys is None or not all(issubclass(kind, (np.ndarray, Operators)) for kind in types):
        return NotImplemented
    given = *args, *options.values()
    if Expr in types:
        if function not in FUNCTIONS and function not in _NEED_NO_ITEMS:
            raise _refuse(function.__name__, types)
        return FUNCTIONS.get(function, numpys)(*args, **options)
    ours = FUNCTIONS.get(function) or _FOR_DEVICE_ARRAYS.get(function)
    if ours is None:
        return numpys(*args, **options)
    if function in _EVEN_IF_MANAGED or any(
        type(x) is DeviceArray and x._memory != "managed" for x in given
    ):
        return ours(*args, **options)
    return numpys(*map(_host_view, args), **{name: _host_view(x) for name, x in options.items()})
