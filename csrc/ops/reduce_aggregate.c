#include "ops/reduce_aggregate.h"

#include "base/fp_env.h"
#include "exec/sources.h"
#include "exec/tasks.h"
#include "ops/reduce_lines.h"
#include "runtime/pages.h"

#include <stdlib.h>

_Static_assert(GP_PARTIAL_WORDS == 10 && GP_SPILL_WORDS == 68, "as in format 1 of a pickled Stats");

enum { OUTPUTS_PER_TASK = 1 << 14, MOST_EXPANDED_ROWS = 1024 };

#define OWN(aggregate) ((gp_reduce_aggregate *)(aggregate))

static gp_status no_memory(int64_t outputs) {
    return gp_fail(GP_NO_MEMORY, "no host memory for the partial results of %lld outputs",
                   (long long)outputs);
}

static gp_status allocate(gp_reduce_state *state) {
    size_t bytes;
    bool fits = !__builtin_mul_overflow(gp_max(state->outputs, 1), sizeof(gp_partial), &bytes);
    state->partials = fits ? gp_host_allocate(bytes, true) : NULL;
    return state->partials ? GP_OK : no_memory(state->outputs);
}

/* Work on the host for each of so many outputs. What `run` returns for any of them is `found`. */
typedef struct {
    bool (*run)(void *context, int64_t first, int64_t count);
    void *context;
    int64_t outputs;
    atomic_bool found;
} output_work;

static gp_status run_output_task(void *state, int64_t task, void *scratch) {
    (void)scratch;
    output_work *work = state;
    int64_t first = task * OUTPUTS_PER_TASK;
    if (work->run(work->context, first, gp_min(OUTPUTS_PER_TASK, work->outputs - first)))
        work->found = true;
    return GP_OK;
}

static gp_status for_outputs(const gp_call *call, output_work *work) {
    if (work->outputs <= OUTPUTS_PER_TASK) {
        GP_IN_DEFAULT_FP_ENV(run_output_task(work, 0, NULL));
        return GP_OK;
    }
    gp_call on_cpu = *call;
    on_cpu.gpu = NULL;
    return gp_run_tasks(&on_cpu, &(gp_tasks){run_output_task, work,
                                             gp_ceil_div(work->outputs, OUTPUTS_PER_TASK), 0});
}

static void release(gp_reduce_aggregate *own, gp_reduce_state *state) {
    gp_reduce_state_drop_spills(state);
    if (state->partials != &own->only)
        free(state->partials);
    state->partials = NULL;
}

/* The state that the batch under way goes into. */
static gp_reduce_state *current(const gp_aggregate *aggregate) {
    return OWN(aggregate)->later.partials ? &OWN(aggregate)->later : &OWN(aggregate)->total;
}

static gp_status check_can_add(const gp_reduce_state *state) {
    if (state->sums == GP_SUMS_ROUNDED && gp_has_enclosure(state->accumulator))
        return gp_fail(GP_BAD_VALUE, "a sum that is not kept exact takes one batch, and no merge");
    return GP_OK;
}

static void expect_partials(gp_reduce_aggregate *own) {
    own->in_exact_pass = own->has_expanded = false;
    own->base.record_bytes = sizeof(gp_partial);
    own->base.absorbs_in_order =
        gp_is_order_sensitive(own->reduction.accumulator) ||
        (own->reduction.dtype == GP_BOOL && gp_finds_index(&own->reduction));
}

static gp_status begin(gp_call *call, const gp_batch *batch, const gp_feed *feed) {
    (void)call;
    gp_reduce_aggregate *own = OWN(feed->aggregate);
    const gp_view *x = batch->columns[0];
    int64_t outputs = 1;
    own->batch_rows = 1;
    for (int axis = 0; axis < x->ndim; axis++)
        *(batch->axes >> axis & 1 ? &own->batch_rows : &outputs) *= x->shape[axis];
    if (own->batch_rows > 0 && outputs != own->total.outputs)
        return gp_aggregate_mismatch();
    expect_partials(own);
    if (!own->base.has_begun)
        return GP_OK;
    GP_TRY(check_can_add(&own->total));
    return allocate(&own->later);
}

/* Has the kernels fill an array of the state, with an item for each output. */
static gp_status fill_array(gp_call *call, const gp_batch *batch, const gp_feed *feed,
                            gp_output_form form, void *array, int64_t itemsize) {
    const gp_view *x = batch->columns[feed->values];
    gp_view out;
    gp_view_of_array(&out, array, GP_U8, 1);
    out.itemsize = itemsize;
    out.ndim = 0;
    for (int axis = 0; axis < x->ndim; axis++)
        if (!(batch->axes >> axis & 1))
            out.shape[out.ndim++] = x->shape[axis];
    gp_view_pack(&out, false);
    gp_where where = {feed->mask == GP_NO_COLUMN ? NULL : batch->columns[feed->mask],
                      feed->predicate};
    return gp_reduce_whole_lines(call, &OWN(feed->aggregate)->reduction, x, batch->axes, where,
                                 &out, form, NULL);
}

