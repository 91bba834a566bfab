/* Sorts that count, and so have no branch to mispredict. */
#ifndef GP_SORT_BY_COUNTING_H
#define GP_SORT_BY_COUNTING_H

#include "backend/radix.h"
#include "cpu/kernels/keys.h"

enum { GP_LONGEST_RANKED_LINE = 16, GP_MOST_COUNTED_KEYS = 1 << GP_DIGIT_BITS };

GP_INLINE void gp_measure_run(gp_key_range_args run, uint64_t *range) {
    run.range = range;
    run.is_in_order = NULL;
    GP_CPU(key_range)(NULL, &run);
}

/* Returns false, with nothing done, unless the items are integers in a small range. */
bool GP_CPU(sorted_by_counting)(const gp_radix_args *run);

void GP_CPU(rank_lines)(const gp_sort_args *args);

#endif
