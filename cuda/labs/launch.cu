// Laying threads over a vector, one item each, and the two moments at which a launch can fail.
#include "labs/lab.cuh"

#include <cmath>

namespace {

// In two dimensions the vector is cut into rows as wide as the grid. One dimension is one row.
__device__ int64_t own_item() {
    int64_t row = blockIdx.y * blockDim.y + threadIdx.y;
    return row * threads_in_grid() + thread_in_grid();
}

__global__ void add(const double *x, const double *y, int64_t count, double *out) {
    if (int64_t i = own_item(); i < count)
        out[i] = x[i] + y[i];
}

__global__ void saxpy(float a, const float *x, const float *y, int64_t count, float *out) {
    if (int64_t i = own_item(); i < count)
        out[i] = a * x[i] + y[i];
}

struct Layout {
    dim3 grid, block;
};

// A block in two dimensions is one warp wide, so that a warp still reads consecutive items.
Layout lay_out(int64_t count, int threads, int dimensions) {
    if (dimensions == 1)
        return {dim3(blocks_for(count, threads)), dim3(threads)};
    unsigned across = blocks_for(int64_t(std::sqrt(double(count))), WARP);
    unsigned rows = blocks_for(count, across * WARP);
    return {dim3(across, blocks_for(rows, threads / WARP)), dim3(WARP, threads / WARP)};
}

cudaError_t launch_add(cudaStream_t stream, const double *x, const double *y, int64_t count,
                       double *out, int threads, int dimensions) {
    Layout layout = lay_out(count, threads, dimensions);
    add<<<layout.grid, layout.block, 0, stream>>>(x, y, count, out);
    return cudaGetLastError();
}

cudaError_t launch_saxpy(cudaStream_t stream, float a, const float *x, const float *y,
                         int64_t count, float *out, int threads, int dimensions) {
    Layout layout = lay_out(count, threads, dimensions);
    saxpy<<<layout.grid, layout.block, 0, stream>>>(a, x, y, count, out);
    return cudaGetLastError();
}

// The share of a multiprocessor's thread slots that blocks of this size can fill.
template <auto kernel>
cudaError_t occupancy(cudaStream_t, int gpu, int threads, double *share) {
    int on_each, on_all, slots;
    RETURN_IF_FAILED(resident_blocks(kernel, threads, &on_each, &on_all));
    RETURN_IF_FAILED(cudaDeviceGetAttribute(&slots, cudaDevAttrMaxThreadsPerMultiProcessor, gpu));
    *share = double(on_each) * threads / slots;
    return cudaSuccess;
}

__global__ void store(int *address) {
    *address = 1;
}

// cudaGetLastError knows of too many threads at once. A bad address is found only by running.
cudaError_t launch_store(cudaStream_t stream, int *address, int threads) {
    store<<<1, threads, 0, stream>>>(address);
    return cudaGetLastError();
}

} // namespace

const gp_lab_step gp_lab_launch[] = {
    step<launch_add>("launch.add"),
    step<launch_saxpy>("launch.saxpy"),
    step<occupancy<add>>("launch.add_occupancy"),
    step<occupancy<saxpy>>("launch.saxpy_occupancy"),
    step<launch_store>("launch.store"),
    {},
};
