/* The job is the result and the indices. Its kernel reads the source where it lies. */
#include "ops/order.h"

#include "exec/pipeline.h"
#include "exec/segments.h"

enum { WIDEST_WORD = 16, CROSSED_ROWS = 512 };

typedef struct {
    gp_take_args args;
    const gp_view *x;
} gather;

static gp_status take_from_segments(const gather *own, const gp_take_args *args) {
    char *out = args->out;
    for (int64_t a = 0; a < args->shape[GP_OUTER]; a++)
        for (int64_t b = 0; b < args->shape[GP_INDEXED]; b++)
            for (int64_t c = 0; c < args->shape[GP_INNER]; c++, out += args->word) {
                int64_t word = args->start[GP_INNER] + c;
                gp_segments_read(own->x->segments, out,
                                 gp_taken_row(args, a, b) +
                                     gp_group_offset(&args->groups[GP_INNER], word),
                                 args->word);
            }
    return GP_OK;
}

static gp_status run_chunk(const gp_job *job, const gp_chunk *chunk) {
    const gather *own = job->state;
    gp_take_args args = own->args;
    memcpy(args.start, chunk->start, sizeof args.start);
    memcpy(args.shape, chunk->shape, sizeof args.shape);
    if (job->inputs) {
        const gp_view *indices = &chunk->operands[0];
        args.indices = (const int64_t *)indices->data;
        args.index_pitch = indices->shape[GP_OUTER] > 1 ? indices->shape[GP_INDEXED] : 0;
    }
    args.out = chunk->operands[job->inputs].data;
    if (own->x->space == GP_SEGMENTED)
        return take_from_segments(own, &args);
    return chunk->kernels->take(chunk->context, &args);
}

static const gp_job_type TAKE = {.run_chunk = run_chunk};

static void join_axes(gp_view *group) {
    bool apart[GP_MAX_AXES] = {0};
    gp_view_mark_gaps(group, apart);
    gp_view_join_axes(group, apart);
}

static void describe_group(gp_view *group, const gp_view *x, int first, int end) {
    gp_view_assign(group, x);
    group->ndim = end - first;
    memcpy(group->shape, x->shape + first, (size_t)group->ndim * sizeof *x->shape);
    memcpy(group->strides, x->strides + first, (size_t)group->ndim * sizeof *x->strides);
    join_axes(group);
}

/* Restates the inner group in the widest aligned words. They never straddle two segments. */
static int64_t split_into_words(gp_view *groups) {
    gp_view *inner = &groups[GP_INNER];
    int last = inner->ndim - 1;
    if (inner->strides[last] == inner->itemsize && inner->space != GP_SEGMENTED) {
        inner->itemsize *= inner->shape[last];
        inner->shape[last] = 1;
    }
    int64_t word = WIDEST_WORD;
    while (inner->itemsize % word)
        word /= 2;
    for (int group = 0; group < GP_TAKE_GROUPS && inner->space == GP_DEVICE; group++)
        word = gp_view_alignment(&groups[group], word);
    gp_view_split_items(inner, word);
    join_axes(inner);
    return word;
}

/* Whether a row's words lie among those of other rows, as in Fortran order. */
static bool has_crossed_rows(const gp_view *groups) {
    int64_t steps[GP_TAKE_GROUPS];
    for (int group = 0; group < GP_TAKE_GROUPS; group++) {
        const gp_view *axes = &groups[group];
        int axis = group == GP_INNER ? axes->ndim - 1 : gp_view_fastest_axis(axes);
        steps[group] = axes->shape[axis] > 1 ? gp_abs(axes->strides[axis]) : INT64_MAX;
    }
    return gp_view_items(&groups[GP_INNER]) > 1 &&
           gp_min(steps[GP_OUTER], steps[GP_INDEXED]) < steps[GP_INNER];
}

gp_status gp_take(gp_call *call, const gp_view *x, int outer_axes, int indexed_axes,
                  const gp_view *indices, int64_t count, const gp_view *out) {
    if (gp_view_bytes(out) == 0)
        return GP_OK;
    gather own = {{.x = x->data, .sample_count = count}, x};
    gp_view *groups = own.args.groups;
    describe_group(&groups[GP_OUTER], x, 0, outer_axes);
    describe_group(&groups[GP_INDEXED], x, outer_axes, outer_axes + indexed_axes);
    describe_group(&groups[GP_INNER], x, outer_axes + indexed_axes, x->ndim);
    own.args.word = split_into_words(groups);
    own.args.length = gp_view_items(&groups[GP_INDEXED]);
    if (own.args.length == 0 || (x->space == GP_DEVICE) != (call->gpu != NULL))
        return gp_fail(GP_BAD_VALUE, "take needs items, where the call runs");

    gp_operand operands[2];
    int inputs = indices != NULL;
    gp_view *words = &operands[inputs].view;
    gp_operand_init(&operands[inputs], out);
    words->dtype = GP_OPAQUE;
    words->swapped = false;
    words->itemsize = own.args.word;
    words->ndim = GP_TAKE_GROUPS;
    for (int group = 0; group < GP_TAKE_GROUPS; group++)
        words->shape[group] = group == GP_INDEXED ? count : gp_view_items(&groups[group]);
    gp_view_pack(words, false);
    if (indices) {
        gp_view *spread = &operands[0].view;
        gp_operand_init(&operands[0], indices);
        operands[0].broadcast = GP_COLLAPSE_BROADCAST;
        spread->ndim = GP_TAKE_GROUPS;
        memcpy(spread->shape, words->shape, GP_TAKE_GROUPS * sizeof *words->shape);
        spread->strides[GP_OUTER] = indices->shape[0] > 1 ? indices->strides[0] : 0;
        spread->strides[GP_INNER] = 0;
    }
    gp_job job = {&TAKE, &own, operands, inputs, .outputs = 1, .tiling = {.c_order = true}};
    gp_view rows;
    if (!call->gpu && has_crossed_rows(groups)) { /* a chunk takes a part of many, for the cache */
        gp_view_assign(&rows, words);
        rows.strides[GP_INNER] = 0;
        job.tiling.lines = &rows;
        job.tiling.min_lines = CROSSED_ROWS;
    }
    return gp_run_job(call, &job);
}
