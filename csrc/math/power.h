/* x^y as exp(y log x). The exponential magnifies the logarithm's error up to 745 times, so both are
   carried in two parts. That also makes a representable power exact. */
#ifndef GP_POWER_H
#define GP_POWER_H

#include "math/exponential.h"
#include "math/logarithm.h"

/* (2 atanh(s) - 2 s - 2 s^3 / 3) / s^5 in terms of s^2, for |s| < 0.1717. */
GP_DEFINE_POLYNOMIAL(gp_power_series, float, f32, 0x1.999ap-2F, 0x1.245272p-2F, 0x1.dfa59cp-3F)
GP_DEFINE_POLYNOMIAL(gp_power_series, double, f64, 0x1.9999999999b36p-2, 0x1.2492492457192p-2,
                     0x1.c71c722e79e39p-3, 0x1.745ce9813f866p-3, 0x1.3b1efe5b0d7a3p-3,
                     0x1.0f7e30e151a48p-3, 0x1.0e5322da9e9fp-3)

#define GP_TWO_THIRDS(T) GP_BY_WIDTH(T, 0x1.555556p-1, 0x1.5555555555555p-1)
#define GP_TWO_THIRDS_LOW(T) GP_BY_WIDTH(T, -0x1.555556p-26, 0x1.5555555555555p-55)

#define GP_DEFINE_POWER(T, S, F)                                                                   \
    /* k ln 2 + 2 atanh(s), where s = f / (2 + f) is least if 1 + f starts at the root of 1/2. */  \
    GP_INLINE gp_twofold_##S gp_twofold_log_##S(T x) {                                             \
        gp_log_parts_##S parts = gp_split_positive_##S(x, 0.70710678F);                            \
        T inverse = 1 / (2 + parts.f), s = parts.f * inverse;                                      \
        T s_low = fma##F(-s, parts.f, fma##F(-s, (T)2, parts.f)) * inverse;                        \
        gp_twofold_##S z = gp_twofold_product_##S(s, s);                                           \
        gp_twofold_##S cube = gp_twofold_product_##S(z.high, s);                                   \
        gp_twofold_##S factor =                                                                    \
            gp_twofold_fma_##S(z.high, gp_power_series_##S(z.high), GP_TWO_THIRDS(T));             \
        gp_twofold_##S head = gp_twofold_fma_##S(s, 2, parts.k * GP_LN2_HIGH(T));                  \
        gp_twofold_##S sum = gp_twofold_fma_##S(cube.high, factor.high, head.high);                \
        /* The slope of 2 atanh(s) is 2 + 2 z + 2 z^2 + ... */                                     \
        T slope = fma##F(fma##F(z.high, z.high, z.high), (T)2, (T)2);                              \
        T low = fma##F(s_low, slope, head.low + sum.low);                                          \
        low = fma##F(fma##F(z.low, s, cube.low), factor.high, low);                                \
        low = fma##F(cube.high, factor.low + GP_TWO_THIRDS_LOW(T), low);                           \
        sum.low = fma##F(parts.k, GP_LN2_LOW(T), low);                                             \
        return sum;                                                                                \
    }                                                                                              \
                                                                                                   \
    GP_INLINE T gp_exp_of_twofold_##S(gp_twofold_##S x) {                                          \
        T high = gp_confine_##S(x.high, GP_EXP_LEAST(T), GP_EXP_MOST(T));                          \
        gp_octaves_##S octaves = gp_count_octaves_##S(high, 2 * GP_EXPONENT_BIAS(T));              \
        gp_twofold_##S head = gp_twofold_sum_##S(1, octaves.rest);                                 \
        T tail = gp_exp_tail_##S(octaves, high == x.high ? x.low : 0);                             \
        return gp_raise_octaves_##S(head.high + (head.low + tail), octaves.exponent);              \
    }                                                                                              \
                                                                                                   \
    GP_INLINE T gp_power_##S(T x, T y) {                                                           \
        T base = fabs##F(x);                                                                       \
        gp_twofold_##S logarithm = gp_twofold_log_##S(base);                                       \
        gp_twofold_##S exponent =                                                                  \
            gp_twofold_product_##S(y, gp_log_or_special_##S(base, logarithm.high));                \
        exponent.low = fma##F(y, logarithm.low, exponent.low);                                     \
        T size = gp_exp_of_twofold_##S(exponent);                                                  \
        size = base == 1 ? 1 : size;                                                               \
        size = y == 0 ? 1 : size;                                                                  \
        /* A negative base keeps its sign if y is odd; if finite, it has no fractional power. */   \
        T half = 0.5F * y;                                                                         \
        T if_whole = rint##F(half) == half ? size : copysign##F(size, x);                          \
        T if_fractional = x < 0 ? (T)NAN : size;                                                   \
        if_fractional = base == (T)INFINITY ? size : if_fractional;                                \
        return rint##F(y) == y ? if_whole : if_fractional;                                         \
    }
GP_IN_BOTH_WIDTHS(GP_DEFINE_POWER)

#endif
