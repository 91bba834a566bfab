"""What the public functions return, where that depends on their arguments.

Each class is a decorator. Its first overloads are the calls whose result is known. Its last is the
function's own signature, `_P`, and gives Any: an Expr or another library's array may be on either
device, and a union would reject valid programs.
"""

from collections.abc import Callable
from typing import (
    Any,
    Concatenate,
    Generic,
    Literal,
    ParamSpec,
    SupportsIndex,
    TypeAlias,
    TypedDict,
    TypeVar,
    Unpack,
    overload,
)

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .._arrays.device_array import DeviceArray
from .._dispatch.progress import Progress
from .._expr.expr import Expr
from .._expr.filters import Where
from .._expr.predicates import Predicate
from .._ops.order.interpolation import Method
from .._ops.reduce import ReduceOp
from .._runtime.devices import Device
from .hints import ArrayInput, ArrayOutput, Axes, Range, Real, Scalar, ShapeLike, StreamLike

_Host: TypeAlias = NDArray[Any]
_Axis: TypeAlias = SupportsIndex | None
_No: TypeAlias = Literal[False]
_Yes: TypeAlias = Literal[True]

_P = ParamSpec("_P")
_Kind = TypeVar("_Kind", _Host, DeviceArray)  # of all the operands, and so of the result
_Out = TypeVar("_Out", bound=ArrayOutput)
_Axes = TypeVar("_Axes")
_Scalar = TypeVar("_Scalar")

class _Stream(TypedDict, total=False):
    stream: StreamLike | None
    progress: Progress

class _Run(_Stream, total=False):
    device: Device

class _Reducing(_Run, total=False):
    keepdims: bool
    where: Where | None

class _ReducingKind(_Run, Generic[_Kind], total=False):
    keepdims: bool
    where: _Kind | Predicate | None

class _Function(Generic[_P]):
    __name__: str
    __qualname__: str
    def __init__(self, function: Callable[_P, object]) -> None: ...

class _Method(Generic[_P]):
    def __init__(self, method: Callable[Concatenate[Any, _P], object]) -> None: ...

# `_Kind | Any` is an array, unless no axis is left and it is a NumPy scalar.

class _Reduction(_Function[_P], Generic[_P, _Axes, _Scalar]):
    @overload
    def __call__(
        self,
        x: ArrayInput,
        axis: None = None,
        *,
        keepdims: _No = False,
        where: Where | None = None,
        **run: Unpack[_Run],
    ) -> _Scalar: ...
    @overload
    def __call__(
        self, x: _Kind, axis: _Axes | None = None, **options: Unpack[_ReducingKind[_Kind]]
    ) -> _Kind | Any: ...
    @overload
    def __call__(
        self, x: ArrayInput, axis: _Axes | None = None, *, out: _Out, **options: Unpack[_Reducing]
    ) -> _Out: ...
    @overload
    def __call__(self, *args: _P.args, **options: _P.kwargs) -> Any: ...

class Reduction(_Reduction[_P, Axes, Any]): ...
class ArgReduction(_Reduction[_P, SupportsIndex, np.int64]): ...
class Count(_Reduction[_P, Axes, np.int64]): ...
class Logical(_Reduction[_P, Axes, np.bool_]): ...

class Reduce(_Function[_P]):
    @overload
    def __call__(
        self, x: _Kind, op: ReduceOp, axis: Axes, **options: Unpack[_ReducingKind[_Kind]]
    ) -> _Kind | Any: ...
    @overload
    def __call__(self, *args: _P.args, **options: _P.kwargs) -> Any: ...

class Quantile(_Function[_P]):
    @overload
    def __call__(
        self,
        x: _Kind,
        q: ArrayLike,
        axis: Axes,
        *,
        method: Method = ...,
        **options: Unpack[_ReducingKind[_Kind]],
    ) -> _Kind | Any: ...
    @overload
    def __call__(self, *args: _P.args, **options: _P.kwargs) -> Any: ...

class Saxpy(_Function[_P]):
    @overload
    def __call__(self, a: Real, x: _Kind, y: _Kind, **run: Unpack[_Run]) -> _Kind: ...
    @overload
    def __call__(
        self, a: Real, x: ArrayInput, y: ArrayInput, *, out: _Out, **run: Unpack[_Run]
    ) -> _Out: ...
    @overload
    def __call__(self, *args: _P.args, **options: _P.kwargs) -> Any: ...

