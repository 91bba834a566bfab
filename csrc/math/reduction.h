/* Every reduction as a partial result that merges with others and is then finished. */
#ifndef GP_REDUCTION_H
#define GP_REDUCTION_H

#include "math/enclosure.h"
#include "math/exact.h"
#include "math/extreme.h"
#include "math/moments.h"
#include "math/product.h"

/* Each with its name in Python. `stats` is never finished itself: its partial results serve sum,
   mean, min, max, var, std and count, which is only ever read off an aggregate. */
/* clang-format off */
#define GP_REDUCE_OPS(X) \
    X(GP_SUM, sum) X(GP_PROD, prod) X(GP_MEAN, mean) \
    X(GP_MIN, min) X(GP_MAX, max) X(GP_ARGMIN, argmin) X(GP_ARGMAX, argmax) \
    X(GP_ANY, any) X(GP_ALL, all) X(GP_COUNT_NONZERO, count_nonzero) \
    X(GP_VAR, var) X(GP_STD, std) X(GP_STATS, stats) X(GP_COUNT, count)
/* clang-format on */

#define GP_REDUCE_OP_CODE(code, name) code,
typedef enum { GP_REDUCE_OPS(GP_REDUCE_OP_CODE) } gp_reduce_op;

/* What a kernel accumulates; several operations share each. */
typedef enum {
    GP_FLOAT_SUM,
    GP_INTEGER_SUM,
    GP_NONZERO_COUNT,
    GP_FLOAT_PRODUCT,
    GP_INTEGER_PRODUCT,
    GP_EXTREME,
    GP_MOMENTS,
    GP_FLOAT_STATS,
    GP_INTEGER_STATS,
} gp_accumulator;

typedef struct {
    gp_reduce_op op;
    gp_accumulator accumulator;
    gp_dtype dtype, result_dtype;
    int64_t initial_key; /* of min or max; INT64_MIN for none */
    double ddof;
    int64_t too_few_count; /* an output of this many items or fewer has no proper value */
    bool too_few_is_nan;   /* for a variance, which is otherwise divided by zero */
} gp_reduction;

/* A pickled Stats holds these as they lie, so a change of layout needs a new format version. */
typedef struct {
    union {
        gp_enclosure enclosure;
        __int128 total; /* wide enough that a mean never wraps */
        gp_product product;
        uint64_t wrapped_product;
        gp_extreme extreme;
    };
    int64_t count;
    int64_t min_key, max_key; /* for stats */
    gp_moments moments;
} gp_partial;

GP_INLINE gp_accumulator gp_accumulator_for(gp_reduce_op op, gp_dtype dtype,
                                            gp_dtype result_dtype) {
    switch (op) {
    case GP_SUM:
    case GP_MEAN:
        if (dtype == GP_BOOL)
            return GP_NONZERO_COUNT;
        return gp_is_float(dtype) ? GP_FLOAT_SUM : GP_INTEGER_SUM;
    case GP_PROD:
        if (dtype == GP_BOOL)
            return GP_NONZERO_COUNT;
        return gp_is_float(result_dtype) ? GP_FLOAT_PRODUCT : GP_INTEGER_PRODUCT;
    case GP_ANY:
    case GP_ALL:
    case GP_COUNT_NONZERO:
    case GP_COUNT:
        return GP_NONZERO_COUNT;
    case GP_VAR:
    case GP_STD:
        return GP_MOMENTS;
    case GP_STATS:
        return gp_is_float(dtype) ? GP_FLOAT_STATS : GP_INTEGER_STATS;
    default:
        return GP_EXTREME;
    }
}

GP_TRAIT bool gp_is_stats(gp_accumulator accumulator) {
    return accumulator == GP_FLOAT_STATS || accumulator == GP_INTEGER_STATS;
}

GP_TRAIT bool gp_has_moments(gp_accumulator accumulator) {
    return accumulator == GP_MOMENTS || gp_is_stats(accumulator);
}

/* Whether merging partial results rounds, so that their order shows in the last bits. */
GP_TRAIT bool gp_is_order_sensitive(gp_accumulator accumulator) {
    return accumulator == GP_FLOAT_PRODUCT || gp_has_moments(accumulator);
}

GP_TRAIT bool gp_has_enclosure(gp_accumulator accumulator) {
    return accumulator == GP_FLOAT_SUM || accumulator == GP_FLOAT_STATS;
}

GP_INLINE bool gp_finds_index(const gp_reduction *reduction) {
    return reduction->op == GP_ARGMIN || reduction->op == GP_ARGMAX;
}

GP_INLINE uint64_t gp_reduction_flip(const gp_reduction *reduction) {
    return gp_key_flip(reduction->dtype, reduction->op == GP_MIN || reduction->op == GP_ARGMIN);
}

