#include "ops/ops.h"

#include "exec/pipeline.h"

enum { FROM, TO, OPERANDS };

static gp_status run_chunk(const gp_job *job, const gp_chunk *chunk) {
    (void)job;
    gp_copy_args args;
    gp_view_assign(&args.to, &chunk->operands[TO]);
    gp_view_assign(&args.from, &chunk->operands[FROM]);
    args.non_temporal = chunk->non_temporal;
    gp_views_simplify_copy(&args.to, &args.from);
    return chunk->kernels->copy(chunk->context, &args);
}

static const gp_job_type COPY = {.run_chunk = run_chunk};

static gp_job job_for(gp_operand *operands, const gp_view *from, const gp_view *to) {
    gp_operand *source = &operands[FROM], *target = &operands[TO];
    gp_operand_init(source, from);
    gp_operand_init(target, to);
    /* Each side is staged in its own axis order, which leaves the transposing to the kernel. */
    source->strided_ok = target->strided_ok = true;
    /* Wider words could straddle two segments. */
    if (from->swapped == to->swapped && from->space != GP_SEGMENTED) {
        source->view.swapped = target->view.swapped = false;
        gp_views_simplify_copy(&target->view, &source->view);
    }
    gp_job job = {&COPY, NULL, operands, .inputs = 1, .outputs = 1};
    gp_job_simplify(&job);
    return job;
}

gp_status gp_copy(gp_call *call, const gp_view *from, const gp_view *to) {
    if (from->space == GP_DERIVED)
        return gp_evaluate(call, from, to);
    if (gp_view_bytes(from) == 0)
        return GP_OK;
    gp_operand operands[OPERANDS];
    gp_job job = job_for(operands, from, to);
    return gp_run_job(call, &job);
}

gp_status gp_deliver(gp_call *call, const gp_view *from, const gp_view *to) {
    if (gp_view_bytes(from) == 0)
        return GP_OK;
    gp_operand operands[OPERANDS];
    gp_job job = job_for(operands, from, to);
    if (from->space == GP_DEVICE || to->space == GP_DEVICE)
        return gp_run_uncounted(call, &job);
    gp_call on_cpu = *call;
    on_cpu.gpu = NULL;
    return gp_run_uncounted(&on_cpu, &job);
}
