/* log, log1p, log2 and log10. Each writes its argument as 2^k (1 + f), with f in [-1/4, 1/2). */
#ifndef GP_LOGARITHM_H
#define GP_LOGARITHM_H

#include "math/elementary.h"

/* (log(1 + f) - f) / f^2 for f in [-1/4, 1/2]. */
GP_DEFINE_POLYNOMIAL(gp_log_series, float, f32, -0x1p-1F, 0x1.5555a2p-2F, -0x1.00003ap-2F,
                     0x1.9969fep-3F, -0x1.54f28cp-3F, 0x1.2884dcp-3F, -0x1.0d6fc8p-3F,
                     0x1.ac2494p-4F, -0x1.70cc2p-5F)

/* (2 atanh(s) - 2 s) / s^3 in terms of s^2, for |s| <= 1/5. */
GP_DEFINE_POLYNOMIAL(gp_atanh_series, double, f64, 0x1.555555555554fp-1, 0x1.999999999c174p-2,
                     0x1.24924921e4d7bp-2, 0x1.c71c748f1d67dp-3, 0x1.745c4b0864049p-3,
                     0x1.3b35ba704dd49p-3, 0x1.0dcc08bfb1c16p-3, 0x1.1b7e5e71f59cap-3)

/* log(1 + f) - f + extra. */
GP_INLINE float gp_log_tail_f32(float f, float extra) {
    return fmaf(f * gp_log_series_f32(f), f, extra);
}

/* A series in f would be too long here. With s = f / (2 + f), log(1 + f) is 2 atanh(s), and 2 s is
   f - f^2 / 2 + s f^2 / 2, in which the error of s counts for little. */
GP_INLINE double gp_log_tail_f64(double f, double extra) {
    double s = f / (2 + f), z = s * s, half = 0.5 * f;
    return fma(-half, f, fma(s, fma(z, gp_atanh_series_f64(z), half * f), extra));
}

#define GP_LOG2_E_LOW(T) GP_BY_WIDTH(T, 0x1.4ae0cp-26, 0x1.777d0ffda0d24p-56)
#define GP_LOG10_E(T) GP_BY_WIDTH(T, 0x1.bcb7b2p-2, 0x1.bcb7b1526e50ep-2)
#define GP_LOG10_E_LOW(T) GP_BY_WIDTH(T, -0x1.5b235ep-27, 0x1.95355baaafad3p-57)
/* The high part is short, as that of ln 2 is. */
#define GP_LOG10_2_HIGH(T) GP_BY_WIDTH(T, 0x1.3442p-2, 0x1.34413509f78p-2)
#define GP_LOG10_2_LOW(T) GP_BY_WIDTH(T, -0x1.95ec1p-19, 0x1.fef311f12b358p-46)

#define GP_DEFINE_LOG_PARTS(T, S, F)                                                               \
    typedef struct {                                                                               \
        T k, f;                                                                                    \
    } gp_log_parts_##S;                                                                            \
                                                                                                   \
    /* Of a normal, positive number, with 1 + f in [least, 2 least). */                            \
    GP_INLINE gp_log_parts_##S gp_split_normal_##S(T x, T least) {                                 \
        gp_word_##S shifted = gp_to_word_##S(x) + (gp_to_word_##S(1) - gp_to_word_##S(least));     \
        gp_word_##S fraction = shifted & (gp_to_word_##S(GP_LEAST_NORMAL(T)) - 1);                 \
        T biased =                                                                                 \
            gp_from_word_##S(gp_to_word_##S(GP_WHOLE(T)) + (shifted >> GP_FRACTION_BITS(T)));      \
        gp_log_parts_##S parts = {biased - (GP_WHOLE(T) + GP_EXPONENT_BIAS(T)),                    \
                                  gp_from_word_##S(fraction + gp_to_word_##S(least)) - 1};         \
        return parts;                                                                              \
    }                                                                                              \
                                                                                                   \
    GP_INLINE gp_log_parts_##S gp_split_positive_##S(T x, T least) {                               \
        bool subnormal = x < GP_LEAST_NORMAL(T);                                                   \
        gp_log_parts_##S parts = gp_split_normal_##S(subnormal ? x * GP_WHOLE(T) : x, least);      \
        parts.k = subnormal ? parts.k - GP_FRACTION_BITS(T) : parts.k;                             \
        return parts;                                                                              \
    }                                                                                              \
                                                                                                   \
    /* The logarithm of x, given what it is if x is positive and finite. */                        \
    GP_INLINE T gp_log_or_special_##S(T x, T usual) {                                              \
        T result = x < (T)INFINITY ? usual : x;                                                    \
        result = x < 0 ? (T)NAN : result;                                                          \
        return x == 0 ? -(T)INFINITY : result;                                                     \
    }
