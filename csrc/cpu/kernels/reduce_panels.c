/* Deals a chunk out to lanes, a panel of outputs at a time. Wide rows fill the lanes as they lie.
   Narrow ones are interleaved, several side by side; or, if each output has few items, many outputs
   are transposed into place. */
#include "cpu/kernels/reduce_panels.h"

#include "cpu/kernels/copy.h"

enum {
    ROWS_PER_INTERLEAVED_LANE = 128, /* enough to repay merging it */
    ROWS_AHEAD = 4, /* with not many more, it is the next panel that is prefetched */
    FEWEST_SPARSE_ROWS = 4,
    SHORTEST_RUN_OF_ROWS = 8, /* that makes a batch where it lies */
    CACHED_ITEMS = 1 << 15,
};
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

static const char *first_item(const gp_reduce_args *args, const panel *p, int64_t row) {
    const gp_strided *x = &args->x;
    int64_t first = p->first_outer * x->outer + row * x->row + p->first_column * x->column;
    return (const char *)x->data + first * gp_dtype_size(args->sink.reduction.dtype);
}

/* If the mask in `keep` selects few items, each lane's move up to the top of a shorter batch, and
   the others are not read. Returns whether they did. */
static bool gather_if_few(const gp_reduce_args *args, const panel *p, int64_t row,
                          gp_lane_batch *batch) {
    gp_reduce_scratch *room = args->scratch;
    const int64_t size = gp_dtype_size(args->sink.reduction.dtype), width = batch->width;
    const int64_t items = batch->rows * width;
    if (gp_finds_index(&args->sink.reduction) || batch->rows < FEWEST_SPARSE_ROWS ||
        !gp_is_sparse(GP_CPU(count_nonzero)(room->keep, GP_BOOL, items), items))
        return false;
    int64_t count = GP_CPU(list_selected)(room->places, room->keep, 0, items), rows = 0;
    uint8_t depths[GP_LANES] = {0};
    int64_t step = p->outer > 1 ? args->x.outer : args->x.row;
    const char *x = first_item(args, p, row);
    for (int64_t i = 0; i < count; i++) {
        uint32_t place = (uint32_t)room->places[i], lane = place % (uint32_t)width;
        int64_t to = room->places[i] = depths[lane]++ * width + lane;
        rows = gp_max(rows, depths[lane]);
        if (rows * batch->pitch > GP_STAGED_BYTES)
            return false;
        int64_t from = place / (uint32_t)width * p->interleave * args->x.row +
                       lane / (uint32_t)p->columns * step +
                       lane % (uint32_t)p->columns * args->x.column;
#define MOVE(bits) memcpy(room->items + to * size, x + from * size, (bits) / 8)
        GP_DISPATCH_BITS(size, MOVE)
#undef MOVE
    }
    memset(room->keep, 0, (size_t)(rows * width));
    for (int64_t i = 0; i < count; i++)
        room->keep[room->places[i]] = 1;
    batch->rows = rows;
    return true;
}

static void find_rows(const gp_reduce_args *args, const panel *p, int64_t row,
                      gp_lane_batch *batch) {
    int64_t itemsize = gp_dtype_size(args->sink.reduction.dtype);
    if (!has_contiguous_lanes(&args->x, p)) {
        gather(((gp_reduce_scratch *)args->scratch)->items, &args->x, itemsize, p, row,
               batch->rows);
        return;
    }
    batch->x = first_item(args, p, row);
    batch->pitch = p->interleave * args->x.row * itemsize;
    if (args->outer * args->rows * args->columns > CACHED_ITEMS)
        batch->ahead =
            args->rows > 4 * ROWS_AHEAD ? ROWS_AHEAD * batch->pitch : batch->width * itemsize;
}

static void add_batch(const gp_reduce_args *args, const panel *p, int64_t row, int64_t rows,
                      int64_t first_lane_row) {
    gp_reduce_scratch *room = args->scratch;
    const bool has_mask = args->filter.mask.data != NULL;
    int64_t itemsize = gp_dtype_size(args->sink.reduction.dtype);
    int64_t width = p->outer * p->interleave * p->columns;
    gp_lane_batch batch = {room->items, width * itemsize, NULL, rows, width, first_lane_row, 0};
    if (has_mask)
        gather(room->keep, &args->filter.mask, 1, p, row, rows);
    if (!has_mask || !gather_if_few(args, p, row, &batch))
        find_rows(args, p, row, &batch);
    for (int64_t i = 0; args->filter.has_predicate && i < batch.rows; i++)
        GP_CPU(mask_items)(batch.x + i * batch.pitch, itemsize, width, &args->filter.predicate,
                           room->keep + i * width, has_mask);
    batch.keep = gp_filter_keeps_all(&args->filter) ? NULL : room->keep;
    if (batch.rows)
        GP_CPU(reduce_columns_add)(&room->lanes, &args->sink.reduction, &batch);
}

