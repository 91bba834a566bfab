/* A chunk that holds whole lines is scanned at once. Otherwise it is reduce-then-scan: each chunk
   first gives the totals of its lines, the host turns those into carries, in order, and the chunk
   resumes from them. */
#include "ops/ops.h"

#include "exec/pipeline.h"

#include <stdlib.h>

enum { X, OUT, OPERANDS };
enum { FEWEST_ROWS = 64 };          /* of a chunk, to repay its carries */
enum { DERIVED_CHUNK = 256 << 20 }; /* an expression is never stored whole */

static gp_cumsum_args describe(const gp_job *job, const gp_chunk *chunk) {
    const gp_view *x = &chunk->operands[X], *lines = job->tiling.lines;
    gp_cumsum_args args = {x->dtype, chunk->operands[OUT].dtype, 1, 1, 1, .x = x->data};
    bool past_rows = false;
    for (int axis = 0; axis < x->ndim; axis++) {
        bool scanned = lines->strides[axis] == 0;
        past_rows |= scanned;
        *(scanned ? &args.rows : past_rows ? &args.columns : &args.outer) *= x->shape[axis];
    }
    return args;
}

static int64_t scratch_bytes(const gp_job *job, const gp_chunk *largest) {
    gp_cumsum_args args = describe(job, largest);
    return largest->kernels->cumsum_scratch_bytes(&args);
}

static gp_status scan(const gp_job *job, const gp_chunk *chunk) {
    gp_cumsum_args args = describe(job, chunk);
    args.out = chunk->operands[OUT].data;
    args.carries = chunk->result_buffer;
    args.scratch = chunk->scratch;
    return chunk->kernels->cumsum(chunk->context, &args);
}

static gp_status find_totals(const gp_job *job, const gp_chunk *chunk) {
    gp_cumsum_args args = describe(job, chunk);
    args.totals = chunk->result_buffer;
    args.scratch = chunk->scratch;
    return chunk->kernels->cumsum(chunk->context, &args);
}

static gp_status trade_totals_for_carries(const gp_job *job, const gp_chunk *chunk, bool *stop) {
    (void)stop;
    bool real = gp_is_float(job->operands[OUT].view.dtype);
    gp_cumsum_total *so_far = job->state, *traded = chunk->result_buffer;
    gp_chunk_lines lines;
    gp_lines_of_chunk(job, chunk, &lines);
    for (int64_t i = 0; i < lines.count; i++) {
        gp_cumsum_total *own = &so_far[gp_line_number(&lines, i)], carry = *own;
        *own = gp_cumsum_add(carry, traded[i], real);
        traded[i] = carry;
    }
    return GP_OK;
}

static const gp_job_type WHOLE_LINES = {.scratch_bytes = scratch_bytes, .run_chunk = scan};
static const gp_job_type WITH_CARRIES = {.scratch_bytes = scratch_bytes,
                                         .run_chunk = find_totals,
                                         .commit = trade_totals_for_carries,
                                         .resume = scan};

static void number_lines(gp_view *lines, const gp_view *x, int axis, const int *order) {
    gp_view_assign(lines, x);
    lines->data = NULL;
    int64_t stride = lines->itemsize = 1;
    for (int place = x->ndim - 1; place >= 0; place--) {
        int own = order ? order[place] : place;
        bool scanned = axis < 0 || own == axis;
        lines->strides[own] = scanned ? 0 : stride;
        stride *= scanned ? 1 : x->shape[own];
    }
}

/* Puts the axes in x's memory order, if there is just one to scan. The lines are numbered in that
   order too, so that more axes join, unless the caller has a carry for each. */
static void arrange(gp_job *job, int axis, gp_view *lines, bool is_carried) {
    int order[GP_MAX_AXES];
    bool reversed[GP_MAX_AXES] = {0};
    gp_view_axis_order(gp_job_shape(job), order);
    number_lines(lines, gp_job_shape(job), axis, is_carried ? NULL : order);
    job->tiling.lines = lines;
    if (axis >= 0)
        gp_job_permute(job, order, reversed);
    gp_job_merge_axes(job);
}

static gp_status scan_with_carries(gp_call *call, gp_job job, gp_cumsum_total *carries) {
    job.type = &WITH_CARRIES;
    job.state = carries;
    job.tiling.whole_lines = false;
    job.commit_in_order = true;
    job.result_bytes = sizeof *carries;
    return gp_run_job(call, &job);
}

static gp_status scan_from_zero(gp_call *call, const gp_job *job) {
    int64_t lines = gp_view_distinct_items(job->tiling.lines);
    gp_cumsum_total *carries = malloc((size_t)lines * sizeof *carries);
    if (!carries)
        return gp_fail(GP_NO_MEMORY, "no host memory for %lld running sums", (long long)lines);
    for (int64_t line = 0; line < lines; line++)
        carries[line] = gp_cumsum_zero(gp_is_float(job->operands[OUT].view.dtype));
    gp_status status = scan_with_carries(call, *job, carries);
    free(carries);
    return status;
}

gp_status gp_cumsum(gp_call *call, const gp_view *x, int axis, const gp_view *out,
                    gp_cumsum_total *carries) {
    gp_operand operands[OPERANDS];
    gp_operand_init(&operands[X], x);
    gp_operand_init(&operands[OUT], out);
    /* On the GPU, one chunk if memory allows, since carries would make the call wait. */
    int64_t whole = gp_max(gp_view_bytes(x), gp_view_bytes(out));
    gp_tiling tiling = {.c_order = true,
                        .whole_lines = true,
                        .min_rows = FEWEST_ROWS,
                        .resident_chunk_bytes = x->space == GP_DERIVED ? DERIVED_CHUNK : whole};
    gp_job job = {&WHOLE_LINES, NULL, operands, .inputs = 1, .outputs = 1, .tiling = tiling};
    gp_view lines;
    arrange(&job, axis, &lines, carries);
    if (carries)
        return scan_with_carries(call, job, carries);
    gp_status status = gp_run_job(call, &job);
    return status == GP_SPLITS_LINES ? scan_from_zero(call, &job) : status;
}
