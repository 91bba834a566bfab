/* The passes of a grouping. A chunk's kernels run in the hope that the table has room for its keys,
   and words for its terms. If they report otherwise, the table is mended and they do the rest,
   while the chunk is still at hand. So nothing is read twice.

   On a GPU that happens in the chunk's commit. No other chunk can then launch, and those that have
   are waited for. */
#include "ops/grouping.h"

#include "base/check.h"
#include "exec/pipeline.h"
#include "runtime/pages.h"

#include <stdlib.h>

enum {
    RESIDENT_ROWS = 1 << 25,      /* in a chunk, which bounds the memory for their codes */
    MOST_PRIVATE_WORDS = 1 << 27, /* of all the workers' tables, if they are not hashed */
};

typedef struct {
    gp_grouping *grouping;
    const gp_group_batch *batch;
    int *operand_of; /* each column */
    bool is_wide, spills;
    const int64_t *ranks;
} pass;

/* How far a chunk has got. On a GPU it is the chunk's result buffer. */
typedef struct {
    gp_group_report report;
    const gp_record_layout *added; /* the layout with which its fields were updated; or NULL */
} progress;

_Static_assert(sizeof(progress) <= GP_RESULT_BUFFER_BYTES, "it must fit a result buffer");

static const gp_view *view_of(const pass *p, const gp_chunk *chunk, int column) {
    return column == GP_ABSENT ? NULL : &chunk->operands[p->operand_of[column]];
}

static const void *items_of(const pass *p, const gp_chunk *chunk, int column) {
    return column == GP_ABSENT ? NULL : view_of(p, chunk, column)->data;
}

static int64_t rows_of(const pass *p, const gp_chunk *chunk) {
    return p->is_wide ? chunk->shape[0] : chunk->items;
}

static bool is_hashed(const pass *p) {
    return p->grouping->recipe.groups == GP_HASHED;
}

static bool makes_codes(const pass *p) {
    return is_hashed(p) || p->batch->bins;
}

static int64_t scratch_bytes(const gp_job *job, const gp_chunk *largest) {
    const pass *p = job->state;
    return makes_codes(p) ? rows_of(p, largest) * (int64_t)sizeof(int32_t) : 0;
}

static void describe_keys(const pass *p, const gp_chunk *chunk, const gp_group_table *table,
                          gp_group_locate_args *args) {
    args->table = table->index;
    args->key_count = table->recipe->key_count;
    for (int i = 0; i < args->key_count; i++) {
        args->keys[i] = table->recipe->keys[i];
        args->keys[i].items = items_of(p, chunk, p->batch->keys[i]);
    }
    args->mask = items_of(p, chunk, p->batch->mask);
    args->rows = rows_of(p, chunk);
}

static gp_status make_codes(const pass *p, const gp_chunk *chunk, const gp_group_table *table,
                            gp_group_report *report) {
    if (p->batch->bins) {
        const gp_view *x = view_of(p, chunk, p->batch->keys[0]);
        return chunk->kernels->find_bins(
            chunk->context,
            &(gp_find_bins_args){x->dtype, x->data, chunk->items, *p->batch->bins, chunk->scratch});
    }
    gp_group_locate_args args = {GP_ADDS_KEYS, .codes = chunk->scratch, .report = report};
    describe_keys(p, chunk, table, &args);
    return chunk->kernels->group_locate(chunk->context, &args);
}

static bool has_column(const pass *p, int column) {
    return column == GP_ABSENT || p->batch->columns[column];
}

/* Whether the field has anything left to take from the chunk. */
static bool describe_field(const pass *p, const gp_chunk *chunk, const gp_group_table *table,
                           const gp_record_layout *added, int number, gp_field_update *update) {
    const gp_field_recipe *recipe = &table->recipe->fields[number];
    const gp_field *field = &table->layout->fields[number];
    if (!has_column(p, recipe->values) || !has_column(p, recipe->valid) ||
        (added && added->fields[number].window.words == field->window.words))
        return false;
    *update = (gp_field_update){
        *field, items_of(p, chunk, recipe->values), items_of(p, chunk, recipe->valid),
        .needs = table->index.status + GP_FIELD_NEEDS + GP_NEEDS_PER_FIELD * number};
    if (added) {
        gp_window window = added->fields[number].window;
        update->added = gp_positions_in(window.words, field->dtype, field->kind == GP_SQUARES);
        update->added.low += 64 * (window.first - field->window.first);
    }
    return true;
}

