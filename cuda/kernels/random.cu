// A thread turns one Philox block at a time into items. The multiplies, not memory, set the pace.
#include "common/common.cuh"

#include <type_traits>

namespace {

constexpr int THREADS = 256;
constexpr int BLOCKS_PER_THREAD = 8; // over which it spreads the cost of the round keys

template <gp_random_kind KIND, typename Item>
constexpr int PER_BLOCK = KIND == GP_UNIFORM && sizeof(Item) == 4 ? 8 : 4;

template <gp_random_kind KIND, typename Item, int N = PER_BLOCK<KIND, Item>>
__device__ __forceinline__ Items<Item, N> items_of(const gp_distribution &distribution,
                                                   uint64_t block) {
    gp_random_block random = gp_block_at(distribution.key, KIND, block);
    Items<Item, N> made;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        uint64_t word = random.words[i];
        if constexpr (KIND == GP_INTEGERS) {
            made.items[i] = Item(gp_bounded(&distribution, word, 4 * block + i));
        } else if constexpr (KIND == GP_NORMAL) {
            if (i % 2 == 0) {
                double pair[2];
                gp_normal_pair(word, random.words[i | 1], pair);
                made.items[i] = Item(pair[0]);
                made.items[i | 1] = Item(pair[1]);
            }
        } else if constexpr (std::is_same_v<Item, double>) {
            made.items[i] = gp_uniform_double(word);
        } else {
            made.items[2 * i] = gp_uniform_float(uint32_t(word));
            made.items[2 * i + 1] = gp_uniform_float(uint32_t(word >> 32));
        }
    }
    return made;
}

template <gp_random_kind KIND, typename Item>
__global__ void __launch_bounds__(THREADS) fill(const __grid_constant__ gp_random_args args) {
    constexpr int N = PER_BLOCK<KIND, Item>;
    Item *out = static_cast<Item *>(args.out);
    int skipped = int(args.first % N);
    bool aligned = uintptr_t(out - skipped) % alignof(Items<Item, N>) == 0;
    int64_t block = int64_t(blockIdx.x) * (THREADS * BLOCKS_PER_THREAD) + threadIdx.x;
#pragma unroll 1
    for (int step = 0; step < BLOCKS_PER_THREAD; step++, block += THREADS) {
        int64_t first = block * N - skipped;
        if (first >= args.count)
            return;
        Items<Item, N> made = items_of<KIND, Item>(args.distribution, args.first / N + block);
        if (aligned && first >= 0 && first + N <= args.count) {
            *reinterpret_cast<Items<Item, N> *>(out + first) = made;
            continue;
        }
#pragma unroll
        for (int i = 0; i < N; i++)
            if (first + i >= 0 && first + i < args.count)
                out[first + i] = made.items[i];
    }
}

template <gp_random_kind KIND, typename Item>
gp_status run(const gp_context *context, const gp_random_args *args) {
    constexpr int N = PER_BLOCK<KIND, Item>;
    int64_t draws = int64_t(args->first % N) + args->count;
    return launch_kernel(context, "random kernel", fill<KIND, Item>,
                         gp_ceil_div(draws, N * THREADS * BLOCKS_PER_THREAD), THREADS, *args);
}

template <gp_random_kind KIND>
gp_status run_on_floats(const gp_context *context, const gp_random_args *args) {
    return args->distribution.dtype == GP_F32 ? run<KIND, float>(context, args)
                                              : run<KIND, double>(context, args);
}

} // namespace

gp_status gp_cuda_random(const gp_context *context, const gp_random_args *args) {
    if (args->distribution.kind == GP_UNIFORM)
        return run_on_floats<GP_UNIFORM>(context, args);
    if (args->distribution.kind == GP_NORMAL)
        return run_on_floats<GP_NORMAL>(context, args);
    return with_word(gp_dtype_size(args->distribution.dtype),
                     [&](auto word) { return run<GP_INTEGERS, decltype(word)>(context, args); });
}
