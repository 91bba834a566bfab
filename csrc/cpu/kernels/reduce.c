/* Deals a chunk out to lanes, a panel of outputs at a time. Wide rows fill the lanes as they lie.
   Narrow ones are interleaved, several side by side; or, if each output has few items, many outputs
   are transposed into place. */
#include "cpu/kernels/reduce_columns.h"

enum {
    SHORTEST_FLAT_ROW = 512, /* a shorter one spends its time merging the lanes of a vector */
    NARROW = 32,             /* fewer lanes than this leave SIMD idle */
    ROWS_PER_INTERLEAVED_LANE = 128, /* enough to repay merging it */
    ROWS_AHEAD = 4, /* with not many more, it is the next panel that is prefetched */
    CACHED_ITEMS = 1 << 15,
    STAGED_BYTES = 32 << 10,
};

typedef struct {
    gp_lanes lanes;
    _Alignas(GP_CACHE_LINE) char items[STAGED_BYTES];
    uint8_t keep[GP_BATCH_ROWS * GP_LANES];
} scratch;
_Static_assert((int)GP_LANES <= (int)GP_MASK_BLOCK, "a row of lanes is tested at once");

/* Its lanes are, in C order, (outer, interleave, columns). Either `outer` or `interleave` is 1. */
typedef struct {
    int64_t first_outer, first_column;
    int64_t outer, interleave, columns;
} panel;

/* The box of `rows` lane-rows that starts at the chunk's `row`. */
static void view_rows(gp_view *view, const gp_strided *operand, int64_t itemsize, const panel *p,
                      int64_t row, int64_t rows) {
    int64_t shape[] = {rows, p->outer, p->interleave, p->columns};
    int64_t steps[] = {p->interleave * operand->row, operand->outer, operand->row, operand->column};
    view->data =
        (char *)operand->data + itemsize * (p->first_outer * operand->outer + row * operand->row +
                                            p->first_column * operand->column);
    view->space = GP_PAGEABLE;
    view->dtype = GP_OPAQUE;
    view->swapped = false;
    view->itemsize = itemsize;
    view->ndim = 4;
    for (int axis = 0; axis < 4; axis++) {
        view->shape[axis] = shape[axis];
        view->strides[axis] = steps[axis] * itemsize;
    }
}

static void gather(void *to, const gp_strided *operand, int64_t itemsize, const panel *p,
                   int64_t row, int64_t rows) {
    gp_copy_args args;
    args.non_temporal = false;
    view_rows(&args.from, operand, itemsize, p, row, rows);
    gp_view_assign(&args.to, &args.from);
    gp_view_pack(&args.to, false);
    args.to.data = to;
    gp_views_simplify_copy(&args.to, &args.from);
    GP_CPU(copy)(NULL, &args);
}

static bool has_contiguous_lanes(const gp_strided *x, const panel *p) {
    return (p->columns == 1 || x->column == 1) && (p->interleave == 1 || x->row == p->columns) &&
           (p->outer == 1 || x->outer == p->columns);
}

static void add_batch(const gp_reduce_args *args, const panel *p, int64_t row, int64_t rows,
                      int64_t first_lane_row) {
    scratch *room = args->scratch;
    const gp_strided *x = &args->x;
    int64_t itemsize = gp_dtype_size(args->sink.reduction.dtype);
    int64_t width = p->outer * p->interleave * p->columns;
    gp_lane_batch batch = {room->items, width * itemsize, NULL, rows, width, first_lane_row, 0};
    if (has_contiguous_lanes(x, p)) {
        int64_t first = p->first_outer * x->outer + row * x->row + p->first_column * x->column;
        batch.x = (const char *)x->data + first * itemsize;
        batch.pitch = p->interleave * x->row * itemsize;
        if (args->outer * args->rows * args->columns > CACHED_ITEMS)
            batch.ahead = args->rows > 4 * ROWS_AHEAD ? ROWS_AHEAD * batch.pitch : width * itemsize;
    } else {
        gather(room->items, x, itemsize, p, row, rows);
    }
    if (args->filter.mask.data)
        gather(room->keep, &args->filter.mask, 1, p, row, rows);
    for (int64_t i = 0; args->filter.has_predicate && i < rows; i++)
        GP_CPU(mask_items)(batch.x + i * batch.pitch, itemsize, width, &args->filter.predicate,
                           room->keep + i * width, args->filter.mask.data != NULL);
    batch.keep = gp_filter_keeps_all(&args->filter) ? NULL : room->keep;
    GP_CPU(reduce_columns_add)(&room->lanes, &args->sink.reduction, &batch);
}

