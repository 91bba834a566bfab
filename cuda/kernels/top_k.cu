// A tournament, with a warp for each line. It notes the greatest key of each tile. Each round then
// reads the best tile again, for the winner and for the key that follows it there. So the time does
// not depend on the data. For a large k, a radix selection finds the least winner instead.
#include "common/radix_select.cuh"

namespace {

constexpr int THREADS = 128, WARPS = THREADS / WARP;
constexpr int MOST_TILES = GP_LONGEST_WARP_LINE / KEY_TILE;
constexpr int NOWHERE = INT32_MAX;

// Of those offered, the greatest key, and the first place that has it.
template <typename Key>
struct Best {
    Key key = 0;
    int place = NOWHERE;

    // A lane offers its places in rising order.
    __device__ __forceinline__ void offer(Key other, int at) {
        if (other > key || place == NOWHERE)
            key = other, place = at;
    }

    __device__ __forceinline__ Best of_warp() const {
        Key greatest = warp_max(key);
        return {greatest, NOWHERE - int(warp_max(uint32_t(key == greatest ? NOWHERE - place : 0)))};
    }
};

// The best of a tile that comes after `last`.
template <typename Key>
__device__ __forceinline__ Best<Key> best_after(const Key (&keys)[LANE_KEYS], unsigned present,
                                                int first, Best<Key> last) {
    Best<Key> best;
#pragma unroll
    for (int i = 0; i < LANE_KEYS; i++) {
        int place = first + i * WARP;
        if (present >> i & 1 && (keys[i] < last.key || (keys[i] == last.key && place > last.place)))
            best.offer(keys[i], place);
    }
    return best.of_warp();
}

template <typename Key>
__global__ void __launch_bounds__(THREADS) top_k(const __grid_constant__ gp_top_k_args args) {
    __shared__ Key all_maxima[WARPS][MOST_TILES];
    __shared__ bool all_occupied[WARPS][MOST_TILES];
    int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    int64_t line = int64_t(blockIdx.x) * WARPS + warp;
    if (line >= args.parts.lines)
        return;
    Key *maxima = all_maxima[warp], keys[LANE_KEYS];
    bool *occupied = all_occupied[warp];
    int tiles = int(args.parts.length + KEY_TILE - 1) / KEY_TILE;
    for (int tile = 0; tile < tiles; tile++) { // a lane reads only the entries that it writes
        bool any =
            __any_sync(ALL_LANES, load_tile(keys, args.parts, line, tile * KEY_TILE, Key(0)));
        Key greatest = tile_max(keys);
        if (lane == tile % WARP)
            maxima[tile] = greatest, occupied[tile] = any;
    }

    Best<Key> last = {Key(~Key(0)), -1};
    int loaded = -1;
    unsigned present = 0;
    for (int64_t round = 0; round < args.k; round++) {
        Best<Key> best_tile;
        for (int tile = lane; tile < tiles; tile += WARP)
            if (occupied[tile])
                best_tile.offer(maxima[tile], tile);
        int tile = best_tile.of_warp().place;
        if (tile != NOWHERE) {
            if (tile != loaded)
                present = load_tile(keys, args.parts, line, (loaded = tile) * KEY_TILE, Key(0));
            last = best_after(keys, present, tile * KEY_TILE + lane, last);
            Best<Key> next = best_after(keys, present, tile * KEY_TILE + lane, last);
            if (lane == tile % WARP)
                maxima[tile] = next.key, occupied[tile] = next.place != NOWHERE;
        }
        if (lane == 0)
            args.indices[line * args.k + round] = tile == NOWHERE ? -1 : last.place;
    }
}

template <typename Key>
__global__ void __launch_bounds__(THREADS)
    top_k_by_position(const __grid_constant__ gp_top_k_args args) {
    __shared__ int counts[WARPS][DIGITS];
    int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    Line<Key> line = {args.parts, int64_t(blockIdx.x) * WARPS + warp, counts[warp]};
    if (line.number >= args.parts.lines)
        return;
    Bin<Key> least = line.bin_of(int(args.parts.length - args.k));
    int ties_left = least.count - least.rank, found = 0;
    unsigned lanes_before = (1u << lane) - 1;
    for (int start = 0; start < args.parts.length; start += KEY_TILE) {
        Key keys[LANE_KEYS];
        unsigned present = load_tile(keys, args.parts, line.number, start, Key(0));
#pragma unroll
        for (int i = 0; i < LANE_KEYS; i++) {
            bool is_tie = present >> i & 1 && keys[i] == least.floor;
            unsigned ties = __ballot_sync(ALL_LANES, is_tie);
            bool wins =
                keys[i] > least.floor || (is_tie && __popc(ties & lanes_before) < ties_left);
            unsigned winners = __ballot_sync(ALL_LANES, wins);
            int place = found + __popc(winners & lanes_before);
            if (wins && place < args.k) // even if the items change under it
                args.indices[line.number * args.k + place] = start + i * WARP + lane;
            ties_left -= __popc(ties);
            found += __popc(winners);
        }
    }
}

} // namespace

gp_status gp_cuda_top_k(const gp_context *context, const gp_top_k_args *args) {
    return with_key(args->parts.order, [&](auto key) {
        return launch_kernel(context, "top_k kernel",
                             args->by_position ? top_k_by_position<decltype(key)>
                                               : top_k<decltype(key)>,
                             gp_ceil_div(args->parts.lines, WARPS), THREADS, *args);
    });
}
