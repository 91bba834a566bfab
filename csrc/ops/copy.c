#include "ops/ops.h"

#include "exec/pipeline.h"

static gp_status run_chunk(const gp_job *job, const gp_chunk *chunk) {
    (void)job;
    gp_copy_args args;
    gp_view_assign(&args.to, &chunk->output);
    gp_view_assign(&args.from, &chunk->inputs[0]);
    args.non_temporal = chunk->non_temporal;
    gp_views_simplify_copy(&args.to, &args.from);
    return chunk->kernels->copy(chunk->context, &args);
}

gp_status gp_copy(gp_call *call, const gp_view *from, const gp_view *to) {
    if (gp_view_bytes(from) == 0)
        return GP_OK;
    /* Each side is staged in its own axis order, which leaves the transposing to the kernel. */
    gp_job job = {.input_count = 1,
                  .inputs = {{.strided_ok = true}},
                  .output = {.strided_ok = true},
                  .output_kind = GP_TILED_OUTPUT,
                  .run_chunk = run_chunk};
    gp_view *source = &job.inputs[0].view, *target = &job.output.view;
    gp_view_assign(source, from);
    gp_view_assign(target, to);
    if (from->dtype != to->dtype) {
        job.inputs[0].strided_ok = false;
        job.inputs[0].promote = true;
        job.inputs[0].promoted = to->dtype;
    } else if (from->swapped == to->swapped) {
        source->swapped = target->swapped = false;
        gp_views_simplify_copy(target, source);
    }
    return gp_run_job(call, &job);
}
