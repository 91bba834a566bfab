/* The passes of a grouping. On a GPU all chunks share the table, and one that has trouble settles
   it in its commit. No other chunk can then launch, and those that have are waited for. */
#include "ops/grouping.h"

#include "base/check.h"
#include "exec/pipeline.h"
#include "runtime/pages.h"
#include "runtime/pinned.h"

#include <stdlib.h>

enum {
    RESIDENT_ROWS = 1 << 25,      /* in a chunk, which bounds the memory for their codes */
    MOST_PRIVATE_WORDS = 1 << 27, /* of all the workers' tables, if they are not hashed */
    ROWS_PER_GROUP = 32,
    MOST_TALL_ROWS = 1024,
};

_Static_assert(sizeof(gp_group_progress) <= GP_RESULT_BUFFER_BYTES, "it lies in a result buffer");

typedef struct {
    gp_grouping *grouping;
    const gp_group_batch *batch;
    bool is_wide, spills;
    atomic_bool is_open; /* a GPU's table, for any stream */
    bool is_spoiled;     /* under its lock: a step on it failed, so the pass is ending, and none
                            launches */
    atomic_bool skips_shortcuts;
    const int64_t *ranks;
    gp_view columns;
    const void **items; /* room for those of each column, for each worker */
} pass;

static bool makes_codes(const pass *p) {
    return p->grouping->recipe.groups == GP_HASHED || p->batch->bins;
}

static int64_t scratch_bytes(const gp_job *job, const gp_chunk *largest) {
    const pass *p = job->state;
    int64_t rows = p->is_wide ? largest->shape[0] : largest->items;
    return makes_codes(p) ? rows * (int64_t)sizeof(int32_t) : 0;
}

static gp_group_rows rows_of(const gp_job *job, const gp_chunk *chunk) {
    const pass *p = job->state;
    const gp_group_batch *batch = p->batch;
    const gp_view *whole = gp_job_shape(job);
    const void **items = p->items + chunk->worker * batch->count;
    for (int column = 0, operand = 0; column < batch->count; column++)
        items[column] = batch->columns[column] ? chunk->operands[operand++].data : NULL;
    int64_t columns = p->is_wide ? gp_view_items(whole) / whole->shape[0] : 1;
    return (gp_group_rows){batch,
                           chunk->context,
                           items,
                           .rows = p->is_wide ? chunk->shape[0] : chunk->items,
                           .first_row = batch->first_row + chunk->first / columns,
                           .width = p->is_wide ? chunk->items / chunk->shape[0] : 0,
                           .first_column = chunk->first % columns,
                           .codes = makes_codes(p) ? chunk->scratch : NULL,
                           .most_groups = p->grouping->rows,
                           .skips_shortcuts = p->skips_shortcuts};
}

static gp_status add_on_cpu(const gp_job *job, const gp_chunk *chunk) {
    const pass *p = job->state;
    gp_group_rows rows = rows_of(job, chunk);
    return gp_group_workers_add(p->grouping->workers, chunk->worker, &rows, p->spills);
}

/* Only once a chunk has its memory, since the table can begin smaller if little is left. */
static gp_status open_on_gpu(pass *p, const gp_chunk *chunk) {
    gp_grouping *grouping = p->grouping;
    void *stream = grouping->whole.stream->context.stream;
    gp_status status = GP_OK;
    pthread_rwlock_wrlock(&grouping->lock);
    if (!grouping->whole.block && !p->is_spoiled)
        status = gp_group_table_open(&grouping->whole, grouping->rows);
    if (status == GP_OK && !p->is_open && stream != chunk->context->stream)
        status = gp_driver.stream_synchronize(stream);
    p->is_spoiled |= status != GP_OK;
    p->is_open = true;
    pthread_rwlock_unlock(&grouping->lock);
    return status;
}

static void swap_in_flight(gp_grouping *grouping, const gp_context *old, const gp_context *new) {
    for (int i = 0; i < GP_MOST_IN_FLIGHT; i++) {
        const gp_context *expected = old;
        if (atomic_compare_exchange_strong(&grouping->in_flight[i], &expected, new))
            return;
    }
    GP_ASSERT(!"there is a place for each staging buffer");
}

