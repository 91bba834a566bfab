#include "ops/reduce_state.h"

#include <stdlib.h>

static gp_exact *spill_of(const gp_ledger *ledger, int64_t output) {
    return ledger->spills ? ledger->spills[output] : NULL;
}

static void drop_spill(gp_ledger *ledger, int64_t output) {
    if (ledger->spills) {
        free(ledger->spills[output]);
        ledger->spills[output] = NULL;
    }
}

static void add_enclosure(gp_exact *sum, const gp_enclosure *exact) {
    gp_exact_add(sum, exact->hi);
    gp_exact_add(sum, exact->down);
}

void gp_ledger_clear(gp_ledger *ledger) {
    for (int64_t output = 0; output < ledger->outputs; output++)
        ledger->partials[output] = gp_partial_of_nothing(ledger->accumulator);
}

void gp_ledger_drop_spills(gp_ledger *ledger) {
    for (int64_t output = 0; ledger->spills && output < ledger->outputs; output++)
        drop_spill(ledger, output);
    free((void *)ledger->spills);
    ledger->spills = NULL;
}

gp_status gp_ledger_spill(gp_ledger *ledger, int64_t output, const gp_exact *sum) {
    if (!ledger->spills)
        ledger->spills = (gp_exact **)calloc((size_t)ledger->outputs, sizeof *ledger->spills);
    if (ledger->spills && !ledger->spills[output])
        ledger->spills[output] = calloc(1, sizeof(gp_exact));
    if (!spill_of(ledger, output))
        return gp_fail(GP_NO_MEMORY, "no host memory for the exact sums of %lld outputs",
                       (long long)ledger->outputs);
    gp_exact_merge(ledger->spills[output], sum);
    return GP_OK;
}

gp_status gp_ledger_merge(gp_ledger *ledger, int64_t output, const gp_partial *partial) {
    gp_partial *merged = &ledger->partials[output];
    if (merged->count == 0) {
        *merged = *partial;
        return GP_OK;
    }
    gp_enclosure before = merged->enclosure;
    gp_partial_merge(ledger->accumulator, merged, partial);
    if (ledger->accumulator != GP_FLOAT_STATS || gp_enclosure_is_exact(&merged->enclosure) ||
        !gp_enclosure_is_exact(&before) || !gp_enclosure_is_exact(&partial->enclosure))
        return GP_OK;
    gp_exact spilled = {{0}};
    add_enclosure(&spilled, &before);
    merged->enclosure = partial->enclosure;
    return gp_ledger_spill(ledger, output, &spilled);
}

bool gp_ledger_is_in_doubt(const gp_ledger *ledger, const gp_reduction *reduction, int64_t output) {
    const gp_enclosure *enclosure = &ledger->partials[output].enclosure;
    double sum;
    return !ledger->ignores_sums && !gp_enclosure_is_exact(enclosure) &&
           (ledger->accumulator == GP_FLOAT_STATS ||
            !gp_enclosure_decide(enclosure, gp_sum_dtype(reduction), &sum));
}

bool gp_ledger_begin_exact_pass(gp_ledger *ledger, const gp_reduction *reduction) {
    bool needed = false;
    for (int64_t output = 0; gp_has_enclosure(ledger->accumulator) && output < ledger->outputs;
         output++)
        if (gp_ledger_is_in_doubt(ledger, reduction, output)) {
            drop_spill(ledger, output);
            needed = true;
        }
    return needed;
}

void gp_ledger_end_exact_pass(gp_ledger *ledger, const gp_reduction *reduction) {
    for (int64_t output = 0; output < ledger->outputs; output++)
        if (gp_ledger_is_in_doubt(ledger, reduction, output))
            ledger->partials[output].enclosure = (gp_enclosure){0, 0, 0, 0};
}

void gp_ledger_finish(const gp_ledger *ledger, const gp_sink *sink) {
    const gp_reduction *reduction = &sink->reduction;
    for (int64_t output = 0; output < ledger->outputs; output++) {
        gp_partial partial = ledger->partials[output];
        if (reduction->accumulator == GP_EXTREME && ledger->accumulator != GP_EXTREME)
            partial.extreme.key = reduction->op == GP_MIN ? partial.min_key : partial.max_key;
        const gp_exact *spill = spill_of(ledger, output);
        if (reduction->accumulator != GP_FLOAT_SUM || partial.enclosure.special != 0)
            spill = NULL;
        if (!spill && gp_emit(sink, reduction->accumulator, output, &partial))
            continue;
        gp_exact sum = spill ? *spill : (gp_exact){{0}};
        add_enclosure(&sum, &partial.enclosure);
        gp_store_result(sink, output, gp_finish_exact(reduction, &sum, partial.count));
    }
}
