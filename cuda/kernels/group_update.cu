// Rows into records, by way of a private table. Shared memory has native atomics for 32 bits only,
// so there a sum is cut into signed cells of that size, and a thread passes on the carry that its
// own add caused. An output that has no slot goes straight to its record.
#include "common/private_table.cuh"

namespace {

// Items in flight for each thread. Where most go to their records, fewer keep each record in the L2
// cache from its first field to its last.
constexpr int PRIVATE_BATCH = 8, SHARED_BATCH = 2;
constexpr int CELL_BITS = 32, ROW_THREADS = 256;
constexpr gp_dtype SIGNED = GP_I64; // stands for any integers that int64 holds

using Args = gp_group_update_args;
using Key = unsigned long long;

// The last word of a sum takes only carries, which are fewer than a block's items.
__host__ __device__ int cells_of(const gp_field &field) {
    return field.kind == GP_TALLY ? 1 : gp_is_sum(field.kind) ? 2 * field.window.words - 1 : 2;
}

// An output is a column of a group.
__device__ __forceinline__ int64_t *cell_of(const Args &args, const gp_field &field,
                                            unsigned output) {
    unsigned columns = field.columns, code = columns == 1 ? output : output / columns;
    return gp_cell(args.records, &field, code, output - code * columns);
}

// Returns what is left for the next cell.
__device__ __forceinline__ int64_t add_to_cell(unsigned *cell, int64_t value) {
    unsigned before = atomicAdd(cell, unsigned(value)) ^ 1u << 31;
    return (value + before) >> CELL_BITS;
}

// `cells` is the first of a sum, which has a step of `slots`. The first few adds are unconditional.
template <int CERTAIN>
__device__ __forceinline__ void add_to_cells(unsigned *cells, int slots, int position,
                                             int64_t value) {
    unsigned *cell = cells + unsigned(position) / CELL_BITS * slots;
    int shift = position & (CELL_BITS - 1);
    int64_t rest = add_to_cell(cell, unsigned(value) << shift) + (value >> (CELL_BITS - shift));
#pragma unroll
    for (int i = 1; i < CERTAIN; i++)
        rest = add_to_cell(cell += slots, rest);
    while (rest)
        rest = add_to_cell(cell += slots, rest);
}

// Any term. `cells` is null if the output has no slot. Returns whether the window lacks words.
template <bool SQUARED>
__device__ __noinline__ bool add_term(const Args &args, const gp_field_update &update,
                                      unsigned *cells, int slots, unsigned output, uint64_t bits) {
    gp_dtype dtype = update.field.dtype;
    gp_fixed_term term = gp_fixed_term_of(bits, dtype, SQUARED);
    int64_t *words = cell_of(args, update.field, output);
    bool lacks_words = false;
    if (term.special & ~(term.special ? *words : 0))
        atomicOr(reinterpret_cast<Key *>(words), Key(term.special));
    if (!gp_admits_term(&update, &term, dtype, SQUARED, &lacks_words))
        return lacks_words;
#pragma unroll
    for (int i = 0; i < 2 + SQUARED; i++) {
        int position = term.position - 64 * update.field.window.first + i * GP_PIECE_BITS;
        if (term.pieces[i] && cells)
            add_to_cells<1>(cells, slots, position, term.pieces[i]);
        else if (term.pieces[i])
            gp_fixed_add(words, position, term.pieces[i]);
    }
    return false;
}

// A block's items, a tile at a time. Each thread has BATCH of a tile.
template <int BATCH, bool WIDE>
struct Tiles {
    static constexpr int ITEMS = BATCH * TABLE_THREADS;

    const Args &args;
    PrivateTable table;
    int64_t first, end;
    int outputs[BATCH], slots[BATCH]; // an output is negative for an item that is left out
    bool lacks_words = false, has_bad_key = false;

    __device__ __forceinline__ unsigned place(int i) const {
        return min(i * TABLE_THREADS + threadIdx.x, unsigned(gp_min(end - first, ITEMS)) - 1);
    }

    template <typename Item, typename Place>
    __device__ __forceinline__ void load_as(uint64_t (&bits)[BATCH], const void *all, int64_t from,
                                            Place place_of) const {
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            bits[i] = (static_cast<const Item *>(all) + from)[place_of(i)];
    }

