/* Exact sums and counts by key, as an aggregate. Its values have two axes, and its keys the first.
   Its results are GP_SUM and GP_COUNT.

   A table with limbs for every magnitude would be large, so a sample tells which it needs. The
   kernel records any term that falls outside them, and the batch then goes again, into a table
   that is wide enough. */
#ifndef GP_OPS_GROUP_SUM_H
#define GP_OPS_GROUP_SUM_H

#include "ops/table.h"

/* The limbs at which a term may begin. */
typedef struct {
    int first, end;
} gp_limb_range;

typedef struct {
    gp_table table;
    gp_limb_range terms;
} gp_group_sums;

typedef struct {
    gp_aggregate base;
    int64_t groups, columns;
    gp_group_sums sums;
    gp_group_sums earlier; /* the batches before this one, in case it must go again */
    gp_dtype key_dtype;
    int64_t batch_items;
    bool samples; /* has no limbs, and takes one pass, which only records the `terms` it meets */
} gp_group_sum;

void gp_group_sum_init(gp_group_sum *group_sum, gp_dtype dtype, int64_t groups, int64_t columns);

#endif
