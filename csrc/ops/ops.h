/* The primitives. Their arguments have been checked: shapes and dtypes agree, and an output
   overlaps an input only by being the same view. */
#ifndef GP_OPS_H
#define GP_OPS_H

#include "ops/reduce_shape.h"
#include "ops/reduce_state.h"

/* `out` has the axes that are not reduced, and overlaps no input. With `too_few`, the call waits,
   and sets it if an output had too few items. */
gp_status gp_reduce(gp_call *call, const gp_reduction *reduction, const gp_selection *selection,
                    const gp_view *out, bool *too_few);

/* Leaves the outputs unfinished, in C order, with no sum in doubt. */
gp_status gp_reduce_to_state(gp_call *call, const gp_reduction *reduction,
                             const gp_selection *selection, gp_reduce_state *state);

/* `a` holds the bits of an item of out's dtype, to which x and y are promoted. */
gp_status gp_saxpy(gp_call *call, uint64_t a, const gp_view *x, const gp_view *y,
                   const gp_view *out);

/* Between any layouts and memories: a transpose, an upload and a download are all this. Where the
   dtypes differ, it promotes. */
gp_status gp_copy(gp_call *call, const gp_view *from, const gp_view *to);

/* Fills `out`, in C order, from the items of `x` that pass the predicate, or else from its rows
   where `mask`, which has x's leading axes, is set. `*kept_bytes` counts what was selected, even
   past the end of `out`. */
gp_status gp_copy_if(gp_call *call, const gp_view *x, const gp_predicate *predicate,
                     const gp_view *mask, bool ordered, const gp_view *out, int64_t *kept_bytes);

/* Sets `mask` where `x` passes. */
gp_status gp_mask(gp_call *call, const gp_view *x, const gp_predicate *predicate,
                  const gp_view *mask);

/* Along `axis`, or if that is -1, through all of `x` in C order. `out` has x's shape. */
gp_status gp_cumsum(gp_call *call, const gp_view *x, int axis, const gp_view *out);

/* The edges and tables below are contiguous, and lie where the call computes. A table is cleared
   first. A selection's axes are ignored, and a histogram's may have both a mask and a predicate. */

gp_status gp_histogram(gp_call *call, const gp_selection *selection, const gp_bins *bins,
                       int64_t *counts);

/* The values have two axes, and `keys` their first. The table's notes say what was left out. */
gp_status gp_group_sum_update(gp_call *call, const gp_view *keys, const gp_selection *values,
                              const gp_group_table *table);

/* On the host. `table` must have all the limbs that `other` has. */
void gp_group_sum_merge(const gp_group_table *table, const gp_group_table *other);

gp_status gp_group_sum_finish(gp_call *call, const gp_group_table *table, const gp_view *sums);

/* Of matrices, on a GPU, with the call's stream. `a` and `b` are promoted to out's dtype, and do
   not overlap it. */
gp_status gp_matmul(gp_call *call, const gp_view *a, const gp_view *b, const gp_view *out);

/* Item i of `out`, in C order, comes from draw `first + i`; but item 0 comes from `opening`. */
gp_status gp_random(gp_call *call, const gp_distribution *distribution, uint64_t opening,
                    uint64_t first, const gp_view *out);

#endif