    template <typename Place>
    __device__ __forceinline__ void load(uint64_t (&bits)[BATCH], const void *all, int size,
                                         int64_t from, Place place_of) const {
        if (size == 8)
            load_as<uint64_t>(bits, all, from, place_of);
        else if (size == 4)
            load_as<uint32_t>(bits, all, from, place_of);
        else if (size == 2)
            load_as<uint16_t>(bits, all, from, place_of);
        else
            load_as<uint8_t>(bits, all, from, place_of);
    }

    // Columns are read one after another, so the next tile's are asked for now.
    __device__ __forceinline__ void load(uint64_t (&bits)[BATCH], const void *all, int size) const {
        load(bits, all, size, first, [&](int i) { return place(i); });
        constexpr int LINE = 128;
        int64_t ahead = (first + ITEMS) * size + threadIdx.x * LINE;
        if (threadIdx.x * LINE < ITEMS * size && ahead < end * size)
            asm volatile("prefetch.global.L2 [%0];" ::"l"(static_cast<const char *>(all) + ahead));
    }

    __device__ __forceinline__ void find_outputs() {
        unsigned width = args.width, rows[BATCH], columns[BATCH];
        int64_t first_row = WIDE ? first / args.width : first;
        uint64_t codes[BATCH] = {}, flags[BATCH];
#pragma unroll
        for (int i = 0; WIDE && i < BATCH; i++) {
            unsigned along = unsigned(first - first_row * args.width) + place(i);
            rows[i] = along / width;
            columns[i] = unsigned(args.first_column) + along % width;
        }
        auto of_rows = [&](uint64_t (&bits)[BATCH], const void *all, int size) {
            WIDE ? load(bits, all, size, first_row, [&](int i) { return rows[i]; })
                 : load(bits, all, size);
        };
        if (args.codes)
            of_rows(codes, args.codes, gp_dtype_size(args.code_dtype));
        if (args.mask)
            WIDE &&args.masks_items ? load(flags, args.mask, 1) : of_rows(flags, args.mask, 1);
        unsigned own = gp_min(end - first, ITEMS);
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            uint64_t code = gp_integer_of(codes[i], args.code_dtype);
            bool is_selected = i * TABLE_THREADS + threadIdx.x < own && (!args.mask || flags[i]);
            bool is_inside = code < uint64_t(args.groups);
            if (is_selected && !is_inside)
                has_bad_key |= gp_refuses_code(&args, code);
            outputs[i] = !(is_selected && is_inside) ? -1
                         : WIDE ? int(code) * int(args.fields[0].field.columns) + int(columns[i])
                                : int(code);
            slots[i] = table.copies || outputs[i] >= 0 ? table.slot_of(outputs[i]) : -1;
        }
    }

