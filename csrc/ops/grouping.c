/* What is done with a grouping apart from its passes, which are in grouping_pass.c. */
#include "ops/grouping.h"

#include "exec/pipeline.h"
#include "ops/ops.h"

#include <stdlib.h>

void gp_grouping_init(gp_grouping *grouping) {
    *grouping = (gp_grouping){.lock = PTHREAD_RWLOCK_INITIALIZER};
    grouping->whole.recipe = &grouping->recipe;
}

void gp_grouping_destroy(gp_grouping *grouping) {
    gp_group_workers_free(grouping->workers);
    gp_group_table_free(&grouping->whole);
    if (grouping->whole.stream)
        gp_stream_release(grouping->whole.stream);
    free(grouping->recipe.fields);
}

gp_status gp_grouping_check(const gp_call *call, const gp_grouping *grouping) {
    const gp_group_table *whole = &grouping->whole;
    if (!whole->kernels || whole->stream != call->stream || !call->gpu != !call->stream)
        return gp_fail(GP_BAD_VALUE, "a table of groups is used only where it began, and on a GPU "
                                     "with the same stream");
    return GP_OK;
}

gp_status gp_grouping_place(gp_call *call, gp_grouping *grouping) {
    gp_group_table *whole = &grouping->whole;
    if (!whole->kernels) {
        whole->kernels = call->stream ? gp_driver.kernels : call->host_kernels;
        whole->stream = call->stream ? gp_stream_retain(call->stream) : NULL;
    }
    return gp_grouping_check(call, grouping);
}

static bool could_have_been_saved(const gp_field *field, gp_window window) {
    gp_window usual = field->window;
    if (!gp_is_sum(field->kind) || !gp_is_float(field->dtype))
        return window.first == usual.first && window.words == usual.words;
    int64_t end = (int64_t)window.first + window.words;
    return window.first >= 0 && window.first <= usual.first && end >= usual.first + usual.words &&
           end <= GP_MOST_SUM_WORDS << (field->kind == GP_SQUARES);
}

static gp_status damaged(void) {
    return gp_fail(GP_BAD_VALUE, "a saved table of groups is damaged");
}

static gp_status absorb(gp_group_table *whole, const gp_saved_groups *saved,
                        const gp_record_layout *layout) {
    const gp_group_recipe *recipe = whole->recipe;
    int64_t count = saved->records->shape[0];
    gp_group_merge_args records = {.from = {(int64_t *)saved->records->data, layout->words},
                                   .count = count,
                                   .row_shift = saved->first_row};
    if (saved->records->shape[1] != layout->words ||
        (recipe->groups != GP_HASHED && count != recipe->groups))
        return damaged();
    if (recipe->groups != GP_HASHED) {
        GP_TRY(gp_group_table_reserve(whole, count, layout));
        whole->count = count;
        records.to = whole->records;
        return gp_group_table_add_records(whole, layout, records);
    }
    gp_group_locate_args keys = {GP_ADDS_KEYS, .key_count = recipe->key_count, .rows = count};
    for (int i = 0; i < recipe->key_count; i++) {
        keys.keys[i] = recipe->keys[i];
        keys.keys[i].items = saved->keys[i];
    }
    keys.codes = malloc((size_t)(count + 1) * sizeof(int32_t));
    gp_status status =
        keys.codes ? gp_group_table_absorb(whole, &keys, layout, records)
                   : gp_fail(GP_NO_MEMORY, "no host memory to merge %lld groups", (long long)count);
    free(keys.codes);
    return status;
}

gp_status gp_grouping_absorb(gp_call *call, gp_grouping *grouping, const gp_saved_groups *saved) {
    GP_TRY(gp_grouping_place(call, grouping));
    for (int i = 0; i < grouping->recipe.field_count; i++)
        if (!could_have_been_saved(&grouping->recipe.fields[i].field, saved->windows[i]))
            return damaged();
    gp_record_layout *layout;
    GP_TRY(gp_record_layout_new(&grouping->recipe, saved->windows, &layout));
    gp_status status = absorb(&grouping->whole, saved, layout);
    free(layout);
    return status;
}

gp_status gp_grouping_seal(gp_call *call, gp_grouping *grouping) {
    GP_TRY(gp_grouping_place(call, grouping));
    gp_group_table *whole = &grouping->whole;
    if (!grouping->workers)
        return whole->block ? gp_group_table_inspect(whole) : gp_group_table_open(whole, 0);
    GP_TRY(gp_group_workers_gather(call, grouping->workers, whole));
    gp_group_workers_free(grouping->workers);
    grouping->workers = NULL;
    return GP_OK;
}

static gp_status finish_chunk(const gp_job *job, const gp_chunk *chunk) {
    gp_group_finish_args args = *(const gp_group_finish_args *)job->state;
    args.first = chunk->first;
    args.count = chunk->items;
    args.out = chunk->operands[0].data;
    return chunk->kernels->group_finish(chunk->context, &args);
}

static const gp_job_type FINISHING = {.run_chunk = finish_chunk};

static gp_field field_of(const gp_group_table *table, int number) {
    return number == GP_ABSENT ? (gp_field){.columns = 0} : table->layout->fields[number];
}

gp_status gp_grouping_finish(gp_call *call, const gp_grouping *grouping,
                             const gp_group_request *request, const gp_view *out) {
    enum { CPU_CHUNK_BYTES = 128 << 10 }; /* a result takes much longer than a copy */
    GP_TRY(gp_grouping_check(call, grouping));
    const gp_group_table *whole = &grouping->whole;
    gp_group_finish_args args = {
        request->result,       whole->records,
        .ddof = request->ddof, .order = request->order,
        .dtype = out->dtype,   .columns = gp_view_items(out) / gp_max(whole->count, 1)};
    if (request->result == GP_GROUP_KEY) {
        int word = request->field - grouping->recipe.key_count;
        args.records = (gp_records){(int64_t *)whole->index.keys, whole->index.key_words};
        args.key = word < 0
                       ? grouping->recipe.keys[request->field]
                       : (gp_key_column){gp_order_of(GP_U64, false, false), GP_U64, .word = word};
    } else {
        args.field = field_of(whole, request->field);
        args.squares = field_of(whole, request->squares);
        args.tally = field_of(whole, request->tally);
    }
    gp_operand operand;
    gp_operand_init(&operand, out);
    gp_job job = {&FINISHING, &args, &operand, .outputs = 1,
                  .tiling = {.c_order = true, .cpu_chunk_bytes = CPU_CHUNK_BYTES}};
    gp_job_simplify(&job);
    return gp_run_uncounted(call, &job);
}

gp_status gp_grouping_save(gp_call *call, const gp_grouping *grouping, const gp_view *out) {
    GP_TRY(gp_grouping_check(call, grouping));
    gp_view records;
    gp_view_of_array_like(&records, grouping->whole.records.words, out);
    records.strides[0] = grouping->whole.records.pitch * records.itemsize;
    records.space = grouping->whole.stream ? GP_DEVICE : GP_PAGEABLE;
    return gp_deliver(call, &records, out);
}
