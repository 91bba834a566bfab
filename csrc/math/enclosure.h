/* The fast pass of a correctly rounded sum: compensated summation by Knuth's TwoSum, with the
   errors added in interval arithmetic. The interval is sure to hold the exact sum, and is nearly
   always narrow enough to decide how it rounds. */
#ifndef GP_ENCLOSURE_H
#define GP_ENCLOSURE_H

#include "math/narrow.h"

/* The exact sum lies in [hi + down, hi + up]. TwoSum turns an infinity into NaN, so the inputs that
   are not finite are also summed apart, in `special`. All zeros is the empty sum. */
typedef struct {
    double hi, down, up, special;
} gp_enclosure;

/* TwoSum: what rounding lost in `sum = a + b`. A macro, so that it serves SIMD vectors too. */
#define GP_SUM_ERROR(a, b, sum) (((a) - ((sum) - ((sum) - (a)))) + ((b) - ((sum) - (a))))

/* The neighbour of a nonzero `value` on the side that `direction` has the sign of. */
GP_INLINE double gp_step(double value, double direction) {
    uint64_t bits = gp_double_bits(value);
    return gp_bits_double((value > 0) == (direction > 0) ? bits + 1 : bits - 1);
}

GP_INLINE double gp_add_up(double a, double b) {
#ifdef __CUDA_ARCH__
    return __dadd_ru(a, b);
#else
    double sum = a + b, error = GP_SUM_ERROR(a, b, sum);
    /* Adding 0 * error passes on the NaN of an overflow inside TwoSum. */
    return error > 0 ? gp_step(sum, 1) : sum + 0 * error;
#endif
}

GP_INLINE double gp_add_down(double a, double b) {
#ifdef __CUDA_ARCH__
    return __dadd_rd(a, b);
#else
    return -gp_add_up(-a, -b);
#endif
}

GP_INLINE void gp_enclosure_widen(gp_enclosure *sum, double down, double up) {
    sum->down = gp_add_down(sum->down, down);
    sum->up = gp_add_up(sum->up, up);
}

GP_INLINE void gp_enclosure_accumulate(gp_enclosure *sum, double value) {
    double hi = sum->hi + value, error = GP_SUM_ERROR(sum->hi, value, hi);
    sum->hi = hi;
    gp_enclosure_widen(sum, error, error);
}

GP_INLINE void gp_enclosure_add(gp_enclosure *sum, double input) {
    gp_enclosure_accumulate(sum, input);
    if (!gp_is_finite(input))
        sum->special += input;
}

GP_INLINE void gp_enclosure_merge(gp_enclosure *sum, const gp_enclosure *other) {
    gp_enclosure_accumulate(sum, other->hi);
    gp_enclosure_widen(sum, other->down, other->up);
    sum->special += other->special;
}

/* Whether the sum is known to be hi + down, or not to be finite. */
GP_INLINE bool gp_enclosure_is_exact(const gp_enclosure *sum) {
    return sum->special != 0 ||
           (sum->down == sum->up && gp_is_finite(sum->hi) && gp_is_finite(sum->down));
}

/* a + b as a double from which one more rounding, to `dtype`, gives the correct result: rounded to
   nearest for float64, and to odd for the narrower ones (Boldo and Melquiond, 2008). */
GP_INLINE double gp_add_for(double a, double b, gp_dtype dtype) {
    double sum = a + b, error = GP_SUM_ERROR(a, b, sum);
    if (dtype != GP_F64 && error != 0 && gp_double_bits(sum) % 2 == 0)
        return gp_step(sum, error);
    return sum + 0.0; /* an exact zero is +0 */
}

/* Whether the whole interval rounds to one value of `dtype`; `*sum` then narrows to it. */
GP_INLINE bool gp_enclosure_decide(const gp_enclosure *enclosure, gp_dtype dtype, double *sum) {
    if (enclosure->special != 0) {
        *sum = enclosure->special == enclosure->special ? enclosure->special : (double)NAN;
        return true;
    }
    if (enclosure->down == 0 && enclosure->up == 0) { /* the usual case for a short row */
        *sum = enclosure->hi + 0.0;
        return gp_is_finite(*sum);
    }
    double high = gp_add_for(enclosure->hi, enclosure->up, dtype);
    *sum = high;
    if (enclosure->down == enclosure->up)
        return gp_is_finite(high);
    double low = gp_add_for(enclosure->hi, enclosure->down, dtype);
    return gp_is_finite(low) && gp_is_finite(high) &&
           gp_narrow(low, dtype) == gp_narrow(high, dtype);
}

#endif