/* For so few rows, setting up and finishing the lanes would be most of the work. */
static bool summed_without_lanes(const gp_reduce_args *args, const panel *p, gp_lanes *lanes) {
    const gp_reduction *reduction = &args->sink.reduction;
    if (args->rows > GP_BATCH_ROWS || reduction->op != GP_SUM || reduction->dtype != GP_F32 ||
        reduction->result_dtype != GP_F32 || !args->sink.results ||
        !gp_filter_keeps_all(&args->filter) || args->x.column != 1 || p->outer > 1)
        return false;
    const float *x = (const float *)args->x.data + p->first_outer * args->x.outer + p->first_column;
    float *results = (float *)args->sink.results + p->first_outer * args->columns + p->first_column;
    return GP_CPU(sum_few_rows)(results, x, args->rows, args->x.row, p->columns, lanes->hi);
}

static void reduce_panel(const gp_reduce_args *args, panel p) {
    gp_lanes *lanes = &((scratch *)args->scratch)->lanes;
    if (summed_without_lanes(args, &p, lanes))
        return;
    gp_lane_outputs outputs = {p.first_outer * args->columns + p.first_column, p.outer * p.columns,
                               p.interleave};
    int64_t width = outputs.columns * p.interleave, lane_rows = args->rows / p.interleave;
    int64_t batch_rows = GP_BATCH_ROWS;
    if (!has_contiguous_lanes(&args->x, &p))
        batch_rows =
            gp_min(batch_rows, STAGED_BYTES / width / gp_dtype_size(args->sink.reduction.dtype));
    GP_CPU(reduce_columns_clear)(lanes, &args->sink.reduction, width);
    for (int64_t done = 0; done < lane_rows; done += batch_rows)
        add_batch(args, &p, done * p.interleave, gp_min(batch_rows, lane_rows - done), done);
    p.interleave = args->rows % outputs.interleave;
    if (p.interleave)
        add_batch(args, &p, args->rows - p.interleave, 1, lane_rows);
    GP_CPU(reduce_columns_emit)(lanes, args, &outputs);
}

static panel largest_panel(const gp_reduce_args *args) {
    int64_t columns = gp_min(args->columns, GP_LANES), room = GP_LANES / columns;
    int64_t interleave = gp_max(1, gp_min(room, args->rows / ROWS_PER_INTERLEAVED_LANE));
    if (columns * interleave >= NARROW)
        return (panel){0, 0, 1, interleave, columns};
    if (columns * args->outer >= NARROW) {
        /* Fewer lanes for longer rows, so that a batch reads a few cache lines from each. */
        int64_t lanes = args->rows * columns > GP_BATCH_ROWS ? GP_LANES / 4 : GP_LANES;
        return (panel){0, 0, gp_min(args->outer, lanes / columns), 1, columns};
    }
    return (panel){0, 0, 1, gp_max(1, gp_min(NARROW / columns, args->rows / 8)), columns};
}

static bool sums_masked_rows(const gp_reduce_args *args) {
    const gp_filter *filter = &args->filter;
    return args->sink.reduction.accumulator == GP_FLOAT_SUM && args->columns == 1 &&
           args->x.row == 1 && filter->mask.data && filter->mask.row == 1 && !filter->has_predicate;
}

static void reduce_flat_rows(const gp_reduce_args *args) {
    const gp_reduction *reduction = &args->sink.reduction;
    for (int64_t output = 0; output < args->outer; output++) {
        const char *x = args->x.data;
        x += output * args->x.outer * gp_dtype_size(reduction->dtype);
        const uint8_t *mask = gp_filter_mask(&args->filter);
        gp_partial partial =
            mask ? GP_CPU(masked_float_sum)(x, mask + output * args->filter.mask.outer,
                                            reduction->dtype, args->rows)
                 : GP_CPU(reduce_flat)(reduction, x, args->rows, args->first_row);
        if (!gp_emit(&args->sink, reduction->accumulator, output, &partial))
            GP_CPU(finish_exactly)(args, output);
    }
}

int64_t GP_CPU(reduce_scratch_bytes)(const gp_reduce_args *args) {
    return gp_reduces_one_run(args) ? 0 : sizeof(scratch);
}

gp_status GP_CPU(reduce)(const gp_context *context, const gp_reduce_args *args) {
    (void)context;
    if (gp_reduces_one_run(args) || (args->rows >= SHORTEST_FLAT_ROW &&
                                     (gp_reduces_flat_rows(args) || sums_masked_rows(args)))) {
        reduce_flat_rows(args);
        return GP_OK;
    }
    panel most = largest_panel(args);
    for (int64_t outer = 0; outer < args->outer; outer += most.outer)
        for (int64_t column = 0; column < args->columns; column += most.columns)
            reduce_panel(args,
                         (panel){outer, column, gp_min(most.outer, args->outer - outer),
                                 most.interleave, gp_min(most.columns, args->columns - column)});
    return GP_OK;
}
