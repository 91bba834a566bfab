#include "ops/group_sum.h"

#include "exec/pipeline.h"
#include "ops/ops.h"

/* A table has every limb if it is no larger than the data, held to these bounds. */
enum { ALWAYS_WHOLE_BYTES = 128 << 10, NEVER_WHOLE_BYTES = 8 << 20 };
enum { SAMPLE_ITEMS = 1 << 16 };
enum { LIMB_OF_ONE = 32 }; /* where a term near 1 begins */
enum { SAVED_FIRST, SAVED_END, SAVED_HEADER };

#define OWN(aggregate) ((gp_group_sum *)(aggregate))

static gp_limb_range every_term(gp_dtype dtype) {
    return dtype == GP_F64   ? (gp_limb_range){0, 64}
           : dtype == GP_F32 ? (gp_limb_range){28, 37}
           : dtype == GP_F16 ? (gp_limb_range){32, 34}
                             : (gp_limb_range){0, 1};
}

static bool is_empty(gp_limb_range range) {
    return range.end <= range.first;
}

static bool covers(gp_limb_range range, gp_limb_range other) {
    return is_empty(other) || (range.first <= other.first && other.end <= range.end);
}

static gp_limb_range spanning(gp_limb_range a, gp_limb_range b) {
    if (is_empty(a) || is_empty(b))
        return is_empty(a) ? b : a;
    return (gp_limb_range){(int)gp_min(a.first, b.first), (int)gp_max(a.end, b.end)};
}

static gp_group_table layout(const gp_group_sum *own, gp_limb_range terms, const int64_t *words) {
    return (gp_group_table){(int64_t *)words, own->groups, own->columns, terms.first,
                            is_empty(terms) ? 0 : terms.end - terms.first + GP_SPARE_LIMBS};
}

static gp_group_table table_of(const gp_group_sum *own) {
    return layout(own, own->sums.terms, own->sums.table.words);
}

/* The word at which a row begins. */
static int64_t start_of_row(const gp_group_sum *own, int row) {
    return GP_GROUP_STATUS_WORDS + row * own->groups * own->columns;
}

static int64_t length_for(const gp_group_sum *own, gp_limb_range terms) {
    return start_of_row(own, GP_LIMB_ROWS + layout(own, terms, NULL).limbs);
}

static gp_status copy_rows(gp_call *call, const gp_group_sum *own, const gp_table *from,
                           int from_row, const gp_table *to, int to_row, int rows) {
    gp_view target;
    gp_table_view(to, &own->base, start_of_row(own, to_row), rows * own->groups * own->columns,
                  &target);
    return gp_table_read(from, call, &own->base, start_of_row(own, from_row), &target);
}

/* Makes `made` with limbs for `terms`, and with the contents of `from`, if that has a table. */
static gp_status make_sums(gp_call *call, const gp_group_sum *own, gp_group_sums *made,
                           gp_limb_range terms, const gp_group_sums *from) {
    made->terms = terms;
    GP_TRY(gp_table_allocate(&made->table, call, &own->base, length_for(own, terms)));
    if (!from->table.words)
        return GP_OK;
    GP_TRY(copy_rows(call, own, &from->table, 0, &made->table, 0, GP_LIMB_ROWS));
    return copy_rows(call, own, &from->table, GP_LIMB_ROWS, &made->table,
                     GP_LIMB_ROWS + from->terms.first - terms.first,
                     layout(own, from->terms, NULL).limbs);
}

/* The terms in some evenly spaced rows of the batch. */
static gp_status sample(gp_call *call, const gp_batch *batch, const gp_feed *feed,
                        gp_limb_range *seen) {
    const gp_view *whole = batch->columns[0];
    int64_t step = gp_min(whole->shape[0], gp_view_items(whole) / SAMPLE_ITEMS) + 1;
    int used[] = {feed->values, feed->keys, feed->mask}, count = feed->mask == GP_NO_COLUMN ? 2 : 3;
    gp_view some[3];
    const gp_view *columns[] = {&some[0], &some[1], &some[2]};
    for (int i = 0; i < count; i++) {
        gp_view_assign(&some[i], batch->columns[used[i]]);
        gp_view_repeat_rows(&some[i], whole);
        some[i].shape[0] = gp_ceil_div(whole->shape[0], step);
        some[i].strides[0] *= step;
    }
    const gp_group_sum *own = OWN(feed->aggregate);
    gp_group_sum sampler;
    gp_group_sum_init(&sampler, own->base.dtype, own->groups, own->columns);
    sampler.samples = true;
    gp_feed own_feed = {&sampler.base, 0, 1, count == 3 ? 2 : GP_NO_COLUMN, feed->predicate};
    bool was_aside = call->aside;
    call->aside = true;
    gp_status status = gp_accumulate(call, &(gp_batch){columns, count, batch->axes}, &own_feed, 1);
    call->aside = was_aside;
    *seen = sampler.sums.terms;
    gp_aggregate_destroy(&sampler.base);
    return status;
}