static gp_status update_fields(const pass *p, const gp_chunk *chunk, const gp_group_table *table,
                               const gp_record_layout *added, gp_group_update_args *args,
                               bool takes_wide) {
    int count = table->recipe->field_count;
    args->field_count = 0;
    for (int i = 0; i < count; i++) {
        if ((table->layout->fields[i].columns > 1) == takes_wide)
            args->field_count +=
                describe_field(p, chunk, table, added, i, &args->fields[args->field_count]);
        if (args->field_count == GP_FIELDS_PER_LAUNCH || (args->field_count && i == count - 1)) {
            GP_TRY(chunk->kernels->group_update(chunk->context, args));
            args->field_count = 0;
        }
    }
    return GP_OK;
}

/* Queues whatever is left to do. */
static gp_status launch(const gp_job *job, const gp_chunk *chunk, const gp_group_table *table,
                        progress *own) {
    const pass *p = job->state;
    const gp_group_batch *batch = p->batch;
    const gp_record_layout *added = own->report.is_full ? NULL : own->added;
    *own = (progress){.added = table->layout};
    if (!added && makes_codes(p))
        GP_TRY(make_codes(p, chunk, table, &own->report));
    const gp_view *key = table->recipe->key_count ? view_of(p, chunk, batch->keys[0]) : NULL;
    int64_t rows = rows_of(p, chunk);
    int64_t columns =
        p->is_wide ? gp_view_items(gp_job_shape(job)) / gp_job_shape(job)->shape[0] : 1;
    gp_group_update_args args = {.codes = makes_codes(p) ? chunk->scratch
                                          : key          ? key->data
                                                         : NULL,
                                 .code_dtype = makes_codes(p) || !key ? GP_I32 : key->dtype,
                                 .mask = is_hashed(p) ? NULL : items_of(p, chunk, batch->mask),
                                 .masks_items = p->is_wide && batch->mask != GP_ABSENT &&
                                                batch->columns[batch->mask]->ndim > 1,
                                 .rows = rows,
                                 .width = 1,
                                 .first_row = batch->first_row + chunk->first / columns,
                                 .records = table->records,
                                 .groups = table->index.capacity,
                                 .are_numbered = is_hashed(p),
                                 .status = table->index.status,
                                 .report = &own->report};
    if (!batch->repeats_rows && chunk->first % columns == 0)
        GP_TRY(update_fields(p, chunk, table, added, &args, false));
    args.width = chunk->items / rows;
    args.first_column = chunk->first % columns;
    return p->is_wide ? update_fields(p, chunk, table, added, &args, true) : GP_OK;
}

static bool has_trouble(const progress *own) {
    return own->report.is_full || own->report.lacks_words || own->report.has_bad_key;
}

static gp_status refuse_key(const pass *p, gp_group_table *table) {
    int64_t key;
    GP_TRY(gp_group_table_bad_key(table, &key));
    bool negative = key < 0 && gp_is_signed(p->batch->columns[p->batch->keys[0]]->dtype);
    return gp_fail(
        GP_BAD_VALUE, "key %s%llu is out of range for num_groups=%lld; only -1 is skipped",
        negative ? "-" : "", negative ? -(unsigned long long)key : (unsigned long long)key,
        (long long)table->recipe->groups);
}

/* No kernel may be using the table. */
static gp_status settle(const gp_job *job, const gp_chunk *chunk, gp_group_table *table,
                        progress *own) {
    const pass *p = job->state;
    while (has_trouble(own)) {
        if (own->report.has_bad_key)
            return refuse_key(p, table);
        GP_TRY(gp_group_table_mend(table, p->grouping->rows));
        GP_TRY(launch(job, chunk, table, own));
        if (chunk->on_gpu)
            GP_TRY(gp_driver.stream_synchronize(chunk->context->stream));
    }
    return GP_OK;
}

