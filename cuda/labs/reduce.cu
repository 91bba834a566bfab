// Summing an array, in eight steps. Each kernel but the last leaves one partial sum a block, and is
// launched again on those until one is left.
#include "labs/lab.cuh"

#include <algorithm>
#include <cooperative_groups.h>

namespace cg = cooperative_groups;

namespace {

constexpr int THREADS = 256;

__device__ int item_or_zero(const int *in, int64_t i, int64_t count) {
    return i < count ? in[i] : 0;
}

// 1. Neighbours pair up. The threads at work are scattered, so every warp takes both branches.
__global__ void interleaved(const int *in, int64_t count, int *out) {
    __shared__ int sums[THREADS];
    unsigned t = threadIdx.x;
    sums[t] = item_or_zero(in, thread_in_grid(), count);
    __syncthreads();
    for (unsigned gap = 1; gap < blockDim.x; gap *= 2) {
        if (t % (2 * gap) == 0)
            sums[t] += sums[t + gap];
        __syncthreads();
    }
    if (t == 0)
        out[blockIdx.x] = sums[0];
}

// 2. The same pairs go to the first threads, so whole warps rest. But the lanes of a warp now
// reach words that are 2 * gap apart, which lie in the same few banks.
__global__ void strided(const int *in, int64_t count, int *out) {
    __shared__ int sums[THREADS];
    unsigned t = threadIdx.x;
    sums[t] = item_or_zero(in, thread_in_grid(), count);
    __syncthreads();
    for (unsigned gap = 1; gap < blockDim.x; gap *= 2) {
        unsigned left = 2 * gap * t;
        if (left < blockDim.x)
            sums[left] += sums[left + gap];
        __syncthreads();
    }
    if (t == 0)
        out[blockIdx.x] = sums[0];
}

// Adds the upper half of the sums to the lower half, until so many remain.
__device__ __forceinline__ void fold(int *sums, unsigned from, unsigned remaining) {
    __syncthreads();
    for (unsigned half = from / 2; half >= remaining; half /= 2) {
        if (threadIdx.x < half)
            sums[threadIdx.x] += sums[threadIdx.x + half];
        __syncthreads();
    }
}

// 3. Folding in half gives neighbouring lanes neighbouring words, so no bank is asked twice.
__global__ void sequential(const int *in, int64_t count, int *out) {
    __shared__ int sums[THREADS];
    sums[threadIdx.x] = item_or_zero(in, thread_in_grid(), count);
    fold(sums, blockDim.x, 1);
    if (threadIdx.x == 0)
        out[blockIdx.x] = sums[0];
}

__device__ int sum_of_two(const int *in, int64_t count) {
    int64_t i = int64_t(blockIdx.x) * 2 * blockDim.x + threadIdx.x;
    return item_or_zero(in, i, count) + item_or_zero(in, i + blockDim.x, count);
}

// 4. Half of the threads loaded an item and never added. With two items each, half the blocks do.
__global__ void add_on_load(const int *in, int64_t count, int *out) {
    __shared__ int sums[THREADS];
    sums[threadIdx.x] = sum_of_two(in, count);
    fold(sums, blockDim.x, 1);
    if (threadIdx.x == 0)
        out[blockIdx.x] = sums[0];
}

// The first warp folds the last 64 sums. Its lanes need not run in step, so `volatile` alone would
// be a race: a __syncwarp must stand between each write and the reads on either side of it.
__device__ __forceinline__ void finish_in_one_warp(int *sums, int *out) {
    unsigned t = threadIdx.x;
    if (t >= WARP)
        return;
    int sum = sums[t];
#pragma unroll
    for (int half = WARP; half > 0; half /= 2) {
        sum += sums[t + half];
        __syncwarp();
        sums[t] = sum;
        __syncwarp();
    }
    if (t == 0)
        out[blockIdx.x] = sum;
}

// 5. Once a single warp is at work, the others need not come to a barrier.
__global__ void last_warp(const int *in, int64_t count, int *out) {
    __shared__ int sums[THREADS];
    sums[threadIdx.x] = sum_of_two(in, count);
    fold(sums, blockDim.x, 2 * WARP);
    finish_in_one_warp(sums, out);
}

// 6. With the block's size a constant, the compiler unrolls the whole tree.
__global__ void unrolled(const int *in, int64_t count, int *out) {
    __shared__ int sums[THREADS];
    sums[threadIdx.x] = sum_of_two(in, count);
    fold(sums, THREADS, 2 * WARP);
    finish_in_one_warp(sums, out);
}

// Four loads are in flight at once: it takes that many to cover the latency of memory.
__device__ int sum_of_many(const int *in, int64_t count) {
    int64_t stride = threads_in_grid();
    int sum = 0;
#pragma unroll 1 // more would cost registers, and so resident threads
    for (int64_t i = thread_in_grid(); i < count; i += 4 * stride)
        sum += in[i] + item_or_zero(in, i + stride, count) +
               item_or_zero(in, i + 2 * stride, count) + item_or_zero(in, i + 3 * stride, count);
    return sum;
}

// 7. Only as many blocks as the GPU holds at once, so the tree is a small part of a block's work.
__global__ void many_items(const int *in, int64_t count, int *out) {
    __shared__ int sums[THREADS];
    sums[threadIdx.x] = sum_of_many(in, count);
    fold(sums, THREADS, 2 * WARP);
    finish_in_one_warp(sums, out);
}

__device__ int sum_by_shuffles(cg::thread_block_tile<WARP> warp, int sum) {
    for (int half = WARP / 2; half > 0; half /= 2)
        sum += warp.shfl_down(sum, half);
    return sum;
}

// 8. Shuffles pass sums between registers, and one atomic a block replaces the second launch.
__global__ void shuffles(const int *in, int64_t count, int *total) {
    __shared__ int warp_sums[THREADS / WARP];
    cg::thread_block block = cg::this_thread_block();
    cg::thread_block_tile<WARP> warp = cg::tiled_partition<WARP>(block);
    unsigned lane = warp.thread_rank();
    int sum = sum_by_shuffles(warp, sum_of_many(in, count));
    if (lane == 0)
        warp_sums[warp.meta_group_rank()] = sum;
    block.sync();
    if (warp.meta_group_rank() == 0) {
        sum = sum_by_shuffles(warp, lane < THREADS / WARP ? warp_sums[lane] : 0);
        if (lane == 0)
            atomicAdd(total, sum);
    }
}

using Kernel = void (*)(const int *, int64_t, int *);

// `partials` has room for the sums of every pass.
template <Kernel kernel, int ITEMS_PER_THREAD>
cudaError_t in_passes(cudaStream_t stream, const int *in, int64_t count, int *partials,
                      int *total) {
    do {
        unsigned blocks = blocks_for(count, THREADS * ITEMS_PER_THREAD);
        kernel<<<blocks, THREADS, 0, stream>>>(in, count, blocks == 1 ? total : partials);
        RETURN_IF_FAILED(cudaGetLastError());
        in = partials;
        partials += blocks;
        count = blocks;
    } while (count > 1);
    return cudaSuccess;
}

cudaError_t fill_the_gpu(cudaStream_t stream, Kernel kernel, const int *in, int64_t count, int *out,
                         unsigned *blocks) {
    int on_each, on_all;
    RETURN_IF_FAILED(resident_blocks(kernel, THREADS, &on_each, &on_all));
    *blocks = std::min(blocks_for(count, THREADS), unsigned(on_all));
    kernel<<<*blocks, THREADS, 0, stream>>>(in, count, out);
    return cudaGetLastError();
}

cudaError_t in_two_passes(cudaStream_t stream, const int *in, int64_t count, int *partials,
                          int *total) {
    unsigned blocks;
    RETURN_IF_FAILED(fill_the_gpu(stream, many_items, in, count, partials, &blocks));
    many_items<<<1, THREADS, 0, stream>>>(partials, blocks, total);
    return cudaGetLastError();
}

cudaError_t in_one_pass(cudaStream_t stream, const int *in, int64_t count, int *, int *total) {
    unsigned blocks;
    RETURN_IF_FAILED(cudaMemsetAsync(total, 0, sizeof *total, stream));
    return fill_the_gpu(stream, shuffles, in, count, total, &blocks);
}

} // namespace

const gp_lab_step gp_lab_reduce[] = {
    step<in_passes<interleaved, 1>>("reduce.interleaved"),
    step<in_passes<strided, 1>>("reduce.strided"),
    step<in_passes<sequential, 1>>("reduce.sequential"),
    step<in_passes<add_on_load, 2>>("reduce.add_on_load"),
    step<in_passes<last_warp, 2>>("reduce.last_warp"),
    step<in_passes<unrolled, 2>>("reduce.unrolled"),
    step<in_two_passes>("reduce.many_items"),
    step<in_one_pass>("reduce.shuffles"),
    {},
};
