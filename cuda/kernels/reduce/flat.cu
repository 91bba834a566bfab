// Contiguous runs: one, to its output in one launch; or many, each by one warp or several.
#include "kernels/reduce/flat_accumulators.cuh"
#include "kernels/reduce/flat_merge.cuh"

namespace {

constexpr int THREADS = 512;
constexpr int BLOCKS_PER_SM = 2;         // a third would leave the float32 sum too few registers
constexpr int BATCH = 4;                 // loads in flight for each thread
constexpr int SMALLEST_SHARE = 64 << 10; // bytes; a lone block skips the merge between blocks
constexpr int LINE_THREADS = 128;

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

// For one of `teams` that share the run at `x`, each of TEAM threads.
template <typename Accumulator, int TEAM, typename Item = typename Accumulator::Item>
__device__ __forceinline__ gp_partial accumulate(const Run &args, const Item *x, unsigned team,
                                                 unsigned teams) {
    constexpr int SIZE = Vector<Item>::SIZE;
    int member = threadIdx.x % TEAM;
    int64_t head = gp_min(args.count, int64_t(-uintptr_t(x) % 16 / sizeof(Item)));
    int64_t vectors = (args.count - head) / SIZE;
    Body<Item> body = {reinterpret_cast<const Vector<Item> *>(x + head), args.first + head};

    Accumulator accumulator(args.sink.reduction);
    int64_t vector = int64_t(team) * (TEAM * BATCH) + member;
    for (; vector + (BATCH - 1) * TEAM < vectors; vector += int64_t(teams) * (TEAM * BATCH)) {
        Vector<Item> batch[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            batch[i] = load_once(body.vectors + vector + i * TEAM);
        accumulator.add(batch, vector, TEAM);
    }
#pragma unroll 1
    for (; vector < vectors; vector += TEAM) {
        Vector<Item> single[1] = {load_once(body.vectors + vector)};
        accumulator.add(single, vector, 0);
    }

    int64_t stray = int64_t(team) * TEAM + member;
    stray += stray < head ? 0 : vectors * SIZE;
    if (stray < args.count)
        accumulator.add_item(x[stray], args.first + stray);
    return accumulator.finish(body);
}

template <typename Accumulator>
__global__ void BOUNDS(THREADS, BLOCKS_PER_SM)
    reduce(const __grid_constant__ Run args, Workspace *workspace) {
    auto *x = static_cast<const typename Accumulator::Item *>(args.x);
    gp_partial partial = accumulate<Accumulator, THREADS>(args, x, blockIdx.x, gridDim.x);
    if (merge_grid<Accumulator::KIND>(partial, THREADS, workspace) && threadIdx.x == 0)
        conclude(&args, partial.enclosure, workspace);
}

// With more than one slice, a line's first carries its count.
struct Lines {
    int64_t count, pitch;
    unsigned slices;
    gp_partial *partials; // of shape (slices, lines)
};

__device__ __noinline__ void conclude_line(const Run *run, const Lines *lines, int64_t line,
                                           unsigned slice, gp_enclosure words,
                                           Workspace *workspace) {
    gp_accumulator kind = run->sink.reduction.accumulator;
    gp_partial partial = gp_partial_of_nothing(GP_FLOAT_SUM);
    partial.enclosure = words;
    partial.count = slice == 0 ? run->count : 0;
    if (lines->slices > 1)
        lines->partials[slice * lines->count + line] = partial;
    else
        emit(run->sink, kind, line, partial, workspace);
}

template <typename Accumulator>
__global__ void BOUNDS(LINE_THREADS, THREADS *BLOCKS_PER_SM / LINE_THREADS)
    reduce_lines(const __grid_constant__ Run args, const __grid_constant__ Lines lines,
                 Workspace *workspace) {
    int64_t warp = thread_in_grid() / WARP;
    int64_t line = lines.slices > 1 ? unsigned(warp) / lines.slices : warp;
    if (line >= lines.count)
        return;
    auto slice = unsigned(warp - line * lines.slices);
    auto *x = static_cast<const typename Accumulator::Item *>(args.x) + line * lines.pitch;
    gp_partial partial = accumulate<Accumulator, WARP>(args, x, slice, lines.slices);
    partial = merge_warp<Accumulator::KIND>(partial, WARP);
    if (threadIdx.x % WARP == 0)
        conclude_line(&args, &lines, line, slice, partial.enclosure, workspace);
}

template <typename Accumulator>
gp_status run(const gp_context *context, const gp_reduce_args *args) {
    Run first = {args->sink, args->x.data, args->rows, args->first_row};
    if constexpr (sizeof(typename Accumulator::Item) != 4)
        if (args->outer > 1) {
            Lines lines = {args->outer, args->x.outer, unsigned(line_slices(context, args)),
                           static_cast<gp_partial *>(args->scratch)};
            return launch_kernel(context, "kernel that reduces lines", reduce_lines<Accumulator>,
                                 gp_ceil_div(lines.count * lines.slices, LINE_THREADS / WARP),
                                 LINE_THREADS, first, lines, workspace_of(context));
        }
    int64_t shares = gp_ceil_div(args->rows * sizeof(typename Accumulator::Item), SMALLEST_SHARE);
    int64_t blocks =
        gp_min(shares, gp_min(context->multiprocessors * BLOCKS_PER_SM, Workspace::MAX_BLOCKS));
    return launch_kernel(context, "reduce kernel", reduce<Accumulator>, blocks, THREADS, first,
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

bool suits_flat_lines(const gp_reduce_args *args) {
    // A warp's merge costs as much as this many items. Tiles of 4 bytes keep up with memory, and so
    // do those of 8, unless a whole block would merge little more than one of them.
    constexpr int64_t SHORTEST_LINE = 768, SHORTEST_WIDE_LINE = 2049, LONGEST_WIDE_LINE = 8192;
    int itemsize = gp_dtype_size(args->sink.reduction.dtype);
    return gp_reduces_flat_rows(args) && args->rows >= SHORTEST_LINE &&
           (itemsize < 4 ||
            (itemsize == 8 && args->rows >= SHORTEST_WIDE_LINE && args->rows <= LONGEST_WIDE_LINE));
}

int64_t line_slices(const gp_context *context, const gp_reduce_args *args) {
    constexpr int64_t WAVES = 8, SHORTEST_SLICE = 8192;
    int64_t warps = context->multiprocessors * (THREADS * BLOCKS_PER_SM / WARP) * WAVES;
    int64_t slices = gp_min(warps, most_partials(args->outer * args->rows, args->outer));
    return gp_max(1, gp_min(slices / args->outer, args->rows / SHORTEST_SLICE));
}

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
