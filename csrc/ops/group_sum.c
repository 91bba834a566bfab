#include "ops/ops.h"

#include "exec/pipeline.h"
#include "ops/table.h"

enum { VALUES, KEYS, MASK };

typedef struct {
    gp_table_job table_job;
    const gp_group_table *table;
} group_job;

static gp_status run_chunk(const gp_job *job, const gp_chunk *chunk) {
    const group_job *own = (const group_job *)job;
    const gp_selection *selection = own->table_job.selection;
    const gp_view *values = &chunk->inputs[VALUES], *keys = &chunk->inputs[KEYS];
    gp_group_sum_args args = {.dtype = values->dtype,
                              .key_dtype = keys->dtype,
                              .values = values->data,
                              .keys = keys->data,
                              .rows = values->shape[0],
                              .width = values->shape[1],
                              .first_column = chunk->first % own->table->columns,
                              .key_step = keys->shape[0] > 1,
                              .table = *own->table,
                              .has_predicate = selection->predicate != NULL};
    if (selection->predicate)
        args.predicate = *selection->predicate;
    if (selection->mask) {
        const gp_view *mask = &chunk->inputs[MASK];
        args.mask = (const uint8_t *)mask->data;
        args.mask_row = mask->shape[0] > 1 ? mask->shape[1] : 0;
        args.mask_column = mask->shape[1] > 1;
    }
    GP_TRY(gp_table_of_chunk(job, chunk, &args.table.words));
    return chunk->kernels->group_sum(chunk->context, &args);
}

void gp_group_sum_merge(const gp_group_table *table, const gp_group_table *other) {
    int64_t outputs = table->groups * table->columns;
    for (int which = 0; which < GP_GROUP_STATUS_WORDS; which++)
        gp_raise_status_word((uint64_t *)table->words, which, (uint64_t)other->words[which]);
    for (int64_t i = 0; i < outputs; i++) {
        gp_group_row(table, GP_COUNTS_ROW)[i] += gp_group_row(other, GP_COUNTS_ROW)[i];
        gp_group_row(table, GP_SPECIALS_ROW)[i] |= gp_group_row(other, GP_SPECIALS_ROW)[i];
    }
    for (int limb = 0; limb < other->limbs; limb++) {
        const int64_t *row = gp_group_row(other, GP_LIMB_ROWS + limb);
        for (int64_t i = 0; i < outputs; i++)
            if (row[i])
                gp_group_add(table, i, other->first_limb + limb, row[i]);
    }
}

static void merge(const gp_table_job *table_job, int64_t *words) {
    const gp_group_table *table = ((const group_job *)table_job)->table;
    gp_group_table other = *table;
    other.words = words;
    gp_group_sum_merge(table, &other);
}

gp_status gp_group_sum_update(gp_call *call, const gp_view *keys, const gp_selection *values,
                              const gp_group_table *table) {
    group_job own = {
        {{.input_count = 2, .in_c_order = true, .keeps_axes = true, .run_chunk = run_chunk},
         values,
         gp_group_words(table),
         merge,
         {0}},
        table};
    gp_job *job = &own.table_job.job;
    gp_view_assign(&job->inputs[VALUES].view, values->x);
    gp_view *repeated = &job->inputs[KEYS].view;
    gp_view_assign(repeated, keys);
    repeated->ndim = 2;
    repeated->shape[1] = table->columns;
    repeated->strides[1] = 0;
    if (values->mask)
        gp_view_assign(&job->inputs[job->input_count++].view, values->mask);
    job->inputs[KEYS].collapse_broadcast = job->inputs[MASK].collapse_broadcast = true;
    call->bytes_out += table->groups * table->columns * 2 * (int64_t)sizeof(int64_t);
    return gp_run_table_job(call, &own.table_job, table->words);
}

typedef struct {
    gp_job job;
    const gp_group_table *table;
} finish_job;

static gp_status finish(const gp_job *job, const gp_chunk *chunk) {
    gp_group_sum_finish_args args = {*((const finish_job *)job)->table, chunk->output.dtype,
                                     chunk->first, chunk->items, chunk->output.data};
    return chunk->kernels->group_sum_finish(chunk->context, &args);
}

gp_status gp_group_sum_finish(gp_call *call, const gp_group_table *table, const gp_view *sums) {
    finish_job own = {{.output_kind = GP_TILED_OUTPUT, .in_c_order = true, .run_chunk = finish},
                      table};
    gp_view_assign(&own.job.output.view, sums);
    return gp_run_job(call, &own.job);
}
