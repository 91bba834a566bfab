/* Feeds a batch to aggregates: one job for each pass, whose operands are the columns that any of
   them reads, laid out so as to suit them all. */
#include "ops/aggregate.h"

#include "base/check.h"
#include "base/small_array.h"
#include "exec/pipeline.h"

enum { RECORD_ALIGNMENT = 16 };

/* An aggregate that takes part in the pass. Its feed counts the job's operands, not columns. */
typedef struct {
    gp_feed feed;
    const gp_feed *given;
    int64_t records_offset; /* in the result buffer, for each line of a chunk */
} reader;

typedef struct {
    const gp_batch *batch;
    reader *readers;
    int count;
    gp_operand *operands;
    int *operand_of; /* each column */
    gp_reduce_shape shape;
} pass;

static const gp_view *operand_in(const gp_chunk *chunk, int operand) {
    return operand == GP_NO_COLUMN ? NULL : &chunk->operands[operand];
}

static gp_portion portion_of(const gp_job *job, const gp_chunk *chunk, const reader *own,
                             void *result_buffer) {
    const gp_feed *feed = &own->feed;
    char *records = result_buffer;
    if (records && own->records_offset)
        records += own->records_offset * gp_chunk_line_count(job, chunk);
    return (gp_portion){job,
                        chunk,
                        &((const pass *)job->state)->shape,
                        operand_in(chunk, feed->values),
                        operand_in(chunk, feed->mask),
                        feed->predicate,
                        records,
                        job->operands[feed->values].unevaluated};
}

#define EACH_READER(own, job)                                                                      \
    for (const reader *own = ((const pass *)(job)->state)->readers,                                \
                      *end_ = own + ((const pass *)(job)->state)->count;                           \
         own < end_; own++)

/* The kernels run one after another, so they share the scratch memory. */
static int64_t scratch_bytes(const gp_job *job, const gp_chunk *largest) {
    int64_t most = 0;
    EACH_READER(own, job) {
        const gp_aggregate *aggregate = own->feed.aggregate;
        gp_portion portion = portion_of(job, largest, own, NULL);
        if (aggregate->type->scratch_bytes)
            most = gp_max(most, aggregate->type->scratch_bytes(aggregate, &portion));
    }
    return most;
}

static bool wants(const gp_job *job, const gp_chunk *chunk) {
    bool wanted = false;
    EACH_READER(own, job) {
        const gp_aggregate *aggregate = own->feed.aggregate;
        gp_portion portion = portion_of(job, chunk, own, chunk->result_buffer);
        wanted |= !aggregate->type->wants || aggregate->type->wants(aggregate, &portion);
    }
    return wanted;
}

static gp_status update(const gp_job *job, const gp_chunk *chunk) {
    EACH_READER(own, job) {
        gp_portion portion = portion_of(job, chunk, own, chunk->result_buffer);
        GP_TRY(own->feed.aggregate->type->update(own->feed.aggregate, &portion));
    }
    return GP_OK;
}

static gp_status absorb(const gp_job *job, const gp_chunk *chunk, bool *stop) {
    bool all_settled = true;
    EACH_READER(own, job) {
        gp_aggregate *aggregate = own->feed.aggregate;
        gp_portion portion = portion_of(job, chunk, own, chunk->result_buffer);
        if (aggregate->record_bytes)
            GP_TRY(aggregate->type->absorb(aggregate, &portion));
        all_settled &= aggregate->settled;
    }
    *stop = all_settled;
    return GP_OK;
}

/* With no records, nothing comes back to the host, and the pass can stay queued. */
static const gp_job_type TABLES_ONLY = {
    .scratch_bytes = scratch_bytes, .wants = wants, .run_chunk = update};
static const gp_job_type WITH_RECORDS = {
    .scratch_bytes = scratch_bytes, .wants = wants, .run_chunk = update, .commit = absorb};

/* Returns the column's operand, which is as loose as can be until `restrict_operand`. */
static int add_operand(const pass *p, gp_job *job, int column) {
    if (column == GP_NO_COLUMN)
        return GP_NO_COLUMN;
    if (p->operand_of[column] == GP_NO_COLUMN) {
        gp_operand *operand = &p->operands[job->inputs];
        gp_operand_init(operand, p->batch->columns[column]);
        operand->strided_ok = true;
        operand->broadcast = GP_COLLAPSE_BROADCAST;
        p->operand_of[column] = job->inputs++;
    }
    return p->operand_of[column];
}

