class CudaError(RuntimeError):
    """A CUDA call failed. `code` is CUDA's error number, or 0 if it gave none."""

    __module__ = "pygpuprim"

    def __init__(self, message: str = "", code: int = 0) -> None:
        super().__init__(message)
        self.code = code


class NoDeviceError(CudaError):
    """A GPU was asked for and none can be used; the message says why."""

    __module__ = "pygpuprim"
