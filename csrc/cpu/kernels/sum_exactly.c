/* The exact pass of a float sum. */
#include "cpu/kernels/reduce_columns.h"

void GP_CPU(finish_exactly)(const gp_reduce_args *args, int64_t output) {
    gp_exact sum;
    int64_t count = gp_sum_output_exactly(args, output, &sum);
    gp_store_result(&args->sink, output, gp_finish_exact(&args->sink.reduction, &sum, count));
}

gp_status GP_CPU(sum_exactly)(const gp_context *context, const gp_reduce_args *args) {
    (void)context;
    for (int64_t output = 0; output < args->outer * args->columns; output++)
        if (args->requests[output].wanted)
            gp_sum_output_exactly(args, output, &args->requests[output].sum);
    return GP_OK;
}
