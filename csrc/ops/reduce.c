/* Where a chunk holds all the items of its outputs, the kernel finishes them. Otherwise chunks give
   partial results, the host merges those in a state, and sums left in doubt take a second pass. */
#include "ops/ops.h"

#include "base/fp_env.h"
#include "exec/pipeline.h"

#include <stdlib.h>

enum { FEW_OUTPUTS = 1 << 14 };

typedef struct {
    gp_job job;
    gp_reduce_shape shape;
    const gp_reduction *reduction;
    const gp_selection *selection;
    gp_reduce_state *state; /* NULL if the kernels finish the outputs */
    bool exact_pass;
    bool *too_few;
    gp_error error; /* of a commit */
} reduce_job;

static gp_status run_chunk(const gp_job *job, const gp_chunk *chunk) {
    const reduce_job *own = (const reduce_job *)job;
    gp_reduce_args args = {.sink = {.reduction = *own->reduction}, .scratch = chunk->scratch};
    gp_reduce_shape_chunk(&own->shape, job, chunk, &args);
    args.has_predicate = own->selection->predicate != NULL;
    if (args.has_predicate)
        args.predicate = *own->selection->predicate;
    if (own->exact_pass) {
        args.requests = chunk->result_buffer;
        return chunk->kernels->sum_exactly(chunk->context, &args);
    }
    if (own->state) {
        args.sink.partials = chunk->result_buffer;
    } else {
        static atomic_ullong launches;
        args.sink.serial = ++launches;
        args.sink.results = chunk->output.data;
        args.sink.too_few = chunk->result_buffer;
        if (args.sink.too_few)
            *args.sink.too_few = false;
    }
    return chunk->kernels->reduce(chunk->context, &args);
}

static int64_t scratch_bytes(bool on_gpu, int64_t items, int64_t outputs) {
    return gp_reduce_scratch_bytes(on_gpu, items, outputs);
}

static void arrange(reduce_job *own, const gp_view *out, gp_output_kind kind) {
    const gp_selection *selection = own->selection;
    gp_job *job = &own->job;
    gp_reduce_shape_job(&own->shape, job, selection, out, gp_finds_index(own->reduction));
    const gp_view *x = &job->inputs[0].view;
    bool flat = gp_has_flat_kernel(own->reduction) && !selection->mask && !selection->predicate &&
                gp_view_items(out) == 1 &&
                (!job->inputs[0].strided_ok || x->strides[0] == x->itemsize);
    job->output_kind = kind;
    job->scratch_bytes = flat ? NULL : scratch_bytes;
    job->run_chunk = run_chunk;
}

/* The place in the state of the chunk's output number `i`. */
static int64_t state_index(const reduce_job *own, const gp_chunk *chunk, int64_t i) {
    return (const gp_partial *)gp_view_item(&chunk->output, i) - own->state->partials;
}

static bool committed(reduce_job *own, gp_status status) {
    if (status != GP_OK)
        own->error = *gp_last_error();
    return status == GP_OK;
}

static bool commit_too_few(gp_job *job, const gp_chunk *chunk) {
    *((reduce_job *)job)->too_few |= *(const bool *)chunk->result_buffer;
    return true;
}

static bool commit_partials(gp_job *job, const gp_chunk *chunk) {
    reduce_job *own = (reduce_job *)job;
    const gp_partial *partials = chunk->result_buffer;
    for (int64_t i = 0, outputs = gp_view_items(&chunk->output); i < outputs; i++)
        if (!committed(own,
                       gp_reduce_state_merge(own->state, state_index(own, chunk, i), &partials[i])))
            return false;
    if (own->state->outputs > 1)
        return true;
    if (own->reduction->op == GP_ANY)
        return partials->total == 0;
    return own->reduction->op != GP_ALL || partials->total == partials->count;
}

static bool request_exact_sums(const gp_job *job, const gp_chunk *chunk) {
    const reduce_job *own = (const reduce_job *)job;
    gp_exact_request *requests = chunk->result_buffer;
    bool any = false;
    for (int64_t i = 0, outputs = gp_view_items(&chunk->output); i < outputs; i++) {
        bool wanted =
            gp_reduce_state_is_in_doubt(own->state, own->reduction, state_index(own, chunk, i));
        requests[i].wanted = wanted;
        any |= wanted;
    }
    return any;
}

static bool commit_exact_sums(gp_job *job, const gp_chunk *chunk) {
    reduce_job *own = (reduce_job *)job;
    const gp_exact_request *requests = chunk->result_buffer;
    for (int64_t i = 0, outputs = gp_view_items(&chunk->output); i < outputs; i++)
        if (requests[i].wanted &&
            !committed(own, gp_reduce_state_spill(own->state, state_index(own, chunk, i),
                                                  &requests[i].sum)))
            return false;
    return true;
}

static gp_status run_pass(gp_call *call, reduce_job *own) {
    GP_TRY(gp_run_job(call, &own->job));
    if (own->error.status != GP_OK)
        *gp_last_error() = own->error;
    return own->error.status;
}

