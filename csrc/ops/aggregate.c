/* What can be done with an aggregate between batches. */
#include "ops/aggregate.h"

gp_status gp_aggregate_mismatch(void) {
    return gp_fail(GP_BAD_VALUE,
                   "an aggregate was given data, or another aggregate, unlike its own");
}

gp_status gp_aggregate_damaged(void) {
    return gp_fail(GP_BAD_VALUE, "the saved state of an aggregate is damaged");
}

gp_status gp_aggregate_lacks_result(void) {
    return gp_fail(GP_BAD_VALUE, "the aggregate has no such result");
}

gp_status gp_aggregate_check(const gp_call *call, const gp_aggregate *aggregate) {
    if (aggregate->spoiled)
        return gp_fail(GP_BAD_VALUE, "the aggregate is incomplete, since an earlier step failed");
    if (aggregate->stream && aggregate->stream != call->stream)
        return gp_fail(GP_BAD_VALUE,
                       "the aggregate lies on a GPU, and needs the stream it began on");
    return GP_OK;
}

gp_status gp_aggregate_merge(gp_call *call, gp_aggregate *aggregate, const gp_aggregate *other) {
    if (aggregate->stream || other->stream)
        return gp_fail(GP_BAD_VALUE, "aggregates merge only on the host");
    GP_TRY(gp_aggregate_check(call, aggregate));
    GP_TRY(gp_aggregate_check(call, other));
    if (aggregate == other || aggregate->type != other->type || aggregate->dtype != other->dtype)
        return gp_aggregate_mismatch();
    if (!other->has_begun)
        return GP_OK;
    gp_status status = aggregate->type->merge(call, aggregate, other);
    aggregate->has_begun = true;
    aggregate->spoiled = status != GP_OK;
    return status;
}

static gp_status check_readable(const gp_call *call, const gp_aggregate *aggregate) {
    GP_TRY(gp_aggregate_check(call, aggregate));
    return aggregate->has_begun ? GP_OK : gp_fail(GP_BAD_VALUE, "the aggregate has had no batch");
}

gp_status gp_aggregate_finish(gp_call *call, const gp_aggregate *aggregate,
                              const gp_result *result) {
    GP_TRY(check_readable(call, aggregate));
    return aggregate->type->finish(call, aggregate, result);
}

gp_status gp_aggregate_save(gp_call *call, const gp_aggregate *aggregate, int64_t *words) {
    GP_TRY(check_readable(call, aggregate));
    return aggregate->type->save(call, aggregate, words);
}

gp_status gp_aggregate_load(gp_call *call, gp_aggregate *aggregate, const int64_t *words,
                            int64_t count) {
    if (aggregate->has_begun || call->gpu)
        return gp_fail(GP_BAD_VALUE, "a state is loaded into a new aggregate, on the host");
    gp_status status = aggregate->type->load(call, aggregate, words, count);
    aggregate->has_begun = true;
    aggregate->spoiled = status != GP_OK;
    return status;
}

void gp_aggregate_destroy(gp_aggregate *aggregate) {
    aggregate->type->destroy(aggregate);
    if (aggregate->stream)
        gp_stream_release(aggregate->stream);
}
