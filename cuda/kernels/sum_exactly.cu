// The exact pass of a float sum. Shared memory has native atomics for 32 bits only, so a block adds
// 16-bit digits there and now and then moves them to the 64-bit limbs. Each lane has a column, and
// so a bank, of its own. The time does not depend on the data.
#include "kernels/accumulators.cuh"

namespace {

constexpr int THREADS = 512;
constexpr int BLOCKS_PER_SM = 3;
constexpr int BATCH = 8;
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
    constexpr int LOWEST_POSITION = -149 - GP_LOWEST_EXPONENT;
    uint32_t bits = __float_as_uint(value);
    int exponent = bits >> 23 & 0xff;
    add_digits<3>(digits, (bits & 0x7fffff) | (exponent ? 0x800000 : 0),
                  max(exponent - 1, 0) + LOWEST_POSITION, bits >> 31 ? -1 : 1);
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

__device__ __noinline__ void conclude(const gp_reduce_args *args, gp_exact *sum) {
    gp_exact_conclude(args, sum);
}

template <typename Item>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    sum_exactly(const __grid_constant__ gp_reduce_args args, Workspace *workspace) {
    if (args.if_undecided && args.state->decided)
        return;
    __shared__ Digits digits;
    for (int i = threadIdx.x; i < DIGITS * WARP; i += THREADS)
        digits[i / WARP][i % WARP] = 0;
    __syncthreads();

    const Item *x = static_cast<const Item *>(args.x);
    int batches = 0;
    for (int64_t first = int64_t(blockIdx.x) * (THREADS * BATCH); first < args.count;
         first += int64_t(gridDim.x) * (THREADS * BATCH)) {
        Item batch[BATCH];
        int remaining = int(gp_min(args.count - first, THREADS * BATCH)) - int(threadIdx.x);
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            batch[i] = i * THREADS < remaining ? x[first + threadIdx.x + i * THREADS] : Item(0);
        for (Item item : batch)
            add(digits, item);
        if (++batches % BATCHES_PER_FLUSH == 0)
            flush(digits, workspace->limbs);
    }
    flush(digits, workspace->limbs);

    if (!is_last_block(&workspace->arrivals))
        return;
    __shared__ gp_exact sum;
    if (threadIdx.x < GP_LIMBS)
        sum.limbs[threadIdx.x] = int64_t(atomicExch(&workspace->limbs[threadIdx.x], 0));
    __syncthreads();
    if (threadIdx.x == 0)
        conclude(&args, &sum);
}

} // namespace

gp_status gp_cuda_sum_exactly(const gp_launch *launch, const gp_reduce_args *args) {
    gp_dtype dtype = args->reduction.dtype;
    auto kernel = dtype == GP_F64   ? sum_exactly<double>
                  : dtype == GP_F32 ? sum_exactly<float>
                                    : sum_exactly<uint16_t>;
    int64_t blocks =
        gp_min(gp_ceil_div(args->count, THREADS * BATCH), launch->multiprocessors * BLOCKS_PER_SM);
    return start(launch, "exact sum kernel", kernel, blocks, THREADS, *args,
                 static_cast<Workspace *>(launch->workspace));
}
