#include "errors.h"

#include "runtime/gpu.h"

static bool ends_the_context(cudaError_t code) {
    int n = (int)code;
    return n == 226 || n == 700 || n == 702 || n == 710 || (n >= 714 && n <= 719) || n == 721 ||
           n == 810 || n == 911;
}

static gp_status with_code(gp_status status, cudaError_t code) {
    gp_last_error()->cuda_code = (int)code;
    (void)cudaGetLastError(); /* or the next launch would report it again */
    return status;
}

gp_status gp_cuda_status(cudaError_t code, const char *call) {
    if (code == cudaSuccess)
        return GP_OK;
    const char *advice =
        ends_the_context(code)
            ? "This GPU cannot be used again until the process restarts; device='cpu' still works"
            : "Check the streams and arrays that were passed, or use device='cpu'";
    gp_status status = code == cudaErrorMemoryAllocation ? GP_NO_MEMORY : GP_CUDA_FAILED;
    with_code(gp_fail(status, "%s failed with %s (%d): %s. %s", call, cudaGetErrorName(code),
                      (int)code, cudaGetErrorString(code), advice),
              code);
    if (ends_the_context(code))
        gp_gpu_lose_current();
    return status;
}

static gp_status explain(cudaError_t code) {
    int driver = 0, major = CUDART_VERSION / 1000;
    (void)cudaDriverGetVersion(&driver);
    if (code == cudaErrorStubLibrary || (code == cudaErrorInsufficientDriver && driver == 0))
        return gp_fail(GP_NO_DEVICE,
                       "no NVIDIA driver was found (this build needs one for CUDA %d)", major);
    if (code == cudaErrorInsufficientDriver)
        return gp_fail(GP_NO_DEVICE,
                       "the NVIDIA driver supports CUDA %d.%d, but this build needs CUDA %d; "
                       "update the driver, or rebuild with an older toolkit",
                       driver / 1000, driver % 1000 / 10, major);
    if (code == cudaErrorNoKernelImageForDevice || code == cudaErrorUnsupportedPtxVersion)
        return gp_fail(GP_NO_DEVICE,
                       "this build has no kernels for the GPU; reinstall from source on this "
                       "machine, or name its architecture in PYGPUPRIM_CUDA_ARCHS");
    if (code == cudaErrorInitializationError)
        return gp_fail(GP_NO_DEVICE,
                       "CUDA could not start; if this process was forked from one that "
                       "used CUDA, start it with the 'spawn' method instead");
    return gp_fail(GP_NO_DEVICE, "no usable GPU: %s (CUDA error %d)", cudaGetErrorString(code),
                   (int)code);
}

gp_status gp_cuda_unavailable(cudaError_t code) {
    return with_code(explain(code), code);
}
