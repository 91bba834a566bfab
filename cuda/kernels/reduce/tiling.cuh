// How a reduction is cut into tiles that fit shared memory, and how a block fetches one.
//
// A tile is copied in long runs and then read in whatever order the reduction needs, so one kernel
// serves every shape. It lies as (outer, rows, columns). Each of its outputs is shared among
// `row_threads` threads, which take its rows in turn.
#pragma once

#include "kernels/reduce/boxes.cuh"
#include "kernels/reduce/outputs.cuh"

constexpr int TILE_THREAD_BITS = 8, TILE_THREADS = 1 << TILE_THREAD_BITS;
constexpr int TILE_BYTES = PAIRED_SHARED_BYTES; // half of it is a fifth slower

// While some blocks add up their tiles, the others' are on the way. Moments and boxes need more
// registers.
constexpr int tile_blocks_per_sm(gp_accumulator kind, bool by_boxes) {
    return gp_has_moments(kind) || by_boxes ? 4 : 5;
}

static_assert(TILE_THREADS == BOX_THREADS);

// An operand. Its steps are in bytes.
struct Source {
    const char *data;
    int64_t outer, row, column;
    enum {
        SCATTERED,
        ROWS,
        SLABS,
        WHOLE
    } runs; // the parts of a tile whose items are evenly spaced
    int64_t item_step, run_step;
    int run_pitch;    // in shared memory
    int word;         // the bytes that a thread can copy at once
    int across_bits;  // 2^this threads share a run
    bool runs_inside; // a thread has more runs than it has words of each
    // Runs that are not aligned can be copied as the whole vectors that they touch, to places that
    // are as far out of line. This is the most that one touches, or else 0.
    SmallDivisor vectors;
    const char *last_vector; // 16 bytes before the array's end
};

struct Box {
    int outer, rows, columns;
};

// Up to two ranges are tested in registers. Any other selection is a mask beside the tile.
enum Selects { EVERYTHING, BY_RANGES, BY_MASK };

struct Tiling {
    Box tile;
    int pitch, row_pitch; // items from one outer index, and row, to the next in shared memory
    SmallDivisor row_threads, columns;
    bool is_short; // a thread does whole outputs, perhaps several, from a single tile
    unsigned column_tiles, groups; // a group is the tiles that have the same outputs
    int64_t row_tiles;
    int64_t slices, slice_tiles; // a block does one slice of a group's rows
    Selects selects;
    Source x, mask;
    bool by_boxes; // which then stand in for the sources
    Boxes boxes;
    TileOffsets offsets;
};

Tiling plan_tiles(const gp_context *context, const gp_reduce_args *args);
gp_status reduce_float_tiles(const gp_context *context, const gp_reduce_args *args,
                             const Tiling &tiling);
gp_status reduce_integer_tiles(const gp_context *context, const gp_reduce_args *args,
                               const Tiling &tiling);

template <typename Word>
__device__ __forceinline__ void copy_word(char *to, const char *from) {
    if constexpr (sizeof(Word) >= 4)
        __pipeline_memcpy_async(to, from, sizeof(Word));
    else
        *reinterpret_cast<Word *>(to) = __ldg(reinterpret_cast<const Word *>(from));
}

struct Walk {
    int count, to_step;
    int64_t from_step;
};

// An asynchronous copy that follows a branch costs three idle instructions, so they go in fours.
template <typename Word>
__device__ __forceinline__ void copy_words(char *to, const char *from, Walk walk) {
    if constexpr (sizeof(Word) < 4) { // these wait in registers, so more must be on their way
        constexpr int BATCH = 8;
#pragma unroll 1
        for (; walk.count >= BATCH; walk.count -= BATCH) {
            Word words[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++, from += walk.from_step)
                words[i] = __ldg(reinterpret_cast<const Word *>(from));
#pragma unroll
            for (int i = 0; i < BATCH; i++, to += walk.to_step)
                *reinterpret_cast<Word *>(to) = words[i];
        }
    }
#pragma unroll 1
    for (; walk.count >= 4; walk.count -= 4)
#pragma unroll
        for (int i = 0; i < 4; i++, to += walk.to_step, from += walk.from_step)
            copy_word<Word>(to, from);
#pragma unroll 1
    for (; walk.count > 0; walk.count--, to += walk.to_step, from += walk.from_step)
        copy_word<Word>(to, from);
}

// Copies the `words` that begin each run.
template <typename Word>
__device__ __forceinline__ void copy_runs(char *to, const char *from, const Source &source,
                                          int runs, int words, int64_t word_step) {
    int across_bits = source.across_bits, down_bits = TILE_THREAD_BITS - across_bits;
    int word = threadIdx.x & ((1 << across_bits) - 1), run = threadIdx.x >> across_bits;
    Walk along = {((words - word - 1) >> across_bits) + 1, int(sizeof(Word)) << across_bits,
                  word_step * (1 << across_bits)};
    Walk down = {((runs - run - 1) >> down_bits) + 1, source.run_pitch << down_bits,
                 source.run_step * (1 << down_bits)};
    Walk outer = source.runs_inside ? along : down, inner = source.runs_inside ? down : along;
    to += run * source.run_pitch + word * sizeof(Word);
    from += run * source.run_step + word * word_step;
#pragma unroll 1
    for (; outer.count > 0; outer.count--, to += outer.to_step, from += outer.from_step)
        copy_words<Word>(to, from, inner);
}

// Returns how far past `to` the first run begins.
__device__ __forceinline__ int copy_vectors(char *to, const char *from, const Source &source,
                                            int runs, int bytes) {
    int shift = uintptr_t(from) % 16;
#pragma unroll 4
    for (int i = threadIdx.x; i < runs * source.vectors.value; i += TILE_THREADS) {
        int run = source.vectors.divide(i), start = run * source.run_pitch + shift;
        int offset = 16 * (i - run * source.vectors.value) - (start & 15);
        const char *vector = from + run * source.run_step + offset;
        if (offset < bytes && vector <= source.last_vector)
            copy_word<uint4>(to + start + offset, vector);
        else // the array may end within it
#pragma unroll 1
            for (int j = max(offset, 0); j < bytes && j < offset + 16; j++)
                to[start + j] = vector[j - offset];
    }
    return shift;
}

// Starts to copy the box at these indices. Returns how many items past `tile` it will begin.
template <typename Item>
__device__ __forceinline__ int fetch(Item *tile, const Source &source, const Tiling &tiling,
                                     int64_t outer, int64_t row, int64_t column, Box box) {
    char *to = reinterpret_cast<char *>(tile);
    const char *from =
        source.data + outer * source.outer + row * source.row + column * source.column;
    bool by_rows = source.runs == Source::ROWS, whole = source.runs == Source::WHOLE;
    int runs = by_rows ? box.rows : whole ? 1 : box.outer;
    int items = box.columns * (by_rows ? 1 : box.rows) * (whole ? box.outer : 1), done = 0;
    if (source.vectors.value)
        return copy_vectors(to, from, source, runs, items * sizeof(Item)) / sizeof(Item);
    auto copy_as = [&](auto word) {
        constexpr int WORD = sizeof word, PACK = WORD / sizeof(Item);
        copy_runs<decltype(word)>(to, from, source, runs, items / PACK, WORD);
        done = items & -PACK;
    };
    if (source.word == 16)
        copy_as(uint4());
    if constexpr (sizeof(Item) < 4)
        if (source.word == 4)
            copy_as(uint32_t());
    if (done < items)
        copy_runs<Item>(to + done * sizeof(Item), from + done * sizeof(Item), source, runs,
                        items - done, source.item_step);
    return 0;
}
