/* Rows into records. A block's selected items are listed once. For each field, one loop in vectors
   then makes their terms or keys, and leaves a scalar one with little to do but add them. */
#include "cpu/kernels/group_columns.h"
#include "cpu/kernels/group_floats.h"
#include "cpu/kernels/touch.h"

enum { BLOCK = GP_MOST_ADDED_FLOATS, CACHED_WORDS = 1 << 15 };
enum { SORTED_ROWS = 2048, BUCKETS = 1024, FEWEST_SUMMED_ROWS = 3, REFUSED_COLUMNS = 64 };

/* Item i adds to a cell of `records[i]`. It is the chunk's item `first + i` if they `are_a_run`,
   and otherwise `places[i]`. */
typedef struct {
    int64_t *records[BLOCK];
    int64_t places[BLOCK], first;
    uint32_t columns[BLOCK]; /* unless the fields have only one */
    int count;
    bool are_a_run, is_wide, share_a_cell;
} selection;

GP_INLINE int64_t place_of(const selection *items, int i) {
    return items->are_a_run ? items->first + i : items->places[i];
}

static void find_cells(int64_t **restrict cells, const selection *restrict items,
                       const gp_field *field) {
    int64_t offset = field->offset, count = items->count;
    uint64_t words = (uint32_t)field->window.words;
    for (int64_t i = 0; i < count; i++)
        cells[i] = items->records[i] + offset; /* NOLINT(clang-analyzer-core.*) */
    for (int64_t i = 0; items->is_wide && i < count; i++)
        cells[i] += items->columns[i] * words;
}

GP_INLINE void load_items(uint64_t *restrict bits, const selection *restrict items,
                          const void *values, int size) {
    if (items->are_a_run) {
        gp_prefetch_ahead((const char *)values + items->first * size, items->count * size);
        for (int i = 0; i < items->count; i++)
            bits[i] = gp_load_bits(values, size, items->first + i);
    } else {
        for (int i = 0; i < items->count; i++)
            bits[i] = gp_load_bits(values, size, items->places[i]);
    }
}

GP_INLINE void add_term(const gp_field_update *update, int64_t *cell, uint64_t bits, gp_dtype dtype,
                        bool squared, bool *lacks_words) {
    gp_fixed_term term = gp_fixed_term_of(bits, dtype, squared);
    if (term.special)
        *cell |= term.special;
    if (gp_is_float(dtype) && !gp_admits_term(update, &term, dtype, squared, lacks_words))
        return;
    int position = gp_is_float(dtype) ? term.position - 64 * update->field.window.first : 0;
    for (int i = 0; i < gp_piece_count(dtype, squared); i++)
        gp_fixed_add(cell, position + i * GP_PIECE_BITS, term.pieces[i]);
}

GP_INLINE void add_items(const gp_group_update_args *args, const gp_field_update *given,
                         const selection *restrict items, int64_t *const *restrict cells,
                         gp_dtype dtype) {
    const gp_field_update update = *given;
    gp_field_kind kind = update.field.kind;
    int count = items->count;
    bool lacks_words = false;
    _Alignas(GP_VECTOR_BYTES) uint64_t bits[BLOCK];
    load_items(bits, items, update.values, gp_dtype_size(dtype));
    /* NOLINTBEGIN(clang-analyzer-core.*): it cannot see that the loops have one length */
    if (kind == GP_TOTAL && (dtype == GP_F32 || dtype == GP_F64) &&
        !GP_CPU(add_usual_floats)(&update, cells, bits, count))
        return;
    for (int i = 0; kind == GP_TOTAL && i < count; i++)
        add_term(&update, cells[i], bits[i], dtype, false, &lacks_words);
    for (int i = 0; kind == GP_SQUARES && i < count; i++)
        add_term(&update, cells[i], bits[i], dtype, true, &lacks_words);
    args->report->lacks_words |= lacks_words;
    if (gp_is_sum(kind))
        return;
    for (int i = 0; i < count; i++)
        bits[i] = gp_extreme_key(bits[i], &update.field, dtype);
    for (int i = 0; kind == GP_GREATEST && i < count; i++)
        *cells[i] = bits[i] > (uint64_t)*cells[i] ? (int64_t)bits[i] : *cells[i];
    for (int i = 0; kind == GP_FIRST_GREATEST && i < count; i++)
        if (bits[i] >= (uint64_t)*cells[i]) {
            int64_t place = place_of(items, i);
            int64_t row = args->row_numbers ? args->row_numbers[place] : place / args->width;
            gp_offer_row((uint64_t *)cells[i], bits[i], gp_row_mark(args->first_row + row));
        }
    /* NOLINTEND(clang-analyzer-core.*) */
}

