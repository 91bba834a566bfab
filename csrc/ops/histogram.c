#include "ops/ops.h"

#include "ops/table.h"

typedef struct {
    gp_table_job table_job;
    const gp_bins *bins;
} histogram_job;

static gp_status run_chunk(const gp_job *job, const gp_chunk *chunk) {
    const histogram_job *own = (const histogram_job *)job;
    const gp_selection *selection = own->table_job.selection;
    gp_histogram_args args = {.dtype = chunk->inputs[0].dtype,
                              .x = chunk->inputs[0].data,
                              .mask = selection->mask ? (uint8_t *)chunk->inputs[1].data : NULL,
                              .count = chunk->items,
                              .bins = *own->bins,
                              .has_predicate = selection->predicate != NULL};
    if (selection->predicate)
        args.predicate = *selection->predicate;
    GP_TRY(gp_table_of_chunk(job, chunk, &args.counts));
    return chunk->kernels->histogram(chunk->context, &args);
}

static void merge(const gp_table_job *table_job, int64_t *counts) {
    for (int64_t bin = 0; bin < table_job->words; bin++)
        table_job->tables[0][bin] += counts[bin];
}

gp_status gp_histogram(gp_call *call, const gp_selection *selection, const gp_bins *bins,
                       int64_t *counts) {
    histogram_job own = {
        {{.input_count = 1, .run_chunk = run_chunk}, selection, bins->count, merge, {0}}, bins};
    gp_job *job = &own.table_job.job;
    gp_view_assign(&job->inputs[0].view, selection->x);
    if (selection->mask)
        gp_view_assign(&job->inputs[job->input_count++].view, selection->mask);
    call->bytes_out += bins->count * (int64_t)sizeof *counts;
    return gp_run_table_job(call, &own.table_job, counts);
}