/* Taking in records one by one would be most of the work on many short lines. */
static gp_status pass_alone(gp_call *call, const gp_batch *batch, const gp_feed *feed) {
    gp_reduce_aggregate *own = OWN(feed->aggregate);
    gp_reduce_state *state = current(feed->aggregate);
    if (state->outputs <= GP_FEW_OUTPUTS)
        return GP_SPLITS_LINES;
    if (!own->in_exact_pass)
        return fill_array(call, batch, feed, GP_AS_PARTIALS, state->partials, sizeof(gp_partial));
    if (state->expansions || own->batch_rows > MOST_EXPANDED_ROWS)
        return GP_SPLITS_LINES;
    state->expansions = gp_host_allocate((size_t)state->outputs * sizeof(gp_expansion), true);
    if (!state->expansions)
        return no_memory(state->outputs);
    gp_status status =
        fill_array(call, batch, feed, GP_AS_EXPANSIONS, state->expansions, sizeof(gp_expansion));
    own->has_expanded = status == GP_OK;
    return status;
}

static void describe(const gp_aggregate *aggregate, const gp_portion *portion,
                     gp_reduce_args *args) {
    args->sink = (gp_sink){OWN(aggregate)->reduction, .partials = NULL};
    gp_reduce_shape_describe(portion->shape, portion->chunk, portion->values, portion->mask,
                             portion->predicate, args);
}

static bool fuses(const gp_aggregate *aggregate) {
    const gp_reduce_aggregate *own = OWN(aggregate);
    return own->total.outputs == 1 && !own->in_exact_pass && gp_adds_up(own->reduction.accumulator);
}

static void describe_fused(const gp_aggregate *aggregate, const gp_portion *portion,
                           gp_evaluate_sum_args *args) {
    const gp_chunk *chunk = portion->chunk;
    args->count = chunk->items;
    args->accumulator = OWN(aggregate)->reduction.accumulator;
    args->has_mask = portion->mask != NULL;
    gp_chunk_expression(portion->job, chunk, (int)(portion->values - chunk->operands), chunk->shape,
                        &args->x);
    if (args->has_mask)
        gp_chunk_expression(portion->job, chunk, (int)(portion->mask - chunk->operands),
                            chunk->shape, &args->mask);
}

/* These two are kept apart, since their arguments take much stack. */
__attribute__((noinline)) static int64_t fused_scratch_bytes(const gp_aggregate *aggregate,
                                                             const gp_portion *largest) {
    gp_evaluate_sum_args args;
    describe_fused(aggregate, largest, &args);
    return largest->chunk->kernels->evaluate_sum_scratch_bytes(&args);
}

__attribute__((noinline)) static gp_status update_fused(const gp_aggregate *aggregate,
                                                        const gp_portion *portion) {
    gp_evaluate_sum_args args;
    describe_fused(aggregate, portion, &args);
    args.partial = portion->records;
    args.scratch = portion->chunk->scratch;
    return portion->chunk->kernels->evaluate_sum(portion->chunk->context, &args);
}

static int64_t scratch_bytes(const gp_aggregate *aggregate, const gp_portion *largest) {
    if (largest->is_fused)
        return fused_scratch_bytes(aggregate, largest);
    if (OWN(aggregate)->in_exact_pass)
        return 0;
    gp_reduce_args args;
    describe(aggregate, largest, &args);
    return largest->chunk->kernels->reduce_scratch_bytes(&args);
}

/* In the exact pass, marks the sums that the kernel is to redo. */
static bool wants(const gp_aggregate *aggregate, const gp_portion *portion) {
    if (!OWN(aggregate)->in_exact_pass)
        return true;
    gp_exact_request *requests = portion->records;
    gp_chunk_lines lines;
    gp_lines_of_chunk(portion->job, portion->chunk, &lines);
    bool any = false;
    for (int64_t i = 0; i < lines.count; i++) {
        bool wanted = gp_reduce_state_is_in_doubt(current(aggregate), &OWN(aggregate)->reduction,
                                                  gp_line_number(&lines, i));
        requests[i].wanted = wanted;
        any |= wanted;
    }
    return any;
}

static gp_status update(gp_aggregate *aggregate, const gp_portion *portion) {
    if (portion->is_fused)
        return update_fused(aggregate, portion);
    const gp_chunk *chunk = portion->chunk;
    gp_reduce_args args;
    describe(aggregate, portion, &args);
    args.scratch = chunk->scratch;
    if (OWN(aggregate)->in_exact_pass) {
        args.requests = portion->records;
        return chunk->kernels->sum_exactly(chunk->context, &args);
    }
    args.sink.partials = portion->records;
    return chunk->kernels->reduce(chunk->context, &args);
}

