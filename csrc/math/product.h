/* A product in double-double arithmetic with a separate exponent, so that it cannot overflow on the
   way. Otherwise one lane of a parallel product reaches infinity and another zero, where a
   sequential one stays near 1. */
#ifndef GP_PRODUCT_H
#define GP_PRODUCT_H

#include "math/portable.h"

enum {
    GP_SAW_ZERO = 1,
    GP_SAW_INFINITY = 2,
    GP_SAW_NAN = 4,
    GP_FACTORS_PER_RESCALE = 512, /* each factor is below 2, so `hi` stays below 2^513 */
};

/* (hi + lo) * 2^exponent. `lo` holds the rounding errors, so the order of the factors hardly ever
   shows in the result. */
typedef struct {
    double hi, lo;
    int64_t exponent, saw;
} gp_product;

GP_INLINE gp_product gp_product_of_nothing(void) {
    gp_product one = {1, 0, 0, 0};
    return one;
}

GP_INLINE int64_t gp_exponent_of(double value) {
    return (int64_t)(gp_double_bits(value) >> 52 & 0x7ff) - 1023;
}

GP_INLINE gp_product gp_product_times(gp_product product, double factor) {
    /* Borrows stand in for comparisons, so that loops over this vectorise. */
    uint64_t magnitude = gp_double_bits(factor) & 0x7fffffffffffffff, infinity = 0x7ff0000000000000;
    uint64_t is_zero = (magnitude - 1) >> 63, is_nan = (infinity - magnitude) >> 63;
    uint64_t is_infinity = ((magnitude ^ infinity) - 1) >> 63;
    product.saw |=
        (int64_t)(is_zero * GP_SAW_ZERO | is_infinity * GP_SAW_INFINITY | is_nan * GP_SAW_NAN);

    int64_t lift = (int64_t)((magnitude - ((uint64_t)1 << 52)) >> 63) * 64; /* for a subnormal */
    double lifted = factor * gp_bits_double((uint64_t)(1023 + lift) << 52);
    double scaled =
        gp_bits_double((gp_double_bits(lifted) & 0x800fffffffffffff) | gp_double_bits(1));
    double hi = product.hi * scaled;
    product.lo = fma(product.lo, scaled, fma(product.hi, scaled, -hi));
    product.hi = hi;
    product.exponent += gp_exponent_of(lifted) - lift;
    return product;
}

/* Brings |hi| back into [1, 2). */
GP_INLINE gp_product gp_product_rescale(gp_product product) {
    double hi = product.hi + product.lo;
    int64_t exponent = gp_exponent_of(hi);
    double scale = gp_bits_double((uint64_t)(1023 - exponent) << 52);
    product.lo = (product.lo - (hi - product.hi)) * scale;
    product.hi = hi * scale;
    product.exponent += exponent;
    return product;
}

/* Both must be freshly rescaled. */
GP_INLINE gp_product gp_product_merge(gp_product a, gp_product b) {
    double hi = a.hi * b.hi;
    gp_product product = {hi, fma(a.hi, b.hi, -hi) + (a.hi * b.lo + a.lo * b.hi),
                          a.exponent + b.exponent, a.saw | b.saw};
    return gp_product_rescale(product);
}

GP_INLINE double gp_product_value(gp_product product) {
    if (product.saw >= (GP_SAW_ZERO | GP_SAW_INFINITY))
        return (double)NAN;
    if (product.saw)
        return copysign(product.saw == GP_SAW_ZERO ? 0 : (double)INFINITY, product.hi);
    return ldexp(product.hi, (int)gp_max(-4096, gp_min(product.exponent, 4096)));
}

#endif
