// Batcher's bitonic network in shared memory, three stages at a time in registers. Lines are padded
// to a power of two, and share a tile. An item's place breaks ties, which makes the sort stable.
#include "sort.cuh"

#include <type_traits>

namespace {

constexpr int STAGES = 3, HELD = 1 << STAGES, THREADS = SORT_TILE / HELD;
constexpr int SLOTS = SORT_TILE + SORT_TILE / 16;

// A gap after every 16 spreads a thread's neighbouring entries over the banks.
__device__ __forceinline__ int slot_of(int entry) {
    return entry + entry / 16;
}

// An entry has a key, and then a place of the same size.
template <typename Key>
struct Tile {
    using Entry = std::conditional_t<sizeof(Key) == 2, uint32_t, uint64_t>;
    Entry entries[SLOTS];

    static __device__ Entry entry(Key key, int place) {
        return Entry(key) << 8 * sizeof key | place;
    }
    static __device__ int place_of(Entry entry) { return int(Key(entry)); }
    __device__ Entry get(int i) const { return entries[slot_of(i)]; }
    __device__ void set(int i, Entry entry) { entries[slot_of(i)] = entry; }
};

template <>
struct Tile<uint64_t> {
    struct Entry {
        uint64_t key;
        int place;
        __device__ bool operator<(const Entry &other) const {
            return key < other.key || (key == other.key && place < other.place);
        }
    };
    uint64_t keys[SLOTS];
    uint16_t places[SLOTS];

    static __device__ Entry entry(uint64_t key, int place) { return {key, place}; }
    static __device__ int place_of(Entry entry) { return entry.place; }
    __device__ Entry get(int i) const { return {keys[slot_of(i)], places[slot_of(i)]}; }
    __device__ void set(int i, Entry entry) {
        keys[slot_of(i)] = entry.key;
        places[slot_of(i)] = uint16_t(entry.place);
    }
};

// The stages for bits `low + stages - 1` down to `low` of an entry's number. Entries whose number
// has the bit `falls` are put in falling order.
template <typename Key>
__device__ __forceinline__ void exchange(Tile<Key> &tile, int low, int stages, int falls) {
    int first = (threadIdx.x >> low << (low + STAGES)) | (threadIdx.x & ((1 << low) - 1));
    typename Tile<Key>::Entry held[HELD];
#pragma unroll
    for (int i = 0; i < HELD; i++)
        held[i] = tile.get(first | i << low);
#pragma unroll
    for (int stage = STAGES - 1; stage >= 0; stage--) {
        if (stage >= stages)
            continue;
#pragma unroll
        for (int i = 0; i < HELD; i++) {
            if (i >> stage & 1)
                continue;
            auto a = held[i], b = held[i | 1 << stage];
            bool swaps = (b < a) != bool((first | i << low) & falls);
            held[i] = swaps ? b : a;
            held[i | 1 << stage] = swaps ? a : b;
        }
    }
#pragma unroll
    for (int i = 0; i < HELD; i++)
        tile.set(first | i << low, held[i]);
    __syncthreads();
}

template <typename Key>
__global__ void BOUNDS(THREADS, sizeof(Key) == 2 ? 3 : 2)
    sort_tiles(const __grid_constant__ gp_sort_args args, int bits) {
    __shared__ Tile<Key> tile;
    int64_t first_line = int64_t(blockIdx.x) * (SORT_TILE >> bits);
    auto each_entry = [&](auto use) {
#pragma unroll
        for (int i = 0; i < HELD; i++) {
            int entry = i * THREADS + threadIdx.x, place = entry & ((1 << bits) - 1);
            int64_t line = first_line + (entry >> bits);
            use(entry, line * args.length, place, line < args.lines && place < args.length);
        }
    };
    each_entry([&](int entry, int64_t start, int place, bool is_item) {
        using Loaded = std::common_type_t<Key, uint32_t>;
        Key key = is_item ? load_key<Loaded>(args.x, start + place, args.order) : Key(~Key(0));
        tile.set(entry, tile.entry(key, place));
    });
    __syncthreads();
    for (int phase = 1; phase <= bits; phase++)
        for (int rest = phase; rest > 0; rest -= STAGES)
            exchange(tile, max(rest - STAGES, 0), min(rest, STAGES), phase < bits ? 1 << phase : 0);
    each_entry([&](int entry, int64_t start, int place, bool is_item) {
        int from = tile.place_of(tile.get(entry)), size = args.order.itemsize;
        if (is_item && args.indices)
            args.indices[start + place] = from;
        else if (is_item)
            store_item(args.values, start + place, size, gp_load_bits(args.x, size, start + from));
    });
}

} // namespace

gp_status sort_in_tiles(const gp_context *context, const gp_sort_args &args) {
    int bits = __builtin_ctz(power_of_two_for(args.length, SORT_TILE));
    auto launch = [&](auto key) {
        return launch_kernel(context, "sort kernel", sort_tiles<decltype(key)>,
                             gp_ceil_div(args.lines, SORT_TILE >> bits), THREADS, args, bits);
    };
    return args.order.itemsize <= 2 ? launch(uint16_t()) : with_key(args.order, launch);
}
