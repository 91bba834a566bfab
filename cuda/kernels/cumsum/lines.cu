// Running sums of any shape and dtype. A block takes some lines, and moves down them with a carry.
// Where there are too few lines to fill the GPU, it is reduce-then-scan: they are cut into slices,
// whose totals are found and scanned first.
#include "kernels/cumsum/sums.cuh"

namespace {

constexpr int THREADS = 256;
constexpr int BLOCKS_PER_SM = 4;
constexpr int OWN_ROWS = 8; // consecutive ones, for each thread in each step

struct Pass {
    gp_cumsum_args args; // its totals have a row for each slice
    int64_t slice_rows;
    const gp_cumsum_total *after_slices; // the running sums of the slices' totals
    int row_threads;
    unsigned tiles; // of lines
};

// Returns the sum over the row threads before this one, which lie `step` threads apart.
template <bool REAL>
__device__ __forceinline__ Sum<REAL> scan_row_threads(Sum<REAL> own, int row_thread,
                                                      int row_threads, int step, Sum<REAL> &total) {
    __shared__ Sum<REAL> sums[2][THREADS];
    total = own;
    if (row_threads == 1)
        return Sum<REAL>::zero();
    int side = 0;
    for (int distance = 1;; distance *= 2, side = !side) {
        sums[side][threadIdx.x] = own;
        __syncthreads();
        if (distance == row_threads)
            break;
        if (row_thread >= distance)
            own = sums[side][threadIdx.x - distance * step] + own;
    }
    total = sums[side][threadIdx.x + (row_threads - 1 - row_thread) * step];
    Sum<REAL> before = row_thread ? sums[side][threadIdx.x - step] : Sum<REAL>::zero();
    __syncthreads();
    return before;
}

template <typename Pack>
__device__ __forceinline__ bool is_one_pack(const void *address, int64_t step, int count) {
    return step == 1 && count == OWN_ROWS && uintptr_t(address) % alignof(Pack) == 0;
}

template <gp_dtype DTYPE, bool REAL>
__device__ __forceinline__ void load_rows(Sum<REAL> (&sums)[OWN_ROWS], const void *x, int64_t first,
                                          int64_t step, int count) {
    if constexpr (REAL || !gp_is_float(DTYPE)) {
        using Pack = Items<Word<DTYPE>, OWN_ROWS>;
        const Word<DTYPE> *from = static_cast<const Word<DTYPE> *>(x) + first;
        Pack pack;
        if (is_one_pack<Pack>(from, step, count)) {
            pack = *reinterpret_cast<const Pack *>(from);
        } else {
#pragma unroll
            for (int i = 0; i < OWN_ROWS; i++)
                pack.items[i] = i < count ? from[i * step] : 0;
        }
#pragma unroll
        for (int i = 0; i < OWN_ROWS; i++)
            sums[i] = i < count ? Sum<REAL>::load(pack.items, DTYPE, i) : Sum<REAL>::zero();
    }
}

template <gp_dtype DTYPE, bool REAL>
__device__ __forceinline__ void store_rows(void *out, int64_t first, int64_t step, int count,
                                           Sum<REAL> before, const Sum<REAL> (&sums)[OWN_ROWS]) {
    if constexpr (REAL == gp_is_float(DTYPE)) {
        using Pack = Items<Word<DTYPE>, OWN_ROWS>;
        Word<DTYPE> *to = static_cast<Word<DTYPE> *>(out) + first;
        Pack pack;
#pragma unroll
        for (int i = 0; i < OWN_ROWS; i++)
            gp_cumsum_store(pack.items, DTYPE, i, (before + sums[i]).value);
        if (is_one_pack<Pack>(to, step, count)) {
            *reinterpret_cast<Pack *>(to) = pack;
            return;
        }
#pragma unroll
        for (int i = 0; i < OWN_ROWS; i++)
            if (i < count)
                to[i * step] = pack.items[i];
    }
}

template <bool REAL>
__global__ void BOUNDS(THREADS, BLOCKS_PER_SM) scan_lines(const __grid_constant__ Pass pass) {
    const gp_cumsum_args &args = pass.args;
    int row_threads = pass.row_threads, block_lines = THREADS / row_threads;
    int step = args.columns == 1 ? 1 : block_lines, row_thread = threadIdx.x / step % row_threads;
    int64_t lines = args.outer * args.columns, slice = blockIdx.x / pass.tiles;
    int64_t line = int64_t(blockIdx.x % pass.tiles) * block_lines +
                   (args.columns == 1 ? threadIdx.x / row_threads : threadIdx.x % block_lines);
    int64_t outer = args.columns == 1 ? line : args.outer == 1 ? 0 : line / args.columns;
    int64_t start = outer * (args.rows - 1) * args.columns + line;
    int64_t end = gp_min(args.rows, (slice + 1) * pass.slice_rows);

    Sum<REAL> carry = Sum<REAL>::zero(), total;
    if (line < lines && args.carries)
        carry.value = args.carries[line];
    if (line < lines && pass.after_slices && slice > 0)
        carry = carry + Sum<REAL>{pass.after_slices[(slice - 1) * lines + line]};
    for (int64_t top = slice * pass.slice_rows; top < end; top += row_threads * OWN_ROWS) {
        int64_t row = top + row_thread * OWN_ROWS, first = start + row * args.columns;
        int count = line < lines ? int(gp_max(0, gp_min(OWN_ROWS, end - row))) : 0;
        Sum<REAL> sums[OWN_ROWS];
#define LOAD(dtype) load_rows<dtype>(sums, args.x, first, args.columns, count)
        GP_DISPATCH_DTYPE(args.dtype, LOAD)
#undef LOAD
#pragma unroll
        for (int i = 1; i < OWN_ROWS; i++)
            sums[i] = sums[i - 1] + sums[i];
        if (!args.out) {
            carry = carry + sums[OWN_ROWS - 1];
            continue;
        }
        Sum<REAL> before =
            carry + scan_row_threads(sums[OWN_ROWS - 1], row_thread, row_threads, step, total);
        carry = carry + total;
#define STORE(dtype) store_rows<dtype>(args.out, first, args.columns, count, before, sums)
        GP_DISPATCH_DTYPE(args.result_dtype, STORE)
#undef STORE
    }
    if (args.out)
        return;
    scan_row_threads(carry, row_thread, row_threads, step, total);
    if (row_thread == 0 && line < lines)
        args.totals[slice * lines + line] = total.value;
}

// Threads go down a line as far as it reaches, but leave enough of a row to read it whole. Where
// the lines alone fill any GPU, they need not share them.
int row_threads_for(const gp_cumsum_args &args) {
    constexpr int64_t MANY_LINES = 1 << 20;
    if (args.columns >= WARP && args.outer * args.columns >= MANY_LINES)
        return 1;
    return power_of_two_for(gp_ceil_div(args.rows, OWN_ROWS),
                            THREADS / power_of_two_for(args.columns, WARP));
}

int64_t tiles_for(const gp_cumsum_args &args) {
    return gp_ceil_div(args.outer * args.columns, THREADS / row_threads_for(args));
}

gp_status run(const gp_context *context, const gp_cumsum_args &args, int64_t slice_rows,
              const gp_cumsum_total *after_slices = nullptr) {
    return launch_kernel(
        context, "cumsum kernel",
        gp_is_float(args.result_dtype) ? scan_lines<true> : scan_lines<false>,
        tiles_for(args) * gp_ceil_div(args.rows, slice_rows), THREADS,
        Pass{args, slice_rows, after_slices, row_threads_for(args), unsigned(tiles_for(args))});
}

// How many totals of slices of lines may be kept in scratch memory.
int64_t most_slice_totals(int64_t items) {
    return gp_min(items / 64, 1 << 19);
}

} // namespace