static gp_status add_on_gpu(const gp_job *job, const gp_chunk *chunk) {
    pass *p = job->state;
    gp_grouping *grouping = p->grouping;
    gp_group_rows rows = rows_of(job, chunk);
    gp_group_progress *own = chunk->result_buffer;
    *own = (gp_group_progress){.added = NULL};
    if (!p->is_open)
        GP_TRY(open_on_gpu(p, chunk));
    pthread_rwlock_rdlock(&grouping->lock);
    swap_in_flight(grouping, NULL, chunk->context);
    gp_status status = p->is_spoiled ? GP_OK : gp_group_rows_launch(&rows, &grouping->whole, own);
    pthread_rwlock_unlock(&grouping->lock);
    return status;
}

static gp_status commit_on_gpu(const gp_job *job, const gp_chunk *chunk, bool *stop) {
    (void)stop;
    pass *p = job->state;
    gp_grouping *grouping = p->grouping;
    swap_in_flight(grouping, chunk->context, NULL);
    const gp_group_progress *progress = chunk->result_buffer;
    if (progress->report.shortcuts_failed)
        p->skips_shortcuts = true;
    if (!gp_has_trouble(progress))
        return GP_OK;
    gp_group_rows rows = rows_of(job, chunk);
    gp_status status = GP_OK;
    pthread_rwlock_wrlock(&grouping->lock);
    for (int i = 0; i < GP_MOST_IN_FLIGHT && status == GP_OK; i++) {
        const gp_context *other = grouping->in_flight[i];
        status = other ? gp_driver.stream_synchronize(other->stream) : GP_OK;
    }
    if (status == GP_OK)
        status = gp_group_rows_settle(&rows, &grouping->whole, chunk->result_buffer);
    p->is_spoiled |= status != GP_OK;
    pthread_rwlock_unlock(&grouping->lock);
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

/* The CPU adds up a group's rows before it touches their cells, so a chunk should have several. */
static void make_chunks_tall(gp_job *job, gp_view *columns, int64_t groups) {
    gp_view_assign(columns, gp_job_shape(job));
    for (int64_t axis = columns->ndim - 1, step = 1; axis > 0; step *= columns->shape[axis--])
        columns->strides[axis] = step;
    columns->strides[0] = 0;
    job->tiling.lines = columns;
    job->tiling.min_rows = groups == GP_HASHED || groups > MOST_TALL_ROWS / 3
                               ? ROWS_PER_GROUP
                               : gp_min(gp_max(groups, 1) * ROWS_PER_GROUP, MOST_TALL_ROWS);
    if (groups != GP_HASHED)
        job->tiling.cpu_chunk_bytes = 0;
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
    p->spills = recipe->groups == GP_HASHED && gp_call_threads(call) > 1 &&
                grouping->rows > 4L * GP_GROUPS_BEFORE_SPILL;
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
    if (p->is_wide && !call->gpu)
        make_chunks_tall(job, &p->columns, recipe->groups);
    if (!call->gpu && !grouping->workers)
        GP_TRY(gp_group_workers_new(&grouping->whole, &grouping->workers));
    return gp_run_job(call, job);
}

static gp_status locate_chunk(const gp_job *job, const gp_chunk *chunk) {
    const pass *p = job->state;
    gp_group_locate_args args = {GP_FINDS_KEYS, .codes = chunk->operands[job->inputs].data,
                                 .ranks = p->ranks};
    gp_group_rows rows = rows_of(job, chunk);
    gp_group_rows_keys(&rows, &p->grouping->whole, &args);
    return chunk->kernels->group_locate(chunk->context, &args);
}

static const gp_job_type LOCATING = {.run_chunk = locate_chunk};

static void add_inputs(pass *p, gp_job *job, const gp_view *fullest) {
    for (int column = 0; column < p->batch->count; column++) {
        const gp_view *view = p->batch->columns[column];
        if (!view)
            continue;
        gp_operand *operand = &job->operands[job->inputs++];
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
    job.tiling.max_cpu_workers = GP_MOST_GROUP_WORKERS;
    p->items = calloc((size_t)batch->count * GP_MOST_GROUP_WORKERS, sizeof *p->items);
    gp_status status = GP_NO_MEMORY;
    if (!job.operands || !p->items) {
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
    free((void *)p->items);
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
