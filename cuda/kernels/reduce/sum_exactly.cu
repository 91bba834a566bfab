// The exact pass of a float sum, into a privatised superaccumulator. Shared memory has native
// atomics for 32 bits only, so a block adds 16-bit digits there and now and then moves them to the
// 64-bit limbs. Each lane has a column, and so a bank, of its own. The time does not depend on the
// data.
#include "kernels/reduce/outputs.cuh"

namespace {

constexpr int THREADS = 512;
constexpr int BLOCKS_PER_SM = 3;
constexpr int BATCH = 8;
constexpr int SHORT_ROWS = 512, SHORT_THREADS = 128; // so few rows are one thread's work
constexpr int DIGIT_BITS = 16;
constexpr int DIGITS = 2 * (GP_LIMBS - 1);
// A column takes 2^15 digits before it could overflow.
constexpr int BATCHES_PER_FLUSH = (1 << 15) / (THREADS / WARP) / BATCH;

using Digits = int[DIGITS][WARP];

// Adds the low `COUNT` digits of significand * 2^position.
template <int COUNT>
__device__ __forceinline__ void add_digits(Digits &digits, uint64_t significand, int position,
                                           int sign) {
    int *column = &digits[position / DIGIT_BITS][threadIdx.x % WARP];
    int shift = position % DIGIT_BITS;
    uint64_t upper = significand >> (DIGIT_BITS - shift);
    atomicAdd(column, sign * int(uint32_t(significand) << shift & 0xffff));
#pragma unroll
    for (int i = 1; i < COUNT; i++)
        atomicAdd(column + i * WARP, sign * int(upper >> DIGIT_BITS * (i - 1) & 0xffff));
}

__device__ __forceinline__ void add(Digits &digits, double value) {
    gp_term term = gp_term_of(value);
    add_digits<5>(digits, term.significand, term.position, term.sign);
}

__device__ __forceinline__ void add(Digits &digits, float value) {
    gp_term term = gp_term_of_float(value);
    add_digits<3>(digits, term.significand, term.position, term.sign);
}

__device__ __forceinline__ void add(Digits &digits, uint16_t half) {
    add(digits, gp_half_to_float(half));
}

__device__ void flush(Digits &digits, unsigned long long *limbs) {
    __syncthreads();
    if (threadIdx.x < DIGITS) {
        int64_t sum = 0;
        for (int i = 0; i < WARP; i++) {
            int &digit = digits[threadIdx.x][(threadIdx.x + i) % WARP];
            sum += digit;
            digit = 0;
        }
        sum *= threadIdx.x % 2 ? 1 << DIGIT_BITS : 1;
        if (sum != 0) {
            atomicAdd(&limbs[threadIdx.x / 2], sum & 0xffffffff);
            atomicAdd(&limbs[threadIdx.x / 2 + 1], sum >> GP_LIMB_BITS);
        }
    }
    __syncthreads();
}

// Without requests, the pass redoes the results that the fast one has marked.
__device__ __forceinline__ bool has_work(const gp_reduce_args &args, const Workspace *workspace) {
    return args.requests || workspace->undecided >= args.sink.serial;
}

__device__ __forceinline__ bool is_wanted(const gp_reduce_args &args, int64_t output) {
    if (args.requests)
        return args.requests[output].wanted;
    gp_dtype dtype = args.sink.reduction.result_dtype;
    return gp_load_bits(args.sink.results, gp_dtype_size(dtype), output) == undecided_bits(dtype);
}

__device__ __noinline__ void conclude(const gp_reduce_args *args, int64_t output, gp_exact *sum,
                                      int64_t count) {
    if (args->requests)
        args->requests[output].sum = *sum;
    else
        gp_store_result(&args->sink, output, gp_finish_exact(&args->sink.reduction, sum, count));
}

__global__ void __launch_bounds__(SHORT_THREADS)
    sum_by_threads(const __grid_constant__ gp_reduce_args args, Workspace *workspace) {
    if (!has_work(args, workspace))
        return;
    for (int64_t output = thread_in_grid(); output < args.outer * args.columns;
         output += threads_in_grid())
        if (is_wanted(args, output)) {
            gp_exact sum;
            int64_t count = gp_sum_output_exactly(&args, output, &sum);
            conclude(&args, output, &sum, count);
        }
}

__global__ void __launch_bounds__(SHORT_THREADS)
    expand_sums(const __grid_constant__ gp_reduce_args args) {
    if (thread_in_grid() < args.outer * args.columns)
        gp_expand_output(&args, thread_in_grid());
}

// Inlined, these two would take the registers of the loop below.
__device__ __noinline__ gp_place place_of_output(const gp_reduce_args *args, int64_t output) {
    return gp_place_of_output(args, output);
}

__device__ __noinline__ gp_place place_of_row(const gp_reduce_args *args, int64_t row) {
    return gp_place_of_row(args, {0, 0}, row);
}

// Adds every `slices`th batch of an output's rows to `block_sum`, which is in shared memory.
template <typename Item, bool UNEVEN>
__device__ void add_slice(const gp_reduce_args &args, int64_t output, int slice, int slices,
                          Digits &digits, ExactSum &block_sum) {
    gp_place start = place_of_output(&args, output);
    const Item *x = static_cast<const Item *>(args.x.data) + start.x;
    auto item_of = [&](int64_t row) {
        return UNEVEN ? place_of_row(&args, row).x : row * args.x.row;
    };
    auto flag_of = [&](int64_t row) {
        return start.mask + (UNEVEN ? place_of_row(&args, row).mask : row * args.filter.mask.row);
    };
    bool selects = !gp_filter_keeps_all(&args.filter);
    unsigned long long count = 0;
    int batches = 0;
    for (int64_t first = int64_t(slice) * (THREADS * BATCH); first < args.rows;
         first += int64_t(slices) * (THREADS * BATCH)) {
        Item batch[BATCH];
        int64_t row = first + threadIdx.x;
        int remaining = int(gp_min(args.rows - row, THREADS * BATCH));
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            batch[i] = i * THREADS < remaining ? x[item_of(row + i * THREADS)] : Item(0);
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            uint64_t bits = 0;
            memcpy(&bits, &batch[i], sizeof(Item));
            if (i * THREADS < remaining &&
                (!selects ||
                 gp_filter_keeps(&args.filter, bits, sizeof(Item), flag_of(row + i * THREADS)))) {
                add(digits, batch[i]);
                count++;
            }
        }
        if (++batches % BATCHES_PER_FLUSH == 0)
            flush(digits, block_sum.words);
    }
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        count += __shfl_down_sync(ALL_LANES, count, distance);
    if (threadIdx.x % WARP == 0)
        atomicAdd(&block_sum.words[GP_LIMBS], count);
    flush(digits, block_sum.words);
}

