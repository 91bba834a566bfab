// Rows into records, by way of a private table. Shared memory has native atomics for 32 bits only,
// so there a sum is cut into signed cells of that size, and a thread passes on the carry that its
// own add caused.
//
// A block takes a tile of items in two stages. The first goes field by field, with few branches,
// and adds the usual items. The second goes item by item through whatever is left.
#include "common/private_table.cuh"
#include "update.cuh"

namespace {

// Items in flight for each thread. Where the groups are known to be too many for shared memory, the
// first stage takes those with no slot too; unless their records outgrow the L2 cache as well. The
// second stage then does better, since it fetches a record once for all its fields.
constexpr int PRIVATE_BATCH = 8, DIRECT_BATCH = 4;
constexpr int CELL_BITS = 32, TILES_PER_REVIEW = 4;

// The position in a sum's window at which its cells begin.
__host__ __device__ int first_bit(const gp_field &field) {
    bool squared = field.kind == GP_SQUARES;
    return gp_is_sum(field.kind) ? gp_lowest_position(field.dtype, squared) & -CELL_BITS : 0;
}

// The last word of a sum takes only carries, which are fewer than a block's items.
__host__ __device__ int cells_of(const gp_field &field) {
    return gp_is_sum(field.kind)    ? 2 * field.window.words - 1 - first_bit(field) / CELL_BITS
           : field.kind == GP_TALLY ? 1
                                    : 2;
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
    unsigned low = value, high = value >> 32, sign = value >> 63;
    int64_t rest = add_to_cell(cell, __funnelshift_l(0, low, position)) +
                   (uint64_t(__funnelshift_l(high, sign, position)) << 32 |
                    __funnelshift_l(low, high, position));
#pragma unroll
    for (int i = 1; i < CERTAIN; i++)
        rest = add_to_cell(cell += slots, rest);
#pragma unroll 1
    while (CERTAIN == 1 ? rest != 0 : int(rest) != 0)
        rest = add_to_cell(cell += slots, rest);
}

__device__ __forceinline__ bool has_first_stage(const gp_field &field) {
    return field.kind != GP_SQUARES &&
           (field.kind != GP_TOTAL || (field.dtype != GP_F16 && field.dtype != GP_U64));
}

// Whether the first stage has taken an item that it was given.
__device__ __forceinline__ bool is_usual(const gp_field_update &update, uint64_t bits) {
    const gp_field &field = update.field;
    if (field.kind != GP_TOTAL || !gp_is_float(field.dtype) || !has_first_stage(field))
        return has_first_stage(field);
    gp_usual_floats usual = gp_usual_floats_of(field.window, field.dtype);
    return gp_is_among(usual.positions, field.dtype == GP_F64 ? position_of<GP_F64>(bits, usual)
                                                              : position_of<GP_F32>(bits, usual));
}

// `cells` is null if the output has no slot.
__device__ __forceinline__ void add_term(const gp_field_update &update, int64_t *words,
                                         unsigned *cells, int slots, uint64_t bits,
                                         bool &lacks_words) {
    gp_fixed_term term;
    if (!admits(update, words, bits, term, lacks_words))
        return;
#pragma unroll 1
    for (int position = term.position - 64 * update.field.window.first; !gp_is_zero_term(&term);
         position += GP_PIECE_BITS) {
        if (cells)
            add_to_cells<1>(cells, slots, position - first_bit(update.field), term.pieces[0]);
        else
            gp_fixed_add(words, position, term.pieces[0]);
        term = {{term.pieces[1], term.pieces[2]}};
    }
}

// A thread's items are a block apart, and its masks have a bit for each.
template <bool WIDE, int BATCH>
struct Tile {
    static constexpr int ITEMS = BATCH * TABLE_THREADS;
    static constexpr bool GOES_DIRECT = BATCH != PRIVATE_BATCH;

    const Args &args;
    PrivateTable table;
    int64_t first;
    bool has_next;
    int targets[BATCH]; // a slot; or for an item that is `direct`, its output
    unsigned with_slot, direct, left_over;

    // An item that has none adds nothing, to this one.
    __device__ __forceinline__ int spare_slot() const {
        return threadIdx.x & (min(table.slots, WARP) - 1);
    }

    __device__ __forceinline__ int slot(int i) const {
        return !GOES_DIRECT || with_slot >> i & 1 ? targets[i] : spare_slot();
    }

    // Calls add(i, cell) for each item that goes straight to its record.
    template <typename Add>
    __device__ __forceinline__ void each_direct(const gp_field &field, unsigned taken,
                                                Add add) const {
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            if (GOES_DIRECT && (direct & taken) >> i & 1)
                add(i, cell_of<WIDE>(args, field, targets[i]));
    }

