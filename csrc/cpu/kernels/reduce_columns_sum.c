/* The fast pass of a correctly rounded sum, in the lanes. */
#include "cpu/kernels/reduce_rows.h"

#include "base/fp_env.h"
#include "cpu/kernels/two_sum.h"

enum { FEWEST_SPLIT_LANES = 128 }; /* that repay the use of the flag */

/* Within BY_KEPT_FOURS: an item, or zero. */
#define KEPT_FLOAT(k) ((double)gp_bits_float(four[k] & kept[k]))
#define KEPT_DOUBLE(k) gp_bits_double(four[k] & kept[k])
#define EACH_OF_FOUR(KEPT) ((double[]){KEPT(0), KEPT(1), KEPT(2), KEPT(3)})

GP_INLINE double special_part(double value) {
    return gp_bits_double(gp_double_bits(value) & -(uint64_t)(value * 0 != 0));
}

GP_INLINE void add_error(double *lo, double *slack, double error, double one) {
    double next = *lo + error;
    *slack += fabs(GP_SHARED_SUM_ERROR(*lo, error, next, gp_difference, one));
    *lo = next;
}

/* TwoSum into `hi`, and again into `lo`; what even that loses only widens the enclosure. */
GP_INLINE void add_to_lane(gp_lanes *lanes, int64_t i, const double *values, int count,
                           double one) {
    double hi = lanes->hi[i], lo = lanes->lo[i], slack = lanes->slack[i];
#pragma GCC unroll 4
    for (int k = 0; k < count; k++) {
        double next_hi = hi + values[k];
        add_error(&lo, &slack, GP_SHARED_SUM_ERROR(hi, values[k], next_hi, gp_difference, one),
                  one);
        hi = next_hi;
    }
    lanes->hi[i] = hi;
    lanes->lo[i] = lo;
    lanes->slack[i] = slack;
}

static void add_carefully(gp_lanes *lanes, const double *values, int64_t width) {
    const double one = gp_hidden_one();
    EACH_LANE {
        add_to_lane(lanes, i, &values[i], 1, one);
        lanes->special[i] += special_part(values[i]);
    }
}

/* For the first rows of a batch, which have been added without looking. */
static void add_specials(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype,
                         int64_t rows) {
    int64_t width = batch->width, in_doubt = 0;
    EACH_LANE in_doubt |= (lanes->hi[i] * 0 != 0) & !isnan(lanes->special[i]);
    for (int64_t row = 0; in_doubt && row < rows; row++) {
        const double *values =
            as_doubles(lanes, selected_row(lanes, batch, dtype, row, 0), dtype, width);
        EACH_LANE lanes->special[i] += special_part(values[i]);
    }
}

/* A few narrow floats nearly always add up exactly in double, and the inexact flag says when they
   do not. Not inlined, so that the additions stay between the two readings of that flag. */
__attribute__((noinline)) static void add_plainly(gp_lanes *lanes, const gp_lane_batch *batch,
                                                  gp_dtype dtype, double *restrict sums) {
    int64_t width = batch->width, row = 0;
    if (dtype == GP_F32)
        BY_FOURS(float, sums[i] += ((double)four[0] + four[1]) + ((double)four[2] + four[3]))
    if (dtype == GP_F32)
        BY_KEPT_FOURS(uint32_t,
                      sums[i] += (KEPT_FLOAT(0) + KEPT_FLOAT(1)) + (KEPT_FLOAT(2) + KEPT_FLOAT(3)))
    for (; row < batch->rows; row++) {
        const void *items = selected_row(lanes, batch, dtype, row, 0);
        if (dtype == GP_F32)
            EACH_LANE sums[i] += ((const float *)items)[i];
        else
            EACH_LANE sums[i] += gp_half_to_float(((const uint16_t *)items)[i]);
    }
}

/* Returns false, with nothing added, if that would round. */
static bool add_if_exact(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype) {
    int64_t width = batch->width;
    bool first = batch->first_row == 0;
    double *sums = first ? lanes->hi : memset(lanes->batch_sum, 0, (size_t)width * sizeof *sums);
    if (gp_fp_was_inexact())
        gp_fp_reset();
    add_plainly(lanes, batch, dtype, sums);
    if (gp_fp_was_inexact()) {
        EACH_LANE sums[i] = 0;
        return false;
    }
    if (first)
        EACH_LANE lanes->special[i] = special_part(sums[i]);
    else
        add_carefully(lanes, sums, width);
    return true;
}

/* Four rows by TwoSum into `hi`, with their errors set aside. */
GP_INLINE void split_four(gp_lanes *lanes, int64_t i, const double *values, double one) {
    double hi = lanes->hi[i];
#pragma GCC unroll 4
    for (int k = 0; k < 4; k++) {
        double next = hi + values[k];
        lanes->errors[k][i] = GP_SHARED_SUM_ERROR(hi, values[k], next, gp_difference, one);
        hi = next;
    }
    lanes->hi[i] = hi;
}

