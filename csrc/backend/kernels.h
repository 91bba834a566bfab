/* The table through which a back end computes. A kernel works on one chunk, whose items are
   aligned, contiguous and at least one, unless it says otherwise. It never allocates or waits. */
#ifndef GP_KERNELS_H
#define GP_KERNELS_H

#include "backend/reduce_args.h"
#include "base/status.h"
#include "base/view.h"
#include "math/bins.h"
#include "math/cumsum.h"
#include "math/group_sum.h"
#include "math/random.h"

enum {
    GP_WORKSPACE_BYTES = 1 << 17,
    GP_COPY_IF_SLACK = 64, /* bytes past the kept items that the CPU's copy_if may overwrite */
};

/* Where a kernel runs. The CPU's kernels ignore it. */
typedef struct {
    void *stream;
    void *workspace; /* the stream's own: zero at first, and ready for reuse after each kernel */
    int multiprocessors;
} gp_context;

typedef struct {
    gp_dtype dtype;
    uint64_t a; /* the bits of an item */
    const void *x, *y;
    void *out; /* may be x or y */
    int64_t count;
} gp_saxpy_args;

typedef struct {
    gp_dtype to_dtype, from_dtype;
    void *to;
    const void *from;
    int64_t count;
} gp_promote_args;

/* Any strides, as left by gp_views_simplify_copy. */
typedef struct {
    gp_view to, from;
    bool non_temporal; /* this core will not read `to` again */
} gp_copy_args;

typedef struct {
    const void *x;
    int64_t itemsize, count; /* items of 1, 2, 4 or 8 bytes */
    uint8_t *mask;
    gp_predicate predicate;
} gp_mask_args;

typedef struct {
    const void *x;
    int64_t itemsize, count; /* items of 1, 2, 4 or 8 bytes */
    const uint8_t *mask;     /* one byte for each `row_items` items; NULL to use the predicate */
    int64_t row_items;
    bool ordered;
    void *out;
    int64_t capacity; /* a GPU stores no more items than this; the CPU needs room for all */
    int64_t *kept;
    void *scratch; /* of gp_copy_if_scratch_bytes */
    gp_predicate predicate;
} gp_copy_if_args;

GP_INLINE int64_t gp_copy_if_scratch_bytes(int64_t count) {
    return 64 + count / 256;
}

/* Its steps count items, and may have any value. */
typedef struct {
    void *data;
    int64_t row, column;
} gp_matrix;

/* out (m, n) = a (m, k) times b (k, n), in float32 or float64. k may be 0. */
typedef struct {
    gp_dtype dtype;
    int64_t m, n, k;
    gp_matrix a, b, out;
    bool adds_to_out;
    void *scratch; /* the more there is, the more blocks can share a long k */
    int64_t scratch_bytes;
} gp_matmul_args;

enum { GP_SHORTEST_SLICE = 256 }; /* of k, for one block */

typedef struct {
    gp_distribution distribution;
    uint64_t first; /* the draw that makes item 0 */
    void *out;
    int64_t count;
} gp_random_args;

/* Running sums down the rows of (outer, rows, columns), which has outer * columns lines. */
typedef struct {
    gp_dtype dtype, result_dtype;
    int64_t outer, rows, columns;
    const void *x;
    void *out;                      /* may be x; NULL to find just the totals */
    const gp_cumsum_total *carries; /* what each line starts from; may be NULL */
    gp_cumsum_total *totals;        /* of each line, if there is no `out` */
    void *scratch;                  /* of gp_cumsum_scratch_bytes */
} gp_cumsum_args;

/* How many totals of parts of lines a GPU may keep. */
GP_INLINE int64_t gp_most_slice_totals(int64_t items) {
    return gp_min(items / 64, 1 << 19);
}

GP_INLINE int64_t gp_cumsum_scratch_bytes(bool on_gpu, int64_t items, int64_t lines) {
    return 8 * (on_gpu ? gp_max(gp_most_slice_totals(items), items / 2048 + 2)
                       : gp_min(lines, items / 2 + 1));
}

/* The next two add to tables that other launches share on a GPU, and that are a thread's own on the
   CPU. They skip the items that the mask or the predicate does not select. */
typedef struct {
    gp_dtype dtype;
    const void *x;
    const uint8_t *mask; /* may be NULL */
    int64_t count;
    gp_bins bins;
    int64_t *counts;
    bool has_predicate;
    gp_predicate predicate;
} gp_histogram_args;

/* Values of shape (rows, width), which are part of a table's `columns`. Steps count items. */
typedef struct {
    gp_dtype dtype, key_dtype;
    const void *values, *keys;
    const uint8_t *mask; /* may be NULL */
    int64_t rows, width, first_column;
    int64_t key_step, mask_row, mask_column;
    gp_group_table table;
    bool has_predicate;
    gp_predicate predicate;
} gp_group_sum_args;

/* Rounds `count` of a table's sums, from output number `first`. */
typedef struct {
    gp_group_table table;
    gp_dtype result_dtype;
    int64_t first, count;
    void *out;
} gp_group_sum_finish_args;

/* The overlap demo's load: `rounds` steps of item = item * multiplier + increment. */
typedef struct {
    uint32_t *items;
    int64_t count;
    uint32_t multiplier, increment, rounds;
} gp_busy_loop_args;

typedef struct {
    /* Results are final: a sum that the fast pass cannot decide is redone exactly. */
    gp_status (*reduce)(const gp_context *, const gp_reduce_args *);
    gp_status (*sum_exactly)(const gp_context *, const gp_reduce_args *);
    gp_status (*saxpy)(const gp_context *, const gp_saxpy_args *);
    gp_status (*promote)(const gp_context *, const gp_promote_args *);
    gp_status (*copy)(const gp_context *, const gp_copy_args *);
    gp_status (*mask)(const gp_context *, const gp_mask_args *);
    gp_status (*copy_if)(const gp_context *, const gp_copy_if_args *);
    gp_status (*random)(const gp_context *, const gp_random_args *);
    gp_status (*cumsum)(const gp_context *, const gp_cumsum_args *);
    gp_status (*histogram)(const gp_context *, const gp_histogram_args *);
    gp_status (*group_sum)(const gp_context *, const gp_group_sum_args *);
    gp_status (*group_sum_finish)(const gp_context *, const gp_group_sum_finish_args *);
    /* GPUs only. */
    gp_status (*matmul)(const gp_context *, const gp_matmul_args *);
    gp_status (*busy_loop)(const gp_context *, const gp_busy_loop_args *);
} gp_kernels;

#endif