static gp_status add_on_cpu(const gp_job *job, const gp_chunk *chunk) {
    const pass *p = job->state;
    gp_group_table *table = &p->grouping->workers->own[chunk->worker].table;
    if (!table->block)
        GP_TRY(gp_group_table_open(table, p->grouping->rows));
    progress own = {.added = NULL};
    GP_TRY(launch(job, chunk, table, &own));
    GP_TRY(settle(job, chunk, table, &own));
    GP_TRY(gp_group_table_inspect(table));
    return p->spills && table->count >= GP_GROUPS_BEFORE_SPILL
               ? gp_group_workers_spill(p->grouping->workers, chunk->worker)
               : GP_OK;
}

/* Only once a chunk has its memory, since the table can begin smaller if little is left. */
static gp_status open_on_gpu(gp_grouping *grouping, const gp_chunk *chunk) {
    void *stream = grouping->whole.stream->context.stream;
    GP_TRY(gp_group_table_open(&grouping->whole, grouping->rows));
    return stream == chunk->context->stream ? GP_OK : gp_driver.stream_synchronize(stream);
}

static gp_status add_on_gpu(const gp_job *job, const gp_chunk *chunk) {
    gp_grouping *grouping = ((const pass *)job->state)->grouping;
    progress *own = chunk->result_buffer;
    *own = (progress){.added = NULL};
    pthread_mutex_lock(&grouping->lock);
    GP_ASSERT(grouping->in_flight_count < GP_MOST_IN_FLIGHT);
    grouping->in_flight[grouping->in_flight_count++] = chunk->context;
    gp_status status = grouping->whole.block ? GP_OK : open_on_gpu(grouping, chunk);
    if (status == GP_OK)
        status = launch(job, chunk, &grouping->whole, own);
    pthread_mutex_unlock(&grouping->lock);
    return status;
}

static gp_status commit_on_gpu(const gp_job *job, const gp_chunk *chunk, bool *stop) {
    (void)stop;
    gp_grouping *grouping = ((const pass *)job->state)->grouping;
    progress *own = chunk->result_buffer;
    gp_status status = GP_OK;
    pthread_mutex_lock(&grouping->lock);
    for (int i = grouping->in_flight_count - 1; i >= 0; i--)
        if (grouping->in_flight[i] == chunk->context)
            grouping->in_flight[i] = grouping->in_flight[--grouping->in_flight_count];
        else if (has_trouble(own) && status == GP_OK)
            status = gp_driver.stream_synchronize(grouping->in_flight[i]->stream);
    if (status == GP_OK)
        status = settle(job, chunk, &grouping->whole, own);
    pthread_mutex_unlock(&grouping->lock);
    return status;
}

static const gp_job_type ON_CPU = {.scratch_bytes = scratch_bytes, .run_chunk = add_on_cpu};
static const gp_job_type ON_GPU = {
    .scratch_bytes = scratch_bytes, .run_chunk = add_on_gpu, .commit = commit_on_gpu};

/* Another table must save more than it costs to merge. */
static int most_workers(const gp_group_recipe *recipe, int64_t items) {
    int64_t words = 0;
    for (int i = 0; i < recipe->field_count && recipe->groups != GP_HASHED; i++)
        words += recipe->fields[i].field.columns * recipe->fields[i].field.window.words;
    int64_t extra = gp_min(items, MOST_PRIVATE_WORDS) / gp_max(words * recipe->groups, 1);
    return (int)gp_min(1 + extra, GP_MOST_GROUP_WORKERS);
}

