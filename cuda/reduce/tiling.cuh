// How a reduction is cut into tiles that fit shared memory, and how a block fetches one.
//
// A tile is copied in long runs and then read in whatever order the reduction needs, so one kernel
// serves every shape. It lies as (outer, rows, columns). Each of its outputs is shared among
// `lanes` threads, which take its rows in turn.
#pragma once

#include "reduce/outputs.cuh"

#include <cuda_pipeline_primitives.h>

#ifndef T_RBLOCKS
#define T_RBLOCKS 4
#endif
#ifndef T_RBYTES
#define T_RBYTES 32768
#endif
constexpr int TILE_THREADS = 256;
constexpr int TILE_BLOCKS_PER_SM =
    T_RBLOCKS; // while some add up their tiles, the others' are on the way

constexpr int tile_items(int itemsize) {
    return T_RBYTES / (itemsize < 4 ? 4 : itemsize);
}

// An operand. Its steps are in bytes.
struct Source {
    const char *data;
    int64_t outer, row, column;
    enum { ROWS, SLABS, WHOLE } runs; // the parts of a tile whose items are evenly spaced
    int64_t item_step;                // within those
    int word;                         // the bytes that a thread can copy at once
    int across_bits;                  // 2^this threads share a run
};

struct Box {
    int outer, rows, columns;
};

struct Tiling {
    Box tile;
    int pitch; // items from one outer index to the next, in shared memory
    int lanes;
    bool is_short;           // a thread does whole outputs, perhaps several, from a single tile
    unsigned column_inverse; // 2^31 / tile.columns, rounded up
    unsigned column_tiles, groups; // a group is the tiles that have the same outputs
    int64_t slices, slice_rows;    // a block does one slice of a group's rows
    Source x, mask;
};

Tiling plan_tiles(const gp_launch *launch, const gp_reduce_args *args);
gp_status reduce_float_tiles(const gp_launch *launch, const gp_reduce_args *args,
                             const Tiling &tiling);
gp_status reduce_integer_tiles(const gp_launch *launch, const gp_reduce_args *args,
                               const Tiling &tiling);

template <typename Word>
__device__ __forceinline__ void copy_word(char *to, const char *from) {
    if constexpr (sizeof(Word) >= 4)
        __pipeline_memcpy_async(to, from, sizeof(Word));
    else
        *reinterpret_cast<Word *>(to) = __ldg(reinterpret_cast<const Word *>(from));
}

template <typename Item, typename Word>
__device__ __forceinline__ void fetch_runs(char *tile, const char *from, const Source &source,
                                           const Tiling &tiling, Box box) {
    constexpr int ITEM = sizeof(Item), WORD = sizeof(Word);
    bool by_rows = source.runs == Source::ROWS, whole = source.runs == Source::WHOLE;
    int runs = by_rows ? box.outer * box.rows : whole ? 1 : box.outer;
    int bytes = ITEM * box.columns * (by_rows ? 1 : box.rows) * (whole ? box.outer : 1);
    int across = 1 << source.across_bits, place = threadIdx.x & (across - 1);
    int64_t step = WORD > ITEM ? WORD : source.item_step;
#pragma unroll 1
    for (int run = threadIdx.x >> source.across_bits; run < runs;
         run += TILE_THREADS >> source.across_bits) {
        int outer = !by_rows ? run : box.outer > 1 ? run / box.rows : 0;
        int row = by_rows ? run - outer * box.rows : 0;
        char *to = tile + (outer * tiling.pitch + row * tiling.tile.columns) * ITEM;
        const char *start = from + outer * source.outer + row * source.row;
        const char *next = start + place * step;
#pragma unroll 4
        for (int byte = place * WORD; byte <= bytes - WORD;
             byte += across * WORD, next += across * step)
            copy_word<Word>(to + byte, next);
        if constexpr (WORD > ITEM)
#pragma unroll 1
            for (int byte = (bytes & -WORD) + place * ITEM; byte < bytes; byte += across * ITEM)
                copy_word<Item>(to + byte, start + byte);
    }
}

// Starts to copy the box at these indices.
template <typename Item>
__device__ __forceinline__ void fetch(Item *tile, const Source &source, const Tiling &tiling,
                                      int64_t outer, int64_t row, int64_t column, Box box) {
    char *to = reinterpret_cast<char *>(tile);
    const char *from =
        source.data + outer * source.outer + row * source.row + column * source.column;
    if (source.word == 16)
        fetch_runs<Item, uint4>(to, from, source, tiling, box);
    else if (sizeof(Item) < 4 && source.word == 4)
        fetch_runs<Item, std::conditional_t<(sizeof(Item) < 4), uint32_t, Item>>(to, from, source,
                                                                                 tiling, box);
    else
        fetch_runs<Item, Item>(to, from, source, tiling, box);
}

__device__ __forceinline__ void await_fetches() {
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
}
