// The register tile of a thread: which items it reads from a stage, and how it multiplies them.
#pragma once

#include "common/common.cuh"

#include <type_traits>

// A block makes ROWS by COLUMNS outputs, and each thread OWN_ROWS by OWN_COLUMNS of them.
template <typename Real_, int ROWS_, int COLUMNS_, int OWN_ROWS_, int OWN_COLUMNS_, int DEPTH_,
          int STAGES_, int BLOCKS_PER_SM_>
struct Tile {
    using Real = Real_;
    static constexpr int ROWS = ROWS_, COLUMNS = COLUMNS_, OWN_ROWS = OWN_ROWS_,
                         OWN_COLUMNS = OWN_COLUMNS_, DEPTH = DEPTH_, STAGES = STAGES_,
                         BLOCKS_PER_SM = BLOCKS_PER_SM_;
    static constexpr int DOWN = ROWS / OWN_ROWS, ACROSS = COLUMNS / OWN_COLUMNS; // in threads
    static constexpr int THREADS = DOWN * ACROSS;
};

// DEPTH steps of k for WIDTH lines. The padding spreads a line over the banks.
template <typename Real, int WIDTH, int DEPTH>
struct alignas(16) Stage {
    static constexpr int PITCH = WIDTH + Vector<Real>::SIZE;
    Real items[DEPTH * PITCH];

    // A thread's lines come in groups of 16 bytes, so that a warp reads without conflicts.
    template <int OWN>
    __device__ __forceinline__ void read(int k, int thread, Real (&own)[OWN]) const {
        constexpr int SIZE = Vector<Real>::SIZE;
#pragma unroll
        for (int i = 0; i < OWN; i += SIZE) {
            auto group = *reinterpret_cast<const Vector<Real> *>(
                &items[k * PITCH + i * (WIDTH / OWN) + thread * SIZE]);
#pragma unroll
            for (int j = 0; j < SIZE; j++)
                own[i + j] = group.items[j];
        }
    }
};

// One step of k at a time, by fused multiply-adds.
template <typename T, typename Real = typename T::Real>
struct PlainThreadTile {
    using Layout = T;
    static constexpr int STEPS = T::DEPTH;
    // A warp is a patch of threads too, so that it reads few distinct items.
    static constexpr int WIDE = T::ACROSS < 8 ? T::ACROSS : 8, WARPS_ACROSS = T::ACROSS / WIDE;
    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    int x = warp % WARPS_ACROSS * WIDE + lane % WIDE;
    int y = warp / WARPS_ACROSS * (WARP / WIDE) + lane / WIDE;
    Real sums[T::OWN_ROWS][T::OWN_COLUMNS] = {}, as[2][T::OWN_ROWS], bs[2][T::OWN_COLUMNS];

    template <typename A, typename B>
    __device__ __forceinline__ void read(const A &a, const B &b, int step) {
        a.read(step, y, as[step % 2]);
        b.read(step, x, bs[step % 2]);
    }

    __device__ __forceinline__ void multiply(int step) {
#pragma unroll
        for (int i = 0; i < T::OWN_ROWS; i++)
#pragma unroll
            for (int turn = 0; turn < T::OWN_COLUMNS; turn++) {
                int j = i % 2 ? T::OWN_COLUMNS - 1 - turn : turn; // reuses an operand
                sums[i][j] = fma(as[step % 2][i], bs[step % 2][j], sums[i][j]);
            }
    }
};

#if __CUDA_ARCH__ == 900

// Four steps of k at a time, on Hopper's float64 tensor cores, which keep every bit of their
// operands. A warp makes 32 by 64 outputs, as 16 products of 16 by 4 with 4 by 8. In each, the
// lanes of a quad give one step of k each, for the quad's two rows and one column.
template <typename T>
struct TensorThreadTile {
    using Layout = Tile<double, T::ROWS, 64, 4, 16, T::DEPTH, T::STAGES, T::BLOCKS_PER_SM>;
    static_assert(Layout::THREADS == T::THREADS);
    static constexpr int STEPS = T::DEPTH / 4;
    int x = threadIdx.x % 4, quad = threadIdx.x % WARP / 4;
    int line = quad / 2 + quad % 2 * 4; // keeps neighbouring quads off each other's banks
    int y = threadIdx.x / WARP * 8 + line;
    double sums[4][16] = {}, as[2][4], bs[2][8];

    template <typename A, typename B>
    __device__ __forceinline__ void read(const A &a, const B &b, int step) {
        a.read(4 * step + x, y, as[step % 2]);
        b.read(4 * step + x, line, bs[step % 2]);
    }

    __device__ __forceinline__ void multiply(int step) {
#pragma unroll
        for (int i = 0; i < 4; i += 2)
#pragma unroll
            for (int j = 0; j < 8; j++) {
                int left = j / 2 * 4 + j % 2, right = left + 2;
                asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 "
                    "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                    : "+d"(sums[i][left]), "+d"(sums[i][right]), "+d"(sums[i + 1][left]),
                      "+d"(sums[i + 1][right])
                    : "d"(as[step % 2][i]), "d"(as[step % 2][i + 1]), "d"(bs[step % 2][j]));
            }
    }
};

template <typename T>
using ThreadTile = std::conditional_t<std::is_same_v<typename T::Real, double> && T::COLUMNS == 64,
                                      TensorThreadTile<T>, PlainThreadTile<T>>;

#else

template <typename T>
using ThreadTile = PlainThreadTile<T>;

#endif
