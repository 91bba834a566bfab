/* exp, expm1 and tanh. Cody and Waite's reduction writes x as n ln 2 + r, with |r| < 0.3475. */
#ifndef GP_EXPONENTIAL_H
#define GP_EXPONENTIAL_H

#include "math/elementary.h"

/* (exp(r) - 1 - r) / r^2 for |r| < 0.3475. */
GP_DEFINE_POLYNOMIAL(gp_exp_series, float, f32, 0x1.fffffcp-2F, 0x1.555492p-3F, 0x1.555858p-5F,
                     0x1.1239e6p-7F, 0x1.6ab2bcp-10F)
GP_DEFINE_POLYNOMIAL(gp_exp_series, double, f64, 0x1.000000000000ap-1, 0x1.5555555555501p-3,
                     0x1.55555555506ecp-5, 0x1.1111111126ecdp-7, 0x1.6c16c18479865p-10,
                     0x1.a01a012c7f7c8p-13, 0x1.a019992fe40cdp-16, 0x1.71df2292381c5p-19,
                     0x1.28ae49b2271dcp-22, 0x1.ad82e57a6d0dfp-26)

/* The same with one more term, since exp(r) - 1 is smaller than exp(r). */
GP_DEFINE_POLYNOMIAL(gp_expm1_series, float, f32, 0x1p-1F, 0x1.555554p-3F, 0x1.5554f8p-5F,
                     0x1.1112c8p-7F, 0x1.6d3ab6p-10F, 0x1.9e9aa6p-13F)
GP_DEFINE_POLYNOMIAL(gp_expm1_series, double, f64, 0x1p-1, 0x1.5555555555559p-3,
                     0x1.5555555555557p-5, 0x1.111111110f72ep-7, 0x1.6c16c16c18538p-10,
                     0x1.a01a01af9517ap-13, 0x1.a01a0192a82p-16, 0x1.71ddf92b1ba34p-19,
                     0x1.27e513ff8b242p-22, 0x1.af5d5ab5290f4p-26, 0x1.1f0e16a2aa1f3p-29)

/* Beyond these, exp rounds to zero or to infinity. */
#define GP_EXP_LEAST(T) GP_BY_WIDTH(T, -104, -746)
#define GP_EXP_MOST(T) GP_BY_WIDTH(T, 89, 710)
/* Beyond this, exp(-x) is lost beside 1. */
#define GP_EXP_NEGLIGIBLE(T) GP_BY_WIDTH(T, 20, 40)

#define GP_DEFINE_EXP(T, S, F)                                                                     \
    typedef struct {                                                                               \
        T n;                                                                                       \
        T rest;               /* exactly x - n GP_LN2_HIGH */                                      \
        gp_word_##S exponent; /* n + bias in the lowest bits */                                    \
    } gp_octaves_##S;                                                                              \
                                                                                                   \
    GP_INLINE gp_octaves_##S gp_count_octaves_##S(T x, T bias) {                                   \
        T rounded = fma##F(x, GP_LOG2_E(T), GP_ROUNDER(T) + bias);                                 \
        T n = rounded - (GP_ROUNDER(T) + bias);                                                    \
        gp_octaves_##S octaves = {n, fma##F(n, -GP_LN2_HIGH(T), x), gp_to_word_##S(rounded)};      \
        return octaves;                                                                            \
    }                                                                                              \
                                                                                                   \
    /* x 2^n, given n plus twice the bias. Two factors reach the subnormals and infinity. */       \
    GP_INLINE T gp_raise_octaves_##S(T x, gp_word_##S exponent) {                                  \
        gp_word_##S first = exponent >> 1 << GP_FRACTION_BITS(T);                                  \
        gp_word_##S second = (exponent << GP_FRACTION_BITS(T)) - first;                            \
        return x * gp_from_word_##S(first) * gp_from_word_##S(second);                             \
    }                                                                                              \
                                                                                                   \
    GP_INLINE T gp_exp_##S(T x) {                                                                  \
        x = gp_confine_##S(x, GP_EXP_LEAST(T), GP_EXP_MOST(T));                                    \
        gp_octaves_##S octaves = gp_count_octaves_##S(x, 2 * GP_EXPONENT_BIAS(T));                 \
        T r = fma##F(octaves.n, -GP_LN2_LOW(T), octaves.rest);                                     \
        T slope = fma##F(r, gp_exp_series_##S(r), (T)1);                                           \
        return gp_raise_octaves_##S(fma##F(r, slope, (T)1), octaves.exponent);                     \
    }
GP_IN_BOTH_WIDTHS(GP_DEFINE_EXP)

#define GP_DEFINE_EXPM1(T, S, F)                                                                   \
    /* exp(r) - 1 - octaves.rest, where r includes a small `extra`. */                             \
    GP_INLINE T gp_exp_tail_##S(gp_octaves_##S octaves, T extra) {                                 \
        T low = fma##F(octaves.n, -GP_LN2_LOW(T), extra), r = octaves.rest + low;                  \
        return fma##F(r * r, gp_expm1_series_##S(r), low);                                         \
    }                                                                                              \
                                                                                                   \
    /* Halved, because 2^n can overflow where the result does not. */                              \
    GP_INLINE gp_twofold_##S gp_half_expm1_##S(T x) {                                              \
        gp_octaves_##S octaves = gp_count_octaves_##S(x, GP_EXPONENT_BIAS(T) - 1);                 \
        T scale = gp_from_word_##S(octaves.exponent << GP_FRACTION_BITS(T));                       \
        gp_twofold_##S half = gp_twofold_fma_##S(scale, octaves.rest, scale - 0.5F);               \
        half.low = fma##F(scale, gp_exp_tail_##S(octaves, 0), half.low);                           \
        return half;                                                                               \
    }                                                                                              \
                                                                                                   \
    GP_INLINE T gp_expm1_##S(T x) {                                                                \
        gp_twofold_##S half =                                                                      \
            gp_half_expm1_##S(gp_confine_##S(x, -GP_EXP_NEGLIGIBLE(T), GP_EXP_MOST(T)));           \
        T result = 2 * (half.high + half.low);                                                     \
        /* Halving would lose a subnormal's last bit, and the sums the sign of zero. */            \
        return fabs##F(x) < 2 * GP_LEAST_NORMAL(T) ? x : result;                                   \
    }                                                                                              \
                                                                                                   \
    /* t / (t + 1) for t = expm1(2 |x|) / 2, corrected by the division's remainder. */             \
    GP_INLINE T gp_tanh_##S(T x) {                                                                 \
        T doubled = 2 * fabs##F(x);                                                                \
        gp_twofold_##S t =                                                                         \
            gp_half_expm1_##S(GP_EXP_NEGLIGIBLE(T) < doubled ? GP_EXP_NEGLIGIBLE(T) : doubled);    \
        t = gp_twofold_sum_##S(t.high, t.low);                                                     \
        T inverse = 1 / (t.high + 1), quotient = t.high * inverse;                                 \
        T remainder = fma##F(t.low, inverse, fma##F(-quotient, t.high, t.high) - quotient);        \
        return copysign##F(fma##F(remainder, inverse, quotient), x);                               \
    }
GP_IN_BOTH_WIDTHS(GP_DEFINE_EXPM1)

#endif
