// One step of each float32 reduction's main loop, with no loop left, for kernel_limits.py to count.
#include "kernels/reduce/flat_accumulators.cuh"
#include "kernels/reduce/tile_accumulators.cuh"

// A thread's share of a full tile, after its first.
struct FullRows : ThreadRows<uint32_t, EVERYTHING> {
    static constexpr int ROWS = TILE_BYTES / sizeof(float) / TILE_THREADS;

    template <int UNROLLED, typename Use>
    __device__ void each(Use use) const {
#pragma unroll UNROLLED == 1 ? 1 : ROWS
        for (int row = 0; row < ROWS; row++)
            use(tile[row], row);
    }
};

template <gp_accumulator KIND, template <typename> class... Parts>
using OfFloats = Accumulator<KIND, Floats<uint32_t>, Parts...>;

template <typename Accumulator>
__device__ void add_tile(Accumulator &accumulator, const uint32_t *tile) {
    Accumulator own = accumulator;
    __builtin_assume(own.at.count > 0);
    own.add(FullRows{{tile, nullptr, {}, 0, 1, FullRows::ROWS, 0, 1}});
    memcpy(&accumulator, &own, sizeof own);
}

extern "C" {

__global__ void flat_sum(FloatSum<float> *sum, const Vector<float> (*batch)[4]) {
    FloatSum<float> own = *sum;
    own.add(*batch, 0, 0);
    *sum = own;
}

__global__ void axis_sum(OfFloats<GP_FLOAT_SUM, FloatSumPart> *sum, const uint32_t *tile) {
    add_tile(*sum, tile);
}

__global__ void stats(OfFloats<GP_FLOAT_STATS, FloatSumPart, MomentsPart, RanksPart> *all,
                      const uint32_t *tile) {
    add_tile(*all, tile);
}
}
