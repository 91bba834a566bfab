#include "ops/ops.h"

#include "exec/pipeline.h"

enum { X, Y, OUT, OPERANDS };

static gp_status run_chunk(const gp_job *job, const gp_chunk *chunk) {
    const gp_view *own = chunk->operands;
    gp_saxpy_args args = {own[OUT].dtype, *(const uint64_t *)job->state,
                          own[X].data,    own[Y].data,
                          own[OUT].data,  chunk->items};
    return chunk->kernels->saxpy(chunk->context, &args);
}

static const gp_job_type SAXPY = {.run_chunk = run_chunk};

gp_status gp_saxpy(gp_call *call, uint64_t a, const gp_view *x, const gp_view *y,
                   const gp_view *out) {
    gp_operand operands[OPERANDS];
    gp_operand_init(&operands[X], x);
    gp_operand_init(&operands[Y], y);
    gp_operand_init(&operands[OUT], out);
    gp_job job = {&SAXPY, &a, operands, .inputs = 2, .outputs = 1};
    gp_job_simplify(&job);
    return gp_run_job(call, &job);
}
