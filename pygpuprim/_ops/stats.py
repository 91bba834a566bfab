"""Count, sum, mean, min, max and variance from one pass."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base import formatting
from .._base.axes import split_axes
from .._base.docstrings import documented
from .._base.dtypes import DType, numeric
from .._base.errors import warn
from .._base.hints import ArrayInput, Axes, StreamLike
from .._base.layout import Shape
from .._base.pickling import check_format
from .._containers.labels import column_names
from .._dispatch.estimate import Cost
from .._dispatch.placement import Primitive
from .._dispatch.progress import Progress
from .._expr.filters import Where
from .._runtime.devices import Device
from .aggregate import merged
from .held_lines import held_or_fed
from .reduce import checked_ddof
from .reduce_aggregate import PARTIAL_BYTES, Reduction, gather

Statistic: TypeAlias = "NDArray[Any] | Any"  # or a NumPy scalar, whose type follows the data

STATS = Primitive(
    "stats", Cost(core_ns=0.4, core_ns_per_byte=0.15, float64_operations=14), repeats=True
)
_SPILL_BYTES = 8 * _core.SPILL_WORDS
_FOOTNOTE = "std has ddof=0"  # as in NumPy; pandas and Polars print it with 1
_PICKLE_VERSION = 2  # written only if there are names, which then come last


class Stats:
    """The count, sum, mean, minimum, maximum and variance that `stats` returns.

    Each is a NumPy array of shape `shape`, or a scalar, wherever the data was. A `Stats` prints
    as a table and can be pickled. It holds its sums exactly, so `merge` loses nothing.

    Examples
    --------
    >>> both = gp.stats([1e100, 1.0]).merge(gp.stats([-1e100]))
    >>> print(both.count, both.sum)
    3 1.0
    """

    __slots__ = ("_names", "_state")

    _names: tuple[str, ...] | None  # of a table's columns
    _state: Reduction

    def __init__(self) -> None:
        raise TypeError("make a Stats with pygpuprim.stats")

    @property
    def shape(self) -> Shape:
        """The shape of each statistic."""
        return self._state.shape

    @property
    def dtype(self) -> DType:
        """The dtype of the data."""
        return self._state.dtype

    def _extreme(self, op: str) -> Any:
        result, lacks_items = self._state.extreme(op)
        if lacks_items:
            if self.dtype.kind != "f":
                raise ValueError(
                    f"{self.dtype} has no NaN for the {op} of nothing; see where count is 0"
                )
            result[self.count == 0] = np.nan
        return result[()]

    @property
    def count(self) -> Statistic:
        """The number of elements selected."""
        return self._state.result("count")[()]

    @property
    def sum(self) -> Statistic:
        """The sum, equal to `pygpuprim.sum`; 0 where the count is 0."""
        return self._state.result("sum")[()]

    @property
    def mean(self) -> Statistic:
        """The mean, equal to `pygpuprim.mean`; NaN where the count is 0."""
        return self._state.result("mean")[()]

    @property
    def min(self) -> Statistic:
        """The minimum. A count of 0 gives NaN, or for integers raises `ValueError`."""
        return self._extreme("min")

    @property
    def max(self) -> Statistic:
        """The maximum. A count of 0 gives NaN, or for integers raises `ValueError`."""
        return self._extreme("max")

    @documented
    def var(self, ddof: float = 0) -> Statistic:
        """Compute the variance: the sum of squared deviations, over ``count - ddof``.

        Parameters
        ----------
        $ddof

        Returns
        -------
        scalar or numpy.ndarray
            NaN where the count is 0.
        """
        return self._state.result("var", (checked_ddof(ddof), False))[()]

    @documented
    def std(self, ddof: float = 0) -> Statistic:
        """Compute the standard deviation: the square root of `var`.

        Parameters
        ----------
        $ddof

        Returns
        -------
        scalar or numpy.ndarray
            NaN where the count is 0.
        """
        return self._state.result("std", (checked_ddof(ddof), False))[()]

    def merge(self, other: Stats) -> Stats:
        """Combine these statistics with those of more data.

        Parameters
        ----------
        other : Stats
            Statistics with the same `shape` and `dtype`.

        Returns
        -------
        Stats
            New statistics, of both sets of elements together.
        """
        if not isinstance(other, Stats):
            raise TypeError(f"a Stats merges only with another, not with {type(other).__name__}")
        if other.dtype != self.dtype:
            raise TypeError(f"cannot merge the stats of {self.dtype} with those of {other.dtype}")
        if other.shape != self.shape:
            raise ValueError(f"cannot merge stats of shapes {self.shape} and {other.shape}")
        if self._names and other._names and self._names != other._names:
            warn("these stats are merged by position, but their names differ", UserWarning)
        return as_stats(merged([self._state, other._state]), self._names or other._names)

    @documented
    def to_dict(self, ddof: float = 0) -> dict[str, Any]:
        """Return the statistics by name, in a form that ``pandas.DataFrame`` takes.

        Parameters
        ----------
        $ddof

        Returns
        -------
        dict
            With the keys "count", "sum", "mean", "min", "max", "var" and "std". For the columns
            of a table, "name" comes first.

        Examples
        --------
        >>> gp.stats([[1, 10], [3, 30]], axis=0).to_dict(ddof=1)["var"]
        array([  2., 200.])
        """
        names = {} if self._names is None else {"name": np.array(self._names, object)}
        plain = {op: getattr(self, op) for op in ("count", "sum", "mean", "min", "max")}
        return names | plain | {"var": self.var(ddof), "std": self.std(ddof)}

    def _row(self, flat: int) -> list[str]:
        ops = "count", "sum", "mean", "std", "min", "max"
        found = [self._state.result(op, outputs=range(flat, flat + 1))[0] for op in ops]
        cells = found if found[0] else [*found[:-2], math.nan, math.nan]
        label = ", ".join(map(str, np.unravel_index(flat, self.shape))) or "all"
        return [label if self._names is None else self._names[flat], *map(formatting.number, cells)]

    def _table(self) -> list[list[str]]:
        headings = ["", "count", "sum", "mean", "std", "min", "max"]
        shown = formatting.shown(math.prod(self.shape))
        return [headings, *(["..."] * len(headings) if i is None else self._row(i) for i in shown)]

    def __repr__(self) -> str:
        return f"{formatting.as_text(self._table())}\n{_FOOTNOTE}"

    def _repr_html_(self) -> str:
        return f"{formatting.as_html(self._table())}<p>{_FOOTNOTE}</p>"

    def __getstate__(self) -> tuple[Any, ...]:
        # Bytes, since a pickled array of NumPy 2 does not open under NumPy 1.
        partials, spills = self._state.parts()
        spilled = {output: limbs.astype("<i8").tobytes() for output, limbs in spills.items()}
        words = partials.astype("<i8", copy=False).tobytes()
        fields = self.dtype.name, self.shape, words, spilled
        return (1, *fields) if self._names is None else (_PICKLE_VERSION, *fields, self._names)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        check_format(state[0], _PICKLE_VERSION, "these stats were")
        _, dtype, shape, words, spills = state[:5]
        self._names = tuple(map(str, state[5])) if state[0] > 1 else None
        outputs = math.prod(shape)
        if (
            min(shape, default=0) < 0
            or (self._names is not None and tuple(shape) != (len(self._names),))
            or len(words) != outputs * PARTIAL_BYTES
            or not all(
                type(limbs) is bytes and len(limbs) == _SPILL_BYTES and 0 <= output < outputs
                for output, limbs in spills.items()
            )
        ):
            raise ValueError("these pickled stats are damaged")
        self._state = Reduction(
            "stats", numeric(np.dtype(dtype), "stats"), tuple(shape)
        ).load_parts(
            np.frombuffer(words, "<i8"),
            {output: np.frombuffer(limbs, "<i8") for output, limbs in spills.items()},
        )


def as_stats(state: Reduction, names: tuple[str, ...] | None = None) -> Stats:
    made = Stats.__new__(Stats)
    made._state, made._names = state, names
    return made


@documented
def stats(
    x: ArrayInput,
    axis: Axes | None = None,
    *,
    where: Where | None = None,
    device: Device = None,
    stream: StreamLike | None = None,
    progress: Progress = None,
) -> Stats:
    """Gather the count, sum, mean, minimum, maximum and variance in one pass.

    Parameters
    ----------
    $x $axis $where $device $stream $progress

    Returns
    -------
    Stats
        The statistics, on the host.

    Examples
    --------
    >>> gp.stats([[1, 10], [2, np.nan], [6, 30]], axis=0, where=gp.notnan())
       count  sum  mean      std  min  max
    0      3    9     3  2.16025    1    6
    1      2   40    20       10   10   30
    std has ddof=0
    """
    call, state = gather(STATS, x, axis, None, where, device, stream, progress, held_or_fed)
    call.bytes_out = math.prod(state.shape) * PARTIAL_BYTES
    names = None if type(x) is np.ndarray else column_names(x)
    is_by_column = names is not None and split_axes(axis, (0, 0)).bits == 1
    return call.end(as_stats(state, names if is_by_column else None))
