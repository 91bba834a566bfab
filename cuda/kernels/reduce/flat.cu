// A contiguous array to one output in one launch.
#include "kernels/reduce/flat_accumulators.cuh"
#include "kernels/reduce/flat_merge.cuh"

namespace {

constexpr int THREADS = 512;
constexpr int BLOCKS_PER_SM = 2;         // a third would leave the float32 sum too few registers
constexpr int BATCH = 4;                 // loads in flight for each thread
constexpr int SMALLEST_SHARE = 64 << 10; // bytes; a lone block skips the merge between blocks

struct Run {
    gp_sink sink;
    const void *x;
    int64_t count, first;
};

// One copy for all the kernels, and out of their register budgets.
__device__ __noinline__ void conclude(const Run *run, gp_enclosure words, Workspace *workspace) {
    gp_partial partial = gp_partial_of_nothing(GP_FLOAT_SUM);
    partial.enclosure = words;
    partial.count = run->count;
    emit(run->sink, run->sink.reduction.accumulator, 0, partial, workspace);
}

template <typename Accumulator>
__device__ gp_partial accumulate(const Run &args) {
    using Item = typename Accumulator::Item;
    constexpr int SIZE = Vector<Item>::SIZE;
    const Item *x = static_cast<const Item *>(args.x);
    int64_t head = gp_min(args.count, int64_t(-uintptr_t(x) % 16 / sizeof(Item)));
    int64_t vectors = (args.count - head) / SIZE;
    Body<Item> body = {reinterpret_cast<const Vector<Item> *>(x + head), args.first + head};

    Accumulator accumulator(args.sink.reduction);
    int64_t vector = int64_t(blockIdx.x) * (THREADS * BATCH) + threadIdx.x;
    for (; vector + (BATCH - 1) * THREADS < vectors;
         vector += int64_t(gridDim.x) * (THREADS * BATCH)) {
        Vector<Item> batch[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            batch[i] = load_once(body.vectors + vector + i * THREADS);
        accumulator.add(batch, vector, THREADS);
    }
#pragma unroll 1
    for (; vector < vectors; vector += THREADS) {
        Vector<Item> single[1] = {load_once(body.vectors + vector)};
        accumulator.add(single, vector, 0);
    }

    int64_t stray = thread_in_grid() < head ? thread_in_grid() : thread_in_grid() + vectors * SIZE;
    if (stray < args.count)
        accumulator.add_item(x[stray], args.first + stray);
    return accumulator.finish(body);
}

template <typename Accumulator>
__global__ void BOUNDS(THREADS, BLOCKS_PER_SM)
    reduce(const __grid_constant__ Run args, Workspace *workspace) {
    gp_partial partial = accumulate<Accumulator>(args);
    if (merge_grid<Accumulator::KIND>(partial, THREADS, workspace) && threadIdx.x == 0)
        conclude(&args, partial.enclosure, workspace);
}

template <typename Accumulator>
gp_status run(const gp_context *context, const gp_reduce_args *args) {
    int64_t shares = gp_ceil_div(args->rows * sizeof(typename Accumulator::Item), SMALLEST_SHARE);
    int64_t blocks =
        gp_min(shares, gp_min(context->multiprocessors * BLOCKS_PER_SM, Workspace::MAX_BLOCKS));
    return launch_kernel(context, "reduce kernel", reduce<Accumulator>, blocks, THREADS,
                         Run{args->sink, args->x.data, args->rows, args->first_row},
                         workspace_of(context));
}

template <template <typename> class Accumulator>
gp_status run_on_floats(const gp_context *context, const gp_reduce_args *args) {
    if (args->sink.reduction.dtype == GP_F16)
        return run<Accumulator<uint16_t>>(context, args);
    return args->sink.reduction.dtype == GP_F32 ? run<Accumulator<float>>(context, args)
                                                : run<Accumulator<double>>(context, args);
}

template <template <typename> class Accumulator>
gp_status run_on_integers(const gp_context *context, const gp_reduce_args *args) {
    return with_word(gp_dtype_size(args->sink.reduction.dtype), [&](auto word) {
        using Unsigned = decltype(word);
        return gp_is_signed(args->sink.reduction.dtype)
                   ? run<Accumulator<std::make_signed_t<Unsigned>>>(context, args)
                   : run<Accumulator<Unsigned>>(context, args);
    });
}

} // namespace

gp_status reduce_flat(const gp_context *context, const gp_reduce_args *args) {
    switch (args->sink.reduction.accumulator) {
    case GP_FLOAT_SUM:
        return run_on_floats<FloatSum>(context, args);
    case GP_FLOAT_PRODUCT:
        return run_on_floats<FloatProduct>(context, args);
    case GP_INTEGER_SUM:
        return run_on_integers<IntegerSum>(context, args);
    case GP_INTEGER_PRODUCT:
        return run_on_integers<IntegerProduct>(context, args);
    case GP_NONZERO_COUNT:
        return with_word(gp_dtype_size(args->sink.reduction.dtype), [&](auto word) {
            return run<NonzeroCount<decltype(word)>>(context, args);
        });
    default:
#define SEARCH(name, Key) return run<Extreme<Key, gp_key_##name>>(context, args)
        GP_DISPATCH_KEY(args->sink.reduction.dtype, SEARCH)
#undef SEARCH
    }
}
