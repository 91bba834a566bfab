#include "ops/ops.h"

#include "exec/pipeline.h"

typedef struct {
    const gp_distribution *distribution;
    uint64_t opening, first;
} draws;

static gp_status run_chunk(const gp_job *job, const gp_chunk *chunk) {
    const draws *own = job->state;
    gp_random_args args = {*own->distribution, own->first + (uint64_t)chunk->first,
                           chunk->operands[0].data, chunk->items};
    GP_TRY(chunk->kernels->random(chunk->context, &args));
    if (chunk->first > 0 || own->opening == own->first)
        return GP_OK;
    args.first = own->opening;
    args.count = 1;
    return chunk->kernels->random(chunk->context, &args);
}

static const gp_job_type RANDOM = {.run_chunk = run_chunk};

gp_status gp_random(gp_call *call, const gp_distribution *distribution, uint64_t opening,
                    uint64_t first, const gp_view *out) {
    draws own = {distribution, opening, first};
    gp_operand operand;
    gp_operand_init(&operand, out);
    /* If memory allows, since a part in C order may hold only short runs of a permuted `out`. */
    gp_tiling tiling = {.c_order = true, .resident_chunk_bytes = gp_view_bytes(out)};
    gp_job job = {&RANDOM, &own, &operand, .outputs = 1, .tiling = tiling};
    gp_job_simplify(&job);
    return gp_run_job(call, &job);
}