static gp_status likely_terms(gp_call *call, const gp_batch *batch, const gp_feed *feed,
                              gp_limb_range *terms) {
    const gp_group_sum *own = OWN(feed->aggregate);
    gp_limb_range every = *terms = every_term(own->base.dtype), seen;
    int64_t whole_bytes =
        (length_for(own, every) - start_of_row(own, 0)) * (int64_t)sizeof(int64_t);
    int64_t data_bytes = own->batch_items * gp_dtype_size(own->base.dtype);
    if (!gp_is_float(own->base.dtype) ||
        whole_bytes <= gp_max(ALWAYS_WHOLE_BYTES, gp_min(data_bytes, NEVER_WHOLE_BYTES)))
        return GP_OK;
    GP_TRY(sample(call, batch, feed, &seen));
    if (is_empty(seen))
        seen = (gp_limb_range){LIMB_OF_ONE, LIMB_OF_ONE + 1};
    *terms = (gp_limb_range){(int)gp_max(seen.first - 1, every.first),
                             (int)gp_min(seen.end + 1, every.end)};
    return GP_OK;
}

static gp_status begin(gp_call *call, const gp_batch *batch, const gp_feed *feed) {
    gp_group_sum *own = OWN(feed->aggregate);
    const gp_view *whole = batch->columns[0], *keys = batch->columns[feed->keys];
    own->key_dtype = keys->dtype;
    own->batch_items = gp_view_items(whole);
    bool are_keys = !gp_is_float(keys->dtype) && keys->dtype != GP_OPAQUE;
    if (whole->ndim != 2 || whole->shape[1] != own->columns ||
        (!are_keys && own->batch_items > 0) ||
        (keys->ndim == 2 && keys->shape[1] > 1 && keys->strides[1] != 0))
        return gp_aggregate_mismatch();
    GP_TRY(gp_table_place(call, &own->base));
    if (!own->sums.table.words) {
        gp_limb_range terms = {0, 0};
        if (!own->samples)
            GP_TRY(likely_terms(call, batch, feed, &terms));
        GP_TRY(make_sums(call, own, &own->sums, terms, &own->earlier));
    } else if (!covers(own->sums.terms, every_term(own->base.dtype))) {
        GP_TRY(make_sums(call, own, &own->earlier, own->sums.terms, &own->sums));
    }
    gp_table_limit_workers(&own->sums.table, &own->base, own->batch_items);
    return GP_OK;
}

static gp_status update(gp_aggregate *aggregate, const gp_portion *portion) {
    const gp_chunk *chunk = portion->chunk;
    const gp_view *keys = portion->keys, *mask = portion->mask;
    gp_group_sum_args args = {.dtype = aggregate->dtype,
                              .key_dtype = keys->dtype,
                              .values = portion->values->data,
                              .keys = keys->data,
                              .rows = chunk->shape[0],
                              .width = chunk->shape[1],
                              .first_column = chunk->start[1],
                              .key_step = gp_view_step(keys, 0, 1),
                              .table = table_of(OWN(aggregate))};
    gp_strided flags = {0};
    if (mask)
        flags = (gp_strided){mask->data, 0, gp_view_step(mask, 0, 1), gp_view_step(mask, 1, 2)};
    gp_filter_init(&args.filter, flags, portion->predicate);
    GP_TRY(gp_table_of_chunk(&OWN(aggregate)->sums.table, chunk, &args.table.words));
    return chunk->kernels->group_sum(chunk->context, &args);
}

