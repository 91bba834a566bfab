#include "common/common.cuh"

#include "math/bits.h"

namespace {

constexpr int THREADS = 256;

__global__ void __launch_bounds__(THREADS)
    unpack_bits(const uint8_t *bits, uint64_t *out, int64_t words) {
    int64_t i = int64_t(blockIdx.x) * THREADS + threadIdx.x;
    if (i < words)
        out[i] = gp_bools_of_bits(bits[i]);
}

} // namespace

gp_status gp_cuda_unpack_bits(const gp_context *context, const gp_unpack_bits_args *args) {
    int64_t words = gp_ceil_div(args->count, 8);
    return launch_kernel(context, "unpack_bits kernel", unpack_bits, gp_ceil_div(words, THREADS),
                         THREADS, args->bits, reinterpret_cast<uint64_t *>(args->out), words);
}
