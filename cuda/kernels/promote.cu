// One kernel for every pair of dtypes: all threads take the same way through the switches.
#include "common/common.cuh"

namespace {

constexpr int THREADS = 256;

__global__ void __launch_bounds__(THREADS) promote(gp_promote_args args) {
    for (int64_t i = thread_in_grid(); i < args.count; i += threads_in_grid())
        gp_promote(args.to, args.to_dtype, args.from, args.from_dtype, i);
}

} // namespace

gp_status gp_cuda_promote(const gp_context *context, const gp_promote_args *args) {
    GP_TRY(gp_check_promotion(args));
    return launch_kernel(context, "promote kernel", promote, gp_ceil_div(args->count, 4 * THREADS),
                         THREADS, *args);
}
