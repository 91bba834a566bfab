/* Each loop here runs along one row, and is simple enough for the compiler to vectorise. */
#include "cpu/kernels/reduce_columns.h"

#include "base/fp_env.h"

#ifdef __clang__
#define LANES_APART
#else
#define LANES_APART _Pragma("GCC ivdep")
#endif
#define EACH_ROW(batch) for (int64_t row = 0, width = (batch)->width; row < (batch)->rows; row++)
#define EACH_LANE LANES_APART for (int64_t i = 0; i < width; i++)

/* Unless there is a selection, advances `row` by fours, and runs the statement on each lane's
   `four` items. That spares loads and stores of the lanes, and spreads the prefetches evenly. */
#define BY_FOURS(Item, ...)                                                                        \
    for (; !batch->keep && row + 4 <= batch->rows; row += 4) {                                     \
        enum { LINE = GP_CACHE_LINE / sizeof(Item) };                                              \
        const Item *items = (const Item *)(batch->x + row * batch->pitch);                         \
        const int64_t step = batch->pitch / (int64_t)sizeof(Item), ahead = batch->ahead;           \
        int64_t line = 0;                                                                          \
        for (; line + LINE <= width; line += LINE) {                                               \
            for (int64_t k = 0; k < 4; k++)                                                        \
                __builtin_prefetch((const char *)(items + k * step + line) + ahead, 0, 2);         \
            _Pragma("GCC unroll 1") LANES_APART for (int64_t i = line; i < line + LINE; i++)       \
                WITH_FOUR(Item, __VA_ARGS__)                                                       \
        }                                                                                          \
        LANES_APART for (int64_t i = line; i < width; i++) WITH_FOUR(Item, __VA_ARGS__)            \
    }
#define WITH_FOUR(Item, ...)                                                                       \
    {                                                                                              \
        const Item four[] = {items[i], items[i + step], items[i + 2 * step], items[i + 3 * step]}; \
        __VA_ARGS__;                                                                               \
    }

GP_INLINE const void *row_of(const gp_lane_batch *batch, gp_dtype dtype, int64_t row) {
    const char *items = batch->x + row * batch->pitch;
    int64_t bytes = batch->ahead ? batch->width * gp_dtype_size(dtype) : 0;
    for (int64_t offset = 0; offset < bytes; offset += GP_CACHE_LINE)
        __builtin_prefetch(items + batch->ahead + offset, 0, 2);
    return items;
}

GP_INLINE const uint8_t *keep_of(const gp_lane_batch *batch, int64_t row) {
    return batch->keep + row * batch->width;
}

