"""Runs a primitive on NumPy arrays through one back end, and gives NumPy arrays back."""

import numpy as np

import pygpuprim as gp
from pygpuprim._arrays.aliasing import bounds
from pygpuprim._arrays.device_array import _wrap


def to_device_with_strides(array):
    """A device array with the same strides and misalignment, which to_device would tidy away."""
    if not array.dtype.isnative or array.size == 0:
        return gp.to_device(array)
    address = array.__array_interface__["data"][0]
    start, end = bounds(array)
    lead = start % 16
    memory = np.zeros(lead + end - start, np.uint8)
    offset = lead + address - start
    np.ndarray(array.shape, array.dtype, memory, offset, array.strides)[...] = array
    buffer, base, *_ = gp.to_device(memory)._operand
    return _wrap(
        (buffer, base + offset, array.shape, array.strides, array.dtype), 0, False, "device"
    )


class Backend:
    """An instruction set of the CPU; or the GPU, "streamed" from the host or "resident" on it."""

    def __init__(self, name):
        self.name = name
        self.device = "cuda:0" if name in ("streamed", "resident") else "cpu"

    def put(self, value):
        if isinstance(value, dict):  # the columns of an aggregate, or its keys
            return {
                name: (self.put(own[0]), own[1]) if type(own) is tuple else self.put(own)
                for name, own in value.items()
            }
        is_plain = isinstance(value, np.ndarray) and not hasattr(value, "mask")
        if self.name == "resident" and is_plain and value.dtype.kind not in "OT":
            with gp.config(chunk_bytes=None):
                return to_device_with_strides(value)
        return value

    def get(self, value):
        if isinstance(value, tuple):
            return tuple(map(self.get, value))
        if isinstance(value, dict):
            return {name: self.get(own) for name, own in value.items()}
        with gp.config(chunk_bytes=None):
            return value.to_numpy() if isinstance(value, gp.DeviceArray) else value

    def __call__(self, primitive, *args, **options):
        result = primitive(*map(self.put, args), device=self.device, **options)
        self.run = gp.last_run()
        assert self.run.device == self.device
        return self.get(result)