    template <gp_dtype DTYPE>
    __device__ __forceinline__ void add_totals(const gp_field_update &update, int word,
                                               unsigned taken) {
        constexpr int CELLS = DTYPE == GP_F64 ? 3 : DTYPE == GP_F32 ? 2 : 1;
        gp_positions inside = gp_positions_in(update.field.window.words, DTYPE, false);
        uint64_t bits[BATCH];
        load(bits, update.values, gp_dtype_size(DTYPE == SIGNED ? update.field.dtype : DTYPE));
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            gp_fixed_term term = gp_fixed_term_of(
                DTYPE == SIGNED ? gp_integer_of(bits[i], update.field.dtype) : bits[i], DTYPE,
                false);
            int position = DTYPE == SIGNED ? 0 : term.position - 64 * update.field.window.first;
            bool is_usual = DTYPE == SIGNED || (!term.special && gp_is_among(inside, position) &&
                                                !gp_is_among(update.added, position));
            unsigned *cells = table.cell(slots[i], word);
            if (taken >> i & 1) {
                if (is_usual && slots[i] >= 0)
                    add_to_cells<CELLS>(cells, table.slots, position, term.pieces[0]);
                else if (term.pieces[0] || term.special)
                    lacks_words |= add_term<false>(args, update, slots[i] >= 0 ? cells : nullptr,
                                                   table.slots, outputs[i], bits[i]);
            }
            __syncwarp();
        }
    }

    // The field's cells begin at `word` of the private table.
    __device__ __forceinline__ void add_field(const gp_field_update &update, int word) {
        const gp_field &field = update.field;
        uint64_t bits[BATCH];
        unsigned taken = 0;
        if (update.valid)
            load(bits, update.valid, 1);
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            taken |= unsigned(outputs[i] >= 0 && (!update.valid || bits[i])) << i;
        if (field.kind == GP_TALLY) {
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                if (taken >> i & 1 && slots[i] >= 0)
                    atomicAdd(table.cell(slots[i], word), 1);
                else if (taken >> i & 1)
                    atomicAdd(reinterpret_cast<Key *>(cell_of(args, field, outputs[i])), 1);
            }
            return;
        }
        if (field.kind == GP_TOTAL && field.dtype != GP_F16 && field.dtype != GP_U64)
            return field.dtype == GP_F64   ? add_totals<GP_F64>(update, word, taken)
                   : field.dtype == GP_F32 ? add_totals<GP_F32>(update, word, taken)
                                           : add_totals<SIGNED>(update, word, taken);
        load(bits, update.values, gp_dtype_size(field.dtype));
        if (gp_is_sum(field.kind)) {
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                unsigned *cells = slots[i] >= 0 ? table.cell(slots[i], word) : nullptr;
                if (taken >> i & 1)
                    lacks_words |=
                        field.kind == GP_SQUARES
                            ? add_term<true>(args, update, cells, table.slots, outputs[i], bits[i])
                            : add_term<false>(args, update, cells, table.slots, outputs[i],
                                              bits[i]);
                __syncwarp();
            }
            return;
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            Key key = gp_extreme_key(bits[i], &field, field.dtype);
            Key *own = reinterpret_cast<Key *>(table.cell(0, word)) + slots[i];
            if (taken >> i & 1 && slots[i] < 0)
                atomicMax(reinterpret_cast<Key *>(cell_of(args, field, outputs[i])), key);
            else if (taken >> i & 1)
                atomicMax(own, key);
        }
    }

    __device__ __forceinline__ void add_all() {
        for (; first < end; first += ITEMS) {
            find_outputs();
            for (int i = 0, word = 0; i < args.field_count;
                 word += cells_of(args.fields[i++].field))
                add_field(args.fields[i], word);
        }
        if (__syncthreads_or(lacks_words) && threadIdx.x == 0)
            args.report->lacks_words = true;
        if (__syncthreads_or(has_bad_key) && threadIdx.x == 0)
            args.report->has_bad_key = true;
    }
};

__device__ void flush(const Args &args, PrivateTable table, const gp_field &field, int word) {
    if (field.kind == GP_TALLY || gp_is_sum(field.kind))
        return table.flush(word, cells_of(field), [&](unsigned output, int cell, int64_t sum) {
            gp_fixed_add(cell_of(args, field, output), cell * CELL_BITS, sum);
        });
    const Key *keys = reinterpret_cast<const Key *>(table.cell(0, word));
    for (int i = threadIdx.x, run = table.run(); i < table.slots / run; i += TABLE_THREADS) {
        Key key = 0;
        for (int copy = 0; copy < run; copy++)
            key = max(key, keys[i * run + ((copy + threadIdx.x) & (run - 1))]);
        if (key)
            atomicMax(reinterpret_cast<Key *>(cell_of(args, field, table.output_of(i))), key);
    }
}

// For all the threads of a block. The report is across the link, so only one of them reads it.
__device__ __forceinline__ bool lacks_codes(const Args &args) {
    return __syncthreads_or(args.are_numbered && threadIdx.x == 0 && args.report->is_full);
}

// `most` is a table that has the most room. Only the device knows how many groups are in use.
template <bool WIDE>
__global__ void __launch_bounds__(TABLE_THREADS, 1)
    update_groups(const __grid_constant__ Args args, PrivateTable most) {
    __shared__ int64_t groups;
    if (threadIdx.x == 0)
        groups = args.are_numbered ? gp_min(__ldcv(args.status + GP_GROUP_COUNT), args.groups)
                                   : args.groups;
    if (lacks_codes(args))
        return;
    PrivateTable table = PrivateTable::within(
        most.size(), gp_max(groups * args.fields[0].field.columns, 1), most.words);
    table.clear();
    int64_t items = args.rows * args.width;
    int64_t share = gp_round_up(gp_ceil_div(items, gridDim.x), TABLE_THREADS);
    int64_t first = blockIdx.x * share, end = gp_min(first + share, items);
    if (table.copies)
        Tiles<PRIVATE_BATCH, WIDE>{args, table, first, end}.add_all();
    else
        Tiles<SHARED_BATCH, WIDE>{args, table, first, end}.add_all();
    for (int i = 0, word = 0; i < args.field_count; word += cells_of(args.fields[i++].field))
        flush(args, table, args.fields[i].field, word);
}

