// c = a b, where a is m x k and b is k x n. Each step gets more arithmetic out of every load.
#include "labs/lab.cuh"

namespace {

constexpr int SIDE = 16; // a block is SIDE x SIDE threads

struct Matrix {
    float *items;
    int rows, columns;

    __device__ bool has(int row, int column) const { return row < rows && column < columns; }
    __device__ float &at(int row, int column) const {
        return items[int64_t(row) * columns + column];
    }
    __device__ float or_zero(int row, int column) const {
        return has(row, column) ? at(row, column) : 0;
    }
};

// 1. A thread makes one item of c, with two loads from global memory for each multiply-add.
__global__ void naive(Matrix a, Matrix b, Matrix c) {
    int row = blockIdx.y * SIDE + threadIdx.y, column = blockIdx.x * SIDE + threadIdx.x;
    if (!c.has(row, column))
        return;
    float sum = 0;
    for (int k = 0; k < a.columns; k++)
        sum = fmaf(a.at(row, k), b.at(k, column), sum);
    c.at(row, column) = sum;
}

// 2. The block loads a tile of each matrix once, and uses every item 16 times from shared memory.
__global__ void shared_tiles(Matrix a, Matrix b, Matrix c) {
    __shared__ float a_tile[SIDE][SIDE], b_tile[SIDE][SIDE];
    int y = threadIdx.y, x = threadIdx.x;
    int row = blockIdx.y * SIDE + y, column = blockIdx.x * SIDE + x;
    float sum = 0;
    for (int first = 0; first < a.columns; first += SIDE) {
        a_tile[y][x] = a.or_zero(row, first + x);
        b_tile[y][x] = b.or_zero(first + y, column);
        __syncthreads();
        for (int k = 0; k < SIDE; k++)
            sum = fmaf(a_tile[y][k], b_tile[k][x], sum);
        __syncthreads();
    }
    if (c.has(row, column))
        c.at(row, column) = sum;
}

constexpr int EACH = 8;

// 3. A thread keeps 8 x 8 items of c in registers, so 16 loads from shared memory feed 64
// multiply-adds. Its items are SIDE apart, which gives neighbouring lanes neighbouring words.
__global__ void __launch_bounds__(SIDE *SIDE, 2) register_tiles(Matrix a, Matrix b, Matrix c) {
    __shared__ float a_tile[EACH * SIDE][SIDE], b_tile[SIDE][EACH * SIDE];
    int y = threadIdx.y, x = threadIdx.x;
    int row = blockIdx.y * EACH * SIDE + y, column = blockIdx.x * EACH * SIDE + x;
    float sums[EACH][EACH] = {};
    for (int first = 0; first < a.columns; first += SIDE) {
        for (int i = 0; i < EACH; i++) {
            a_tile[y + i * SIDE][x] = a.or_zero(row + i * SIDE, first + x);
            b_tile[y][x + i * SIDE] = b.or_zero(first + y, column + i * SIDE);
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < SIDE; k++)
            for (int i = 0; i < EACH; i++)
                for (int j = 0; j < EACH; j++)
                    sums[i][j] = fmaf(a_tile[y + i * SIDE][k], b_tile[k][x + j * SIDE], sums[i][j]);
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < EACH; i++)
#pragma unroll
        for (int j = 0; j < EACH; j++)
            if (c.has(row + i * SIDE, column + j * SIDE))
                c.at(row + i * SIDE, column + j * SIDE) = sums[i][j];
}

template <void (*kernel)(Matrix, Matrix, Matrix), int TILE>
cudaError_t over_tiles(cudaStream_t stream, float *a, float *b, int m, int k, int n, float *c) {
    dim3 grid(blocks_for(n, TILE), blocks_for(m, TILE)), block(SIDE, SIDE);
    kernel<<<grid, block, 0, stream>>>(Matrix{a, m, k}, Matrix{b, k, n}, Matrix{c, m, n});
    return cudaGetLastError();
}

} // namespace

const gp_lab_step gp_lab_matmul[] = {
    step<over_tiles<naive, SIDE>>("matmul.naive"),
    step<over_tiles<shared_tiles, SIDE>>("matmul.shared_tiles"),
    step<over_tiles<register_tiles, EACH * SIDE>>("matmul.register_tiles"),
    {},
};