// True for the last slice to get here, whose `own` is then the total.
__device__ bool pool(ExactSum &own, ExactSum &common, int slices) {
    bool has_word = threadIdx.x <= GP_LIMBS;
    if (has_word && own.words[threadIdx.x] != 0)
        atomicAdd(&common.words[threadIdx.x], own.words[threadIdx.x]);
    if (!is_last_block(&common.arrivals, slices))
        return false;
    if (has_word)
        own.words[threadIdx.x] = atomicExch(&common.words[threadIdx.x], 0);
    __syncthreads();
    return true;
}

template <typename Item, bool UNEVEN>
__global__ void BOUNDS(THREADS, BLOCKS_PER_SM)
    sum_by_blocks(const __grid_constant__ gp_reduce_args args, int slices, Workspace *workspace) {
    if (!has_work(args, workspace))
        return;
    __shared__ Digits digits;
    __shared__ ExactSum block_sum;
    for (int i = threadIdx.x; i < DIGITS * WARP; i += THREADS)
        digits[i / WARP][i % WARP] = 0;
    int64_t outputs = args.outer * args.columns;
    for (int64_t task = blockIdx.x; task < outputs * slices; task += gridDim.x) {
        int64_t output = task % outputs;
        if (!__syncthreads_or(threadIdx.x == 0 && is_wanted(args, output)))
            continue;
        if (threadIdx.x <= GP_LIMBS)
            block_sum.words[threadIdx.x] = 0;
        __syncthreads();
        add_slice<Item, UNEVEN>(args, output, int(task / outputs), slices, digits, block_sum);
        if ((slices == 1 || pool(block_sum, workspace->exact_sums[output], slices)) &&
            threadIdx.x == 0)
            conclude(&args, output, reinterpret_cast<gp_exact *>(block_sum.words),
                     int64_t(block_sum.words[GP_LIMBS]));
    }
}

template <bool UNEVEN>
auto kernel_for(gp_dtype dtype) {
    return dtype == GP_F64   ? sum_by_blocks<double, UNEVEN>
           : dtype == GP_F32 ? sum_by_blocks<float, UNEVEN>
                             : sum_by_blocks<uint16_t, UNEVEN>;
}

} // namespace

gp_status gp_cuda_sum_exactly(const gp_context *context, const gp_reduce_args *args) {
    int64_t outputs = args->outer * args->columns;
    int64_t blocks = context->multiprocessors * BLOCKS_PER_SM;
    if (args->expansions)
        return launch_kernel(context, "kernel that expands sums", expand_sums,
                             gp_ceil_div(outputs, SHORT_THREADS), SHORT_THREADS, *args);
    if (args->rows <= SHORT_ROWS)
        return launch_kernel(context, "exact sum kernel", sum_by_threads,
                             gp_min(gp_ceil_div(outputs, SHORT_THREADS), blocks), SHORT_THREADS,
                             *args, workspace_of(context));
    gp_dtype dtype = args->sink.reduction.dtype;
    auto kernel = gp_is_uneven(args) ? kernel_for<true>(dtype) : kernel_for<false>(dtype);
    int64_t slices = outputs > Workspace::MAX_EXACT_SUMS ? 1 : gp_max(1, blocks / outputs);
    slices = gp_min(slices, gp_ceil_div(args->rows, THREADS * BATCH));
    return launch_kernel(context, "exact sum kernel", kernel, gp_min(outputs * slices, blocks),
                         THREADS, *args, int(slices), workspace_of(context));
}