class Matmul(_Function[_P]):
    @overload
    def __call__(self, a: _Kind, b: _Kind, **run: Unpack[_Run]) -> _Kind | Any: ...
    @overload
    def __call__(self, a: ArrayInput, b: ArrayInput, *, out: _Out, **run: Unpack[_Run]) -> _Out: ...
    @overload
    def __call__(self, *args: _P.args, **options: _P.kwargs) -> Any: ...

class Transpose(_Function[_P]):
    @overload
    def __call__(self, x: _Kind, axes: Axes | None = None, **run: Unpack[_Run]) -> _Kind: ...
    @overload
    def __call__(
        self, x: ArrayInput, axes: Axes | None = None, *, out: _Out, **run: Unpack[_Run]
    ) -> _Out: ...
    @overload
    def __call__(self, *args: _P.args, **options: _P.kwargs) -> Any: ...

class Cumsum(_Function[_P]):
    @overload
    def __call__(
        self, x: _Kind, axis: _Axis = None, *, dtype: DTypeLike | None = None, **run: Unpack[_Run]
    ) -> _Kind: ...
    @overload
    def __call__(
        self, x: ArrayInput, axis: _Axis = None, *, out: _Out, **run: Unpack[_Run]
    ) -> _Out: ...
    @overload
    def __call__(self, *args: _P.args, **options: _P.kwargs) -> Any: ...

class CopyIf(_Function[_P]):
    @overload
    def __call__(
        self,
        x: _Kind,
        cond: _Kind | Predicate,
        *,
        ordered: bool = True,
        out: _Kind | None = None,
        **run: Unpack[_Run],
    ) -> _Kind: ...
    @overload
    def __call__(self, *args: _P.args, **options: _P.kwargs) -> Any: ...

class Evaluate(_Function[_P]):
    @overload
    def __call__(self, e: ArrayInput, *, out: _Out, **run: Unpack[_Run]) -> _Out: ...
    @overload
    def __call__(self, *args: _P.args, **options: _P.kwargs) -> Any: ...

class Mask(_Method[_P]):
    @overload
    def __call__(self, x: Expr) -> Expr: ...
    @overload
    def __call__(self, x: _Kind, **run: Unpack[_Run]) -> _Kind: ...
    @overload
    def __call__(self, *args: _P.args, **options: _P.kwargs) -> Any: ...

class Sort(_Function[_P]):
    @overload
    def __call__(
        self, x: _Kind, axis: _Axis = -1, *, descending: bool = False, **run: Unpack[_Run]
    ) -> _Kind: ...
    @overload
    def __call__(
        self,
        x: ArrayInput,
        axis: _Axis = -1,
        *,
        descending: bool = False,
        out: _Out,
        **run: Unpack[_Run],
    ) -> _Out: ...
    @overload
    def __call__(self, *args: _P.args, **options: _P.kwargs) -> Any: ...

class Take(_Function[_P]):
    @overload
    def __call__(
        self, x: _Kind, indices: _Kind | list[int], axis: _Axis = None, **run: Unpack[_Run]
    ) -> _Kind | Any: ...
    @overload
    def __call__(self, *args: _P.args, **options: _P.kwargs) -> Any: ...

class TopK(_Function[_P]):
    @overload
    def __call__(
        self,
        x: _Kind,
        k: SupportsIndex,
        axis: _Axis = -1,
        *,
        largest: bool = True,
        where: _Kind | Predicate | None = None,
        **run: Unpack[_Run],
    ) -> tuple[_Kind, _Kind]: ...
    @overload
    def __call__(self, *args: _P.args, **options: _P.kwargs) -> tuple[Any, Any]: ...

class Flatnonzero(_Function[_P]):
    @overload
    def __call__(self, x: _Kind, **run: Unpack[_Run]) -> _Kind: ...
    @overload
    def __call__(self, *args: _P.args, **options: _P.kwargs) -> Any: ...

