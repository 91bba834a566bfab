from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays.device_array import DeviceArray, Input, as_input
from .._arrays.operators import Derived
from .._base.dtypes import DType, canonical
from .._base.layout import checked_nbytes
from .._containers.labels import check_paired, labels_of
from .._dispatch.call import Call
from .._dispatch.placement import ON_CPU, Primitive
from .._dispatch.progress import Progress
from .._runtime.config import thread_count
from .._runtime.devices import CPU, Device

_MATMUL = Primitive("matmul", needs_stream=True)

# The GPU takes host arrays from this many multiplies, if there are enough for each item moved.
_GPU_MULTIPLIES, _GPU_MULTIPLIES_PER_ITEM = 2**32, 32
_TIDIED_BYTES = 32 << 20
_PANEL_MULTIPLIES = 2**31  # for each thread: about a tenth of a second


def _checked(array: Input, name: str) -> DType:
    dtype = canonical(array.dtype)
    if dtype.char not in "fd":
        raise TypeError(f"matmul takes float32 and float64, but {name} has dtype {array.dtype}")
    if array.ndim not in (1, 2):
        kind = "batches" if array.ndim else "scalars"
        raise ValueError(
            f"matmul takes matrices and vectors, not {kind}; {name} has shape {array.shape}"
        )
    return dtype


def _as_dtype(matrix: Input, dtype: DType) -> Input:
    """An expression, if it must be converted, so that each panel is as it is fetched."""
    if canonical(matrix.dtype) == dtype:
        return matrix
    from .._expr.expr import lazy

    return lazy(matrix).astype(dtype)


def _tidied(matrix: Any, dtype: DType) -> Any:
    if not isinstance(matrix, Derived):
        return np.array(matrix, dtype)
    tidy = np.empty(matrix.shape, dtype)
    _core.copy(ON_CPU, _as_dtype(matrix, dtype), tidy)
    return tidy


def _suits_blas(matrix: NDArray[Any], dtype: DType) -> bool:
    if isinstance(matrix, Derived):
        return False
    flags = matrix.flags
    if matrix.dtype != dtype or not flags.aligned:
        return False
    if flags.forc:
        return True
    (short, length), (long, _) = sorted(zip(matrix.strides, matrix.shape, strict=True))
    return bool(short == dtype.itemsize and long >= short * length)


def _by_numpy(
    a: NDArray[Any], b: NDArray[Any], out: NDArray[Any], did: Callable[[int], None] | None = None
) -> None:
    """By panels, so that Ctrl-C is seen, and since NumPy would copy an untidy operand whole.

    `did` is told the multiplies in each panel.
    """
    dtype = canonical(out.dtype)
    tidy = _suits_blas(a, dtype), _suits_blas(b, dtype), _suits_blas(out, dtype)
    (m, k), n = a.shape, b.shape[1]
    is_long = m * n * k > _PANEL_MULTIPLIES and m * n * k > _PANEL_MULTIPLIES * thread_count()
    if not is_long and (
        all(tidy)
        or all(t or x.nbytes <= _TIDIED_BYTES for x, t in zip((a, b, out), tidy, strict=True))
    ):
        a, b = a if tidy[0] else _tidied(a, dtype), b if tidy[1] else _tidied(b, dtype)
        with np.errstate(all="ignore"):
            if tidy[2]:
                np.matmul(a, b, out=out)
            else:
                out[...] = a @ b
        if did:
            did(m * n * k)
    elif k > 2 * max(m, n):
        rest = np.empty(out.shape, dtype)
        _by_numpy(a[:, : k // 2], b[: k // 2], out, did)
        _by_numpy(a[:, k // 2 :], b[k // 2 :], rest, did)
        with np.errstate(all="ignore"):
            out += rest
    elif m >= n:
        for rows in np.s_[: m // 2], np.s_[m // 2 :]:
            _by_numpy(a[rows], b, out[rows], did)
    else:
        for columns in np.s_[: n // 2], np.s_[n // 2 :]:
            _by_numpy(a, b[:, columns], out[:, columns], did)


def _on_cpu(call: Call, a: Any, b: Any, out: Any) -> None:
    """A step that is taken here rather than in the core, and so times and reports itself."""
    call.start()
    call.chunks += 1
    progress = call.progress
    if progress is None:
        _by_numpy(a, b, out)
        return
    total_bytes, multiplies, done = a.nbytes + b.nbytes, a.size * b.shape[1], 0

    def did(more: int) -> None:
        nonlocal done
        done += more
        if done < multiplies:
            progress(total_bytes * done // multiplies, total_bytes)

    progress(0, total_bytes)
    _by_numpy(a, b, out, did)


def _checked_for_nulls(call: Call, matrix: Any, out: Any) -> Any:
    """Once, rather than panel by panel, when some of the result would have been written."""
    if not (isinstance(matrix, Derived) and matrix._has_nulls):
        return matrix
    own: Any = matrix
    if out.size:
        own._refuse_nulls(call.placement)
    return own._with_validity(None)._simplest()


def _multiply(call: Call, a: Any, b: Any, out: Any) -> None:
    a, b = _checked_for_nulls(call, a, out), _checked_for_nulls(call, b, out)
    if call.placement.gpu == CPU:
        _on_cpu(call, a, b, out)
    else:
        dtype = canonical(out.dtype)
        _core.matmul(call, _as_dtype(a, dtype), _as_dtype(b, dtype), out)


def matmul(
    a: Any,
    b: Any,
    *,
    out: Any = None,
    device: Device = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """`a @ b` for float32 and float64 matrices and vectors, in full precision.

    >>> gp.matmul([[1.0, 2.0], [3.0, 4.0]], [10.0, 1.0])
    array([12., 34.])
    """
    if not (type(a) is type(b) is np.ndarray):
        check_paired(labels_of(a)[-1:], labels_of(b), "the columns of a and the rows of b")
        a, b = as_input(a, "a"), as_input(b, "b")
    dtype = np.promote_types(_checked(a, "a"), _checked(b, "b"))
    if a.shape[-1] != b.shape[0]:
        raise ValueError(
            f"cannot multiply shapes {a.shape} and {b.shape}: {a.shape[-1]} is not {b.shape[0]}"
        )
    shape = a.shape[:-1] + b.shape[1:]
    checked_nbytes(shape, dtype.itemsize)
    left, right = a if a.ndim == 2 else a[None], b if b.ndim == 2 else b[:, None]
    (m, k), n = left.shape, right.shape[1]
    pays = m * n * k >= max(_GPU_MULTIPLIES, _GPU_MULTIPLIES_PER_ITEM * (m * k + k * n + m * n))
    call = Call(_MATMUL, (a, b), out, device, stream, progress, pays)
    result = call.output(shape, dtype)
    if call.in_batches:
        from .matmul_batches import multiply_in_batches

        multiply_in_batches(call, _multiply, left, right, result.reshape(m, n))
    else:
        _multiply(call, left, right, result.reshape(m, n))
    call.bytes_in, call.bytes_out = a.nbytes + b.nbytes, m * n * dtype.itemsize
    if shape or out is not None:
        return call.finish()
    if isinstance(result, DeviceArray):
        on_gpu, result = result, np.empty((), dtype)
        call.deliver(on_gpu, result)
    return call.end(result[()])
