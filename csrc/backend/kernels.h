/* The table through which a back end computes. A kernel works on one chunk, whose items are
   aligned, contiguous and at least one, unless it says otherwise. It never allocates or waits. */
#ifndef GP_KERNELS_H
#define GP_KERNELS_H

#include "backend/group_args.h"
#include "backend/order_args.h"
#include "backend/program.h"
#include "backend/reduce_args.h"
#include "base/status.h"
#include "base/view.h"
#include "math/bins.h"
#include "math/cumsum.h"
#include "math/random.h"

enum {
    GP_WORKSPACE_BYTES = 1 << 17,
    GP_APPEND_SLACK = 64, /* bytes that a CPU kernel may overwrite past what it appends */
};

/* Where a kernel runs. The CPU's kernels ignore it. */
typedef struct {
    void *stream;
    void *workspace; /* the stream's own: zero at first, and ready for reuse after each kernel */
    int multiprocessors;
    int shared_bytes; /* the most that a block may have */
} gp_context;

typedef struct {
    gp_dtype dtype;
    uint64_t a; /* the bits of an item */
    const void *x, *y;
    void *out; /* may be x or y */
    int64_t count;
} gp_saxpy_args;

/* Any strides, as left by gp_views_simplify_copy. */
typedef struct {
    gp_view to, from;
    bool non_temporal; /* this core will not read `to` again */
} gp_copy_args;

typedef struct {
    const void *x; /* NULL stands for int64s that count from `first_number`, under a mask alone */
    int64_t itemsize, count; /* items of 1, 2, 4 or 8 bytes */
    int64_t row_items;       /* for each byte of the mask; 1 if there is a predicate */
    bool ordered;
    void *out;
    int64_t capacity; /* a GPU stores no more items than this; the CPU needs room for all */
    int64_t *kept;
    void *scratch;
    gp_filter filter; /* has at least one part */
    int64_t first_number;
} gp_copy_if_args;

/* Each bit, from the least of a byte, becomes a bool. A GPU writes whole, aligned words of 8. */
typedef struct {
    const uint8_t *bits;
    uint8_t *out;
    int64_t count;
} gp_unpack_bits_args;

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
    void *scratch;
} gp_cumsum_args;

/* It adds to a table that other launches share on a GPU, and that is a thread's own on the CPU. */
typedef struct {
    gp_dtype dtype;
    const void *x;
    int64_t count;
    gp_bins bins;
    int64_t *counts;
    gp_filter filter;
} gp_histogram_args;

/* Every kernel, in the one list from which each back end makes its prototypes and its table. Kernel
   `name` takes a gp_name_args. */
/* clang-format off */
#define GP_KERNELS(X) \
    X(census) \
    X(copy) \
    X(copy_if) \
    X(cumsum) \
    X(evaluate) \
    X(evaluate_sum) \
    X(find_bins) \
    X(group_finish) \
    X(group_locate) \
    X(group_maxima) \
    X(group_merge) \
    X(group_update) \
    X(histogram) \
    X(random) \
    X(reduce) \
    X(saxpy) \
    X(sort) \
    X(sum_exactly) \
    X(take) \
    X(unpack_bits)
/* clang-format on */

/* Those that the CPU leaves NULL. */
#define GP_GPU_KERNELS(X) X(matmul) X(select_ranks) X(splitters) X(top_k)

/* Those that a GPU does. */
#define GP_CPU_KERNELS(X)                                                                          \
    X(best_places) X(count_digits) X(fill_digits) X(key_range) X(scatter_digits) X(sort_run)

/* Those that need scratch memory. `name_scratch_bytes` says how much: for these arguments, whose
   addresses mean nothing yet, and for the same with any axis cut shorter. */
#define GP_KERNELS_WITH_SCRATCH(X)                                                                 \
    X(census) X(copy_if) X(cumsum) X(evaluate) X(evaluate_sum) X(reduce) X(sort)

#define GP_KERNEL_MEMBER(name) gp_status (*name)(const gp_context *, const gp_##name##_args *);
#define GP_SCRATCH_MEMBER(name) int64_t (*name##_scratch_bytes)(const gp_##name##_args *);
typedef struct {
    GP_KERNELS(GP_KERNEL_MEMBER)
    GP_GPU_KERNELS(GP_KERNEL_MEMBER)
    GP_CPU_KERNELS(GP_KERNEL_MEMBER)
    GP_KERNELS_WITH_SCRATCH(GP_SCRATCH_MEMBER)
} gp_kernels;

#endif
