// Sums by key. Shared memory has native atomics for 32 bits only, so a block's private table holds
// a few neighbouring limbs of each sum as 32-bit cells, and a thread passes on the carry that its
// own add caused. Whatever falls outside those limbs goes to the table.
#include "common/private_table.cuh"

namespace {

constexpr int BATCH = 4; // items in flight for each thread
constexpr int MOST_PRIVATE_LIMBS = 12;
constexpr int FINISH_THREADS = 128;

// Kernels are made for float32, float64 and 64-bit integers, and one for any dtype.
constexpr gp_dtype ANY = GP_OPAQUE;

template <gp_dtype KIND>
constexpr int REACH = KIND == GP_F32 || KIND == GP_I64 ? 2 : 3; // the cells that a term covers

template <gp_dtype KIND>
__device__ __forceinline__ gp_dtype dtype_of(const gp_group_sum_args &args) {
    return KIND == ANY ? args.dtype : KIND;
}

template <gp_dtype KIND>
__device__ __forceinline__ uint64_t load_value(const gp_group_sum_args &args, int64_t index) {
    return gp_load_bits(args.values, gp_dtype_size(dtype_of<KIND>(args)), index);
}

template <gp_dtype DTYPE>
__device__ __forceinline__ void load_keys(uint64_t (&keys)[BATCH], const void *all,
                                          const int64_t (&rows)[BATCH]) {
    if constexpr (!gp_is_float(DTYPE)) {
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            keys[i] = gp_integer_of(static_cast<const Word<DTYPE> *>(all)[rows[i]], DTYPE);
    }
}

// The first of the `limbs` limbs that hold most of a sample, one item from each thread.
template <gp_dtype KIND>
__device__ int choose_limbs(const gp_group_sum_args &args, int limbs) {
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
    int64_t index = (items / TABLE_THREADS | 1) * threadIdx.x % items;
    gp_group_term term = gp_group_term_of(load_value<KIND>(args, index), dtype_of<KIND>(args));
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

__device__ __forceinline__ unsigned long long *word_of(const gp_group_table &table, int row,
                                                       int output) {
    return reinterpret_cast<unsigned long long *>(gp_group_row(&table, row) + output);
}

// Returns what is left for the next limb.
__device__ __forceinline__ int64_t add_to_cell(unsigned *cell, int64_t value) {
    return (value + atomicAdd(cell, unsigned(value))) >> GP_LIMB_BITS;
}

// The private table's words are its limbs, and then the count. These functions are for everything
// but an item that lies within the private table.
struct Adder {
    const gp_group_sum_args &args;
    PrivateTable private_table;
    int first_limb;
    uint64_t status_words[GP_GROUP_STATUS_WORDS];

    __device__ __noinline__ void carry(int output, int slot, int limb, int64_t value) const {
        for (;
             value && slot >= 0 && unsigned(limb - first_limb) < unsigned(private_table.words - 1);
             limb++)
            value = add_to_cell(private_table.cell(slot, limb - first_limb), value);
        if (value)
            gp_group_add(&args.table, output, limb, value);
    }

    __device__ __noinline__ void refuse(uint64_t key) {
        gp_admits_key(&args.table, key, args.key_dtype, status_words);
    }

    __device__ __noinline__ void add_unusual(int output, int slot, gp_group_term term) {
        if (slot < 0)
            atomicAdd(word_of(args.table, GP_COUNTS_ROW, output), 1);
        if (term.special && term.special & ~*word_of(args.table, GP_SPECIALS_ROW, output))
            atomicOr(word_of(args.table, GP_SPECIALS_ROW, output), term.special);
        if (!gp_admits_term(&args.table, &term, status_words))
            return;
        carry(output, slot, term.limb, term.low);
        carry(output, slot, term.limb + 1, term.high);
    }
};

template <gp_dtype KIND>
__device__ __forceinline__ void add(Adder &adder, PrivateTable private_table, int first_limb,
                                    int output, gp_group_term term) {
    int slot = private_table.slot_of(output);
    int word = (term.low | term.high) == 0 ? 0 : term.limb - first_limb;
    if (slot >= 0)
        atomicAdd(private_table.cell(slot, private_table.words - 1), 1);
    if (slot < 0 || term.special || word < 0 || word + REACH<KIND> >= private_table.words)
        return adder.add_unusual(output, slot, term);
    unsigned *cell = private_table.cell(slot, word);
    int64_t rest = add_to_cell(cell, term.low) + term.high;
#pragma unroll
    for (int i = 1; i < REACH<KIND>; i++)
        rest = add_to_cell(cell + i * private_table.slots, rest);
    if (rest)
        adder.carry(output, slot, first_limb + word + REACH<KIND>, rest);
}

// Walks the (row, column) of items a grid apart, with no division in the loop.
struct Position {
    int64_t row;
    int column;

    __device__ Position(int64_t index, int width) : row(index / width), column(index % width) {}

    __device__ void advance(const Position &step, int width) {
        if (width == 1) {
            row += step.row;
            return;
        }
        column += step.column - width;
        row += step.row + (column >= 0);
        column += column >= 0 ? 0 : width;
    }
};

// PLAIN is one column, with a key for each row and no selection.
template <gp_dtype KIND, bool PLAIN>
__global__ void __launch_bounds__(TABLE_THREADS, 1)
    group_sum(const __grid_constant__ gp_group_sum_args args, PrivateTable private_table) {
    int first_limb = choose_limbs<KIND>(args, private_table.words - 1);
    gp_dtype dtype = dtype_of<KIND>(args);
    Adder adder = {args, private_table, first_limb, {}};
    private_table.clear();
    int width = PLAIN ? 1 : int(args.width), columns = PLAIN ? 1 : int(args.table.columns);
    Position at(thread_in_grid(), width), step(threads_in_grid(), width);
    while (__any_sync(ALL_LANES, at.row < args.rows)) {
        uint64_t keys[BATCH] = {}, values[BATCH];
        int64_t key_rows[BATCH];
        int own_columns[BATCH];
        unsigned selected[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++, at.advance(step, width)) {
            selected[i] = at.row < args.rows;
            int64_t row = selected[i] ? at.row : 0;
            own_columns[i] = PLAIN ? 0 : int(args.first_column) + at.column;
            key_rows[i] = PLAIN ? row : row * args.key_step;
            values[i] = load_value<KIND>(args, PLAIN ? row : row * width + at.column);
            if (!PLAIN && args.filter.mask.data && selected[i])
                selected[i] = gp_filter_mask(
                    &args.filter)[row * args.filter.mask.row + at.column * args.filter.mask.column];
        }
#define LOAD(dtype) load_keys<dtype>(keys, args.keys, key_rows)
        GP_DISPATCH_DTYPE(args.key_dtype, LOAD)
#undef LOAD
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            uint64_t key = keys[i];
            if (selected[i] &&
                (PLAIN || gp_filter_passes(&args.filter, values[i], gp_dtype_size(dtype)))) {
                if (key < uint64_t(args.table.groups))
                    add<KIND>(adder, private_table, first_limb, int(key) * columns + own_columns[i],
                              gp_group_term_of(values[i], dtype));
                else
                    adder.refuse(key);
            }
            __syncwarp();
        }
    }

    private_table.flush([&](int output, int word, int64_t sum) {
        if (word == private_table.words - 1)
            atomicAdd(word_of(args.table, GP_COUNTS_ROW, output), sum);
        else
            gp_group_add(&args.table, output, first_limb + word, sum);
    });
    for (int which = 0; which < GP_GROUP_STATUS_WORDS; which++)
        if (adder.status_words[which] &&
            adder.status_words[which] > uint64_t(args.table.words[which]))
            atomicMax(reinterpret_cast<unsigned long long *>(args.table.words) + which,
                      adder.status_words[which]);
}

template <gp_dtype KIND>
gp_status run(const gp_context *context, const gp_group_sum_args *args) {
    TableLaunch table_launch;
    GP_TRY(table_launch.plan(context, args->rows * args->width));
    // The private table's last limb must have another above it, and it takes more where room is
    // left.
    int most = int(gp_max(0, gp_min(MOST_PRIVATE_LIMBS, args->table.limbs - 1)));
    PrivateTable private_table =
        table_launch.private_table_for(gp_max(1, args->table.groups * args->table.columns),
                                       1 + int(gp_min(most, REACH<KIND> + 2)));
    private_table.words =
        int(gp_min(1 + most, table_launch.room / private_table.slots - !private_table.copies));
    bool plain =
        args->table.columns == 1 && args->key_step == 1 && gp_filter_keeps_all(&args->filter);
    return table_launch.run(context, "group_sum kernel",
                            plain ? group_sum<KIND, true> : group_sum<KIND, false>, *args,
                            private_table);
}

__global__ void __launch_bounds__(FINISH_THREADS)
    finish(const __grid_constant__ gp_group_sum_finish_args args) {
    int64_t i = thread_in_grid();
    if (i < args.count)
        gp_store_bits(static_cast<char *>(args.out) + i * gp_dtype_size(args.result_dtype),
                      args.result_dtype,
                      gp_group_sum_result(&args.table, args.first + i, args.result_dtype));
}

} // namespace

gp_status gp_cuda_group_sum(const gp_context *context, const gp_group_sum_args *args) {
    if (args->dtype == GP_I64 || args->dtype == GP_U64)
        return run<GP_I64>(context, args);
    if (args->dtype == GP_F64)
        return run<GP_F64>(context, args);
    return args->dtype == GP_F32 ? run<GP_F32>(context, args) : run<ANY>(context, args);
}

gp_status gp_cuda_group_sum_finish(const gp_context *context,
                                   const gp_group_sum_finish_args *args) {
    return launch_kernel(context, "group_sum's rounding kernel", finish,
                         gp_ceil_div(args->count, FINISH_THREADS), FINISH_THREADS, *args);
}
