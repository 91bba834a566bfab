/* The accumulator of cumsum: float64 for a float result, and otherwise 64 bits that wrap. */
#ifndef GP_CUMSUM_H
#define GP_CUMSUM_H

#include "math/narrow.h"

typedef union {
    double real;
    uint64_t integer;
} gp_cumsum_total;

/* Only -0 leaves every float as it is, -0 included. */
GP_INLINE gp_cumsum_total gp_cumsum_zero(bool real) {
    gp_cumsum_total zero;
    zero.integer = real ? gp_sign_bit(GP_F64) : 0;
    return zero;
}

GP_INLINE gp_cumsum_total gp_cumsum_add(gp_cumsum_total a, gp_cumsum_total b, bool real) {
    if (real)
        a.real += b.real;
    else
        a.integer += b.integer;
    return a;
}

GP_INLINE gp_cumsum_total gp_cumsum_load(const void *items, gp_dtype dtype, int64_t i, bool real) {
    gp_cumsum_total item;
    if (real)
        item.real = gp_load_double(items, dtype, i);
    else
        item.integer = gp_integer_of(gp_load_bits(items, gp_dtype_size(dtype), i), dtype);
    return item;
}

GP_INLINE void gp_cumsum_store(void *items, gp_dtype dtype, int64_t i, gp_cumsum_total sum) {
    uint64_t bits = gp_is_float(dtype) ? gp_narrow(sum.real, dtype)
                    : dtype == GP_BOOL ? sum.integer != 0
                                       : sum.integer;
    gp_store_bits((char *)items + i * gp_dtype_size(dtype), dtype, bits);
}

#endif
