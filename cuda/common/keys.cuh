// Items as the keys of math/order.h.
#pragma once

#include "common/common.cuh"

template <typename Key>
__device__ __forceinline__ Key key_of(Key bits, const gp_order &order, bool is_float) {
    if constexpr (sizeof(Key) == 8)
        return gp_order_key64(bits, &order, is_float);
    else
        return gp_order_key32(bits, &order, is_float);
}

template <typename Key>
__device__ __forceinline__ Key load_key(const void *x, int64_t i, const gp_order &order) {
    Key bits = Key(gp_load_bits(x, sizeof(Key) == 8 ? 8 : order.itemsize, i));
    return key_of(bits, order, order.infinity != 0);
}

__device__ __forceinline__ void store_item(void *items, int64_t i, int itemsize, uint64_t bits) {
    gp_store_bits(static_cast<char *>(items) + i * itemsize, gp_dtype(GP_U8 + __ffs(itemsize) - 1),
                  bits);
}

// A warp takes a line a tile at a time. Key i of a lane is item 32 i + lane of the tile.
constexpr int LANE_KEYS = 16, KEY_TILE = WARP * LANE_KEYS;
constexpr unsigned ALL_KEYS = (1u << LANE_KEYS) - 1;

template <typename Item, typename Key>
__device__ __forceinline__ void load_lane(Key (&keys)[LANE_KEYS], const void *x, int64_t first,
                                          unsigned present) {
    const Item *items = static_cast<const Item *>(x) + first;
    if (present == ALL_KEYS) {
#pragma unroll
        for (int i = 0; i < LANE_KEYS; i++)
            keys[i] = items[i * WARP];
    } else {
#pragma unroll
        for (int i = 0; i < LANE_KEYS; i++)
            keys[i] = present >> i & 1 ? items[i * WARP] : 0;
    }
}

// Loads the tile that begins at item `start` of a line's part, which may be before its first.
// Returns a bit for each key that is there, and selected. The others are `filler`.
template <typename Key>
__device__ __forceinline__ unsigned load_tile(Key (&keys)[LANE_KEYS], const gp_line_parts &parts,
                                              int64_t line, int64_t start, Key filler) {
    int64_t position = start + threadIdx.x % WARP, first = line * parts.length + position;
    unsigned present = ALL_KEYS;
    if (start < 0 || start + KEY_TILE > parts.length) {
        auto keys_before = [&](int64_t end) {
            return (1u << gp_max(0, gp_min(LANE_KEYS, (end - position + WARP - 1) / WARP))) - 1;
        };
        present = keys_before(parts.length) & ~keys_before(0);
    }
    if (sizeof(Key) == 8 || parts.order.itemsize == 4)
        load_lane<Key>(keys, parts.x, first, present);
    else if (parts.order.itemsize == 2)
        load_lane<uint16_t>(keys, parts.x, first, present);
    else
        load_lane<uint8_t>(keys, parts.x, first, present);
    if (parts.mask) {
        uint32_t flags[LANE_KEYS];
        load_lane<uint8_t>(flags, parts.mask, first, present);
        present = 0;
#pragma unroll
        for (int i = 0; i < LANE_KEYS; i++)
            present |= unsigned(flags[i] != 0) << i;
    }
    if (parts.order.infinity) {
#pragma unroll
        for (int i = 0; i < LANE_KEYS; i++)
            keys[i] = key_of(keys[i], parts.order, true);
    } else {
#pragma unroll
        for (int i = 0; i < LANE_KEYS; i++)
            keys[i] = key_of(keys[i], parts.order, false);
    }
    if (present != ALL_KEYS) {
#pragma unroll
        for (int i = 0; i < LANE_KEYS; i++)
            keys[i] = present >> i & 1 ? keys[i] : filler;
    }
    return present;
}

__device__ __forceinline__ uint32_t warp_max(uint32_t value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(ALL_LANES, value);
#else
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value = max(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
#endif
}

__device__ __forceinline__ uint64_t warp_max(uint64_t value) {
    uint32_t high = warp_max(uint32_t(value >> 32));
    return uint64_t(high) << 32 | warp_max(uint32_t(value >> 32 == high ? value : 0));
}

template <typename Key>
__device__ __forceinline__ Key warp_min(Key value) {
    return ~warp_max(Key(~value));
}

template <typename Key>
__device__ __forceinline__ Key tile_max(const Key (&keys)[LANE_KEYS]) {
    Key greatest = 0;
#pragma unroll
    for (int i = 0; i < LANE_KEYS; i++)
        greatest = max(greatest, keys[i]);
    return warp_max(greatest);
}

// Calls `use` with a value of the type of the order's keys.
template <typename Use>
gp_status with_key(const gp_order &order, Use use) {
    return order.itemsize == 8 ? use(uint64_t()) : use(uint32_t());
}
