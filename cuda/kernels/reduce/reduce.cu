// The launches of a reduction: the pass over the data, the merge of its slices, the exact pass.
#include "kernels/reduce/tiling.cuh"

namespace {

constexpr int THREADS = 256;
constexpr int SLICES_PER_THREAD = 4;

__global__ void __launch_bounds__(THREADS)
    merge_slices(const __grid_constant__ gp_sink sink, const gp_partial *partials, int slices,
                 int outputs, int row_threads, Workspace *workspace) {
    __shared__ gp_partial merged[THREADS];
    gp_accumulator kind = sink.reduction.accumulator;
    int width = THREADS / row_threads, output = blockIdx.x * width + threadIdx.x % width;
    gp_partial partial = gp_partial_of_nothing(kind);
    for (int slice = threadIdx.x / width; slice < slices && output < outputs;
         slice += row_threads) {
        gp_partial other = partials[slice * outputs + output];
        gp_partial_merge(kind, &partial, &other);
    }
    merged[threadIdx.x] = partial;
    merge_row_threads(kind, merged, row_threads, width);
    if (int(threadIdx.x) < width && output < outputs)
        emit(sink, kind, output, merged[threadIdx.x], workspace);
}

gp_status merge(const gp_context *context, const gp_reduce_args *args, int64_t slices) {
    if (slices == 1)
        return GP_OK;
    int outputs = int(args->outer * args->columns), row_threads = 1;
    while (row_threads < THREADS && row_threads * SLICES_PER_THREAD < slices)
        row_threads *= 2;
    return launch_kernel(context, "merging kernel", merge_slices,
                         gp_ceil_div(outputs, THREADS / row_threads), THREADS, args->sink,
                         static_cast<const gp_partial *>(args->scratch), int(slices), outputs,
                         row_threads, workspace_of(context));
}

gp_status reduce_in_slices(const gp_context *context, const gp_reduce_args *args) {
    if (suits_flat_lines(args)) {
        GP_TRY(reduce_flat(context, args));
        return merge(context, args, line_slices(context, args));
    }
    Tiling tiling = plan_tiles(context, args);
    bool is_float = gp_is_float(args->sink.reduction.dtype);
    GP_TRY((is_float ? reduce_float_tiles : reduce_integer_tiles)(context, args, tiling));
    return merge(context, args, tiling.slices);
}

} // namespace

int64_t gp_cuda_reduce_scratch_bytes(const gp_reduce_args *args) {
    int64_t outputs = args->outer * args->columns;
    return gp_reduces_one_run(args)
               ? 0
               : most_partials(outputs * args->rows, outputs) * sizeof(gp_partial);
}

gp_status gp_cuda_reduce(const gp_context *context, const gp_reduce_args *args) {
    GP_TRY((gp_reduces_one_run(args) ? reduce_flat : reduce_in_slices)(context, args));
    // Nobody waits to learn whether the exact pass is needed, so it checks, and mostly returns.
    bool may_be_undecided = args->sink.results && args->sink.reduction.accumulator == GP_FLOAT_SUM;
    return may_be_undecided ? gp_cuda_sum_exactly(context, args) : GP_OK;
}
