"""Text that several public docstrings share.

Under `@documented`, a docstring line such as `$x $axis $device` stands for those entries.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

_Function = TypeVar("_Function", bound=Callable[..., object])

# A suffix after a dot tells apart the meanings of one name.
SHARED = {
    "x": """x : array_like, DeviceArray or Expr
    The input. It may also be another library's GPU array, a pandas, Polars or Arrow
    column or table, or an HDF5, zarr or netCDF dataset, which is read in batches.""",
    "x.dask": """x : dask.array.Array or array_like
    The input: a Dask array or frame, or any host array, table or dataset, but not an
    `Expr`. Nulls are skipped.""",
    "axis": """axis : int or tuple of int, optional
    The axis or axes to reduce; by default, all of them.""",
    "axis.arg": """axis : int, optional
    The axis to search. By default the index is into the flattened array.""",
    "axis.order": """axis : int or None, default -1
    The axis to order along. None flattens the array first.""",
    "dtype": """dtype : dtype_like, optional
    The result's dtype, applied after accumulation. Floats may only be widened. Integers
    may become float64 or, except in a mean, any integer type, in which they wrap.""",
    "dtype.random": """dtype : dtype_like, default float64
    Either float32 or float64.""",
    "dtype.cast": """dtype : dtype_like
    The new dtype. A float that does not fit an integer dtype gives the nearest integer
    that does, and NaN gives 0.""",
    "keepdims": """keepdims : bool, default False
    Keep each reduced axis, with length 1.""",
    "where": """where : Predicate or array_like of bool, optional
    The elements to include: a predicate such as ``gp.notnan()``, or a mask that
    broadcasts to `x`. Nulls are always left out.""",
    "initial": """initial : scalar, optional
    A value that takes part in every slice, so that an empty one has a result.""",
    "ddof": """ddof : float, default 0
    Delta degrees of freedom: a variance divides by ``count - ddof``.""",
    "q": """q : float or array_like of float
    The quantiles to find, each from 0 to 1. Its axes come first in the result.""",
    "method": """method : {"linear", "lower", "higher", "nearest", "midpoint"}, default "linear"
    What to return when a quantile falls between two elements, as in `numpy.quantile`.""",
    "k": """k : int
    How many elements to return from each slice.""",
    "largest": """largest : bool, default True
    If False, find the smallest elements.""",
    "descending": """descending : bool, default False
    Put the largest first. Equal elements still keep their order.""",
    "bins": """bins : int or array_like, default 10
    A number of equal-width bins, or their edges in increasing order. The last bin
    includes its right edge. Named rules such as "auto" are not supported.""",
    "range": """range : (float, float), optional
    The outer edges of equal-width bins. By default they are the minimum and maximum of
    `x`, which take one more pass to find.""",
    "weights": """weights : array_like, optional
    One weight for each element of `x`. Each bin then holds the correctly rounded sum of
    its weights. An element whose weight is null is skipped.""",
    "density": """density : bool, default False
    Scale the result so that the histogram's area is 1.""",
    "keys": """keys : array_like of int
    The group of each row, from 0 to ``num_groups - 1``. A row whose key is -1 is skipped.""",
    "values": """values : array_like
    The values to add, with one axis, or two with a key for each row.""",
    "num_groups": """num_groups : int, optional
    By default the largest key plus 1, which takes a pass over the keys to find.""",
    "where.groups": """where : Predicate or array_like of bool, optional
    A predicate tests each value. A mask with one axis selects rows, and one with two
    selects elements.""",
    "columns": """columns : dict
    Maps each result's name to ``(values, op)``, or to "size" for the number of rows.
    The op is "count", "sum", "mean", "min", "max", "argmin", "argmax", "var", "std" or
    "median". Null values are skipped.""",
    "by": """by : array_like or dict, optional
    A key column, which is named "key", or a dict of up to 8. Keys may be numbers, dates,
    strings or categoricals. A row with a null key is dropped. By default all rows form
    one group.""",
    "where.rows": """where : array_like of bool, optional
    The rows to include.""",
    "skipnan": """skipnan : bool, default False
    Skip NaN and NaT values too.""",
    "value": """value : real number, date or duration
    The scalar to compare each element with.""",
    "size": """size : int or tuple of int, optional
    The result's shape. By default that of `out`, or else one scalar is drawn.""",
    "row": """row : Row
    One of `rows`.""",
    "path": """path : str or path-like, optional
    A file to save the figure to.""",
    "out": """out : array, optional
    Where to write the result, which is then returned: a NumPy, GPU, h5py or zarr array of
    exactly the result's shape and dtype. It may overlap an input.""",
    "device": """device : str or int, optional
    Where to run: "cpu", "cuda", "cuda:N", a GPU's index, a ``torch.device`` or a
    ``cupy.cuda.Device``. By default GPU arrays are processed where they are, and host
    arrays on the device set by `config`, or else on the one estimated to be faster.""",
    "device.dask": """device : str or int, optional
    Where each worker processes its blocks: "cpu", "cuda", "cuda:N" or a GPU's index. By
    default the worker chooses.""",
    "device.gpu": """device : str or int, optional
    The GPU, as "cuda:N" or an index. By default the one set by `config`, or else the first.""",
    "device.random": """device : str or int, optional
    Where to run: "cpu", "cuda", "cuda:N" or a GPU's index. The values do not depend on it.""",
    "stream": """stream : Stream, optional
    The CUDA stream for the work: a `Stream`, a CuPy or PyTorch stream, or any object with
    ``__cuda_stream__``. By default, this thread's current stream.""",
    "progress": """progress : bool or callable, optional
    True for a tqdm bar, or a function to call with ``(done_bytes, total_bytes)``.""",
    # Results.
    "reduced": """scalar, numpy.ndarray or DeviceArray
    A NumPy scalar if no axis is left. Otherwise a `DeviceArray` if any operand is on the
    GPU, and a NumPy array if none is.""",
    "array": """numpy.ndarray or DeviceArray
    A `DeviceArray` if any operand is on the GPU.""",
    "drawn": """scalar, numpy.ndarray or DeviceArray
    A scalar if neither `size` nor `out` is given. A new array is a `DeviceArray` if
    `device` names a GPU.""",
    "lazy": """dask.array.Array
    The lazy result, which computes to a NumPy array or scalar.""",
    # Errors.
    "if_empty": """ValueError
    If a slice has no selected elements.""",
    "if_no_initial": """ValueError
    If a slice has no selected elements and `initial` is not given.""",
    "if_null": """TypeError
    If a null would reach the result. Replace nulls with `Expr.fill_null`.""",
}


def documented(function: _Function) -> _Function:
    """Fills in the docstring, and returns the function itself, so that calls cost no more."""
    if function.__doc__:  # None under python -OO
        lines = function.__doc__.split("\n")
        for number, line in enumerate(lines):
            if "$" in line:
                margin = line[: line.index("$")]
                text = "\n".join([SHARED[name[1:]] for name in line.split()])
                lines[number] = margin + text.replace("\n", "\n" + margin)
        function.__doc__ = "\n".join(lines)
    return function
