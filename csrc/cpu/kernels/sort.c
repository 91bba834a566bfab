/* A radix sort from the most significant digit, which is cut from each bucket's own range of keys.
   Items keep their bits, and short runs end in an insertion sort. */
#include "cpu/kernels/keys.h"

enum { SHORT_RUN = 24 };

gp_status GP_CPU(key_range)(const gp_context *context, const gp_key_range_args *args) {
    (void)context;
    const gp_order order = args->order;
#define RANGE(item_bits, key_bits, is_float)                                                       \
    do {                                                                                           \
        const uint##item_bits##_t *items = (const uint##item_bits##_t *)args->from.items;          \
        uint##key_bits##_t least = UINT##key_bits##_MAX, greatest = 0;                             \
        for (int64_t i = 0; i < args->count; i++) {                                                \
            uint##key_bits##_t key = gp_order_key##key_bits(items[i], &order, is_float);           \
            least = key < least ? key : least;                                                     \
            greatest = key > greatest ? key : greatest;                                            \
        }                                                                                          \
        args->range[0] = least;                                                                    \
        args->range[1] = greatest;                                                                 \
    } while (0)
    GP_DISPATCH_ORDER(&order, RANGE)
#undef RANGE
    return GP_OK;
}

/* Of a block of items, in a loop that is vectorised. */
static void find_digits(uint16_t *restrict digits, const gp_count_digits_args *args, int64_t first,
                        int64_t count) {
    const gp_order order = args->order;
    int shift = args->shift;
#define FIND(item_bits, key_bits, is_float)                                                        \
    do {                                                                                           \
        const uint##item_bits##_t *items = (const uint##item_bits##_t *)args->from.items + first;  \
        uint##key_bits##_t least = (uint##key_bits##_t)args->range[0];                             \
        for (int64_t i = 0; i < count; i++)                                                        \
            digits[i] =                                                                            \
                (uint16_t)((gp_order_key##key_bits(items[i], &order, is_float) - least) >> shift); \
    } while (0)
    GP_DISPATCH_ORDER(&order, FIND)
#undef FIND
    /* Another thread may be writing the user's array, which must not send a digit astray. */
    uint16_t last = (uint16_t)((args->range[1] - args->range[0]) >> shift);
    for (int64_t i = 0; i < count; i++)
        digits[i] = digits[i] < last ? digits[i] : last;
}

gp_status GP_CPU(count_digits)(const gp_context *context, const gp_count_digits_args *args) {
    (void)context;
    uint16_t digits[GP_KEY_BLOCK];
    int64_t *counts = args->table;
    for (int64_t first = 0; first < args->count; first += GP_KEY_BLOCK) {
        int64_t count = gp_min(GP_KEY_BLOCK, args->count - first);
        find_digits(digits, args, first, count);
        for (int64_t i = 0; i < count; i++)
            counts[digits[i]]++;
    }
    return GP_OK;
}

gp_status GP_CPU(scatter_digits)(const gp_context *context, const gp_scatter_digits_args *args) {
    (void)context;
    uint16_t digits[GP_KEY_BLOCK];
    const gp_run from = args->from, to = args->to;
    int64_t *places = args->table, first_index = args->first_index, last = args->room - 1;
    for (int64_t first = 0; first < args->count; first += GP_KEY_BLOCK) {
        int64_t end = gp_min(first + GP_KEY_BLOCK, args->count);
        find_digits(digits, args, first, end - first);
#define SCATTER(bits)                                                                              \
    for (int64_t i = first; i < end; i++) {                                                        \
        int64_t place = gp_min(places[digits[i - first]]++, last);                                 \
        ((uint##bits##_t *)to.items)[place] = ((const uint##bits##_t *)from.items)[i];             \
        if (to.indices)                                                                            \
            to.indices[place] = from.indices ? from.indices[i] : first_index + i;                  \
    }
        GP_DISPATCH_BITS(args->order.itemsize, SCATTER)
#undef SCATTER
    }
    return GP_OK;
}

static void copy_run(gp_run to, gp_run from, int64_t count, int itemsize) {
    if (to.items == from.items)
        return;
    memcpy(to.items, from.items, (size_t)(count * itemsize));
    for (int64_t i = 0; to.indices && i < count; i++)
        to.indices[i] = from.indices ? from.indices[i] : i;
}

/* No item may be more than SHORT_RUN from its place. */
static void insertion_sort(gp_order order, gp_run run, int64_t count) {
#define INSERT(item_bits, key_bits, is_float)                                                      \
    for (int64_t i = 1; i < count; i++) {                                                          \
        uint##item_bits##_t *items = (uint##item_bits##_t *)run.items, item = items[i];            \
        uint##key_bits##_t key = gp_order_key##key_bits(item, &order, is_float);                   \
        int64_t place = i, index = run.indices ? run.indices[i] : 0;                               \
        for (; place > 0 && gp_order_key##key_bits(items[place - 1], &order, is_float) > key;      \
             place--) {                                                                            \
            items[place] = items[place - 1];                                                       \
            if (run.indices)                                                                       \
                run.indices[place] = run.indices[place - 1];                                       \
        }                                                                                          \
        items[place] = item;                                                                       \
        if (run.indices)                                                                           \
            run.indices[place] = index;                                                            \
    }
    GP_DISPATCH_ORDER(&order, INSERT)
#undef INSERT
}

static void finish_short(const gp_sort_run_args *args, gp_run from, int64_t first, int64_t end) {
    int size = args->order.itemsize;
    gp_run to = gp_run_from(args->to, first, size);
    copy_run(to, gp_run_from(from, first, size), end - first, size);
    insertion_sort(args->order, to, end - first);
}

/* NOLINTNEXTLINE(misc-no-recursion): each level takes at least 5 bits of the key */
gp_status GP_CPU(sort_run)(const gp_context *context, const gp_sort_run_args *args) {
    int size = args->order.itemsize;
    uint64_t range[2] = {0, 0};
    gp_sort_run_args step = *args;
    step.range = range;
    step.room = args->count;
    if (args->count <= SHORT_RUN) {
        finish_short(args, args->from, 0, args->count);
        return GP_OK;
    }
    GP_CPU(key_range)(context, &step);
    if (range[0] == range[1]) {
        copy_run(args->to, args->from, args->count, size);
        return GP_OK;
    }
    int bits = (int)gp_min(GP_DIGIT_BITS, 65 - __builtin_clzll((uint64_t)args->count));
    step.shift = gp_digit_shift(range, bits);
    step.to = args->from.items == args->to.items ? args->spare : args->to;
    int64_t digits = (int64_t)((range[1] - range[0]) >> step.shift) + 1, *places = args->table;
    memset(places, 0, (size_t)digits * sizeof *places);
    GP_CPU(count_digits)(context, &step);
    for (int64_t digit = 0, place = 0; digit < digits; digit++) {
        place += places[digit];
        places[digit] = place - places[digit];
    }
    GP_CPU(scatter_digits)(context, &step);
    if (step.shift == 0) {
        copy_run(args->to, step.to, args->count, size);
        return GP_OK;
    }
    int64_t finished = 0;
    for (int64_t digit = 0, start = 0; digit < digits; digit++) {
        int64_t end = gp_max(start, gp_min(places[digit], args->count));
        if (end - start > SHORT_RUN) {
            finish_short(args, step.to, finished, start);
            gp_sort_run_args bucket = gp_bucket_of(args, step.to, start, end - start);
            bucket.table = places + digits;
            GP_CPU(sort_run)(context, &bucket);
            finished = end;
        }
        start = end;
    }
    finish_short(args, step.to, finished, args->count);
    return GP_OK;
}

int64_t GP_CPU(sort_scratch_bytes)(const gp_sort_args *args) {
    return GP_RADIX_TABLE_WORDS * (int64_t)sizeof(int64_t) + gp_radix_spare_bytes(args);
}

gp_status GP_CPU(sort)(const gp_context *context, const gp_sort_args *args) {
    int64_t *table = args->scratch;
    for (int64_t line = 0; line < args->lines; line++) {
        gp_sort_run_args run = gp_run_of_line(args, line, (char *)(table + GP_RADIX_TABLE_WORDS));
        run.table = table;
        GP_CPU(sort_run)(context, &run);
    }
    return GP_OK;
}
