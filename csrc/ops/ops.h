/* The primitives that write an output; aggregate.h has those that build up a state. Their arguments
   have been checked: shapes and dtypes agree, and an output overlaps an input only by being the
   same view. Any input may be derived (exec/formula.h) or segmented (exec/segments.h). */
#ifndef GP_OPS_H
#define GP_OPS_H

#include "exec/call.h"

/* A filter as an operation takes it: the mask AND the predicate. Either may be NULL. */
typedef struct {
    const gp_view *mask;
    const gp_predicate *predicate;
} gp_where;

/* `axes` has a bit for each reduced one, and the mask has x's shape. `out` has the other axes, and
   overlaps no input. With `too_few`, the call waits, and sets it if an output had too few items. */
gp_status gp_reduce(gp_call *call, const gp_reduction *reduction, const gp_view *x, uint64_t axes,
                    gp_where where, const gp_view *out, bool *too_few);

/* `x` is derived. */
gp_status gp_evaluate(gp_call *call, const gp_view *x, const gp_view *out);

/* `a` holds the bits of an item. */
gp_status gp_saxpy(gp_call *call, uint64_t a, const gp_view *x, const gp_view *y,
                   const gp_view *out);

/* Between any layouts and memories: a transpose, an upload and a download are all this. */
gp_status gp_copy(gp_call *call, const gp_view *from, const gp_view *to);

/* The same for a temporary, a table or a result. It is no pass of the call, so it is not counted,
   and it goes by way of the GPU only if one side is there. */
gp_status gp_deliver(gp_call *call, const gp_view *from, const gp_view *to);

/* Fills `out`, in C order, from what the filter keeps. A mask that has only the leading axes of `x`
   selects rows, and allows no predicate. `*kept_bytes` counts what was selected, even past the end
   of `out`. */
gp_status gp_copy_if(gp_call *call, const gp_view *x, gp_where where, bool ordered,
                     const gp_view *out, int64_t *kept_bytes);

/* Likewise fills `out`, of one axis, with `first` plus the C-order position of each true item. */
gp_status gp_flatnonzero(gp_call *call, const gp_view *mask, int64_t first, const gp_view *out,
                         int64_t *kept);

/* Along `axis`, or if that is -1, through all of `x` in C order. `out` has x's shape. `carries`,
   if not NULL, has what each line starts from, in C order, and is left with what it ends on. */
gp_status gp_cumsum(gp_call *call, const gp_view *x, int axis, const gp_view *out,
                    gp_cumsum_total *carries);

/* Of matrices, on a GPU, with the call's stream. `out` overlaps neither input. */
gp_status gp_matmul(gp_call *call, const gp_view *a, const gp_view *b, const gp_view *out);

/* Item i of `out`, in C order, comes from draw `first + i`; but item 0 comes from `opening`. */
gp_status gp_random(gp_call *call, const gp_distribution *distribution, uint64_t opening,
                    uint64_t first, const gp_view *out);

#endif
