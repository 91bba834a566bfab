// What is done with whole records: merging them, and reading results off them.
#include "common/common.cuh"

namespace {

constexpr int THREADS = 128;

__global__ void __launch_bounds__(THREADS)
    merge_records(const __grid_constant__ gp_group_merge_args args) {
    int64_t i = thread_in_grid(), columns = args.to_field.columns;
    if (i < args.count * columns)
        gp_merge_cell(&args, args.to_field.kind, i / columns, i % columns);
}

template <bool HAS_VARIANCE>
__global__ void __launch_bounds__(THREADS)
    finish_groups(const __grid_constant__ gp_group_finish_args args) {
    int64_t i = thread_in_grid();
    if (i < args.count)
        gp_store_bits(static_cast<char *>(args.out) + i * gp_dtype_size(args.dtype), args.dtype,
                      gp_group_result_of(&args, args.first + i, HAS_VARIANCE));
}

} // namespace

gp_status gp_cuda_group_merge(const gp_context *context, const gp_group_merge_args *args) {
    return launch_kernel(context, "kernel that merges groups", merge_records,
                         gp_ceil_div(args->count * args->to_field.columns, THREADS), THREADS,
                         *args);
}

gp_status gp_cuda_group_finish(const gp_context *context, const gp_group_finish_args *args) {
    return launch_kernel(context, "kernel that finishes groups",
                         gp_finishes_variance(args) ? finish_groups<true> : finish_groups<false>,
                         gp_ceil_div(args->count, THREADS), THREADS, *args);
}
