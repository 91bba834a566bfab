// The two ways to sort, and CUB's part in the second.
#pragma once

#include "common/keys.cuh"

constexpr int SORT_TILE = 4096;

// For lines no longer than a tile.
gp_status sort_in_tiles(const gp_context *context, const gp_sort_args &args);

// Two buffers, of which a sort moves the items to either.
template <typename Item>
struct Buffers {
    Item *current, *other;
};

// CUB's radix sorts, on the low `bits`. With no `room`, they only set its size.
struct CubRoom {
    void *data;
    size_t bytes;
    cudaStream_t stream;
};
cudaError_t cub_sort_floats(CubRoom &room, const float *x, float *out, int64_t count);
template <typename Key>
cudaError_t cub_sort_keys(CubRoom &room, Buffers<Key> &keys, int64_t count, int bits);
template <typename Key>
cudaError_t cub_sort_pairs(CubRoom &room, Buffers<Key> &keys, Buffers<uint32_t> &places,
                           uint32_t count, int bits);