/* Whether no later items could change the result. */
static bool settles(const gp_reduction *reduction, const gp_partial *partial) {
    if (reduction->op == GP_ANY || reduction->op == GP_ALL)
        return partial->total != (reduction->op == GP_ANY ? 0 : partial->count);
    return reduction->accumulator == GP_EXTREME && reduction->dtype == GP_BOOL &&
           partial->extreme.key == 1;
}

static gp_status absorb(gp_aggregate *aggregate, const gp_portion *portion) {
    gp_reduce_aggregate *own = OWN(aggregate);
    gp_reduce_state *state = current(aggregate);
    gp_chunk_lines lines;
    gp_lines_of_chunk(portion->job, portion->chunk, &lines);
    if (own->in_exact_pass) {
        const gp_exact_request *requests = portion->records;
        for (int64_t i = 0; i < lines.count; i++)
            if (requests[i].wanted)
                GP_TRY(gp_reduce_state_spill(state, gp_line_number(&lines, i), &requests[i].sum));
        return GP_OK;
    }
    const gp_partial *partials = portion->records;
    for (int64_t i = 0; i < lines.count; i++)
        GP_TRY(gp_reduce_state_add(state, gp_line_number(&lines, i), &partials[i]));
    aggregate->settled |= state->outputs == 1 && settles(&own->reduction, partials);
    return GP_OK;
}

static gp_status append(gp_reduce_aggregate *own, const gp_reduce_state *state, int64_t rows) {
    gp_status status;
    GP_IN_DEFAULT_FP_ENV(status = gp_reduce_state_merge(&own->total, state, own->rows));
    own->rows += rows;
    return status;
}

static bool review_doubts(void *context, int64_t first, int64_t count) {
    gp_reduce_aggregate *own = context;
    gp_reduce_state *state = current(&own->base);
    if (!own->in_exact_pass || own->has_expanded)
        return gp_reduce_state_begin_exact_pass(state, &own->reduction, first, count);
    gp_reduce_state_end_exact_pass(state, &own->reduction, first, count);
    return false;
}

static gp_status next_pass(gp_call *call, gp_aggregate *aggregate, bool *again) {
    gp_reduce_aggregate *own = OWN(aggregate);
    gp_reduce_state *state = current(aggregate);
    output_work doubts = {review_doubts, own, state->outputs, false};
    if (gp_has_enclosure(state->accumulator))
        GP_TRY(for_outputs(call, &doubts));
    *again = doubts.found;
    if (*again) {
        own->in_exact_pass = true;
        own->has_expanded = false;
        aggregate->record_bytes = sizeof(gp_exact_request);
        aggregate->absorbs_in_order = false;
        return GP_OK;
    }
    if (state == &own->total) {
        own->rows = own->batch_rows;
        return GP_OK;
    }
    gp_status status = append(own, state, own->batch_rows);
    release(own, state);
    return status;
}

static gp_status merge(gp_call *call, gp_aggregate *aggregate, const gp_aggregate *other) {
    (void)call;
    gp_reduce_aggregate *own = OWN(aggregate), *theirs = OWN(other);
    if (own->reduction.op != theirs->reduction.op || own->total.sums != theirs->total.sums ||
        own->total.accumulator != theirs->total.accumulator ||
        own->total.outputs != theirs->total.outputs)
        return gp_aggregate_mismatch();
    GP_TRY(check_can_add(&own->total));
    return append(own, &theirs->total, theirs->rows);
}

static bool serves(const gp_reduce_aggregate *own, const gp_reduction *wanted) {
    gp_reduce_op op = wanted->op;
    bool sums = op == GP_SUM || op == GP_MEAN;
    if (wanted->dtype != own->reduction.dtype || op == GP_STATS ||
        (sums && own->total.sums == GP_SUMS_IGNORED))
        return false;
    if (own->reduction.op != GP_STATS)
        return op == own->reduction.op && wanted->result_dtype == own->reduction.result_dtype;
    return sums || op == GP_COUNT || op == GP_MIN || op == GP_MAX || op == GP_VAR || op == GP_STD;
}

typedef struct {
    const gp_reduce_state *state;
    const gp_result *result;
    char *results;
} finishing;

/* Returns whether any has too few items. */
static bool finish_outputs(void *context, int64_t first, int64_t count) {
    const finishing *own = context;
    bool too_few = false;
    gp_sink sink = {*own->result->reduction,
                    .results = own->results + first * own->result->out->itemsize,
                    .too_few = &too_few};
    gp_reduce_state_finish(own->state, own->result->first + first, count, &sink);
    return too_few;
}

