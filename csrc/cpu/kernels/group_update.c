/* Rows into records. A block's selected items are listed once. For each field, one loop in vectors
   then makes their terms or keys, and leaves a scalar one with little to do but add them. */
#include "cpu/kernels/isa.h"
#include "cpu/kernels/touch.h"

enum { BLOCK = 256, CACHED_WORDS = 1 << 15 };

/* Item i adds to a cell of `records[i]`. It is the chunk's item `first + i` if they `are_a_run`,
   and otherwise `places[i]`. */
typedef struct {
    int64_t *records[BLOCK];
    int64_t places[BLOCK], first;
    uint32_t columns[BLOCK]; /* unless the fields have only one */
    int count;
    bool are_a_run, is_wide;
} selection;

GP_INLINE int64_t place_of(const selection *items, int i) {
    return items->are_a_run ? items->first + i : items->places[i];
}

static void find_cells(int64_t **restrict cells, const selection *restrict items,
                       const gp_field *field) {
    int64_t offset = field->offset;
    uint64_t words = (uint32_t)field->window.words;
    for (int i = 0; i < items->count; i++)
        cells[i] = items->records[i] + offset;
    for (int i = 0; items->is_wide && i < items->count; i++)
        cells[i] += items->columns[i] * words;
}

GP_INLINE void load_items(uint64_t *restrict bits, const selection *restrict items,
                          const void *values, int size) {
    if (items->are_a_run)
        for (int i = 0; i < items->count; i++)
            bits[i] = gp_load_bits(values, size, items->first + i);
    else
        for (int i = 0; i < items->count; i++)
            bits[i] = gp_load_bits(values, size, items->places[i]);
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

/* Adds the usual floats and the zeros. Returns whether there are others, and clears these bits. */
GP_INLINE bool add_usual_floats(const gp_field_update *update, int64_t *const *restrict cells,
                                uint64_t *restrict bits, int count, gp_dtype dtype) {
    const gp_usual_floats usual = gp_usual_floats_of(update->field.window, dtype);
    const uint64_t implicit = (uint64_t)1 << (gp_term_bits(dtype, false) - 1);
    const int64_t least = usual.positions.low, end = least + usual.positions.span;
    const int64_t added = update->added.low, added_end = added + update->added.span;
    int64_t *words[BLOCK], lows[BLOCK], highs[BLOCK];
    uint64_t others = 0;
    for (int i = 0; i < count; i++) {
        uint64_t magnitude = bits[i] & gp_value_bits(dtype),
                 sign = -(uint64_t)(magnitude != bits[i]);
        int64_t position = (int64_t)(magnitude / implicit) - usual.origin;
        uint64_t has_term = -(uint64_t)((position >= least) & (position < end));
        uint64_t kept = has_term & -(uint64_t)((position < added) | (position >= added_end));
        uint64_t significand = ((magnitude & (implicit - 1)) | implicit) & kept;
        uint64_t shift = (uint64_t)position & 63, low = ((significand << shift) ^ sign) - sign;
        uint64_t high = (significand >> 1 >> (63 - shift) ^ sign) + (sign & (low == 0));
        words[i] = cells[i] + ((uint64_t)position & kept) / 64;
        lows[i] = (int64_t)low;
        highs[i] = (int64_t)(high + (low >> 63));
        others |= magnitude & ~has_term;
        bits[i] &= ~has_term;
    }
    for (int i = 0; i < count; i++)
        gp_add_to_words(words[i], lows[i], highs[i]);
    return others != 0;
}

GP_INLINE void add_items(const gp_group_update_args *args, const gp_field_update *given,
                         const selection *restrict items, int64_t *const *restrict cells,
                         gp_dtype dtype) {
    const gp_field_update update = *given;
    gp_field_kind kind = update.field.kind;
    int count = items->count;
    bool lacks_words = false;
    uint64_t bits[BLOCK];
    load_items(bits, items, update.values, gp_dtype_size(dtype));
    /* NOLINTBEGIN(clang-analyzer-core.*): it cannot see that the loops have one length */
    if (kind == GP_TOTAL && (dtype == GP_F32 || dtype == GP_F64) &&
        !add_usual_floats(&update, cells, bits, count, dtype))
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
        find_cells(cells, items, &update->field);
#define ADD(dtype) add_items(args, update, items, cells, dtype)
        if (update->field.kind != GP_TALLY)
            GP_DISPATCH_DTYPE(update->field.dtype, ADD)
#undef ADD
        for (int i = 0, count = items->count; update->field.kind == GP_TALLY && i < count; i++)
            ++*cells[i]; /* NOLINT(clang-analyzer-core.*) */
    }
}

