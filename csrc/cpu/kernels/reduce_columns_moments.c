/* Variances in the lanes. Nothing here reads the floating-point flags, so the build lets the
   compiler work out both sides of a choice, as it must to vectorise these loops. */
#include "cpu/kernels/reduce_rows.h"

/* Each lane's first selected item becomes its pivot. */
void GP_CPU(choose_pivots)(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype) {
    int64_t width = batch->width;
    if (!batch->keep && batch->rows > 0) {
        const double *values = as_doubles(lanes, batch->x, dtype, width);
        EACH_LANE {
            double value = values[i], pivot = lanes->pivot[i];
            lanes->pivot[i] = lanes->count[i] ? pivot : value;
        }
    }
    for (int64_t i = 0; batch->keep && i < width; i++)
        for (int64_t row = 0; lanes->count[i] == 0 && row < batch->rows; row++)
            if (keep_of(batch, row)[i]) {
                lanes->pivot[i] = gp_load_double(batch->x + row * batch->pitch, dtype, i);
                break;
            }
}

/* Expands to the four offsets from the pivot, in turn, as rows one at a time would add them. */
#define ADD_FOUR(item, kept_bits)                                                                  \
    {                                                                                              \
        double pivot = lanes->pivot[i], sum = sums[i], square = squares[i];                        \
        _Pragma("GCC unroll 4") for (int k = 0; k < 4; k++) {                                      \
            double offset =                                                                        \
                gp_bits_double(gp_double_bits((item) - pivot) & (uint64_t)(kept_bits));            \
            sum += offset;                                                                         \
            square += offset * offset;                                                             \
        }                                                                                          \
        sums[i] = sum, squares[i] = square;                                                        \
    }

/* Returns the row that it has reached. */
static int64_t add_by_fours(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype) {
    double *sums = (double *)lanes->batch_sum, *squares = (double *)lanes->batch_squares;
    int64_t width = batch->width, row = 0;
    if (dtype == GP_F32) {
        BY_FOURS(float, ADD_FOUR(four[k], -1))
        BY_KEPT_FOURS(int32_t, ADD_FOUR(gp_bits_float((uint32_t)four[k]), (int64_t)kept[k]))
    } else if (dtype == GP_F64) {
        BY_FOURS(double, ADD_FOUR(four[k], -1))
        BY_KEPT_FOURS(uint64_t, ADD_FOUR(gp_bits_double(four[k]), kept[k]))
    }
    return row;
}

void GP_CPU(add_moments)(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype) {
    double *sums = memset(lanes->batch_sum, 0, (size_t)batch->width * sizeof *sums);
    double *squares = memset(lanes->batch_squares, 0, (size_t)batch->width * sizeof *squares);
    int64_t width = batch->width, row = add_by_fours(lanes, batch, dtype);
    for (; row < batch->rows; row++) {
        const double *values = as_doubles(lanes, row_of(batch, dtype, row), dtype, width);
#define ADD(kept_bits)                                                                             \
    EACH_LANE {                                                                                    \
        double offset = gp_bits_double(gp_double_bits(values[i] - lanes->pivot[i]) & (kept_bits)); \
        sums[i] += offset;                                                                         \
        squares[i] += offset * offset;                                                             \
    }
        if (batch->keep) {
            const uint8_t *keep = keep_of(batch, row);
            ADD(-(uint64_t)(keep[i] != 0))
        } else {
            ADD(UINT64_MAX)
        }
#undef ADD
    }
    EACH_LANE {
        gp_moments moments = {lanes->pivot[i], lanes->sum[i] + sums[i],
                              lanes->squares[i] + squares[i]};
        moments = gp_moments_centred(moments, gp_double_of_count(gp_max(lanes->count[i], 1)));
        lanes->pivot[i] = moments.pivot;
        lanes->sum[i] = moments.sum;
        lanes->squares[i] = moments.squares;
    }
}

/* As gp_finish_moments. */
GP_INLINE void finish_as(const gp_lanes *lanes, const gp_reduction *reduction, bool takes_root,
                         gp_dtype dtype, void *restrict results, int64_t width,
                         int32_t *restrict left) {
    const double ddof = reduction->ddof, too_few = (double)gp_max(reduction->too_few_count, 0);
    EACH_LANE {
        double count = gp_double_of_count(lanes->count[i]);
        gp_moments moments = {lanes->pivot[i], lanes->sum[i], lanes->squares[i]};
        double squares = gp_moments_centred(moments, count).squares;
        double variance = (squares < 0 ? 0 : squares) / (count - ddof);
        left[i] = (count <= too_few) | (count <= ddof) | ((variance + moments.sum) * 0 != 0);
        double result = takes_root ? sqrt(variance) : variance;
        if (dtype == GP_F64)
            ((double *)results)[i] = result;
        else
            ((float *)results)[i] = (float)result;
    }
}

void GP_CPU(finish_moments)(const gp_lanes *lanes, const gp_reduction *reduction, void *results,
                            int64_t width, int32_t *left) {
    bool is_wide = reduction->result_dtype == GP_F64;
    if (reduction->op == GP_STD && is_wide)
        finish_as(lanes, reduction, true, GP_F64, results, width, left);
    else if (reduction->op == GP_STD)
        finish_as(lanes, reduction, true, GP_F32, results, width, left);
    else if (is_wide)
        finish_as(lanes, reduction, false, GP_F64, results, width, left);
    else
        finish_as(lanes, reduction, false, GP_F32, results, width, left);
}
