/* From lanes to partial results, and on to the sink. */
#include "cpu/kernels/reduce_rows.h"

enum { FAR_EXPONENT = 1200 };          /* beyond every double */
enum { MOST_AVERAGED_ROWS = 1 << 19 }; /* so many 32-bit halves add up exactly in a double */

GP_INLINE int64_t rank_at(const int64_t *packed, gp_dtype dtype, int64_t i){
#define LOAD(bits) return ((const int##bits##_t *)packed)[i]
    GP_DISPATCH_BITS(gp_dtype_size(dtype), LOAD)
#undef LOAD
}

GP_INLINE int64_t key_at(const gp_lanes *lanes, gp_dtype dtype, uint64_t flip, int64_t i) {
    return gp_key_between(rank_at(lanes->low, dtype, i), rank_at(lanes->high, dtype, i), dtype,
                          flip);
}

GP_INLINE gp_enclosure enclosure_at(const gp_lanes *lanes, int64_t i) {
    gp_enclosure sum = {lanes->hi[i], lanes->lo[i], lanes->lo[i], lanes->special[i]};
    double slack = 2 * lanes->slack[i]; /* the sum of the magnitudes was itself rounded */
    if (slack != 0)
        gp_enclosure_widen(&sum, -slack, slack);
    return sum;
}

GP_INLINE __int128 total_at(const gp_lanes *lanes, gp_dtype dtype, int64_t i) {
    if (dtype != GP_I64 && dtype != GP_U64)
        return lanes->wrapped[i];
    /* With the sum of the upper halves, the wrapped sum gives that of the lower ones. */
    uint64_t lower = (uint64_t)lanes->wrapped[i] - ((uint64_t)lanes->upper_halves[i] << 32);
    return (__int128)lanes->upper_halves[i] * ((int64_t)1 << 32) + lower;
}

GP_INLINE gp_partial partial_at(const gp_lanes *lanes, const gp_reduce_args *args,
                                gp_accumulator accumulator, const gp_lane_outputs *outputs,
                                int64_t phase, int64_t column) {
    const gp_reduction *reduction = &args->sink.reduction;
    gp_dtype dtype = reduction->dtype;
    int64_t i = phase * outputs->columns + column;
    gp_partial partial = gp_partial_of_nothing(accumulator);
    partial.count = lanes->count[i];
    if (partial.count == 0)
        return partial;
    if (gp_has_enclosure(accumulator))
        partial.enclosure = enclosure_at(lanes, i);
    else if (accumulator == GP_FLOAT_PRODUCT)
        partial.product = gp_lane_product(lanes, i);
    else if (accumulator == GP_INTEGER_PRODUCT)
        partial.wrapped_product = (uint64_t)lanes->wrapped[i];
    else if (accumulator == GP_EXTREME && gp_finds_index(reduction))
        partial.extreme = (gp_extreme){
            lanes->best[i], args->first_row + phase + lanes->best_row[i] * outputs->interleave};
    else if (accumulator == GP_EXTREME)
        partial.extreme.key = key_at(lanes, dtype, gp_reduction_flip(reduction), i);
    else if (accumulator != GP_MOMENTS)
        partial.total = total_at(lanes, dtype, i);

    if (gp_has_moments(accumulator))
        partial.moments = (gp_moments){lanes->pivot[i], lanes->sum[i], lanes->squares[i]};
    if (gp_is_stats(accumulator)) {
        partial.min_key = key_at(lanes, dtype, gp_key_flip(dtype, true), i);
        partial.max_key = key_at(lanes, dtype, gp_key_flip(dtype, false), i);
    }
    return partial;
}

GP_INLINE void emit_one(const gp_lanes *lanes, const gp_reduce_args *args,
                        gp_accumulator accumulator, const gp_lane_outputs *outputs,
                        int64_t column) {
    gp_partial partial = partial_at(lanes, args, accumulator, outputs, 0, column);
    for (int64_t phase = 1; phase < outputs->interleave; phase++) {
        gp_partial other = partial_at(lanes, args, accumulator, outputs, phase, column);
        gp_partial_merge(accumulator, &partial, &other);
    }
    if (!gp_emit(&args->sink, accumulator, outputs->first + column, &partial))
        GP_CPU(finish_exactly)(args, outputs->first + column);
}

