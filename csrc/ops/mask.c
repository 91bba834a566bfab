#include "ops/ops.h"

#include "exec/pipeline.h"

typedef struct {
    gp_job job;
    const gp_predicate *predicate;
} mask_job;

static gp_status run_chunk(const gp_job *job, const gp_chunk *chunk) {
    gp_mask_args args = {chunk->inputs[0].data, chunk->inputs[0].itemsize, chunk->items,
                         (uint8_t *)chunk->output.data, *((const mask_job *)job)->predicate};
    return chunk->kernels->mask(chunk->context, &args);
}

gp_status gp_mask(gp_call *call, const gp_view *x, const gp_predicate *predicate,
                  const gp_view *mask) {
    mask_job own = {{.input_count = 1, .output_kind = GP_TILED_OUTPUT, .run_chunk = run_chunk},
                    predicate};
    gp_view_assign(&own.job.inputs[0].view, x);
    gp_view_assign(&own.job.output.view, mask);
    return gp_run_job(call, &own.job);
}
