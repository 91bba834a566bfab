// What the harness needs in order to check and time the labs.
#include "labs/lab.cuh"

namespace {

__global__ void spin(int64_t cycles) {
    int64_t start = clock64();
    while (clock64() - start < cycles) {
    }
}

cudaError_t hold(cudaStream_t stream, int64_t cycles) {
    spin<<<1, 1, 0, stream>>>(cycles);
    return cudaGetLastError();
}

// All ones is NaN as a float, and -1 as an integer.
cudaError_t poison(cudaStream_t stream, void *data, size_t bytes) {
    return cudaMemsetAsync(data, 0xff, bytes, stream);
}

cudaError_t wait(cudaStream_t stream) {
    return cudaStreamSynchronize(stream);
}

cudaError_t free_bytes(cudaStream_t, size_t *bytes) {
    size_t total;
    return cudaMemGetInfo(bytes, &total);
}

cudaError_t clock_khz(cudaStream_t, int gpu, int *khz) {
    return cudaDeviceGetAttribute(khz, cudaDevAttrClockRate, gpu);
}

} // namespace

const gp_lab_step gp_lab_bench[] = {
    step<hold>("hold"),           step<poison>("poison"),
    step<wait>("wait"),           step<free_bytes>("free_bytes"),
    step<clock_khz>("clock_khz"), {},
};
