// A thread for each word of the result, with several loads in flight.
#include "common/divisor.cuh"

namespace {

constexpr int THREADS = 256, BATCH = 4;

template <typename Word>
__global__ void __launch_bounds__(THREADS)
    take(const __grid_constant__ gp_take_args args, int64_t words, Divisor width, Divisor height) {
    int64_t first = int64_t(blockIdx.x) * (THREADS * BATCH) + threadIdx.x;
    const char *sources[BATCH];
#pragma unroll
    for (int i = 0; i < BATCH; i++) {
        int64_t a = gp_min(first + i * THREADS, words - 1), c = width.divide(a),
                b = height.divide(a);
        sources[i] = gp_taken_row(&args, a, b) +
                     gp_group_offset(&args.groups[GP_INNER], args.start[GP_INNER] + c);
    }
    Word taken[BATCH];
#pragma unroll
    for (int i = 0; i < BATCH; i++)
        taken[i] = *reinterpret_cast<const Word *>(sources[i]);
#pragma unroll
    for (int i = 0; i < BATCH; i++)
        if (first + i * THREADS < words)
            static_cast<Word *>(args.out)[first + i * THREADS] = taken[i];
}

} // namespace

gp_status gp_cuda_take(const gp_context *context, const gp_take_args *args) {
    int64_t words = args->shape[GP_OUTER] * args->shape[GP_INDEXED] * args->shape[GP_INNER];
    auto launch = [&](auto word) {
        return launch_kernel(context, "take kernel", take<decltype(word)>,
                             gp_ceil_div(words, THREADS * BATCH), THREADS, *args, words,
                             Divisor(args->shape[GP_INNER]), Divisor(args->shape[GP_INDEXED]));
    };
    return args->word == 16 ? launch(uint4()) : with_word(args->word, launch);
}
