#include "ops/reduce_lines.h"

#include "exec/pipeline.h"
#include "ops/reduce_shape.h"

enum { X, MASK };

typedef struct {
    gp_reduce_shape shape;
    const gp_reduction *reduction;
    gp_where where;
    gp_output_form form;
    bool *too_few;
} in_kernels;

static void describe(const gp_job *job, const gp_chunk *chunk, gp_reduce_args *args) {
    const in_kernels *own = job->state;
    void *out = chunk->operands[job->inputs].data;
    args->sink = (gp_sink){*own->reduction, .partials = own->form == GP_AS_PARTIALS ? out : NULL,
                           .results = own->form == GP_AS_RESULTS ? out : NULL};
    gp_reduce_shape_describe(&own->shape, chunk, &chunk->operands[X],
                             own->where.mask ? &chunk->operands[MASK] : NULL, own->where.predicate,
                             args);
    args->expansions = own->form == GP_AS_EXPANSIONS ? out : NULL;
}

static int64_t scratch_bytes(const gp_job *job, const gp_chunk *largest) {
    gp_reduce_args args;
    describe(job, largest, &args);
    bool expands = ((const in_kernels *)job->state)->form == GP_AS_EXPANSIONS;
    return expands ? 0 : largest->kernels->reduce_scratch_bytes(&args);
}

static gp_status run_chunk(const gp_job *job, const gp_chunk *chunk) {
    static atomic_ullong launches;
    gp_reduce_args args;
    describe(job, chunk, &args);
    if (args.expansions)
        return chunk->kernels->sum_exactly(chunk->context, &args);
    args.scratch = chunk->scratch;
    args.sink.serial = ++launches;
    args.sink.too_few = chunk->result_buffer;
    if (args.sink.too_few)
        *args.sink.too_few = false;
    return chunk->kernels->reduce(chunk->context, &args);
}

static gp_status commit_too_few(const gp_job *job, const gp_chunk *chunk, bool *stop) {
    (void)stop;
    *((in_kernels *)job->state)->too_few |= *(const bool *)chunk->result_buffer;
    return GP_OK;
}

static const gp_job_type QUEUED = {.scratch_bytes = scratch_bytes, .run_chunk = run_chunk};
static const gp_job_type WATCHED = {
    .scratch_bytes = scratch_bytes, .run_chunk = run_chunk, .commit = commit_too_few};

gp_status gp_reduce_whole_lines(gp_call *call, const gp_reduction *reduction, const gp_view *x,
                                uint64_t axes, gp_where where, const gp_view *out,
                                gp_output_form form, bool *too_few) {
    in_kernels own; /* not cleared, since its view is large */
    own.reduction = reduction;
    own.where = where;
    own.form = form;
    own.too_few = too_few;
    gp_spread_outputs(&own.shape.lines, out, x, axes);

    gp_operand operands[3];
    int inputs = where.mask ? 2 : 1;
    gp_operand_init(&operands[X], x);
    if (where.mask)
        gp_operand_init(&operands[MASK], where.mask);
    gp_operand_init(&operands[inputs], &own.shape.lines);
    operands[inputs].broadcast = GP_COLLAPSE_BROADCAST;
    gp_job job = {too_few ? &WATCHED : &QUEUED,   &own, operands, inputs, .outputs = 1,
                  .tiling = {.whole_lines = true}};
    gp_reduce_shape_arrange(&own.shape, &job,
                            gp_finds_index(reduction) ? GP_ROWS_IN_ORDER : GP_ANY_ORDER,
                            out->itemsize);
    operands[X].strided_ok =
        gp_reduce_takes_strided(&own.shape, &operands[X].view, where.mask && !call->gpu);
    if (where.mask && gp_reduce_takes_strided_mask(&own.shape, &operands[MASK].view)) {
        operands[MASK].strided_ok = true;
        operands[MASK].broadcast = GP_COLLAPSE_BROADCAST;
    }
    return gp_run_job(call, &job);
}
