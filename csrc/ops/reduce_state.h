/* Where the host merges the partial results of a reduction, one for each output. These functions
   need the default floating-point environment. */
#ifndef GP_LEDGER_H
#define GP_LEDGER_H

#include "backend/reduce_args.h"
#include "base/status.h"

/* A float sum is its enclosure plus, for the few outputs that have one, a spill. */
typedef struct {
    gp_accumulator accumulator;
    int64_t outputs;
    gp_partial *partials; /* the caller's */
    gp_exact **spills;    /* NULL until there is one */
    bool ignores_sums;    /* so needs no exact pass */
} gp_ledger;

void gp_ledger_clear(gp_ledger *ledger);
void gp_ledger_drop_spills(gp_ledger *ledger);

/* For stats, two exact sums stay exact. */
gp_status gp_ledger_merge(gp_ledger *ledger, int64_t output, const gp_partial *partial);
gp_status gp_ledger_spill(gp_ledger *ledger, int64_t output, const gp_exact *sum);

/* Whether the output's sum must come from the exact pass. Stats outlive their data, and later terms
   may cancel theirs, so for them it is not enough that it rounds one way. */
bool gp_ledger_is_in_doubt(const gp_ledger *ledger, const gp_reduction *reduction, int64_t output);

/* Before the exact pass: drops the spills of the sums in doubt. Returns whether there are any. */
bool gp_ledger_begin_exact_pass(gp_ledger *ledger, const gp_reduction *reduction);
/* After it has spilled them. */
void gp_ledger_end_exact_pass(gp_ledger *ledger, const gp_reduction *reduction);

/* Stores every result. A ledger of stats serves any of its operations. */
void gp_ledger_finish(const gp_ledger *ledger, const gp_sink *sink);

#endif
