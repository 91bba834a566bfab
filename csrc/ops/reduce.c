#include "ops/ops.h"

#include "core/fp_env.h"
#include "core/pipeline.h"
#include "core/ring.h"

typedef struct {
    gp_job job;
    gp_reduction reduction;
    bool exact_pass;
    /* Partial results merge on the host, in `merged`, or stay queued on the card, in `on_card`. */
    gp_reduce_state merged, *on_card;
    void *result;
} reduce_job;

static gp_status launch(const gp_job *job, const gp_chunk *chunk) {
    const reduce_job *own = (const reduce_job *)job;
    gp_reduce_args args = {.reduction = own->reduction,
                           .x = chunk->inputs[0].data,
                           .count = chunk->items,
                           .first = chunk->first,
                           .state = chunk->mailbox};
    if (own->on_card) {
        args.state = own->on_card;
        args.carry = chunk->index > 0;
        args.if_undecided = true;
        args.result = chunk->last ? own->result : NULL;
    }
    return (own->exact_pass ? chunk->kernels->sum_exactly : chunk->kernels->reduce)(chunk->launch,
                                                                                    &args);
}

static bool commit(gp_job *job, const gp_chunk *chunk) {
    reduce_job *own = (reduce_job *)job;
    const gp_reduce_state *state = chunk->mailbox;
    if (own->exact_pass) {
        gp_exact_merge(&own->merged.exact, &state->exact);
        return true;
    }
    gp_partial_merge(gp_accumulator_of(&own->reduction), &own->merged.partial, &state->partial);
    if (own->reduction.op == GP_ANY)
        return state->partial.total == 0;
    return own->reduction.op != GP_ALL || state->partial.total == chunk->items;
}

/* Not inlined, so that its arithmetic stays between the two changes of mode. */
__attribute__((noinline)) static bool finish_unguarded(reduce_job *own) {
    if (!own->exact_pass)
        return gp_finish(&own->reduction, &own->merged.partial, own->result);
    gp_finish_exact(&own->reduction, &own->merged.exact, own->result);
    return true;
}

static bool finish(reduce_job *own) {
    gp_fp_env callers_env;
    gp_fp_save(&callers_env);
    gp_fp_reset();
    bool decided = finish_unguarded(own);
    gp_fp_restore(&callers_env);
    return decided;
}

static gp_status reduce_to_host(gp_call *call, reduce_job *own) {
    own->job.commit = commit;
    own->merged.partial = gp_partial_of_nothing(gp_accumulator_of(&own->reduction));
    GP_TRY(gp_run_job(call, &own->job));
    if (finish(own))
        return GP_OK;
    own->exact_pass = true;
    GP_TRY(gp_run_job(call, &own->job));
    finish(own);
    return GP_OK;
}

static gp_status reduce_on_card(gp_call *call, reduce_job *own) {
    void *stream = call->stream->launch.stream, *state;
    GP_TRY(gp_allocate_or_trim(call->card, stream, sizeof(gp_reduce_state), &state));
    own->on_card = state;
    gp_status status = gp_run_job(call, &own->job);
    if (status == GP_OK && gp_accumulator_of(&own->reduction) == GP_FLOAT_SUM) {
        /* Nobody waits to learn whether it is needed, so its kernel checks and mostly returns. */
        gp_call unreported = *call;
        own->exact_pass = true;
        status = gp_run_job(&unreported, &own->job);
    }
    gp_card_release(call->card, stream, state, sizeof(gp_reduce_state));
    return status;
}

gp_status gp_reduce(gp_call *call, gp_reduce_op op, const gp_view *x, gp_dtype result_dtype,
                    void *result, gp_space result_space) {
    reduce_job own = {.job = {.input_count = 1, .launch = launch},
                      .reduction = {op, x->dtype, result_dtype, gp_view_items(x)},
                      .result = result};
    gp_operand *input = &own.job.inputs[0];
    gp_view_assign(&input->view, x);
    if (gp_accumulator_of(&own.reduction) == GP_INTEGER_PRODUCT && gp_is_float(result_dtype)) {
        input->promote = true;
        input->promoted = own.reduction.dtype = GP_F64;
    }
    own.job.in_c_order = op == GP_ARGMIN || op == GP_ARGMAX;
    /* The one merge that rounds, and so must not depend on timing. */
    own.job.commit_in_order = gp_accumulator_of(&own.reduction) == GP_FLOAT_PRODUCT;
    call->bytes_out += gp_dtype_size(result_dtype);
    return result_space == GP_DEVICE ? reduce_on_card(call, &own) : reduce_to_host(call, &own);
}
