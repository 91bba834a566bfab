/* The primitives. Their arguments have been checked: shapes and dtypes agree, and an output
   overlaps an input only by being the same view. */
#ifndef GP_OPS_H
#define GP_OPS_H

#include "core/job.h"

/* Reduces all of `x` to one aligned item at `result`. If that is device memory the work stays
   queued, and `x` must be on the card and not empty. */
gp_status gp_reduce(gp_call *call, gp_reduce_op op, const gp_view *x, gp_dtype result_dtype,
                    void *result, gp_space result_space);

/* `a` holds the bits of an item of out's dtype, to which x and y are promoted. */
gp_status gp_saxpy(gp_call *call, uint64_t a, const gp_view *x, const gp_view *y,
                   const gp_view *out);

/* Between any layouts and memories: a transpose, an upload and a download are all this. */
gp_status gp_copy(gp_call *call, const gp_view *from, const gp_view *to);

/* Fills `out`, in C order, from the items of `x` that pass the predicate, or else from its rows
   where `mask`, which has x's leading axes, is set. `*kept_bytes` counts what was selected, even
   past the end of `out`. */
gp_status gp_copy_if(gp_call *call, const gp_view *x, const gp_predicate *predicate,
                     const gp_view *mask, bool ordered, const gp_view *out, int64_t *kept_bytes);

/* Sets `mask` where `x` passes. */
gp_status gp_mask(gp_call *call, const gp_view *x, const gp_predicate *predicate,
                  const gp_view *mask);

#endif
