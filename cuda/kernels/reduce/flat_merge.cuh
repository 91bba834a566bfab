// Merges the partial results of a grid's threads: warps, then blocks, then the last block to
// finish. They travel as just the union in gp_partial.
#pragma once

#include "kernels/reduce/outputs.cuh"

__device__ __forceinline__ gp_partial partial_from(const gp_enclosure &words) {
    gp_partial partial = {};
    partial.enclosure = words;
    return partial;
}

__device__ __forceinline__ gp_partial shuffle_down(gp_partial partial, int distance) {
    gp_enclosure &words = partial.enclosure;
    words = {__shfl_down_sync(ALL_LANES, words.hi, distance),
             __shfl_down_sync(ALL_LANES, words.down, distance),
             __shfl_down_sync(ALL_LANES, words.up, distance),
             __shfl_down_sync(ALL_LANES, words.special, distance)};
    return partial;
}

template <gp_accumulator KIND>
__device__ __forceinline__ gp_partial merge_warp(gp_partial partial, int lanes) {
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
        gp_partial other = shuffle_down(partial, distance);
        gp_partial_merge(KIND, &partial, &other);
    }
    return partial;
}

// The result is in thread 0. The block's `threads` are a power of two, and at most 512.
template <gp_accumulator KIND>
__device__ __forceinline__ gp_partial merge_block(gp_partial partial, int threads) {
    __shared__ gp_enclosure of_warps[512 / WARP];
    int warps = threads / WARP;
    partial = merge_warp<KIND>(partial, WARP);
    if (threadIdx.x % WARP == 0)
        of_warps[threadIdx.x / WARP] = partial.enclosure;
    __syncthreads();
    return threadIdx.x < WARP
               ? merge_warp<KIND>(partial_from(of_warps[threadIdx.x & (warps - 1)]), warps)
               : partial;
}

// True in the one block whose thread 0 then has the whole result.
template <gp_accumulator KIND>
__device__ __forceinline__ bool merge_grid(gp_partial &partial, int threads, Workspace *workspace) {
    partial = merge_block<KIND>(partial, threads);
    if (gridDim.x == 1)
        return true;
    if (threadIdx.x == 0)
        workspace->partials[blockIdx.x] = partial.enclosure;
    if (!is_last_block(&workspace->arrivals))
        return false;
    partial = gp_partial_of_nothing(KIND);
    for (unsigned block = threadIdx.x; block < gridDim.x; block += threads) {
        gp_partial other = partial_from(workspace->partials[block]);
        gp_partial_merge(KIND, &partial, &other);
    }
    partial = merge_block<KIND>(partial, threads);
    return true;
}
