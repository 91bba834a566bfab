import sys
import warnings


def warn(message: str, category: type[Warning]) -> None:
    """On behalf of the caller of this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("pygpuprim."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def null_error(subject: str, can_compute: bool = True) -> TypeError:
    remedy = "gp.lazy(x).fill_null(value)" if can_compute else "its own filled, fillna or fill_null"
    return TypeError(f"{subject}, and an array cannot hold one; replace the nulls, with {remedy}")


class CudaError(RuntimeError):
    """A CUDA call failed.

    Parameters
    ----------
    message : str, optional
        What failed.
    code : int, default 0
        CUDA's error number, or 0 if it gave none. It is kept as the attribute `code`.

    Examples
    --------
    >>> try:
    ...     total = gp.sum([1, 2], device="cuda")
    ... except gp.CudaError:
    ...     total = gp.sum([1, 2], device="cpu")
    """

    def __init__(self, message: str = "", code: int = 0) -> None:
        super().__init__(message)
        self.code = code


class NoDeviceError(CudaError):
    """A GPU was asked for and none can be used.

    Parameters
    ----------
    message : str, optional
        Why not.
    code : int, default 0
        As for `CudaError`.

    Examples
    --------
    >>> try:
    ...     gp.to_device([1, 2], "cuda:63")
    ... except gp.NoDeviceError:
    ...     print("no such GPU")
    no such GPU
    """