static void keep_valid(selection *restrict kept, const selection *items, const uint8_t *valid) {
    int count = 0;
    for (int i = 0; i < items->count; i++) {
        kept->records[count] = items->records[i];
        kept->places[count] = place_of(items, i);
        if (items->is_wide)
            kept->columns[count] = items->columns[i];
        count += valid[place_of(items, i)] != 0;
    }
    kept->count = count;
    kept->are_a_run = false;
    kept->is_wide = items->is_wide;
    kept->share_a_cell = items->share_a_cell;
}

static void count_items(const selection *items, const gp_field *field) {
    const int64_t offset = field->offset, count = items->count;
    /* NOLINTBEGIN(clang-analyzer-core.*): it cannot see that so many were listed */
    if (items->is_wide)
        for (int64_t i = 0; i < count; i++)
            items->records[i][offset + items->columns[i]]++;
    else if (items->share_a_cell && count)
        items->records[0][offset] += count;
    else
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; i++)
            items->records[i][offset]++;
    /* NOLINTEND(clang-analyzer-core.*) */
}

static void add_to_fields(const gp_group_update_args *args, const selection *all) {
    selection valid;
    const uint8_t *listed = NULL;
    int64_t *cells[BLOCK];
    for (int field = 0; field < args->field_count; field++) {
        const gp_field_update *update = &args->fields[field];
        if (update->valid && update->valid != listed)
            keep_valid(&valid, all, listed = update->valid);
        const selection *items = update->valid ? &valid : all;
        if (update->field.kind == GP_TALLY) {
            count_items(items, &update->field);
            continue;
        }
        find_cells(cells, items, &update->field);
#define ADD(dtype) add_items(args, update, items, cells, dtype)
        GP_DISPATCH_DTYPE(update->field.dtype, ADD)
#undef ADD
    }
}

GP_INLINE void widen_codes(uint64_t *restrict codes, const void *all, gp_dtype dtype, int64_t first,
                           int64_t count) {
    const int size = gp_dtype_size(dtype);
    gp_prefetch_ahead((const char *)all + first * size, (int)count * size);
    for (int64_t i = 0; i < count && !gp_is_float(dtype); i++)
        codes[i] = gp_integer_of(gp_load_bits(all, size, first + i), dtype);
}

GP_INLINE bool admits_code(const gp_group_update_args *args, uint64_t code, bool is_selected) {
    if ((code + 1 > (uint64_t)args->groups || args->code_dtype == GP_U64) && is_selected &&
        code >= (uint64_t)args->groups && gp_refuses_code(args, code))
        args->report->has_bad_key = true;
    return is_selected & (code < (uint64_t)args->groups);
}

static bool are_cached(const gp_group_update_args *args) {
    int64_t in_use = args->are_numbered ? args->status[GP_GROUP_COUNT] : args->groups;
    return in_use * args->records.pitch <= CACHED_WORDS;
}

