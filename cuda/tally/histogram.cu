#include "tally/cache.cuh"

namespace {

constexpr int BATCH = 4; // loads in flight for each thread

template <gp_dtype DTYPE>
struct ByFloat32 {
    gp_bins_float32 bins;
    __device__ ByFloat32(const gp_bins &all) : bins(gp_read_bins_float32(&all)) {}
    __device__ int operator()(Word<DTYPE> bits) const {
        return gp_bin_of_float32(&bins, gp_load_float(&bits, DTYPE, 0));
    }
};

template <gp_dtype DTYPE>
struct ByFloat64 {
    gp_bins_float64 bins;
    __device__ ByFloat64(const gp_bins &all) : bins(gp_read_bins_float64(&all)) {}
    __device__ int operator()(Word<DTYPE> bits) const {
        return gp_bin_of_float64(&bins, gp_load_double(&bits, DTYPE, 0));
    }
};

struct ByInt64 {
    gp_bins_int64 bins;
    __device__ ByInt64(const gp_bins &all) : bins(gp_read_bins_int64(&all)) {}
    __device__ int operator()(uint64_t bits) const { return gp_bin_of_int64(&bins, int64_t(bits)); }
};

struct ByUint64 {
    gp_bins_uint64 bins;
    __device__ ByUint64(const gp_bins &all) : bins(gp_read_bins_uint64(&all)) {}
    __device__ int operator()(uint64_t bits) const { return gp_bin_of_uint64(&bins, bits); }
};

__device__ __forceinline__ void add_to_table(const gp_histogram_args &args, int bin,
                                             int64_t count) {
    atomicAdd(reinterpret_cast<unsigned long long *>(args.counts) + bin, count);
}

// The usual case, with nothing in its loop that it does not need. `count` is whole batches.
template <typename Pack, typename Binner>
__device__ __forceinline__ void count_packs(const Pack *packs, int64_t count, const Binner &bin_of,
                                            Cache cache) {
    unsigned *own = cache.cell(cache.slot_of(0), 0);
    for (int64_t first = int64_t(blockIdx.x) * (TALLY_THREADS * BATCH) + threadIdx.x; first < count;
         first += threads_in_grid() * BATCH) {
        Pack batch[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            batch[i] = packs[first + i * TALLY_THREADS];
#pragma unroll
        for (int i = 0; i < BATCH; i++)
#pragma unroll
            for (auto item : batch[i].items) {
                int bin = bin_of(item);
                if (bin >= 0)
                    atomicAdd(own + bin * cache.copies, 1);
            }
    }
}

template <typename Item, typename Binner>
__device__ __forceinline__ void count_items(const gp_histogram_args &args, int64_t from, int64_t to,
                                            const Binner &bin_of, Cache cache) {
    for (int64_t first = from + int64_t(blockIdx.x) * (TALLY_THREADS * BATCH) + threadIdx.x;
         first < to; first += threads_in_grid() * BATCH) {
        Item items[BATCH];
        uint8_t selected[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            int64_t index = first + i * TALLY_THREADS;
            items[i] = index < to ? static_cast<const Item *>(args.x)[index] : 0;
            selected[i] = index < to && args.mask ? args.mask[index] : index < to;
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            bool passes = !args.has_predicate || gp_passes(&args.predicate, items[i], sizeof(Item));
            int bin = selected[i] && passes ? bin_of(items[i]) : -1;
            if (bin < 0)
                continue;
            int slot = cache.slot_of(bin);
            if (slot >= 0)
                atomicAdd(cache.cell(slot, 0), 1);
            else
                add_to_table(args, bin, 1);
        }
    }
}

template <typename Item, typename Binner>
__global__ void __launch_bounds__(TALLY_THREADS, 1)
    histogram(const __grid_constant__ gp_histogram_args args, Cache cache) {
    constexpr int SIZE = sizeof(Item) == 8 ? 2 : 4, STEP = TALLY_THREADS * BATCH * SIZE;
    Binner bin_of(args.bins);
    cache.clear();
    int64_t head = 0, body = 0;
    if (cache.copies && !args.mask && !args.has_predicate) {
        head = gp_min(args.count, int64_t(-uintptr_t(args.x) % 16 / sizeof(Item)));
        body = (args.count - head) / STEP * STEP;
        count_packs(
            reinterpret_cast<const Items<Item, SIZE> *>(static_cast<const Item *>(args.x) + head),
            body / SIZE, bin_of, cache);
    }
#pragma unroll 1
    for (int end = 0; end < 2; end++)
        count_items<Item>(args, end ? head + body : 0, end ? args.count : head, bin_of, cache);
    cache.flush([&](int bin, int, int64_t count) { add_to_table(args, bin, count); });
}

template <gp_dtype DTYPE>
auto kernel_for(const gp_bins &bins) -> void (*)(gp_histogram_args, Cache) {
    if constexpr (sizeof(Word<DTYPE>) < 4 || DTYPE == GP_F32)
        return histogram<Word<DTYPE>, ByFloat32<DTYPE>>;
    else if (bins.dtype == GP_F64)
        return histogram<Word<DTYPE>, ByFloat64<DTYPE>>;
    else
        return DTYPE == GP_I64 ? histogram<uint64_t, ByInt64> : histogram<uint64_t, ByUint64>;
}

} // namespace

gp_status gp_cuda_histogram(const gp_launch *launch, const gp_histogram_args *args) {
    Tallying tallying;
    GP_TRY(tallying.plan(launch, args->count));
#define RUN(dtype)                                                                                 \
    return tallying.run(launch, "histogram kernel", kernel_for<dtype>(args->bins), *args,          \
                        tallying.cache_for(args->bins.count, 1))
    GP_DISPATCH_DTYPE(args->dtype, RUN)
#undef RUN
}
