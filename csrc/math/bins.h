/* Which bin of a histogram an item falls in. */
#ifndef GP_BINS_H
#define GP_BINS_H

#include "math/narrow.h"

/* Bin i begins at edges[i], and the last ends at edges[count], which it includes. The edges are
   float32 where that holds every item, and otherwise float64, or for 64-bit integers their own
   dtype.

   (edges[i] - edges[0]) * scale is within `margin` of i, and rounding never reverses an order. So
   the same formula on an item gives its bin, unless it lands that near a whole number. Only then,
   or if `scale` is 0, are the edges searched. */
typedef struct {
    const void *edges;
    gp_dtype dtype;
    int count;
    double scale, margin;
} gp_bins;

GP_INLINE bool gp_fits_float32(gp_dtype dtype) {
    return gp_dtype_size(dtype) < 4 || dtype == GP_F32;
}

/* Defines gp_bins_name, which holds what is the same for every item, and gp_bin_of_name, which
   gives -1 outside the bins. */
#define GP_DEFINE_BINS(name, Edge, Real)                                                           \
    typedef struct {                                                                               \
        const Edge *edges;                                                                         \
        Edge low, high;                                                                            \
        Real scale, margin;                                                                        \
        int last;                                                                                  \
    } gp_bins_##name;                                                                              \
    GP_INLINE gp_bins_##name gp_read_bins_##name(const gp_bins *bins) {                            \
        const Edge *edges = (const Edge *)bins->edges;                                             \
        gp_bins_##name own = {                                                                     \
            edges,          edges[0], edges[bins->count], (Real)bins->scale, (Real)bins->margin,   \
            bins->count - 1};                                                                      \
        return own;                                                                                \
    }                                                                                              \
    GP_INLINE int gp_bin_of_##name(const gp_bins_##name *bins, Edge item) {                        \
        if (!(item >= bins->low && item <= bins->high))                                            \
            return -1;                                                                             \
        int first = 0, last = bins->last;                                                          \
        if (bins->scale != 0) {                                                                    \
            Real guess = (Real)(item - bins->low) * bins->scale;                                   \
            int lowest = (int)(guess - bins->margin), highest = (int)(guess + bins->margin);       \
            last = highest < last ? highest : last;                                                \
            first = lowest > 0 ? lowest : 0;                                                       \
        }                                                                                          \
        while (first < last) {                                                                     \
            int middle = (first + last + 1) >> 1;                                                  \
            bool reached = item >= bins->edges[middle];                                            \
            first = reached ? middle : first;                                                      \
            last = reached ? last : middle - 1;                                                    \
        }                                                                                          \
        return last;                                                                               \
    }

GP_DEFINE_BINS(float32, float, float)
GP_DEFINE_BINS(float64, double, double)
GP_DEFINE_BINS(int64, int64_t, double)
GP_DEFINE_BINS(uint64, uint64_t, double)

/* Item `i` of an array whose dtype fits float32. */
GP_INLINE float gp_load_float(const void *items, gp_dtype dtype, int64_t i) {
    uint64_t bits = gp_load_bits(items, gp_dtype_size(dtype), i);
    if (dtype == GP_F32)
        return gp_bits_float((uint32_t)bits);
    return dtype == GP_F16 ? gp_half_to_float((uint16_t)bits)
                           : (float)(int32_t)gp_integer_of(bits, dtype);
}

#endif