/* Given a selection of rows. */
static void add_each_column(const gp_group_update_args *args, selection *restrict items) {
    const int count = items->count;
    for (int i = 0; i < count; i++)
        items->places[i] = place_of(items, i) * args->width;
    items->are_a_run = false;
    for (int64_t column = 0; column < args->width; column++) {
        for (int i = 0; i < count; i++) {
            items->places[i] += column > 0;
            items->columns[i] = (uint32_t)(args->first_column + column);
        }
        add_to_fields(args, items);
    }
}

static void add_narrow_rows(const gp_group_update_args *args, const uint64_t *restrict codes,
                            int64_t first, int rows, selection *restrict items) {
    const gp_records records = args->records;
    const uint64_t groups = (uint64_t)args->groups;
    uint64_t outside = 0, differ = 0;
    for (int i = 0; i < rows; i++) {
        outside |= codes[i] >= groups;
        differ |= codes[i] ^ codes[0];
    }
    items->first = first;
    items->share_a_cell = !differ;
    items->are_a_run = !outside && !args->mask;
    int count = items->are_a_run ? rows : 0;
    for (int i = 0; i < count; i++)
        items->records[i] = records.words + (int64_t)codes[i] * records.pitch;
    for (int i = 0; !items->are_a_run && i < rows; i++) {
        items->records[count] =
            records.words + (codes[i] < groups ? (int64_t)codes[i] : 0) * records.pitch;
        items->places[count] = first + i;
        count += admits_code(args, codes[i], !args->mask || args->mask[first + i]);
    }
    items->count = count;
    bool are_scattered = differ && !are_cached(args);
    for (int i = 0; are_scattered && i < count; i++)
        gp_touch(items->records[i]);
    for (int i = 0; are_scattered && GP_CACHE_LINE / 8 % records.pitch && i < count; i++)
        gp_touch(items->records[i] + records.pitch - 1);
    if (items->is_wide)
        add_each_column(args, items);
    else
        add_to_fields(args, items);
    items->count = 0;
}

/* Without keys, it leaves the zeros that it is given. */
static void read_codes(uint64_t *restrict codes, const gp_group_update_args *args, int64_t first,
                       int rows) {
#define WIDEN(dtype) widen_codes(codes, args->codes, dtype, first, rows)
    if (args->codes)
        GP_DISPATCH_DTYPE(args->code_dtype, WIDEN)
#undef WIDEN
}

/* Lists the items of a row, which begins at `start`, from one column to another. */
static void add_wide_row(const gp_group_update_args *args, uint64_t code, int64_t start,
                         int64_t from, int64_t to, selection *restrict items) {
    const uint8_t *mask = args->masks_items ? args->mask : NULL;
    int64_t *record = args->records.words +
                      (code < (uint64_t)args->groups ? (int64_t)code : 0) * args->records.pitch;
    for (int64_t column = args->first_column + from, place = start + from, end = start + to;
         place < end;) {
        int count = items->count, length = (int)gp_min(end - place, BLOCK - count);
        if (mask) {
            for (int i = 0; i < length; i++) {
                items->records[count] = record;
                items->places[count] = place + i;
                items->columns[count] = (uint32_t)(column + i);
                count += admits_code(args, code, mask[place + i]);
            }
        } else {
            for (int i = 0; i < length; i++) {
                items->records[count + i] = record;
                items->places[count + i] = place + i;
                items->columns[count + i] = (uint32_t)(column + i);
            }
            count += length;
        }
        place += length;
        column += length;
        items->count = count;
        if (count == BLOCK) {
            add_to_fields(args, items);
            items->count = 0;
        }
    }
}

/* To the one field, for rows of one group. */
static void add_summed_rows(const gp_group_update_args *args, uint64_t code, const int64_t *starts,
                            int rows, selection *restrict items) {
    for (int64_t column = 0, end; column < args->width; column = end) {
        gp_column_block block = {starts, rows, column, args->width - column,
                                 gp_cell(args->records, &args->fields[0].field, (int64_t)code,
                                         args->first_column + column)};
        bool sums = rows >= FEWEST_SUMMED_ROWS;
        column += sums ? GP_CPU(add_column_sums)(&args->fields[0], &block) : 0;
        end = sums ? gp_min(column + REFUSED_COLUMNS, args->width) : args->width;
        for (int row = 0; column < end && row < rows; row++)
            add_wide_row(args, code, starts[row], column, end, items);
    }
}