static void restrict_operand(const pass *p, int operand, bool strided_ok, bool collapsed_ok) {
    if (operand == GP_NO_COLUMN)
        return;
    p->operands[operand].strided_ok &= strided_ok;
    if (!collapsed_ok)
        p->operands[operand].broadcast = GP_REPEAT_BROADCAST;
}

static void restrict_operands(const pass *p, const gp_feed *feed, bool on_cpu) {
    const gp_aggregate_type *type = feed->aggregate->type;
    const gp_view *values = &p->operands[feed->values].view;
    bool loose_mask = type->reduces_lines && feed->mask != GP_NO_COLUMN &&
                      gp_reduce_takes_strided_mask(&p->shape, &p->operands[feed->mask].view);
    restrict_operand(
        p, feed->values,
        type->reduces_lines &&
            gp_reduce_takes_strided(&p->shape, values, on_cpu && feed->mask != GP_NO_COLUMN),
        false);
    restrict_operand(p, feed->mask, loose_mask, loose_mask);
}

static bool is_derived(const pass *p, int operand) {
    return p->operands[operand].view.space == GP_DERIVED;
}

/* Aggregates that share a pass are better off sharing its values too. */
static void fuse_if_alone(const pass *p) {
    const gp_feed *feed = &p->readers[0].feed;
    const gp_aggregate *aggregate = feed->aggregate;
    bool has_mask = feed->mask != GP_NO_COLUMN;
    if (p->count > 1 || feed->predicate || !is_derived(p, feed->values) ||
        (has_mask && !is_derived(p, feed->mask)) || !aggregate->type->fuses ||
        !aggregate->type->fuses(aggregate))
        return;
    p->operands[feed->values].unevaluated = true;
    if (has_mask)
        p->operands[feed->mask].unevaluated = true;
}

/* Adds what an aggregate needs to the job. */
static void enrol(const pass *p, gp_job *job, reader *own, gp_axes_rule *rule) {
    const gp_feed *given = own->given;
    const gp_aggregate *aggregate = given->aggregate;
    own->feed = *given;
    own->feed.values = add_operand(p, job, given->values);
    own->feed.mask = add_operand(p, job, given->mask);
    GP_ASSERT(aggregate->type->reduces_lines == (aggregate->record_bytes > 0));
    own->records_offset = job->result_bytes;
    job->result_bytes += gp_round_up(aggregate->record_bytes, RECORD_ALIGNMENT);
    job->commit_in_order |= aggregate->absorbs_in_order;
    int *workers = &job->tiling.max_cpu_workers;
    if (aggregate->max_cpu_workers && (!*workers || aggregate->max_cpu_workers < *workers))
        *workers = aggregate->max_cpu_workers;
    if (aggregate->finds_index)
        *rule = GP_ROWS_IN_ORDER;
}

static gp_status run_pass(gp_call *call, pass *p) {
    const gp_feed *first = p->readers[0].given;
    if (p->count == 1 && first->aggregate->type->pass_alone) {
        gp_status status = first->aggregate->type->pass_alone(call, p->batch, first);
        if (status != GP_SPLITS_LINES)
            return status;
    }
    gp_job job = {&TABLES_ONLY, p, p->operands, .inputs = 0};
    gp_axes_rule rule = GP_ANY_ORDER;
    for (int column = 0; column < p->batch->count; column++)
        p->operand_of[column] = GP_NO_COLUMN;
    for (int i = 0; i < p->count; i++)
        enrol(p, &job, &p->readers[i], &rule);
    if (job.result_bytes) {
        job.type = &WITH_RECORDS;
        gp_spread_outputs(&p->shape.lines, NULL, p->batch->columns[0], p->batch->axes);
        gp_reduce_shape_arrange(&p->shape, &job, rule, job.result_bytes);
    } else {
        gp_job_simplify(&job);
    }
    for (int i = 0; i < p->count; i++)
        restrict_operands(p, &p->readers[i].feed, !call->gpu);
    fuse_if_alone(p);
    return gp_run_job(call, &job);
}

