#include "cpu/kernels/sort_by_counting.h"

enum { FEWEST_COUNTED_ITEMS = 64, ITEMS_PER_COUNTED_KEY = 4 };

bool GP_CPU(sorted_by_counting)(const gp_radix_args *run) {
    const gp_order order = run->order;
    const int64_t count = run->count;
    uint64_t range[2];
    if (order.infinity || count < FEWEST_COUNTED_ITEMS || count > UINT32_MAX)
        return false;
    gp_radix_args first_few = *run;
    first_few.count = FEWEST_COUNTED_ITEMS / 4;
    gp_measure_run(first_few, range);
    const uint64_t most = (uint64_t)gp_min(count / ITEMS_PER_COUNTED_KEY, GP_MOST_COUNTED_KEYS);
    if (range[1] - range[0] < most)
        gp_measure_run(*run, range);
    const uint64_t least = range[0], span = range[1] - least;
    if (span >= most)
        return false;
    uint32_t counts[GP_MOST_COUNTED_KEYS];
    memset(counts, 0, (size_t)(span + 1) * sizeof *counts);
#define COUNT(bits)                                                                                \
    do {                                                                                           \
        const uint##bits##_t *items = (const uint##bits##_t *)run->from.items;                     \
        uint##bits##_t *out = (uint##bits##_t *)run->to.items;                                     \
        for (int64_t i = 0; i < count; i++) {                                                      \
            uint64_t key = gp_order_key64(items[i], &order, false) - least;                        \
            counts[key < span ? key : span]++;                                                     \
        }                                                                                          \
        for (uint64_t key = 0; key <= span; out += counts[key++]) {                                \
            uint##bits##_t item = (uint##bits##_t)gp_order_item64(least + key, &order, false);     \
            for (int64_t i = 0, copies = counts[key]; i < copies; i++)                             \
                out[i] = item;                                                                     \
        }                                                                                          \
    } while (0)
    GP_DISPATCH_BITS(order.itemsize, COUNT)
#undef COUNT
    return true;
}

/* In a very short line, an item's place is the number of those that go before it. */
static void rank_block(const gp_sort_args *args, int64_t first, int64_t count) {
    const gp_line_parts parts = {args->order, args->x, NULL, args->lines, args->length, 0};
    const int64_t length = args->length;
    int64_t *indices = args->indices;
    void *values = args->values;
    gp_key_block block;
    GP_CPU(load_keys)(&block, &parts, first, count, 0);
#define RANK(item_bits, key_bits, is_float)                                                        \
    for (int64_t start = 0; start < count; start += length) {                                      \
        const uint##key_bits##_t *keys = block.keys##key_bits + start;                             \
        uint64_t places = 0; /* four bits each */                                                  \
        for (int64_t i = 1; i < length; i++)                                                       \
            for (int64_t j = 0; j < i; j++)                                                        \
                places += (uint64_t)1 << 4 * (keys[j] <= keys[i] ? i : j);                         \
        for (int64_t line = first + start, i = 0; i < length; i++, places >>= 4)                   \
            if (indices)                                                                           \
                indices[line + (int64_t)(places & 15)] = i;                                        \
            else                                                                                   \
                ((uint##item_bits##_t *)values)[line + (int64_t)(places & 15)] =                   \
                    ((const uint##item_bits##_t *)parts.x)[line + i];                              \
    }
    GP_DISPATCH_ORDER(&args->order, RANK)
#undef RANK
}

void GP_CPU(rank_lines)(const gp_sort_args *args) {
    int64_t items = args->lines * args->length;
    int64_t block = GP_KEY_BLOCK / args->length * args->length;
    for (int64_t first = 0; first < items; first += block)
        rank_block(args, first, gp_min(block, items - first));
}
