/* A chunk that holds whole lines is scanned at once. Otherwise each chunk first gives the totals of
   its lines, the host turns those into carries, in order, and the chunk resumes from them. */
#include "ops/ops.h"

#include "exec/pipeline.h"

#include <stdlib.h>

static gp_cumsum_args args_of(const gp_job *job, const gp_chunk *chunk) {
    const gp_view *x = &chunk->inputs[0];
    gp_cumsum_args args = {x->dtype, chunk->output.dtype,      1, 1, 1,
                           x->data,  .scratch = chunk->scratch};
    bool past_rows = false;
    for (int axis = 0; axis < x->ndim; axis++) {
        bool scanned = job->lines.view.strides[axis] == 0;
        past_rows |= scanned;
        *(scanned ? &args.rows : past_rows ? &args.columns : &args.outer) *= x->shape[axis];
    }
    return args;
}

static gp_status scan(const gp_job *job, const gp_chunk *chunk) {
    gp_cumsum_args args = args_of(job, chunk);
    args.out = chunk->output.data;
    args.carries = chunk->result_buffer;
    return chunk->kernels->cumsum(chunk->context, &args);
}

static gp_status find_totals(const gp_job *job, const gp_chunk *chunk) {
    gp_cumsum_args args = args_of(job, chunk);
    args.totals = chunk->result_buffer;
    return chunk->kernels->cumsum(chunk->context, &args);
}

static bool trade_totals_for_carries(gp_job *job, const gp_chunk *chunk) {
    bool real = gp_is_float(job->output.view.dtype);
    gp_cumsum_total *result_buffer = chunk->result_buffer;
    for (int64_t line = 0, lines = gp_view_items(&chunk->lines); line < lines; line++) {
        gp_cumsum_total *so_far = (gp_cumsum_total *)gp_view_item(&chunk->lines, line);
        gp_cumsum_total carry = *so_far;
        *so_far = gp_cumsum_add(carry, result_buffer[line], real);
        result_buffer[line] = carry;
    }
    return true;
}

static int64_t scratch_bytes(bool on_gpu, int64_t items, int64_t lines) {
    return gp_cumsum_scratch_bytes(on_gpu, items, lines);
}

/* Puts the axes in x's memory order, if there is just one to scan, and sets up the lines. */
static void arrange(gp_job *job, int axis) {
    gp_view *x = &job->inputs[0].view, *lines = &job->lines.view, *both[] = {x, &job->output.view};
    int order[GP_MAX_AXES];
    bool reversed[GP_MAX_AXES] = {0};
    gp_view_axis_order(x, order);
    if (axis >= 0)
        gp_views_permute(both, 2, order, reversed);
    gp_view_assign(lines, x);
    int64_t stride = lines->itemsize = sizeof(gp_cumsum_total);
    for (int place = x->ndim - 1; place >= 0; place--) {
        bool scanned = axis < 0 || order[place] == axis;
        lines->strides[place] = scanned ? 0 : stride;
        stride *= scanned ? 1 : x->shape[place];
    }
}

gp_status gp_cumsum(gp_call *call, const gp_view *x, int axis, const gp_view *out) {
    gp_job job = {.input_count = 1,
                  .output_kind = GP_TILED_OUTPUT,
                  .in_c_order = true,
                  .scans = true,
                  .lines = {.collapse_broadcast = true},
                  .scratch_bytes = scratch_bytes,
                  .run_chunk = scan};
    gp_view_assign(&job.inputs[0].view, x);
    gp_view_assign(&job.output.view, out);
    arrange(&job, axis);
    GP_TRY(gp_run_job(call, &job));
    if (!job.declined)
        return GP_OK;

    int64_t lines = gp_view_distinct_items(&job.lines.view);
    gp_cumsum_total *so_far = malloc((size_t)lines * sizeof *so_far);
    if (!so_far)
        return gp_fail(GP_NO_MEMORY, "no host memory for %lld running sums", (long long)lines);
    for (int64_t line = 0; line < lines; line++)
        so_far[line] = gp_cumsum_zero(gp_is_float(out->dtype));
    job.lines.view.data = (char *)so_far;
    job.record_bytes = sizeof *so_far;
    job.run_chunk = find_totals;
    job.commit = trade_totals_for_carries;
    job.commit_in_order = true;
    job.resume = scan;
    gp_status status = gp_run_job(call, &job);
    free(so_far);
    return status;
}