/* A single output is repeated to fill `out`. */
static gp_status finish(gp_call *call, const gp_aggregate *aggregate, const gp_result *result) {
    const gp_reduce_state *state = &OWN(aggregate)->total;
    const gp_view *out = result->out;
    int64_t items = gp_view_items(out), count = state->outputs == 1 ? gp_min(items, 1) : items;
    if (!serves(OWN(aggregate), result->reduction) || result->first < 0 ||
        result->first > state->outputs - count)
        return gp_aggregate_lacks_result();
    bool in_place = count == items && out->space != GP_DEVICE && !out->swapped &&
                    gp_view_is_contiguous(out) &&
                    (uintptr_t)out->data % (uintptr_t)out->itemsize == 0;
    void *results = in_place ? out->data : malloc((size_t)gp_max(count * out->itemsize, 1));
    if (!in_place && !results)
        return no_memory(count);
    output_work work = {finish_outputs, &(finishing){state, result, results}, count, false};
    gp_status status = for_outputs(call, &work);
    if (result->too_few && work.found)
        *result->too_few = true;
    if (in_place)
        return status;
    gp_view made;
    gp_view_of_array_like(&made, results, out);
    for (int axis = 0; count < items && axis < made.ndim; axis++)
        made.strides[axis] = 0;
    if (status == GP_OK)
        status = gp_deliver(call, &made, out);
    free(results);
    return status;
}

static int64_t saved_words(const gp_aggregate *aggregate) {
    const gp_reduce_state *state = &OWN(aggregate)->total;
    int64_t words = 1 + state->outputs * GP_PARTIAL_WORDS;
    for (int64_t output = 0; (state->spills || state->expansions) && output < state->outputs;
         output++)
        words += gp_reduce_state_has_spill(state, output) ? 1 + GP_SPILL_WORDS : 0;
    return words;
}

static gp_status save(gp_call *call, const gp_aggregate *aggregate, int64_t *words) {
    (void)call;
    const gp_reduce_state *state = &OWN(aggregate)->total;
    *words++ = OWN(aggregate)->rows;
    for (int64_t output = 0; output < state->outputs; output++, words += GP_PARTIAL_WORDS) {
        gp_partial partial = gp_reduce_state_partial(state, output);
        memcpy(words, &partial, sizeof partial);
    }
    for (int64_t output = 0; output < state->outputs; output++)
        if (gp_reduce_state_has_spill(state, output)) {
            gp_exact spilled = gp_reduce_state_spilled(state, output);
            *words++ = output;
            memcpy(words, &spilled, sizeof spilled);
            words += GP_SPILL_WORDS;
        }
    return GP_OK;
}

static gp_status load(gp_call *call, gp_aggregate *aggregate, const int64_t *words, int64_t count) {
    (void)call;
    gp_reduce_state *state = &OWN(aggregate)->total;
    int64_t place = 1 + state->outputs * GP_PARTIAL_WORDS;
    if (count < place || (count - place) % (1 + GP_SPILL_WORDS) != 0)
        return gp_aggregate_damaged();
    OWN(aggregate)->rows = words[0];
    memcpy(state->partials, words + 1, (size_t)state->outputs * sizeof(gp_partial));
    for (; place < count; place += 1 + GP_SPILL_WORDS) {
        if (words[place] < 0 || words[place] >= state->outputs)
            return gp_aggregate_damaged();
        GP_TRY(gp_reduce_state_spill(state, words[place], (const gp_exact *)&words[place + 1]));
    }
    return GP_OK;
}

static void destroy(gp_aggregate *aggregate) {
    release(OWN(aggregate), &OWN(aggregate)->total);
    release(OWN(aggregate), &OWN(aggregate)->later);
}

static const gp_aggregate_type REDUCE = {
    .reduces_lines = true,
    .begin = begin,
    .pass_alone = pass_alone,
    .fuses = fuses,
    .scratch_bytes = scratch_bytes,
    .wants = wants,
    .update = update,
    .absorb = absorb,
    .next_pass = next_pass,
    .merge = merge,
    .finish = finish,
    .saved_words = saved_words,
    .save = save,
    .load = load,
    .destroy = destroy,
};

gp_status gp_reduce_aggregate_init(gp_reduce_aggregate *aggregate, const gp_reduction *reduction,
                                   int64_t outputs, gp_sum_rule sums) {
    gp_reduce_state empty = {reduction->accumulator, sums, outputs, .partials = NULL};
    *aggregate =
        (gp_reduce_aggregate){{&REDUCE, reduction->dtype, .finds_index = gp_finds_index(reduction)},
                              *reduction,
                              empty,
                              .later = empty};
    if (outputs != 1)
        return allocate(&aggregate->total);
    aggregate->total.partials = &aggregate->only;
    return GP_OK;
}
