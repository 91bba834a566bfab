// A warp takes one tile, which begins at a multiple of its size in the whole line.
#include "common/keys.cuh"

namespace {

constexpr int THREADS = 256, WARPS = THREADS / WARP;
static_assert(WARP == 1 << GP_LEAST_GROUP_BITS);

__device__ __forceinline__ void raise(uint32_t *entry, uint32_t key) {
    atomicMax(entry, key);
}

__device__ __forceinline__ void raise(uint64_t *entry, uint64_t key) {
    atomicMax(reinterpret_cast<unsigned long long *>(entry), key);
}

template <typename Key>
__global__ void __launch_bounds__(THREADS)
    group_maxima(const __grid_constant__ gp_group_maxima_args args, unsigned tiles_per_line) {
    const gp_line_parts &parts = args.parts;
    unsigned tile = blockIdx.x * WARPS + threadIdx.x / WARP;
    int64_t line = tile / tiles_per_line;
    if (line >= parts.lines)
        return;
    int64_t start = int64_t(tile % tiles_per_line) * KEY_TILE - parts.first % KEY_TILE;
    Key keys[LANE_KEYS], greatest = 0;
    unsigned present = load_tile(keys, parts, line, start, Key(0));
    int lane = threadIdx.x % WARP;
    bool is_found = false;
    if (1 << args.group_bits >= KEY_TILE) {
        greatest = tile_max(keys);
        is_found = __any_sync(ALL_LANES, present) && lane == 0;
    } else { // lane i reports the warp's keys number i
#pragma unroll
        for (int i = 0; i < LANE_KEYS; i++) {
            Key own = warp_max(keys[i]);
            bool any = __any_sync(ALL_LANES, present >> i & 1);
            greatest = lane == i ? own : greatest;
            is_found |= any && lane == i;
        }
    }
    if (!is_found)
        return;
    int64_t entry = line * args.groups + ((parts.first + start + lane * WARP) >> args.group_bits);
    raise(static_cast<Key *>(args.maxima) + entry, greatest);
    if (args.occupied)
        args.occupied[entry] = 1;
}

} // namespace

gp_status gp_cuda_group_maxima(const gp_context *context, const gp_group_maxima_args *args) {
    const gp_line_parts &parts = args->parts;
    int64_t tiles = gp_ceil_div(parts.first % KEY_TILE + parts.length, KEY_TILE);
    return with_key(parts.order, [&](auto key) {
        return launch_kernel(context, "group_maxima kernel", group_maxima<decltype(key)>,
                             gp_ceil_div(tiles * parts.lines, WARPS), THREADS, *args,
                             unsigned(tiles));
    });
}
