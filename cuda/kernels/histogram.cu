// A privatised histogram; and for one with weights, the bin of each item.
#include "common/private_table.cuh"

namespace {

constexpr int BATCH = 4; // loads in flight for each thread
constexpr int FIND_THREADS = 256;

// Each finds the bin of an item's bits, by way of one kind of edges.
#define DEFINE_BINNER(Name, name, item_from_bits)                                                  \
    template <gp_dtype DTYPE>                                                                      \
    struct Name {                                                                                  \
        gp_bins_##name bins;                                                                       \
        __device__ Name(const gp_bins &all) : bins(gp_read_bins_##name(&all)) {}                   \
        __device__ static auto item(Word<DTYPE> bits) {                                            \
            return item_from_bits;                                                                 \
        }                                                                                          \
        __device__ int operator()(Word<DTYPE> bits) const {                                        \
            return gp_bin_of_##name(&bins, item(bits));                                            \
        }                                                                                          \
    };
DEFINE_BINNER(ByFloat32, float32, gp_load_float(&bits, DTYPE, 0))
DEFINE_BINNER(ByFloat64, float64, gp_load_double(&bits, DTYPE, 0))
DEFINE_BINNER(ByInt64, int64, int64_t(bits))
DEFINE_BINNER(ByUint64, uint64, bits)

// The first step of gp_bin_of, with no branch: whether `bin`, which may be outside, is certain.
template <typename Binner, typename Bits>
__device__ __forceinline__ bool guess_bin(const Binner &binner, Bits bits, int &bin) {
    auto guess = (binner.item(bits) - binner.bins.low) * binner.bins.scale;
    if constexpr (sizeof guess == 4) {
        bin = __float2int_rd(guess - binner.bins.margin);
        return bin == __float2int_rd(guess + binner.bins.margin) && guess == guess;
    } else {
        bin = __double2int_rd(guess - binner.bins.margin);
        return bin == __double2int_rd(guess + binner.bins.margin) && guess == guess;
    }
}

__device__ __forceinline__ void add_to_table(const gp_histogram_args &args, int bin,
                                             int64_t count) {
    atomicAdd(reinterpret_cast<unsigned long long *>(args.counts) + bin, count);
}

// The usual case, with nothing in its loop that it does not need. `count` is whole batches.
template <typename Pack, typename Binner>
__device__ __forceinline__ void count_packs(const Pack *packs, int64_t count, const Binner &bin_of,
                                            PrivateTable private_table) {
    unsigned *own = private_table.cell(private_table.slot_of(0), 0), last = bin_of.bins.last;
    for (int64_t first = int64_t(blockIdx.x) * (TABLE_THREADS * BATCH) + threadIdx.x; first < count;
         first += threads_in_grid() * BATCH) {
        Pack batch[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            batch[i] = packs[first + i * TABLE_THREADS];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            constexpr int SIZE = sizeof batch[i] / sizeof batch[i].items[0];
            int bins[SIZE];
            bool certain = bin_of.bins.scale != 0;
#pragma unroll
            for (int j = 0; j < SIZE; j++)
                certain &= guess_bin(bin_of, batch[i].items[j], bins[j]);
            if (!certain) {
#pragma unroll
                for (int j = 0; j < SIZE; j++)
                    bins[j] = bin_of(batch[i].items[j]);
            }
            __syncwarp();
#pragma unroll
            for (int j = 0; j < SIZE; j++) // one outside adds 0, which is cheaper than a branch
                atomicAdd(own + min(unsigned(bins[j]), last) * private_table.copies,
                          unsigned(bins[j]) <= last);
        }
    }
}

template <typename Item, typename Binner>
__device__ __forceinline__ void count_items(const gp_histogram_args &args, int64_t from, int64_t to,
                                            const Binner &bin_of, PrivateTable private_table) {
    for (int64_t first = from + int64_t(blockIdx.x) * (TABLE_THREADS * BATCH) + threadIdx.x;
         first < to; first += threads_in_grid() * BATCH) {
        Item items[BATCH];
        uint8_t selected[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            int64_t index = first + i * TABLE_THREADS;
            items[i] = index < to ? static_cast<const Item *>(args.x)[index] : 0;
            selected[i] = index < to && args.filter.mask.data ? gp_filter_mask(&args.filter)[index]
                                                              : index < to;
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            bool passes = gp_filter_passes(&args.filter, items[i], sizeof(Item));
            int bin = selected[i] && passes ? bin_of(items[i]) : -1;
            if (bin < 0)
                continue;
            int slot = private_table.slot_of(bin);
            if (slot >= 0)
                atomicAdd(private_table.cell(slot, 0), 1);
            else
                add_to_table(args, bin, 1);
        }
    }
}

template <typename Item, typename Binner>
__global__ void __launch_bounds__(TABLE_THREADS, 1)
    histogram(const __grid_constant__ gp_histogram_args args, PrivateTable private_table) {
    constexpr int SIZE = sizeof(Item) == 8 ? 2 : 4, STEP = TABLE_THREADS * BATCH * SIZE;
    Binner bin_of(args.bins);
    private_table.clear();
    int64_t head = 0, body = 0;
    if (private_table.copies && gp_filter_keeps_all(&args.filter)) {
        head = gp_min(args.count, int64_t(-uintptr_t(args.x) % 16 / sizeof(Item)));
        body = (args.count - head) / STEP * STEP;
        count_packs(
            reinterpret_cast<const Items<Item, SIZE> *>(static_cast<const Item *>(args.x) + head),
            body / SIZE, bin_of, private_table);
    }
#pragma unroll 1
    for (int end = 0; end < 2; end++)
        count_items<Item>(args, end ? head + body : 0, end ? args.count : head, bin_of,
                          private_table);
    __syncthreads();
    private_table.flush(0, 1, [&](int bin, int, int64_t count) { add_to_table(args, bin, count); });
}

template <gp_dtype DTYPE>
auto kernel_for(const gp_bins &bins) -> void (*)(gp_histogram_args, PrivateTable) {
    if constexpr (sizeof(Word<DTYPE>) < 4 || DTYPE == GP_F32)
        return histogram<Word<DTYPE>, ByFloat32<DTYPE>>;
    else if (bins.dtype == GP_F64)
        return histogram<Word<DTYPE>, ByFloat64<DTYPE>>;
    else
        return DTYPE == GP_I64 ? histogram<uint64_t, ByInt64<GP_I64>>
                               : histogram<uint64_t, ByUint64<GP_U64>>;
}

template <typename Bins, typename BinOf>
__device__ __forceinline__ void store_bins(const gp_find_bins_args &args, Bins bins, BinOf bin_of) {
#pragma unroll BATCH
    for (int64_t i = thread_in_grid(); i < args.count; i += threads_in_grid())
        args.codes[i] = bin_of(&bins, i);
}

__global__ void __launch_bounds__(FIND_THREADS)
    find_bins(const __grid_constant__ gp_find_bins_args args) {
#define STORE(name, item)                                                                          \
    store_bins(args, gp_read_bins_##name(&args.bins), [&](const gp_bins_##name *bins, int64_t i) { \
        return gp_bin_of_##name(bins, item);                                                       \
    })
    if (args.bins.dtype == GP_F32)
        STORE(float32, gp_load_float(args.x, args.dtype, i));
    else if (args.bins.dtype == GP_F64)
        STORE(float64, gp_load_double(args.x, args.dtype, i));
    else if (args.bins.dtype == GP_I64)
        STORE(int64, static_cast<const int64_t *>(args.x)[i]);
    else
        STORE(uint64, static_cast<const uint64_t *>(args.x)[i]);
#undef STORE
}

} // namespace

gp_status gp_cuda_histogram(const gp_context *context, const gp_histogram_args *args) {
    TableLaunch table_launch(context, args->count);
#define RUN(dtype)                                                                                 \
    return table_launch.run(context, "histogram kernel", kernel_for<dtype>(args->bins), *args,     \
                            PrivateTable::within(table_launch.room, args->bins.count, 1))
    GP_DISPATCH_DTYPE(args->dtype, RUN)
#undef RUN
}

gp_status gp_cuda_find_bins(const gp_context *context, const gp_find_bins_args *args) {
    return launch_kernel(context, "kernel that finds bins", find_bins,
                         gp_ceil_div(args->count, FIND_THREADS * 2 * BATCH), FIND_THREADS, *args);
}
