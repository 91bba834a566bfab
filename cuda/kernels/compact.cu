// Predicates, and copy_if in a single pass.
//
// Blocks stay resident and claim tiles in order. Each warp packs the items it keeps into shared
// memory. The block then learns where they go: in order, by looking back over the counts that
// earlier tiles have published; unordered, from one atomic. It does so only once the next tile's
// loads are on their way, so memory is never idle, and by then the earlier counts have mostly
// arrived.
#include "kernels/common.cuh"

namespace {

constexpr int THREADS = 256;
constexpr int WARPS = THREADS / WARP;
constexpr int BLOCKS_PER_SM = 4;
constexpr int LOOK_BACK_ROWS = 4; // a look-back step reads so many counts in each lane at once

template <typename Item>
constexpr int ITEMS = sizeof(Item) == 8 ? 16 : 32; // for each thread
template <typename Item>
constexpr int TILE = THREADS * ITEMS<Item>;

// All zero at the launch.
struct Scratch {
    unsigned long long tiles_claimed, items_placed;
    unsigned arrivals;
    unsigned long long tiles[1]; // a count, under one of the flags
};
constexpr uint64_t OF_TILE = uint64_t(1) << 62, UP_TO_TILE = uint64_t(1) << 63;

// Bit i is set if items[i] passes.
template <typename Item, int N>
__device__ __forceinline__ unsigned passing(const Item (&items)[N], const gp_predicate &predicate) {
    unsigned flags = 0;
#pragma unroll 1
    for (int range = 0; range < predicate.count; range++) {
        Item low = Item(predicate.ranges[range].low), span = Item(predicate.ranges[range].span);
#pragma unroll
        for (int i = 0; i < N; i++)
            if (Item(items[i] - low) <= span)
                flags |= 1u << i;
    }
    return flags;
}

// Bit i is set if the mask selects the item at first + 32 i, among those in `inside`.
template <int N>
__device__ __forceinline__ unsigned selected(const gp_compact_args &args, int64_t first,
                                             unsigned inside) {
    unsigned flags = 0;
    if (args.row_items == 1) {
#pragma unroll
        for (int i = 0; i < N; i++)
            flags |= unsigned(inside >> i & 1 && args.mask[first + i * WARP]) << i;
        return flags;
    }
    int64_t row = first / args.row_items, column = first % args.row_items;
    int64_t rows_per_step = WARP / args.row_items, columns_per_step = WARP % args.row_items;
#pragma unroll 8
    for (int i = 0; i < N; i++) {
        flags |= unsigned(inside >> i & 1 && args.mask[row]) << i;
        column += columns_per_step;
        row += rows_per_step + (column >= args.row_items);
        column -= column >= args.row_items ? args.row_items : 0;
    }
    return flags;
}

__device__ __forceinline__ uint64_t warp_sum(uint64_t value) {
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(ALL_LANES, value, distance);
    return value;
}

// How many items all earlier tiles keep. Called by a whole warp.
__device__ __forceinline__ int64_t look_back(volatile unsigned long long *tiles, int64_t tile) {
    int lane = threadIdx.x % WARP;
    uint64_t sum = 0;
    for (int64_t nearest = tile - 1 - lane;; nearest -= LOOK_BACK_ROWS * WARP) {
        uint64_t counts[LOOK_BACK_ROWS];
#pragma unroll
        for (int row = 0; row < LOOK_BACK_ROWS; row++)
            counts[row] = nearest - row * WARP >= 0 ? tiles[nearest - row * WARP] : UP_TO_TILE;
#pragma unroll
        for (int row = 0; row < LOOK_BACK_ROWS; row++) {
            while (counts[row] == 0)
                counts[row] = tiles[nearest - row * WARP];
            unsigned complete = __ballot_sync(ALL_LANES, counts[row] >= UP_TO_TILE);
            if (complete == 0 || lane < __ffs(complete))
                sum += counts[row] & (OF_TILE - 1);
            if (complete)
                return int64_t(warp_sum(sum));
        }
    }
}

// Stores begin at a multiple of the warp's width, so they fill whole sectors, or PCIe packets.
template <typename Item>
__device__ __forceinline__ void write_out(const gp_compact_args &args, const Item *packed,
                                          int count, int64_t position) {
    count = int(gp_max(0, gp_min(count, args.capacity - position)));
    Item *out = static_cast<Item *>(args.out) + position;
    int i = int(threadIdx.x % WARP) - int(position % WARP);
    if (i >= 0 && i < count)
        out[i] = packed[i];
#pragma unroll 4
    for (i += WARP; i < count; i += WARP)
        out[i] = packed[i];
}

template <typename Item, bool MASKED>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    compact(const __grid_constant__ gp_compact_args args, int64_t tile_count) {
    constexpr int N = ITEMS<Item>;
    __shared__ Item packed[WARPS][WARP * N];
    __shared__ int warp_counts[WARPS];
    __shared__ int64_t claimed_tile, tile_position;
    Scratch *scratch = static_cast<Scratch *>(args.scratch);
    volatile unsigned long long *tiles = scratch->tiles;
    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;

    if (threadIdx.x == 0)
        claimed_tile = int64_t(atomicAdd(&scratch->tiles_claimed, 1));
    __syncthreads();
    int64_t held_tile = -1; // the one in `packed`
    int held_by_warp = 0, held_before_warp = 0, held_by_block = 0;
    for (int64_t tile = claimed_tile;; tile = claimed_tile) {
        // Start to load this tile.
        int64_t first = tile * TILE<Item> + warp * (WARP * N) + lane;
        int own_items = int(gp_max(0, gp_min(N, (args.count - first + WARP - 1) / WARP)));
        unsigned flags = own_items ? ALL_LANES >> (WARP - own_items) : 0;
        if (MASKED)
            flags = selected<N>(args, first, flags);
        const Item *x = static_cast<const Item *>(args.x) + first;
        Item items[N];
#pragma unroll
        for (int i = 0; i < N; i++)
            items[i] = flags >> i & 1 ? __ldcs(x + i * WARP) : Item();

        // Place the held one.
        if (held_tile >= 0 && warp == 0) {
            int64_t position = args.ordered ? look_back(tiles, held_tile) : 0;
            if (lane == 0 && args.ordered) {
                tiles[held_tile] = UP_TO_TILE | uint64_t(position + held_by_block);
                tile_position = position;
            } else if (lane == 0) {
                tile_position = int64_t(atomicAdd(&scratch->items_placed, held_by_block));
            }
        }
        __syncthreads();
        if (held_tile >= 0)
            write_out(args, packed[warp], held_by_warp, tile_position + held_before_warp);
        if (tile >= tile_count)
            break;
        __syncwarp();

        // Pack this one, and publish its count.
        if (!MASKED)
            flags &= passing(items, args.predicate);
        int64_t next_tile = threadIdx.x == 0 ? int64_t(atomicAdd(&scratch->tiles_claimed, 1)) : 0;
        held_by_warp = 0;
#pragma unroll
        for (int i = 0; i < N; i++) {
            unsigned keepers = __ballot_sync(ALL_LANES, flags >> i & 1);
            if (flags >> i & 1)
                packed[warp][held_by_warp + __popc(keepers & ((1u << lane) - 1))] = items[i];
            held_by_warp += __popc(keepers);
        }
        if (lane == 0)
            warp_counts[warp] = held_by_warp;
        if (threadIdx.x == 0)
            claimed_tile = next_tile;
        __syncthreads();
        held_tile = tile;
        held_before_warp = held_by_block = 0;
        for (int other = 0; other < WARPS; other++) {
            held_before_warp += other < warp ? warp_counts[other] : 0;
            held_by_block += warp_counts[other];
        }
        if (threadIdx.x == 0 && args.ordered)
            tiles[tile] = OF_TILE | uint64_t(held_by_block);
    }

    if (is_last_block(&scratch->arrivals) && threadIdx.x == 0)
        *args.kept = int64_t(args.ordered ? tiles[tile_count - 1] & (OF_TILE - 1)
                                          : atomicAdd(&scratch->items_placed, 0));
}

constexpr int TEST_ITEMS = 8;

template <typename Item>
__global__ void __launch_bounds__(THREADS) test(const __grid_constant__ gp_test_args args) {
    for (int64_t first = int64_t(blockIdx.x) * (THREADS * TEST_ITEMS) + threadIdx.x;
         first < args.count; first += threads_in_grid() * TEST_ITEMS) {
        Item items[TEST_ITEMS];
#pragma unroll
        for (int i = 0; i < TEST_ITEMS; i++)
            items[i] = first + i * THREADS < args.count
                           ? static_cast<const Item *>(args.x)[first + i * THREADS]
                           : Item();
        unsigned flags = passing(items, args.predicate);
#pragma unroll
        for (int i = 0; i < TEST_ITEMS; i++)
            if (first + i * THREADS < args.count)
                args.mask[first + i * THREADS] = flags >> i & 1;
    }
}

} // namespace

gp_status gp_cuda_compact(const gp_launch *launch, const gp_compact_args *args) {
    return with_word(args->itemsize, [&](auto word) {
        using Item = decltype(word);
        static_assert(TILE<Item> >= 2048, "gp_compact_scratch_bytes has 8 bytes for 2048 items");
        int64_t tile_count = gp_ceil_div(args->count, TILE<Item>);
        GP_TRY(GP_CUDA(cudaMemsetAsync, args->scratch, 0,
                       sizeof(Scratch) + (args->ordered ? tile_count * 8 : 0),
                       static_cast<cudaStream_t>(launch->stream)));
        return start(launch, "copy_if kernel",
                     args->mask ? compact<Item, true> : compact<Item, false>,
                     gp_min(tile_count, launch->multiprocessors * BLOCKS_PER_SM), THREADS, *args,
                     tile_count);
    });
}

gp_status gp_cuda_test(const gp_launch *launch, const gp_test_args *args) {
    return with_word(args->itemsize, [&](auto word) {
        return start(launch, "predicate kernel", test<decltype(word)>,
                     gp_ceil_div(args->count, THREADS * TEST_ITEMS), THREADS, *args);
    });
}
