/* A predicate, on a block of items. */
#include "cpu/kernels/isa.h"

void GP_CPU(test_ranges)(const void *x, int64_t itemsize, int64_t count, const gp_range *ranges,
                         int range_count, uint8_t *restrict flags) {
    memset(flags, 0, (size_t)count);
#define TEST(bits)                                                                                 \
    for (int range = 0; range < range_count; range++) {                                            \
        const uint##bits##_t *items = x, low = (uint##bits##_t)ranges[range].low;                  \
        const uint##bits##_t span = (uint##bits##_t)ranges[range].span;                            \
        for (int64_t i = 0; i < count; i++)                                                        \
            flags[i] |= (uint##bits##_t)(items[i] - low) <= span;                                  \
    }
    GP_DISPATCH_BITS(itemsize, TEST)
#undef TEST
}

void GP_CPU(mask_items)(const void *x, int64_t itemsize, int64_t count,
                        const gp_predicate *predicate, uint8_t *flags, bool narrows) {
    uint8_t passing[GP_MASK_BLOCK];
    GP_CPU(test_ranges)(x, itemsize, count, predicate->ranges, predicate->count,
                        narrows ? passing : flags);
    for (int64_t i = 0; narrows && i < count; i++)
        flags[i] = passing[i] & (flags[i] != 0);
}
