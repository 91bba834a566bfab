// The tiled matrix product. A block keeps a tile of the result in its threads' registers, and walks
// along k through a multistage cp.async pipeline in shared memory: stages fill while earlier ones
// are multiplied. Operands are copied an item at a time and turned on the way, so one kernel serves
// any strides.
#pragma once

#include "kernels/matmul/product.cuh"
#include "kernels/matmul/thread_tile.cuh"

// Stores zero unless `inside`. Before Ampere the copy is an ordinary one.
template <typename Real>
__device__ __forceinline__ void copy_async(Real *to, const Real *from, bool inside) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], %2, %3;" ::"r"(
                     unsigned(__cvta_generic_to_shared(to))),
                 "l"(from), "n"(sizeof(Real)), "r"(inside ? int(sizeof(Real)) : 0));
#else
    *to = inside ? *from : 0;
#endif
}

__device__ __forceinline__ void end_stage() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;");
#endif
}

template <int UNFINISHED>
__device__ __forceinline__ void await_stages() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(UNFINISHED) : "memory");
#endif
    __syncthreads();
}

// A thread's share in filling the stages of one operand. Neighbouring threads follow memory.
template <typename Real, int WIDTH, int DEPTH, int THREADS, bool ALONG_K>
struct Loader {
    static_assert(THREADS % WIDTH == 0 && THREADS % DEPTH == 0 && WIDTH * DEPTH % THREADS == 0);
    static constexpr int LINE_STEP = ALONG_K ? THREADS / DEPTH : 0;
    static constexpr int K_STEP = ALONG_K ? 0 : THREADS / WIDTH;
    const Lines<Real> &lines;
    const Real *next;
    int line, k, line_count;

    __device__ Loader(const Lines<Real> &lines, int64_t first_line, int64_t first_k)
        : lines(lines) {
        line = ALONG_K ? threadIdx.x / DEPTH : threadIdx.x % WIDTH;
        k = ALONG_K ? threadIdx.x % DEPTH : threadIdx.x / WIDTH;
        line_count = int(gp_min(WIDTH, lines.count - first_line));
        next = lines.data + (first_line + line) * lines.across + (first_k + k) * lines.along;
    }

    template <bool WHOLE>
    __device__ __forceinline__ void fill(Stage<Real, WIDTH, DEPTH> &stage, int k_left) {
        const Real *from = next;
#pragma unroll
        for (int i = 0; i < WIDTH * DEPTH / THREADS; i++) {
            int own_line = line + i * LINE_STEP, own_k = k + i * K_STEP;
            bool inside = WHOLE || (own_line < line_count && own_k < k_left);
            copy_async(&stage.items[own_k * stage.PITCH + own_line], inside ? from : lines.data,
                       inside);
            from += LINE_STEP * lines.across + K_STEP * lines.along;
        }
        next += DEPTH * lines.along;
    }
};

// Blocks that run together cover a patch of the result, and so share their operands in L2.
template <typename T>
__device__ __forceinline__ void find_tile(const Product<typename T::Real> &product, int64_t &slice,
                                          int64_t &first_row, int64_t &first_column) {
    constexpr unsigned PATCH_ROWS = 16;
    unsigned down = (product.a.count + T::ROWS - 1) / T::ROWS;
    unsigned across = (product.b.count + T::COLUMNS - 1) / T::COLUMNS;
    unsigned tile = blockIdx.x % (down * across), top = tile / across / PATCH_ROWS * PATCH_ROWS;
    unsigned height = min(PATCH_ROWS, down - top), within = tile - top * across;
    slice = blockIdx.x / (down * across);
    first_row = int64_t(top + within % height) * T::ROWS;
    first_column = int64_t(within / height) * T::COLUMNS;
}

template <typename Real>
__device__ __noinline__ void store_items(const Product<Real> *product, int64_t slice, int64_t row,
                                         int64_t column, Vector<Real> group) {
#pragma unroll
    for (int i = 0; i < Vector<Real>::SIZE; i++)
        product->store(slice, row, column + i, group.items[i]);
}

