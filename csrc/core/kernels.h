/* The table through which a back end computes. A kernel works on one chunk, whose items are
   aligned, gapless and at least one, unless it says otherwise. It never allocates or waits. */
#ifndef GP_KERNELS_H
#define GP_KERNELS_H

#include "core/status.h"
#include "core/view.h"
#include "math/reduction.h"

enum {
    GP_WORKSPACE_BYTES = 1 << 16,
    GP_COMPACT_SLACK = 64, /* bytes past the kept items that the CPU's compaction may overwrite */
    GP_MAX_RANGES = 64,
};

/* Where a kernel runs. The CPU's kernels ignore it. */
typedef struct {
    void *stream;
    void *workspace; /* the stream's own: zero at first, and ready for reuse after each kernel */
    int multiprocessors;
} gp_launch;

typedef struct {
    gp_partial partial;
    bool decided; /* the result is stored, so the exact pass has nothing to do */
    gp_exact exact;
} gp_reduce_state;

typedef struct {
    gp_reduction reduction;
    const void *x;
    int64_t count, first; /* `first` is the index of x[0] in the whole array */
    gp_reduce_state *state;
    bool carry;        /* merge into `state`, rather than replace it */
    bool if_undecided; /* for the exact pass */
    void *result;      /* where to store the finished result, after the last chunk; or NULL */
} gp_reduce_args;

/* How every back end's `reduce` ends. */
GP_INLINE void gp_reduce_conclude(const gp_reduce_args *args, gp_partial partial) {
    if (args->carry)
        gp_partial_merge(gp_accumulator_of(&args->reduction), &partial, &args->state->partial);
    args->state->partial = partial;
    if (args->result)
        args->state->decided = gp_finish(&args->reduction, &partial, args->result);
}

/* How every back end's `sum_exactly` ends. Spoils `sum`. */
GP_INLINE void gp_exact_conclude(const gp_reduce_args *args, gp_exact *sum) {
    if (args->carry)
        gp_exact_merge(sum, &args->state->exact);
    if (args->result)
        gp_finish_exact(&args->reduction, sum, args->result);
    else
        args->state->exact = *sum;
}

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
    bool bypass_cache; /* this core will not read `to` again */
} gp_copy_args;

/* An item passes if its bits, read as an unsigned integer, have bits - low <= span in some range,
   wrapping at the item's width. So one kernel for each item size serves every dtype. */
typedef struct {
    int count;
    struct {
        uint64_t low, span;
    } ranges[GP_MAX_RANGES];
} gp_predicate;

typedef struct {
    const void *x;
    int64_t itemsize, count; /* items of 1, 2, 4 or 8 bytes */
    uint8_t *mask;
    gp_predicate predicate;
} gp_test_args;

typedef struct {
    const void *x;
    int64_t itemsize, count; /* items of 1, 2, 4 or 8 bytes */
    const uint8_t *mask;     /* one byte for each `row_items` items; NULL to use the predicate */
    int64_t row_items;
    bool ordered;
    void *out;
    int64_t capacity; /* a GPU stores no more items than this; the CPU needs room for all */
    int64_t *kept;
    void *scratch; /* of gp_compact_scratch_bytes */
    gp_predicate predicate;
} gp_compact_args;

GP_INLINE int64_t gp_compact_scratch_bytes(int64_t count) {
    return 64 + count / 256;
}

/* The overlap demo's load: `rounds` steps of item = item * multiplier + increment. */
typedef struct {
    uint32_t *items;
    int64_t count;
    uint32_t multiplier, increment, rounds;
} gp_churn_args;

typedef struct {
    gp_status (*reduce)(const gp_launch *, const gp_reduce_args *);
    gp_status (*sum_exactly)(const gp_launch *, const gp_reduce_args *);
    gp_status (*saxpy)(const gp_launch *, const gp_saxpy_args *);
    gp_status (*promote)(const gp_launch *, const gp_promote_args *);
    gp_status (*copy)(const gp_launch *, const gp_copy_args *);
    gp_status (*test)(const gp_launch *, const gp_test_args *);
    gp_status (*compact)(const gp_launch *, const gp_compact_args *);
    gp_status (*churn)(const gp_launch *, const gp_churn_args *); /* GPUs only */
} gp_kernels;

#endif
