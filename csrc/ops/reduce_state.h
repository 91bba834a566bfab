/* Where the host merges the partial results of a reduction, one for each output. These functions
   need the default floating-point environment. */
#ifndef GP_REDUCE_STATE_H
#define GP_REDUCE_STATE_H

#include "backend/reduce_args.h"
#include "base/status.h"

/* A float sum is its enclosure plus, for the few outputs that have one, a spill. */
typedef struct {
    gp_accumulator accumulator;
    int64_t outputs;
    gp_partial *partials; /* the caller's */
    gp_exact **spills;    /* NULL until there is one */
    bool ignores_sums;    /* so needs no exact pass */
} gp_reduce_state;

void gp_reduce_state_clear(gp_reduce_state *state);
void gp_reduce_state_drop_spills(gp_reduce_state *state);

/* For stats, two exact sums stay exact. */
gp_status gp_reduce_state_merge(gp_reduce_state *state, int64_t output, const gp_partial *partial);
gp_status gp_reduce_state_spill(gp_reduce_state *state, int64_t output, const gp_exact *sum);

/* Whether the output's sum must come from the exact pass. Stats outlive their data, and later terms
   may cancel theirs, so for them it is not enough that it rounds one way. */
bool gp_reduce_state_is_in_doubt(const gp_reduce_state *state, const gp_reduction *reduction,
                                 int64_t output);

/* Before the exact pass: drops the spills of the sums in doubt. Returns whether there are any. */
bool gp_reduce_state_begin_exact_pass(gp_reduce_state *state, const gp_reduction *reduction);
/* After it has spilled them. */
void gp_reduce_state_end_exact_pass(gp_reduce_state *state, const gp_reduction *reduction);

/* Stores every result. A state of stats serves any of its operations. */
void gp_reduce_state_finish(const gp_reduce_state *state, const gp_sink *sink);

#endif
