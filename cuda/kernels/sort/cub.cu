// The only instances of CUB, since each takes long to compile.
#include "sort.cuh"

#include <cub/device/device_radix_sort.cuh>

cudaError_t cub_sort_floats(CubRoom &room, const float *x, float *out, int64_t count) {
    return cub::DeviceRadixSort::SortKeys(room.data, room.bytes, x, out, count, 0, 32, room.stream);
}

template <typename Key>
cudaError_t cub_sort_keys(CubRoom &room, Buffers<Key> &keys, int64_t count, int bits) {
    cub::DoubleBuffer<Key> own(keys.current, keys.other);
    cudaError_t error =
        cub::DeviceRadixSort::SortKeys(room.data, room.bytes, own, count, 0, bits, room.stream);
    keys = {own.Current(), own.Alternate()};
    return error;
}

template <typename Key>
cudaError_t cub_sort_pairs(CubRoom &room, Buffers<Key> &keys, Buffers<uint32_t> &places,
                           uint32_t count, int bits) {
    cub::DoubleBuffer<Key> own(keys.current, keys.other);
    cub::DoubleBuffer<uint32_t> moved(places.current, places.other);
    cudaError_t error = cub::DeviceRadixSort::SortPairs(room.data, room.bytes, own, moved, count, 0,
                                                        bits, room.stream);
    keys = {own.Current(), own.Alternate()};
    places = {moved.Current(), moved.Alternate()};
    return error;
}

template cudaError_t cub_sort_keys(CubRoom &, Buffers<uint32_t> &, int64_t, int);
template cudaError_t cub_sort_keys(CubRoom &, Buffers<uint64_t> &, int64_t, int);
template cudaError_t cub_sort_pairs(CubRoom &, Buffers<uint32_t> &, Buffers<uint32_t> &, uint32_t,
                                    int);
template cudaError_t cub_sort_pairs(CubRoom &, Buffers<uint64_t> &, Buffers<uint32_t> &, uint32_t,
                                    int);