    struct Place {
        int64_t row;
        int column;
    };

    __device__ __forceinline__ Place place(int i) const {
        unsigned offset = i * TABLE_THREADS + threadIdx.x, width = args.width;
        if (!WIDE)
            return {first + offset, 0};
        int64_t row = first / args.width;
        offset += unsigned(first - row * args.width);
        return {row + offset / width, int(args.first_column + offset % width)};
    }

    __device__ __forceinline__ unsigned output_of(unsigned code, Place at) const {
        return WIDE ? code * unsigned(args.fields[0].field.columns) + at.column : code;
    }

    // Columns are read one after another, so the next tile's are asked for now; unless the
    // cache is needed for the records.
    template <typename Item>
    __device__ __forceinline__ void load(Item (&items)[BATCH], const void *all) const {
        constexpr int LINE = 128 / sizeof(Item);
        const Item *own = static_cast<const Item *>(all) + first;
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            items[i] = GOES_DIRECT ? __ldcs(own + threadIdx.x + i * TABLE_THREADS)
                                   : (own + threadIdx.x)[i * TABLE_THREADS];
        if (!GOES_DIRECT && has_next && threadIdx.x < ITEMS / LINE)
            prefetch(own + ITEMS + threadIdx.x * LINE);
    }

    template <typename Item>
    __device__ __forceinline__ void load_rows(Item (&items)[BATCH], const void *all) const {
#pragma unroll
        for (int i = 0; WIDE && i < BATCH; i++)
            items[i] = static_cast<const Item *>(all)[place(i).row];
        if (!WIDE)
            load(items, all);
    }

    __device__ __forceinline__ unsigned selected(const uint8_t *mask, bool of_items) const {
        if (!mask)
            return (1 << BATCH) - 1;
        uint8_t flags[BATCH];
        WIDE && !of_items ? load_rows(flags, mask) : load(flags, mask);
        unsigned bits = 0;
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            bits |= flags[i] ? 1 << i : 0;
        return bits;
    }

