#include "ops/reduce_shape.h"

/* Merging a chunk's partial results costs as much as reading tens of rows, so chunks are tall and
   large. */
enum { FEWEST_ROWS = 1024, CPU_CHUNK = 4 << 20, RESIDENT_CHUNK = 256 << 20 };

void gp_spread_outputs(gp_view *spread, const gp_view *outputs, const gp_view *x, uint64_t axes) {
    if (outputs)
        gp_view_assign(spread, outputs);
    else
        gp_view_of_array(spread, NULL, GP_U8, 1);
    spread->ndim = x->ndim;
    int64_t number = 1;
    for (int axis = x->ndim - 1, kept = outputs ? outputs->ndim : 0; axis >= 0; axis--) {
        bool reduced = axes >> axis & 1;
        spread->shape[axis] = x->shape[axis];
        spread->strides[axis] = reduced ? 0 : outputs ? outputs->strides[--kept] : number;
        number *= reduced ? 1 : x->shape[axis];
    }
}

static bool is_reduced(const gp_view *lines, int axis) {
    return lines->strides[axis] == 0 && lines->shape[axis] > 1;
}

/* Keeps the first input's memory order, but moves the reduced axes together, up to the fastest of
   them. */
static void group_axes(const gp_job *job, int *order) {
    const gp_view *lines = job->tiling.lines;
    int by_memory[GP_MAX_AXES], placed = 0, end = lines->ndim;
    gp_view_axis_order(gp_job_shape(job), by_memory);
    for (int axis = 0; job->tiling.c_order && axis < end; axis++)
        by_memory[axis] = axis;
    memcpy(order, by_memory, (size_t)end * sizeof *order);
    while (end > 0 && !is_reduced(lines, by_memory[end - 1]))
        end--;
    for (int reduced = 0; reduced <= 1; reduced++)
        for (int place = 0; place < end; place++)
            if (is_reduced(lines, by_memory[place]) == reduced)
                order[placed++] = by_memory[place];
}

static void simplify(gp_job *job, bool rows_in_order) {
    const gp_view *x = gp_job_shape(job);
    int order[GP_MAX_AXES];
    bool reversed[GP_MAX_AXES], changes = false;
    group_axes(job, order);
    for (int place = 0; place < x->ndim; place++) {
        reversed[place] = x->strides[order[place]] < 0 &&
                          !(rows_in_order && is_reduced(job->tiling.lines, order[place]));
        changes |= reversed[place] || order[place] != place;
    }
    if (changes)
        gp_job_permute(job, order, reversed);
    gp_job_merge_axes(job);
}

static void find_groups(gp_reduce_shape *shape) {
    const gp_view *lines = &shape->lines;
    int axis = lines->ndim;
    shape->rows = shape->columns = 1;
    while (axis > 0 && !is_reduced(lines, axis - 1))
        shape->columns *= lines->shape[--axis];
    shape->first_column = axis;
    while (axis > 0 && is_reduced(lines, axis - 1))
        shape->rows *= lines->shape[--axis];
    shape->first_reduced = axis;
}

void gp_reduce_shape_arrange(gp_reduce_shape *shape, gp_job *job, gp_axes_rule rule,
                             int64_t line_bytes) {
    bool one_output = gp_view_distinct_items(&shape->lines) == 1;
    gp_tiling *tiling = &job->tiling;
    tiling->c_order = rule == GP_ROWS_IN_ORDER && one_output;
    tiling->lines = &shape->lines;
    tiling->min_rows = FEWEST_ROWS;
    tiling->line_bytes = line_bytes;
    tiling->cpu_chunk_bytes = one_output ? 0 : CPU_CHUNK;
    tiling->resident_chunk_bytes = RESIDENT_CHUNK;
    simplify(job, rule == GP_ROWS_IN_ORDER);
    find_groups(shape);
}

/* Kernels take any strides for one axis in each group. */
static bool has_three_axes(const gp_reduce_shape *shape) {
    return shape->first_reduced <= 1 && shape->first_column - shape->first_reduced <= 1 &&
           shape->lines.ndim - shape->first_column <= 1;
}

