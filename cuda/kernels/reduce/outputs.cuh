// How the reduction kernels hand over their outputs, and what they keep in a stream's workspace.
#pragma once

#include "common/common.cuh"

#include <type_traits>

// An exact sum that several blocks add to.
struct Tally {
    unsigned long long words[GP_LIMBS + 1]; // the limbs, then the count
    unsigned arrivals;
};

struct Workspace {
    static constexpr int MAX_BLOCKS = 1024, MAX_TALLIES = 128;
    unsigned arrivals;
    // The greatest serial among the launches that have marked a result. Clearing a flag instead
    // would lose the mark of another thread whose kernels lie between ours on the stream.
    unsigned long long undecided;
    Tally tallies[MAX_TALLIES];
    gp_enclosure partials[MAX_BLOCKS]; // or another member of gp_partial's union
};
static_assert(sizeof(Workspace) <= GP_WORKSPACE_BYTES);

inline Workspace *workspace_of(const gp_launch *launch) {
    return static_cast<Workspace *>(launch->workspace);
}

// Marks a result for the exact pass. It is a signalling NaN, which no sum gives.
__device__ __forceinline__ uint64_t undecided_bits(gp_dtype dtype) {
    return gp_infinity_bits(dtype) | 1;
}

__device__ __forceinline__ void emit(const gp_sink &sink, gp_accumulator kind, int64_t output,
                                     const gp_partial &partial, Workspace *workspace) {
    if (!gp_emit(&sink, kind, output, &partial)) {
        gp_store_result(&sink, output, undecided_bits(sink.reduction.result_dtype));
        if (workspace->undecided < sink.serial)
            atomicMax(&workspace->undecided, sink.serial);
    }
}

// `partials` is shared memory, of shape (lanes, width). Leaves the merged ones in its first row,
// each written by the thread of that number.
__device__ __forceinline__ void merge_lanes(gp_accumulator kind, gp_partial *partials, int lanes,
                                            int width) {
    do {
        __syncthreads();
        int kept = (lanes + 3) / 4; // four at a time halves the barriers
        if (int(threadIdx.x) < kept * width) {
            gp_partial partial = partials[threadIdx.x];
            for (int other = threadIdx.x + kept * width; other < lanes * width;
                 other += kept * width)
                gp_partial_merge(kind, &partial, &partials[other]);
            partials[threadIdx.x] = partial;
        }
        lanes = kept;
    } while (lanes > 1);
}

// A uint16_t holds a float16.
template <typename Item>
__device__ __forceinline__ double widen(Item item) {
    if constexpr (std::is_same_v<Item, uint16_t>)
        return gp_half_to_float(item);
    else
        return item;
}

gp_status reduce_flat(const gp_launch *launch, const gp_reduce_args *args);
