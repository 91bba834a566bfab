// Keeping the items below a limit, in any order. A kept item needs a place in the output, and the
// kernels differ in how often they go to the one counter that hands the places out.
#include "labs/lab.cuh"

#include <cooperative_groups.h>
#include <thrust/copy.h>
#include <thrust/execution_policy.h>
#include <thrust/system_error.h>

namespace cg = cooperative_groups;

namespace {

constexpr int THREADS = 256;

// 1. One atomic for each kept item. The compiler cannot merge those of a warp, because it does not
// know that the counter never reaches the bound at which atomicInc wraps.
__global__ void per_item(const int *in, int64_t count, int limit, int *out, unsigned *kept) {
    int64_t i = thread_in_grid();
    if (i < count && in[i] < limit)
        out[atomicInc(kept, unsigned(count))] = in[i];
}

// 2. The usual spelling of 1. The compiler sees that all lanes add to one address, and makes it 4.
__global__ void as_compiled(const int *in, int64_t count, int limit, int *out, unsigned *kept) {
    int64_t i = thread_in_grid();
    if (i < count && in[i] < limit)
        out[atomicAdd(kept, 1)] = in[i];
}

// 3. Places within the block come from a counter in shared memory, then one atomic claims them all.
__global__ void per_block(const int *in, int64_t count, int limit, int *out, unsigned *kept) {
    __shared__ unsigned kept_here, first_place;
    if (threadIdx.x == 0)
        kept_here = 0;
    __syncthreads();
    int64_t i = thread_in_grid();
    int item = i < count ? in[i] : limit;
    unsigned place = item < limit ? atomicAdd(&kept_here, 1) : 0;
    __syncthreads();
    if (threadIdx.x == 0 && kept_here > 0)
        first_place = atomicAdd(kept, kept_here);
    __syncthreads();
    if (item < limit)
        out[first_place + place] = item;
}

// 4. Of the lanes that keep an item, the first claims places for all, and each takes one by rank.
__global__ void per_warp(const int *in, int64_t count, int limit, int *out, unsigned *kept) {
    int64_t i = thread_in_grid();
    if (i < count && in[i] < limit) {
        cg::coalesced_group keepers = cg::coalesced_threads();
        unsigned first_place = 0;
        if (keepers.thread_rank() == 0)
            first_place = atomicAdd(kept, keepers.size());
        out[keepers.shfl(first_place, 0) + keepers.thread_rank()] = in[i];
    }
}

template <void (*kernel)(const int *, int64_t, int, int *, unsigned *)>
cudaError_t with_counter(cudaStream_t stream, const int *in, int64_t count, int limit, int *out,
                         unsigned *kept) {
    RETURN_IF_FAILED(cudaMemsetAsync(kept, 0, sizeof *kept, stream));
    kernel<<<blocks_for(count, THREADS), THREADS, 0, stream>>>(in, count, limit, out, kept);
    return cudaGetLastError();
}

struct Below {
    int limit;
    __host__ __device__ bool operator()(int item) const { return item < limit; }
};

// Lends Thrust one block of memory, or a cudaMalloc and a cudaFree would be timed with each call.
struct Scratch {
    using value_type = char;
    char *memory;
    std::ptrdiff_t room;

    char *allocate(std::ptrdiff_t bytes) {
        if (bytes > room)
            throw std::bad_alloc();
        room = 0;
        return memory;
    }
    void deallocate(char *, size_t bytes) { room = bytes; }
};

// Keeps the order too, and waits, in order to give the number kept to the host.
cudaError_t with_thrust(cudaStream_t stream, const int *in, int64_t count, int limit, int *out,
                        int64_t *kept_on_host, char *memory, int64_t bytes) {
    Scratch scratch = {memory, bytes};
    try {
        auto policy = thrust::cuda::par(scratch).on(stream);
        *kept_on_host = thrust::copy_if(policy, in, in + count, out, Below{limit}) - out;
        return cudaSuccess;
    } catch (const thrust::system_error &error) {
        return cudaError_t(error.code().value());
    } catch (const std::bad_alloc &) {
        return cudaErrorMemoryAllocation;
    } catch (...) {
        return cudaErrorUnknown;
    }
}

} // namespace

const gp_lab_step gp_lab_copy_if[] = {
    step<with_counter<per_item>>("copy_if.per_item"),
    step<with_counter<as_compiled>>("copy_if.as_compiled"),
    step<with_counter<per_block>>("copy_if.per_block"),
    step<with_counter<per_warp>>("copy_if.per_warp"),
    step<with_thrust>("copy_if.thrust"),
    {},
};
