// Pieces that several kernels share.
#pragma once

#include "launchers.h"

#include <tuple>

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffff;

// Launch bounds that ask for no more threads than a multiprocessor holds.
#if __CUDA_ARCH__ == 750
#define SM_THREADS 1024
#elif __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
#define SM_THREADS 2048
#else
#define SM_THREADS 1536
#endif
#define BOUNDS(threads, blocks)                                                                    \
    __launch_bounds__(threads,                                                                     \
                      (threads) * (blocks) > SM_THREADS ? SM_THREADS / (threads) : (blocks))

// So that two blocks fit the smallest multiprocessor, and one can compute while the other waits.
constexpr int PAIRED_SHARED_BYTES = 32 << 10;

// 16 bytes, the widest load a thread can make.
template <typename Item>
struct alignas(16) Vector {
    static constexpr int SIZE = 16 / sizeof(Item);
    Item items[SIZE];
};

// N items that a thread loads or stores at once.
template <typename Item, int N>
struct alignas(N * sizeof(Item) < 16 ? N * sizeof(Item) : 16) Items {
    Item items[N];
};

// The unsigned type that holds an item's bits.
template <gp_dtype DTYPE>
using Word = std::tuple_element_t<gp_dtype_log_size(DTYPE),
                                  std::tuple<uint8_t, uint16_t, uint32_t, uint64_t>>;

// Calls `use` with a value of the unsigned type of that size.
template <typename Use>
__device__ __forceinline__ void with_size(int size, Use use) {
    if (size == 8)
        use(uint64_t());
    else if (size == 4)
        use(uint32_t());
    else if (size == 2)
        use(uint16_t());
    else
        use(uint8_t());
}

// Marks the line as the first to evict, for data that is read once.
template <typename Item>
__device__ __forceinline__ Vector<Item> load_once(const Vector<Item> *address) {
    uint4 bits = __ldcs(reinterpret_cast<const uint4 *>(address));
    Vector<Item> vector;
    memcpy(&vector, &bits, sizeof vector);
    return vector;
}

// Into the L2 cache.
__device__ __forceinline__ void prefetch(const void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

__device__ __forceinline__ int64_t thread_in_grid() {
    return int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
}

__device__ __forceinline__ int64_t threads_in_grid() {
    return int64_t(gridDim.x) * blockDim.x;
}

__device__ __forceinline__ int warp_sum(int value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(ALL_LANES, value);
#else
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(ALL_LANES, value, distance);
    return value;
#endif
}

// Of the lanes up to this one.
__device__ __forceinline__ int warp_running_sum(int value) {
#pragma unroll
    for (int distance = 1; distance < WARP; distance *= 2) {
        int before = __shfl_up_sync(ALL_LANES, value, distance);
        value += threadIdx.x % WARP >= distance ? before : 0;
    }
    return value;
}

// True, in all its threads, for the last of so many blocks to get here, which then sees what the
// others wrote. Leaves `arrivals` at zero for the next kernel.
__device__ __forceinline__ bool is_last_block(unsigned *arrivals, unsigned blocks = gridDim.x) {
    __syncthreads();
    bool last = false;
    if (threadIdx.x == 0) {
        __threadfence();
        last = atomicInc(arrivals, blocks - 1) == blocks - 1;
        __threadfence();
    }
    return __syncthreads_or(last);
}

struct Block {
    int threads, shared_bytes; // besides what the kernel declares
    Block(int threads, int shared_bytes = 0) : threads(threads), shared_bytes(shared_bytes) {}
};

template <typename... Parameters, typename... Arguments>
gp_status launch_kernel(const gp_context *context, const char *name, void (*kernel)(Parameters...),
                        int64_t blocks, Block block, const Arguments &...arguments) {
    cudaLaunchConfig_t config = {};
    if (blocks > INT32_MAX)
        return gp_fail(GP_BAD_VALUE, "the array is too large for one %s", name);
    config.gridDim = unsigned(blocks);
    config.blockDim = block.threads;
    config.dynamicSmemBytes = block.shared_bytes;
    config.stream = static_cast<cudaStream_t>(context->stream);
    return gp_cuda_status(cudaLaunchKernelEx(&config, kernel, arguments...), name);
}

// The least power of two that is at least `number`, but at most `limit`.
inline int power_of_two_for(int64_t number, int limit) {
    int power = 1;
    while (power < number && power < limit)
        power *= 2;
    return power;
}

// Calls `use` with a value of the unsigned type of that size.
template <typename Use>
gp_status with_word(int64_t bytes, Use use) {
    switch (bytes) {
    case 1:
        return use(uint8_t());
    case 2:
        return use(uint16_t());
    case 4:
        return use(uint32_t());
    default:
        return use(uint64_t());
    }
}
