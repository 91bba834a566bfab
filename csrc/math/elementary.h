/* What the transcendental functions share. They use only operations that IEEE 754 defines, so every
   device gives the same bits, and no branch or table, so loops over them vectorise (given
   -fno-trapping-math). Their polynomials are minimax fits, by Remez's method, for the relative
   error of the function that they serve. */
#ifndef GP_ELEMENTARY_H
#define GP_ELEMENTARY_H

#include "math/portable.h"

/* A definition takes the type, our suffix for it, and the C library's. */
#define GP_IN_BOTH_WIDTHS(define) define(float, f32, f) define(double, f64, )
#define GP_BY_WIDTH(T, narrow, wide) ((T)(sizeof(T) == 4 ? (narrow) : (wide)))

#define GP_FRACTION_BITS(T) (sizeof(T) == 4 ? 23 : 52)
#define GP_EXPONENT_BIAS(T) GP_BY_WIDTH(T, 127, 1023)
#define GP_LEAST_NORMAL(T) GP_BY_WIDTH(T, 0x1p-126, 0x1p-1022)
/* The power of two whose last place is 1. */
#define GP_WHOLE(T) GP_BY_WIDTH(T, 0x1p23, 0x1p52)
/* Adding this rounds a small number to an integer, which the sum's lowest bits then hold. */
#define GP_ROUNDER(T) (1.5F * GP_WHOLE(T))

/* The high part is short, so that its product with any exponent is exact. */
#define GP_LN2_HIGH(T) GP_BY_WIDTH(T, 0x1.62e4p-1, 0x1.62e42fefa38p-1)
#define GP_LN2_LOW(T) GP_BY_WIDTH(T, 0x1.7f7d1cp-20, 0x1.ef35793c7673p-45)
#define GP_LOG2_E(T) GP_BY_WIDTH(T, 0x1.715476p0, 0x1.71547652b82fep0)

typedef uint32_t gp_word_f32;
typedef uint64_t gp_word_f64;

#define GP_DEFINE_ELEMENTARY(T, S, F)                                                              \
    GP_DEFINE_BIT_CAST(gp_to_word_##S, gp_word_##S, T)                                             \
    GP_DEFINE_BIT_CAST(gp_from_word_##S, T, gp_word_##S)                                           \
                                                                                                   \
    /* A sum left unevaluated, for its extra precision. */                                         \
    typedef struct {                                                                               \
        T high, low;                                                                               \
    } gp_twofold_##S;                                                                              \
                                                                                                   \
    /* Dekker's exact sum: `a` must be zero, larger, or a multiple of b's last place. */           \
    GP_INLINE gp_twofold_##S gp_twofold_sum_##S(T a, T b) {                                        \
        T high = a + b;                                                                            \
        gp_twofold_##S sum = {high, (a - high) + b};                                               \
        return sum;                                                                                \
    }                                                                                              \
                                                                                                   \
    GP_INLINE gp_twofold_##S gp_twofold_product_##S(T a, T b) {                                    \
        T high = a * b;                                                                            \
        gp_twofold_##S product = {high, fma##F(a, b, -high)};                                      \
        return product;                                                                            \
    }                                                                                              \
                                                                                                   \
    /* a b + c, where |a b| <= |c| / 2, or where a b is exact and suits the sum above. */          \
    GP_INLINE gp_twofold_##S gp_twofold_fma_##S(T a, T b, T c) {                                   \
        T high = fma##F(a, b, c);                                                                  \
        gp_twofold_##S sum = {high, fma##F(a, b, c - high)};                                       \
        return sum;                                                                                \
    }                                                                                              \
                                                                                                   \
    /* NaN passes through. */                                                                      \
    GP_INLINE T gp_confine_##S(T x, T least, T most) {                                             \
        T raised = least > x ? least : x;                                                          \
        return most < raised ? most : raised;                                                      \
    }                                                                                              \
                                                                                                   \
    GP_INLINE T gp_horner_##S(T x, const T *coefficients, int count) {                             \
        T sum = coefficients[count - 1];                                                           \
        GP_UNROLLED                                                                                \
        for (int i = count - 2; i >= 0; i--)                                                       \
            sum = fma##F(sum, x, coefficients[i]);                                                 \
        return sum;                                                                                \
    }
GP_IN_BOTH_WIDTHS(GP_DEFINE_ELEMENTARY)

/* The coefficients start with the constant term. */
#define GP_DEFINE_POLYNOMIAL(name, T, S, ...)                                                      \
    GP_INLINE T name##_##S(T x) {                                                                  \
        const T coefficients[] = {__VA_ARGS__};                                                    \
        return gp_horner_##S(x, coefficients, (int)(sizeof coefficients / sizeof(T)));             \
    }

#endif
