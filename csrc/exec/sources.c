#include "exec/sources.h"

#include <stdlib.h>

static bool is_aligned(const gp_view *view) {
    return gp_view_alignment(view, view->itemsize) == view->itemsize;
}

static bool has_same_items(const gp_view *a, const gp_view *b) {
    bool same = gp_views_start_together(a, b) && a->itemsize == b->itemsize &&
                (a->dtype == GP_BOOL) == (b->dtype == GP_BOOL); /* which may travel as bits */
    for (int axis = 0; same && axis < a->ndim; axis++)
        same = a->shape[axis] == 1 || a->strides[axis] == b->strides[axis];
    return same;
}

/* A GPU reads a few interleaved rows, each in its turn, sooner than it transposes them; and a few
   columns that lie apart, side by side. */
static bool is_worth_turning(const gp_view *array) {
    enum { MOST_INTERLEAVED = 6, MOST_COLUMNS = 64 };
    if (!gp_view_runs_across(array))
        return false;
    int64_t step = gp_abs(array->strides[array->ndim - 1]), columns = 1;
    for (int axis = gp_view_fastest_axis(array) + 1; axis < array->ndim; axis++)
        columns *= array->shape[axis];
    return array->space != GP_DEVICE ||
           (step > MOST_INTERLEAVED * array->itemsize && columns > MOST_COLUMNS);
}

/* Returns the array's number among a chunk's operands. */
static int add_source(gp_sources *sources, const gp_job *job, const gp_view *array) {
    for (int i = 0; i < job->inputs; i++)
        if (has_same_items(&job->operands[i].view, array) &&
            (!job->operands[i].strided_ok || is_aligned(array)))
            return i;
    int own = 0;
    while (own < sources->count && !has_same_items(&sources->operands[own].view, array))
        own++;
    if (own == sources->count) {
        gp_operand *source = &sources->operands[sources->count++];
        gp_operand_init(source, array);
        source->strided_ok = is_aligned(array) && !is_worth_turning(array);
        source->broadcast = GP_COLLAPSE_BROADCAST;
    }
    return job->inputs + job->outputs + own;
}

gp_status gp_sources_find(gp_sources *sources, const gp_job *job) {
    *sources = (gp_sources){NULL, 0, NULL, false};
    size_t most = 0;
    for (int i = 0; i < job->inputs; i++) {
        const gp_view *view = &job->operands[i].view;
        sources->exist |= view->space == GP_DERIVED;
        most += view->space == GP_DERIVED ? (size_t)view->formula->array_count : 0;
    }
    if (most == 0)
        return GP_OK;
    sources->operands = malloc(most * sizeof *sources->operands);
    sources->numbers = malloc((size_t)job->inputs * sizeof *sources->numbers);
    if (!sources->operands || !sources->numbers)
        return gp_fail(GP_NO_MEMORY, "no host memory to plan for %zu arrays", most);
    for (int i = 0; i < job->inputs; i++) {
        const gp_view *view = &job->operands[i].view;
        for (int k = 0; view->space == GP_DERIVED && k < view->formula->array_count; k++) {
            gp_view array;
            gp_formula_array(view, k, &array);
            sources->numbers[i][k] = add_source(sources, job, &array);
        }
    }
    return GP_OK;
}

void gp_sources_free(gp_sources *sources) {
    if (!sources->exist)
        return;
    free(sources->operands);
    free(sources->numbers);
}

void gp_chunk_expression(const gp_job *job, const gp_chunk *chunk, int input, const int64_t *shape,
                         gp_expression *expression) {
    const gp_formula *formula = job->operands[input].view.formula;
    expression->program = formula->program;
    expression->array_count = formula->array_count;
    expression->most_axes = gp_job_shape(job)->ndim;
    for (int k = 0; k < formula->array_count; k++) {
        gp_view *array = &expression->arrays[k];
        gp_view_assign(array, &chunk->operands[chunk->sources->numbers[input][k]]);
        array->dtype = formula->arrays[k].dtype; /* one memory may be read as two dtypes */
        for (int axis = 0; axis < array->ndim; axis++) {
            array->strides[axis] = array->shape[axis] == 1 ? 0 : array->strides[axis];
            array->shape[axis] = shape[axis];
        }
        bool apart[GP_MAX_AXES] = {0};
        gp_view_mark_gaps(array, apart);
        gp_view_join_axes(array, apart);
    }
}

static void describe(const gp_job *job, const gp_chunk *chunk, int input, int to,
                     gp_evaluate_args *args) {
    args->count = gp_view_items(&chunk->operands[to]);
    gp_chunk_expression(job, chunk, input, chunk->operands[to].shape, &args->x);
}

int64_t gp_evaluation_scratch_bytes(const gp_job *job, const gp_chunk *largest, int input, int to) {
    gp_evaluate_args args;
    describe(job, largest, input, to, &args);
    return largest->kernels->evaluate_scratch_bytes(&args);
}

gp_status gp_chunk_evaluate(const gp_job *job, const gp_chunk *chunk, int input, int to) {
    gp_evaluate_args args;
    describe(job, chunk, input, to, &args);
    args.out = chunk->operands[to].data;
    args.scratch = chunk->scratch;
    return chunk->kernels->evaluate(chunk->context, &args);
}