    __device__ __forceinline__ void find_slots() {
        unsigned inside = 0, skipped = 0, codes[BATCH];
        with_size(gp_dtype_size(args.code_dtype), [&](auto word) {
            using Item = decltype(word);
            constexpr Item ONES = ~Item(0);
            bool is_signed = gp_is_signed(args.code_dtype);
            Item items[BATCH] = {}, most = args.code_dtype == GP_BOOL ? 1 : ONES >> is_signed;
            std::common_type_t<Item, unsigned> end = args.groups <= most ? args.groups : most + 1u;
            if (args.codes)
                load_rows(items, args.codes);
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                codes[i] = items[i];
                inside |= items[i] < end ? 1 << i : 0;
                skipped |= items[i] == ONES ? 1 << i : 0;
            }
            skipped = is_signed ? skipped : 0;
        });
        left_over = selected(args.mask, args.masks_items) & ~skipped;
        with_slot = left_over & inside;
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            targets[i] = output_of(codes[i], place(i));
        if (table.copies) {
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                targets[i] = table.copy_of(targets[i]);
        } else {
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                int claimed = with_slot >> i & 1 ? table.claim(targets[i]) : -1;
                with_slot &= claimed < 0 ? ~(1 << i) : ~0;
                targets[i] = claimed < 0 ? targets[i] : claimed;
            }
            direct = GOES_DIRECT ? left_over & inside & ~with_slot : 0;
        }
#pragma unroll
        for (int i = 0; !GOES_DIRECT && i < BATCH; i++)
            targets[i] = with_slot >> i & 1 ? targets[i] : spare_slot();
        left_over &= ~(with_slot | direct);
    }

    template <gp_dtype DTYPE>
    __device__ __forceinline__ void add_floats(const gp_field_update &update, int word,
                                               unsigned taken, const Word<DTYPE> (&items)[BATCH]) {
        using Bits = Word<DTYPE>;
        constexpr int FIRST_BIT = gp_lowest_position(DTYPE, false) & -CELL_BITS;
        gp_usual_floats usual = gp_usual_floats_of(update.field.window, DTYPE);
        unsigned unusual = 0;
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            int position = position_of<DTYPE>(items[i], usual);
            bool has_term = gp_is_among(usual.positions, position);
            int kept =
                -int(has_term & ((taken & with_slot) >> i) & !gp_is_among(update.added, position));
            unusual |= !has_term & (Bits(items[i] << 1) != 0) ? 1 << i : 0;
            add_to_cells<DTYPE == GP_F64 ? 3 : 2>(table.cell(slot(i), word), table.slots,
                                                  (position - FIRST_BIT) & kept,
                                                  significand_of<DTYPE>(items[i], kept));
        }
        left_over |= taken & unusual;
        each_direct(update.field, taken, [&](int i, int64_t *cell) {
            int position = position_of<DTYPE>(items[i], usual);
            if (gp_is_among(usual.positions, position) && !gp_is_among(update.added, position))
                gp_fixed_add(cell, position, significand_of<DTYPE>(items[i]));
        });
    }

    template <gp_dtype DTYPE>
    __device__ __forceinline__ void add_values(const gp_field_update &update, int word,
                                               unsigned taken) {
        const gp_field &field = update.field;
        Word<DTYPE> items[BATCH];
        load(items, update.values);
        if (field.kind != GP_TOTAL) {
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                atomicMax(reinterpret_cast<Key *>(table.cell(0, word)) + slot(i),
                          gp_extreme_key(items[i], &field, DTYPE) &
                              -Key((taken & with_slot) >> i & 1));
            each_direct(field, taken, [&](int i, int64_t *cell) {
                atomicMax(reinterpret_cast<Key *>(cell), gp_extreme_key(items[i], &field, DTYPE));
            });
        } else if constexpr (DTYPE == GP_F32 || DTYPE == GP_F64) {
            add_floats<DTYPE>(update, word, taken, items);
        } else if constexpr (DTYPE != GP_F16 && DTYPE != GP_U64) {
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                add_to_cells<1>(table.cell(slot(i), word), table.slots, 0,
                                gp_integer_of((taken & with_slot) >> i & 1 ? items[i] : 0, DTYPE));
            each_direct(field, taken, [&](int i, int64_t *cell) {
                gp_add_to_words(cell, gp_integer_of(items[i], DTYPE), 0);
            });
        }
    }

    // The field's cells begin at `word` of the private table.
    __device__ __forceinline__ void add_usual(const gp_field_update &update, int word) {
        const gp_field &field = update.field;
        unsigned taken = (with_slot | direct) & selected(update.valid, true);
        if (field.kind == GP_TALLY) {
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                atomicAdd(table.cell(slot(i), word), (taken & with_slot) >> i & 1);
            each_direct(field, taken,
                        [](int, int64_t *cell) { atomicAdd(reinterpret_cast<Key *>(cell), 1); });
            return;
        }
        if (!has_first_stage(field)) {
            left_over |= taken;
            return;
        }
#define ADD(dtype) add_values<dtype>(update, word, taken)
        GP_DISPATCH_DTYPE(field.dtype, ADD)
#undef ADD
    }

    __device__ __forceinline__ bool lacks_slot_for_run() const {
        int own = direct & 1 ? targets[0] : -1;
        return (__shfl_xor_sync(ALL_LANES, own, WARP / 2) == own) & (own >= 0);
    }

    // The second stage, for any item at all.
    __device__ __forceinline__ void add_rest(int i, bool &lacks_words, bool &has_bad_key) const {
        Place at = place(i);
        int64_t item = first + i * TABLE_THREADS + threadIdx.x;
        uint64_t code = code_of(args, at.row);
        if (args.mask && !args.mask[args.masks_items ? item : at.row])
            return;
        if (code >= uint64_t(args.groups)) {
            has_bad_key |= gp_refuses_code(&args, code);
            return;
        }
        int slot = table.slot_of(output_of(code, at));
#pragma unroll 1
        for (int f = 0, word = 0; f < args.field_count; word += cells_of(args.fields[f++].field)) {
            const gp_field_update &update = args.fields[f];
            const gp_field &field = update.field;
            uint64_t bits = field.kind == GP_TALLY
                                ? 0
                                : gp_load_bits(update.values, gp_dtype_size(field.dtype), item);
            if ((update.valid && !update.valid[item]) ||
                ((with_slot | direct) >> i & 1 && is_usual(update, bits)))
                continue;
            int64_t *words = gp_cell(args.records, &field, code, at.column);
            if (gp_is_sum(field.kind)) {
                add_term(update, words, slot < 0 ? nullptr : table.cell(slot, word), table.slots,
                         bits, lacks_words);
            } else if (field.kind != GP_TALLY) {
                Key key = gp_extreme_key(bits, &field, field.dtype);
                if (slot < 0)
                    atomicMax(reinterpret_cast<Key *>(words), key);
                else
                    atomicMax(reinterpret_cast<Key *>(table.cell(0, word)) + slot, key);
            } else if (slot < 0) {
                atomicAdd(reinterpret_cast<Key *>(words), 1);
            } else {
                atomicAdd(table.cell(slot, word), 1);
            }
        }
    }
};

