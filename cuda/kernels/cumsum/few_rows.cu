// Running sums down many columns of a few rows. A thread takes several, to have enough loads on
// their way.
#include "common/divisor.cuh"
#include "kernels/cumsum/sums.cuh"

namespace {

constexpr int THREADS = 256, BLOCKS_PER_SM = 4;
constexpr int MOST_ROWS = 4, OWN_LINES = 4;

// Calls use(line, row, i) for each of a thread's items, whose place is `i`.
template <typename Use>
__device__ __forceinline__ void each_item(const gp_cumsum_args &args,
                                          const int64_t (&starts)[OWN_LINES], Use use) {
#pragma unroll
    for (int row = 0; row < MOST_ROWS; row++)
#pragma unroll
        for (int line = 0; line < OWN_LINES; line++)
            if (row < args.rows && starts[line] >= 0)
                use(line, row, starts[line] + row * args.columns);
}

template <gp_dtype DTYPE, bool REAL>
__device__ __forceinline__ void add_up(const gp_cumsum_args &args,
                                       const int64_t (&starts)[OWN_LINES],
                                       Sum<REAL> (&sums)[OWN_LINES][MOST_ROWS]) {
    if constexpr (REAL || !gp_is_float(DTYPE)) {
        Word<DTYPE> items[OWN_LINES][MOST_ROWS] = {};
        each_item(args, starts, [&](int line, int row, int64_t i) {
            items[line][row] = static_cast<const Word<DTYPE> *>(args.x)[i];
        });
#pragma unroll
        for (int line = 0; line < OWN_LINES; line++)
#pragma unroll
            for (int row = 0; row < MOST_ROWS; row++) {
                Sum<REAL> item = Sum<REAL>::load(items[line], DTYPE, row);
                sums[line][row] = row ? sums[line][row - 1] + item : item;
            }
    }
}

template <gp_dtype DTYPE, bool REAL>
__device__ __forceinline__ void store(const gp_cumsum_args &args,
                                      const int64_t (&starts)[OWN_LINES],
                                      const Sum<REAL> (&sums)[OWN_LINES][MOST_ROWS]) {
    if constexpr (REAL == gp_is_float(DTYPE))
        each_item(args, starts, [&](int line, int row, int64_t i) {
            gp_cumsum_store(args.out, DTYPE, i, (Sum<REAL>::zero() + sums[line][row]).value);
        });
}

template <bool REAL>
__global__ void BOUNDS(THREADS, BLOCKS_PER_SM)
    scan_few_rows(const __grid_constant__ gp_cumsum_args args, Divisor columns) {
    int64_t starts[OWN_LINES]; // -1 past the last line
#pragma unroll
    for (int i = 0; i < OWN_LINES; i++) {
        int64_t outer = (int64_t(blockIdx.x) * OWN_LINES + i) * THREADS + threadIdx.x;
        int64_t column = columns.divide(outer);
        starts[i] = outer < args.outer ? outer * args.rows * args.columns + column : -1;
    }
    Sum<REAL> sums[OWN_LINES][MOST_ROWS];
#define ADD_UP(dtype) add_up<dtype>(args, starts, sums)
    GP_DISPATCH_DTYPE(args.dtype, ADD_UP)
#undef ADD_UP
#define STORE(dtype) store<dtype>(args, starts, sums)
    GP_DISPATCH_DTYPE(args.result_dtype, STORE)
#undef STORE
}

} // namespace

bool has_few_rows(const gp_cumsum_args *args) {
    return args->rows <= MOST_ROWS && args->out && !args->carries;
}

gp_status cumsum_few_rows(const gp_context *context, const gp_cumsum_args *args) {
    return launch_kernel(context, "cumsum kernel for few rows",
                         gp_is_float(args->result_dtype) ? scan_few_rows<true>
                                                         : scan_few_rows<false>,
                         gp_ceil_div(args->outer * args->columns, THREADS * OWN_LINES), THREADS,
                         *args, Divisor(args->columns));
}