/* The row, with `neutral` in place of the items that are not selected. */
static const void *selected_row(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype,
                                int64_t row, uint64_t neutral) {
    const void *items = row_of(batch, dtype, row);
    if (!batch->keep)
        return items;
    const uint8_t *keep = keep_of(batch, row);
    int64_t width = batch->width;
#define SELECT(bits)                                                                               \
    EACH_LANE {                                                                                    \
        uint##bits##_t item = ((const uint##bits##_t *)items)[i];                                  \
        ((uint##bits##_t *)lanes->selected)[i] = keep[i] ? item : (uint##bits##_t)neutral;         \
    }
    GP_DISPATCH_BITS(gp_dtype_size(dtype), SELECT)
#undef SELECT
    return lanes->selected;
}

static const double *as_doubles(gp_lanes *lanes, const void *items, gp_dtype dtype, int64_t width) {
    double *widened = (double *)lanes->widened;
    switch (dtype) {
#define WIDEN(from)                                                                                \
    case from:                                                                                     \
        EACH_LANE widened[i] = gp_load_double(items, from, i);                                     \
        return widened;
        WIDEN(GP_I8)
        WIDEN(GP_I16)
        WIDEN(GP_I32)
        WIDEN(GP_I64)
        WIDEN(GP_U8)
        WIDEN(GP_U16)
        WIDEN(GP_U32)
        WIDEN(GP_U64)
        WIDEN(GP_BOOL)
        WIDEN(GP_F16)
        WIDEN(GP_F32)
#undef WIDEN
    default:
        return items;
    }
}

static uint64_t bits_of_one(gp_dtype dtype) {
    return gp_is_float(dtype) ? gp_narrow(1, dtype) : 1;
}

static void count_selected(gp_lanes *lanes, const gp_lane_batch *batch) {
    int64_t width = batch->width, rows = batch->rows;
    if (!batch->keep) {
        EACH_LANE lanes->count[i] += rows;
        return;
    }
    uint8_t *counts = memset(lanes->batch_sum, 0, GP_LANES);
    for (int64_t row = 0; row < rows; row++) {
        const uint8_t *keep = keep_of(batch, row);
        EACH_LANE counts[i] += keep[i] != 0;
    }
    EACH_LANE lanes->count[i] += counts[i];
}

GP_INLINE double special_part(double value) {
    return gp_bits_double(gp_double_bits(value) & -(uint64_t)(value * 0 != 0));
}

/* TwoSum into `hi`, and again into `lo`; what even that loses only widens the enclosure. */
GP_INLINE void add_to_lane(gp_lanes *lanes, int64_t i, const double *values, int count) {
    double hi = lanes->hi[i], lo = lanes->lo[i], slack = lanes->slack[i];
#pragma GCC unroll 4
    for (int k = 0; k < count; k++) {
        double next_hi = hi + values[k], error = GP_SUM_ERROR(hi, values[k], next_hi);
        double next_lo = lo + error;
        slack += fabs(GP_SUM_ERROR(lo, error, next_lo));
        hi = next_hi;
        lo = next_lo;
    }
    lanes->hi[i] = hi;
    lanes->lo[i] = lo;
    lanes->slack[i] = slack;
}

static void add_carefully(gp_lanes *lanes, const double *values, int64_t width) {
    EACH_LANE {
        add_to_lane(lanes, i, &values[i], 1);
        lanes->special[i] += special_part(values[i]);
    }
}

/* For the first rows of a batch of doubles, which have been added without looking. */
static void add_specials(gp_lanes *lanes, const gp_lane_batch *batch, int64_t rows) {
    int64_t width = batch->width, in_doubt = 0;
    EACH_LANE in_doubt |= (lanes->hi[i] * 0 != 0) & !isnan(lanes->special[i]);
    for (int64_t row = 0; in_doubt && row < rows; row++) {
        const double *values = (const double *)(batch->x + row * batch->pitch);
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

static void add_floats(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype) {
    if (dtype != GP_F64 && add_if_exact(lanes, batch, dtype))
        return;
    int64_t width = batch->width, row = 0;
    if (dtype == GP_F64)
        BY_FOURS(double, add_to_lane(lanes, i, four, 4))
    if (row > 0)
        add_specials(lanes, batch, row);
    for (; row < batch->rows; row++) {
        const void *items = selected_row(lanes, batch, dtype, row, 0);
        add_carefully(lanes, as_doubles(lanes, items, dtype, width), width);
    }
}

static void add_integers(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype) {
    uint64_t *wrapped = (uint64_t *)lanes->wrapped;
    EACH_ROW(batch) {
        const void *items = selected_row(lanes, batch, dtype, row, 0);
#define ADD(Item)                                                                                  \
    EACH_LANE {                                                                                    \
        Item item = ((const Item *)items)[i];                                                      \
        wrapped[i] += (uint64_t)item;                                                              \
        if (sizeof item == 8)                                                                      \
            lanes->upper_halves[i] += (int64_t)(item >> 4 * sizeof item);                          \
    }
#define ADD_BITS(bits)                                                                             \
    if (gp_is_signed(dtype))                                                                       \
        ADD(int##bits##_t)                                                                         \
    else                                                                                           \
        ADD(uint##bits##_t)
        GP_DISPATCH_BITS(gp_dtype_size(dtype), ADD_BITS)
#undef ADD_BITS
#undef ADD
    }
}

static void count_nonzero(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype) {
#define COUNT(bits)                                                                                \
    do {                                                                                           \
        uint##bits##_t *counts = memset(lanes->batch_sum, 0, (size_t)batch->width * (bits) / 8);   \
        const uint##bits##_t value_bits = (uint##bits##_t)gp_value_bits(dtype);                    \
        EACH_ROW(batch) {                                                                          \
            const uint##bits##_t *items = selected_row(lanes, batch, dtype, row, 0);               \
            EACH_LANE counts[i] += (items[i] & value_bits) != 0;                                   \
        }                                                                                          \
        int64_t width = batch->width;                                                              \
        EACH_LANE lanes->wrapped[i] += (int64_t)counts[i];                                         \
    } while (0)
    GP_DISPATCH_BITS(gp_dtype_size(dtype), COUNT)
#undef COUNT
}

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

GP_INLINE void set_product(gp_lanes *lanes, int64_t i, gp_product product) {
    lanes->hi[i] = product.hi;
    lanes->lo[i] = product.lo;
    lanes->exponent[i] = product.exponent;
    lanes->saw[i] = product.saw;
}

static void multiply_floats(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype) {
    EACH_ROW(batch) {
        const double *values = as_doubles(
            lanes, selected_row(lanes, batch, dtype, row, bits_of_one(dtype)), dtype, width);
        EACH_LANE set_product(lanes, i, gp_product_times(gp_lane_product(lanes, i), values[i]));
    }
    int64_t width = batch->width;
    EACH_LANE set_product(lanes, i, gp_product_rescale(gp_lane_product(lanes, i)));
}

/* Each lane's first selected item becomes its pivot. Must come before the batch is counted. */
static void choose_pivots(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype) {
    for (int64_t i = 0; i < batch->width; i++)
        for (int64_t row = 0; lanes->count[i] == 0 && row < batch->rows; row++)
            if (!batch->keep || keep_of(batch, row)[i]) {
                lanes->pivot[i] = gp_load_double(batch->x + row * batch->pitch, dtype, i);
                break;
            }
}

static void add_moments(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype) {
    double *sums = memset(lanes->batch_sum, 0, (size_t)batch->width * sizeof *sums);
    double *squares = memset(lanes->batch_squares, 0, (size_t)batch->width * sizeof *squares);
    EACH_ROW(batch) {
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
    for (int64_t i = 0; i < batch->width; i++) {
        gp_moments moments = {lanes->pivot[i], lanes->sum[i] + sums[i],
                              lanes->squares[i] + squares[i]};
        moments = gp_moments_centred(moments, (double)gp_max(lanes->count[i], 1));
        lanes->pivot[i] = moments.pivot;
        lanes->sum[i] = moments.sum;
        lanes->squares[i] = moments.squares;
    }
}

#define DEFINE_WIDEN_RANKS(bits)                                                                   \
    GP_INLINE void widen_lane##bits(gp_lanes *lanes, int64_t i, const int##bits##_t *items,        \
                                    int count, bool kept, gp_rank_masks masks) {                   \
        typedef int##bits##_t Item;                                                                \
        Item *lows = (Item *)lanes->low, *highs = (Item *)lanes->high, low = lows[i],              \
             high = highs[i];                                                                      \
        _Pragma("GCC unroll 4") for (int k = 0; k < count; k++) {                                  \
            Item rank = GP_RANK_AS(Item, items[k], masks);                                         \
            Item for_low = kept ? rank : INT##bits##_MAX,                                          \
                 for_high = kept ? rank : INT##bits##_MIN;                                         \
            low = for_low < low ? for_low : low;                                                   \
            high = for_high > high ? for_high : high;                                              \
        }                                                                                          \
        lows[i] = low;                                                                             \
        highs[i] = high;                                                                           \
    }                                                                                              \
    static void widen_ranks##bits(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype) {   \
        const gp_rank_masks masks = gp_rank_masks_of(dtype);                                       \
        int64_t width = batch->width, row = 0;                                                     \
        BY_FOURS(int##bits##_t, widen_lane##bits(lanes, i, four, 4, true, masks))                  \
        for (; row < batch->rows; row++) {                                                         \
            const int##bits##_t *items = row_of(batch, dtype, row);                                \
            const uint8_t *keep = batch->keep ? keep_of(batch, row) : NULL;                        \
            if (keep)                                                                              \
                EACH_LANE widen_lane##bits(lanes, i, &items[i], 1, keep[i], masks);                \
            else                                                                                   \
                EACH_LANE widen_lane##bits(lanes, i, &items[i], 1, true, masks);                   \
        }                                                                                          \
    }
DEFINE_WIDEN_RANKS(8)
DEFINE_WIDEN_RANKS(16)
DEFINE_WIDEN_RANKS(32)
DEFINE_WIDEN_RANKS(64)

static void widen_ranks(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype) {
#define WIDEN(bits) widen_ranks##bits(lanes, batch, dtype)
    GP_DISPATCH_BITS(gp_dtype_size(dtype), WIDEN)
#undef WIDEN
}

/* Finds the best of the batch at the items' own width, walking backwards so that the first of
   equals wins even with the least key. Must come before the batch is counted. */
static void search(gp_lanes *lanes, const gp_lane_batch *batch, const gp_reduction *reduction) {
    const uint64_t flip = gp_reduction_flip(reduction);
    const int64_t width = batch->width;
#define LOOK(name, Key, kept)                                                                      \
    EACH_LANE {                                                                                    \
        Key key = gp_key_##name(items[i], (Key)flip), best = keys[i], place = places[i];           \
        bool better = (kept) & (key >= best);                                                      \
        keys[i] = better ? key : best;                                                             \
        places[i] = better ? (Key)row : place;                                                     \
    }
#define SEARCH(name, Key)                                                                          \
    do {                                                                                           \
        typedef Key Item;                                                                          \
        Item *keys = (Item *)lanes->batch_sum, *places = (Item *)lanes->batch_squares;             \
        EACH_LANE keys[i] = (Item)gp_sign_bit(reduction->dtype), places[i] = -1;                   \
        for (int64_t row = batch->rows - 1; row >= 0; row--) {                                     \
            const Item *items = (const Item *)(batch->x + row * batch->pitch);                     \
            const uint8_t *keep = batch->keep ? keep_of(batch, row) : NULL;                        \
            if (keep)                                                                              \
                LOOK(name, Item, keep[i] != 0)                                                     \
            else                                                                                   \
                LOOK(name, Item, true)                                                             \
        }                                                                                          \
        EACH_LANE {                                                                                \
            int64_t best = lanes->best[i], best_row = lanes->best_row[i];                          \
            bool better = (places[i] >= 0) & ((keys[i] > best) | (lanes->count[i] == 0));          \
            lanes->best[i] = better ? keys[i] : best;                                              \
            lanes->best_row[i] = better ? batch->first_row + places[i] : best_row;                 \
        }                                                                                          \
    } while (0)
    GP_DISPATCH_KEY(reduction->dtype, SEARCH)
#undef SEARCH
#undef LOOK
}

void GP_CPU(reduce_columns_clear)(gp_lanes *lanes, const gp_reduction *reduction, int64_t width) {
    gp_accumulator accumulator = reduction->accumulator;
    EACH_LANE lanes->count[i] = 0;
    if (gp_has_enclosure(accumulator))
        EACH_LANE lanes->hi[i] = lanes->lo[i] = lanes->slack[i] = lanes->special[i] = 0;
    else if (accumulator == GP_FLOAT_PRODUCT)
        EACH_LANE set_product(lanes, i, gp_product_of_nothing());
    else if (gp_finds_index(reduction))
        EACH_LANE lanes->best[i] = lanes->best_row[i] = 0;
    else if (accumulator != GP_EXTREME && accumulator != GP_MOMENTS)
        EACH_LANE lanes->wrapped[i] = accumulator == GP_INTEGER_PRODUCT, lanes->upper_halves[i] = 0;

    if (gp_has_moments(accumulator))
        EACH_LANE lanes->pivot[i] = lanes->sum[i] = lanes->squares[i] = 0;
#define CLEAR(bits)                                                                                \
    EACH_LANE((int##bits##_t *)lanes->low)                                                         \
    [i] = INT##bits##_MAX, ((int##bits##_t *)lanes->high)[i] = INT##bits##_MIN
    if (accumulator == GP_EXTREME || gp_is_stats(accumulator))
        GP_DISPATCH_BITS(gp_dtype_size(reduction->dtype), CLEAR)
#undef CLEAR
}

void GP_CPU(reduce_columns_add)(gp_lanes *lanes, const gp_reduction *reduction,
                                const gp_lane_batch *batch) {
    gp_accumulator accumulator = reduction->accumulator;
    gp_dtype dtype = reduction->dtype;
    if (gp_finds_index(reduction))
        search(lanes, batch, reduction);
    else if (accumulator == GP_EXTREME || gp_is_stats(accumulator))
        widen_ranks(lanes, batch, dtype);
    if (gp_has_moments(accumulator))
        choose_pivots(lanes, batch, dtype);
    count_selected(lanes, batch);
    if (gp_has_moments(accumulator))
        add_moments(lanes, batch, dtype);

    if (gp_has_enclosure(accumulator))
        add_floats(lanes, batch, dtype);
    else if (accumulator == GP_NONZERO_COUNT ||
             (accumulator == GP_INTEGER_STATS && dtype == GP_BOOL))
        count_nonzero(lanes, batch, dtype);
    else if (accumulator == GP_INTEGER_SUM || accumulator == GP_INTEGER_STATS)
        add_integers(lanes, batch, dtype);
    else if (accumulator == GP_FLOAT_PRODUCT)
        multiply_floats(lanes, batch, dtype);
    else if (accumulator == GP_INTEGER_PRODUCT)
        multiply_integers(lanes, batch, dtype);
}