GP_INLINE gp_partial gp_partial_of_nothing(gp_accumulator accumulator) {
    gp_partial partial = {{{0, 0, 0, 0}}, 0, INT64_MIN, INT64_MIN, {0, 0, 0}};
    if (accumulator == GP_FLOAT_PRODUCT)
        partial.product = gp_product_of_nothing();
    else if (accumulator == GP_INTEGER_PRODUCT)
        partial.wrapped_product = 1;
    else if (accumulator == GP_EXTREME)
        partial.extreme = gp_extreme_of_nothing();
    return partial;
}

GP_INLINE void gp_partial_merge(gp_accumulator accumulator, gp_partial *partial,
                                const gp_partial *other) {
    if (gp_has_enclosure(accumulator))
        gp_enclosure_merge(&partial->enclosure, &other->enclosure);
    else if (accumulator == GP_FLOAT_PRODUCT)
        partial->product = gp_product_merge(partial->product, other->product);
    else if (accumulator == GP_INTEGER_PRODUCT)
        partial->wrapped_product *= other->wrapped_product;
    else if (accumulator == GP_EXTREME)
        partial->extreme = gp_extreme_merge(partial->extreme, other->extreme);
    else if (accumulator != GP_MOMENTS)
        partial->total += other->total;

    if (gp_has_moments(accumulator))
        partial->moments =
            gp_moments_merge(partial->moments, partial->count, other->moments, other->count);
    if (gp_is_stats(accumulator)) {
        partial->min_key = gp_max(partial->min_key, other->min_key);
        partial->max_key = gp_max(partial->max_key, other->max_key);
    }
    partial->count += other->count;
}

/* The dtype that the exact sum is rounded to. */
GP_INLINE gp_dtype gp_sum_dtype(const gp_reduction *reduction) {
    return reduction->op == GP_MEAN ? GP_F64 : reduction->result_dtype;
}

GP_INLINE uint64_t gp_finish_sum(const gp_reduction *reduction, double sum, int64_t count) {
    if (reduction->op == GP_MEAN)
        sum = count ? sum / (double)count : (double)NAN;
    return gp_narrow(sum, reduction->result_dtype);
}

GP_INLINE uint64_t gp_finish_total(const gp_reduction *reduction, __int128 total, int64_t count) {
    if (reduction->op == GP_ALL || reduction->op == GP_PROD)
        total = total == count;
    if (gp_is_float(reduction->result_dtype))
        return gp_finish_sum(
            reduction, total == (int64_t)total ? (double)(int64_t)total : (double)total, count);
    return reduction->result_dtype == GP_BOOL ? total != 0 : (uint64_t)total;
}

GP_INLINE uint64_t gp_finish_extreme(const gp_reduction *reduction, gp_extreme extreme) {
    if (gp_finds_index(reduction))
        return (uint64_t)extreme.index;
    return gp_key_item(gp_max(extreme.key, reduction->initial_key), reduction->dtype,
                       gp_reduction_flip(reduction));
}

GP_INLINE uint64_t gp_finish_moments(const gp_reduction *reduction, const gp_partial *partial) {
    double variance = gp_variance(partial->moments, partial->count, reduction->ddof);
    if (reduction->too_few_is_nan && partial->count <= reduction->too_few_count)
        variance = (double)NAN;
    return gp_narrow(reduction->op == GP_STD ? sqrt(variance) : variance, reduction->result_dtype);
}

/* Gives the result's bits, or returns false for a float sum that needs the exact pass. Kernels pass
   the reduction's accumulator as a constant. */
GP_INLINE bool gp_finish(const gp_reduction *reduction, gp_accumulator accumulator,
                         const gp_partial *partial, uint64_t *bits) {
    double sum;
    switch (accumulator) {
    case GP_FLOAT_SUM:
        if (!gp_enclosure_decide(&partial->enclosure, gp_sum_dtype(reduction), &sum))
            return false;
        *bits = gp_finish_sum(reduction, sum, partial->count);
        break;
    case GP_FLOAT_PRODUCT:
        *bits = gp_narrow(gp_product_value(partial->product), reduction->result_dtype);
        break;
    case GP_INTEGER_PRODUCT:
        *bits = partial->wrapped_product;
        break;
    case GP_EXTREME:
        *bits = gp_finish_extreme(reduction, partial->extreme);
        break;
    case GP_INTEGER_SUM:
    case GP_NONZERO_COUNT:
        *bits = gp_finish_total(reduction, partial->total, partial->count);
        break;
    default:
        *bits = gp_finish_moments(reduction, partial);
    }
    return true;
}

/* Overwrites `sum`. */
GP_INLINE uint64_t gp_finish_exact(const gp_reduction *reduction, gp_exact *sum, int64_t count) {
    return gp_finish_sum(reduction, gp_exact_round(sum, gp_sum_dtype(reduction)), count);
}

#endif
