/* One level of a radix sort, whose digit is cut from the run's own range of keys. */
#include "backend/radix.h"
#include "cpu/kernels/keys.h"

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
    if (args->is_in_order)
        *args->is_in_order = GP_CPU(are_in_order)(&order, args->from.items, args->count);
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

gp_status GP_CPU(fill_digits)(const gp_context *context, const gp_fill_digits_args *args) {
    (void)context;
    const int64_t *starts = args->table, end = args->first_index + args->count;
    for (int64_t digit = 0, place = args->first_index; place < end; digit++) {
        uint64_t item = gp_order_item64(args->range[0] + (uint64_t)digit, &args->order, false);
        int64_t count = gp_max(0, gp_min(starts[digit + 1], end) - place);
#define FILL(bits)                                                                                 \
    for (uint##bits##_t *out = (uint##bits##_t *)args->to.items + place, *stop = out + count;      \
         out < stop; out++)                                                                        \
    *out = (uint##bits##_t)item
        GP_DISPATCH_BITS(args->order.itemsize, FILL)
#undef FILL
        place += count;
    }
    return GP_OK;
}
