// A thread for each word of the result, with several loads in flight.
#include "common/divisor.cuh"

namespace {

constexpr int THREADS = 256, BATCH = 4;

template <typename Word>
constexpr int WORDS_PER_THREAD = sizeof(Word) < 4    ? 4 * BATCH
                                 : sizeof(Word) == 4 ? 2 * BATCH
                                                     : BATCH;

// `source_of` takes the number of a word after the thread's first.
template <typename Word, int COUNT, typename SourceOf>
__device__ __forceinline__ void move(Word *out, int64_t room, SourceOf source_of) {
    const char *sources[COUNT];
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        sources[i] = source_of(i * THREADS);
    Word taken[COUNT];
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        taken[i] = *reinterpret_cast<const Word *>(sources[i]);
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        if (i * THREADS < room)
            out[i * THREADS] = taken[i];
}

template <typename Word>
__global__ void __launch_bounds__(THREADS)
    take(const __grid_constant__ gp_take_args args, int64_t words, Divisor width, Divisor height) {
    constexpr int OWN = WORDS_PER_THREAD<Word>;
    const gp_view &inner = args.groups[GP_INNER];
    int64_t first = int64_t(blockIdx.x) * (THREADS * OWN) + threadIdx.x;
    auto source_of = [&](int64_t a, int64_t &column) {
        column = width.divide(a);
        int64_t b = height.divide(a);
        return gp_taken_row(&args, a, b) + gp_group_offset(&inner, args.start[GP_INNER] + column);
    };
    int64_t column;
    if (inner.ndim == 1 && args.shape[GP_INNER] > THREADS * OWN && first < words) {
        const char *start = source_of(first, column);
        if (column + (OWN - 1) * THREADS <
            args.shape[GP_INNER]) // all in one row, so no more divisions
            return move<Word, OWN>(static_cast<Word *>(args.out) + first, THREADS * OWN,
                                   [&](int after) { return start + after * inner.strides[0]; });
    }
#pragma unroll 1
    for (int done = 0; done < OWN && first < words; done += BATCH, first += BATCH * THREADS)
        move<Word, BATCH>(static_cast<Word *>(args.out) + first, words - first, [&](int after) {
            return source_of(gp_min(first + after, words - 1), column);
        });
}

} // namespace

gp_status gp_cuda_take(const gp_context *context, const gp_take_args *args) {
    int64_t words = args->shape[GP_OUTER] * args->shape[GP_INDEXED] * args->shape[GP_INNER];
    auto launch = [&](auto word) {
        return launch_kernel(context, "take kernel", take<decltype(word)>,
                             gp_ceil_div(words, THREADS * WORDS_PER_THREAD<decltype(word)>),
                             THREADS, *args, words, Divisor(args->shape[GP_INNER]),
                             Divisor(args->shape[GP_INDEXED]));
    };
    return args->word == 16 ? launch(uint4()) : with_word(args->word, launch);
}
