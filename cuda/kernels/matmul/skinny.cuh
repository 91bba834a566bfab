// The matrix product where tiles would be mostly empty: by a vector, by a few columns, or with a
// tiny result. Threads read the operands directly, and several share the k of each output.
#pragma once

#include "kernels/matmul/product.cuh"

constexpr int SKINNY_THREADS = 256;
template <typename Real>
constexpr int SKINNY_BLOCKS_PER_SM = sizeof(Real) == 4 ? 3 : 2;

// All the loads come first, so that they are in flight together.
template <int STEPS, typename Real, int ROWS, int COLUMNS>
__device__ __forceinline__ void add_steps(Real (&sums)[ROWS][COLUMNS], const Real *(&rows)[ROWS],
                                          int64_t a_step, const Real *(&columns)[COLUMNS],
                                          int64_t b_step) {
    Real as[STEPS][ROWS], bs[STEPS][COLUMNS];
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
#pragma unroll
        for (int i = 0; i < ROWS; rows[i++] += a_step)
            as[step][i] = __ldg(rows[i]);
#pragma unroll
        for (int j = 0; j < COLUMNS; columns[j++] += b_step)
            bs[step][j] = __ldg(columns[j]);
    }
#pragma unroll
    for (int step = 0; step < STEPS; step++)
#pragma unroll
        for (int i = 0; i < ROWS * COLUMNS; i++) {
            Real &sum = sums[i / COLUMNS][i % COLUMNS];
            sum = fma(as[step][i / COLUMNS], bs[step][i % COLUMNS], sum);
        }
}

// Each thread makes ROWS by COLUMNS outputs, from every `k_threads`th step of its slice.
template <typename Real, int ROWS, int COLUMNS>
__global__ void BOUNDS(SKINNY_THREADS, SKINNY_BLOCKS_PER_SM<Real>)
    multiply_skinny(const __grid_constant__ Product<Real> product, int k_threads) {
    __shared__ Real partial_sums[ROWS * COLUMNS][SKINNY_THREADS + 1];
    const Lines<Real> &a = product.a, &b = product.b;
    int row_threads = SKINNY_THREADS / k_threads;
    int row_thread = a.runs_along_k() ? threadIdx.x / k_threads : threadIdx.x % row_threads;
    int k_thread = a.runs_along_k() ? threadIdx.x % k_threads : threadIdx.x / row_threads;
    unsigned across = (b.count + COLUMNS - 1) / COLUMNS;
    unsigned down = (a.count + row_threads * ROWS - 1) >> (__ffs(row_threads * ROWS) - 1);
    int64_t first_column = blockIdx.x % across * COLUMNS, slice = blockIdx.x / across / down;
    int64_t first_row = int64_t(blockIdx.x / across % down) * (row_threads * ROWS);

    // Past an edge, a thread repeats the last line, and its sums are dropped.
    int64_t first_k = slice * product.slice_length + k_thread;
    int64_t end_k = gp_min(product.k, (slice + 1) * product.slice_length);
    const Real *rows[ROWS], *columns[COLUMNS];
#pragma unroll
    for (int i = 0; i < ROWS; i++)
        rows[i] = a.data +
                  gp_min(first_row + i * row_threads + row_thread, a.count - 1) * a.across +
                  first_k * a.along;
#pragma unroll
    for (int j = 0; j < COLUMNS; j++)
        columns[j] = b.data + gp_min(first_column + j, b.count - 1) * b.across + first_k * b.along;

    constexpr int BATCH = 32 / (ROWS + COLUMNS - 1);
    Real sums[ROWS][COLUMNS] = {};
    int64_t k = first_k, a_step = k_threads * a.along, b_step = k_threads * b.along;
#pragma unroll 1
    for (; k + (BATCH - 1) * k_threads < end_k; k += BATCH * k_threads)
        add_steps<BATCH>(sums, rows, a_step, columns, b_step);
#pragma unroll 1
    for (; k < end_k; k += k_threads)
        add_steps<1>(sums, rows, a_step, columns, b_step);

#pragma unroll
    for (int i = 0; i < ROWS * COLUMNS; i++)
        partial_sums[i][k_thread * row_threads + row_thread] = sums[i / COLUMNS][i % COLUMNS];
    __syncthreads();
    for (int output = threadIdx.x; output < row_threads * ROWS * COLUMNS;
         output += SKINNY_THREADS) {
        int row = output / COLUMNS, column = output % COLUMNS;
        const Real *partial_sum =
            &partial_sums[row / row_threads * COLUMNS + column][row % row_threads];
        Real sum = 0;
        for (int part = 0; part < k_threads; part++)
            sum += partial_sum[part * row_threads];
        product.store(slice, first_row + row, first_column + column, sum);
    }
}
