// One bracket is counted in registers. More take a binary search, and a privatised histogram. An
// item that is missing counts as the greatest key, and is then taken off again.
#include "common/keys.cuh"

namespace {

constexpr int THREADS = 256, WARPS = THREADS / WARP, BLOCKS_PER_SM = 4;
constexpr int HELD_KEYS = 256; // for each warp, so that it seldom needs the line's one counter
constexpr int SHARED_SPLITTERS = 1024, SHARED_COUNTS = 4096;
constexpr int64_t MOST_BLOCK_ITEMS = 1 << 30; // a block counts in 32 bits

__device__ __forceinline__ int64_t add_to(int64_t *counter, int64_t count) {
    return atomicAdd(reinterpret_cast<unsigned long long *>(counter), count);
}

// The keys that a warp keeps.
template <typename Key>
struct Keeper {
    Key *held, *kept;
    int64_t *kept_count, capacity;
    int held_count = 0;

    __device__ __forceinline__ int64_t claim(int count) const {
        int64_t place = threadIdx.x % WARP == 0 ? add_to(kept_count, count) : 0;
        return __shfl_sync(ALL_LANES, place, 0);
    }

    __device__ __forceinline__ void flush() {
        if (!held_count)
            return;
        __syncwarp();
        int64_t place = claim(held_count);
        for (int i = threadIdx.x % WARP; i < held_count && place + i < capacity; i += WARP)
            kept[place + i] = held[i];
        __syncwarp();
        held_count = 0;
    }

    __device__ __forceinline__ void keep(const Key (&keys)[LANE_KEYS], unsigned inside) {
        if (!capacity || !__any_sync(ALL_LANES, inside))
            return;
        int own = __popc(inside), up_to_lane = warp_running_sum(own);
        int total = __shfl_sync(ALL_LANES, up_to_lane, WARP - 1);
        if (held_count + total > HELD_KEYS)
            flush();
        if (total > HELD_KEYS) {
            int64_t place = claim(total) + up_to_lane - own;
#pragma unroll
            for (int i = 0; i < LANE_KEYS; i++)
                if (inside >> i & 1 && place < capacity)
                    kept[place++] = keys[i];
            return;
        }
        int place = held_count + up_to_lane - own;
#pragma unroll
        for (int i = 0; i < LANE_KEYS; i++)
            if (inside >> i & 1)
                held[place++] = keys[i];
        held_count += total;
    }
};

template <typename Key>
struct OneBracket {
    Key low, high, width;
    int below = 0, at_low = 0, within = 0, at_high = 0, all = 0;

    __device__ OneBracket(const Key *splitters, int, int64_t *)
        : low(splitters[0]), high(splitters[1]), width(high - low - (high > low)) {}

    // Returns a bit for each key that is to be kept.
    __device__ __forceinline__ unsigned count(const Key (&keys)[LANE_KEYS]) {
        unsigned near = 0, inside = 0;
#pragma unroll
        for (int i = 0; i < LANE_KEYS; i++) {
            below += keys[i] < low;
            near |= unsigned(keys[i] == low || keys[i] == high);
            inside |= unsigned(Key(keys[i] - low - 1) < width) << i;
        }
        if (near) {
#pragma unroll
            for (int i = 0; i < LANE_KEYS; i++) {
                at_low += keys[i] == low;
                at_high += keys[i] == high && high != low;
            }
        }
        within += __popc(inside);
        all += LANE_KEYS;
        return inside;
    }

    __device__ int class_of(Key key) const {
        return key <= low ? key == low : 2 + (key >= high) + (key > high);
    }

    __device__ __forceinline__ void flush(int64_t *counts) const {
        int own[] = {below, at_low, within, at_high, all - below - at_low - within - at_high};
#pragma unroll
        for (int i = 0; i < 5; i++) {
            int sum = warp_sum(own[i]);
            if (threadIdx.x % WARP == 0 && sum)
                add_to(counts + i, sum);
        }
    }
};

template <typename Key>
struct ManyBrackets {
    const Key *splitters;
    int splitter_count, classes, copies; // of each class in shared memory, if they fit
    unsigned *shared_counts;
    int64_t *counts;

    __device__ ManyBrackets(const Key *given, int count, int64_t *table)
        : splitters(given), splitter_count(count), classes(2 * count + 1), counts(table) {
        __shared__ Key near[SHARED_SPLITTERS];
        __shared__ unsigned own[SHARED_COUNTS];
        shared_counts = own;
        for (copies = WARP; int64_t(copies) * classes > SHARED_COUNTS;)
            copies /= 2;
        for (int i = threadIdx.x; i < copies * classes; i += THREADS)
            own[i] = 0;
        if (count <= SHARED_SPLITTERS) {
            for (int i = threadIdx.x; i < count; i += THREADS)
                near[i] = given[i];
            splitters = near;
        }
        __syncthreads();
    }

