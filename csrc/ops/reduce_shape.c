#include "ops/reduce_shape.h"

/* Gives `out` x's shape, by repeating it along the reduced axes. */
static void spread(gp_view *spread, const gp_view *out, const gp_selection *selection) {
    gp_view_assign(spread, out);
    spread->ndim = selection->x->ndim;
    for (int axis = 0, kept = 0; axis < spread->ndim; axis++) {
        spread->shape[axis] = selection->x->shape[axis];
        spread->strides[axis] = selection->axes >> axis & 1 ? 0 : out->strides[kept++];
    }
}

static bool is_reduced(const gp_view *output, int axis) {
    return output->strides[axis] == 0 && output->shape[axis] > 1;
}

/* Keeps x's memory order, but moves the reduced axes together, up to the fastest of them. */
static void group_axes(const gp_job *job, int *order) {
    const gp_view *output = &job->output.view;
    int by_memory[GP_MAX_AXES], placed = 0, end = output->ndim;
    gp_view_axis_order(&job->inputs[0].view, by_memory);
    for (int axis = 0; job->in_c_order && axis < end; axis++)
        by_memory[axis] = axis;
    memcpy(order, by_memory, (size_t)end * sizeof *order);
    while (end > 0 && !is_reduced(output, by_memory[end - 1]))
        end--;
    for (int reduced = 0; reduced <= 1; reduced++)
        for (int place = 0; place < end; place++)
            if (is_reduced(output, by_memory[place]) == reduced)
                order[placed++] = by_memory[place];
}

static void find_groups(gp_reduce_shape *shape, const gp_view *output) {
    int axis = output->ndim;
    shape->rows = shape->columns = 1;
    while (axis > 0 && !is_reduced(output, axis - 1))
        shape->columns *= output->shape[--axis];
    shape->first_column = axis;
    while (axis > 0 && is_reduced(output, axis - 1))
        shape->rows *= output->shape[--axis];
    shape->first_reduced = axis;
}

void gp_reduce_shape_job(gp_reduce_shape *shape, gp_job *job, const gp_selection *selection,
                         const gp_view *out, bool finds_index) {
    gp_view *x = &job->inputs[0].view, *output = &job->output.view;
    gp_view *views[] = {output, x, &job->inputs[1].view};
    gp_view_assign(x, selection->x);
    if (selection->mask)
        gp_view_assign(&job->inputs[1].view, selection->mask);
    spread(output, out, selection);
    bool whole = gp_view_distinct_items(output) == 1;
    job->input_count = selection->mask ? 2 : 1;
    job->reduces = job->output.collapse_broadcast = true;
    job->in_c_order = finds_index && whole;

    int order[GP_MAX_AXES];
    bool reversed[GP_MAX_AXES];
    group_axes(job, order);
    for (int place = 0; place < x->ndim; place++)
        reversed[place] =
            x->strides[order[place]] < 0 && !(finds_index && is_reduced(output, order[place]));
    gp_views_permute(views, job->input_count + 1, order, reversed);
    gp_views_merge_axes(views, job->input_count + 1);
    find_groups(shape, output);

    /* Kernels take any strides for one axis in each group. For a single output the CPU's gather and
       flat kernel are faster. */
    bool strided_ok = shape->first_reduced <= 1 &&
                      shape->first_column - shape->first_reduced <= 1 &&
                      x->ndim - shape->first_column <= 1;
    job->inputs[0].strided_ok = strided_ok && (!whole || x->space == GP_DEVICE) &&
                                gp_view_alignment(x, x->itemsize) == x->itemsize;
    job->inputs[1].strided_ok = job->inputs[1].collapse_broadcast = strided_ok;
}

static int64_t length_of(const gp_view *box, int from, int to) {
    int64_t length = 1;
    for (int axis = from; axis < to; axis++)
        length *= box->shape[axis];
    return length;
}

static int64_t step_of(const gp_view *box, int from, int to) {
    for (int axis = to - 1; axis >= from; axis--)
        if (box->shape[axis] > 1)
            return box->strides[axis] / box->itemsize;
    return 0;
}

static gp_strided strided(const gp_reduce_shape *shape, const gp_view *box) {
    return (gp_strided){box->data, step_of(box, 0, shape->first_reduced),
                        step_of(box, shape->first_reduced, shape->first_column),
                        step_of(box, shape->first_column, box->ndim)};
}

void gp_reduce_shape_chunk(const gp_reduce_shape *shape, const gp_job *job, const gp_chunk *chunk,
                           gp_reduce_args *args) {
    const gp_view *x = &chunk->inputs[0];
    args->outer = length_of(x, 0, shape->first_reduced);
    args->rows = length_of(x, shape->first_reduced, shape->first_column);
    args->columns = length_of(x, shape->first_column, x->ndim);
    args->first_row = chunk->first / shape->columns % shape->rows;
    args->x = strided(shape, x);
    args->mask = job->input_count > 1 ? strided(shape, &chunk->inputs[1]) : (gp_strided){0};
}
