#include "ops/histogram.h"

#include <float.h>

#define OWN(aggregate) ((gp_histogram *)(aggregate))

/* Tries the kernels' formula on each edge. Magnitudes order as their bits do, with NaN the
   greatest. The margin also covers the rounding of the errors themselves, and of adding it to a
   guess. */
#define DEFINE_FIT(name, Real, Bits, magnitude, EPSILON)                                           \
    static void fit_##name(gp_bins *bins) {                                                        \
        const Real *edges = bins->edges;                                                           \
        int count = bins->count;                                                                   \
        double span = (double)edges[count] - edges[0];                                             \
        if (!(span > 0 && span <= DBL_MAX))                                                        \
            return;                                                                                \
        Real scale = (Real)(count / span);                                                         \
        union {                                                                                    \
            Real value;                                                                            \
            Bits bits;                                                                             \
        } error, worst = {0};                                                                      \
        for (int i = 0; i <= count; i++) {                                                         \
            error.value = magnitude((edges[i] - edges[0]) * scale - (Real)i);                      \
            worst.bits = error.bits > worst.bits ? error.bits : worst.bits;                        \
        }                                                                                          \
        double margin = worst.value + (count + 1) * 2.0 * (EPSILON);                               \
        if (margin <= count) {                                                                     \
            bins->scale = scale;                                                                   \
            bins->margin = margin;                                                                 \
        }                                                                                          \
    }
DEFINE_FIT(float32, float, int32_t, fabsf, FLT_EPSILON)
DEFINE_FIT(float64, double, int64_t, fabs, DBL_EPSILON)

void gp_fit_bins(gp_bins *bins) {
    bins->scale = bins->margin = 0;
    if (bins->dtype == GP_F32)
        fit_float32(bins);
    else if (bins->dtype == GP_F64)
        fit_float64(bins);
}

static gp_status begin(gp_call *call, const gp_batch *batch, const gp_feed *feed) {
    gp_histogram *own = OWN(feed->aggregate);
    if (own->on_gpu != (call->gpu != NULL))
        return gp_aggregate_mismatch();
    GP_TRY(gp_table_place(call, &own->base));
    gp_table_limit_workers(&own->counts, &own->base, gp_view_items(batch->columns[0]));
    return own->on_gpu && !own->base.has_begun ? gp_table_clear(&own->counts, call) : GP_OK;
}

static gp_status update(gp_aggregate *aggregate, const gp_portion *portion) {
    const gp_chunk *chunk = portion->chunk;
    gp_histogram_args args = {aggregate->dtype, portion->values->data, chunk->items,
                              .bins = OWN(aggregate)->bins};
    gp_filter_init(&args.filter, (gp_strided){.data = portion->mask ? portion->mask->data : NULL},
                   portion->predicate);
    GP_TRY(gp_table_of_chunk(&OWN(aggregate)->counts, chunk, &args.counts));
    return chunk->kernels->histogram(chunk->context, &args);
}

static void add_counts(gp_aggregate *aggregate, const int64_t *counts) {
    const gp_table *own = &OWN(aggregate)->counts;
    for (int64_t bin = 0, bins = own->length; bin < bins; bin++)
        own->words[bin] += counts[bin];
}

static gp_status next_pass(gp_call *call, gp_aggregate *aggregate, bool *again) {
    (void)call, (void)again;
    gp_table_collect(&OWN(aggregate)->counts, aggregate, add_counts);
    return GP_OK;
}

static gp_status merge(gp_call *call, gp_aggregate *aggregate, const gp_aggregate *other) {
    (void)call;
    const gp_bins *own = &OWN(aggregate)->bins, *theirs = &OWN(other)->bins;
    if (OWN(aggregate)->on_gpu || own->count != theirs->count || own->dtype != theirs->dtype ||
        memcmp(own->edges, theirs->edges,
               ((size_t)own->count + 1) * (size_t)gp_dtype_size(own->dtype)) != 0)
        return gp_aggregate_mismatch();
    add_counts(aggregate, OWN(other)->counts.words);
    return GP_OK;
}

static gp_status finish(gp_call *call, const gp_aggregate *aggregate, const gp_result *result) {
    const gp_table *counts = &OWN(aggregate)->counts;
    if (result->reduction->op != GP_COUNT || result->out->dtype != GP_I64 || result->first < 0 ||
        result->first > counts->length - gp_view_items(result->out))
        return gp_aggregate_lacks_result();
    return gp_table_read(counts, call, aggregate, result->first, result->out);
}

static int64_t saved_words(const gp_aggregate *aggregate) {
    return OWN(aggregate)->counts.length;
}

static gp_status save(gp_call *call, const gp_aggregate *aggregate, int64_t *words) {
    gp_view out;
    gp_view_of_array(&out, words, GP_I64, saved_words(aggregate));
    return gp_table_read(&OWN(aggregate)->counts, call, aggregate, 0, &out);
}

static gp_status load(gp_call *call, gp_aggregate *aggregate, const int64_t *words, int64_t count) {
    (void)call;
    if (OWN(aggregate)->on_gpu || count != saved_words(aggregate))
        return gp_aggregate_damaged();
    add_counts(aggregate, words);
    return GP_OK;
}

static void destroy(gp_aggregate *aggregate) {
    gp_table_collect(&OWN(aggregate)->counts, aggregate, NULL);
}

static const gp_aggregate_type HISTOGRAM = {
    .begin = begin,
    .update = update,
    .next_pass = next_pass,
    .merge = merge,
    .finish = finish,
    .saved_words = saved_words,
    .save = save,
    .load = load,
    .destroy = destroy,
};

void gp_histogram_init(gp_histogram *histogram, gp_dtype dtype, const gp_bins *bins,
                       const gp_view *counts) {
    *histogram = (gp_histogram){{.type = &HISTOGRAM, .dtype = dtype},
                                *bins,
                                {.words = (int64_t *)counts->data, .length = bins->count},
                                counts->space == GP_DEVICE};
}
