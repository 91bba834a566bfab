// Transposing a matrix, with two copies to show what the same traffic costs at best. A block of
// 32 x 8 threads moves a 32 x 32 tile, four items a thread.
#include "labs/lab.cuh"

namespace {

constexpr int TILE = 32, BLOCK_ROWS = 8;

// Calls visit(y, x) for this thread's places in the tile, as far as it lies inside the matrix.
// The lanes of a warp have one y and consecutive x.
template <typename Visit>
__device__ __forceinline__ void for_each_place(int64_t rows_left, int64_t columns_left,
                                               Visit visit) {
#pragma unroll
    for (int first = 0; first < TILE; first += BLOCK_ROWS) {
        int y = first + threadIdx.y, x = threadIdx.x;
        if (y < rows_left && x < columns_left)
            visit(y, x);
    }
}

// 1. Reads and writes both run along rows.
__global__ void copy(const float *__restrict__ in, int64_t rows, int64_t columns,
                     float *__restrict__ out) {
    int64_t top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    for_each_place(rows - top, columns - left, [&](int y, int x) {
        out[(top + y) * columns + left + x] = in[(top + y) * columns + left + x];
    });
}

// 2. The same by way of shared memory, to price the detour and its barrier.
__global__ void copy_shared(const float *__restrict__ in, int64_t rows, int64_t columns,
                            float *__restrict__ out) {
    __shared__ float tile[TILE][TILE];
    int64_t top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    for_each_place(rows - top, columns - left,
                   [&](int y, int x) { tile[y][x] = in[(top + y) * columns + left + x]; });
    __syncthreads();
    for_each_place(rows - top, columns - left,
                   [&](int y, int x) { out[(top + y) * columns + left + x] = tile[y][x]; });
}

// 3. A warp reads along a row but writes down a column, so each lane's store goes to its own line.
__global__ void naive(const float *__restrict__ in, int64_t rows, int64_t columns,
                      float *__restrict__ out) {
    int64_t top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    for_each_place(rows - top, columns - left, [&](int y, int x) {
        out[(left + x) * rows + top + y] = in[(top + y) * columns + left + x];
    });
}

// 4. The turn happens in shared memory, so global reads and writes both run along rows. But with a
// width of 32, a column of the tile lies in a single one of the 32 banks.
// 5. With a width of 33, each row starts one bank later, and a column touches every bank once.
template <int WIDTH>
__global__ void tiled(const float *__restrict__ in, int64_t rows, int64_t columns,
                      float *__restrict__ out) {
    __shared__ float tile[TILE][WIDTH];
    int64_t top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    for_each_place(rows - top, columns - left,
                   [&](int y, int x) { tile[y][x] = in[(top + y) * columns + left + x]; });
    __syncthreads();
    for_each_place(columns - left, rows - top,
                   [&](int y, int x) { out[(left + y) * rows + top + x] = tile[x][y]; });
}

template <void (*kernel)(const float *, int64_t, int64_t, float *)>
cudaError_t over_tiles(cudaStream_t stream, const float *in, int64_t rows, int64_t columns,
                       float *out) {
    dim3 grid(blocks_for(columns, TILE), blocks_for(rows, TILE)), block(TILE, BLOCK_ROWS);
    kernel<<<grid, block, 0, stream>>>(in, rows, columns, out);
    return cudaGetLastError();
}

} // namespace

const gp_lab_step gp_lab_transpose[] = {
    step<over_tiles<copy>>("transpose.copy"),
    step<over_tiles<copy_shared>>("transpose.copy_shared"),
    step<over_tiles<naive>>("transpose.naive"),
    step<over_tiles<tiled<TILE>>>("transpose.tiled"),
    step<over_tiles<tiled<TILE + 1>>>("transpose.padded"),
    {},
};
