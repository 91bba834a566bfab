#include "ops/table.h"

#include "exec/pipeline.h"

#include <stdlib.h>

enum { MOST_EXTRA_WORDS = 1 << 27 };

gp_status gp_table_of_chunk(const gp_job *job, const gp_chunk *chunk, int64_t **table) {
    gp_table_job *table_job = (gp_table_job *)job; /* a worker touches only its own entry */
    int64_t **own = &table_job->tables[chunk->context ? 0 : chunk->worker];
    if (!*own)
        *own = calloc((size_t)table_job->words, sizeof **own);
    *table = *own;
    return *own ? GP_OK
                : gp_fail(GP_NO_MEMORY, "no host memory for a thread's table of %lld bytes",
                          8 * (long long)table_job->words);
}

gp_status gp_run_table_job(gp_call *call, gp_table_job *table_job, int64_t *table) {
    int64_t bytes = table_job->words * (int64_t)sizeof *table;
    call->left_queued = call->gpu != NULL;
    if (call->gpu)
        GP_TRY(gp_driver.zero(call->stream->context.stream, table, bytes));
    /* Another table must save more than it costs to merge. */
    int64_t extra =
        gp_min(gp_view_items(table_job->selection->x), MOST_EXTRA_WORDS) / table_job->words;
    table_job->job.most_cpu_workers = (int)gp_min(1 + extra, GP_MOST_PRIVATE_TABLES);
    table_job->job.output_kind = GP_NO_OUTPUT;
    table_job->tables[0] = table;
    gp_status status = gp_run_job(call, &table_job->job);
    for (int worker = 1; worker < GP_MOST_PRIVATE_TABLES; worker++) {
        if (table_job->tables[worker] && status == GP_OK)
            table_job->merge(table_job, table_job->tables[worker]);
        free(table_job->tables[worker]);
    }
    return status;
}
