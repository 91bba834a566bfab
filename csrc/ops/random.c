#include "ops/ops.h"

#include "exec/pipeline.h"

typedef struct {
    gp_job job;
    const gp_distribution *distribution;
    uint64_t opening, first;
} random_job;

static gp_status run_chunk(const gp_job *job, const gp_chunk *chunk) {
    const random_job *own = (const random_job *)job;
    gp_random_args args = {*own->distribution, own->first + (uint64_t)chunk->first,
                           chunk->output.data, chunk->items};
    GP_TRY(chunk->kernels->random(chunk->context, &args));
    if (chunk->first > 0 || own->opening == own->first)
        return GP_OK;
    args.first = own->opening;
    args.count = 1;
    return chunk->kernels->random(chunk->context, &args);
}

gp_status gp_random(gp_call *call, const gp_distribution *distribution, uint64_t opening,
                    uint64_t first, const gp_view *out) {
    random_job own = {{.output_kind = GP_TILED_OUTPUT, .in_c_order = true, .run_chunk = run_chunk},
                      distribution,
                      opening,
                      first};
    gp_view_assign(&own.job.output.view, out);
    return gp_run_job(call, &own.job);
}
