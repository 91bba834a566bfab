/* Where the host merges the partial results of a reduction, one for each output. These functions
   need the default floating-point environment. */
#ifndef GP_REDUCE_STATE_H
#define GP_REDUCE_STATE_H

#include "backend/reduce_args.h"
#include "base/status.h"

/* How well float sums must be known. */
typedef enum {
    GP_SUMS_IGNORED,
    GP_SUMS_ROUNDED, /* well enough to round them */
    GP_SUMS_EXACT,   /* since they outlive their data, and later terms may cancel them */
} gp_sum_rule;

/* A float sum is its enclosure plus, for the few outputs that have one, a spill: a superaccumulator
   for what two doubles cannot hold. */
typedef struct {
    gp_accumulator accumulator;
    gp_sum_rule sums;
    int64_t outputs;
    gp_partial *partials; /* the caller's */
    gp_exact **spills;    /* NULL until there is one */
} gp_reduce_state;

void gp_reduce_state_clear(gp_reduce_state *state);
void gp_reduce_state_drop_spills(gp_reduce_state *state);

/* Under GP_SUMS_EXACT, two exact sums stay exact. */
gp_status gp_reduce_state_add(gp_reduce_state *state, int64_t output, const gp_partial *partial);
gp_status gp_reduce_state_spill(gp_reduce_state *state, int64_t output, const gp_exact *sum);

/* Adds all of `other`, whose indices count from `first_row`. */
gp_status gp_reduce_state_merge(gp_reduce_state *state, const gp_reduce_state *other,
                                int64_t first_row);

/* Whether the output's sum must come from the exact pass. */
bool gp_reduce_state_is_in_doubt(const gp_reduce_state *state, const gp_reduction *reduction,
                                 int64_t output);

/* Before the exact pass: drops the spills of the sums in doubt. Returns whether there are any. */
bool gp_reduce_state_begin_exact_pass(gp_reduce_state *state, const gp_reduction *reduction);
/* After it has spilled them. */
void gp_reduce_state_end_exact_pass(gp_reduce_state *state, const gp_reduction *reduction);

/* Stores `count` results, from output `first`. A state of stats serves any of its operations. */
void gp_reduce_state_finish(const gp_reduce_state *state, int64_t first, int64_t count,
                            const gp_sink *sink);

#endif
