// Radix selection, with a warp for each line. Each pass fixes one more digit of the key, until the
// rank is the first of the keys that begin so. One more pass finds that key, and with it the next
// and the greatest, which a quantile asks for too.
#include "common/keys.cuh"

namespace {

constexpr int THREADS = 128, WARPS = THREADS / WARP;
constexpr int DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, LANE_DIGITS = DIGITS / WARP;

// The keys that begin with the same digits: the least such key, their number, and a rank there.
template <typename Key>
struct Bin {
    Key floor;
    int count, rank;
};

template <typename Key>
struct Found {
    Key key, next, greatest;
};

template <typename Key>
struct Line {
    const gp_line_parts &parts;
    int64_t number;
    int *counts;

    template <typename Use>
    __device__ __forceinline__ void each_key(Use use) const {
        for (int start = 0; start < parts.length; start += KEY_TILE) {
            Key keys[LANE_KEYS];
            unsigned present = load_tile(keys, parts, number, start, Key(0));
#pragma unroll
            for (int i = 0; i < LANE_KEYS; i++)
                if (present >> i & 1)
                    use(keys[i]);
        }
    }

    __device__ __forceinline__ Bin<Key> narrowed(Bin<Key> bin, int shift) const {
        int lane = threadIdx.x % WARP, *own = counts + lane * LANE_DIGITS;
#pragma unroll
        for (int i = 0; i < LANE_DIGITS; i++)
            own[i] = 0;
        __syncwarp();
        each_key([&](Key key) {
            Key digit = Key(key ^ bin.floor) >> shift;
            if (digit < DIGITS)
                atomicAdd(counts + digit, 1);
        });
        __syncwarp();
        int total = 0;
#pragma unroll
        for (int i = 0; i < LANE_DIGITS; i++)
            total += own[i];
        int rank = bin.rank - (warp_running_sum(total) - total), digit = 0;
        int owner = __popc(__ballot_sync(ALL_LANES, rank >= 0)) - 1;
        while (digit < LANE_DIGITS - 1 && rank >= own[digit])
            rank -= own[digit++];
        auto owners = [&](int value) { return __shfl_sync(ALL_LANES, value, owner); };
        return {Key(bin.floor | Key(owner * LANE_DIGITS + owners(digit)) << shift),
                owners(own[digit]), owners(rank)};
    }

    __device__ __forceinline__ Found<Key> find(int rank) const {
        Bin<Key> bin = {0, int(parts.length), rank};
        for (int shift = 8 * parts.order.itemsize; shift > 0 && bin.rank > 0;)
            bin = narrowed(bin, shift -= DIGIT_BITS);

        // Keys below the floor wrap, and so seem further from it than any other.
        Key floor = bin.floor + (bin.rank > 0), first = ~Key(0), second = ~Key(0), greatest = 0;
        each_key([&](Key key) {
            second = min(second, max(first, Key(key - floor)));
            first = min(first, Key(key - floor));
            greatest = max(greatest, key);
        });
        Key least = warp_min(first);
        bool has_least = threadIdx.x % WARP == __ffs(__ballot_sync(ALL_LANES, first == least)) - 1;
        Key after = warp_min(has_least ? second : first);
        greatest = warp_max(greatest);
        if (bin.rank == 0)
            return {Key(floor + least), Key(floor + after), greatest};
        return {bin.floor, bin.rank + 1 < bin.count ? bin.floor : Key(floor + least), greatest};
    }
};

template <typename Key>
__global__ void __launch_bounds__(THREADS)
    select_ranks(const __grid_constant__ gp_select_ranks_args args) {
    __shared__ int counts[WARPS][DIGITS];
    const gp_order &order = args.parts.order;
    int warp = threadIdx.x / WARP, found_rank = -2;
    Line<Key> line = {args.parts, int64_t(blockIdx.x) * WARPS + warp, counts[warp]};
    if (line.number >= args.parts.lines)
        return;
    Found<Key> found = {};
    for (int64_t i = 0; i < args.count; i++) {
        int rank = int(gp_selected_rank(&args, line.number, i));
        bool is_greatest = i > 0 && rank == args.parts.length - 1;
        if (!is_greatest && rank != found_rank && rank != found_rank + 1)
            found = line.find(found_rank = rank);
        Key key = is_greatest ? found.greatest : rank == found_rank ? found.key : found.next;
        if (threadIdx.x % WARP == 0)
            store_item(args.items, line.number * args.count + i, order.itemsize,
                       gp_order_item64(key, &order, order.infinity != 0));
    }
}

} // namespace

gp_status gp_cuda_select_ranks(const gp_context *context, const gp_select_ranks_args *args) {
    return with_key(args->parts.order, [&](auto key) {
        return launch_kernel(context, "select_ranks kernel", select_ranks<decltype(key)>,
                             gp_ceil_div(args->parts.lines, WARPS), THREADS, *args);
    });
}
