#include "ops/reduce_state.h"

#include <stdlib.h>

static gp_exact *spill_of(const gp_reduce_state *state, int64_t output) {
    return state->spills ? state->spills[output] : NULL;
}

static void drop_spill(gp_reduce_state *state, int64_t output) {
    if (state->spills) {
        free(state->spills[output]);
        state->spills[output] = NULL;
    }
}

static void add_enclosure(gp_exact *sum, const gp_enclosure *exact) {
    gp_exact_add(sum, exact->hi);
    gp_exact_add(sum, exact->down);
}

void gp_reduce_state_clear(gp_reduce_state *state) {
    for (int64_t output = 0; output < state->outputs; output++)
        state->partials[output] = gp_partial_of_nothing(state->accumulator);
}

void gp_reduce_state_drop_spills(gp_reduce_state *state) {
    for (int64_t output = 0; state->spills && output < state->outputs; output++)
        drop_spill(state, output);
    free((void *)state->spills);
    state->spills = NULL;
}

gp_status gp_reduce_state_spill(gp_reduce_state *state, int64_t output, const gp_exact *sum) {
    if (!state->spills)
        state->spills = (gp_exact **)calloc((size_t)state->outputs, sizeof *state->spills);
    if (state->spills && !state->spills[output])
        state->spills[output] = calloc(1, sizeof(gp_exact));
    if (!spill_of(state, output))
        return gp_fail(GP_NO_MEMORY, "no host memory for the exact sums of %lld outputs",
                       (long long)state->outputs);
    gp_exact_merge(state->spills[output], sum);
    return GP_OK;
}

gp_status gp_reduce_state_add(gp_reduce_state *state, int64_t output, const gp_partial *partial) {
    gp_partial *merged = &state->partials[output];
    if (merged->count == 0) {
        *merged = *partial;
        return GP_OK;
    }
    gp_enclosure before = merged->enclosure;
    gp_partial_merge(state->accumulator, merged, partial);
    if (state->sums != GP_SUMS_EXACT || !gp_has_enclosure(state->accumulator) ||
        gp_enclosure_is_exact(&merged->enclosure) || !gp_enclosure_is_exact(&before) ||
        !gp_enclosure_is_exact(&partial->enclosure))
        return GP_OK;
    gp_exact spilled = {{0}};
    add_enclosure(&spilled, &before);
    merged->enclosure = partial->enclosure;
    return gp_reduce_state_spill(state, output, &spilled);
}

gp_status gp_reduce_state_merge(gp_reduce_state *state, const gp_reduce_state *other,
                                int64_t first_row) {
    for (int64_t output = 0; output < state->outputs; output++) {
        gp_partial partial = other->partials[output];
        if (state->accumulator == GP_EXTREME && partial.count > 0)
            partial.extreme.index =
                (int64_t)((uint64_t)partial.extreme.index + (uint64_t)first_row);
        if (spill_of(other, output))
            GP_TRY(gp_reduce_state_spill(state, output, spill_of(other, output)));
        GP_TRY(gp_reduce_state_add(state, output, &partial));
    }
    return GP_OK;
}

bool gp_reduce_state_is_in_doubt(const gp_reduce_state *state, const gp_reduction *reduction,
                                 int64_t output) {
    const gp_enclosure *enclosure = &state->partials[output].enclosure;
    double sum;
    return state->sums != GP_SUMS_IGNORED && !gp_enclosure_is_exact(enclosure) &&
           (state->sums == GP_SUMS_EXACT ||
            !gp_enclosure_decide(enclosure, gp_sum_dtype(reduction), &sum));
}

bool gp_reduce_state_begin_exact_pass(gp_reduce_state *state, const gp_reduction *reduction) {
    bool needed = false;
    for (int64_t output = 0; gp_has_enclosure(state->accumulator) && output < state->outputs;
         output++)
        if (gp_reduce_state_is_in_doubt(state, reduction, output)) {
            drop_spill(state, output);
            needed = true;
        }
    return needed;
}

void gp_reduce_state_end_exact_pass(gp_reduce_state *state, const gp_reduction *reduction) {
    for (int64_t output = 0; output < state->outputs; output++)
        if (gp_reduce_state_is_in_doubt(state, reduction, output))
            state->partials[output].enclosure = (gp_enclosure){0, 0, 0, 0};
}

void gp_reduce_state_finish(const gp_reduce_state *state, int64_t first, int64_t count,
                            const gp_sink *sink) {
    const gp_reduction *reduction = &sink->reduction;
    for (int64_t i = 0; i < count; i++) {
        gp_partial partial = state->partials[first + i];
        if (reduction->op == GP_COUNT) {
            gp_store_result(sink, i, (uint64_t)partial.count);
            continue;
        }
        if (reduction->accumulator == GP_EXTREME && state->accumulator != GP_EXTREME)
            partial.extreme.key = reduction->op == GP_MIN ? partial.min_key : partial.max_key;
        const gp_exact *spill = spill_of(state, first + i);
        if (reduction->accumulator != GP_FLOAT_SUM || partial.enclosure.special != 0)
            spill = NULL;
        if (!spill && gp_emit(sink, reduction->accumulator, i, &partial))
            continue;
        gp_exact sum = spill ? *spill : (gp_exact){{0}};
        add_enclosure(&sum, &partial.enclosure);
        gp_store_result(sink, i, gp_finish_exact(reduction, &sum, partial.count));
    }
}
