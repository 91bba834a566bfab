/* Many reductions side by side, one in each lane, so that SIMD needs no sums across a vector. */
#ifndef GP_REDUCE_COLUMNS_H
#define GP_REDUCE_COLUMNS_H

#include "cpu/kernels/isa.h"

enum { GP_LANES = 512, GP_BATCH_ROWS = 32 };

/* Rows that have one item for each of the first `width` lanes. */
typedef struct {
    const char *x;
    int64_t pitch;       /* in bytes */
    const uint8_t *keep; /* `width` bytes for each row, nonzero to select; or NULL */
    int64_t rows, width;
    int64_t first_row;
    int64_t ahead; /* from a row to one that is worth prefetching, in bytes */
} gp_lane_batch;

/* The padding keeps the arrays out of each other's cache sets. */
typedef double gp_lane_doubles[GP_LANES + 8];
typedef int64_t gp_lane_integers[GP_LANES + 8];

typedef struct {
    _Alignas(GP_CACHE_LINE) gp_lane_integers count;
    /* A sum is hi + lo, give or take twice the slack. A product is as in gp_product. */
    gp_lane_doubles hi, lo, slack, special;
    gp_lane_integers exponent, saw;
    gp_lane_integers wrapped, upper_halves; /* an integer sum or product, or a count */
    gp_lane_doubles pivot, sum, squares;
    gp_lane_integers low, high; /* ranks, packed at the items' size */
    gp_lane_integers best, best_row;
    gp_lane_integers selected, widened, batch_sum, batch_squares; /* room for one row or batch */
    gp_lane_doubles errors[4];
    bool is_spread;         /* a plain sum has rounded, and the next is likely to */
    bool has_spread_errors; /* likewise a sum of rounding errors */
} gp_lanes;

GP_INLINE gp_product gp_lane_product(const gp_lanes *lanes, int64_t i) {
    return (gp_product){lanes->hi[i], lanes->lo[i], lanes->exponent[i], lanes->saw[i]};
}

GP_INLINE void gp_set_lane_product(gp_lanes *lanes, int64_t i, gp_product product) {
    lanes->hi[i] = product.hi;
    lanes->lo[i] = product.lo;
    lanes->exponent[i] = product.exponent;
    lanes->saw[i] = product.saw;
}

void GP_CPU(reduce_columns_clear)(gp_lanes *lanes, const gp_reduction *reduction, int64_t width);
void GP_CPU(reduce_columns_add)(gp_lanes *lanes, const gp_reduction *reduction,
                                const gp_lane_batch *batch);

/* The lanes of `columns` outputs, from `first` on. Row r of column c went to the lane at
   r % interleave * columns + c, as its row r / interleave. */
typedef struct {
    int64_t first, columns, interleave;
} gp_lane_outputs;

/* Hands the outputs to the sink. */
void GP_CPU(reduce_columns_emit)(gp_lanes *lanes, const gp_reduce_args *args,
                                 const gp_lane_outputs *outputs);

/* The whole products of a batch of float32 or float64, in its dtype. Returns false, with the lanes
   spoiled, unless all stay well within the range of double. */
bool GP_CPU(multiply_few_rows)(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype,
                               void *results);

/* Stores the result of one output, from the exact pass. */
void GP_CPU(finish_exactly)(const gp_reduce_args *args, int64_t output);

#endif
