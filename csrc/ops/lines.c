/* Passes whose kernels take parts of lines, and add to tables with a row for each line. */
#include "ops/order.h"

#include "exec/pipeline.h"
#include "ops/reduce_shape.h"

enum { X, MASK };
enum { INTERLEAVED_LINES = 64 }; /* so that a chunk uses whole cache lines */
enum { RESIDENT_CHUNK = 64 << 20 };

typedef struct {
    const gp_lines *lines;
    const void *tables;
    int64_t length;
} pass;

/* Returns the number of the chunk's first line. */
static int64_t describe(const gp_job *job, const gp_chunk *chunk, gp_line_parts *parts) {
    const pass *own = job->state;
    parts->order = own->lines->order;
    parts->x = chunk->operands[X].data;
    parts->mask = own->lines->mask ? (const uint8_t *)chunk->operands[MASK].data : NULL;
    parts->lines = gp_chunk_line_count(job, chunk);
    parts->length = chunk->items / parts->lines;
    parts->first = chunk->first % own->length;
    return chunk->first / own->length;
}

static gp_status run_pass(gp_call *call, const gp_job_type *type, const gp_lines *lines,
                          const void *tables) {
    const gp_view *x = lines->x;
    pass own = {lines, tables, 1};
    uint64_t axes = 0;
    for (int axis = lines->leading_axes; axis < x->ndim; axis++) {
        own.length *= x->shape[axis];
        axes |= (uint64_t)1 << axis;
    }
    gp_view numbers;
    gp_spread_outputs(&numbers, NULL, x, axes);
    gp_operand operands[2];
    gp_operand_init(&operands[X], x);
    if (lines->mask)
        gp_operand_init(&operands[MASK], lines->mask);
    gp_job job = {type, &own, operands, .inputs = lines->mask ? 2 : 1,
                  .tiling = {.c_order = true,
                             .lines = &numbers,
                             .min_lines = lines->are_interleaved ? INTERLEAVED_LINES : 1,
                             .resident_chunk_bytes = RESIDENT_CHUNK}};
    gp_job_merge_axes(&job);
    return gp_run_job(call, &job);
}

static int64_t census_scratch_bytes(const gp_job *job, const gp_chunk *largest) {
    return largest->kernels->census_scratch_bytes(((const pass *)job->state)->tables);
}

static gp_status count_chunk(const gp_job *job, const gp_chunk *chunk) {
    gp_census_args args = *(const gp_census_args *)((const pass *)job->state)->tables;
    int64_t line = describe(job, chunk, &args.parts), size = gp_key_size(&args.parts.order);
    args.splitters = (const char *)args.splitters + line * args.splitter_count * size;
    args.counts += line * (gp_census_classes(&args) + GP_CENSUS_EXTRAS);
    args.kept = args.capacity ? (char *)args.kept + line * args.capacity * size : NULL;
    args.scratch = chunk->scratch;
    return chunk->kernels->census(chunk->context, &args);
}

gp_status gp_census(gp_call *call, const gp_lines *lines, const gp_census_args *tables) {
    static const gp_job_type CENSUS = {.scratch_bytes = census_scratch_bytes,
                                       .run_chunk = count_chunk};
    return run_pass(call, &CENSUS, lines, tables);
}

static gp_status raise_maxima(const gp_job *job, const gp_chunk *chunk) {
    gp_group_maxima_args args = *(const gp_group_maxima_args *)((const pass *)job->state)->tables;
    int64_t entry = describe(job, chunk, &args.parts) * args.groups;
    args.maxima = (char *)args.maxima + entry * gp_key_size(&args.parts.order);
    args.occupied = args.occupied ? args.occupied + entry : NULL;
    return chunk->kernels->group_maxima(chunk->context, &args);
}

gp_status gp_group_maxima(gp_call *call, const gp_lines *lines,
                          const gp_group_maxima_args *tables) {
    static const gp_job_type GROUP_MAXIMA = {.run_chunk = raise_maxima};
    return run_pass(call, &GROUP_MAXIMA, lines, tables);
}

gp_status gp_select_ranks(gp_call *call, const gp_select_ranks_args *args) {
    call->left_queued = true;
    return gp_driver.kernels->select_ranks(&call->stream->context, args);
}

gp_status gp_splitters(gp_call *call, const gp_splitters_args *args) {
    if (call->gpu) {
        call->left_queued = true;
        return gp_driver.kernels->splitters(&call->stream->context, args);
    }
    for (int64_t i = 0; i < args->parts.lines * args->count; i++)
        gp_store_splitter(args, i);
    return GP_OK;
}

gp_status gp_clear(gp_call *call, const gp_view *array) {
    call->left_queued = true;
    return gp_driver.zero(call->stream->context.stream, array->data, gp_view_bytes(array));
}