class Histogram(_Function[_P]):
    @overload
    def __call__(
        self,
        x: _Kind,
        bins: ArrayLike = 10,
        range: Range | None = None,
        *,
        weights: _Kind | None = None,
        density: bool = False,
        where: _Kind | Predicate | None = None,
        **run: Unpack[_Run],
    ) -> tuple[_Kind, _Kind]: ...
    @overload
    def __call__(self, *args: _P.args, **options: _P.kwargs) -> tuple[Any, Any]: ...

class GroupSum(_Function[_P]):
    @overload
    def __call__(
        self,
        keys: _Kind,
        values: _Kind,
        num_groups: SupportsIndex | None = None,
        *,
        where: _Kind | Predicate | None = None,
        **run: Unpack[_Run],
    ) -> tuple[_Kind, _Kind]: ...
    @overload
    def __call__(self, *args: _P.args, **options: _P.kwargs) -> tuple[Any, Any]: ...

class Unique(_Function[_P]):
    @overload
    def __call__(
        self,
        x: _Kind,
        *,
        return_inverse: _No = False,
        return_counts: _No = False,
        **run: Unpack[_Run],
    ) -> _Kind: ...
    @overload
    def __call__(
        self, x: _Kind, *, return_inverse: _Yes, return_counts: _No = False, **run: Unpack[_Run]
    ) -> tuple[_Kind, _Kind]: ...
    @overload
    def __call__(
        self, x: _Kind, *, return_inverse: _No = False, return_counts: _Yes, **run: Unpack[_Run]
    ) -> tuple[_Kind, _Kind]: ...
    @overload
    def __call__(
        self, x: _Kind, *, return_inverse: _Yes, return_counts: _Yes, **run: Unpack[_Run]
    ) -> tuple[_Kind, _Kind, _Kind]: ...
    @overload
    def __call__(self, *args: _P.args, **options: _P.kwargs) -> Any: ...

class ToDevice(_Function[_P]):
    @overload
    def __call__(
        self, x: ArrayInput, device: Literal["cpu"], *, stream: StreamLike | None = None
    ) -> _Host: ...
    @overload
    def __call__(
        self,
        x: ArrayInput,
        device: Literal["cuda", "cuda:0"] | int | None = None,
        *,
        stream: StreamLike | None = None,
    ) -> DeviceArray: ...
    @overload
    def __call__(self, *args: _P.args, **options: _P.kwargs) -> Any: ...

class Empty(_Function[_P]):
    @overload
    def __call__(
        self,
        shape: ShapeLike,
        dtype: DTypeLike = ...,
        *,
        memory: Literal["device", "managed"] = ...,
        device: Device = None,
    ) -> DeviceArray: ...
    @overload
    def __call__(
        self,
        shape: ShapeLike,
        dtype: DTypeLike = ...,
        *,
        memory: Literal["pinned"],
        device: Device = None,
    ) -> _Host: ...
    @overload
    def __call__(self, *args: _P.args, **options: _P.kwargs) -> Any: ...

class Floats(_Method[_P]):
    @overload
    def __call__(self, size: None = None, dtype: DTypeLike = ..., **run: Unpack[_Run]) -> float: ...
    @overload
    def __call__(
        self, size: ShapeLike, dtype: DTypeLike = ..., **run: Unpack[_Stream]
    ) -> _Host: ...
    @overload
    def __call__(self, *args: _P.args, **options: _P.kwargs) -> Any: ...

class Integers(_Method[_P]):
    @overload
    def __call__(
        self,
        low: Real,
        high: Real | None,
        size: ShapeLike,
        dtype: DTypeLike = ...,
        endpoint: bool = False,
        **run: Unpack[_Stream],
    ) -> _Host: ...
    @overload
    def __call__(self, *args: _P.args, **options: _P.kwargs) -> Any: ...

class _AtOnce:
    @overload
    def __call__(self, other: Expr, /) -> Expr: ...
    @overload
    def __call__(self, other: ArrayInput | Scalar, /) -> DeviceArray: ...

class Operator:
    def __init__(self, method: Callable[[Any, Any], object]) -> None: ...
    @overload
    def __get__(self, x: Expr, owner: object, /) -> Callable[[ArrayInput | Scalar], Expr]: ...
    @overload
    def __get__(self, x: DeviceArray, owner: object, /) -> _AtOnce: ...
    @overload
    def __get__(self, x: object, owner: object, /) -> Callable[..., Any]: ...
