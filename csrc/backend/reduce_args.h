/* What the reduction kernels of both back ends take, and how they hand over an output. */
#ifndef GP_REDUCE_ARGS_H
#define GP_REDUCE_ARGS_H

#include "backend/filter.h"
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

/* Reduces the rows, which leaves outer * columns outputs. Results are final: a sum that the fast
   pass cannot decide is redone exactly. */
typedef struct {
    gp_sink sink;
    gp_exact_request *requests; /* for `sum_exactly`, in place of the sink's arrays */
    int64_t outer, rows, columns;
    int64_t first_row; /* the index of row 0 in the whole array */
    gp_strided x;
    void *scratch;
    gp_filter filter;
} gp_reduce_args, gp_sum_exactly_args;

/* Whether each output is a contiguous run with no filter, of a kind that has a flat kernel. */
GP_INLINE bool gp_reduces_flat_rows(const gp_reduce_args *args) {
    const gp_reduction *reduction = &args->sink.reduction;
    return !gp_has_moments(reduction->accumulator) &&
           (reduction->accumulator != GP_FLOAT_PRODUCT || gp_is_float(reduction->dtype)) &&
           args->columns == 1 && (args->x.row == 1 || args->rows == 1) &&
           gp_filter_keeps_all(&args->filter);
}

/* Whether the chunk is one such run. Then so is any part of it, and no back end needs scratch. */
GP_INLINE bool gp_reduces_one_run(const gp_reduce_args *args) {
    return args->outer == 1 && gp_reduces_flat_rows(args);
}

/* Where the items of an output begin. */
GP_INLINE int64_t gp_offset_of(const gp_reduce_args *args, const gp_strided *operand,
                               int64_t output) {
    return output / args->columns * operand->outer + output % args->columns * operand->column;
}

/* The exact pass over one output, by one thread. Returns how many items were selected. */
GP_INLINE int64_t gp_sum_output_exactly(const gp_reduce_args *args, int64_t output, gp_exact *sum) {
    gp_dtype dtype = args->sink.reduction.dtype;
    int size = gp_dtype_size(dtype);
    int64_t item = gp_offset_of(args, &args->x, output), count = 0;
    int64_t flag = gp_offset_of(args, &args->filter.mask, output);
    memset(sum, 0, sizeof *sum);
    for (int64_t row = 0; row < args->rows;
         row++, item += args->x.row, flag += args->filter.mask.row) {
        if (!gp_filter_keeps(&args->filter, gp_load_bits(args->x.data, size, item), size, flag))
            continue;
        gp_exact_add(sum, gp_load_double(args->x.data, dtype, item));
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
