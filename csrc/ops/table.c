#include "ops/table.h"

#include "exec/pipeline.h"

#include <stdlib.h>

enum { MOST_EXTRA_WORDS = 1 << 27 };

gp_status gp_tally_table(const gp_job *job, const gp_chunk *chunk, int64_t **table) {
    gp_tally *tally = (gp_tally *)job; /* a worker touches only its own entry */
    int64_t **own = &tally->tables[chunk->launch ? 0 : chunk->seat];
    if (!*own)
        *own = calloc((size_t)tally->words, sizeof **own);
    *table = *own;
    return *own ? GP_OK
                : gp_fail(GP_NO_MEMORY, "no host memory for a thread's table of %lld bytes",
                          8 * (long long)tally->words);
}

gp_status gp_run_tally(gp_call *call, gp_tally *tally, int64_t *table) {
    int64_t bytes = tally->words * (int64_t)sizeof *table;
    call->left_queued = call->card != NULL;
    if (call->card)
        GP_TRY(gp_gpu.zero(call->stream->launch.stream, table, bytes));
    /* Another table must save more than it costs to merge. */
    int64_t extra = gp_min(gp_view_items(tally->selection->x), MOST_EXTRA_WORDS) / tally->words;
    tally->job.most_cpu_workers = (int)gp_min(1 + extra, GP_MOST_TALLIES);
    tally->job.output_kind = GP_NO_OUTPUT;
    tally->tables[0] = table;
    gp_status status = gp_run_job(call, &tally->job);
    for (int seat = 1; seat < GP_MOST_TALLIES; seat++) {
        if (tally->tables[seat] && status == GP_OK)
            tally->merge(tally, tally->tables[seat]);
        free(tally->tables[seat]);
    }
    return status;
}
