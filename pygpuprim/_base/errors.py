class CudaError(RuntimeError):
    """A CUDA call failed. `code` is CUDA's error number, or 0 if it gave none.

    >>> try:
    ...     total = gp.sum([1, 2], device="cuda")
    ... except gp.CudaError:
    ...     total = gp.sum([1, 2], device="cpu")
    """

    def __init__(self, message: str = "", code: int = 0) -> None:
        super().__init__(message)
        self.code = code


class NoDeviceError(CudaError):
    """A GPU was asked for and none can be used; the message says why.

    >>> try:
    ...     gp.to_device([1, 2], "cuda:63")
    ... except gp.NoDeviceError:
    ...     print("no such GPU")
    no such GPU
    """
