/* What the reduction kernels of both back ends take, and how they hand over an output. */
#ifndef GP_REDUCE_ARGS_H
#define GP_REDUCE_ARGS_H

#include "backend/filter.h"
#include "math/expansion.h"
#include "math/reduction.h"

/* Where the outputs go, contiguous and in C order. One of the two arrays is NULL. */
typedef struct {
    gp_reduction reduction;
    gp_partial *partials;
    void *results;
    bool *too_few;   /* if not NULL, is set when a result has too few items */
    uint64_t serial; /* greater for each launch, so that its kernels can tell their own signals */
} gp_sink;

/* One output's share of the exact pass. */
typedef struct {
    gp_exact sum;
    int64_t wanted; /* set by the host; the other sums are left alone */
} gp_exact_request;

enum { GP_MOST_UNEVEN_AXES = 4 };

/* Its steps count items of the values and of the mask. */
typedef struct {
    int64_t length, x, mask;
} gp_axis;

typedef struct {
    int count;
    gp_axis axes[GP_MOST_UNEVEN_AXES]; /* fastest first, and each longer than 1 */
} gp_axis_list;

/* Reduces the rows, which leaves outer * columns outputs. Results are final: a sum that the fast
   pass cannot decide is redone exactly. */
typedef struct {
    gp_sink sink;
    /* `sum_exactly` fills one of these, in place of the sink's arrays. */
    gp_exact_request *requests;
    gp_expansion *expansions; /* of all the outputs, which should have few rows */
    int64_t outer, rows, columns;
    int64_t first_row; /* the index of row 0 in the whole array */
    gp_strided x;
    void *scratch;
    /* Only a GPU takes outputs or rows that are not evenly spaced. Then these give their places,
       and the steps of `x` and of the mask mean nothing. Otherwise both are empty. */
    gp_axis_list kept, reduced;
    gp_filter filter;
} gp_reduce_args, gp_sum_exactly_args;

GP_INLINE bool gp_is_uneven(const gp_reduce_args *args) {
    return args->kept.count + args->reduced.count > 0;
}

/* Whether each output is a contiguous run with no filter, of a kind that has a flat kernel. */
GP_INLINE bool gp_reduces_flat_rows(const gp_reduce_args *args) {
    const gp_reduction *reduction = &args->sink.reduction;
    return !gp_has_moments(reduction->accumulator) &&
           (reduction->accumulator != GP_FLOAT_PRODUCT || gp_is_float(reduction->dtype)) &&
           args->columns == 1 && (args->x.row == 1 || args->rows == 1) &&
           gp_filter_keeps_all(&args->filter) && !gp_is_uneven(args);
}

/* Whether the chunk is one such run. Then so is any part of it, and no back end needs scratch. */
GP_INLINE bool gp_reduces_one_run(const gp_reduce_args *args) {
    return args->outer == 1 && gp_reduces_flat_rows(args);
}

/* Where an item lies in the values and in the mask. */
typedef struct {
    int64_t x, mask;
} gp_place;

GP_INLINE gp_place gp_place_along(const gp_axis_list *list, gp_place place, int64_t number) {
    for (int i = 0; i < list->count; i++) {
        int64_t rest = i + 1 < list->count ? number / list->axes[i].length : 0;
        int64_t position = number - rest * list->axes[i].length;
        place.x += position * list->axes[i].x;
        place.mask += position * list->axes[i].mask;
        number = rest;
    }
    return place;
}

/* That of an output's first item. */
GP_INLINE gp_place gp_place_of_output(const gp_reduce_args *args, int64_t output) {
    gp_place place = {0, 0};
    if (gp_is_uneven(args))
        return gp_place_along(&args->kept, place, output);
    int64_t outer = output / args->columns, column = output % args->columns;
    place.x = outer * args->x.outer + column * args->x.column;
    place.mask = outer * args->filter.mask.outer + column * args->filter.mask.column;
    return place;
}

GP_INLINE gp_place gp_place_of_row(const gp_reduce_args *args, gp_place first, int64_t row) {
    if (args->reduced.count)
        return gp_place_along(&args->reduced, first, row);
    first.x += row * args->x.row;
    first.mask += row * args->filter.mask.row;
    return first;
}

/* Returns whether the item is selected. */
GP_INLINE bool gp_load_row(const gp_reduce_args *args, gp_place first, int64_t row, double *value) {
    gp_dtype dtype = args->sink.reduction.dtype;
    int size = gp_dtype_size(dtype);
    gp_place at = gp_place_of_row(args, first, row);
    *value = gp_load_double(args->x.data, dtype, at.x);
    return gp_filter_keeps(&args->filter, gp_load_bits(args->x.data, size, at.x), size, at.mask);
}

GP_INLINE void gp_expand_output(const gp_reduce_args *args, int64_t output) {
    gp_place first = gp_place_of_output(args, output);
    gp_expansion sum = {{0}};
    for (int64_t row = 0; row < args->rows; row++) {
        double value;
        if (gp_load_row(args, first, row, &value))
            gp_expansion_add(&sum, value);
    }
    args->expansions[output] = sum;
}

/* The exact pass over one output, by one thread. Returns how many items were selected. */
GP_INLINE int64_t gp_sum_output_exactly(const gp_reduce_args *args, int64_t output, gp_exact *sum) {
    gp_place first = gp_place_of_output(args, output);
    int64_t count = 0;
    memset(sum, 0, sizeof *sum);
    for (int64_t row = 0; row < args->rows; row++) {
        double value;
        if (!gp_load_row(args, first, row, &value))
            continue;
        gp_exact_add(sum, value);
        if (++count % GP_ADDS_PER_CARRY == 0)
            gp_exact_carry(sum);
    }
    return count;
}

GP_INLINE void gp_store_result(const gp_sink *sink, int64_t output, uint64_t bits) {
    gp_dtype dtype = sink->reduction.result_dtype;
    gp_store_bits((char *)sink->results + output * gp_dtype_size(dtype), dtype, bits);
}

/* Returns false, with nothing stored, for a result that needs the exact pass. */
GP_INLINE bool gp_emit(const gp_sink *sink, gp_accumulator accumulator, int64_t output,
                       const gp_partial *partial) {
    if (gp_is_stats(accumulator) || sink->partials) {
        sink->partials[output] = *partial;
        return true;
    }
    if (sink->too_few && partial->count <= sink->reduction.too_few_count)
        *sink->too_few = true;
    uint64_t bits;
    bool decided = gp_finish(&sink->reduction, accumulator, partial, &bits);
    if (decided)
        gp_store_result(sink, output, bits);
    return decided;
}

#endif
