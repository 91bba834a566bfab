#include "cpu/kernels/conversions.h"
#include "cpu/kernels/isa.h"

enum { BLOCK = 256, BYTE_VALUES = 256 };

/* Expands `LOOP(name, item)` with the kind of edges that sorts item i of `x`. */
#define DISPATCH_EDGES(x, dtype, edge_dtype, LOOP)                                                 \
    if (gp_fits_float32(dtype))                                                                    \
        LOOP(float32, gp_load_float(x, dtype, i));                                                 \
    else if (dtype == GP_I64 && edge_dtype == dtype)                                               \
        LOOP(int64, ((const int64_t *)x)[i]);                                                      \
    else if (dtype == GP_U64 && edge_dtype == dtype)                                               \
        LOOP(uint64, ((const uint64_t *)x)[i]);                                                    \
    else                                                                                           \
        LOOP(float64, gp_load_widened(x, dtype, i))

/* For edges that no formula fits. The binary searches of a block go in step, with no branch, so
   that none waits for its loads. A block that lies in the bin of its first item needs none. */
#define DEFINE_SEARCH(name, Edge)                                                                  \
    typedef Edge edge_##name;                                                                      \
    static void search_##name(int32_t *restrict codes, const gp_bins *given,                       \
                              const edge_##name *items) {                                          \
        const gp_bins_##name bins = gp_read_bins_##name(given);                                    \
        int first = (int)gp_max(gp_bin_of_##name(&bins, items[0]), 0), outside = 0;                \
        for (int i = 0; i < BLOCK; i++) {                                                          \
            outside |= !((items[i] >= bins.edges[first]) & (items[i] < bins.edges[first + 1]));    \
            codes[i] = first;                                                                      \
        }                                                                                          \
        if (outside)                                                                               \
            memset(codes, 0, BLOCK * sizeof *codes);                                               \
        for (int span = outside ? given->count : 0, half; (half = span / 2) > 0; span -= half)     \
            for (int i = 0; i < BLOCK; i++)                                                        \
                codes[i] += half & -(int32_t)(items[i] >= (bins.edges + half)[codes[i]]);          \
        for (int i = 0; i < BLOCK; i++)                                                            \
            codes[i] |= -(int32_t)!((items[i] >= bins.low) & (items[i] <= bins.high));             \
    }
DEFINE_SEARCH(float32, float)
DEFINE_SEARCH(float64, double)
DEFINE_SEARCH(int64, int64_t)
DEFINE_SEARCH(uint64, uint64_t)

/* From the first edge. An integer outside the bins gets 0, which neither overflows nor makes its
   conversion branch. */
#define distance_float32(item, low, is_inside) ((item) - (low))
#define distance_float64 distance_float32
#define distance_uint64(item, low, is_inside)                                                      \
    (((uint64_t)(item) - (uint64_t)(low)) & -(uint64_t)(is_inside))
#define distance_int64(item, low, is_inside) (int64_t)distance_uint64(item, low, is_inside)

static bool needs_search(const gp_bins *bins) {
    return bins->scale == 0 || bins->margin > 1;
}

