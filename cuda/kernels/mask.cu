// A predicate's mask.
#include "common/predicate.cuh"

namespace {

constexpr int THREADS = 256;
constexpr int MASK_ITEMS = 8;

template <typename Item>
__global__ void __launch_bounds__(THREADS) mask(const __grid_constant__ gp_mask_args args) {
    for (int64_t first = int64_t(blockIdx.x) * (THREADS * MASK_ITEMS) + threadIdx.x;
         first < args.count; first += threads_in_grid() * MASK_ITEMS) {
        Item items[MASK_ITEMS];
#pragma unroll
        for (int i = 0; i < MASK_ITEMS; i++)
            items[i] = first + i * THREADS < args.count
                           ? static_cast<const Item *>(args.x)[first + i * THREADS]
                           : Item();
        unsigned flags = passing(items, args.predicate);
#pragma unroll
        for (int i = 0; i < MASK_ITEMS; i++)
            if (first + i * THREADS < args.count)
                args.mask[first + i * THREADS] = flags >> i & 1;
    }
}

} // namespace

gp_status gp_cuda_mask(const gp_context *context, const gp_mask_args *args) {
    return with_word(args->itemsize, [&](auto word) {
        return launch_kernel(context, "predicate kernel", mask<decltype(word)>,
                             gp_ceil_div(args->count, THREADS * MASK_ITEMS), THREADS, *args);
    });
}