static gp_status run_adding(gp_call *call, pass *p, gp_job *job) {
    gp_grouping *grouping = p->grouping;
    const gp_group_recipe *recipe = &grouping->recipe;
    const gp_view *shape = gp_job_shape(job);
    int64_t widest = 1, items = gp_view_items(shape);
    for (int i = 0; i < job->inputs; i++)
        widest = gp_max(widest, job->operands[i].view.itemsize);
    if (!p->batch->repeats_rows)
        grouping->rows += p->is_wide ? shape->shape[0] : items;
    p->spills =
        is_hashed(p) && gp_call_threads(call) > 1 && grouping->rows > 4L * GP_GROUPS_BEFORE_SPILL;
    job->type = call->gpu ? &ON_GPU : &ON_CPU;
    job->tiling = (gp_tiling){.c_order = p->is_wide,
                              .cpu_chunk_bytes = widest * GP_GROUPS_BEFORE_SPILL,
                              .resident_chunk_bytes = widest * RESIDENT_ROWS,
                              .bounds_scratch = makes_codes(p),
                              .max_cpu_workers = most_workers(recipe, items)};
    for (int i = 0; i < recipe->field_count; i++)
        job->tiling.c_order |= recipe->fields[i].field.kind == GP_FIRST_GREATEST;
    if (!p->is_wide)
        gp_job_simplify(job);
    grouping->in_flight_count = 0;
    if (!call->gpu && !grouping->workers)
        GP_TRY(gp_group_workers_new(&grouping->whole, &grouping->workers));
    return gp_run_job(call, job);
}

static gp_status locate_chunk(const gp_job *job, const gp_chunk *chunk) {
    const pass *p = job->state;
    gp_group_locate_args args = {GP_FINDS_KEYS, .codes = chunk->operands[job->inputs].data,
                                 .ranks = p->ranks};
    describe_keys(p, chunk, &p->grouping->whole, &args);
    return chunk->kernels->group_locate(chunk->context, &args);
}

static const gp_job_type LOCATING = {.run_chunk = locate_chunk};

static void add_inputs(pass *p, gp_job *job, const gp_view *fullest) {
    for (int column = 0; column < p->batch->count; column++) {
        const gp_view *view = p->batch->columns[column];
        if (!view)
            continue;
        gp_operand *operand = &job->operands[p->operand_of[column] = job->inputs++];
        gp_operand_init(operand, view);
        gp_view_repeat_rows(&operand->view, fullest);
        operand->broadcast = view->ndim < fullest->ndim ? GP_COLLAPSE_COLUMNS : GP_REPEAT_BROADCAST;
    }
}

/* It adds the batch; or with `out`, locates it. */
static gp_status run_pass(gp_call *call, pass *p, const gp_view *out) {
    const gp_group_batch *batch = p->batch;
    const gp_view *fullest = NULL;
    for (int i = 0; i < batch->count; i++)
        if (batch->columns[i] && (!fullest || batch->columns[i]->ndim > fullest->ndim))
            fullest = batch->columns[i];
    if (!fullest)
        return gp_fail(GP_BAD_VALUE, "a batch of rows to group has no columns");
    for (int i = 0; i < p->grouping->recipe.field_count && !out; i++)
        p->is_wide |= p->grouping->recipe.fields[i].field.columns > 1;
    gp_job job = {&LOCATING, p,
                  .operands = malloc((size_t)(batch->count + 1) * sizeof *job.operands)};
    p->operand_of = calloc((size_t)batch->count, sizeof *p->operand_of);
    gp_status status = GP_NO_MEMORY;
    if (!job.operands || !p->operand_of) {
        gp_fail(status, "no host memory for a pass over %d columns", batch->count);
    } else {
        add_inputs(p, &job, fullest);
        if (out) {
            gp_operand_init(&job.operands[job.inputs + job.outputs++], out);
            gp_job_simplify(&job);
        }
        status = out ? gp_run_job(call, &job) : run_adding(call, p, &job);
    }
    free(job.operands);
    free(p->operand_of);
    return status;
}

gp_status gp_grouping_add(gp_call *call, gp_grouping *grouping, const gp_group_batch *batch) {
    GP_TRY(gp_grouping_place(call, grouping));
    return run_pass(call, &(pass){grouping, .batch = batch}, NULL);
}

gp_status gp_grouping_locate(gp_call *call, gp_grouping *grouping, const gp_group_batch *batch,
                             const int64_t *ranks, const gp_view *out) {
    GP_TRY(gp_grouping_check(call, grouping));
    gp_group_table *whole = &grouping->whole;
    if (!whole->stream && whole->index.status[GP_GROUP_COUNT] < whole->count)
        GP_TRY(gp_group_table_reindex(whole));
    return run_pass(call, &(pass){grouping, batch, .ranks = ranks}, out);
}
