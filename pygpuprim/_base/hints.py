"""The types of the public arguments.

They are strings, and their protocols exist only for a type checker, so they add no import time.
Other libraries' objects are described by what is read from them, since none is a dependency.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import datetime
    from collections.abc import Sequence
    from os import PathLike
    from types import EllipsisType
    from typing import IO, Any, Protocol, SupportsIndex

    import numpy as np
    from numpy.typing import ArrayLike, NDArray

    class _Convertible(Protocol):
        def __array__(self, *args: Any, **options: Any) -> Any: ...

    class _ArrayInterface(Protocol):
        @property
        def __array_interface__(self) -> object: ...

    class _CudaArrayInterface(Protocol):
        @property
        def __cuda_array_interface__(self) -> object: ...

    class _DLPack(Protocol):
        def __dlpack__(self, *args: Any, **options: Any) -> Any: ...

    class _ArrowArray(Protocol):
        def __arrow_c_array__(self, *args: Any, **options: Any) -> Any: ...

    class _ArrowStream(Protocol):
        def __arrow_c_stream__(self, *args: Any, **options: Any) -> Any: ...

    class _Sliceable(Protocol):
        @property
        def shape(self) -> object: ...
        @property
        def dtype(self) -> object: ...
        def __getitem__(self, key: Any, /) -> Any: ...

    class _Writable(_Sliceable, Protocol):
        def __setitem__(self, key: Any, value: Any, /) -> None: ...

    class _CudaStream(Protocol):
        @property
        def __cuda_stream__(self) -> object: ...

    class _TorchStream(Protocol):
        @property
        def cuda_stream(self) -> int: ...

    class _CupyStream(Protocol):
        @property
        def ptr(self) -> int: ...

    class TorchDevice(Protocol):
        @property
        def type(self) -> str: ...
        @property
        def index(self) -> int | None: ...

    class CupyDevice(Protocol):
        @property
        def id(self) -> int: ...

    _GpuArray: TypeAlias = _DLPack | _CudaArrayInterface
    _Container: TypeAlias = _Convertible | _ArrayInterface | _ArrowArray | _ArrowStream | _Sliceable
    _Entry: TypeAlias = SupportsIndex | slice | EllipsisType | None

# A DeviceArray and an Expr fit these protocols too.
ArrayInput: TypeAlias = "ArrayLike | _GpuArray | _Container | Sequence[Any]"
ArrayOutput: TypeAlias = "NDArray[Any] | _GpuArray | _Writable"

Axes: TypeAlias = "SupportsIndex | Sequence[SupportsIndex] | NDArray[np.integer[Any]]"
ShapeLike: TypeAlias = "Axes"
BasicIndex: TypeAlias = "_Entry | tuple[_Entry, ...]"

Real: TypeAlias = "float | np.bool_ | np.integer[Any] | np.floating[Any] | NDArray[Any]"  # if 0-d
Scalar: TypeAlias = "Real | np.datetime64 | np.timedelta64 | datetime.date | datetime.timedelta"
Range: TypeAlias = "Sequence[Real] | NDArray[Any]"

StreamLike: TypeAlias = "_CudaStream | _TorchStream | _CupyStream"
File: TypeAlias = "str | PathLike[str] | IO[bytes]"
