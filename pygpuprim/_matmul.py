from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._device_array import Array, DeviceArray, as_array, as_output, overlaps
from ._dtypes import DType, canonical
from ._layout import checked_nbytes
from ._placement import deliver, new_result, place, with_stream
from ._progress import Progress

# The GPU takes host arrays from this many multiplies, if there are enough for each item moved.
_GPU_MULTIPLIES, _GPU_MULTIPLIES_PER_ITEM = 2**32, 32
_TIDIED_BYTES = 32 << 20


def _checked(array: Array, name: str) -> DType:
    dtype = canonical(array.dtype)
    if dtype not in (np.float32, np.float64):
        raise TypeError(f"matmul takes float32 and float64, but {name} has dtype {array.dtype}")
    if array.ndim not in (1, 2):
        kind = "batches" if array.ndim else "scalars"
        raise ValueError(
            f"matmul takes matrices and vectors, not {kind}; {name} has shape {array.shape}"
        )
    return dtype


def _suits_blas(matrix: NDArray[Any], dtype: DType) -> bool:
    short, long = sorted(matrix.strides)
    return (
        matrix.dtype == dtype
        and matrix.flags.aligned
        and (matrix.flags.forc or (short == dtype.itemsize and long > short))
    )


def _by_numpy(a: NDArray[Any], b: NDArray[Any], out: NDArray[Any]) -> None:
    """NumPy would copy an untidy operand whole, or do without BLAS, so those go by panels."""
    dtype = canonical(out.dtype)
    untidy = [matrix for matrix in (a, b, out) if not _suits_blas(matrix, dtype)]
    (m, k), n = a.shape, b.shape[1]
    if max((matrix.nbytes for matrix in untidy), default=0) <= _TIDIED_BYTES:
        a, b = (x if _suits_blas(x, dtype) else np.array(x, dtype) for x in (a, b))
        with np.errstate(all="ignore"):
            if _suits_blas(out, dtype):
                np.matmul(a, b, out=out)
            else:
                out[...] = a @ b
    elif m == max(m, n, k):
        for rows in np.s_[: m // 2], np.s_[m // 2 :]:
            _by_numpy(a[rows], b, out[rows])
    elif n >= k:
        _by_numpy(b.T, a.T, out.T)
    else:
        rest = np.empty(out.shape, dtype)
        _by_numpy(a[:, : k // 2], b[: k // 2], out)
        _by_numpy(a[:, k // 2 :], b[k // 2 :], rest)
        with np.errstate(all="ignore"):
            out += rest


def matmul(
    a: Any,
    b: Any,
    *,
    out: Any = None,
    device: str | None = None,
    stream: Any = None,
    progress: Progress = None,
) -> Any:
    """`a @ b` for float32 and float64 matrices and vectors, in full precision.

    >>> gp.matmul([[1.0, 2.0], [3.0, 4.0]], [10.0, 1.0])
    array([12., 34.])
    """
    a, b = as_array(a, "a"), as_array(b, "b")
    dtype = np.promote_types(_checked(a, "a"), _checked(b, "b"))
    if a.shape[-1] != b.shape[0]:
        raise ValueError(
            f"cannot multiply shapes {a.shape} and {b.shape}: {a.shape[-1]} is not {b.shape[0]}"
        )
    shape = a.shape[:-1] + b.shape[1:]
    checked_nbytes(shape, dtype.itemsize)
    target = None if out is None else as_output(out, shape, dtype)
    left, right = a if a.ndim == 2 else a[None], b if b.ndim == 2 else b[:, None]
    (m, k), n = left.shape, right.shape[1]
    pays = m * n * k >= max(_GPU_MULTIPLIES, _GPU_MULTIPLIES_PER_ITEM * (m * k + k * n + m * n))
    placement = with_stream(place("matmul", device, stream, progress, a, b, target, pays))

    fresh = target is None or overlaps(a, target) or overlaps(b, target)
    result = new_result(placement, shape, dtype) if fresh or target is None else target
    _core.matmul(placement, left, right, result.reshape(m, n), fresh, _by_numpy)
    if target is None:
        if shape:
            return result
        return dtype.type(result.item() if isinstance(result, DeviceArray) else result)
    if fresh:
        deliver(placement, result, target)
    return out
