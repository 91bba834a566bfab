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

/* A float sum is its enclosure plus, for the outputs that have one, a spill: what two doubles
   cannot hold. That is an expansion, a superaccumulator, or both. */
typedef struct {
    gp_accumulator accumulator;
    gp_sum_rule sums;
    int64_t outputs;
    gp_partial *partials; /* the caller's; zeros at first, so that they cost nothing until used */
    gp_expansion *expansions; /* NULL, or one for each output */
    gp_exact **spills;        /* NULL until there is one */
} gp_reduce_state;

static inline gp_partial gp_reduce_state_partial(const gp_reduce_state *state, int64_t output) {
    const gp_partial *own = &state->partials[output];
    return own->count ? *own : gp_partial_of_nothing(state->accumulator);
}

bool gp_reduce_state_has_spill(const gp_reduce_state *state, int64_t output);
gp_exact gp_reduce_state_spilled(const gp_reduce_state *state, int64_t output);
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

/* The rest take `count` outputs from `first`, so that threads can share them. */

/* Before the exact pass, and after one that has filled the expansions, of which it keeps those that
   settle a doubt. Drops the spills of the sums that remain in doubt, and returns whether any do. */
bool gp_reduce_state_begin_exact_pass(gp_reduce_state *state, const gp_reduction *reduction,
                                      int64_t first, int64_t count);
/* After it has spilled them. */
void gp_reduce_state_end_exact_pass(gp_reduce_state *state, const gp_reduction *reduction,
                                    int64_t first, int64_t count);

/* Stores their results. A state of stats serves any of its operations. */
void gp_reduce_state_finish(const gp_reduce_state *state, int64_t first, int64_t count,
                            const gp_sink *sink);

#endif
