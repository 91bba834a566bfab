/* Every reduction as a partial result that merges with others and is then finished. */
#ifndef GP_REDUCTION_H
#define GP_REDUCTION_H

#include "math/enclosure.h"
#include "math/exact.h"
#include "math/extreme.h"
#include "math/product.h"

/* In the order of OPS in pygpuprim/_reduce.py. */
typedef enum {
    GP_SUM,
    GP_PROD,
    GP_MEAN,
    GP_MIN,
    GP_MAX,
    GP_ARGMIN,
    GP_ARGMAX,
    GP_ANY,
    GP_ALL,
    GP_COUNT_NONZERO,
} gp_reduce_op;

typedef struct {
    gp_reduce_op op;
    gp_dtype dtype, result_dtype;
    int64_t count; /* of the whole array */
} gp_reduction;

/* What a kernel accumulates; several operations share each. */
typedef enum {
    GP_FLOAT_SUM,
    GP_INTEGER_SUM,
    GP_NONZERO_COUNT,
    GP_FLOAT_PRODUCT,
    GP_INTEGER_PRODUCT,
    GP_EXTREME,
} gp_accumulator;

typedef union {
    gp_enclosure enclosure;
    __int128 total; /* wide enough that a mean never wraps */
    gp_product product;
    uint64_t wrapped_product;
    gp_extreme extreme;
} gp_partial;

GP_INLINE gp_accumulator gp_accumulator_of(const gp_reduction *reduction) {
    switch (reduction->op) {
    case GP_SUM:
    case GP_MEAN:
        if (reduction->dtype == GP_BOOL)
            return GP_NONZERO_COUNT;
        return gp_is_float(reduction->dtype) ? GP_FLOAT_SUM : GP_INTEGER_SUM;
    case GP_PROD:
        if (reduction->dtype == GP_BOOL)
            return GP_NONZERO_COUNT;
        return gp_is_float(reduction->dtype) ? GP_FLOAT_PRODUCT : GP_INTEGER_PRODUCT;
    case GP_ANY:
    case GP_ALL:
    case GP_COUNT_NONZERO:
        return GP_NONZERO_COUNT;
    default:
        return GP_EXTREME;
    }
}

GP_INLINE uint64_t gp_reduction_flip(const gp_reduction *reduction) {
    return gp_key_flip(reduction->dtype, reduction->op == GP_MIN || reduction->op == GP_ARGMIN);
}

GP_INLINE gp_partial gp_partial_of_nothing(gp_accumulator accumulator) {
    gp_partial partial = {{0, 0, 0, 0}};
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
    if (accumulator == GP_FLOAT_SUM)
        gp_enclosure_merge(&partial->enclosure, &other->enclosure);
    else if (accumulator == GP_FLOAT_PRODUCT)
        partial->product = gp_product_merge(partial->product, other->product);
    else if (accumulator == GP_INTEGER_PRODUCT)
        partial->wrapped_product *= other->wrapped_product;
    else if (accumulator == GP_EXTREME)
        partial->extreme = gp_extreme_merge(partial->extreme, other->extreme);
    else
        partial->total += other->total;
}

/* The dtype that the exact sum is rounded to. */
GP_INLINE gp_dtype gp_sum_dtype(const gp_reduction *reduction) {
    return reduction->op == GP_MEAN ? GP_F64 : reduction->result_dtype;
}

GP_INLINE uint64_t gp_finish_sum(const gp_reduction *reduction, double sum) {
    if (reduction->op == GP_MEAN)
        sum = reduction->count ? sum / (double)reduction->count : (double)NAN;
    return gp_narrow(sum, reduction->result_dtype);
}

GP_INLINE uint64_t gp_finish_total(const gp_reduction *reduction, __int128 total) {
    if (reduction->op == GP_ALL || reduction->op == GP_PROD)
        total = total == reduction->count;
    if (gp_is_float(reduction->result_dtype))
        return gp_finish_sum(reduction, (double)total);
    return reduction->result_dtype == GP_BOOL ? total != 0 : (uint64_t)total;
}

/* Stores the result, or returns false for a float sum that needs the exact pass. */
GP_INLINE bool gp_finish(const gp_reduction *reduction, const gp_partial *partial, void *result) {
    uint64_t bits;
    double sum;
    switch (gp_accumulator_of(reduction)) {
    case GP_FLOAT_SUM:
        if (!gp_enclosure_decide(&partial->enclosure, gp_sum_dtype(reduction), &sum))
            return false;
        bits = gp_finish_sum(reduction, sum);
        break;
    case GP_FLOAT_PRODUCT:
        bits = gp_narrow(gp_product_value(partial->product), reduction->result_dtype);
        break;
    case GP_INTEGER_PRODUCT:
        bits = partial->wrapped_product;
        break;
    case GP_EXTREME:
        bits =
            reduction->op == GP_ARGMIN || reduction->op == GP_ARGMAX
                ? (uint64_t)partial->extreme.index
                : gp_key_item(partial->extreme.key, reduction->dtype, gp_reduction_flip(reduction));
        break;
    default:
        bits = gp_finish_total(reduction, partial->total);
    }
    gp_store_bits(result, reduction->result_dtype, bits);
    return true;
}

GP_INLINE void gp_finish_exact(const gp_reduction *reduction, gp_exact *sum, void *result) {
    gp_store_bits(result, reduction->result_dtype,
                  gp_finish_sum(reduction, gp_exact_round(sum, gp_sum_dtype(reduction))));
}

#endif
