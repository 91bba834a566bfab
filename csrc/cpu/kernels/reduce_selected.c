/* A float sum masks its items as it loads them. Other reductions pack them first. Under a sparse
   mask, only the selected items are read. */
#include "cpu/kernels/reduce_selected.h"

#include "cpu/kernels/copy.h"

typedef struct {
    const gp_reduce_args *args;
    const char *x;
    const uint8_t *mask; /* may be NULL */
    int64_t size, step;  /* in bytes */
} row;

bool GP_CPU(selects_in_rows)(const gp_reduce_args *args) {
    const gp_filter *filter = &args->filter;
    const gp_reduction *reduction = &args->sink.reduction;
    const int64_t size = gp_dtype_size(reduction->dtype);
    bool shares_cache_lines = args->outer > 1 && gp_abs(args->x.outer) < gp_abs(args->x.row);
    if (args->columns != 1 || shares_cache_lines || gp_filter_keeps_all(filter) ||
        (filter->mask.data && filter->mask.row != 1))
        return false;
    if (reduction->accumulator == GP_FLOAT_SUM)
        return true;
    if (filter->has_predicate || gp_finds_index(reduction) ||
        gp_is_order_sensitive(reduction->accumulator))
        return false;
    return size >= 4 ||
           gp_is_sparse(GP_CPU(count_nonzero)(filter->mask.data, GP_BOOL, args->rows), args->rows);
}

int64_t GP_CPU(list_selected)(int64_t *places, const uint8_t *mask, int64_t first, int64_t count) {
    int64_t found;
    GP_CPU(copy_if)(NULL, &(gp_copy_if_args){.itemsize = sizeof *places,
                                             .count = count,
                                             .first_number = first,
                                             .filter.mask.data = mask + first,
                                             .out = places,
                                             .kept = &found});
    return found;
}

static int64_t pick_by_position(const row *own, int64_t first, int64_t count, char *to,
                                gp_selection_room *room) {
    int64_t *places = (int64_t *)room->kept;
    int64_t found = GP_CPU(list_selected)(places, own->mask, first, count);
#define PICK(bits)                                                                                 \
    for (int64_t i = 0; i < found; i++)                                                            \
    memcpy(to + i * ((bits) / 8), own->x + places[i] * own->step, (bits) / 8)
    GP_DISPATCH_BITS(own->size, PICK)
#undef PICK
    return found;
}

static gp_partial reduce_sparse(const row *own, gp_selection_room *room) {
    const gp_reduction *reduction = &own->args->sink.reduction;
    const int64_t length = own->args->rows, block = GP_SELECTED_BLOCK / 2;
    gp_partial whole = gp_partial_of_nothing(reduction->accumulator);
    for (int64_t first = 0; first < length;) {
        int64_t held = 0;
        for (; first < length && held <= GP_SELECTED_BLOCK - block; first += block)
            held += pick_by_position(own, first, gp_min(block, length - first),
                                     room->line + held * own->size, room);
        gp_partial part = GP_CPU(reduce_flat)(reduction, room->line, held, 0);
        gp_partial_merge(reduction->accumulator, &whole, &part);
    }
    return whole;
}

static const uint8_t *test_block(const row *own, const char *x, int64_t first, int64_t count,
                                 uint8_t *flags) {
    const gp_filter *filter = &own->args->filter;
    if (!filter->has_predicate)
        return own->mask + first;
    if (own->mask)
        memcpy(flags, own->mask + first, (size_t)count);
    for (int64_t i = 0; i < count; i += GP_MASK_BLOCK)
        GP_CPU(mask_items)(x + i * own->size, own->size, gp_min(GP_MASK_BLOCK, count - i),
                           &filter->predicate, flags + i, own->mask != NULL);
    return flags;
}

static gp_partial sum_masked(const row *own, const char *x, const uint8_t *mask, int64_t count,
                             int64_t selected) {
    gp_partial partial = gp_partial_of_nothing(GP_FLOAT_SUM);
    partial.enclosure = GP_CPU(enclose)(x, mask, own->args->sink.reduction.dtype, count);
    partial.count = selected;
    return partial;
}

static gp_partial reduce_block(const row *own, int64_t first, int64_t count,
                               gp_selection_room *room) {
    const gp_reduction *reduction = &own->args->sink.reduction;
    const char *x =
        GP_CPU(packed_line)(room->line, own->x + first * own->step, own->step, count, own->size);
    const uint8_t *flags = test_block(own, x, first, count, room->flags);
    if (reduction->accumulator == GP_FLOAT_SUM)
        return sum_masked(own, x, flags, count, GP_CPU(count_nonzero)(flags, GP_BOOL, count));
    int64_t kept;
    GP_CPU(copy_if)(NULL, &(gp_copy_if_args){x, own->size, .count = count, .row_items = 1,
                                             .filter.mask.data = flags, .out = room->kept,
                                             .kept = &kept});
    return GP_CPU(reduce_flat)(reduction, room->kept, kept, 0);
}

gp_partial GP_CPU(reduce_selected)(const gp_reduce_args *args, int64_t output,
                                   gp_selection_room *room) {
    const gp_accumulator accumulator = args->sink.reduction.accumulator;
    const int64_t size = gp_dtype_size(args->sink.reduction.dtype);
    const uint8_t *mask = gp_filter_mask(&args->filter);
    const row own = {args, (const char *)args->x.data + output * args->x.outer * size,
                     mask ? mask + output * args->filter.mask.outer : NULL, size,
                     args->x.row * size};
    bool packs_well = accumulator != GP_FLOAT_SUM && own.step == size; /* however sparse */
    if (!args->filter.has_predicate && !packs_well) {
        int64_t selected = GP_CPU(count_nonzero)(own.mask, GP_BOOL, args->rows);
        if (gp_is_sparse(selected, args->rows))
            return reduce_sparse(&own, room);
        if (accumulator == GP_FLOAT_SUM && own.step == size)
            return sum_masked(&own, own.x, own.mask, args->rows, selected);
    }
    gp_partial whole = gp_partial_of_nothing(accumulator);
    for (int64_t first = 0; first < args->rows; first += GP_SELECTED_BLOCK) {
        gp_partial part =
            reduce_block(&own, first, gp_min(GP_SELECTED_BLOCK, args->rows - first), room);
        gp_partial_merge(accumulator, &whole, &part);
    }
    return whole;
}
