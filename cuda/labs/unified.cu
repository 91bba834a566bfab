// Kernels that cannot tell managed memory from device memory. Where a page is not on the GPU, the
// thread that touches it stalls until the driver has brought it there.
#include "labs/lab.cuh"

namespace {

constexpr int THREADS = 256;

__global__ void fill(int *items, int64_t count, int period) {
    if (int64_t i = thread_in_grid(); i < count)
        items[i] = int(i % period);
}

__global__ void add(const int *x, int *y, int64_t count) {
    if (int64_t i = thread_in_grid(); i < count)
        y[i] += x[i];
}

cudaError_t launch_fill(cudaStream_t stream, int *items, int64_t count, int period) {
    fill<<<blocks_for(count, THREADS), THREADS, 0, stream>>>(items, count, period);
    return cudaGetLastError();
}

cudaError_t launch_add(cudaStream_t stream, const int *x, int *y, int64_t count) {
    add<<<blocks_for(count, THREADS), THREADS, 0, stream>>>(x, y, count);
    return cudaGetLastError();
}

} // namespace

const gp_lab_step gp_lab_unified[] = {
    step<launch_fill>("unified.fill"),
    step<launch_add>("unified.add"),
    {},
};
