"""The array that lives on a GPU, and how anything else becomes an operand beside it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _core
from .._base import layout
from .._base.docstrings import documented
from .._base.dtypes import DType, canonical, check_movable
from .._base.errors import null_error
from .._base.hints import ArrayInput, BasicIndex, Scalar, ShapeLike, StreamLike
from .._base.layout import Shape
from .._containers.column import Column
from .._containers.reading import read, writable_window
from .._runtime.devices import CPU, Device, device_name, names_no_gpu, parse_device
from .._runtime.streams import LEGACY_STREAM, Stream, choose_stream, current_stream, side_stream
from . import dlpack, foreign
from .aliasing import bounds, overlaps
from .operands import arrays_of, check_output, common_gpu
from .operators import Derived, Operators, in_place, overloads, publish_methods


class DeviceArray(Operators):
    """An array in GPU memory, made by `to_device`, `empty` or a primitive.

    NumPy's operators and functions on it are each queued at once; `lazy` fuses several into one
    pass. CuPy, PyTorch and JAX take it with no copy.

    Examples
    --------
    >>> on_gpu = gp.to_device(np.arange(6).reshape(2, 3))  # doctest: +SKIP
    >>> on_gpu.T[1:].to_numpy()  # doctest: +SKIP
    array([[1, 4],
           [2, 5]])
    """

    __slots__ = ("__weakref__", "_gpu", "_memory", "_operand", "_readonly")

    # The buffer, address, shape, strides and dtype, as the core takes them.
    _operand: tuple[object, int, Shape, Shape, DType]
    _gpu: int
    _memory: str  # "device" or "managed" if it is ours, else "foreign"
    _readonly: bool

    def __init__(self) -> None:
        raise TypeError("make a DeviceArray with pygpuprim.to_device or pygpuprim.empty")

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        return self._operand[2]

    @property
    def strides(self) -> Shape:
        """The step along each axis, in bytes."""
        return self._operand[3]

    @property
    def dtype(self) -> DType:
        """The NumPy dtype of the elements."""
        return self._operand[4]

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._operand[2])

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._operand[2])

    @property
    def itemsize(self) -> int:
        """The bytes in one element."""
        return self._operand[4].itemsize

    @property
    def nbytes(self) -> int:
        """The bytes in all the elements."""
        return self.size * self.itemsize

    @property
    def device(self) -> str:
        """The GPU that holds the array, as "cuda:N"."""
        return device_name(self._gpu)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of a 0-d array")
        return self.shape[0]

    def __iter__(self) -> Iterator[DeviceArray]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        from .display import values_text

        values = values_text(self, separator=", ", prefix="DeviceArray(")
        memory = ", memory='managed'" if self._memory == "managed" else ""
        details = f"shape={self.shape}, dtype={self.dtype}, device='{self.device}'{memory}"
        gap = "\n" + " " * len("DeviceArray(") if "\n" in values else " "
        return f"DeviceArray({values},{gap}{details})"

    def __str__(self) -> str:
        from .display import values_text

        return values_text(self)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec and not self.shape else super().__format__(spec)

    __iadd__, __isub__ = in_place(np.add), in_place(np.subtract)
    __imul__, __itruediv__ = in_place(np.multiply), in_place(np.divide)
    __ifloordiv__, __imod__ = in_place(np.floor_divide), in_place(np.remainder)
    __iand__, __ior__ = in_place(np.bitwise_and), in_place(np.bitwise_or)
    __ixor__, __ipow__ = in_place(np.bitwise_xor), in_place(np.power)
    __ilshift__, __irshift__ = in_place(np.left_shift), in_place(np.right_shift)
    __imatmul__ = in_place(np.matmul)

    def __reduce__(self) -> Any:
        raise TypeError(
            "a DeviceArray cannot be pickled or copied this way; use to_numpy() or copy()"
        )

    def _view(self, offset: int, shape: Shape, strides: Shape) -> DeviceArray:
        buffer, address, _, _, dtype = self._operand
        operand = buffer, address + offset, shape, strides, dtype
        return _wrap(operand, self._gpu, self._readonly, self._memory)

    def __getitem__(self, key: _Index) -> DeviceArray:
        """Return a view for a basic index, even of one element; or a copy for a mask or indices."""
        if (selector := _selector(key)) is not None:
            return overloads().select(self, selector)  # type: ignore[no-any-return]
        return self._view(*layout.sliced(self.shape, self.strides, key))

    def __setitem__(self, key: _Index, value: ArrayInput | Scalar) -> None:
        """Assign, converting and broadcasting as NumPy does. A mask takes one value or row."""
        if (selector := _selector(key)) is not None:
            overloads().assign(self, selector, value)
        else:
            overloads().assign(self[key], None, value)

    def _broadcast(self, shape: Shape) -> DeviceArray:
        return self._view(0, shape, layout.broadcast_strides(self.shape, self.strides, shape))

    def _head(self, rows: int) -> DeviceArray:
        return self._view(0, (rows, *self.shape[1:]), self.strides)

    def _permuted(self, axes: Shape) -> DeviceArray:
        shape, strides = self.shape, self.strides
        return self._view(0, tuple(shape[a] for a in axes), tuple(strides[a] for a in axes))

    @property
    def T(self) -> DeviceArray:
        """A view with the axes reversed."""
        return self._view(0, self.shape[::-1], self.strides[::-1])

    def reshape(self, *shape: ShapeLike) -> DeviceArray:
        """Return a view with another shape. It never copies.

        Parameters
        ----------
        *shape : int or tuple of int
            The new lengths, one of which may be -1.

        Returns
        -------
        DeviceArray
            The view.

        Raises
        ------
        ValueError
            If the strides allow no such view; call `copy` first.
        """
        new_shape = layout.as_shape(shape[0] if len(shape) == 1 else shape)
        new_shape = layout.resolved_shape(new_shape, self.size)
        layout.checked_nbytes(new_shape, self.itemsize)
        strides = layout.reshaped_strides(self.shape, self.strides, new_shape, self.itemsize)
        if strides is None:
            raise ValueError(
                f"no view of shape {new_shape} exists for these strides; use .copy().reshape()"
            )
        return self._view(0, new_shape, strides)

    def ravel(self) -> DeviceArray:
        """Flatten the array in C order.

        Returns
        -------
        DeviceArray
            A view if the array is contiguous, and otherwise a copy.
        """
        flat = layout.reshaped_strides(self.shape, self.strides, (self.size,), self.itemsize)
        return (self if flat == (self.itemsize,) else self.copy()).reshape(-1)

    def view(self, dtype: DTypeLike | None = None) -> DeviceArray:
        """Reinterpret the same bytes as another dtype.

        Parameters
        ----------
        dtype : dtype_like, optional
            By default the array's own. Another itemsize rescales the last axis.

        Returns
        -------
        DeviceArray
            The view.
        """
        new = self.dtype if dtype is None else np.dtype(dtype)
        check_movable(new, "view")
        if not new.isnative or new.shape or not new.itemsize:
            raise TypeError(f"a DeviceArray cannot be viewed as {new}")
        buffer, address, shape, strides, _ = self._operand
        if new.itemsize != self.itemsize:
            shape, strides = layout.resized_items(shape, strides, self.itemsize, new.itemsize)
        operand = buffer, address, shape, strides, canonical(new)
        return _wrap(operand, self._gpu, self._readonly, self._memory)

    @documented
    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> DeviceArray:
        """Convert the elements to another dtype.

        Parameters
        ----------
        $dtype.cast
        copy : bool, default True
            If False, return the array itself when it already has that dtype.

        Returns
        -------
        DeviceArray
            The converted array.
        """
        return overloads().astype(self, dtype, copy)  # type: ignore[no-any-return]

    @documented
    def copy(self, *, stream: StreamLike | None = None) -> DeviceArray:
        """Queue a copy on the same GPU.

        Parameters
        ----------
        $stream

        Returns
        -------
        DeviceArray
            A C-contiguous copy.
        """
        chosen = choose_stream(stream, self._gpu)
        duplicate = allocate(self.shape, self.dtype, chosen)
        transfer(self, duplicate, chosen)
        return duplicate

    @documented
    def to_numpy(
        self, out: NDArray[Any] | None = None, *, stream: StreamLike | None = None
    ) -> NDArray[Any]:
        """Transfer the data to the host, and wait for it.

        Parameters
        ----------
        out : numpy.ndarray, optional
            An array of the same shape and dtype to write into.
        $stream

        Returns
        -------
        numpy.ndarray
            A new array, or `out`.
        """
        chosen = choose_stream(stream, self._gpu)
        if out is None:
            result = np.empty(self.shape, self.dtype)
            transfer(self, result, chosen, fresh=True)
            return result
        if not isinstance(out, np.ndarray):
            raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
        target = as_target(out)
        check_output(target, self.shape, self.dtype, "out")
        transfer(self, target, chosen)
        return out

    @documented
    def copy_from(self, x: ArrayInput, *, stream: StreamLike | None = None) -> DeviceArray:
        """Overwrite the array's elements.

        Parameters
        ----------
        x : array_like, DeviceArray or Expr
            The source, of the same shape and dtype, on the host or on the same GPU.
        $stream

        Returns
        -------
        DeviceArray
            The array itself.
        """
        source = as_input(x, "x")
        if source.shape != self.shape:
            raise ValueError(f"x has shape {source.shape}, but must have {self.shape}")
        if canonical(source.dtype) != self.dtype:
            raise TypeError(f"x has dtype {source.dtype}, but must have {self.dtype}")
        check_output(self, None, self.dtype, "the array")
        common_gpu(self, source)
        transfer(source, self, choose_stream(stream, self._gpu))
        return self

    def item(self) -> Any:
        """Transfer the only element to the host, and wait for it.

        Returns
        -------
        scalar
            The element, as a Python scalar.
        """
        if self.size != 1:
            raise ValueError(f"only an array of one item is a scalar; this has shape {self.shape}")
        return self.to_numpy().item()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    @documented
    def prefetch(self, device: Device = None, *, stream: StreamLike | None = None) -> DeviceArray:
        """Queue the migration of an array made with ``memory="managed"``.

        Parameters
        ----------
        device : str or int, optional
            The destination: "cpu" or a GPU. By default, the array's own GPU.
        $stream

        Returns
        -------
        DeviceArray
            The array itself.
        """
        if self._memory != "managed":
            raise TypeError("only an array made with memory='managed' can be prefetched")
        gpu = self._gpu if names_no_gpu(device) else parse_device(device)
        if gpu != CPU:
            _core.open_gpu(gpu)
        chosen = choose_stream(stream, self._gpu)
        start, end = bounds(self)
        if end > start:
            _core.prefetch(self._operand[0], chosen._capsule, start, end - start, gpu)
        return self

    def _interface(self) -> dict[str, Any]:
        contiguous = self.strides == layout.c_strides(self.shape, self.itemsize)
        return {
            "version": 3,
            "shape": self.shape,
            "strides": None if contiguous else self.strides,
            "typestr": self.dtype.str,
            "descr": np.empty(0, self.dtype).__array_interface__["descr"],
            "data": (self._operand[1], self._readonly),
        }

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """Managed memory as a NumPy view, once queued work on it has ended."""
        if self._memory != "managed":
            raise TypeError(
                "a DeviceArray is not converted implicitly; call its to_numpy(), or hand it to "
                "CuPy with cupy.asarray"
            )
        stream = current_stream(self._gpu)
        _core.follow(self._operand[0], stream._capsule)
        stream.synchronize()
        view = np.asarray(_HostView(self)).view(self.dtype)
        if copy is False and dtype is not None and dtype != view.dtype:
            raise ValueError(f"{view.dtype} cannot become {np.dtype(dtype)} without a copy")
        return np.array(view, dtype) if copy else np.asarray(view, dtype)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        _core.lend(self._operand[0], LEGACY_STREAM, False)
        interface = self._interface() | {"stream": LEGACY_STREAM}
        return interface if self.size else interface | {"data": (0, self._readonly)}

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, self._gpu

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        versioned = max_version is not None and max_version[0] >= 1
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            if dl_device[0] != dlpack.CPU or copy is False:
                raise BufferError(f"an array on {self.device} cannot be shared with {dl_device}")
            return dlpack.host_capsule(self.to_numpy(), versioned)
        consumer = dlpack.consumer_stream(stream)
        kind = dlpack.encode_dtype(self.dtype)
        steps = [step for step, n in zip(self.strides, self.shape, strict=True) if n > 1]
        if copy is None:  # PyTorch aborts the process on a negative stride
            copy = any(step < 0 for step in steps)
        shared = self.copy() if copy else self
        if not copy and any(step % self.itemsize for step in steps):
            raise BufferError("DLPack cannot describe strides that are not whole items")
        if shared._readonly and not versioned:
            raise BufferError("a read-only array needs DLPack 1.0 or later")
        buffer, address, shape, strides, _ = shared._operand
        _core.lend(buffer, consumer, True)
        return _core.dlpack_export(
            buffer,
            address,
            self.__dlpack_device__(),
            kind,
            shape,
            tuple(
                (s if n > 1 else abs(s)) // self.itemsize
                for s, n in zip(strides, shape, strict=True)
            ),
            versioned,
            dlpack.READ_ONLY * shared._readonly | dlpack.IS_COPIED * copy,
        )


publish_methods(DeviceArray)


class _HostView:
    def __init__(self, managed: DeviceArray) -> None:
        self.owner = managed
        opaque = f"|V{managed.itemsize}"  # the interface cannot spell every dtype
        self.__array_interface__ = managed._interface() | {
            "typestr": opaque,
            "descr": [("", opaque)],
        }


Array: TypeAlias = "NDArray[Any] | DeviceArray"
# What a call returns. Any stands for its `out`, which may be another library's array.
ArrayResult: TypeAlias = "Array | Any"
ScalarOrArray: TypeAlias = "np.generic | ArrayResult"
_Index: TypeAlias = "BasicIndex | ArrayInput | Callable[..., object]"  # the last is a Predicate
Input: TypeAlias = "NDArray[Any] | DeviceArray | Derived"
_Input = TypeVar("_Input", bound=Input)


def _is_selector(key: Any) -> bool:
    return isinstance(key, list) or callable(key) or bool(getattr(key, "shape", None))


def _selector(key: Any) -> Any:
    """The array or the predicate that an index consists of, as in `a[mask, :]`; or the index, if
    it has one beside something else; or None."""
    if type(key) is tuple and key:
        if not all(own is ... or (type(own) is slice and own == slice(None)) for own in key[1:]):
            return key if any(map(_is_selector, key)) else None
        key = key[0]
    return key if _is_selector(key) else None


def _wrap(operand: Any, gpu: int, readonly: bool, memory: str) -> DeviceArray:
    array = DeviceArray.__new__(DeviceArray)
    array._operand, array._gpu, array._memory, array._readonly = operand, gpu, memory, readonly
    return array


def allocate(shape: Shape, dtype: DType, stream: Stream, managed: bool = False) -> DeviceArray:
    dtype = canonical(dtype)
    nbytes = math.prod(shape) * dtype.itemsize
    if nbytes > layout.MAX_BYTES:
        layout.checked_nbytes(shape, dtype.itemsize)
    buffer, address = _core.allocate(stream._capsule, nbytes, managed)
    operand = buffer, address, shape, layout.c_strides(shape, dtype.itemsize), dtype
    return _wrap(operand, stream._gpu, False, "managed" if managed else "device")


def as_column(data: Any, name: str) -> Column | DeviceArray:
    """It shares the memory of `data`, wherever that has any."""
    if type(data) is DeviceArray:
        return data
    if type(data) is np.ndarray:
        return Column(data)
    borrowed = None if isinstance(data, np.ndarray) else foreign.borrow(data, name)
    if borrowed is None:
        return read(data, name)
    return _wrap(*borrowed, "foreign")


def as_input(data: Any, name: str) -> Input:
    """An array if it is just one; else an expression, which can have nulls, chunks or a file."""
    if type(data) is np.ndarray or type(data) is DeviceArray:
        return data
    if isinstance(data, Derived):
        return data._simplest()
    own = as_column(data, name)
    if isinstance(own, DeviceArray):
        return own
    return own.values if own.is_plain else overloads().of_column(own)  # type: ignore[no-any-return]


def as_array(data: Any, name: str) -> Array:
    """For an argument that is small, and is needed whole."""
    if isinstance(data, Derived):
        raise TypeError(f"{name} must be an array, not an Expr; pass gp.evaluate({name})")
    own = as_column(data, name)
    if isinstance(own, DeviceArray):
        return own
    values, nulls = own.block()
    if nulls is not None and nulls.any():
        raise null_error(f"{name} has a null", can_compute=False)
    return values


def as_target(out: Any) -> Any:
    """`out`, as a NumPy array, a DeviceArray, or a window on a file."""
    if type(out) is np.ndarray or type(out) is DeviceArray:
        return out
    if isinstance(out, np.ndarray):
        if hasattr(out, "filled"):
            raise TypeError("out is a masked array, whose mask would not be written; pass out.data")
        return np.asarray(out)
    borrowed = None if isinstance(out, Derived) else foreign.borrow(out, "out")
    if borrowed is not None:
        return _wrap(*borrowed, "foreign")
    if isinstance(out, Derived) or (window := writable_window(out)) is None:
        raise TypeError(
            f"out must be a NumPy array, a GPU array, or an h5py or zarr array, not "
            f"{type(out).__name__}"
        )
    return window


def broadcast(array: _Input, shape: Shape) -> _Input:
    """A view, of a shape that it broadcasts to."""
    if array.shape == shape:
        return array
    own: Any = array
    return np.broadcast_to(own, shape) if type(own) is np.ndarray else own._broadcast(shape)  # type: ignore[return-value]


def stored(array: Array) -> Array:
    """A view with one item along each axis that is broadcast."""
    return array[(*(slice(None if step else 1) for step in array.strides), ...)]


def uploaded(table: NDArray[Any], gpu: int) -> DeviceArray:
    """A copy that is ready on return, and has waited for no queued work."""
    stream = side_stream(gpu)
    on_gpu = allocate(table.shape, table.dtype, stream)
    _core.deliver(_core.Call(resident_on(stream), True), table, on_gpu)
    return on_gpu


def resident_on(stream: Stream) -> _core.Placement:
    return _core.Placement((stream._gpu, stream, "an operand is on the GPU", True))


def transfer(source: Input, target: Array, stream: Stream, fresh: bool = False) -> None:
    """Copy to, from or on the stream's GPU, as a call of its own."""
    if isinstance(source, Derived) and source._in_batches:
        overloads().evaluate(source, out=target, stream=stream)
        return
    call = _core.Call(resident_on(stream), fresh)
    if fresh or not any(overlaps(array, target) for array in arrays_of(source)):
        _core.copy(call, source, target)
    else:
        staged = allocate(source.shape, source.dtype, stream)
        _core.copy(call, source, staged)
        _core.deliver(call, staged, target)
    call.record()