/* Not inlined, so that the additions stay between the two readings of the inexact flag. */
__attribute__((noinline)) static void add_errors_plainly(const gp_lanes *lanes,
                                                         double *restrict sums, int64_t width) {
    EACH_LANE sums[i] = lanes->lo[i] + (lanes->errors[0][i] + lanes->errors[1][i]) +
                        (lanes->errors[2][i] + lanes->errors[3][i]);
}

/* They nearly always add up exactly, which spares the second TwoSum. */
static void add_errors(gp_lanes *lanes, int64_t width, double one) {
    double *sums = (double *)lanes->batch_sum;
    gp_fp_reset();
    add_errors_plainly(lanes, sums, width);
    if (!gp_fp_was_inexact()) {
        EACH_LANE lanes->lo[i] = sums[i];
        return;
    }
    lanes->has_spread_errors = true;
    for (int k = 0; k < 4; k++)
        EACH_LANE add_error(&lanes->lo[i], &lanes->slack[i], lanes->errors[k][i], one);
}

/* Returns the row that it has reached. */
static int64_t add_in_two_parts(gp_lanes *lanes, const gp_lane_batch *whole, gp_dtype dtype,
                                int64_t first, double one) {
    gp_lane_batch part = *whole;
    const gp_lane_batch *batch = &part;
    int64_t width = batch->width, row = first;
    while (!lanes->has_spread_errors && !batch->keep && width >= FEWEST_SPLIT_LANES &&
           row + 4 <= whole->rows) {
        part.rows = row + 4;
        if (dtype == GP_F64)
            BY_FOURS(double, split_four(lanes, i, four, one))
        else
            BY_FOURS(float,
                     split_four(lanes, i, (double[]){four[0], four[1], four[2], four[3]}, one))
        add_errors(lanes, width, one);
    }
    return row;
}

/* Into empty lanes, where one TwoSum loses nothing. */
static void add_first_two_rows(gp_lanes *lanes, const gp_lane_batch *batch, double one) {
    const double *a = row_of(batch, GP_F64, 0), *b = row_of(batch, GP_F64, 1);
    int64_t width = batch->width;
    EACH_LANE {
        double sum = lanes->hi[i] = a[i] + b[i];
        lanes->lo[i] = GP_SHARED_SUM_ERROR(a[i], b[i], sum, gp_difference, one);
    }
}

GP_INLINE void add_last_rows(gp_lanes *lanes, const gp_lane_batch *batch, int count, double one) {
    const double *rows[3];
    for (int k = 0; k < count; k++)
        rows[k] = row_of(batch, GP_F64, batch->rows - count + k);
    int64_t width = batch->width;
    EACH_LANE add_to_lane(lanes, i, (double[]){rows[0][i], rows[1][i], rows[count - 1][i]}, count,
                          one);
}

void GP_CPU(sum_lanes)(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype) {
    if (dtype != GP_F64 && !lanes->is_spread && add_if_exact(lanes, batch, dtype))
        return;
    lanes->is_spread = dtype == GP_F32 && !batch->keep;
    int64_t width = batch->width, row = 0;
    const double one = gp_hidden_one();
    if (dtype == GP_F64 && !batch->keep && batch->first_row == 0 && batch->rows >= 2 &&
        batch->rows < GP_BATCH_ROWS) {
        add_first_two_rows(lanes, batch, one);
        row = 2;
    }
    if (dtype != GP_F16)
        row = add_in_two_parts(lanes, batch, dtype, row, one);
    if (dtype == GP_F64)
        BY_FOURS(double, add_to_lane(lanes, i, four, 4, one))
    else if (dtype == GP_F32)
        BY_FOURS(float,
                 add_to_lane(lanes, i, (double[]){four[0], four[1], four[2], four[3]}, 4, one))
    if (dtype == GP_F64)
        BY_KEPT_FOURS(uint64_t, add_to_lane(lanes, i, EACH_OF_FOUR(KEPT_DOUBLE), 4, one))
    else if (dtype == GP_F32)
        BY_KEPT_FOURS(uint32_t, add_to_lane(lanes, i, EACH_OF_FOUR(KEPT_FLOAT), 4, one))
    if (dtype == GP_F64 && !batch->keep && batch->rows - row >= 2) {
        if (batch->rows - row == 2)
            add_last_rows(lanes, batch, 2, one);
        else
            add_last_rows(lanes, batch, 3, one);
        row = batch->rows;
    }
    if (row > 0)
        add_specials(lanes, batch, dtype, row);
    for (; row < batch->rows; row++) {
        const void *items = selected_row(lanes, batch, dtype, row, 0);
        add_carefully(lanes, as_doubles(lanes, items, dtype, width), width);
    }
}
