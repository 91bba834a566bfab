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

bool gp_reduce_state_has_spill(const gp_reduce_state *state, int64_t output) {
    bool found = spill_of(state, output);
    for (int i = 0; state->expansions && i < GP_EXPANSION_TERMS; i++)
        found |= gp_double_bits(state->expansions[output].terms[i]) << 1 != 0;
    return found;
}

gp_exact gp_reduce_state_spilled(const gp_reduce_state *state, int64_t output) {
    gp_exact sum = spill_of(state, output) ? *spill_of(state, output) : (gp_exact){{0}};
    for (int i = 0; state->expansions && i < GP_EXPANSION_TERMS; i++)
        gp_exact_add(&sum, state->expansions[output].terms[i]);
    gp_exact_carry(&sum);
    return sum;
}

void gp_reduce_state_drop_spills(gp_reduce_state *state) {
    for (int64_t output = 0; state->spills && output < state->outputs; output++)
        drop_spill(state, output);
    free((void *)state->spills);
    free(state->expansions);
    state->spills = NULL;
    state->expansions = NULL;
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
    if (partial->count == 0)
        return GP_OK;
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
        if (gp_reduce_state_has_spill(other, output)) {
            gp_exact spilled = gp_reduce_state_spilled(other, output);
            GP_TRY(gp_reduce_state_spill(state, output, &spilled));
        }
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

static void clear_enclosure(gp_reduce_state *state, int64_t output) {
    state->partials[output].enclosure = (gp_enclosure){0, 0, 0, 0};
}

bool gp_reduce_state_begin_exact_pass(gp_reduce_state *state, const gp_reduction *reduction,
                                      int64_t first, int64_t count) {
    bool needed = false;
    for (int64_t output = first; output < first + count; output++) {
        bool is_in_doubt = gp_reduce_state_is_in_doubt(state, reduction, output);
        if (is_in_doubt)
            drop_spill(state, output);
        if (is_in_doubt && state->expansions && gp_expansion_is_exact(&state->expansions[output])) {
            clear_enclosure(state, output);
            continue;
        }
        if (state->expansions)
            state->expansions[output] = (gp_expansion){{0}};
        needed |= is_in_doubt;
    }
    return needed;
}

void gp_reduce_state_end_exact_pass(gp_reduce_state *state, const gp_reduction *reduction,
                                    int64_t first, int64_t count) {
    for (int64_t output = first; output < first + count; output++)
        if (gp_reduce_state_is_in_doubt(state, reduction, output))
            clear_enclosure(state, output);
}

/* As gp_emit, for a float sum. */
static bool emit_sum(const gp_reduce_state *state, int64_t output, const gp_sink *sink,
                     int64_t place, gp_partial partial) {
    if (partial.enclosure.special == 0 && spill_of(state, output))
        return false;
    for (int i = 0; state->expansions && i < GP_EXPANSION_TERMS; i++)
        if (state->expansions[output].terms[i] != 0)
            gp_enclosure_accumulate(&partial.enclosure, state->expansions[output].terms[i]);
    return gp_emit(sink, GP_FLOAT_SUM, place, &partial);
}

void gp_reduce_state_finish(const gp_reduce_state *state, int64_t first, int64_t count,
                            const gp_sink *sink) {
    const gp_reduction *reduction = &sink->reduction;
    for (int64_t i = 0; i < count; i++) {
        gp_partial partial = gp_reduce_state_partial(state, first + i);
        if (reduction->accumulator == GP_EXTREME && state->accumulator != GP_EXTREME)
            partial.extreme.key = reduction->op == GP_MIN ? partial.min_key : partial.max_key;
        if (reduction->op == GP_COUNT) {
            gp_store_result(sink, i, (uint64_t)partial.count);
        } else if (reduction->accumulator != GP_FLOAT_SUM) {
            gp_emit(sink, reduction->accumulator, i, &partial);
        } else if (!emit_sum(state, first + i, sink, i, partial)) {
            gp_exact sum = gp_reduce_state_spilled(state, first + i);
            add_enclosure(&sum, &partial.enclosure);
            gp_store_result(sink, i, gp_finish_exact(reduction, &sum, partial.count));
        }
    }
}
