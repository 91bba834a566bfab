// The running sum of one line, as a single-pass chained scan.
//
// A block holds a tile in registers and publishes its total. The first block does nothing but turn
// those totals into carries. It adds them in one fixed pattern, whatever their timing, so the
// result repeats, which it would not with decoupled look-back (Merrill and Garland, 2016).
#include "kernels/cumsum/sums.cuh"

namespace {

constexpr int THREADS = 256;
constexpr int WARPS = THREADS / WARP;
constexpr int BLOCKS_PER_SM = 4;
constexpr int POLL_NANOSECONDS = 400;
constexpr int SHORTEST_TILE = 4096;

// Each half of a sum travels with a copy of the flag, since only 8 bytes are written as one.
enum Flag : unsigned { EMPTY, TOTAL, CARRY };
using Entry = uint4;

template <bool REAL>
__device__ __forceinline__ void publish(Entry *entry, Flag flag, Sum<REAL> sum) {
    uint64_t mark = uint64_t(flag) << 32, bits = sum.value.integer;
    asm volatile("st.volatile.global.v2.u64 [%0], {%1, %2};" ::"l"(entry),
                 "l"(mark | uint32_t(bits)), "l"(mark | bits >> 32));
}

template <bool REAL>
__device__ __forceinline__ bool has_arrived(const Entry *entry, Flag flag, Sum<REAL> &sum) {
    uint64_t low, high;
    asm volatile("ld.volatile.global.v2.u64 {%0, %1}, [%2];" : "=l"(low), "=l"(high) : "l"(entry));
    sum.value.integer = high << 32 | uint32_t(low);
    return low >> 32 == flag && high >> 32 == flag;
}

// A Kogge-Stone scan. Returns the sum over the lanes before this one, and gives all the lanes'
// total.
template <bool REAL>
__device__ __forceinline__ Sum<REAL> scan_warp(Sum<REAL> own, Sum<REAL> &total) {
    int lane = threadIdx.x % WARP;
    Sum<REAL> other;
#pragma unroll
    for (int distance = 1; distance < WARP; distance *= 2) {
        other.value.integer = __shfl_up_sync(ALL_LANES, own.value.integer, distance);
        if (lane >= distance)
            own = other + own;
    }
    total.value.integer = __shfl_sync(ALL_LANES, own.value.integer, WARP - 1);
    other.value.integer = __shfl_up_sync(ALL_LANES, own.value.integer, 1);
    return lane ? other : Sum<REAL>::zero();
}

// The same over the warps of a block.
template <bool REAL>
__device__ __forceinline__ Sum<REAL> scan_warps(Sum<REAL> own, Sum<REAL> &total) {
    __shared__ Sum<REAL> totals[WARPS];
    if (threadIdx.x % WARP == 0)
        totals[threadIdx.x / WARP] = own;
    __syncthreads();
    Sum<REAL> before = total = Sum<REAL>::zero();
#pragma unroll
    for (int warp = 0; warp < WARPS; warp++) {
        if (warp == threadIdx.x / WARP)
            before = total;
        total = total + totals[warp];
    }
    return before;
}

template <bool REAL>
__device__ __noinline__ void make_carries(Entry *entries, int64_t tiles, Sum<REAL> carry) {
    __shared__ int arrivals[WARPS]; // without a gap, from each warp's first lane
    for (int64_t tile = threadIdx.x; tile - threadIdx.x < tiles; tile += THREADS) {
        Sum<REAL> own = Sum<REAL>::zero(), warp_total, total;
        bool arrived = tile >= tiles, done = arrived;
        do {
            arrived = arrived || has_arrived(&entries[tile], TOTAL, own);
            unsigned missing = ~__ballot_sync(ALL_LANES, arrived);
            if (threadIdx.x % WARP == 0)
                arrivals[threadIdx.x / WARP] = missing ? __ffs(missing) - 1 : WARP;
            Sum<REAL> in_warp = scan_warp(own, warp_total);
            Sum<REAL> before = scan_warps(warp_total, total) + in_warp;
            int ready = 0;
#pragma unroll
            for (int warp = 0; warp < WARPS; warp++)
                ready += ready == warp * WARP ? arrivals[warp] : 0;
            if (!done && int(threadIdx.x) < ready) {
                publish(&entries[tile], CARRY, carry + before);
                done = true;
            }
        } while (!__syncthreads_and(done));
        carry = carry + total;
    }
}

template <gp_dtype DTYPE>
struct Shape {
    static constexpr bool REAL = gp_is_float(DTYPE);
    static constexpr gp_dtype RESULT = REAL ? DTYPE : GP_U64;
    static constexpr int SIZE = Vector<Word<RESULT>>::SIZE; // items in a pack
    static constexpr int PACKS = SIZE == 8 ? 4 : 8;         // for each thread
    static constexpr int TILE = THREADS * PACKS * SIZE;
    static_assert(TILE >= SHORTEST_TILE);
};

template <gp_dtype DTYPE>
__global__ void BOUNDS(THREADS, BLOCKS_PER_SM) cumsum(const __grid_constant__ gp_cumsum_args args) {
    using S = Shape<DTYPE>;
    using Total = Sum<S::REAL>;
    using In = Items<Word<DTYPE>, S::SIZE>;
    using Out = Items<Word<S::RESULT>, S::SIZE>;
    Entry *entries = static_cast<Entry *>(args.scratch);
    // Assumes, as CUB's scan does, that blocks start in the order of their index, so that none
    // waits for one that has yet to start. GPUs do so, but CUDA does not promise it.
    if (blockIdx.x == 0)
        return make_carries(entries, gridDim.x - 1,
                            args.carries ? Total{args.carries[0]} : Total::zero());

    int64_t tile = blockIdx.x - 1;
    int own = (threadIdx.x / WARP * WARP * S::PACKS + threadIdx.x % WARP) * S::SIZE;
    auto *x = static_cast<const Word<DTYPE> *>(args.x) + tile * S::TILE + own;
    auto *out = static_cast<Word<S::RESULT> *>(args.out) + tile * S::TILE + own;
    int count = int(gp_min(S::TILE, args.rows - tile * S::TILE));
    bool by_packs = count == S::TILE && uintptr_t(args.x) % sizeof(In) == 0 &&
                    uintptr_t(args.out) % sizeof(Out) == 0;
    In packs[S::PACKS];
    if (by_packs) {
#pragma unroll
        for (int i = 0; i < S::PACKS; i++)
            packs[i] = reinterpret_cast<const In *>(x)[i * WARP];
    } else {
#pragma unroll
        for (int i = 0; i < S::PACKS * S::SIZE; i++) {
            int offset = i / S::SIZE * WARP * S::SIZE + i % S::SIZE;
            packs[i / S::SIZE].items[i % S::SIZE] = own + offset < count ? x[offset] : 0;
        }
    }

    Total befores[S::PACKS], warp_total = Total::zero(), total;
#pragma unroll
    for (int i = 0; i < S::PACKS; i++) {
        Total sum = Total::load(packs[i].items, DTYPE, 0);
#pragma unroll
        for (int j = 1; j < S::SIZE; j++)
            sum = sum + Total::load(packs[i].items, DTYPE, j);
        befores[i] = warp_total + scan_warp(sum, total);
        warp_total = warp_total + total;
    }
    Total before_warp = scan_warps(warp_total, total);
    __shared__ Total carry;
    if (threadIdx.x == 0) {
        publish(&entries[tile], TOTAL, total);
        do
            __nanosleep(POLL_NANOSECONDS);
        while (!has_arrived(&entries[tile], CARRY, total));
        carry = total;
    }
    __syncthreads();

    // Makes the compiler widen the items again, rather than keep them so in twice the registers.
    Word<DTYPE> unknown_zero = S::SIZE > 2 && args.rows < 0;
#pragma unroll
    for (int i = 0; i < S::PACKS; i++) {
        Total sum = carry + (before_warp + befores[i]);
        Out sums;
#pragma unroll
        for (int j = 0; j < S::SIZE; j++) {
            Word<DTYPE> item = packs[i].items[j] | unknown_zero;
            sum = sum + Total::load(&item, DTYPE, 0);
            gp_cumsum_store(sums.items, S::RESULT, j, sum.value);
        }
        if (by_packs)
            reinterpret_cast<Out *>(out)[i * WARP] = sums;
#pragma unroll
        for (int j = 0; j < S::SIZE; j++)
            if (!by_packs && own + i * WARP * S::SIZE + j < count)
                out[i * WARP * S::SIZE + j] = sums.items[j];
    }
}

template <gp_dtype DTYPE>
gp_status run(const gp_context *context, const gp_cumsum_args *args) {
    int64_t tiles = gp_ceil_div(args->rows, Shape<DTYPE>::TILE);
    GP_TRY(GP_CUDA(cudaMemsetAsync, args->scratch, EMPTY, tiles * sizeof(Entry),
                   static_cast<cudaStream_t>(context->stream)));
    return launch_kernel(context, "cumsum kernel", cumsum<DTYPE>, tiles + 1, THREADS, *args);
}

} // namespace

int64_t flat_cumsum_scratch_bytes(int64_t items) {
    return gp_ceil_div(items, SHORTEST_TILE) * sizeof(Entry);
}

bool has_flat_cumsum(const gp_cumsum_args *args) {
    gp_dtype result = args->result_dtype;
    return args->out && args->outer * args->columns == 1 && args->rows > SHORTEST_TILE &&
           (gp_is_float(args->dtype) ? result == args->dtype
                                     : result == GP_I64 || result == GP_U64);
}

gp_status cumsum_flat(const gp_context *context, const gp_cumsum_args *args) {
#define RUN(dtype) return run<dtype>(context, args)
    GP_DISPATCH_DTYPE(args->dtype, RUN)
#undef RUN
}
