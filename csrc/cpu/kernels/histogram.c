#include "cpu/kernels/isa.h"

/* Expands `LOOP(name, item)` with the kind of edges that sorts item i of `x`. */
#define DISPATCH_EDGES(x, dtype, edge_dtype, LOOP)                                                 \
    if (gp_fits_float32(dtype))                                                                    \
        LOOP(float32, gp_load_float(x, dtype, i));                                                 \
    else if (dtype == GP_I64 && edge_dtype == dtype)                                               \
        LOOP(int64, ((const int64_t *)x)[i]);                                                      \
    else if (dtype == GP_U64 && edge_dtype == dtype)                                               \
        LOOP(uint64, ((const uint64_t *)x)[i]);                                                    \
    else                                                                                           \
        LOOP(float64, gp_load_double(x, dtype, i))

GP_INLINE bool is_selected(const gp_histogram_args *args, int itemsize, int64_t i) {
    return gp_filter_keeps(&args->filter, gp_load_bits(args->x, itemsize, i), itemsize, i);
}

GP_INLINE void count_items(const gp_histogram_args *args, gp_dtype dtype) {
    bool selects = !gp_filter_keeps_all(&args->filter);
    int64_t *counts = args->counts, count = args->count;
    const void *x = args->x;
#define COUNT(name, item)                                                                          \
    do {                                                                                           \
        gp_bins_##name bins = gp_read_bins_##name(&args->bins);                                    \
        for (int64_t i = 0; i < count; i++) {                                                      \
            int bin = gp_bin_of_##name(&bins, item);                                               \
            if (bin >= 0)                                                                          \
                counts[bin] += !selects || is_selected(args, gp_dtype_size(dtype), i);             \
        }                                                                                          \
    } while (0)
    DISPATCH_EDGES(x, dtype, args->bins.dtype, COUNT);
#undef COUNT
}

gp_status GP_CPU(histogram)(const gp_context *context, const gp_histogram_args *args) {
    (void)context;
#define COUNT_ITEMS(dtype) count_items(args, dtype)
    GP_DISPATCH_DTYPE(args->dtype, COUNT_ITEMS)
#undef COUNT_ITEMS
    return GP_OK;
}

GP_INLINE void find_bins(const gp_find_bins_args *args, gp_dtype dtype) {
    const void *x = args->x;
#define FIND(name, item)                                                                           \
    do {                                                                                           \
        gp_bins_##name bins = gp_read_bins_##name(&args->bins);                                    \
        for (int64_t i = 0, count = args->count; i < count; i++)                                   \
            args->codes[i] = gp_bin_of_##name(&bins, item);                                        \
    } while (0)
    DISPATCH_EDGES(x, dtype, args->bins.dtype, FIND);
#undef FIND
}

gp_status GP_CPU(find_bins)(const gp_context *context, const gp_find_bins_args *args) {
    (void)context;
#define FIND_BINS(dtype) find_bins(args, dtype)
    GP_DISPATCH_DTYPE(args->dtype, FIND_BINS)
#undef FIND_BINS
    return GP_OK;
}
