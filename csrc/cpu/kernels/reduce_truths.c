/* `any` and `all` down contiguous columns, in the results themselves. */
#include "cpu/kernels/isa.h"

enum { BLOCK = 4096 }; /* results that stay in L1 */

static void join_row(uint8_t *restrict results, const void *row, gp_dtype dtype, int64_t count,
                     bool needs_all) {
#define JOIN(bits)                                                                                 \
    for (int64_t i = 0; i < count; i++) {                                                          \
        bool is_true = (((const uint##bits##_t *)row)[i] & (uint##bits##_t)value_bits) != 0;       \
        results[i] = needs_all ? results[i] & is_true : results[i] | is_true;                      \
    }
    const uint64_t value_bits = gp_value_bits(dtype);
    GP_DISPATCH_BITS(gp_dtype_size(dtype), JOIN)
#undef JOIN
}

void GP_CPU(reduce_truths)(const gp_reduce_args *args) {
    const gp_dtype dtype = args->sink.reduction.dtype;
    const bool needs_all = args->sink.reduction.op == GP_ALL;
    for (int64_t outer = 0; outer < args->outer; outer++)
        for (int64_t column = 0; column < args->columns; column += BLOCK) {
            int64_t count = gp_min(BLOCK, args->columns - column);
            uint8_t *results = (uint8_t *)args->sink.results + outer * args->columns + column;
            memset(results, needs_all, (size_t)count);
            for (int64_t row = 0; row < args->rows; row++)
                join_row(results,
                         (const char *)args->x.data +
                             gp_dtype_size(dtype) *
                                 (outer * args->x.outer + row * args->x.row + column),
                         dtype, count, needs_all);
        }
}
