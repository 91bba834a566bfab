// The overlap demo's load, which as the smallest kernel also serves to probe a GPU.
#include "common/common.cuh"

namespace {

constexpr int THREADS = 256;

__global__ void __launch_bounds__(THREADS) busy_loop(gp_busy_loop_args args) {
    for (int64_t i = thread_in_grid(); i < args.count; i += threads_in_grid()) {
        uint32_t item = args.items[i];
        for (uint32_t round = 0; round < args.rounds; round++)
            item = item * args.multiplier + args.increment;
        args.items[i] = item;
    }
}

} // namespace

gp_status gp_cuda_busy_loop(const gp_context *context, const gp_busy_loop_args *args) {
    return launch_kernel(context, "busy_loop kernel", busy_loop, gp_ceil_div(args->count, THREADS),
                         THREADS, *args);
}

cudaError_t gp_cuda_probe(void) {
    cudaFuncAttributes attributes;
    return cudaFuncGetAttributes(&attributes, busy_loop);
}
