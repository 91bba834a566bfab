#include "common/common.cuh"

#include "math/saxpy.h"

namespace {

constexpr int THREADS = 256;

// Each thread takes 16 bytes of each operand: as one vector if all are aligned, and otherwise as
// items a block apart, which is as well coalesced.
template <typename Item, Item (*of_item)(Item, Item, Item)>
__global__ void __launch_bounds__(THREADS)
    saxpy(Item a, const Item *x, const Item *y, Item *out, int64_t count, bool aligned) {
    constexpr int SIZE = Vector<Item>::SIZE, TILE = THREADS * SIZE;
    int64_t first = int64_t(blockIdx.x) * TILE;
    Vector<Item> xs, ys;
    if (aligned && first + TILE <= count) {
        xs = reinterpret_cast<const Vector<Item> *>(x + first)[threadIdx.x];
        ys = reinterpret_cast<const Vector<Item> *>(y + first)[threadIdx.x];
#pragma unroll
        for (int i = 0; i < SIZE; i++)
            ys.items[i] = of_item(a, xs.items[i], ys.items[i]);
        reinterpret_cast<Vector<Item> *>(out + first)[threadIdx.x] = ys;
        return;
    }
    int64_t own = first + threadIdx.x;
#pragma unroll
    for (int i = 0; i < SIZE; i++) {
        bool inside = own + i * THREADS < count;
        xs.items[i] = inside ? x[own + i * THREADS] : Item();
        ys.items[i] = inside ? y[own + i * THREADS] : Item();
    }
#pragma unroll
    for (int i = 0; i < SIZE; i++)
        if (own + i * THREADS < count)
            out[own + i * THREADS] = of_item(a, xs.items[i], ys.items[i]);
}

template <typename Item, Item (*of_item)(Item, Item, Item)>
gp_status run(const gp_context *context, const gp_saxpy_args *args) {
    Item a;
    memcpy(&a, &args->a, sizeof a);
    bool aligned = (uintptr_t(args->x) | uintptr_t(args->y) | uintptr_t(args->out)) % 16 == 0;
    return launch_kernel(context, "saxpy kernel", saxpy<Item, of_item>,
                         gp_ceil_div(args->count, THREADS * Vector<Item>::SIZE), THREADS, a,
                         static_cast<const Item *>(args->x), static_cast<const Item *>(args->y),
                         static_cast<Item *>(args->out), args->count, aligned);
}

} // namespace

gp_status gp_cuda_saxpy(const gp_context *context, const gp_saxpy_args *args) {
#define RUN(of_item, Item) return run<Item, of_item>(context, args)
    GP_DISPATCH_SAXPY(args->dtype, RUN)
#undef RUN
}
