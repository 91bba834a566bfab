// Chooses a kernel for the shape of a matrix product, and adds up the partial products of split-K.
#include "kernels/matmul/skinny.cuh"
#include "kernels/matmul/tiled.cuh"

#include <utility>

namespace {

constexpr int SLICE_THREADS = 16;

template <typename Real>
struct Tiles;

// The fastest of some thirty shapes that were timed on Hopper. The numbers are: a block's rows and
// columns, a thread's rows and columns, the steps of k in a stage, the stages, and blocks an SM.
template <>
struct Tiles<float> {
    using Large = Tile<float, 128, 128, 8, 8, 16, 2, 2>;
    using Small = Tile<float, 64, 64, 8, 8, 16, 4, 4>;
    using Narrow = Tile<float, 128, 16, 4, 4, 16, 4, 5>;
};

template <>
struct Tiles<double> {
    using Large = Tile<double, 128, 64, 8, 8, 8, 3, 2>;
    using Small = Tile<double, 64, 64, 8, 8, 8, 3, 4>;
    using Narrow = Tile<double, 128, 16, 4, 4, 8, 3, 5>;
};

// In a fixed order, so that a result repeats.
template <typename Real>
__global__ void __launch_bounds__(WARP *SLICE_THREADS)
    add_slices(const __grid_constant__ Product<Real> product, const Real *partials, int slices) {
    __shared__ double partial_sums[SLICE_THREADS][WARP];
    int part = threadIdx.x / WARP, outputs = int(product.a.count * product.b.count);
    int output = blockIdx.x * WARP + threadIdx.x % WARP;
    double sum = 0;
#pragma unroll 4
    for (int slice = part; slice < slices && output < outputs; slice += SLICE_THREADS)
        sum += partials[slice * outputs + output];
    partial_sums[part][threadIdx.x % WARP] = sum;
    __syncthreads();
    if (part > 0)
        return;
    for (int other = 1; other < SLICE_THREADS; other++)
        sum += partial_sums[other][threadIdx.x];
    product.store(0, output / int(product.b.count), output % int(product.b.count), Real(sum));
}

template <typename Real>
struct Multiplication {
    const gp_context *context;
    const gp_matmul_args *args;
    Product<Real> product;

    // Split-K: cuts k so as to fill the GPU once.
    template <typename Kernel, typename... Extra>
    gp_status run(Kernel kernel, int64_t tiles, int threads, int blocks_per_sm, Extra... extra) {
        int64_t outputs = product.a.count * product.b.count;
        int64_t slices = gp_min(
            gp_min(context->multiprocessors * blocks_per_sm / tiles, product.k / GP_SHORTEST_SLICE),
            args->scratch_bytes / int64_t(sizeof(Real)) / outputs);
        if (slices <= 1)
            return launch_kernel(context, "matmul kernel", kernel, tiles, threads, product,
                                 extra...);
        Product<Real> sliced = product;
        sliced.slice_length = gp_round_up(gp_ceil_div(product.k, slices), WARP);
        slices = gp_ceil_div(product.k, sliced.slice_length);
        sliced.out = static_cast<Real *>(args->scratch);
        sliced.out_row = product.b.count;
        sliced.out_column = 1;
        sliced.out_slice = outputs;
        sliced.adds_to_out = false;
        GP_TRY(launch_kernel(context, "matmul kernel", kernel, tiles * slices, threads, sliced,
                             extra...));
        return launch_kernel(context, "matmul's adding kernel", add_slices<Real>,
                             gp_ceil_div(outputs, WARP), WARP * SLICE_THREADS, product, sliced.out,
                             int(slices));
    }

    template <typename T>
    int64_t count_tiles() const {
        return gp_ceil_div(product.a.count, T::ROWS) * gp_ceil_div(product.b.count, T::COLUMNS);
    }

    template <typename T>
    gp_status by_tiles() {
        void (*kernels[2][2])(Product<Real>) = {
            {multiply_tiles<T, false, false>, multiply_tiles<T, false, true>},
            {multiply_tiles<T, true, false>, multiply_tiles<T, true, true>}};
        return run(kernels[product.a.runs_along_k()][product.b.runs_along_k()], count_tiles<T>(),
                   T::THREADS, T::BLOCKS_PER_SM);
    }

    template <int ROWS, int COLUMNS>
    gp_status launch_skinny() {
        int k_threads =
            SKINNY_THREADS / power_of_two_for(gp_ceil_div(product.a.count, ROWS), SKINNY_THREADS);
        if (product.a.runs_along_k()) // enough to read whole sectors, and each a fair share
            k_threads = gp_max(gp_max(k_threads, power_of_two_for(product.k, 8)),
                               power_of_two_for(product.k / 64, SKINNY_THREADS));
        int64_t tiles = gp_ceil_div(product.a.count, SKINNY_THREADS / k_threads * ROWS) *
                        gp_ceil_div(product.b.count, COLUMNS);
        return run(multiply_skinny<Real, ROWS, COLUMNS>, tiles, SKINNY_THREADS,
                   SKINNY_BLOCKS_PER_SM<Real>, k_threads);
    }

    gp_status choose() {
        using Large = typename Tiles<Real>::Large;
        using Small = typename Tiles<Real>::Small;
        using Narrow = typename Tiles<Real>::Narrow;
        // The transposed product, where that puts the short side, or else out's rows, across.
        int64_t shorter = gp_min(product.a.count, product.b.count);
        if (shorter <= 2 * Narrow::COLUMNS ? product.a.count < product.b.count
                                           : gp_abs(product.out_row) < gp_abs(product.out_column)) {
            std::swap(product.a, product.b);
            std::swap(product.out_row, product.out_column);
        }
        if (shorter == 1)
            return launch_skinny<4, 1>();
        if (shorter <= 4 || product.a.count <= 16)
            return launch_skinny<4, 4>();
        if (shorter <= Narrow::COLUMNS ||
            (shorter <= 2 * Narrow::COLUMNS && product.a.count > Small::ROWS))
            return by_tiles<Narrow>();
        bool fills_gpu = count_tiles<Large>() >= context->multiprocessors * 3 / 2;
        return fills_gpu && shorter > Small::COLUMNS ? by_tiles<Large>() : by_tiles<Small>();
    }
};

// The step of an axis of length 1 means nothing, so it is made to look slow.
template <typename Real>
Lines<Real> lines_of(const void *data, int64_t count, int64_t across, int64_t along) {
    return {static_cast<const Real *>(data), count, count == 1 ? gp_abs(along) + 1 : across, along};
}

template <typename Real>
gp_status multiply(const gp_context *context, const gp_matmul_args *args) {
    Product<Real> product = {lines_of<Real>(args->a.data, args->m, args->a.row, args->a.column),
                             lines_of<Real>(args->b.data, args->n, args->b.column, args->b.row),
                             args->k,
                             args->k,
                             static_cast<Real *>(args->out.data),
                             args->out.row,
                             args->out.column,
                             0,
                             args->adds_to_out};
    return Multiplication<Real>{context, args, product}.choose();
}

} // namespace

gp_status gp_cuda_matmul(const gp_context *context, const gp_matmul_args *args) {
    return args->dtype == GP_F32 ? multiply<float>(context, args) : multiply<double>(context, args);
}