GP_INLINE void find_bins(const gp_find_bins_args *args, gp_dtype dtype) {
    const void *x = args->x;
#define FIND(name, item)                                                                           \
    do {                                                                                           \
        gp_bins_##name bins = gp_read_bins_##name(&args->bins);                                    \
        int64_t i = 0, count = args->count;                                                        \
        while (needs_search(&args->bins) && i + BLOCK <= count) {                                  \
            edge_##name items[BLOCK];                                                              \
            for (int k = 0; k < BLOCK; k++, i++)                                                   \
                items[k] = (item);                                                                 \
            search_##name(args->codes + i - BLOCK, &args->bins, items);                            \
        }                                                                                          \
        for (; i < count; i++)                                                                     \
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

GP_INLINE bool is_selected(const gp_histogram_args *args, int itemsize, int64_t i) {
    return gp_filter_keeps(&args->filter, gp_load_bits(args->x, itemsize, i), itemsize, i);
}

/* The formula is applied to a block with no branch. Only an item near an edge then takes one: its
   code is the complement of the last bin that it may be in. */
GP_INLINE void count_by_formula(const gp_histogram_args *args, gp_dtype dtype) {
    bool selects = !gp_filter_keeps_all(&args->filter);
    int64_t *counts = args->counts, count = args->count;
    const void *x = args->x;
#define COUNT(name, item)                                                                          \
    do                                                                                             \
        for (int64_t first = 0; first < count; first += BLOCK) {                                   \
            const gp_bins_##name bins = gp_read_bins_##name(&args->bins);                          \
            const int64_t end = gp_min(first + BLOCK, count);                                      \
            int32_t codes[BLOCK], weights[BLOCK], any_inside = 0;                                  \
            for (int64_t i = first; i < end; i++) {                                                \
                edge_##name own = (item);                                                          \
                int is_inside = (own >= bins.low) & (own <= bins.high);                            \
                __typeof__(+bins.scale) guess =                                                    \
                    (__typeof__(guess))distance_##name(own, bins.low, is_inside);                  \
                guess *= bins.scale;                                                               \
                guess = guess > 0 ? guess : 0;                                                     \
                guess = guess < bins.last + 1 ? guess : bins.last + 1;                             \
                int lowest = (int)(guess - bins.margin), highest = (int)(guess + bins.margin);     \
                highest = highest < bins.last ? highest : bins.last;                               \
                codes[i - first] = highest ^ -(is_inside & (lowest < highest));                    \
                any_inside |= weights[i - first] = is_inside;                                      \
            }                                                                                      \
            if (!any_inside)                                                                       \
                continue;                                                                          \
            for (int64_t i = first; selects && i < end; i++)                                       \
                weights[i - first] &= is_selected(args, gp_dtype_size(dtype), i);                  \
            for (int64_t i = first; i < end; i++) {                                                \
                int bin = codes[i - first];                                                        \
                if (__builtin_expect(bin < 0, false))                                              \
                    for (bin = ~bin; bin > 0 && (item) < bins.edges[bin];)                         \
                        bin--;                                                                     \
                counts[bin] += weights[i - first];                                                 \
            }                                                                                      \
        }                                                                                          \
    while (0)
    DISPATCH_EDGES(x, dtype, args->bins.dtype, COUNT);
#undef COUNT
}

static void count_by_search(const gp_histogram_args *args) {
    bool selects = !gp_filter_keeps_all(&args->filter);
    int size = gp_dtype_size(args->dtype);
    int32_t codes[BLOCK];
    gp_find_bins_args block = {args->dtype, .bins = args->bins, .codes = codes};
    for (int64_t first = 0; first < args->count; first += BLOCK) {
        block.x = (const char *)args->x + first * size;
        block.count = gp_min(BLOCK, args->count - first);
        GP_CPU(find_bins)(NULL, &block);
        for (int64_t i = 0; i < block.count; i++)
            if (codes[i] >= 0)
                args->counts[codes[i]] += !selects || is_selected(args, size, first + i);
    }
}

/* Bytes are counted by value, and only the values are put in bins. */
static void count_bytes(const gp_histogram_args *args) {
    bool selects = !gp_filter_keeps_all(&args->filter);
    int64_t tallies[BYTE_VALUES] = {0};
    for (int64_t i = 0; i < args->count; i++)
        tallies[((const uint8_t *)args->x)[i]] += !selects || is_selected(args, 1, i);
    uint8_t values[BYTE_VALUES];
    int32_t codes[BYTE_VALUES];
    for (int value = 0; value < BYTE_VALUES; value++)
        values[value] = (uint8_t)value;
    GP_CPU(find_bins)(NULL,
                      &(gp_find_bins_args){args->dtype, values, BYTE_VALUES, args->bins, codes});
    for (int value = 0; value < BYTE_VALUES; value++)
        if (codes[value] >= 0)
            args->counts[codes[value]] += tallies[value];
}

gp_status GP_CPU(histogram)(const gp_context *context, const gp_histogram_args *args) {
    (void)context;
#define COUNT(dtype) count_by_formula(args, dtype)
    if (gp_dtype_size(args->dtype) == 1 && args->count > 2 * BYTE_VALUES)
        count_bytes(args);
    else if (needs_search(&args->bins))
        count_by_search(args);
    else
        GP_DISPATCH_DTYPE(args->dtype, COUNT)
#undef COUNT
    return GP_OK;
}
