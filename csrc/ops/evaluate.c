/* The interpreter writes the output itself, where other primitives have it write work memory. */
#include "ops/ops.h"

#include "exec/pipeline.h"
#include "exec/sources.h"

enum { X, OUT, OPERANDS };

static int64_t scratch_bytes(const gp_job *job, const gp_chunk *largest) {
    return gp_evaluation_scratch_bytes(job, largest, X, OUT);
}

static gp_status run_chunk(const gp_job *job, const gp_chunk *chunk) {
    return gp_chunk_evaluate(job, chunk, X, OUT);
}

static const gp_job_type EVALUATE = {.scratch_bytes = scratch_bytes, .run_chunk = run_chunk};

gp_status gp_evaluate(gp_call *call, const gp_view *x, const gp_view *out) {
    gp_operand operands[OPERANDS];
    gp_operand_init(&operands[X], x);
    gp_operand_init(&operands[OUT], out);
    operands[X].unevaluated = true;
    gp_job job = {&EVALUATE, NULL, operands, .inputs = 1, .outputs = 1};
    gp_job_simplify(&job);
    return gp_run_job(call, &job);
}