template <typename T, typename Real = typename T::Real>
__device__ __forceinline__ void store_tile(const Product<Real> &product, int64_t slice,
                                           int64_t first_row, int64_t first_column,
                                           const Real (&sums)[T::OWN_ROWS][T::OWN_COLUMNS]) {
    constexpr int SIZE = Vector<Real>::SIZE;
    bool by_vectors = product.out_column == 1 && !product.adds_to_out &&
                      (product.out_row | product.b.count) % SIZE == 0 &&
                      uintptr_t(product.address(slice, 0, 0)) % 16 == 0;
#pragma unroll
    for (int i = 0; i < T::OWN_ROWS; i++) {
        int64_t row = first_row + i / SIZE * SIZE * T::DOWN + i % SIZE;
#pragma unroll
        for (int j = 0; j < T::OWN_COLUMNS; j += SIZE) {
            int64_t column = first_column + j * T::ACROSS;
            Vector<Real> group;
#pragma unroll
            for (int item = 0; item < SIZE; item++)
                group.items[item] = sums[i][j + item];
            if (!by_vectors)
                store_items(&product, slice, row, column, group);
            else if (row < product.a.count && column < product.b.count)
                *reinterpret_cast<Vector<Real> *>(product.address(slice, row, column)) = group;
        }
    }
}

template <typename T, bool A_ALONG_K, bool B_ALONG_K, typename Real = typename T::Real>
__global__ void BOUNDS(T::THREADS, T::BLOCKS_PER_SM)
    multiply_tiles(const __grid_constant__ Product<Real> product) {
    __shared__ Stage<Real, T::ROWS, T::DEPTH> a_stages[T::STAGES];
    __shared__ Stage<Real, T::COLUMNS, T::DEPTH> b_stages[T::STAGES];
    int64_t slice, first_row, first_column;
    find_tile<T>(product, slice, first_row, first_column);
    int64_t first_k = slice * product.slice_length;
    int64_t k_left = gp_min(product.slice_length, product.k - first_k);
    Loader<Real, T::ROWS, T::DEPTH, T::THREADS, A_ALONG_K> a(product.a, first_row, first_k);
    Loader<Real, T::COLUMNS, T::DEPTH, T::THREADS, B_ALONG_K> b(product.b, first_column, first_k);
    bool whole = a.line_count == T::ROWS && b.line_count == T::COLUMNS;
    auto fill = [&](int stage, int64_t k_to_copy) {
        if (whole && k_to_copy >= T::DEPTH) {
            a.template fill<true>(a_stages[stage], T::DEPTH);
            b.template fill<true>(b_stages[stage], T::DEPTH);
        } else if (k_to_copy > 0) {
            a.template fill<false>(a_stages[stage], int(gp_min(k_to_copy, T::DEPTH)));
            b.template fill<false>(b_stages[stage], int(gp_min(k_to_copy, T::DEPTH)));
        }
        end_stage();
    };

    ThreadTile<T> own;
#pragma unroll 1
    for (int stage = 0; stage < T::STAGES - 1; stage++)
        fill(stage, k_left - stage * T::DEPTH);
    await_stages<T::STAGES - 2>();
    own.read(a_stages[0], b_stages[0], 0);

    // Each step reads the next one's items, so no multiply waits for shared memory.
    constexpr int STEPS = ThreadTile<T>::STEPS;
    static_assert(STEPS % 2 == 0);
    for (int stage = 0, spare = T::STAGES - 1; k_left > 0; k_left -= T::DEPTH) {
        fill(spare, k_left - (T::STAGES - 1) * T::DEPTH);
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            if (step == STEPS - 1) {
                await_stages<T::STAGES - 2>();
                spare = stage;
                stage = stage == T::STAGES - 1 ? 0 : stage + 1;
            }
            own.read(a_stages[stage], b_stages[stage], (step + 1) % STEPS);
            own.multiply(step);
        }
    }
    constexpr int SIZE = Vector<Real>::SIZE;
    store_tile<typename ThreadTile<T>::Layout>(product, slice, first_row + own.y * SIZE,
                                               first_column + own.x * SIZE, own.sums);
}
