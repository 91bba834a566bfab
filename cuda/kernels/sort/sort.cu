// Lines longer than a tile go to CUB's radix sort, as keys. Where keys would lose something, their
// places go with them. Lines too short to fill the GPU are sorted together, and then by line.
#include "sort.cuh"

namespace {

constexpr int THREADS = 256, BATCH = 4;
constexpr int64_t LONG_LINE = 1 << 20, MOST_TOGETHER = 1 << 23;
constexpr int64_t ALIGNMENT = 256;

template <typename Work>
__global__ void __launch_bounds__(THREADS) for_each(int64_t count, Work work) {
    int64_t first = int64_t(blockIdx.x) * (THREADS * BATCH) + threadIdx.x;
    decltype(work.read(0)) values[BATCH];
#pragma unroll
    for (int i = 0; i < BATCH; i++)
        values[i] = work.read(gp_min(first + i * THREADS, count - 1));
#pragma unroll
    for (int i = 0; i < BATCH; i++)
        if (first + i * THREADS < count)
            work.write(first + i * THREADS, values[i]);
}

template <typename Key>
struct MakeKeys {
    gp_order order;
    const void *x;
    Key *keys;
    uint32_t *places; // may be NULL
    __device__ Key read(int64_t i) const { return load_key<Key>(x, i, order); }
    __device__ void write(int64_t i, Key key) const {
        keys[i] = key;
        if (places)
            places[i] = uint32_t(i);
    }
};

template <typename Key>
struct MakeItems {
    gp_order order;
    const Key *keys;
    void *items;
    __device__ Key read(int64_t i) const { return keys[i]; }
    __device__ void write(int64_t i, Key key) const {
        store_item(items, i, order.itemsize, gp_order_item64(key, &order, order.infinity != 0));
    }
};

struct FindLines {
    const uint32_t *places;
    uint32_t *lines, length;
    __device__ uint32_t read(int64_t i) const { return places[i]; }
    __device__ void write(int64_t i, uint32_t place) const { lines[i] = place / length; }
};

struct FollowPlaces {
    gp_sort_args args;
    const uint32_t *places;
    __device__ uint64_t read(int64_t i) const {
        return args.indices ? places[i] % uint32_t(args.length)
                            : gp_load_bits(args.x, args.order.itemsize, places[i]);
    }
    __device__ void write(int64_t i, uint64_t bits) const {
        if (args.indices)
            args.indices[i] = int64_t(bits);
        else
            store_item(args.values, i, args.order.itemsize, bits);
    }
};

// Sorts some lines. With no context it only measures its scratch memory.
template <typename Key>
class RadixSort {
    const gp_context *context;
    const gp_sort_args &args;
    int64_t count = args.lines * args.length, used = 0, most_for_cub = 0;

    template <typename Item>
    Buffers<Item> reserve() {
        int64_t bytes = gp_round_up(count * sizeof(Item), ALIGNMENT);
        uintptr_t start = uintptr_t(args.scratch) + used;
        used += 2 * bytes;
        return {reinterpret_cast<Item *>(start), reinterpret_cast<Item *>(start + bytes)};
    }

    template <typename Work>
    gp_status each(Work work) {
        return !context ? GP_OK
                        : launch_kernel(context, "sort kernel", for_each<Work>,
                                        gp_ceil_div(count, THREADS * BATCH), THREADS, count, work);
    }

    template <typename Sort>
    gp_status by_cub(Sort sort) {
        (void)cudaGetLastError(); // CUB would report an earlier call's as its own
        CubRoom room = {nullptr, 0, context ? cudaStream_t(context->stream) : nullptr};
        GP_TRY(gp_cuda_status(sort(room), "sort"));
        most_for_cub = gp_max(most_for_cub, int64_t(room.bytes));
        room.data = static_cast<char *>(args.scratch) + used;
        return context ? gp_cuda_status(sort(room), "sort") : GP_OK;
    }