/* Keeps the readers that ask for another pass. */
static gp_status end_pass(gp_call *call, pass *p) {
    int remaining = 0;
    for (int i = 0; i < p->count; i++) {
        gp_aggregate *aggregate = p->readers[i].given->aggregate;
        bool again = false;
        GP_TRY(aggregate->type->next_pass(call, aggregate, &again));
        if (again)
            p->readers[remaining++] = p->readers[i];
    }
    p->count = remaining;
    return GP_OK;
}

static gp_status run_passes(gp_call *call, pass *p) {
    bool has_items = gp_view_items(p->batch->columns[0]) > 0;
    for (int i = 0; i < p->count; i++) {
        const gp_feed *feed = p->readers[i].given;
        feed->aggregate->settled = false;
        GP_TRY(feed->aggregate->type->begin(call, p->batch, feed));
        feed->aggregate->has_begun = true;
    }
    while (p->count > 0) {
        if (has_items)
            GP_TRY(run_pass(call, p));
        GP_TRY(end_pass(call, p));
    }
    return GP_OK;
}

static bool is_column(const gp_batch *batch, int column) {
    return column >= 0 && column < batch->count;
}

static gp_status check_feed(const gp_call *call, const gp_batch *batch, const gp_feed *feed) {
    GP_TRY(gp_aggregate_check(call, feed->aggregate));
    bool fits = is_column(batch, feed->values) &&
                batch->columns[feed->values]->dtype == feed->aggregate->dtype &&
                (feed->mask == GP_NO_COLUMN ||
                 (is_column(batch, feed->mask) && batch->columns[feed->mask]->dtype == GP_BOOL));
    return fits ? GP_OK : gp_aggregate_mismatch();
}

static gp_status check_batch(const gp_batch *batch) {
    for (int i = 1; i < batch->count; i++) {
        const gp_view *column = batch->columns[i], *first = batch->columns[0];
        if (column->ndim != first->ndim ||
            memcmp(column->shape, first->shape, (size_t)column->ndim * sizeof *first->shape) != 0)
            return gp_fail(GP_BAD_VALUE, "the columns of a batch differ in shape");
    }
    return GP_OK;
}

/* The aggregates count as spoiled until the batch is in, which also shows up one named twice. */
static gp_status run_batch(gp_call *call, pass *p, const gp_feed *feeds) {
    gp_status status = GP_OK;
    int count = p->count;
    for (int i = 0; i < count; i++) {
        p->readers[i].given = &feeds[i];
        if (feeds[i].aggregate->spoiled)
            status = gp_fail(GP_BAD_VALUE, "an aggregate is fed twice from one batch");
        feeds[i].aggregate->spoiled = true;
    }
    if (status == GP_OK)
        status = run_passes(call, p);
    for (int i = 0; i < count; i++)
        feeds[i].aggregate->spoiled = status != GP_OK;
    return status;
}

gp_status gp_accumulate(gp_call *call, const gp_batch *batch, const gp_feed *feeds, int count) {
    GP_TRY(check_batch(batch));
    for (int i = 0; i < count; i++)
        GP_TRY(check_feed(call, batch, &feeds[i]));
    if (count < 1)
        return GP_OK;
    reader readers[GP_SMALL_ARRAY];
    gp_operand operands[GP_SMALL_ARRAY];
    int operand_of[GP_SMALL_ARRAY];
    pass p; /* not cleared, since its view is large */
    p.batch = batch;
    p.count = count;
    p.readers = GP_SMALL_ARRAY_NEW(readers, count);
    p.operands = GP_SMALL_ARRAY_NEW(operands, batch->count);
    p.operand_of = GP_SMALL_ARRAY_NEW(operand_of, batch->count);
    gp_status status =
        p.readers && p.operands && p.operand_of
            ? run_batch(call, &p, feeds)
            : gp_fail(GP_NO_MEMORY, "no host memory for a pass over %d columns", batch->count);
    gp_small_array_free(p.readers, readers);
    gp_small_array_free(p.operands, operands);
    gp_small_array_free(p.operand_of, operand_of);
    return status;
}
