#include "cpu/kernels/evaluate.h"

int64_t GP_CPU(evaluate_scratch_bytes)(const gp_evaluate_args *args) {
    return GP_CPU(machine_bytes)(&args->x);
}

gp_status GP_CPU(evaluate)(const gp_context *context, const gp_evaluate_args *args) {
    (void)context;
    gp_dtype dtype = args->x.program.dtype;
    gp_machine m;
    GP_CPU(start_machine)(&m, &args->x, args->count, args->scratch);
    for (int64_t first = 0, count; first < args->count; first += count) {
        count = gp_block_length(&m, args->count - first);
        char *out = (char *)args->out + first * gp_dtype_size(dtype);
        if (count >= GP_GROUP && dtype == gp_computed_dtype(dtype))
            GP_CPU(run_block)(&m, first, count, out);
        else
            GP_CPU(write_block)(out, dtype, GP_CPU(run_block)(&m, first, count, NULL), count);
    }
    return GP_OK;
}
