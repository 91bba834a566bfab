/* Any reduction, or stats, as an aggregate. Chunks give partial results, the host merges them, and
   float sums that are left in doubt take a second, exact pass. */
#ifndef GP_REDUCE_AGGREGATE_H
#define GP_REDUCE_AGGREGATE_H

#include "ops/aggregate.h"
#include "ops/reduce_state.h"

/* Saved, it is its number of rows, each partial, and then each spill after its output's number. */
enum {
    GP_PARTIAL_WORDS = sizeof(gp_partial) / sizeof(int64_t),
    GP_SPILL_WORDS = sizeof(gp_exact) / sizeof(int64_t),
};

typedef struct {
    gp_aggregate base;
    gp_reduction reduction;
    gp_reduce_state total;
    /* Each batch after the first, until it is exact. Its partials are NULL between batches. */
    gp_reduce_state later;
    int64_t rows, batch_rows; /* for each output: before this batch, and in it */
    bool in_exact_pass;
    bool has_expanded; /* in place of that pass, which may yet be needed */
    gp_partial only;   /* spares the usual sum an allocation */
} gp_reduce_aggregate;

/* It must not move afterwards. If its float sums are only GP_SUMS_ROUNDED, it takes one batch. */
gp_status gp_reduce_aggregate_init(gp_reduce_aggregate *aggregate, const gp_reduction *reduction,
                                   int64_t outputs, gp_sum_rule sums);

/* Makes the one output of `part` an output of `stats`, whose dtype is the same or wider. The sum
   stays exact. */
gp_status gp_stats_adopt(gp_reduce_aggregate *stats, int64_t output,
                         const gp_reduce_aggregate *part);

#endif