/* A contiguous host array of the axes that are not reduced. */
static void view_of_outputs(gp_view *view, const gp_selection *selection, void *data,
                            int64_t itemsize) {
    view->data = data;
    view->space = GP_PAGEABLE;
    view->dtype = GP_OPAQUE;
    view->swapped = false;
    view->itemsize = itemsize;
    view->ndim = 0;
    for (int axis = 0; axis < selection->x->ndim; axis++)
        if (!(selection->axes >> axis & 1))
            view->shape[view->ndim++] = selection->x->shape[axis];
    gp_view_pack(view, false);
}

gp_status gp_reduce_to_state(gp_call *call, const gp_reduction *reduction,
                             const gp_selection *selection, gp_reduce_state *state) {
    gp_reduce_state_clear(state);
    if (gp_view_items(selection->x) == 0)
        return GP_OK;
    reduce_job own = {.reduction = reduction, .selection = selection, .state = state};
    gp_view partials;
    view_of_outputs(&partials, selection, state->partials, sizeof(gp_partial));
    arrange(&own, &partials, GP_COMMITTED_OUTPUT);
    own.job.record_bytes = sizeof(gp_partial);
    own.job.commit = commit_partials;
    /* These merges round, and so must not depend on timing. */
    own.job.commit_in_order =
        reduction->accumulator == GP_FLOAT_PRODUCT || reduction->accumulator >= GP_MOMENTS;
    GP_TRY(run_pass(call, &own));

    GP_IN_DEFAULT_FP_ENV(own.exact_pass = gp_reduce_state_begin_exact_pass(state, reduction));
    if (!own.exact_pass)
        return GP_OK;
    own.job.record_bytes = sizeof(gp_exact_request);
    own.job.scratch_bytes = NULL;
    own.job.wants = request_exact_sums;
    own.job.commit = commit_exact_sums;
    own.job.commit_in_order = false;
    GP_TRY(run_pass(call, &own));
    GP_IN_DEFAULT_FP_ENV(gp_reduce_state_end_exact_pass(state, reduction));
    return GP_OK;
}

/* `results` has room for the state's outputs. A single one is repeated to fill `out`. */
static gp_status reduce_through(gp_call *call, const gp_selection *selection,
                                gp_reduce_state *state, const gp_sink *sink, const gp_view *out) {
    GP_TRY(gp_reduce_to_state(call, &sink->reduction, selection, state));
    GP_IN_DEFAULT_FP_ENV(gp_reduce_state_finish(state, sink));
    if (out->space != GP_DEVICE && !out->swapped && gp_view_items(out) == 1) {
        memcpy(out->data, sink->results, (size_t)out->itemsize);
        return GP_OK;
    }
    gp_view results;
    view_of_outputs(&results, selection, sink->results, out->itemsize);
    results.dtype = out->dtype;
    for (int axis = 0; state->outputs == 1 && axis < results.ndim; axis++)
        results.strides[axis] = 0;
    gp_call delivery = *call;
    delivery.poll = NULL;
    if (out->space != GP_DEVICE)
        delivery.gpu = NULL;
    return gp_copy(&delivery, &results, out);
}

static gp_status reduce_on_host(gp_call *call, const gp_selection *selection, gp_sink sink,
                                const gp_view *out) {
    int64_t outputs = gp_view_items(selection->x) ? gp_view_items(out) : 1;
    struct {
        gp_partial partial;
        uint64_t result;
    } one, *room = outputs == 1 ? &one : calloc((size_t)outputs, sizeof one);
    if (!room)
        return gp_fail(GP_NO_MEMORY, "no host memory for the partial results of %lld outputs",
                       (long long)outputs);
    gp_reduce_state state = {sink.reduction.accumulator, outputs, &room->partial, NULL, false};
    sink.results = state.partials + outputs;
    gp_status status = reduce_through(call, selection, &state, &sink, out);
    gp_reduce_state_drop_spills(&state);
    if (room != &one)
        free(room);
    return status;
}

/* Leaves `*done` false if the chunks are too small for that. */
static gp_status reduce_in_kernels(gp_call *call, const gp_selection *selection,
                                   const gp_sink *sink, const gp_view *out, bool *done) {
    reduce_job own = {
        .reduction = &sink->reduction, .selection = selection, .too_few = sink->too_few};
    arrange(&own, out, GP_TILED_OUTPUT);
    own.job.commit = sink->too_few ? commit_too_few : NULL;
    gp_status status = gp_run_job(call, &own.job);
    *done = !own.job.declined;
    return status;
}

gp_status gp_reduce(gp_call *call, const gp_reduction *reduction, const gp_selection *selection,
                    const gp_view *out, bool *too_few) {
    int64_t outputs = gp_view_items(out);
    gp_sink sink = {.reduction = *reduction};
    sink.too_few = too_few;
    call->bytes_out += outputs * out->itemsize;
    /* Results for the host would take a device array through the staging pool, in small chunks. */
    bool few_for_host =
        out->space != GP_DEVICE && outputs <= (selection->x->space == GP_DEVICE ? FEW_OUTPUTS : 1);
    bool done = outputs == 0;
    if (!done && !few_for_host && gp_view_items(selection->x) > 0)
        GP_TRY(reduce_in_kernels(call, selection, &sink, out, &done));
    return done ? GP_OK : reduce_on_host(call, selection, sink, out);
}
