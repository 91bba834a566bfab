/* Where a chunk holds all the items of its outputs, the kernel finishes them, and the call can stay
   queued. Any other reduction is an aggregate. */
#include "ops/ops.h"

#include "exec/pipeline.h"
#include "ops/reduce_aggregate.h"

enum { X, MASK };
enum { FEW_OUTPUTS = 1 << 14 };

typedef struct {
    gp_reduce_shape shape;
    const gp_reduction *reduction;
    gp_where where;
    bool *too_few;
} in_kernels;

static void describe(const gp_job *job, const gp_chunk *chunk, gp_reduce_args *args) {
    const in_kernels *own = job->state;
    args->sink = (gp_sink){*own->reduction, .results = chunk->operands[job->inputs].data};
    gp_reduce_shape_describe(&own->shape, chunk, &chunk->operands[X],
                             own->where.mask ? &chunk->operands[MASK] : NULL, own->where.predicate,
                             args);
}

static int64_t scratch_bytes(const gp_job *job, const gp_chunk *largest) {
    gp_reduce_args args;
    describe(job, largest, &args);
    return largest->kernels->reduce_scratch_bytes(&args);
}

static gp_status run_chunk(const gp_job *job, const gp_chunk *chunk) {
    static atomic_ullong launches;
    gp_reduce_args args;
    describe(job, chunk, &args);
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

static gp_status reduce_in_kernels(gp_call *call, const gp_reduction *reduction, const gp_view *x,
                                   uint64_t axes, gp_where where, const gp_view *out,
                                   bool *too_few) {
    in_kernels own; /* not cleared, since its view is large */
    own.reduction = reduction;
    own.where = where;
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
    operands[X].strided_ok = gp_reduce_takes_strided(&own.shape, &operands[X].view);
    if (where.mask && gp_reduce_takes_strided_mask(&own.shape)) {
        operands[MASK].strided_ok = true;
        operands[MASK].broadcast = GP_COLLAPSE_BROADCAST;
    }
    return gp_run_job(call, &job);
}

static gp_status reduce_as_aggregate(gp_call *call, const gp_reduction *reduction, const gp_view *x,
                                     uint64_t axes, gp_where where, const gp_view *out,
                                     bool *too_few) {
    gp_reduce_aggregate own;
    int64_t outputs = gp_view_items(x) ? gp_view_items(out) : 1; /* of nothing, all are alike */
    GP_TRY(gp_reduce_aggregate_init(&own, reduction, outputs, GP_SUMS_ROUNDED));
    const gp_view *columns[] = {x, where.mask};
    gp_batch batch = {columns, where.mask ? 2 : 1, axes};
    gp_feed feed = {&own.base, X, where.mask ? MASK : GP_NO_COLUMN, where.predicate};
    gp_status status = gp_accumulate(call, &batch, &feed, 1);
    if (status == GP_OK)
        status = gp_aggregate_finish(call, &own.base, &(gp_result){reduction, 0, out, too_few});
    gp_aggregate_destroy(&own.base);
    call->bytes_out += gp_view_bytes(out);
    return status;
}

gp_status gp_reduce(gp_call *call, const gp_reduction *reduction, const gp_view *x, uint64_t axes,
                    gp_where where, const gp_view *out, bool *too_few) {
    int64_t outputs = gp_view_items(out);
    if (outputs == 0)
        return GP_OK;
    /* Results for the host would take a device array through the staging pool, in small chunks. */
    bool few_for_host = out->space != GP_DEVICE && outputs <= (gp_is_resident(x) ? FEW_OUTPUTS : 1);
    if (!few_for_host && gp_view_items(x) > 0) {
        gp_status status = reduce_in_kernels(call, reduction, x, axes, where, out, too_few);
        if (status != GP_SPLITS_LINES)
            return status;
    }
    return reduce_as_aggregate(call, reduction, x, axes, where, out, too_few);
}