/* Short rows make as much work of finishing as of adding, so the usual cases are finished with
   SIMD. Each of these flags the lanes that it could not do. */

/* Whether both ends of an interval around the lane's sum round to one value, which is not zero. */
GP_INLINE bool is_decided(const gp_lanes *lanes, int64_t i, bool rounds_once) {
    double hi = lanes->hi[i], lo = lanes->lo[i];
    double margin = 4 * lanes->slack[i] + (fabs(lo) + (rounds_once ? 0 : fabs(hi))) * 0x1p-50;
    double low = hi + (lo - margin), high = hi + (lo + margin);
    if (!rounds_once)
        return ((float)low == (float)high) & ((float)low != 0) & (low * 0 == 0);
    return (low == high) & (fabs(low) > 0x1p-900) & (low * 0 == 0);
}

/* As gp_double_to_half, with no branch: the bits that a float lacks are folded into its last. */
static void narrow_to_halves(uint16_t *restrict halves, const double *values, int64_t width) {
    const uint64_t lacking = ((uint64_t)1 << 29) - 1;
    for (int64_t i = 0; i < width; i++) {
        uint64_t bits = gp_double_bits(values[i]);
        uint64_t odd = (bits | ((bits & lacking) + lacking)) & ~lacking;
        halves[i] = gp_float_to_half((float)gp_bits_double(odd));
    }
}

GP_INLINE void finish_sums(const gp_lanes *lanes, bool is_mean, gp_dtype dtype,
                           void *restrict results, int64_t width, int32_t *restrict left) {
    bool rounds_once = is_mean || dtype == GP_F64;
    int32_t any_left = 0;
    for (int64_t i = 0; i < width; i++) {
        double sum = lanes->hi[i] + lanes->lo[i] + 0.0;
        if (is_mean)
            sum /= (double)(int32_t)lanes->count[i];
        double doubt = lanes->slack[i] + sum * 0 + (rounds_once ? 0 : fabs(lanes->lo[i]));
        any_left |= left[i] = doubt != 0;
        if (dtype == GP_F64)
            ((double *)results)[i] = sum;
        else
            ((float *)results)[i] = (float)sum;
    }
    for (int64_t i = 0; any_left && i < width; i++)
        left[i] &= !is_decided(lanes, i, rounds_once);
}

/* By way of double, in which a sum must be exact, or it would round twice. */
static void finish_sums_of_halves(gp_lanes *lanes, bool is_mean, uint16_t *results, int64_t width,
                                  int32_t *restrict left) {
    double *wide = (double *)lanes->batch_squares;
    finish_sums(lanes, is_mean, GP_F64, wide, width, left);
    narrow_to_halves(results, wide, width);
    for (int64_t i = 0; !is_mean && i < width; i++)
        left[i] |= fabs(lanes->lo[i]) + lanes->slack[i] != 0;
}

/* A lane with no items has its ranks the wrong way round. */
static void finish_extremes(const gp_lanes *lanes, const gp_reduction *reduction,
                            void *restrict results, int64_t width, int32_t *restrict left) {
    gp_dtype dtype = reduction->dtype;
    const gp_rank_masks masks = gp_rank_masks_of(dtype);
    const uint64_t highest = gp_is_float(dtype) ? gp_infinity_bits(dtype) : gp_sign_bit(dtype) - 1;
    const void *ranks = reduction->op == GP_MIN ? lanes->low : lanes->high;
#define FINISH(bits)                                                                               \
    for (int64_t i = 0; i < width; i++) {                                                          \
        typedef int##bits##_t Item;                                                                \
        Item rank = ((const Item *)ranks)[i], low = ((const Item *)lanes->low)[i],                 \
             high = ((const Item *)lanes->high)[i];                                                \
        bool is_negative_zero = (masks.if_negative != 0) & (rank == -1);                           \
        ((Item *)results)[i] = GP_RANK_AS(Item, rank, masks);                                      \
        left[i] =                                                                                  \
            (high > (Item)highest) | (low < (Item)~highest) | (low > high) | is_negative_zero;     \
    }
    GP_DISPATCH_BITS(gp_dtype_size(dtype), FINISH)
#undef FINISH
    for (int64_t i = 0; dtype == GP_BOOL && i < width; i++)
        ((uint8_t *)results)[i] = ((uint8_t *)results)[i] != 0;
}

