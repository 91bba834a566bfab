/* What the reduction kernels of both back ends take, and how they hand over an output. */
#ifndef GP_REDUCE_ARGS_H
#define GP_REDUCE_ARGS_H

#include "math/predicate.h"
#include "math/reduction.h"

/* An operand of shape (outer, rows, columns). Its steps count items, and may have any value. */
typedef struct {
    const void *data;
    int64_t outer, row, column;
} gp_strided;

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

/* Reduces the rows, which leaves outer * columns outputs. */
typedef struct {
    gp_sink sink;
    gp_exact_request *requests; /* for `sum_exactly`, in place of the sink's arrays */
    int64_t outer, rows, columns;
    int64_t first_row;  /* the index of row 0 in the whole array */
    gp_strided x, mask; /* mask.data may be NULL */
    void *scratch;      /* of gp_reduce_scratch_bytes, unless the reduction is flat */
    bool has_predicate;
    gp_predicate predicate;
} gp_reduce_args;

enum {
    GP_CPU_REDUCE_SCRATCH = 136 << 10,
    GP_MOST_SLICES = 2048,      /* into which a GPU cuts the rows */
    GP_MOST_PARTIALS = 1 << 18, /* of all the slices together */
    GP_ITEMS_PER_PARTIAL = 128, /* at the least */
};

GP_INLINE int64_t gp_most_partials(int64_t items, int64_t outputs) {
    return gp_min(gp_min(items / GP_ITEMS_PER_PARTIAL, GP_MOST_PARTIALS),
                  gp_min(outputs, GP_MOST_PARTIALS) * GP_MOST_SLICES);
}

GP_INLINE int64_t gp_reduce_scratch_bytes(bool on_gpu, int64_t items, int64_t outputs) {
    return on_gpu ? gp_most_partials(items, outputs) * (int64_t)sizeof(gp_partial)
                  : (int64_t)GP_CPU_REDUCE_SCRATCH;
}

/* Whether the back ends have a kernel of its own for a whole contiguous array with no selection. */
GP_INLINE bool gp_has_flat_kernel(const gp_reduction *reduction) {
    return reduction->accumulator < GP_MOMENTS &&
           (reduction->accumulator != GP_FLOAT_PRODUCT || gp_is_float(reduction->dtype));
}

/* Whether each output is such an array. */
GP_INLINE bool gp_reduces_flat_rows(const gp_reduce_args *args) {
    return gp_has_flat_kernel(&args->sink.reduction) && args->columns == 1 &&
           (args->x.row == 1 || args->rows == 1) && !args->mask.data && !args->has_predicate;
}

/* Where the items of an output begin. */
GP_INLINE int64_t gp_offset_of(const gp_reduce_args *args, const gp_strided *operand,
                               int64_t output) {
    return output / args->columns * operand->outer + output % args->columns * operand->column;
}

/* `flag` is the item's place in the mask. */
GP_INLINE bool gp_is_selected(const gp_reduce_args *args, uint64_t bits, int64_t flag) {
    if (args->mask.data)
        return ((const uint8_t *)args->mask.data)[flag] != 0;
    return !args->has_predicate ||
           gp_passes(&args->predicate, bits, gp_dtype_size(args->sink.reduction.dtype));
}

/* The exact pass over one output, by one thread. Returns how many items were selected. */
GP_INLINE int64_t gp_sum_output_exactly(const gp_reduce_args *args, int64_t output, gp_exact *sum) {
    gp_dtype dtype = args->sink.reduction.dtype;
    int64_t item = gp_offset_of(args, &args->x, output), count = 0;
    int64_t flag = gp_offset_of(args, &args->mask, output);
    memset(sum, 0, sizeof *sum);
    for (int64_t row = 0; row < args->rows; row++, item += args->x.row, flag += args->mask.row) {
        if (!gp_is_selected(args, gp_load_bits(args->x.data, gp_dtype_size(dtype), item), flag))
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
    if (accumulator > GP_MOMENTS || sink->partials) {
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
