/* copy_if, of the items' positions. */
#include "ops/ops.h"

#include "exec/pipeline.h"

enum { MASK, OUT, OPERANDS };
enum { RESIDENT_CHUNK = 512 << 20 }; /* each ends in a wait */

static gp_copy_if_args describe(const gp_job *job, const gp_chunk *chunk) {
    return (gp_copy_if_args){.itemsize = sizeof(int64_t),
                             .count = chunk->items,
                             .row_items = 1,
                             .ordered = true,
                             .out = chunk->operands[OUT].data,
                             .capacity = gp_view_items(&chunk->operands[OUT]),
                             .filter.mask.data = chunk->operands[MASK].data,
                             .first_number = *(const int64_t *)job->state + chunk->first};
}

static int64_t scratch_bytes(const gp_job *job, const gp_chunk *largest) {
    gp_copy_if_args args = describe(job, largest);
    return largest->kernels->copy_if_scratch_bytes(&args);
}

static gp_status run_chunk(const gp_job *job, const gp_chunk *chunk) {
    gp_copy_if_args args = describe(job, chunk);
    args.kept = chunk->result_buffer;
    args.scratch = chunk->scratch;
    return chunk->kernels->copy_if(chunk->context, &args);
}

static const gp_job_type FLATNONZERO = {.scratch_bytes = scratch_bytes, .run_chunk = run_chunk};

gp_status gp_flatnonzero(gp_call *call, const gp_view *mask, int64_t first, const gp_view *out,
                         int64_t *kept) {
    gp_operand operands[OPERANDS];
    gp_operand_init(&operands[MASK], mask);
    gp_operand_init(&operands[OUT], out);
    gp_job job = {&FLATNONZERO,
                  &first,
                  operands,
                  .inputs = 1,
                  .outputs = 1,
                  .tiling = {.c_order = true, .resident_chunk_bytes = RESIDENT_CHUNK},
                  .commit_in_order = true,
                  .appended = kept};
    gp_job_simplify(&job);
    return gp_run_job(call, &job);
}