/* As gp_product_value. The first half of the scaling is exact, so only the second rounds. */
GP_INLINE void finish_products(const gp_lanes *lanes, gp_dtype dtype, void *restrict results,
                               int64_t width, int32_t *restrict left) {
    for (int64_t i = 0; i < width; i++) {
        int64_t exponent = gp_max(-FAR_EXPONENT, gp_min(lanes->exponent[i], FAR_EXPONENT));
        int64_t half = exponent >> 1, saw = lanes->saw[i];
        uint64_t scale = (uint64_t)(1023 + half) << 52 & ((uint64_t)(saw & GP_SAW_ZERO) - 1);
        double product = lanes->hi[i] * gp_bits_double(scale) *
                         gp_bits_double((uint64_t)(1023 + exponent - half) << 52);
        left[i] = (int32_t)saw & ~GP_SAW_ZERO;
        if (dtype == GP_F64)
            ((double *)results)[i] = product;
        else
            ((float *)results)[i] = (float)product;
    }
}

static void finish_indices(const gp_lanes *lanes, int64_t first_row, int64_t *restrict results,
                           int64_t width, int32_t *restrict left) {
    for (int64_t i = 0; i < width; i++) {
        results[i] = first_row + lanes->best_row[i];
        left[i] = (int32_t)lanes->count[i] == 0;
    }
}

/* The results are bool, or 64-bit integers. */
static void finish_totals(const gp_lanes *lanes, const gp_reduction *reduction,
                          void *restrict results, int64_t width, int32_t *left) {
    bool needs_all = reduction->accumulator == GP_NONZERO_COUNT &&
                     (reduction->op == GP_ALL || reduction->op == GP_PROD);
    memset(left, 0, (size_t)width * sizeof *left);
    if (reduction->result_dtype != GP_BOOL && !needs_all)
        memcpy(results, lanes->wrapped, (size_t)width * sizeof *lanes->wrapped);
    else if (reduction->result_dtype != GP_BOOL)
        for (int64_t i = 0; i < width; i++)
            ((int64_t *)results)[i] = lanes->wrapped[i] == lanes->count[i];
    else if (needs_all)
        for (int64_t i = 0; i < width; i++)
            ((uint8_t *)results)[i] = (int32_t)lanes->wrapped[i] == (int32_t)lanes->count[i];
    else
        for (int64_t i = 0; i < width; i++)
            ((uint8_t *)results)[i] = (int32_t)lanes->wrapped[i] != 0;
}

/* As gp_finish_total, into float64. */
static void finish_integer_means(const gp_lanes *lanes, gp_dtype dtype, double *restrict results,
                                 int64_t width, int32_t *restrict left) {
    const bool has_halves = gp_dtype_size(dtype) == 8;
    for (int64_t i = 0; i < width; i++) {
        uint64_t upper = (uint64_t)lanes->upper_halves[i], wrapped = (uint64_t)lanes->wrapped[i];
        double total = gp_double_of_integer(wrapped - (upper << 32), true);
        if (has_halves)
            total += gp_double_of_integer(upper, true) * 0x1p32;
        results[i] = total / gp_double_of_count(lanes->count[i]);
        left[i] = (int32_t)lanes->count[i] == 0;
    }
}