int64_t gp_cuda_cumsum_scratch_bytes(const gp_cumsum_args *args) {
    int64_t items = args->outer * args->rows * args->columns;
    return gp_max(most_slice_totals(items) * sizeof(gp_cumsum_total),
                  flat_cumsum_scratch_bytes(items));
}

gp_status gp_cuda_cumsum(const gp_context *context, const gp_cumsum_args *args) {
    if (has_flat_cumsum(args))
        return cumsum_flat(context, args);
    if (has_few_rows(args))
        return cumsum_few_rows(context, args);
    int64_t lines = args->outer * args->columns, step = row_threads_for(*args) * OWN_ROWS;
    int64_t slices = gp_min(gp_min(context->multiprocessors * BLOCKS_PER_SM / tiles_for(*args),
                                   args->rows / (2 * step)),
                            most_slice_totals(lines * args->rows) / lines);
    if (slices <= 1)
        return run(context, *args, args->rows);

    int64_t slice_rows = gp_round_up(gp_ceil_div(args->rows, slices), step);
    auto *totals = static_cast<gp_cumsum_total *>(args->scratch);
    gp_cumsum_args by_slice = *args;
    by_slice.out = nullptr;
    by_slice.carries = nullptr;
    by_slice.totals = totals;
    GP_TRY(run(context, by_slice, slice_rows));
    gp_dtype wide = gp_is_float(args->result_dtype) ? GP_F64 : GP_U64;
    gp_cumsum_args over_slices = {wide,
                                  wide,
                                  1,
                                  gp_ceil_div(args->rows, slice_rows),
                                  lines,
                                  totals,
                                  args->out ? totals : nullptr,
                                  nullptr,
                                  args->totals,
                                  nullptr};
    GP_TRY(run(context, over_slices, over_slices.rows));
    return args->out ? run(context, *args, slice_rows, totals) : GP_OK;
}
