/* Chooses how to reduce a chunk: a row at a time, in the results themselves, or in the lanes. */
#include "cpu/kernels/copy.h"
#include "cpu/kernels/reduce_panels.h"

enum {
    SHORTEST_FLAT_ROW = 512, /* a shorter one spends its time merging the lanes of a vector */
    SHORTEST_INTEGER_ROW_BYTES = 192, /* or twice that, for a search that reads it again */
    SHORTEST_SEARCHED_BYTES = 256,
    FEWEST_SEARCHED_BOOLS = 48,
    SHORTEST_CONDENSED_ROW = 4 * GP_RUN_TERMS,
    LONGEST_CONDENSED_ROW = 2048,
};

static bool packs_rows(const gp_reduce_args *args) {
    const int64_t size = gp_dtype_size(args->sink.reduction.dtype);
    return args->columns == 1 && gp_filter_keeps_all(&args->filter) &&
           args->rows * size <= GP_STAGED_BYTES && gp_abs(args->x.row) * size < GP_CACHE_LINE &&
           gp_abs(args->x.row) < gp_abs(args->x.outer);
}

static bool reduces_packed_rows(const gp_reduce_args *args) {
    gp_reduce_args packed = *args;
    packed.x.row = 1;
    return packs_rows(args) && gp_reduces_flat_rows(&packed);
}

/* Integers need no merging of lanes, so it pays to take shorter rows in turn, and to pack them. */
static bool reduces_integer_rows(const gp_reduce_args *args) {
    const gp_reduction *reduction = &args->sink.reduction;
    const int64_t size = gp_dtype_size(reduction->dtype);
    return !gp_is_float(reduction->dtype) && size >= 4 && packs_rows(args) &&
           (reduction->accumulator == GP_EXTREME || gp_adds_up(reduction->accumulator)) &&
           args->rows * size >= SHORTEST_INTEGER_ROW_BYTES << gp_finds_index(reduction);
}

static gp_partial reduce_row(const gp_reduce_args *args, int64_t output) {
    gp_reduce_scratch *room = args->scratch;
    if (!gp_filter_keeps_all(&args->filter))
        return GP_CPU(reduce_selected)(args, output, &room->selection);
    const int64_t size = gp_dtype_size(args->sink.reduction.dtype);
    const char *x = (const char *)args->x.data + output * args->x.outer * size;
    if (args->x.row != 1 && args->rows > 1)
        x = GP_CPU(packed_line)(room->items, x, args->x.row * size, args->rows, size);
    return GP_CPU(reduce_flat)(&args->sink.reduction, x, args->rows, args->first_row);
}

/* A search merges its lanes quickly too. */
static bool searches_rows(const gp_reduce_args *args) {
    const gp_reduction *reduction = &args->sink.reduction;
    return reduction->accumulator == GP_EXTREME && gp_reduces_flat_rows(args) &&
           args->rows * gp_dtype_size(reduction->dtype) >=
               (reduction->dtype == GP_BOOL ? FEWEST_SEARCHED_BOOLS : SHORTEST_SEARCHED_BYTES);
}

static void reduce_flat_rows(const gp_reduce_args *args, int64_t first) {
    for (int64_t output = first; output < args->outer; output++) {
        gp_partial partial = reduce_row(args, output);
        if (!gp_emit(&args->sink, args->sink.reduction.accumulator, output, &partial))
            GP_CPU(finish_exactly)(args, output);
    }
}

static bool condenses_rows(const gp_reduce_args *args) {
    const gp_reduction *reduction = &args->sink.reduction;
    return reduction->accumulator == GP_FLOAT_SUM && reduction->dtype == GP_F64 &&
           gp_reduces_flat_rows(args) && args->outer >= GP_NARROW &&
           args->rows >= SHORTEST_CONDENSED_ROW && args->rows < LONGEST_CONDENSED_ROW;
}

/* Only a few terms of each row are transposed into the lanes. Returns how many outputs it has done:
   it stops at rows that are not finite. */
static int64_t sum_condensed_rows(const gp_reduce_args *args) {
    gp_reduce_scratch *room = args->scratch;
    const gp_reduction *reduction = &args->sink.reduction;
    for (int64_t done = 0, width; done < args->outer; done += width) {
        width = gp_min(GP_LANES / 4, args->outer - done);
        GP_CPU(reduce_columns_clear)(&room->lanes, reduction, width);
        if (!GP_CPU(condense_runs)((double *)room->items, room->lanes.slack,
                                   (const double *)args->x.data + done * args->x.outer, width,
                                   args->x.outer, args->rows))
            return done;
        GP_CPU(reduce_columns_add)(&room->lanes, reduction,
                                   &(gp_lane_batch){room->items, width * (int64_t)sizeof(double),
                                                    NULL, GP_RUN_TERMS, width, 0, 0});
        for (int64_t i = 0; i < width; i++)
            room->lanes.count[i] = args->rows;
        GP_CPU(reduce_columns_emit)(&room->lanes, args, &(gp_lane_outputs){done, width, 1});
    }
    return args->outer;
}

static bool has_wide_integer_extremes(const gp_reduce_args *args) {
    const gp_reduction *reduction = &args->sink.reduction;
    return (reduction->op == GP_MIN || reduction->op == GP_MAX) &&
           reduction->accumulator == GP_EXTREME && !gp_is_float(reduction->dtype) &&
           gp_filter_keeps_all(&args->filter) && args->x.column == 1 && args->rows > 0 &&
           args->columns >= GP_LANES / 2;
}

static bool has_wide_truths(const gp_reduce_args *args) {
    const gp_reduction *reduction = &args->sink.reduction;
    return (reduction->op == GP_ANY || reduction->op == GP_ALL) && args->sink.results &&
           gp_filter_keeps_all(&args->filter) && args->x.column == 1 &&
           args->columns >= 2 * GP_NARROW &&
           (gp_dtype_size(reduction->dtype) < 4 || args->rows <= GP_BATCH_ROWS);
}

int64_t GP_CPU(reduce_scratch_bytes)(const gp_reduce_args *args) {
    return gp_reduces_one_run(args) ? 0 : sizeof(gp_reduce_scratch);
}

gp_status GP_CPU(reduce)(const gp_context *context, const gp_reduce_args *args) {
    (void)context;
    int64_t done = condenses_rows(args) ? sum_condensed_rows(args) : 0;
    if (gp_reduces_one_run(args) || reduces_integer_rows(args) || searches_rows(args) ||
        (args->rows >= SHORTEST_FLAT_ROW &&
         (gp_reduces_flat_rows(args) || reduces_packed_rows(args) ||
          GP_CPU(selects_in_rows)(args))))
        reduce_flat_rows(args, done);
    else if (has_wide_integer_extremes(args))
        GP_CPU(reduce_integer_extremes)(args);
    else if (has_wide_truths(args))
        GP_CPU(reduce_truths)(args);
    else
        GP_CPU(reduce_panels)(args, done);
    return GP_OK;
}
