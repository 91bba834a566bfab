/* The accumulator of cumsum: float64 for a float result, and otherwise 64 bits that wrap. */
#ifndef GP_RUNNING_SUM_H
#define GP_RUNNING_SUM_H

#include "math/narrow.h"

typedef union {
    double real;
    uint64_t integer;
} gp_running_sum;

/* Only -0 leaves every float as it is, -0 included. */
GP_INLINE gp_running_sum gp_running_zero(bool real) {
    gp_running_sum zero;
    zero.integer = real ? gp_sign_bit(GP_F64) : 0;
    return zero;
}

GP_INLINE gp_running_sum gp_running_add(gp_running_sum a, gp_running_sum b, bool real) {
    if (real)
        a.real += b.real;
    else
        a.integer += b.integer;
    return a;
}

GP_INLINE gp_running_sum gp_running_load(const void *items, gp_dtype dtype, int64_t i, bool real) {
    gp_running_sum item;
    if (real)
        item.real = gp_load_double(items, dtype, i);
    else
        item.integer = gp_integer_of(gp_load_bits(items, gp_dtype_size(dtype), i), dtype);
    return item;
}

GP_INLINE void gp_running_store(void *items, gp_dtype dtype, int64_t i, gp_running_sum sum) {
    uint64_t bits = gp_is_float(dtype) ? gp_narrow(sum.real, dtype)
                    : dtype == GP_BOOL ? sum.integer != 0
                                       : sum.integer;
    gp_store_bits((char *)items + i * gp_dtype_size(dtype), dtype, bits);
}

#endif
