/* Where a chunk holds all the items of its outputs, the kernel finishes them, and the call can stay
   queued. Any other reduction is an aggregate. */
#include "ops/ops.h"

#include "exec/pipeline.h"
#include "ops/reduce_aggregate.h"
#include "ops/reduce_lines.h"

enum { X, MASK };

static gp_status reduce_as_aggregate(gp_call *call, const gp_reduction *reduction, const gp_view *x,
                                     uint64_t axes, gp_where where, const gp_view *out,
                                     bool *too_few) {
    gp_reduce_aggregate own;
    int64_t outputs = gp_view_items(x) ? gp_view_items(out) : 1; /* of nothing, all are alike */
    GP_TRY(gp_reduce_aggregate_init(&own, reduction, outputs, GP_SUMS_ROUNDED));
    const gp_view *columns[] = {x, where.mask};
    gp_batch batch = {columns, where.mask ? 2 : 1, axes};
    gp_feed feed = {&own.base, X, where.mask ? MASK : GP_NO_COLUMN, where.predicate};
    gp_status status = gp_accumulate(call, &batch, &feed, 1);
    if (status == GP_OK)
        status = gp_aggregate_finish(call, &own.base, &(gp_result){reduction, 0, out, too_few});
    gp_aggregate_destroy(&own.base);
    call->bytes_out += gp_view_bytes(out);
    return status;
}

gp_status gp_reduce(gp_call *call, const gp_reduction *reduction, const gp_view *x, uint64_t axes,
                    gp_where where, const gp_view *out, bool *too_few) {
    int64_t outputs = gp_view_items(out);
    if (outputs == 0)
        return GP_OK;
    bool few_for_host =
        out->space != GP_DEVICE && outputs <= (gp_is_resident(x) ? GP_FEW_OUTPUTS : 1);
    if (!few_for_host && gp_view_items(x) > 0) {
        gp_status status =
            gp_reduce_whole_lines(call, reduction, x, axes, where, out, GP_AS_RESULTS, too_few);
        if (status != GP_SPLITS_LINES)
            return status;
    }
    return reduce_as_aggregate(call, reduction, x, axes, where, out, too_few);
}
