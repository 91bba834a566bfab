/* Each loop here runs along one row, and is simple enough for the compiler to vectorise. */
#include "cpu/kernels/reduce_rows.h"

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

#define DEFINE_WIDEN_RANKS(bits)                                                                   \
    GP_INLINE void widen_lane##bits(gp_lanes *lanes, int64_t i, const int##bits##_t *items,        \
                                    int count, const int##bits##_t *kept, gp_rank_masks masks) {   \
        typedef int##bits##_t Item;                                                                \
        Item *lows = (Item *)lanes->low, *highs = (Item *)lanes->high, low = lows[i],              \
             high = highs[i];                                                                      \
        _Pragma("GCC unroll 4") for (int k = 0; k < count; k++) {                                  \
            Item rank = GP_RANK_AS(Item, items[k], masks);                                         \
            Item own = kept ? kept[k] : -1;                                                        \
            Item for_low = (Item)((rank & own) | (INT##bits##_MAX & ~own)),                        \
                 for_high = (Item)((rank & own) | (INT##bits##_MIN & ~own));                       \
            low = for_low < low ? for_low : low;                                                   \
            high = for_high > high ? for_high : high;                                              \
        }                                                                                          \
        lows[i] = low;                                                                             \
        highs[i] = high;                                                                           \
    }                                                                                              \
    static void widen_ranks##bits(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype) {   \
        const gp_rank_masks masks = gp_rank_masks_of(dtype);                                       \
        int64_t width = batch->width, row = 0;                                                     \
        BY_FOURS(int##bits##_t, widen_lane##bits(lanes, i, four, 4, NULL, masks))                  \
        BY_KEPT_FOURS(int##bits##_t, widen_lane##bits(lanes, i, four, 4, kept, masks))             \
        for (; row < batch->rows; row++) {                                                         \
            const int##bits##_t *items = row_of(batch, dtype, row);                                \
            const uint8_t *keep = batch->keep ? keep_of(batch, row) : NULL;                        \
            if (keep)                                                                              \
                EACH_LANE widen_lane##bits(lanes, i, &items[i], 1,                                 \
                                           &(int##bits##_t){(int##bits##_t) - (keep[i] != 0)},     \
                                           masks);                                                 \
            else                                                                                   \
                EACH_LANE widen_lane##bits(lanes, i, &items[i], 1, NULL, masks);                   \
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
    lanes->is_spread = lanes->has_spread_errors = false;
    EACH_LANE lanes->count[i] = 0;
    if (gp_has_enclosure(accumulator))
        EACH_LANE lanes->hi[i] = lanes->lo[i] = lanes->slack[i] = lanes->special[i] = 0;
    else if (accumulator == GP_FLOAT_PRODUCT)
        EACH_LANE gp_set_lane_product(lanes, i, gp_product_of_nothing());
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
        GP_CPU(choose_pivots)(lanes, batch, dtype);
    count_selected(lanes, batch);
    if (gp_has_moments(accumulator))
        GP_CPU(add_moments)(lanes, batch, dtype);

    if (gp_has_enclosure(accumulator))
        GP_CPU(sum_lanes)(lanes, batch, dtype);
    else if (accumulator == GP_NONZERO_COUNT ||
             (accumulator == GP_INTEGER_STATS && dtype == GP_BOOL))
        count_nonzero(lanes, batch, dtype);
    else if (accumulator == GP_INTEGER_SUM || accumulator == GP_INTEGER_STATS)
        add_integers(lanes, batch, dtype);
    else if (accumulator == GP_FLOAT_PRODUCT || accumulator == GP_INTEGER_PRODUCT)
        GP_CPU(multiply_lanes)(lanes, batch, reduction);
}
