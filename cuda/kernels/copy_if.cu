// Single-pass stream compaction.
//
// Each warp packs the items it keeps into shared memory, and writes them out once the block knows
// where they go. Unordered, one atomic tells it. In order, that takes a chained scan of the tiles'
// counts, so persistent blocks load their next tile meanwhile. One block does nothing but that
// scan; decoupled look-back (Merrill and Garland, 2016), where each block sums the counts before
// its own, is half as fast here, since they all poll the same few cache lines.
#include "common/predicate.cuh"

namespace {

constexpr int THREADS = 256;
constexpr int WARPS = THREADS / WARP;
constexpr int BLOCKS_PER_SM = 4; // and a fifth where the registers allow
constexpr int POLL_NANOSECONDS = 100;

template <typename Item>
constexpr int ITEMS = sizeof(Item) == 8 ? 16 : 32; // for each thread
template <typename Item>
constexpr int TILE = THREADS * ITEMS<Item>;

// All zero at the launch.
struct Scratch {
    unsigned long long tiles_claimed;
    unsigned long long placed;   // unordered: the items, and from TILES_BIT up, the tiles
    unsigned long long tiles[1]; // 0, then its count, then its position, each under its flag
};
constexpr int TILES_BIT = 40;
constexpr uint64_t COUNTED = uint64_t(1) << 62, PLACED = uint64_t(1) << 63;

// Bit i is set if the mask selects the item at first + 32 i, among those in `inside`.
template <int N>
__device__ __forceinline__ unsigned selected(const gp_copy_if_args &args, int64_t first,
                                             unsigned inside) {
    unsigned flags = 0;
    if (args.row_items == 1) {
#pragma unroll
        for (int i = 0; i < N; i++)
            flags |= unsigned(inside >> i & 1 && gp_filter_mask(&args.filter)[first + i * WARP])
                     << i;
        return flags;
    }
    int64_t row = first / args.row_items, column = first % args.row_items;
    int64_t rows_per_step = WARP / args.row_items, columns_per_step = WARP % args.row_items;
#pragma unroll 8
    for (int i = 0; i < N; i++) {
        flags |= unsigned(inside >> i & 1 && gp_filter_mask(&args.filter)[row]) << i;
        column += columns_per_step;
        row += rows_per_step + (column >= args.row_items);
        column -= column >= args.row_items ? args.row_items : 0;
    }
    return flags;
}

// Turns the tiles' counts into positions, as they arrive. Returns their total.
__device__ int64_t place_tiles(volatile unsigned long long *tiles, int64_t tile_count) {
    constexpr int MISSING = 1 << 22; // more than the counts of THREADS tiles add up to
    __shared__ int warp_sums[WARPS], total;
    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    int64_t position = 0;
    for (int64_t first = 0; first < tile_count;) {
        int64_t tile = first + threadIdx.x;
        uint64_t entry = tile < tile_count ? tiles[tile] : 0;
        int count = entry ? int(entry - COUNTED) : MISSING, up_to_tile = warp_running_sum(count);
        if (lane == WARP - 1)
            warp_sums[warp] = up_to_tile;
        __syncthreads();
        for (int other = 0; other < WARPS; other++)
            up_to_tile += other < warp ? warp_sums[other] : 0;
        bool placed = up_to_tile < MISSING;
        if (placed)
            tiles[tile] = PLACED | uint64_t(position + up_to_tile - count);
        int placed_tiles = __syncthreads_count(placed);
        if (int(threadIdx.x) == placed_tiles - 1)
            total = up_to_tile;
        __syncthreads();
        first += placed_tiles;
        position += placed_tiles ? total : 0;
    }
    return position;
}

// `entry` is what the tile's entry was a while ago.
__device__ __forceinline__ int64_t await_position(const volatile unsigned long long *tile,
                                                  uint64_t entry) {
    for (; entry < PLACED; entry = *tile)
        __nanosleep(POLL_NANOSECONDS);
    return int64_t(entry - PLACED);
}

// Stores begin at a multiple of the warp's width, so they fill whole sectors, or PCIe packets.
template <typename Item>
__device__ __forceinline__ void write_out(const gp_copy_if_args &args, const Item *packed,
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

// The items of a tile that one thread holds.
template <typename Item>
struct ThreadItems {
    static constexpr int N = ITEMS<Item>;
    Item items[N];
    unsigned flags; // of those that it keeps
    int in_warp, before_warp, in_block;

    template <bool MASKED, bool NUMBERS = false>
    __device__ __forceinline__ void load(const gp_copy_if_args &args, int64_t tile) {
        int64_t first = tile * TILE<Item> + threadIdx.x / WARP * (WARP * N) + threadIdx.x % WARP;
        int own_items = int(gp_max(0, gp_min(N, (args.count - first + WARP - 1) / WARP)));
        flags = own_items ? ALL_LANES >> (WARP - own_items) : 0;
        if (MASKED)
            flags = selected<N>(args, first, flags);
        const Item *x = static_cast<const Item *>(args.x) + first;
        if constexpr (NUMBERS) {
#pragma unroll
            for (int i = 0; i < N; i++)
                items[i] = args.first_number + first + i * WARP;
        } else if (!MASKED && own_items == N) {
#pragma unroll
            for (int i = 0; i < N; i++)
                items[i] = __ldcs(x + i * WARP);
        } else {
#pragma unroll
            for (int i = 0; i < N; i++)
                items[i] = flags >> i & 1 ? __ldcs(x + i * WARP) : Item();
        }
        if (!MASKED || args.filter.has_predicate)
            flags &= passing(items, args.filter.predicate);
    }

    __device__ __forceinline__ void count() {
        __shared__ int warp_counts[WARPS];
        int warp = threadIdx.x / WARP;
        in_warp = warp_sum(__popc(flags));
        if (threadIdx.x % WARP == 0)
            warp_counts[warp] = in_warp;
        __syncthreads();
        before_warp = in_block = 0;
        for (int other = 0; other < WARPS; other++) {
            before_warp += other < warp ? warp_counts[other] : 0;
            in_block += warp_counts[other];
        }
    }

    __device__ __forceinline__ void pack(Item *packed) const {
        unsigned earlier_lanes = (1u << threadIdx.x % WARP) - 1;
#pragma unroll
        for (int i = 0, held = 0; i < N; i++) {
            unsigned keepers = __ballot_sync(ALL_LANES, flags >> i & 1);
            if (flags >> i & 1)
                packed[held + __popc(keepers & earlier_lanes)] = items[i];
            held += __popc(keepers);
        }
    }
};

template <typename Item, bool MASKED>
__global__ void BOUNDS(THREADS, BLOCKS_PER_SM + !MASKED)
    copy_if_unordered(const __grid_constant__ gp_copy_if_args args, int64_t tile_count) {
    __shared__ Item packed[WARPS][WARP * ITEMS<Item>];
    __shared__ int64_t tile_position;
    ThreadItems<Item> own;
    own.template load<MASKED>(args, blockIdx.x);
    own.count();
    uint64_t before = 0, one_tile = uint64_t(1) << TILES_BIT;
    if (threadIdx.x == 0)
        before = atomicAdd(&static_cast<Scratch *>(args.scratch)->placed, one_tile + own.in_block);
    own.pack(packed[threadIdx.x / WARP]);
    if (threadIdx.x == 0) {
        tile_position = before % one_tile;
        if (before - tile_position == (tile_count - 1) * one_tile)
            *args.kept = tile_position + own.in_block;
    }
    __syncthreads();
    write_out(args, packed[threadIdx.x / WARP], own.in_warp, tile_position + own.before_warp);
}

template <typename Item, bool MASKED, bool NUMBERS = false>
__global__ void BOUNDS(THREADS, BLOCKS_PER_SM)
    copy_if_in_order(const __grid_constant__ gp_copy_if_args args, int64_t tile_count) {
    __shared__ Item packed[WARPS][WARP * ITEMS<Item>];
    __shared__ int64_t claimed_tile, tile_position;
    Scratch *scratch = static_cast<Scratch *>(args.scratch);
    volatile unsigned long long *tiles = scratch->tiles;
    int warp = threadIdx.x / WARP;

    auto claim = [&] { return int64_t(atomicAdd(&scratch->tiles_claimed, 1)) - 1; };

    if (threadIdx.x == 0)
        claimed_tile = claim();
    __syncthreads();
    if (claimed_tile < 0) { // it holds the first ticket, so it runs while the others wait for it
        int64_t kept = place_tiles(tiles, tile_count);
        if (threadIdx.x == 0)
            *args.kept = kept;
        return;
    }

    int64_t held_tile = -1; // the one in `packed`
    int held_by_warp = 0, held_before_warp = 0;
    for (int64_t tile = claimed_tile;; tile = claimed_tile) {
        ThreadItems<Item> own;
        own.template load<MASKED, NUMBERS>(args, tile);
        uint64_t held_entry = threadIdx.x == 0 && held_tile >= 0 ? tiles[held_tile] : 0;
        own.count();

        // Publish before waiting, and claim only afterwards, so that no wait holds up a count.
        int64_t next_tile = 0;
        if (threadIdx.x == 0) {
            if (tile < tile_count)
                tiles[tile] = COUNTED | uint64_t(own.in_block);
            if (held_tile >= 0)
                tile_position = await_position(&tiles[held_tile], held_entry);
            next_tile = claim();
        }
        __syncthreads();
        if (held_tile >= 0)
            write_out(args, packed[warp], held_by_warp, tile_position + held_before_warp);
        if (tile >= tile_count)
            break;
        __syncwarp();

        held_tile = tile;
        held_before_warp = own.before_warp;
        held_by_warp = own.in_warp;
        own.pack(packed[warp]);
        if (threadIdx.x == 0)
            claimed_tile = next_tile;
        __syncthreads();
    }
}

} // namespace

int64_t gp_cuda_copy_if_scratch_bytes(const gp_copy_if_args *args) {
    return sizeof(Scratch) + gp_ceil_div(args->count, TILE<uint64_t>) * 8; // the shortest tiles
}

gp_status gp_cuda_copy_if(const gp_context *context, const gp_copy_if_args *args) {
    return with_word(args->itemsize, [&](auto word) {
        using Item = decltype(word);
        int64_t tile_count = gp_ceil_div(args->count, TILE<Item>);
        GP_TRY(GP_CUDA(cudaMemsetAsync, args->scratch, 0,
                       sizeof(Scratch) + (args->ordered ? tile_count * 8 : 0),
                       static_cast<cudaStream_t>(context->stream)));
        if (!args->ordered)
            return launch_kernel(context, "copy_if kernel",
                                 args->filter.mask.data ? copy_if_unordered<Item, true>
                                                        : copy_if_unordered<Item, false>,
                                 tile_count, THREADS, *args, tile_count);
        return launch_kernel(context, "copy_if kernel",
                             !args->x                 ? copy_if_in_order<uint64_t, true, true>
                             : args->filter.mask.data ? copy_if_in_order<Item, true>
                                                      : copy_if_in_order<Item, false>,
                             gp_min(tile_count + 1, context->multiprocessors * BLOCKS_PER_SM),
                             THREADS, *args, tile_count);
    });
}
