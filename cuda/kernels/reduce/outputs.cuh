// How the reduction kernels hand over their outputs, and what they keep in a stream's workspace.
#pragma once

#include "common/common.cuh"

#include <type_traits>

// An exact sum that several blocks add to.
struct ExactSum {
    unsigned long long words[GP_LIMBS + 1]; // the limbs, then the count
    unsigned arrivals;
};

struct Workspace {
    static constexpr int MAX_BLOCKS = 1024, MAX_EXACT_SUMS = 128;
    unsigned arrivals;
    unsigned added; // items, by the sum of an expression that is under way
    // The greatest serial among the launches that have marked a result. Clearing a flag instead
    // would lose the mark of another thread whose kernels lie between ours on the stream.
    unsigned long long undecided;
    ExactSum exact_sums[MAX_EXACT_SUMS];
    gp_enclosure partials[MAX_BLOCKS]; // or another member of gp_partial's union
};
static_assert(sizeof(Workspace) <= GP_WORKSPACE_BYTES);

inline Workspace *workspace_of(const gp_context *context) {
    return static_cast<Workspace *>(context->workspace);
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

// `partials` is shared memory, of shape (row_threads, width). Leaves the merged ones in its first
// row, each written by the thread of that number.
__device__ __forceinline__ void merge_row_threads(gp_accumulator kind, gp_partial *partials,
                                                  int row_threads, int width) {
    do {
        __syncthreads();
        int kept = (row_threads + 3) / 4; // four at a time halves the barriers
        if (int(threadIdx.x) < kept * width) {
            gp_partial partial = partials[threadIdx.x];
            for (int other = threadIdx.x + kept * width; other < row_threads * width;
                 other += kept * width)
                gp_partial_merge(kind, &partial, &partials[other]);
            partials[threadIdx.x] = partial;
        }
        row_threads = kept;
    } while (row_threads > 1);
}

// A uint16_t holds a float16.
template <typename Item>
__device__ __forceinline__ auto as_real(Item item) {
    if constexpr (std::is_same_v<Item, uint16_t>)
        return gp_half_to_float(item);
    else
        return item;
}

template <typename Item>
__device__ __forceinline__ double widen(Item item) {
    return as_real(item);
}

// How many partial results the slices may leave in scratch memory, all together.
inline int64_t most_partials(int64_t items, int64_t outputs) {
    constexpr int64_t MOST_SLICES = 2048, MOST_PARTIALS = 1 << 18, ITEMS_PER_PARTIAL = 128;
    return gp_min(gp_min(items / ITEMS_PER_PARTIAL, MOST_PARTIALS),
                  gp_min(outputs, MOST_PARTIALS) * MOST_SLICES);
}

// It takes one run, or lines that suit it. If it cuts those into several slices, it leaves partial
// results of shape (slices, lines) in the scratch memory.
gp_status reduce_flat(const gp_context *context, const gp_reduce_args *args);
bool suits_flat_lines(const gp_reduce_args *args);
int64_t line_slices(const gp_context *context, const gp_reduce_args *args);
