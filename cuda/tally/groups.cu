// Sums by key. Shared memory has native atomics for 32 bits only, so a block's cache holds a few
// neighbouring limbs of each sum as 32-bit cells, and a thread passes on the carry that its own add
// caused. Whatever falls outside those limbs goes to the table.
#include "tally/cache.cuh"

#ifndef T_BATCH
#define T_BATCH 4
#endif
namespace {

constexpr int BATCH = T_BATCH; // items in flight for each thread
constexpr int MOST_CACHED_LIMBS = 12;
constexpr int FINISH_THREADS = 128;

// Kernels are made for these three; the first also serves float16, and the last all integers.
template <gp_dtype KIND>
constexpr int REACH = KIND == GP_F64 ? 3 : 2; // the cells that a term covers

template <gp_dtype KIND>
__device__ __forceinline__ gp_group_term term_of(uint64_t bits, gp_dtype dtype) {
    if constexpr (KIND == GP_I64)
        return gp_group_term_of(gp_integer_of(bits, dtype), GP_I64);
    else if (KIND == GP_F32 && dtype == GP_F16)
        return gp_group_term_of(bits, GP_F16);
    else
        return gp_group_term_of(bits, KIND);
}

template <gp_dtype KIND>
__device__ __forceinline__ uint64_t load_value(const gp_group_args &args, int64_t index) {
    if (KIND == GP_F64 || (KIND == GP_F32 && args.dtype == GP_F32))
        return static_cast<const Word<KIND> *>(args.values)[index];
    return gp_load_bits(args.values, gp_dtype_size(args.dtype), index);
}

// The first of the `limbs` limbs that hold most of a sample, one item from each thread.
template <gp_dtype KIND>
__device__ int choose_limbs(const gp_group_args &args, int limbs) {
    __shared__ int seen[GP_LIMBS], best;
    int first = args.table.first_limb, choices = args.table.limbs - limbs;
    if (choices <= 1)
        return first;
    if (threadIdx.x < GP_LIMBS)
        seen[threadIdx.x] =
            threadIdx.x == -GP_LOWEST_EXPONENT / GP_LIMB_BITS - 1; // if all are zero
    if (threadIdx.x == 0)
        best = 0;
    __syncthreads();
    int64_t items = args.rows * args.width;
    int64_t index = (items / TALLY_THREADS | 1) * threadIdx.x % items;
    gp_group_term term = term_of<KIND>(load_value<KIND>(args, index), args.dtype);
    if (term.low | term.high)
        atomicAdd(&seen[term.limb], 1);
    __syncthreads();
    if (int(threadIdx.x) < choices) {
        int score = 0, last = limbs - REACH<KIND>;
        for (int i = 0; i <= last; i++) // the middle counts a little more
            score += seen[first + threadIdx.x + i] * (16 + min(i, last - i));
        atomicMax(&best, score << 8 | threadIdx.x);
    }
    __syncthreads();
    return first + (best & 0xff);
}

__device__ __noinline__ void add_to_table(const gp_group_table *table, int output, int limb,
                                          int64_t value) {
    gp_group_add(table, output, limb, value);
}

struct Adder {
    const gp_group_table &table;
    Cache cache;
    int first_limb; // of the cache, whose last word is the count

    // Returns what is left for the next limb.
    __device__ __forceinline__ int64_t add(int output, int slot, int limb, int64_t value) const {
        unsigned word = limb - first_limb;
        if (word < unsigned(cache.words - 1) && slot >= 0)
            return (value + atomicAdd(cache.cell(slot, word), unsigned(value))) >> GP_LIMB_BITS;
        if (value)
            add_to_table(&table, output, limb, value);
        return 0;
    }

    __device__ __forceinline__ void add(int output, gp_group_term term, uint64_t *notes) const {
        int slot = cache.slot_of(output);
        if (slot >= 0)
            atomicAdd(cache.cell(slot, cache.words - 1), 1);
        else
            atomicAdd(word(GP_COUNTS_ROW, output), 1);
        if (term.special && term.special & ~*word(GP_SPECIALS_ROW, output))
            atomicOr(word(GP_SPECIALS_ROW, output), term.special);
        if (!gp_admits_term(&table, &term, notes))
            return;
        int64_t rest = add(output, slot, term.limb, term.low) + term.high;
        for (int limb = term.limb + 1; rest; limb++)
            rest = add(output, slot, limb, rest);
    }

    __device__ unsigned long long *word(int row, int output) const {
        return reinterpret_cast<unsigned long long *>(gp_group_row(&table, row) + output);
    }
};

// Walks the (row, column) of items a grid apart, with no division in the loop.
struct Position {
    int64_t row;
    int column;

