from __future__ import annotations

import contextvars
import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays.device_array import DeviceArray, Input, ScalarOrArray, as_input
from .._arrays.operators import Derived
from .._base import typed
from .._base.docstrings import documented
from .._base.dtypes import DType, canonical
from .._base.hints import ArrayInput, ArrayOutput, StreamLike
from .._base.layout import Shape, checked_nbytes
from .._containers.labels import check_paired, labels_of
from .._dispatch.call import Call
from .._dispatch.estimate import Cost
from .._dispatch.placement import ON_CPU, Extent, Primitive
from .._dispatch.progress import Progress
from .._runtime.config import thread_count
from .._runtime.devices import CPU, Device

# For each multiply.
_COSTS = {
    "f": Cost(core_ns=0.02, float32_operations=2.6, gpu_call_ns=130e3, uses_every_core=True),
    "d": Cost(core_ns=0.036, float64_operations=2, gpu_call_ns=130e3, uses_every_core=True),
}
_PRIMITIVES = {
    char: Primitive("matmul", cost, needs_stream=True, repeats=True)
    for char, cost in _COSTS.items()
}
_ONE_CORES_RESULTS, _ONE_CORES_EFFORT = 128 * 128, 10  # BLAS shares out results, not their sums
_TIDIED_BYTES = 32 << 20
_PANEL_MULTIPLIES = 2**31  # for each thread: about a tenth of a second

# Entering an errstate takes an eighth of the time of a product of 100 by 100. NumPy 2 keeps that
# state in a context, which can be made once.
with np.errstate(all="ignore"):
    _QUIET = contextvars.copy_context()
_IS_QUIET = int(np.__version__.partition(".")[0]) >= 2


def _checked(shape: Shape, dtype: DType, name: str) -> DType:
    if canonical(dtype).char not in "fd":
        raise TypeError(f"matmul takes float32 and float64, but {name} has dtype {dtype}")
    if len(shape) not in (1, 2):
        kind = "batches" if shape else "scalars"
        raise ValueError(f"matmul takes matrices and vectors, not {kind}; {name} has shape {shape}")
    return canonical(dtype)


@functools.lru_cache(maxsize=64)  # which takes a quarter of the time of a product of 100 by 100
def _product(
    a: Shape, a_dtype: DType, b: Shape, b_dtype: DType
) -> tuple[Shape, DType, Primitive, Extent]:
    dtype = np.promote_types(_checked(a, a_dtype, "a"), _checked(b, b_dtype, "b"))
    if a[-1] != b[0]:
        raise ValueError(f"cannot multiply shapes {a} and {b}: {a[-1]} is not {b[0]}")
    shape, k = a[:-1] + b[1:], b[0]
    results, nbytes = math.prod(shape), checked_nbytes(shape, dtype.itemsize)
    effort = _ONE_CORES_EFFORT if results <= _ONE_CORES_RESULTS < k else 1
    return shape, dtype, _PRIMITIVES[dtype.char], Extent(results * k, effort, written=nbytes)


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


@typed.Matmul
@documented
def matmul(
    a: ArrayInput,
    b: ArrayInput,
    *,
    out: ArrayOutput | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> ScalarOrArray:
    """Compute the matrix product ``a @ b`` in full precision, never in TF32.

    Parameters
    ----------
    a, b : array_like, DeviceArray or Expr
        Matrices or vectors of float32 or float64, with any strides. Batches are not supported.
    $out $device $stream $progress

    Returns
    -------
    scalar, numpy.ndarray or DeviceArray
        A NumPy scalar for two vectors. Otherwise a `DeviceArray` if any operand is on the GPU.

    Raises
    ------
    $if_null

    Examples
    --------
    >>> gp.matmul([[1.0, 2.0], [3.0, 4.0]], [10.0, 1.0])
    array([12., 34.])
    """
    is_plain = type(a) is type(b) is np.ndarray
    if not is_plain:
        check_paired(labels_of(a)[-1:], labels_of(b), "the columns of a and the rows of b")
        a, b = as_input(a, "a"), as_input(b, "b")
    if TYPE_CHECKING:  # what `is_plain` or `as_input` has made sure of
        a, b = cast(Any, a), cast(Any, b)
    shape, dtype, primitive, extent = _product(a.shape, a.dtype, b.shape, b.dtype)
    call = Call(primitive, (a, b), out, device, stream, progress, extent)
    is_small = is_plain and out is progress is None and call.placement is primitive.if_small  # type: ignore[comparison-overlap]
    if is_small and _IS_QUIET and a.dtype is b.dtype is dtype and a.flags.forc and b.flags.forc:
        call.start()
        result = _QUIET.copy().run(np.matmul, a, b)
        call.bytes_in, call.bytes_out, call.chunks = a.nbytes + b.nbytes, result.nbytes, 1
        return call.end(result)
    left, right = a if a.ndim == 2 else a[None], b if b.ndim == 2 else b[:, None]
    m, n = left.shape[0], right.shape[1]
    result = call.output(shape, dtype)
    if call.in_batches:
        from .matmul_batches import multiply_in_batches

        call.run(multiply_in_batches, _multiply, left, right, result.reshape(m, n))
    else:
        call.run(_multiply, left, right, result.reshape(m, n))
    call.bytes_in, call.bytes_out = a.nbytes + b.nbytes, result.nbytes
    if shape or out is not None:
        return call.finish()
    if isinstance(result, DeviceArray):
        on_gpu, result = result, np.empty((), dtype)
        call.deliver(on_gpu, result)
    return call.end(result[()])
