// What it costs when the lanes of a warp do not reach consecutive words.
#include "labs/lab.cuh"

namespace {

constexpr int THREADS = 256, EACH = 4, TILE = THREADS * EACH;

// Global memory moves in sectors of 32 bytes, however few of them a warp wants.
__global__ void copy_spaced(const int *__restrict__ in, int64_t count, int stride,
                            int *__restrict__ out) {
    int64_t first = int64_t(blockIdx.x) * TILE + threadIdx.x;
    int items[EACH];
    for (int k = 0; k < EACH; k++)
        if (int64_t i = first + k * THREADS; i < count)
            items[k] = in[i * stride];
    for (int k = 0; k < EACH; k++)
        if (int64_t i = first + k * THREADS; i < count)
            out[i * stride] = items[k];
}

cudaError_t launch_copy(cudaStream_t stream, const int *in, int64_t count, int stride, int *out) {
    copy_spaced<<<blocks_for(count, TILE), THREADS, 0, stream>>>(in, count, stride, out);
    return cudaGetLastError();
}

// Word w of shared memory is in bank w % 32, and a bank serves one word at a time. So a warp whose
// lanes are `stride` words apart takes gcd(stride, 32) turns for each read.
__global__ void read_banks(const int *table, int words, int stride, int reads, int64_t count,
                           int *sums) {
    extern __shared__ int on_chip[];
    for (int i = threadIdx.x; i < words; i += THREADS)
        on_chip[i] = table[i];
    __syncthreads();
    const volatile int *own = on_chip + threadIdx.x % WARP * stride; // volatile: one word a read
    int sum = 0;
#pragma unroll 16
    for (int i = 0; i < reads; i++)
        sum += own[i];
    if (thread_in_grid() < count)
        sums[thread_in_grid()] = sum;
}

cudaError_t launch_banks(cudaStream_t stream, const int *table, int words, int stride, int reads,
                         int64_t count, int *sums) {
    read_banks<<<blocks_for(count, THREADS), THREADS, words * sizeof(int), stream>>>(
        table, words, stride, reads, count, sums);
    return cudaGetLastError();
}

// The block turns its tile round in shared memory, so that its reads and writes both run forwards.
__device__ __forceinline__ void reverse_through(int *tile, const int *in, int64_t count, int *out) {
    int64_t first = int64_t(blockIdx.x) * TILE;
    int length = count - first < TILE ? int(count - first) : TILE;
    for (int k = 0; k < EACH; k++)
        if (int i = threadIdx.x + k * THREADS; i < length)
            tile[i] = in[first + i];
    __syncthreads();
    for (int k = 0; k < EACH; k++)
        if (int i = threadIdx.x + k * THREADS; i < length)
            out[count - first - length + i] = tile[length - 1 - i];
}

// The size of static shared memory is fixed by the compiler.
__global__ void reverse_static(const int *in, int64_t count, int *out) {
    __shared__ int tile[TILE];
    reverse_through(tile, in, count, out);
}

// That of dynamic shared memory is the third number of the launch.
__global__ void reverse_dynamic(const int *in, int64_t count, int *out) {
    extern __shared__ int on_chip[];
    reverse_through(on_chip, in, count, out);
}

// A warp that writes backwards touches the same sectors as one that writes forwards.
__global__ void reverse_directly(const int *__restrict__ in, int64_t count, int *__restrict__ out) {
    int64_t first = int64_t(blockIdx.x) * TILE + threadIdx.x;
    int items[EACH];
    for (int k = 0; k < EACH; k++)
        if (int64_t i = first + k * THREADS; i < count)
            items[k] = in[i];
    for (int k = 0; k < EACH; k++)
        if (int64_t i = first + k * THREADS; i < count)
            out[count - 1 - i] = items[k];
}

template <void (*kernel)(const int *, int64_t, int *), int DYNAMIC_BYTES>
cudaError_t launch_reverse(cudaStream_t stream, const int *in, int64_t count, int *out) {
    kernel<<<blocks_for(count, TILE), THREADS, DYNAMIC_BYTES, stream>>>(in, count, out);
    return cudaGetLastError();
}

} // namespace

const gp_lab_step gp_lab_coalescing[] = {
    step<launch_copy>("coalescing.copy"),
    step<launch_banks>("coalescing.banks"),
    step<launch_reverse<reverse_static, 0>>("coalescing.reverse_static"),
    step<launch_reverse<reverse_dynamic, TILE * sizeof(int)>>("coalescing.reverse_dynamic"),
    step<launch_reverse<reverse_directly, 0>>("coalescing.reverse_directly"),
    {},
};