GP_IN_BOTH_WIDTHS(GP_DEFINE_LOG_PARTS)

#define GP_DEFINE_LOGARITHMS(T, S, F)                                                              \
    GP_INLINE T gp_log_of_parts_##S(gp_log_parts_##S parts) {                                      \
        T rest = parts.f + gp_log_tail_##S(parts.f, parts.k * GP_LN2_LOW(T));                      \
        return fma##F(parts.k, GP_LN2_HIGH(T), rest);                                              \
    }                                                                                              \
                                                                                                   \
    GP_INLINE T gp_log_##S(T x) {                                                                  \
        return gp_log_or_special_##S(x, gp_log_of_parts_##S(gp_split_positive_##S(x, 0.75F)));     \
    }                                                                                              \
                                                                                                   \
    /* 1 + x is rounded, but f = 2^-k x + (2^-k - 1) is exact until the 1 no longer matters. */    \
    GP_INLINE T gp_log1p_##S(T x) {                                                                \
        T sum = 1 + x;                                                                             \
        gp_log_parts_##S parts = gp_split_normal_##S(sum, 0.75F);                                  \
        T scale = gp_from_word_##S(gp_to_word_##S(GP_ROUNDER(T) + GP_EXPONENT_BIAS(T) - parts.k)   \
                                   << GP_FRACTION_BITS(T));                                        \
        parts.f = x < GP_WHOLE(T) ? fma##F(x, scale, scale - 1) : parts.f;                         \
        return copysign##F(gp_log_or_special_##S(sum, gp_log_of_parts_##S(parts)), x);             \
    }                                                                                              \
                                                                                                   \
    /* offset + factor log(1 + f). The two largest terms may cancel, so their sum is exact. */     \
    GP_INLINE T gp_rebase_log_##S(T f, gp_twofold_##S factor, gp_twofold_##S offset) {             \
        gp_twofold_##S linear = gp_twofold_product_##S(f, factor.high);                            \
        gp_twofold_##S head = gp_twofold_sum_##S(offset.high, linear.high);                        \
        T low = fma##F(f, factor.low, offset.low) + (linear.low + head.low);                       \
        return head.high + fma##F(gp_log_tail_##S(f, 0), factor.high, low);                        \
    }                                                                                              \
                                                                                                   \
    GP_INLINE T gp_log2_##S(T x) {                                                                 \
        gp_log_parts_##S parts = gp_split_positive_##S(x, 0.75F);                                  \
        gp_twofold_##S factor = {GP_LOG2_E(T), GP_LOG2_E_LOW(T)}, offset = {parts.k, 0};           \
        return gp_log_or_special_##S(x, gp_rebase_log_##S(parts.f, factor, offset));               \
    }                                                                                              \
                                                                                                   \
    GP_INLINE T gp_log10_##S(T x) {                                                                \
        gp_log_parts_##S parts = gp_split_positive_##S(x, 0.75F);                                  \
        gp_twofold_##S factor = {GP_LOG10_E(T), GP_LOG10_E_LOW(T)};                                \
        gp_twofold_##S offset = {parts.k * GP_LOG10_2_HIGH(T), parts.k * GP_LOG10_2_LOW(T)};       \
        return gp_log_or_special_##S(x, gp_rebase_log_##S(parts.f, factor, offset));               \
    }
GP_IN_BOTH_WIDTHS(GP_DEFINE_LOGARITHMS)

#endif