static bool has_plain_totals(const gp_reduction *reduction) {
    gp_dtype dtype = reduction->result_dtype;
    bool is_wide = dtype == GP_I64 || dtype == GP_U64;
    if (reduction->accumulator == GP_INTEGER_PRODUCT)
        return is_wide;
    return (reduction->accumulator == GP_INTEGER_SUM ||
            reduction->accumulator == GP_NONZERO_COUNT) &&
           (is_wide || dtype == GP_BOOL);
}

/* Returns false if it did nothing, and set no flags. */
static bool finish_quickly(gp_lanes *lanes, const gp_reduce_args *args,
                           const gp_lane_outputs *outputs, int32_t *left) {
    const gp_reduction *reduction = &args->sink.reduction;
    gp_dtype dtype = reduction->result_dtype;
    if (!args->sink.results || outputs->interleave > 1 || args->rows > INT32_MAX)
        return false;
    void *results = (char *)args->sink.results + outputs->first * gp_dtype_size(dtype);
    bool is_mean = reduction->op == GP_MEAN;
    if (reduction->accumulator == GP_FLOAT_SUM && dtype == GP_F32)
        finish_sums(lanes, is_mean, GP_F32, results, outputs->columns, left);
    else if (reduction->accumulator == GP_FLOAT_SUM && dtype == GP_F64)
        finish_sums(lanes, is_mean, GP_F64, results, outputs->columns, left);
    else if (reduction->accumulator == GP_FLOAT_SUM)
        finish_sums_of_halves(lanes, is_mean, results, outputs->columns, left);
    else if (reduction->accumulator == GP_FLOAT_PRODUCT && dtype == GP_F32)
        finish_products(lanes, GP_F32, results, outputs->columns, left);
    else if (reduction->accumulator == GP_FLOAT_PRODUCT && dtype == GP_F64)
        finish_products(lanes, GP_F64, results, outputs->columns, left);
    else if (gp_finds_index(reduction) && dtype == GP_I64)
        finish_indices(lanes, args->first_row, results, outputs->columns, left);
    else if ((reduction->op == GP_MIN || reduction->op == GP_MAX) &&
             reduction->initial_key == INT64_MIN)
        finish_extremes(lanes, reduction, results, outputs->columns, left);
    else if (reduction->accumulator == GP_MOMENTS && (dtype == GP_F32 || dtype == GP_F64))
        GP_CPU(finish_moments)(lanes, reduction, results, outputs->columns, left);
    else if (is_mean && dtype == GP_F64 && args->rows <= MOST_AVERAGED_ROWS)
        finish_integer_means(lanes, reduction->dtype, results, outputs->columns, left);
    else if (has_plain_totals(reduction))
        finish_totals(lanes, reduction, results, outputs->columns, left);
    else
        return false;
    return true;
}

void GP_CPU(reduce_columns_emit)(gp_lanes *lanes, const gp_reduce_args *args,
                                 const gp_lane_outputs *outputs) {
    int32_t *left = (int32_t *)lanes->batch_sum;
    const bool has_flags = finish_quickly(lanes, args, outputs, left);
    int32_t any_left = !has_flags;
    for (int64_t column = 0; has_flags && column < outputs->columns; column++)
        any_left |= left[column];
    if (!any_left)
        return;
    switch (args->sink.reduction.accumulator) {
#define EMIT(accumulator)                                                                          \
    case accumulator:                                                                              \
        for (int64_t column = 0; column < outputs->columns; column++)                              \
            if (!has_flags || left[column])                                                        \
                emit_one(lanes, args, accumulator, outputs, column);                               \
        break;
        EMIT(GP_FLOAT_SUM)
        EMIT(GP_INTEGER_SUM)
        EMIT(GP_NONZERO_COUNT)
        EMIT(GP_FLOAT_PRODUCT)
        EMIT(GP_INTEGER_PRODUCT)
        EMIT(GP_EXTREME)
        EMIT(GP_MOMENTS)
        EMIT(GP_FLOAT_STATS)
        EMIT(GP_INTEGER_STATS)
#undef EMIT
    }
}
