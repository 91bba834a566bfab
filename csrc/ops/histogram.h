/* A histogram as an aggregate. Its one result is GP_COUNT. */
#ifndef GP_HISTOGRAM_H
#define GP_HISTOGRAM_H

#include "ops/table.h"

typedef struct {
    gp_aggregate base;
    gp_bins bins;
    gp_table counts;
    bool on_gpu;
} gp_histogram;

/* Sets the scale and the margin, from edges that lie on the host. Needs the default floating-point
   environment. */
void gp_fit_bins(gp_bins *bins);

/* The edges and the counts are contiguous, lie where the batches will run, and stay the caller's,
   so that the counts can be the result with no copy. Counts on the host must come as zeros. */
void gp_histogram_init(gp_histogram *histogram, gp_dtype dtype, const gp_bins *bins,
                       const gp_view *counts);

#endif
