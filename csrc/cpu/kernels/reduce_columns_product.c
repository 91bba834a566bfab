#include "cpu/kernels/reduce_rows.h"

#include "base/fp_env.h"

enum { FEWEST_PLAIN_FACTORS = 3 };

static void multiply_integers(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype) {
    uint64_t *products = (uint64_t *)lanes->wrapped;
    EACH_ROW(batch) {
        const void *items = selected_row(lanes, batch, dtype, row, 1);
#define MULTIPLY(bits)                                                                             \
    if (gp_is_signed(dtype))                                                                       \
        EACH_LANE products[i] *= (uint64_t)((const int##bits##_t *)items)[i];                      \
    else                                                                                           \
        EACH_LANE products[i] *= ((const uint##bits##_t *)items)[i]
        GP_DISPATCH_BITS(gp_dtype_size(dtype), MULTIPLY)
#undef MULTIPLY
    }
}

GP_INLINE void multiply_lane(const double *values, int count, double *hi, double *lo) {
    double high = *hi, low = *lo;
#pragma GCC unroll 4
    for (int k = 0; k < count; k++) {
        double next = high * values[k];
        low = fma(low, values[k], fma(high, values[k], -next));
        high = next;
    }
    *hi = high;
    *lo = low;
}

/* With no care for exponents. Not inlined, so that it stays between two readings of the flags. */
__attribute__((noinline)) static void multiply_plainly(gp_lanes *lanes, const gp_lane_batch *batch,
                                                       gp_dtype dtype, double *hi, double *lo) {
    int64_t width = batch->width, row = 0;
    if (dtype == GP_F64)
        BY_FOURS(double, multiply_lane(four, 4, hi + i, lo + i))
    else if (dtype == GP_F32)
        BY_FOURS(float,
                 multiply_lane((double[]){four[0], four[1], four[2], four[3]}, 4, hi + i, lo + i))
    for (; row < batch->rows; row++) {
        const double *values = as_doubles(
            lanes, selected_row(lanes, batch, dtype, row, bits_of_one(dtype)), dtype, width);
        EACH_LANE multiply_lane(values + i, 1, hi + i, lo + i);
    }
}

static bool stayed_in_range(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype, double *hi,
                            double *lo) {
    if (gp_fp_left_range())
        gp_fp_reset();
    multiply_plainly(lanes, batch, dtype, hi, lo);
    return !gp_fp_left_range();
}

bool GP_CPU(multiply_few_rows)(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype,
                               void *results) {
    double *hi = lanes->hi, *lo = lanes->lo;
    int64_t width = batch->width, are_finite = -1;
    EACH_LANE hi[i] = 1, lo[i] = 0;
    if (!stayed_in_range(lanes, batch, dtype, hi, lo))
        return false;
    EACH_LANE {
        hi[i] = copysign(hi[i] + lo[i], hi[i]); /* which a zero would lose */
        are_finite &= -(int64_t)(hi[i] * 0 == 0);
    }
    if (dtype == GP_F64)
        memcpy(results, hi, (size_t)width * sizeof *hi);
    else
        EACH_LANE((float *)results)[i] = (float)hi[i];
    return are_finite;
}

/* Returns false, with nothing changed, if some product leaves the range of double on the way. */
static bool multiply_if_in_range(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype) {
    double *hi = (double *)lanes->batch_sum, *lo = (double *)lanes->batch_squares;
    int64_t width = batch->width;
    EACH_LANE hi[i] = lanes->hi[i], lo[i] = lanes->lo[i];
    if (!stayed_in_range(lanes, batch, dtype, hi, lo))
        return false;
    EACH_LANE {
        gp_product product =
            gp_product_times((gp_product){1, 0, lanes->exponent[i], lanes->saw[i]}, hi[i]);
        double scaled = lo[i] * (product.hi / hi[i]);
        product.lo = gp_bits_double(gp_double_bits(scaled) & -(uint64_t)(scaled * 0 == 0));
        gp_set_lane_product(lanes, i, product);
    }
    return true;
}

static void multiply_floats(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype) {
    if (batch->rows < FEWEST_PLAIN_FACTORS || !multiply_if_in_range(lanes, batch, dtype))
        EACH_ROW(batch) {
            const double *values = as_doubles(
                lanes, selected_row(lanes, batch, dtype, row, bits_of_one(dtype)), dtype, width);
            EACH_LANE gp_set_lane_product(lanes, i,
                                          gp_product_times(gp_lane_product(lanes, i), values[i]));
        }
    int64_t width = batch->width;
    EACH_LANE gp_set_lane_product(lanes, i, gp_product_rescale(gp_lane_product(lanes, i)));
}

void GP_CPU(multiply_lanes)(gp_lanes *lanes, const gp_lane_batch *batch,
                            const gp_reduction *reduction) {
    (reduction->accumulator == GP_FLOAT_PRODUCT ? multiply_floats : multiply_integers)(
        lanes, batch, reduction->dtype);
}