/* Whether one step serves each group of axes. One that the box has collapsed has a step of 0. */
static bool is_even(const gp_reduce_shape *shape, const int64_t *lengths, const gp_view *box) {
    int64_t next = 0;
    bool has_begun = false;
    for (int axis = box->ndim - 1; axis >= 0; axis--) {
        has_begun &= axis + 1 != shape->first_column && axis + 1 != shape->first_reduced;
        if (lengths[axis] == 1)
            continue;
        int64_t step = gp_view_step(box, axis, axis + 1);
        if (has_begun && step != next)
            return false;
        has_begun = true;
        next = step * lengths[axis];
    }
    return true;
}

/* A GPU's take more, but read them well only if the last is the fastest. */
static bool suits_boxes(const gp_reduce_shape *shape, const gp_view *view) {
    int reduced = shape->first_column - shape->first_reduced;
    return view->space == GP_DEVICE && reduced <= GP_MOST_UNEVEN_AXES &&
           view->ndim - reduced <= GP_MOST_UNEVEN_AXES && !gp_view_runs_across(view);
}

bool gp_reduce_takes_strided_mask(const gp_reduce_shape *shape, const gp_view *mask) {
    return has_three_axes(shape) || suits_boxes(shape, mask);
}

/* Axes may be apart only because of the results' order; chunks follow the values', and so are even
   if the whole is. For a single output, the CPU's gather and flat kernel are faster, unless a mask
   may spare it most of the items. */
bool gp_reduce_takes_strided(const gp_reduce_shape *shape, const gp_view *values,
                             bool masks_on_cpu) {
    bool is_plain = values->space != GP_DERIVED && values->space != GP_SEGMENTED;
    return (has_three_axes(shape) || suits_boxes(shape, values) ||
            (is_plain && is_even(shape, values->shape, values))) &&
           (values->space == GP_DEVICE || gp_view_distinct_items(&shape->lines) > 1 ||
            (masks_on_cpu && is_plain)) &&
           gp_view_alignment(values, values->itemsize) == values->itemsize;
}

static int64_t length_of(const gp_chunk *chunk, int from, int to) {
    int64_t length = 1;
    for (int axis = from; axis < to; axis++)
        length *= chunk->shape[axis];
    return length;
}

static gp_strided strided(const gp_reduce_shape *shape, const gp_view *box) {
    return (gp_strided){box->data, gp_view_step(box, 0, shape->first_reduced),
                        gp_view_step(box, shape->first_reduced, shape->first_column),
                        gp_view_step(box, shape->first_column, box->ndim)};
}

static void list_axes(const gp_reduce_shape *shape, const gp_chunk *chunk, const gp_view *values,
                      const gp_view *mask, gp_reduce_args *args) {
    for (int axis = values->ndim - 1; axis >= 0; axis--) {
        bool reduced = axis >= shape->first_reduced && axis < shape->first_column;
        gp_axis_list *list = reduced ? &args->reduced : &args->kept;
        if (chunk->shape[axis] > 1)
            list->axes[list->count++] =
                (gp_axis){chunk->shape[axis], gp_view_step(values, axis, axis + 1),
                          mask ? gp_view_step(mask, axis, axis + 1) : 0};
    }
}

void gp_reduce_shape_describe(const gp_reduce_shape *shape, const gp_chunk *chunk,
                              const gp_view *values, const gp_view *mask,
                              const gp_predicate *predicate, gp_reduce_args *args) {
    args->outer = length_of(chunk, 0, shape->first_reduced);
    args->rows = length_of(chunk, shape->first_reduced, shape->first_column);
    args->columns = length_of(chunk, shape->first_column, values->ndim);
    args->first_row = chunk->first ? chunk->first / shape->columns % shape->rows : 0;
    args->x = strided(shape, values);
    args->requests = NULL;
    args->expansions = NULL;
    args->kept.count = args->reduced.count = 0;
    if (!has_three_axes(shape) &&
        !(is_even(shape, chunk->shape, values) && (!mask || is_even(shape, chunk->shape, mask))))
        list_axes(shape, chunk, values, mask, args);
    gp_filter_init(&args->filter, mask ? strided(shape, mask) : (gp_strided){0}, predicate);
}