GP_INLINE void widen_codes(uint64_t *restrict codes, const void *all, gp_dtype dtype, int64_t first,
                           int64_t count) {
    for (int64_t i = 0; i < count && !gp_is_float(dtype); i++)
        codes[i] = gp_integer_of(gp_load_bits(all, gp_dtype_size(dtype), first + i), dtype);
}

GP_INLINE bool admits_code(const gp_group_update_args *args, uint64_t code, bool is_selected) {
    if ((code + 1 > (uint64_t)args->groups || args->code_dtype == GP_U64) && is_selected &&
        code >= (uint64_t)args->groups && gp_refuses_code(args, code))
        args->report->has_bad_key = true;
    return is_selected & (code < (uint64_t)args->groups);
}

static void add_narrow_rows(const gp_group_update_args *args, const uint64_t *restrict codes,
                            int64_t first, int rows, selection *restrict items) {
    const gp_records records = args->records;
    const uint64_t groups = (uint64_t)args->groups;
    uint64_t outside = 0;
    for (int i = 0; i < rows; i++) {
        outside |= codes[i] >= groups;
        items->records[i] =
            records.words + (codes[i] < groups ? (int64_t)codes[i] : 0) * records.pitch;
    }
    items->first = first;
    items->are_a_run = !outside && !args->mask;
    int count = items->are_a_run ? rows : 0;
    for (int i = 0; !items->are_a_run && i < rows; i++) {
        items->records[count] = items->records[i];
        items->places[count] = first + i;
        count += admits_code(args, codes[i], !args->mask || args->mask[first + i]);
    }
    items->count = count;
    int64_t in_use = args->are_numbered ? args->status[GP_GROUP_COUNT] : args->groups;
    for (int i = 0; in_use * records.pitch > CACHED_WORDS && i < count; i++) {
        gp_touch(items->records[i]);
        gp_touch(items->records[i] + records.pitch - 1);
    }
    add_to_fields(args, items);
}

/* Lists the items from `place` to `end`, which are of one row. */
static void add_wide_row(const gp_group_update_args *args, uint64_t code, int64_t place,
                         int64_t end, selection *restrict items) {
    const uint8_t *mask = args->masks_items ? args->mask : NULL;
    int64_t *record = args->records.words +
                      (code < (uint64_t)args->groups ? (int64_t)code : 0) * args->records.pitch;
    for (int64_t column = args->first_column; place < end;) {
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

gp_status GP_CPU(group_update)(const gp_context *context, const gp_group_update_args *args) {
    (void)context;
    uint64_t codes[BLOCK] = {0};
    selection items; /* not cleared, since it is large */
    items.count = 0;
    items.are_a_run = false;
    items.is_wide = args->fields[0].field.columns > 1;
    for (int64_t first = 0; first < args->rows && !args->report->is_full; first += BLOCK) {
        int rows = (int)gp_min(BLOCK, args->rows - first);
#define WIDEN(dtype) widen_codes(codes, args->codes, dtype, first, rows)
        if (args->codes)
            GP_DISPATCH_DTYPE(args->code_dtype, WIDEN)
#undef WIDEN
        if (!items.is_wide)
            add_narrow_rows(args, codes, first, rows, &items);
        for (int64_t row = first; items.is_wide && row < first + rows; row++)
            if (args->masks_items ||
                admits_code(args, codes[row - first], !args->mask || args->mask[row]))
                add_wide_row(args, codes[row - first], row * args->width, (row + 1) * args->width,
                             &items);
    }
    if (items.is_wide && items.count)
        add_to_fields(args, &items);
    return GP_OK;
}