    gp_status as_keys() {
        Buffers<Key> keys = reserve<Key>();
        GP_TRY(each(MakeKeys<Key>{args.order, args.x, keys.current, nullptr}));
        GP_TRY(by_cub([&](CubRoom &room) {
            return cub_sort_keys(room, keys, count, 8 * args.order.itemsize);
        }));
        return each(MakeItems<Key>{args.order, keys.current, args.values});
    }

    gp_status with_places() {
        if (count > UINT32_MAX)
            return gp_fail(GP_NO_MEMORY, "a GPU numbers at most 2^32 - 1 items of a line");
        Buffers<Key> keys = reserve<Key>();
        Buffers<uint32_t> places = reserve<uint32_t>();
        GP_TRY(each(MakeKeys<Key>{args.order, args.x, keys.current, places.current}));
        GP_TRY(by_cub([&](CubRoom &room) {
            return cub_sort_pairs(room, keys, places, uint32_t(count), 8 * args.order.itemsize);
        }));
        if (args.lines > 1) {
            Buffers<uint32_t> lines = {reinterpret_cast<uint32_t *>(keys.current),
                                       reinterpret_cast<uint32_t *>(keys.other)};
            int bits = 64 - __builtin_clzll(args.lines - 1);
            GP_TRY(each(FindLines{places.current, lines.current, uint32_t(args.length)}));
            GP_TRY(by_cub([&](CubRoom &room) {
                return cub_sort_pairs(room, lines, places, uint32_t(count), bits);
            }));
        }
        return each(FollowPlaces{args, places.current});
    }

  public:
    RadixSort(const gp_context *context, const gp_sort_args &args) : context(context), args(args) {}

    int64_t scratch_bytes() const { return used + most_for_cub; }

    gp_status run() {
        const gp_order &order = args.order;
        if (args.indices || args.lines > 1)
            return with_places();
        // CUB holds the zeros equal too, but puts negative NaNs first.
        if (args.promise == GP_NO_NANS && order.infinity && order.itemsize == 4 && !order.flip)
            return by_cub([&](CubRoom &room) {
                return cub_sort_floats(room, static_cast<const float *>(args.x),
                                       static_cast<float *>(args.values), count);
            });
        return !order.infinity || args.promise == GP_KEYS_SUFFICE ? as_keys() : with_places();
    }
};

gp_status sort_by_radix(const gp_context *context, const gp_sort_args &args,
                        int64_t *scratch_bytes) {
    int64_t most = args.length >= LONG_LINE ? 1 : MOST_TOGETHER / args.length;
    int64_t together = gp_ceil_div(args.lines, gp_ceil_div(args.lines, most));
    for (int64_t line = 0; line < args.lines; line += together) {
        gp_sort_args some = args;
        int64_t first = line * args.length;
        some.lines = gp_min(together, args.lines - line);
        some.x = static_cast<const char *>(args.x) + first * args.order.itemsize;
        if (args.indices)
            some.indices += first;
        else
            some.values = static_cast<char *>(args.values) + first * args.order.itemsize;
        GP_TRY(with_key(args.order, [&](auto key) {
            RadixSort<decltype(key)> sort(context, some);
            gp_status status = sort.run();
            *scratch_bytes = gp_max(*scratch_bytes, sort.scratch_bytes());
            return status;
        }));
    }
    return GP_OK;
}

} // namespace

// An error here comes again from the sort itself, before it touches the scratch memory.
int64_t gp_cuda_sort_scratch_bytes(const gp_sort_args *args) {
    int64_t bytes = 0;
    return args->length <= SORT_TILE || sort_by_radix(nullptr, *args, &bytes) != GP_OK ? 0 : bytes;
}

gp_status gp_cuda_sort(const gp_context *context, const gp_sort_args *args) {
    if (args->length <= SORT_TILE)
        return sort_in_tiles(context, *args);
    int64_t bytes = 0;
    if (!args->scratch) {
        GP_TRY(sort_by_radix(nullptr, *args, &bytes));
        return gp_fail(GP_BAD_VALUE, "a sort lacks its scratch memory");
    }
    return sort_by_radix(context, *args, &bytes);
}