__device__ void flush(const Args &args, PrivateTable table, const gp_field &field, int word) {
    if (field.kind == GP_TALLY || gp_is_sum(field.kind))
        return table.flush(word, cells_of(field), [&](unsigned output, int cell, int64_t sum) {
            gp_fixed_add(cell_of(args, field, output), first_bit(field) + cell * CELL_BITS, sum);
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

__device__ __noinline__ void flush_all(const Args &args, PrivateTable table) {
    for (int i = 0, word = 0; i < args.field_count; word += cells_of(args.fields[i++].field))
        flush(args, table, args.fields[i].field, word);
}

template <bool WIDE, int BATCH>
__device__ __forceinline__ void add_items(const Args &args, PrivateTable table) {
    constexpr int TILE = Tile<WIDE, BATCH>::ITEMS;
    int64_t items = args.rows * args.width;
    int64_t share = gp_round_up(gp_ceil_div(items, gridDim.x), TILE);
    int64_t first = blockIdx.x * share, end = gp_min(first + share, items);
    bool lacks_words = false, has_bad_key = false;
    for (; first < end; first += TILE) {
        Tile<WIDE, BATCH> tile = {args, table, first, first + 2 * TILE <= end};
        if (first + TILE <= end) {
            tile.find_slots();
#pragma unroll 1
            for (int f = 0, word = 0; f < args.field_count;
                 word += cells_of(args.fields[f++].field))
                tile.add_usual(args.fields[f], word);
        } else {
            tile.left_over =
                (1 << (int(end - first) + TABLE_THREADS - 1 - threadIdx.x) / TABLE_THREADS) - 1;
        }
#pragma unroll 1
        for (unsigned left = tile.left_over; __any_sync(ALL_LANES, left); left &= left - 1)
            if (left)
                tile.add_rest(__ffs(left) - 1, lacks_words, has_bad_key);
        // Keys that come in runs would each keep their slots long after their last row.
        if (Tile<WIDE, BATCH>::GOES_DIRECT && first / TILE % TILES_PER_REVIEW == 0 &&
            __syncthreads_count(tile.lacks_slot_for_run()) > TABLE_THREADS / 8) {
            flush_all(args, table);
            __syncthreads();
            table.clear();
        }
    }
    report(args, lacks_words, has_bad_key);
}

// `most` is a table that has the most room. Only the device knows how many groups are in use.
template <bool WIDE, int BATCH>
__global__ void __launch_bounds__(TABLE_THREADS, 1)
    update_groups(const __grid_constant__ Args args, PrivateTable most, bool leaves_runs) {
    static_assert(TABLE_THREADS == SAMPLED_ROWS);
    __shared__ int64_t groups;
    if (threadIdx.x == 0)
        groups = args.are_numbered ? gp_min(__ldcv(args.status + GP_GROUP_COUNT), args.groups)
                                   : args.groups;
    if (lacks_codes(args) || (!WIDE && leaves_runs && keys_come_in_runs(args, most.slots)))
        return;
    PrivateTable table = PrivateTable::within(
        most.size(), gp_max(groups * args.fields[0].field.columns, 1), most.words);
    table.clear();
    add_items<WIDE, BATCH>(args, table);
    flush_all(args, table);
}

} // namespace

gp_status gp_cuda_group_update(const gp_context *context, const gp_group_update_args *args) {
    int64_t items = args->rows * args->width, columns = args->fields[0].field.columns;
    TableLaunch table_launch(context, items);
    int words = 0;
    for (int i = 0; i < args->field_count; i++)
        words += cells_of(args->fields[i].field);
    int room = int(gp_min(table_launch.room, gp_max(args->groups, 1) * columns * words * WARP));
    int64_t outputs = gp_max(args->least_groups, 1) * columns;
    PrivateTable table = PrivateTable::within(room, outputs, words);
    if (!table.copies && suits_runs(args)) {
        GP_TRY(update_by_runs(context, args));
        return launch_first_rows(context, args);
    }
    auto kernel =
        columns > 1 ? update_groups<true, PRIVATE_BATCH> : update_groups<false, PRIVATE_BATCH>;
    if (!table.copies && args->least_groups * args->records.pitch <= GP_MOST_CACHED_WORDS) {
        kernel =
            columns > 1 ? update_groups<true, DIRECT_BATCH> : update_groups<false, DIRECT_BATCH>;
        room = int(gp_min(room, table.size() + words)); // which leaves more for the L1 cache
    }
    PrivateTable most = {words, room / words, 1};
    bool is_new = args->least_groups == 0; // a hash table that this chunk may fill
    bool leaves_runs = (!table.copies || is_new) && may_suit_stretches(args);
    if (leaves_runs)
        GP_TRY(update_by_stretches(context, args, most.slots));
    GP_TRY(
        table_launch.run(context, "kernel that updates groups", kernel, *args, most, leaves_runs));
    return launch_first_rows(context, args);
}
