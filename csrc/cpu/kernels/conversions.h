/* Integers as doubles, in forms that vectorise: before AVX-512 no instruction converts 64 bits. */
#ifndef GP_CPU_CONVERSIONS_H
#define GP_CPU_CONVERSIONS_H

#include "math/narrow.h"

/* It is below 2^52. */
GP_INLINE double gp_double_of_count(int64_t count) {
    return gp_bits_double((uint64_t)count | gp_double_bits(0x1p52)) - 0x1p52;
}

/* Its halves convert exactly, so only their sum rounds. */
GP_INLINE double gp_double_of_integer(uint64_t bits, bool is_signed) {
    uint64_t bias = is_signed ? (uint64_t)1 << 31 : 0;
    double upper = gp_double_of_count((int64_t)(bits >> 32 ^ bias)) - (double)bias;
    return upper * 0x1p32 + gp_double_of_count((int64_t)(bits & UINT32_MAX));
}

/* As gp_load_double. */
GP_INLINE double gp_load_widened(const void *x, gp_dtype dtype, int64_t i) {
    return dtype == GP_I64 || dtype == GP_U64
               ? gp_double_of_integer(((const uint64_t *)x)[i], dtype == GP_I64)
               : gp_load_double(x, dtype, i);
}

#endif
