/* Rows into records. A block's selected items are listed once, and then each field has a loop. */
#include "cpu/kernels/isa.h"
#include "cpu/kernels/touch.h"

enum { BLOCK = 256, CACHED_WORDS = 1 << 15 };

/* Item i lies at `places[i]` among the chunk's, and adds to a cell of `records[i]`. */
typedef struct {
    int64_t *records[BLOCK];
    int64_t places[BLOCK], columns[BLOCK];
    int count;
} selection;

GP_INLINE void widen_codes(uint64_t *restrict codes, const void *all, gp_dtype dtype, int64_t first,
                           int64_t count) {
    for (int64_t i = 0; i < count && !gp_is_float(dtype); i++)
        codes[i] = gp_integer_of(gp_load_bits(all, gp_dtype_size(dtype), first + i), dtype);
}

GP_INLINE void add_term(const gp_field_update *update, int64_t *cell, uint64_t bits, gp_dtype dtype,
                        bool squared, bool *lacks_words) {
    gp_fixed_term term = gp_fixed_term_of(bits, dtype, squared);
    if (term.special)
        *cell |= term.special;
    if (gp_is_float(dtype) &&
        (term.special || !gp_admits_term(update, &term, dtype, squared, lacks_words)))
        return;
    int position = gp_is_float(dtype) ? term.position - 64 * update->field.window.first : 0;
    for (int i = 0; i < gp_piece_count(dtype, squared); i++)
        gp_fixed_add(cell, position + i * GP_PIECE_BITS, term.pieces[i]);
}

GP_INLINE int64_t row_of(const gp_group_update_args *args, int64_t place) {
    return args->first_row + (args->row_numbers ? args->row_numbers[place] : place / args->width);
}

GP_INLINE void add_items(const gp_group_update_args *args, const gp_field_update *given,
                         const selection *restrict items, gp_field_kind kind, gp_dtype dtype) {
    const gp_field_update update = *given;
    bool lacks_words = false;
    for (int i = 0, count = items->count; i < count; i++) {
        int64_t *cell =
            items->records[i] + update.field.offset + items->columns[i] * update.field.window.words;
        if (kind == GP_TALLY) {
            ++*cell;
            continue;
        }
        uint64_t bits = gp_load_bits(update.values, gp_dtype_size(dtype), items->places[i]);
        if (gp_is_sum(kind)) {
            add_term(&update, cell, bits, dtype, kind == GP_SQUARES, &lacks_words);
            continue;
        }
        uint64_t key = gp_extreme_key(bits, &update.field, dtype);
        if (kind == GP_GREATEST)
            *cell = key > (uint64_t)*cell ? (int64_t)key : *cell;
        else if (key >= (uint64_t)*cell)
            gp_offer_row((uint64_t *)cell, key, gp_row_mark(row_of(args, items->places[i])));
    }
    args->report->lacks_words |= lacks_words;
}

static void keep_valid(selection *restrict kept, const selection *items, const uint8_t *valid) {
    int count = 0;
    for (int i = 0; i < items->count; i++) {
        kept->records[count] = items->records[i];
        kept->places[count] = items->places[i];
        kept->columns[count] = items->columns[i];
        count += valid[items->places[i]] != 0;
    }
    kept->count = count;
}

static void add_to_fields(const gp_group_update_args *args, const selection *all) {
    selection valid;
    for (int field = 0; field < args->field_count; field++) {
        const gp_field_update *update = &args->fields[field];
        if (update->valid)
            keep_valid(&valid, all, update->valid);
        const selection *items = update->valid ? &valid : all;
        gp_field_kind kind = update->field.kind;
#define ADD(dtype)                                                                                 \
    (kind == GP_TOTAL      ? add_items(args, update, items, GP_TOTAL, dtype)                       \
     : kind == GP_SQUARES  ? add_items(args, update, items, GP_SQUARES, dtype)                     \
     : kind == GP_GREATEST ? add_items(args, update, items, GP_GREATEST, dtype)                    \
                           : add_items(args, update, items, GP_FIRST_GREATEST, dtype))
        if (kind == GP_TALLY)
            add_items(args, update, items, GP_TALLY, GP_BOOL);
        else
            GP_DISPATCH_DTYPE(update->field.dtype, ADD)
#undef ADD
    }
}

/* `is_wide` is false where the fields have one column, and a block's rows make one selection. */
GP_INLINE void add_rows(const gp_group_update_args *args, const uint64_t *codes, int64_t first,
                        int64_t rows, selection *restrict items, bool is_wide) {
    const uint8_t *mask = args->mask;
    const gp_records records = args->records;
    const uint64_t groups = (uint64_t)args->groups;
    int64_t width = is_wide ? args->width : 1;
    int count = 0;
    for (int64_t row = first; row < first + rows; row++)
        for (int64_t column = 0; column < width; column++) {
            uint64_t code = codes[row - first];
            int64_t place = row * width + column;
            bool is_selected = !mask || mask[is_wide && !args->masks_items ? row : place];
            if (code >= groups && is_selected && gp_refuses_code(args, code))
                args->report->has_bad_key = true;
            items->records[count] = records.words + (code < groups ? code : 0) * records.pitch;
            items->places[count] = place;
            if (is_wide)
                items->columns[count] = args->first_column + column;
            count += is_selected & (code < groups);
            if (is_wide && count == BLOCK) {
                items->count = count;
                add_to_fields(args, items);
                count = 0;
            }
        }
    items->count = count;
    int64_t in_use = args->are_numbered ? args->status[GP_GROUP_COUNT] : args->groups;
    for (int i = 0; !is_wide && in_use * records.pitch > CACHED_WORDS && i < count; i++) {
        gp_touch(items->records[i]);
        gp_touch(items->records[i] + records.pitch - 1);
    }
    add_to_fields(args, items);
}

gp_status GP_CPU(group_update)(const gp_context *context, const gp_group_update_args *args) {
    (void)context;
    uint64_t codes[BLOCK] = {0};
    selection items = {.count = 0};
    for (int64_t first = 0; first < args->rows && !args->report->is_full; first += BLOCK) {
        int64_t rows = gp_min(BLOCK, args->rows - first);
#define WIDEN(dtype) widen_codes(codes, args->codes, dtype, first, rows)
        if (args->codes)
            GP_DISPATCH_DTYPE(args->code_dtype, WIDEN)
#undef WIDEN
        if (args->fields[0].field.columns > 1)
            add_rows(args, codes, first, rows, &items, true);
        else
            add_rows(args, codes, first, rows, &items, false);
    }
    return GP_OK;
}
