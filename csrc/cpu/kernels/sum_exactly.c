/* The exact pass of a float sum. */
#include "cpu/kernels/reduce_columns.h"

GP_INLINE void add_all(gp_exact *restrict sum, const gp_reduce_args *args, int64_t first,
                       gp_dtype dtype) {
    const void *x = args->x.data;
    for (int64_t row = 0, rows = args->rows, step = args->x.row; row < rows; row++)
        gp_exact_add(sum, gp_load_double(x, dtype, first + row * step));
}

/* As gp_sum_output_exactly, which looks at the filter and the dtype for each item. */
static int64_t sum_output(const gp_reduce_args *args, int64_t output, gp_exact *sum) {
    gp_dtype dtype = args->sink.reduction.dtype;
    if (!gp_filter_keeps_all(&args->filter) || dtype == GP_F16 || args->rows >= GP_ADDS_PER_CARRY)
        return gp_sum_output_exactly(args, output, sum);
    memset(sum, 0, sizeof *sum);
    if (dtype == GP_F64)
        add_all(sum, args, gp_place_of_output(args, output).x, GP_F64);
    else
        add_all(sum, args, gp_place_of_output(args, output).x, GP_F32);
    return args->rows;
}

void GP_CPU(finish_exactly)(const gp_reduce_args *args, int64_t output) {
    gp_exact sum;
    int64_t count = sum_output(args, output, &sum);
    gp_store_result(&args->sink, output, gp_finish_exact(&args->sink.reduction, &sum, count));
}

gp_status GP_CPU(sum_exactly)(const gp_context *context, const gp_reduce_args *args) {
    (void)context;
    for (int64_t output = 0; output < args->outer * args->columns; output++)
        if (args->expansions)
            gp_expand_output(args, output);
        else if (args->requests[output].wanted)
            sum_output(args, output, &args->requests[output].sum);
    return GP_OK;
}
