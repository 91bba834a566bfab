#include "cpu/kernels/conversions.h"
#include "cpu/kernels/isa.h"

enum { BLOCK = 256, MOST_COUNTED_VALUES = 4096, SPARE_TALLIES = 8 };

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
        for (int64_t i = 0; i < block.count; i++) /* with no branch on being inside */
            args->counts[gp_max(codes[i], 0)] +=
                (codes[i] >= 0) & (!selects || is_selected(args, size, first + i));
    }
}

/* Integers from `least` on. */
typedef struct {
    int64_t least, count;
} value_range;

/* Those that the bins can hold; or none, if they are too many for counting them to pay. */
static value_range countable_values(const gp_histogram_args *args) {
    const int bits = 8 * gp_dtype_size(args->dtype);
    if (gp_is_float(args->dtype) || (bits > 8 && !needs_search(&args->bins)))
        return (value_range){0, 0};
    const double half = ldexp(1, bits - 1), below = gp_is_signed(args->dtype) ? half : 0;
    const gp_bins *bins = &args->bins;
    double low = fmax(floor(gp_load_double(bins->edges, bins->dtype, 0)), -below);
    double high =
        fmin(ceil(gp_load_double(bins->edges, bins->dtype, bins->count)), 2 * half - below - 1);
    if (args->dtype == GP_BOOL) /* any byte is true */
        low = 0, high = UINT8_MAX;
    bool pays = low > -0x1p52 && high < 0x1p52 && low <= high &&
                high - low < (double)gp_min(MOST_COUNTED_VALUES, args->count / 2);
    return pays ? (value_range){(int64_t)low, (int64_t)(high - low) + 1} : (value_range){0, 0};
}

/* Any other value goes to one of a few spare tallies. */
static void tally_values(int64_t *tallies, const gp_histogram_args *args, value_range range) {
    bool selects = !gp_filter_keeps_all(&args->filter);
    const int size = gp_dtype_size(args->dtype);
    for (int64_t first = 0; first < args->count; first += BLOCK) {
        const int count = (int)gp_min(BLOCK, args->count - first);
        uint16_t places[BLOCK];
#define PLACE(bits)                                                                                \
    for (int i = 0; i < count; i++) {                                                              \
        uint##bits##_t place =                                                                     \
            ((const uint##bits##_t *)args->x)[first + i] - (uint##bits##_t)range.least;            \
        places[i] = place <= (uint##bits##_t)(range.count - 1)                                     \
                        ? (uint16_t)place                                                          \
                        : (uint16_t)(range.count + (i & (SPARE_TALLIES - 1)));                     \
    }
        GP_DISPATCH_BITS(size, PLACE)
#undef PLACE
        for (int i = 0; selects && i < count; i++)
            tallies[places[i]] += is_selected(args, size, first + i);
        for (int i = 0; !selects && i < count; i++)
            tallies[places[i]]++;
    }
}

/* Only the values are put in bins. */
static void count_by_value(const gp_histogram_args *args, value_range range) {
    int64_t tallies[MOST_COUNTED_VALUES + SPARE_TALLIES];
    memset(tallies, 0, (size_t)(range.count + SPARE_TALLIES) * sizeof *tallies);
    tally_values(tallies, args, range);
    const int64_t size = gp_dtype_size(args->dtype);
    for (int64_t first = 0; first < range.count; first += BLOCK) {
        const int64_t count = gp_min(BLOCK, range.count - first);
        _Alignas(uint64_t) char values[BLOCK * sizeof(uint64_t)];
        int32_t codes[BLOCK];
        for (int64_t i = 0; i < count; i++)
            gp_store_bits(values + i * size, args->dtype, (uint64_t)(range.least + first + i));
        GP_CPU(find_bins)(NULL,
                          &(gp_find_bins_args){args->dtype, values, count, args->bins, codes});
        for (int64_t i = 0; i < count; i++)
            if (codes[i] >= 0)
                args->counts[codes[i]] += tallies[first + i];
    }
}

gp_status GP_CPU(histogram)(const gp_context *context, const gp_histogram_args *args) {
    (void)context;
#define COUNT(dtype) count_by_formula(args, dtype)
    const value_range range = countable_values(args);
    if (range.count)
        count_by_value(args, range);
    else if (needs_search(&args->bins))
        count_by_search(args);
    else
        GP_DISPATCH_DTYPE(args->dtype, COUNT)
#undef COUNT
    return GP_OK;
}
