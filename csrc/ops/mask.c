#include "ops/ops.h"

#include "exec/pipeline.h"

enum { X, MASK, OPERANDS };

static gp_status run_chunk(const gp_job *job, const gp_chunk *chunk) {
    const gp_view *own = chunk->operands;
    gp_mask_args args = {own[X].data, own[X].itemsize, chunk->items, (uint8_t *)own[MASK].data,
                         *(const gp_predicate *)job->state};
    return chunk->kernels->mask(chunk->context, &args);
}

static const gp_job_type MASKING = {.run_chunk = run_chunk};

gp_status gp_mask(gp_call *call, const gp_view *x, const gp_predicate *predicate,
                  const gp_view *mask) {
    gp_operand operands[OPERANDS];
    gp_operand_init(&operands[X], x);
    gp_operand_init(&operands[MASK], mask);
    gp_job job = {&MASKING, (void *)predicate, operands, .inputs = 1, .outputs = 1};
    gp_job_simplify(&job);
    return gp_run_job(call, &job);
}
