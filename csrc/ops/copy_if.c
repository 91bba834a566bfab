/* Chunks are compacted apart, and the order of their commits gives each its place in the output. */
#include "ops/ops.h"

#include "exec/pipeline.h"

enum { X, MASK };

static void describe(const gp_job *job, const gp_chunk *chunk, gp_copy_if_args *args) {
    const gp_where *where = job->state;
    const gp_view *own = chunk->operands, *out = &own[job->inputs];
    args->x = own[X].data;
    args->itemsize = own[X].itemsize;
    args->count = chunk->items;
    args->row_items = where->mask ? chunk->items / gp_view_items(&own[MASK]) : 1;
    args->ordered = job->commit_in_order;
    args->out = out->data;
    args->capacity = gp_view_items(out);
    gp_filter_init(&args->filter, (gp_strided){.data = where->mask ? own[MASK].data : NULL},
                   where->predicate);
}

static int64_t scratch_bytes(const gp_job *job, const gp_chunk *largest) {
    gp_copy_if_args args;
    describe(job, largest, &args);
    return largest->kernels->copy_if_scratch_bytes(&args);
}

static gp_status run_chunk(const gp_job *job, const gp_chunk *chunk) {
    gp_copy_if_args args;
    describe(job, chunk, &args);
    args.kept = chunk->result_buffer;
    args.scratch = chunk->scratch;
    return chunk->kernels->copy_if(chunk->context, &args);
}

static const gp_job_type COPY_IF = {.scratch_bytes = scratch_bytes, .run_chunk = run_chunk};

/* Items that no predicate reads may be of any dtype, so they move as plain words. */
static void split_into_words(gp_view *x, gp_view *out) {
    if (x->swapped != out->swapped || x->space == GP_DERIVED)
        return;
    x->swapped = out->swapped = false;
    int64_t word = 8;
    while (x->itemsize % word)
        word /= 2;
    gp_view_split_items(x, word);
    gp_view_split_items(out, word);
}

gp_status gp_copy_if(gp_call *call, const gp_view *x, gp_where where, bool ordered,
                     const gp_view *out, int64_t *kept_bytes) {
    if (where.predicate ? where.mask && where.mask->ndim != x->ndim : !where.mask)
        return gp_fail(GP_BAD_VALUE, "copy_if takes a mask of rows, or a filter of items");
    gp_operand operands[3];
    int inputs = where.mask ? 2 : 1;
    gp_view *items = &operands[X].view, *room = &operands[inputs].view;
    gp_operand_init(&operands[X], x);
    gp_operand_init(&operands[inputs], out);
    if (!where.predicate)
        split_into_words(items, room);
    if (where.mask) {
        gp_operand_init(&operands[MASK], where.mask);
        gp_view_repeat_rows(&operands[MASK].view, items);
        operands[MASK].broadcast = where.predicate ? GP_REPEAT_BROADCAST : GP_COLLAPSE_ROWS;
        /* Otherwise the pieces of a row could part. */
        ordered |= gp_view_items(items) > gp_view_items(where.mask);
    }
    bool apart[GP_MAX_AXES] = {0};
    gp_view_mark_gaps(room, apart);
    gp_view_join_axes(room, apart);

    int64_t appended;
    gp_job job = {&COPY_IF,
                  &where,
                  operands,
                  inputs,
                  .outputs = 1,
                  .tiling = {.c_order = ordered},
                  .commit_in_order = ordered,
                  .appended = &appended};
    gp_job_simplify(&job);
    gp_status status = gp_run_job(call, &job);
    *kept_bytes = appended * room->itemsize;
    return status;
}
