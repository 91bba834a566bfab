// After a radix selection, one more pass finds the key, and with it the next and the greatest,
// which a quantile asks for too.
#include "common/radix_select.cuh"

namespace {

constexpr int THREADS = 128, WARPS = THREADS / WARP;

template <typename Key>
struct Found {
    Key key, next, greatest;
};

template <typename Key>
__device__ __forceinline__ Found<Key> find(const Line<Key> &line, int rank) {
    Bin<Key> bin = line.bin_of(rank);
    // Keys below the floor wrap, and so seem further from it than any other.
    Key floor = bin.floor + (bin.rank > 0), first = ~Key(0), second = ~Key(0), greatest = 0;
    line.each_key([&](Key key) {
        second = min(second, max(first, Key(key - floor)));
        first = min(first, Key(key - floor));
        greatest = max(greatest, key);
    });
    Key least = warp_min(first);
    bool has_least = threadIdx.x % WARP == __ffs(__ballot_sync(ALL_LANES, first == least)) - 1;
    Key after = warp_min(has_least ? second : first);
    greatest = warp_max(greatest);
    if (bin.rank == 0)
        return {Key(floor + least), Key(floor + after), greatest};
    return {bin.floor, bin.rank + 1 < bin.count ? bin.floor : Key(floor + least), greatest};
}

template <typename Key>
__global__ void __launch_bounds__(THREADS)
    select_ranks(const __grid_constant__ gp_select_ranks_args args) {
    __shared__ int counts[WARPS][DIGITS];
    const gp_order &order = args.parts.order;
    int warp = threadIdx.x / WARP, found_rank = -2;
    Line<Key> line = {args.parts, int64_t(blockIdx.x) * WARPS + warp, counts[warp]};
    if (line.number >= args.parts.lines)
        return;
    Found<Key> found = {};
    for (int64_t i = 0; i < args.count; i++) {
        int rank = int(gp_selected_rank(&args, line.number, i));
        bool is_greatest = i > 0 && rank == args.parts.length - 1;
        if (!is_greatest && rank != found_rank && rank != found_rank + 1)
            found = find(line, found_rank = rank);
        Key key = is_greatest ? found.greatest : rank == found_rank ? found.key : found.next;
        if (threadIdx.x % WARP == 0)
            store_item(args.items, line.number * args.count + i, order.itemsize,
                       gp_order_item64(key, &order, order.infinity != 0));
    }
}

} // namespace

gp_status gp_cuda_select_ranks(const gp_context *context, const gp_select_ranks_args *args) {
    return with_key(args->parts.order, [&](auto key) {
        return launch_kernel(context, "select_ranks kernel", select_ranks<decltype(key)>,
                             gp_ceil_div(args->parts.lines, WARPS), THREADS, *args);
    });
}