// A key and a mark change together, under the lock in the mark. The key is written first.
__device__ void offer_row(Key *cell, Key key, Key mark) {
    for (bool is_settled = false; !is_settled;) {
        Key best = __ldcv(cell + GP_WINNING_KEY);
        __threadfence();
        Key held = __ldcv(cell + GP_WINNING_MARK);
        if (held & 1) {
            is_settled = best > key;
        } else if (!gp_wins(key, mark, best, held)) {
            is_settled = true;
        } else if (atomicCAS(cell + GP_WINNING_MARK, held, held | 1) == held) {
            __threadfence();
            if (gp_wins(key, mark, __ldcv(cell + GP_WINNING_KEY), held)) {
                atomicExch(cell + GP_WINNING_KEY, key);
                held = mark;
            }
            __threadfence();
            atomicExch(cell + GP_WINNING_MARK, held);
            is_settled = true;
        }
    }
}

// After the greatest keys are in, so that few rows contend for the locks.
__global__ void __launch_bounds__(ROW_THREADS)
    find_first_rows(const __grid_constant__ Args args, int number) {
    if (lacks_codes(args))
        return;
    const gp_field_update &update = args.fields[number];
    const gp_field &field = update.field;
    int64_t items = args.rows * args.width;
    for (int64_t i = thread_in_grid(); __any_sync(ALL_LANES, i < items); i += threads_in_grid()) {
        int64_t item = gp_min(i, items - 1), row = args.width == 1 ? item : item / args.width;
        uint64_t code =
            args.codes ? gp_load_bits(args.codes, gp_dtype_size(args.code_dtype), row) : 0;
        code = gp_integer_of(code, args.code_dtype);
        Key key = gp_extreme_key(gp_load_bits(update.values, gp_dtype_size(field.dtype), item),
                                 &field, field.dtype);
        bool is_taken = i < items && code < uint64_t(args.groups) &&
                        (!args.mask || args.mask[args.masks_items ? item : row]) &&
                        (!update.valid || update.valid[item]);
        int64_t column = args.first_column + item - row * args.width;
        Key *cell =
            reinterpret_cast<Key *>(gp_cell(args.records, &field, is_taken ? code : 0, column));
        bool contends = is_taken && *cell == key;
        unsigned rivals = __ballot_sync(ALL_LANES, contends);
        if (contends &&
            __ffs(__match_any_sync(rivals, uintptr_t(cell)) & __match_any_sync(rivals, key)) - 1 ==
                threadIdx.x % WARP)
            offer_row(cell, key, gp_row_mark(args.first_row + row));
    }
}

} // namespace

gp_status gp_cuda_group_update(const gp_context *context, const gp_group_update_args *args) {
    int64_t items = args->rows * args->width, columns = args->fields[0].field.columns;
    TableLaunch table_launch;
    GP_TRY(table_launch.plan(context, items));
    int words = 0;
    for (int i = 0; i < args->field_count; i++)
        words += cells_of(args->fields[i].field);
    int room = int(gp_min(table_launch.room, gp_max(args->groups, 1) * columns * words * WARP));
    GP_TRY(table_launch.run(context, "kernel that updates groups",
                            columns > 1 ? update_groups<true> : update_groups<false>, *args,
                            PrivateTable{words, room / words, 1}));
    for (int i = 0; i < args->field_count; i++)
        if (args->fields[i].field.kind == GP_FIRST_GREATEST)
            GP_TRY(
                launch_kernel(context, "kernel that finds first rows", find_first_rows,
                              gp_min(gp_ceil_div(items, ROW_THREADS), 8 * context->multiprocessors),
                              ROW_THREADS, *args, i));
    return GP_OK;
}