    __device__ Position(int64_t index, int width) : row(index / width), column(index % width) {}

    __device__ void advance(const Position &step, int width) {
        column += step.column - width;
        row += step.row + (column >= 0);
        column += column >= 0 ? 0 : width;
    }
};

// PLAIN is one column, with a key for each row and no selection.
template <gp_dtype KIND, bool PLAIN>
__global__ void __launch_bounds__(TALLY_THREADS, 1)
    group(const __grid_constant__ gp_group_args args, Cache cache) {
    Adder adder = {args.table, cache, choose_limbs<KIND>(args, cache.words - 1)};
    cache.clear();
    uint64_t notes[GP_GROUP_NOTES] = {};
    int width = PLAIN ? 1 : int(args.width), columns = PLAIN ? 1 : int(args.table.columns);
    Position at(thread_in_grid(), width), step(threads_in_grid(), width);
    while (at.row < args.rows) {
        uint64_t keys[BATCH], values[BATCH];
        int own_columns[BATCH];
        uint8_t selected[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++, at.advance(step, width)) {
            selected[i] = at.row < args.rows;
            int64_t row = selected[i] ? at.row : 0;
            own_columns[i] = PLAIN ? 0 : int(args.first_column) + at.column;
            keys[i] = gp_load_bits(args.keys, gp_dtype_size(args.key_dtype),
                                   PLAIN || args.key_step ? row : 0);
            values[i] = load_value<KIND>(args, PLAIN ? row : row * width + at.column);
            if (!PLAIN && args.mask && selected[i])
                selected[i] = args.mask[row * args.mask_row + at.column * args.mask_column];
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            uint64_t key = gp_integer_of(keys[i], args.key_dtype);
            if (selected[i] &&
                (PLAIN || !args.has_predicate ||
                 gp_passes(&args.predicate, values[i], gp_dtype_size(args.dtype))) &&
                gp_admits_key(&args.table, key, args.key_dtype, notes))
                adder.add(int(key) * columns + own_columns[i], term_of<KIND>(values[i], args.dtype),
                          notes);
        }
    }

    cache.flush([&](int output, int word, int64_t sum) {
        if (word == cache.words - 1)
            atomicAdd(adder.word(GP_COUNTS_ROW, output), sum);
        else
            add_to_table(&args.table, output, adder.first_limb + word, sum);
    });
#pragma unroll
    for (int note = 0; note < GP_GROUP_NOTES; note++)
        if (notes[note] && notes[note] > uint64_t(args.table.words[note]))
            atomicMax(reinterpret_cast<unsigned long long *>(args.table.words) + note, notes[note]);
}

template <gp_dtype KIND>
gp_status run(const gp_launch *launch, const gp_group_args *args) {
    Tallying tallying;
    GP_TRY(tallying.plan(launch, args->rows * args->width));
    // The cache's last limb must have another above it, and it takes more where room is left.
    int most = int(gp_max(0, gp_min(MOST_CACHED_LIMBS, args->table.limbs - 1)));
    Cache cache = tallying.cache_for(gp_max(1, args->table.groups * args->table.columns),
                                     1 + int(gp_min(most, REACH<KIND> + 2)));
    cache.words = int(gp_min(1 + most, tallying.room / cache.slots - !cache.copies));
    bool plain = args->table.columns == 1 && args->key_step && !args->mask && !args->has_predicate;
    return tallying.run(launch, "group_sum kernel", plain ? group<KIND, true> : group<KIND, false>,
                        *args, cache);
}

__global__ void __launch_bounds__(FINISH_THREADS)
    finish(const __grid_constant__ gp_finish_groups_args args) {
    int64_t i = thread_in_grid();
    if (i < args.count)
        gp_store_bits(static_cast<char *>(args.out) + i * gp_dtype_size(args.result_dtype),
                      args.result_dtype,
                      gp_group_sum(&args.table, args.first + i, args.result_dtype));
}

} // namespace

gp_status gp_cuda_group(const gp_launch *launch, const gp_group_args *args) {
    if (!gp_is_float(args->dtype))
        return run<GP_I64>(launch, args);
    return args->dtype == GP_F64 ? run<GP_F64>(launch, args) : run<GP_F32>(launch, args);
}

gp_status gp_cuda_finish_groups(const gp_launch *launch, const gp_finish_groups_args *args) {
    return start(launch, "group_sum's rounding kernel", finish,
                 gp_ceil_div(args->count, FINISH_THREADS), FINISH_THREADS, *args);
}