    template <int N>
    __device__ __forceinline__ void classify(const Key (&keys)[N], int (&found)[N]) const {
#pragma unroll
        for (int i = 0; i < N; i++)
            found[i] = 0;
        for (int rest = splitter_count; rest > 1; rest -= rest / 2) {
#pragma unroll
            for (int i = 0; i < N; i++)
                found[i] += splitters[found[i] + rest / 2 - 1] < keys[i] ? rest / 2 : 0;
        }
#pragma unroll
        for (int i = 0; i < N; i++) {
            Key splitter = splitters[found[i]];
            found[i] = 2 * found[i] + (splitter < keys[i]) + (splitter <= keys[i]);
        }
    }

    __device__ __forceinline__ unsigned count(const Key (&keys)[LANE_KEYS]) const {
        int found[LANE_KEYS];
        classify(keys, found);
        unsigned inside = 0;
#pragma unroll
        for (int i = 0; i < LANE_KEYS; i++) {
            if (copies)
                atomicAdd(shared_counts + found[i] * copies + (threadIdx.x & (copies - 1)), 1);
            else
                add_to(counts + found[i], 1);
            inside |= unsigned(found[i] % 4 == 2) << i;
        }
        return inside;
    }

    __device__ int class_of(Key key) const {
        Key keys[] = {key};
        int found[1];
        classify(keys, found);
        return found[0];
    }

    __device__ __forceinline__ void flush(int64_t *) const {
        __syncthreads();
        for (int i = threadIdx.x; copies && i < classes; i += THREADS) {
            unsigned sum = 0;
            for (int copy = 0; copy < copies; copy++)
                sum += shared_counts[i * copies + (copy + i) % copies];
            if (sum)
                add_to(counts + i, sum);
        }
    }
};

template <typename Key, typename Brackets>
__global__ void BOUNDS(THREADS, sizeof(Key) == 4 ? BLOCKS_PER_SM : BLOCKS_PER_SM - 1)
    census(const __grid_constant__ gp_census_args args, int blocks_per_line) {
    __shared__ Key held[WARPS][HELD_KEYS];
    int warp = threadIdx.x / WARP;
    int64_t line = blockIdx.x / blocks_per_line, classes = gp_census_classes(&args);
    int64_t *counts = args.counts + line * (classes + GP_CENSUS_EXTRAS);
    Brackets brackets(static_cast<const Key *>(args.splitters) + line * args.splitter_count,
                      int(args.splitter_count), counts);
    Keeper<Key> keeper{held[warp], static_cast<Key *>(args.kept) + line * args.capacity,
                       counts + classes + GP_KEPT_KEYS, args.capacity};
    Key ones = Key(args.parts.order.ones);
    int missing = 0, greatest = 0;
    for (int64_t start = int64_t(blockIdx.x % blocks_per_line * WARPS + warp) * KEY_TILE;
         start < args.parts.length; start += int64_t(blocks_per_line) * WARPS * KEY_TILE) {
        Key keys[LANE_KEYS], top = 0;
        missing += LANE_KEYS - __popc(load_tile(keys, args.parts, line, start, ones));
#pragma unroll
        for (int i = 0; i < LANE_KEYS; i++)
            top = max(top, keys[i]);
        if (top == ones) {
#pragma unroll
            for (int i = 0; i < LANE_KEYS; i++)
                greatest += keys[i] == ones;
        }
        keeper.keep(keys, brackets.count(keys));
    }
    keeper.flush();
    brackets.flush(counts);
    missing = warp_sum(missing);
    greatest = warp_sum(greatest);
    if (threadIdx.x % WARP == 0 && missing)
        add_to(counts + brackets.class_of(ones), -missing);
    if (threadIdx.x % WARP == 0 && greatest > missing)
        add_to(counts + classes + GP_GREATEST_KEYS, greatest - missing);
}

__global__ void pick_splitters(const __grid_constant__ gp_splitters_args args) {
    if (thread_in_grid() < args.parts.lines * args.count)
        gp_store_splitter(&args, thread_in_grid());
}

} // namespace

gp_status gp_cuda_splitters(const gp_context *context, const gp_splitters_args *args) {
    return launch_kernel(context, "splitters kernel", pick_splitters,
                         gp_ceil_div(args->parts.lines * args->count, THREADS), THREADS, *args);
}

int64_t gp_cuda_census_scratch_bytes(const gp_census_args *) {
    return 0;
}

gp_status gp_cuda_census(const gp_context *context, const gp_census_args *args) {
    const gp_line_parts &parts = args->parts;
    return with_key(parts.order, [&](auto key) {
        using Key = decltype(key);
        int resident = context->multiprocessors * (BLOCKS_PER_SM - (sizeof key == 8));
        int64_t each = gp_min(gp_ceil_div(parts.length, 2 * WARPS * KEY_TILE),
                              (parts.lines == 1 ? 1 : 4) * resident / parts.lines);
        each = gp_max(each, gp_ceil_div(parts.length, MOST_BLOCK_ITEMS));
        return launch_kernel(context, "census kernel",
                             args->splitter_count == 2 ? census<Key, OneBracket<Key>>
                                                       : census<Key, ManyBrackets<Key>>,
                             each * parts.lines, THREADS, *args, int(each));
    });
}
