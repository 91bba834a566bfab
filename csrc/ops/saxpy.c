#include "ops/ops.h"

#include "exec/pipeline.h"

typedef struct {
    gp_job job;
    uint64_t a;
} saxpy_job;

static gp_status run_chunk(const gp_job *job, const gp_chunk *chunk) {
    gp_saxpy_args args = {chunk->output.dtype,   ((const saxpy_job *)job)->a, chunk->inputs[0].data,
                          chunk->inputs[1].data, chunk->output.data,          chunk->items};
    return chunk->kernels->saxpy(chunk->context, &args);
}

gp_status gp_saxpy(gp_call *call, uint64_t a, const gp_view *x, const gp_view *y,
                   const gp_view *out) {
    saxpy_job own = {{.input_count = 2, .output_kind = GP_TILED_OUTPUT, .run_chunk = run_chunk}, a};
    for (int i = 0; i < 2; i++) {
        gp_operand *input = &own.job.inputs[i];
        gp_view_assign(&input->view, i == 0 ? x : y);
        input->promote = input->view.dtype != out->dtype;
        input->promoted = out->dtype;
    }
    gp_view_assign(&own.job.output.view, out);
    return gp_run_job(call, &own.job);
}