/* For so few rows, setting up and finishing the lanes would be most of the work. */
static bool reduced_without_lanes(const gp_reduce_args *args, const panel *p, gp_lanes *lanes) {
    const gp_reduction *reduction = &args->sink.reduction;
    const gp_dtype dtype = reduction->dtype;
    if (args->rows > GP_BATCH_ROWS || reduction->result_dtype != dtype || !args->sink.results ||
        !gp_filter_keeps_all(&args->filter) || args->x.column != 1 || p->outer > 1)
        return false;
    const int64_t size = gp_dtype_size(dtype);
    const void *x = first_item(args, p, 0);
    void *results =
        (char *)args->sink.results + (p->first_outer * args->columns + p->first_column) * size;
    if (reduction->op == GP_SUM && dtype == GP_F32)
        return GP_CPU(sum_few_rows)(results, x, args->rows, args->x.row, p->columns, lanes->hi);
    gp_lane_batch batch = {x, args->x.row * size, NULL, args->rows, p->columns,
                           0, p->columns * size};
    return reduction->op == GP_PROD && (dtype == GP_F32 || dtype == GP_F64) &&
           GP_CPU(multiply_few_rows)(lanes, &batch, dtype, results);
}

/* Rows that were picked one by one, and wait in the staging room to make a batch. */
static void add_staged(const gp_reduce_args *args, gp_lane_batch *staged) {
    if (staged->rows)
        GP_CPU(reduce_columns_add)(&((gp_reduce_scratch *)args->scratch)->lanes,
                                   &args->sink.reduction, staged);
    staged->rows = 0;
}

static void stage_row(const gp_reduce_args *args, const panel *p, int64_t row,
                      gp_lane_batch *staged) {
    const char *items = first_item(args, p, row);
    if (!staged->rows)
        staged->first_row = row;
    memcpy((char *)staged->x + staged->rows++ * staged->pitch, items, (size_t)staged->pitch);
    for (int64_t offset = 0; offset < staged->pitch; offset += GP_CACHE_LINE)
        __builtin_prefetch(items + staged->pitch + offset, 0, 2); /* for the next panel */
    if (staged->rows == gp_min(GP_BATCH_ROWS, GP_STAGED_BYTES / staged->pitch))
        add_staged(args, staged);
}

/* A mask that selects whole rows of the lanes is spent on choosing runs of them. */
static void add_selected_rows(const gp_reduce_args *args, const panel *p, int64_t batch_rows) {
    const gp_reduction *reduction = &args->sink.reduction;
    const gp_strided *mask = &args->filter.mask;
    const uint8_t *flags = gp_filter_mask(&args->filter) + p->first_outer * mask->outer;
    gp_reduce_args unmasked = *args;
    unmasked.filter.mask.data = NULL;
    const bool stages = has_contiguous_lanes(&args->x, p) && !gp_finds_index(reduction) &&
                        !args->filter.has_predicate;
    gp_lane_batch staged = {((gp_reduce_scratch *)args->scratch)->items,
                            p->columns * gp_dtype_size(reduction->dtype), .width = p->columns};
    for (int64_t row = 0, rows; row < args->rows; row += gp_max(rows, 1)) {
        for (rows = 0;
             rows < batch_rows && row + rows < args->rows && flags[(row + rows) * mask->row];)
            rows++;
        if (stages && rows < SHORTEST_RUN_OF_ROWS) {
            for (int64_t i = 0; i < rows; i++)
                stage_row(args, p, row + i, &staged);
        } else if (rows) {
            add_staged(args, &staged);
            add_batch(&unmasked, p, row, rows, row);
        }
    }
    add_staged(args, &staged);
}

static void reduce_panel(const gp_reduce_args *args, panel p) {
    gp_lanes *lanes = &((gp_reduce_scratch *)args->scratch)->lanes;
    if (reduced_without_lanes(args, &p, lanes))
        return;
    gp_lane_outputs outputs = {p.first_outer * args->columns + p.first_column, p.outer * p.columns,
                               p.interleave};
    int64_t width = outputs.columns * p.interleave, lane_rows = args->rows / p.interleave;
    int64_t batch_rows = GP_BATCH_ROWS;
    if (!has_contiguous_lanes(&args->x, &p))
        batch_rows =
            gp_min(batch_rows, GP_STAGED_BYTES / width / gp_dtype_size(args->sink.reduction.dtype));
    GP_CPU(reduce_columns_clear)(lanes, &args->sink.reduction, width);
    const gp_strided *mask = &args->filter.mask;
    if (mask->data && mask->column == 0 && p.outer == 1 && p.interleave == 1)
        add_selected_rows(args, &p, batch_rows);
    else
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
    if (columns >= 2 * GP_NARROW && args->x.column == 1 && args->x.row != columns)
        interleave = 1; /* which spares gathering them */
    if (columns * interleave >= GP_NARROW)
        return (panel){0, 0, 1, interleave, columns};
    if (columns * args->outer >= GP_NARROW) {
        /* Fewer lanes for longer rows, so that a batch reads a few cache lines from each. */
        int64_t lanes = args->rows * columns > GP_BATCH_ROWS ? GP_LANES / 4 : GP_LANES;
        return (panel){0, 0, gp_min(args->outer, lanes / columns), 1, columns};
    }
    return (panel){0, 0, 1, gp_max(1, gp_min(GP_NARROW / columns, args->rows / 8)), columns};
}

void GP_CPU(reduce_panels)(const gp_reduce_args *args, int64_t first_outer) {
    panel most = largest_panel(args);
    for (int64_t outer = first_outer; outer < args->outer; outer += most.outer)
        for (int64_t column = 0; column < args->columns; column += most.columns)
            reduce_panel(args,
                         (panel){outer, column, gp_min(most.outer, args->outer - outer),
                                 most.interleave, gp_min(most.columns, args->columns - column)});
}