/* Sorting by the low bits of their codes brings the rows of a group together, if there are few
   groups or they come in runs. */
static void add_rows_by_group(const gp_group_update_args *args, int64_t first, int rows,
                              selection *restrict items) {
    uint64_t codes[SORTED_ROWS] = {0};
    uint16_t kept[SORTED_ROWS], order[SORTED_ROWS], next[BUCKETS + 1] = {0};
    int count = 0, buckets = (int)gp_min(args->groups, BUCKETS);
    read_codes(codes, args, first, rows);
    for (int row = 0; row < rows; row++)
        if (admits_code(args, codes[row], !args->mask || args->mask[first + row])) {
            kept[count++] = (uint16_t)row;
            next[codes[row] % BUCKETS + 1]++;
        }
    for (int bucket = 1; bucket < buckets; bucket++)
        next[bucket] += next[bucket - 1];
    for (int i = 0; i < count; i++)
        order[next[codes[kept[i]] % BUCKETS]++] = kept[i];
    for (int i = 0; i < count;) {
        int64_t starts[GP_MOST_SUMMED_ROWS];
        int run = 0;
        /* NOLINTNEXTLINE(clang-analyzer-core.*): it cannot see that all were placed */
        uint64_t code = codes[order[i]];
        while (i < count && run < GP_MOST_SUMMED_ROWS && codes[order[i]] == code)
            starts[run++] = (first + order[i++]) * args->width;
        add_summed_rows(args, code, starts, run, items);
    }
}

static void add_rows_in_turn(const gp_group_update_args *args, int64_t first, int rows,
                             selection *restrict items) {
    uint64_t codes[BLOCK] = {0};
    read_codes(codes, args, first, rows);
    if (!items->is_wide || (args->width < GP_FEWEST_SUMMED_COLUMNS && !args->masks_items)) {
        add_narrow_rows(args, codes, first, rows, items);
        return;
    }
    for (int64_t row = first; row < first + rows; row++)
        if (args->masks_items ||
            admits_code(args, codes[row - first], !args->mask || args->mask[row]))
            add_wide_row(args, codes[row - first], row * args->width, 0, args->width, items);
}

static void add_rows(const gp_group_update_args *args, bool by_group) {
    selection items; /* not cleared, since it is large */
    items.count = 0;
    items.are_a_run = items.share_a_cell = false;
    items.is_wide = args->fields[0].field.columns > 1;
    int64_t block = by_group ? SORTED_ROWS : BLOCK;
    for (int64_t first = 0; first < args->rows && !args->report->is_full; first += block)
        (by_group ? add_rows_by_group
                  : add_rows_in_turn)(args, first, (int)gp_min(block, args->rows - first), &items);
    if (items.is_wide && items.count)
        add_to_fields(args, &items);
}

gp_status GP_CPU(group_update)(const gp_context *context, const gp_group_update_args *args) {
    (void)context;
    if (args->width < GP_FEWEST_SUMMED_COLUMNS || args->masks_items) {
        add_rows(args, false);
        return GP_OK;
    }
    gp_group_update_args one = *args, others = *args;
    one.field_count = 1;
    others.field_count = 0;
    for (int field = 0; field < args->field_count; field++) {
        one.fields[0] = args->fields[field];
        if (GP_CPU(sums_columns)(&one.fields[0]))
            add_rows(&one, true);
        else
            others.fields[others.field_count++] = one.fields[0];
    }
    if (others.field_count)
        add_rows(&others, false);
    return GP_OK;
}
