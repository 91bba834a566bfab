#include "cpu/kernels/keys.h"

int64_t GP_CPU(load_keys)(gp_key_block *restrict block, const gp_line_parts *parts, int64_t first,
                          int64_t count, uint64_t filler) {
    const gp_order order = parts->order;
    const uint8_t *mask = parts->mask ? parts->mask + first : NULL;
    const char *x = (const char *)parts->x + first * order.itemsize;
    uint32_t dropped = 0;
#define LOAD(item_bits, key_bits, is_float)                                                        \
    do {                                                                                           \
        const uint##item_bits##_t *items = (const uint##item_bits##_t *)x;                         \
        uint##key_bits##_t *keys = block->keys##key_bits;                                          \
        int64_t i = 0;                                                                             \
        for (; i + 64 <= count; i += 64) {                                                         \
            gp_prefetch_ahead(items + i + GP_KEY_BLOCK / 2, 64 * sizeof *items);                   \
            for (int j = 0; j < 64; j++)                                                           \
                keys[i + j] = gp_order_key##key_bits(items[i + j], &order, is_float);              \
        }                                                                                          \
        for (; i < count; i++)                                                                     \
            keys[i] = gp_order_key##key_bits(items[i], &order, is_float);                          \
        for (i = 0; mask && i < count; i++) {                                                      \
            dropped += !mask[i];                                                                   \
            keys[i] = mask[i] ? keys[i] : (uint##key_bits##_t)filler;                              \
        }                                                                                          \
    } while (0)
    GP_DISPATCH_ORDER(&order, LOAD)
#undef LOAD
    return dropped;
}

bool GP_CPU(are_in_order)(const gp_order *given, const void *items, int64_t count) {
    const gp_order order = *given;
    for (int64_t first = 1, block = 16; first < count; first += block, block = GP_KEY_BLOCK / 4) {
        int64_t end = gp_min(first + block, count);
#define COMPARE(item_bits, key_bits, is_float)                                                     \
    do {                                                                                           \
        const uint##item_bits##_t *own = items;                                                    \
        uint##key_bits##_t falls = 0;                                                              \
        for (int64_t i = first; i < end; i++)                                                      \
            falls |= gp_order_key##key_bits(own[i], &order, is_float) <                            \
                     gp_order_key##key_bits(own[i - 1], &order, is_float);                         \
        if (falls)                                                                                 \
            return false;                                                                          \
    } while (0)
        GP_DISPATCH_ORDER(&order, COMPARE)
#undef COMPARE
    }
    return true;
}