/* On the host. `table` must have all the limbs that `other` has. */
static void add_table(const gp_group_table *table, const gp_group_table *other) {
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

static void add_private_table(gp_aggregate *aggregate, const int64_t *words) {
    const gp_group_sum *own = OWN(aggregate);
    gp_group_table table = table_of(own), other = layout(own, own->sums.terms, words);
    add_table(&table, &other);
}

static gp_status refuse_key(const gp_group_sum *own, int64_t key) {
    bool negative = key < 0 && gp_is_signed(own->key_dtype);
    return gp_fail(
        GP_BAD_VALUE, "key %s%llu is out of range for num_groups=%lld; only -1 is skipped",
        negative ? "-" : "", negative ? -(unsigned long long)key : (unsigned long long)key,
        (long long)own->groups);
}

static gp_status next_pass(gp_call *call, gp_aggregate *aggregate, bool *again) {
    gp_group_sum *own = OWN(aggregate);
    gp_table_collect(&own->sums.table, aggregate, add_private_table);
    int64_t found[GP_GROUP_STATUS_WORDS];
    gp_view on_host;
    gp_view_of_array(&on_host, found, GP_I64, GP_GROUP_STATUS_WORDS);
    GP_TRY(gp_table_read(&own->sums.table, call, aggregate, 0, &on_host));
    if (found[GP_BAD_KEYS])
        return refuse_key(own, found[GP_BAD_KEY]);
    gp_limb_range missed = {GP_LIMBS - (int)found[GP_DEPTH_NEEDED], (int)found[GP_HEIGHT_NEEDED]};
    own->sums.terms = spanning(own->sums.terms, missed);
    *again = !is_empty(missed) && !own->samples;
    gp_table_free(*again ? &own->sums.table : &own->earlier.table, aggregate);
    if (!*again)
        return GP_OK;
    GP_TRY(make_sums(call, own, &own->sums, own->sums.terms, &own->earlier));
    gp_table_limit_workers(&own->sums.table, aggregate, own->batch_items);
    return GP_OK;
}

static gp_status merge(gp_call *call, gp_aggregate *aggregate, const gp_aggregate *other) {
    gp_group_sum *own = OWN(aggregate), *theirs = OWN(other);
    if (own->groups != theirs->groups || own->columns != theirs->columns)
        return gp_aggregate_mismatch();
    if (!own->sums.table.words || !covers(own->sums.terms, theirs->sums.terms)) {
        own->earlier = own->sums;
        own->sums.table.words = NULL;
        GP_TRY(make_sums(call, own, &own->sums, spanning(own->earlier.terms, theirs->sums.terms),
                         &own->earlier));
        gp_table_free(&own->earlier.table, aggregate);
    }
    gp_group_table table = table_of(own), added = table_of(theirs);
    add_table(&table, &added);
    return GP_OK;
}

static gp_status round_sums(const gp_job *job, const gp_chunk *chunk) {
    gp_group_sum_finish_args args = *(const gp_group_sum_finish_args *)job->state;
    args.first += chunk->first;
    args.count = chunk->items;
    args.out = chunk->operands[0].data;
    return chunk->kernels->group_sum_finish(chunk->context, &args);
}

static const gp_job_type ROUNDING = {.run_chunk = round_sums};

static gp_status finish(gp_call *call, const gp_aggregate *aggregate, const gp_result *result) {
    const gp_group_sum *own = OWN(aggregate);
    const gp_view *out = result->out;
    gp_reduce_op op = result->reduction->op;
    bool fits =
        result->first >= 0 && result->first <= own->groups * own->columns - gp_view_items(out);
    if (fits && op == GP_COUNT && out->dtype == GP_I64)
        return gp_table_read(&own->sums.table, call, aggregate,
                             start_of_row(own, GP_COUNTS_ROW) + result->first, out);
    if (!fits || op != GP_SUM || gp_is_float(out->dtype) != gp_is_float(aggregate->dtype) ||
        (call->gpu && !aggregate->stream))
        return gp_aggregate_lacks_result();
    gp_group_sum_finish_args args = {table_of(own), out->dtype, .first = result->first};
    gp_operand operand;
    gp_operand_init(&operand, out);
    gp_job job = {&ROUNDING, &args, &operand, .outputs = 1, .tiling = {.c_order = true}};
    gp_job_simplify(&job);
    return gp_run_uncounted(call, &job);
}

static int64_t saved_words(const gp_aggregate *aggregate) {
    return SAVED_HEADER + OWN(aggregate)->sums.table.length;
}

static gp_status save(gp_call *call, const gp_aggregate *aggregate, int64_t *words) {
    const gp_group_sums *sums = &OWN(aggregate)->sums;
    words[SAVED_FIRST] = sums->terms.first;
    words[SAVED_END] = sums->terms.end;
    gp_view out;
    gp_view_of_array(&out, words + SAVED_HEADER, GP_I64, sums->table.length);
    return gp_table_read(&sums->table, call, aggregate, 0, &out);
}

static gp_status load(gp_call *call, gp_aggregate *aggregate, const int64_t *words, int64_t count) {
    gp_group_sum *own = OWN(aggregate);
    if (count < SAVED_HEADER)
        return gp_aggregate_damaged();
    gp_limb_range terms = {(int)words[SAVED_FIRST], (int)words[SAVED_END]};
    if (is_empty(terms) || !covers(every_term(aggregate->dtype), terms) ||
        count != SAVED_HEADER + length_for(own, terms))
        return gp_aggregate_damaged();
    GP_TRY(make_sums(call, own, &own->sums, terms, &own->earlier));
    memcpy(own->sums.table.words, words + SAVED_HEADER,
           (size_t)own->sums.table.length * sizeof *words);
    return GP_OK;
}

static void destroy(gp_aggregate *aggregate) {
    gp_group_sum *own = OWN(aggregate);
    gp_table_collect(&own->sums.table, aggregate, NULL);
    gp_table_free(&own->sums.table, aggregate);
    gp_table_free(&own->earlier.table, aggregate);
}

static const gp_aggregate_type GROUP_SUM = {
    .has_keys = true,
    .begin = begin,
    .update = update,
    .next_pass = next_pass,
    .merge = merge,
    .finish = finish,
    .saved_words = saved_words,
    .save = save,
    .load = load,
    .destroy = destroy,
};

void gp_group_sum_init(gp_group_sum *group_sum, gp_dtype dtype, int64_t groups, int64_t columns) {
    *group_sum = (gp_group_sum){{.type = &GROUP_SUM, .dtype = dtype}, groups, .columns = columns};
}
