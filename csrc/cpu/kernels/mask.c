/* A predicate's mask. */
#include "cpu/kernels/isa.h"

static void test_ranges(const void *x, int64_t itemsize, int64_t count,
                        const gp_predicate *predicate, uint8_t *restrict flags) {
    memset(flags, 0, (size_t)count);
#define TEST(bits)                                                                                 \
    for (int range = 0; range < predicate->count; range++) {                                       \
        const uint##bits##_t *items = x, low = (uint##bits##_t)predicate->ranges[range].low;       \
        const uint##bits##_t span = (uint##bits##_t)predicate->ranges[range].span;                 \
        for (int64_t i = 0; i < count; i++)                                                        \
            flags[i] |= (uint##bits##_t)(items[i] - low) <= span;                                  \
    }
    GP_DISPATCH_BITS(itemsize, TEST)
#undef TEST
}

void GP_CPU(mask_items)(const void *x, int64_t itemsize, int64_t count,
                        const gp_predicate *predicate, uint8_t *flags, bool narrows) {
    uint8_t passing[GP_MASK_BLOCK];
    test_ranges(x, itemsize, count, predicate, narrows ? passing : flags);
    for (int64_t i = 0; narrows && i < count; i++)
        flags[i] = passing[i] & (flags[i] != 0);
}

gp_status GP_CPU(mask)(const gp_context *context, const gp_mask_args *args) {
    (void)context;
    for (int64_t from = 0; from < args->count; from += GP_MASK_BLOCK)
        test_ranges((const char *)args->x + from * args->itemsize, args->itemsize,
                    gp_min(GP_MASK_BLOCK, args->count - from), &args->predicate, args->mask + from);
    return GP_OK;
}
