"""One call from the user, however many steps it takes in the core.

call = Call(CUMSUM, (x,), out, device, stream, progress)
call.run(call.steps.cumsum, x, axis, call.output(shape, dtype), None)
return call.finish()
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays.aliasing import overlaps, same_items
from .._arrays.device_array import (
    Array,
    Input,
    allocate,
    as_target,
    broadcast,
    uploaded,
)
from .._arrays.operands import arrays_of, check_output
from .._arrays.operators import Derived
from .._base.dtypes import DType
from .._base.layout import Shape
from .._containers.stores import Window
from .._runtime import config
from .._runtime.devices import Device
from .placement import (
    AS_INPUTS,
    GPU_FAILURES,
    ON_CPU,
    Extent,
    Primitive,
    moved,
    place,
    with_stream,
)
from .progress import Meter, Progress

_Result = TypeVar("_Result")


def _batched_steps() -> Any:
    from . import batched_steps

    return batched_steps


class Call(_core.Call):
    """`inputs` may hold None for one that was not given. `target` is `out`, as an array."""

    __slots__ = ("inputs", "out", "result", "steps", "target")

    inputs: tuple[Input | None, ...]
    progress: Meter | None
    result: Any
    steps: Any  # the core; or if an operand is in a file, its steps by batches
    target: Array | None

    def __init__(
        self,
        primitive: Primitive,
        inputs: tuple[Input | None, ...],
        out: Any,
        device: Device,
        stream: Any,
        progress: Progress,
        extent: Extent = AS_INPUTS,
    ) -> None:
        self.inputs, self.steps = inputs, _core
        is_usual = out is device is stream is progress is config.default_device is None
        if is_usual and _core.is_small(inputs, primitive.cost, extent):  # what follows, but sooner
            self.placement, self.target, self.progress = primitive.if_small, None, None
            return
        for operand in inputs:
            if type(operand) is not np.ndarray and isinstance(operand, Derived):
                self.steps = _batched_steps() if operand._in_batches else self.steps
        if out is None:
            self.target = target = None
        else:
            self.out = out
            self.target = target = as_target(out)
            if type(target) is Window:
                self.steps, target = _batched_steps(), None
        self.placement = place(primitive, inputs, device, stream, target, extent)
        self.progress = (
            None if progress is None or progress is False else Meter(progress, primitive.name)
        )

    @property
    def in_batches(self) -> bool:
        return self.steps is not _core

    def run(self, compute: Callable[..., _Result], *arguments: Any) -> _Result:
        """`compute(self, *arguments)`, which must hold all the call's work on its device.

        If a GPU that nobody named fails before any of `out` is written, it runs again on the CPU.
        """
        try:
            return compute(self, *arguments)
        except GPU_FAILURES as error:
            if self.has_written or self.was_stopped or not self.placement.may_move:
                raise
            self.placement = moved(error)
        self.bytes_in = self.bytes_out = self.chunks = 0
        if self.progress is not None:
            self.progress.restart()
        return compute(self, *arguments)

    @property
    def was_stopped(self) -> bool:
        """By an error from the user's progress function."""
        return self.progress is not None and self.progress.has_raised

    def start(self) -> None:
        """For work outside the core, whose steps start the clock themselves."""
        self.started = self.started or time.monotonic()

    def expect(self, *reads: Input | None) -> None:
        """For a call of several passes: what they will read, so that progress counts it at once."""
        if self.progress is not None:
            self.progress.expect(sum(array.nbytes for array in reads if array is not None))

    def keep_results_on_gpu(self) -> None:
        """If it runs on one, though no operand is there."""
        self.placement = with_stream(self.placement, resident=True)

    def new(self, shape: Shape, dtype: DType) -> Array:
        """An array of the kind that the call returns."""
        if self.placement.resident:
            return allocate(shape, dtype, self.placement.stream)
        return np.empty(shape, dtype)

    def clobbers(self, operand: Input | None, in_place_ok: bool = False) -> bool:
        """Whether writing `out` could change items of the operand before they are read."""
        target = self.target
        if operand is None or target is None:
            return False
        if isinstance(operand, Derived):
            return any(
                self.clobbers(broadcast(array, operand.shape), in_place_ok)
                for array in operand._arrays
                if overlaps(array, target)
            )
        if not overlaps(operand, target):
            return False
        if in_place_ok and target.ndim == 1 and target.size == operand.size:  # a flattened result
            target = target.reshape(operand.shape)
        return not (in_place_ok and same_items(operand, target))

    def output(self, shape: Shape, dtype: DType, elementwise: bool = False) -> Array:
        """Where to write the result: `out`, unless there is none or it overlaps an input.

        An `elementwise` primitive reads each item before it writes that place, so it can work in
        place. Its result is in Fortran order if all its inputs are, as from NumPy.
        """
        target = self.target
        if target is not None:
            check_output(target, shape, dtype, "out")
            for array in self.inputs:
                if self.clobbers(array, elementwise):
                    break
            else:
                self.fresh = False
                self.result = target
                return target
        if elementwise and len(shape) > 1 and self._inputs_run_down_columns():
            result = self.new(shape[::-1], dtype).T
        elif self.placement.resident:  # self.new, less a call that small arrays would notice
            result = allocate(shape, dtype, self.placement.stream)
        else:
            result = np.empty(shape, dtype)
        self.result = result
        return result

    def _inputs_run_down_columns(self) -> bool:
        """Of an expression's arrays, a row, a column or a much smaller one has no say."""
        found = False
        for operand in self.inputs:
            is_derived = isinstance(operand, Derived)
            for array in arrays_of(operand):
                if is_derived and (
                    sum(n > 1 for n in array.shape) < 2 or 8 * array.size <= operand.size  # type: ignore[union-attr]
                ):
                    continue
                if not 0 < abs(array.strides[0]) < abs(array.strides[-1]):
                    return False
                found = True
        return found

    def deliver(self, source: Array, target: Array) -> None:
        """Copy a temporary. That is no pass, so neither progress nor the record shows it."""
        self.fresh = False
        self.steps.deliver(self, source, target)

    def compute_aside(self, expression: Input, target: Array) -> None:
        """Likewise for work on a result, where it lies."""
        own = self.placement
        on_gpu = _core.Placement((own.gpu, own.stream, None, True))
        _core.copy(ON_CPU if isinstance(target, np.ndarray) else on_gpu, expression, target)

    def table(self, length: int, dtype: DType) -> Array:
        """Where the kernels of a primitive that `needs_stream` reach it. On the host, zeros."""
        stream = self.placement.stream
        return np.zeros(length, dtype) if stream is None else allocate((length,), dtype, stream)

    def uploaded(self, table: NDArray[Any]) -> Array:
        """Likewise a host table, with no wait for what is queued on the call's stream."""
        return table if self.placement.stream is None else uploaded(table, self.placement.gpu)

    def finish(self) -> Any:
        """Ends a call that has an `output`, and returns what the user gets."""
        if self.target is None:
            if self.progress is not None:
                return self.end(self.result)
            self.record()  # self.end, less a call that small arrays would notice
            return self.result
        if self.result is not self.target:
            self.deliver(self.result, self.target)
        return self.end(self.out)

    def end(self, result: _Result) -> _Result:
        """Reports the end, makes the call this thread's `last_run()`, and returns `result`."""
        if self.progress is not None:
            self.progress.end()
        self.record()
        return result
