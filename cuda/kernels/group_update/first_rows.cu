// The first row that has its group's greatest key, for argmin and argmax.
#include "update.cuh"

namespace {

constexpr int ROW_THREADS = 256;

// A key and a mark change together, under the lock in the mark. The key is written first.
__device__ void offer_row(Key *cell, Key key, Key mark) {
    for (bool is_settled = false; !is_settled;) {
        Key best = __ldcv(cell + GP_WINNING_KEY);
        __threadfence();
        Key held = __ldcv(cell + GP_WINNING_MARK);
        if (held & 1) {
            is_settled = best > key;
        } else if (!gp_wins(key, mark, best, held)) {
            is_settled = true;
        } else if (atomicCAS(cell + GP_WINNING_MARK, held, held | 1) == held) {
            __threadfence();
            if (gp_wins(key, mark, __ldcv(cell + GP_WINNING_KEY), held)) {
                atomicExch(cell + GP_WINNING_KEY, key);
                held = mark;
            }
            __threadfence();
            atomicExch(cell + GP_WINNING_MARK, held);
            is_settled = true;
        }
    }
}

// After the greatest keys are in, so that few rows contend for the locks.
__global__ void __launch_bounds__(ROW_THREADS)
    find_first_rows(const __grid_constant__ Args args, int number) {
    if (lacks_codes(args))
        return;
    const gp_field_update &update = args.fields[number];
    const gp_field &field = update.field;
    int64_t items = args.rows * args.width;
    for (int64_t i = thread_in_grid(); __any_sync(ALL_LANES, i < items); i += threads_in_grid()) {
        int64_t item = gp_min(i, items - 1), row = args.width == 1 ? item : item / args.width;
        uint64_t code =
            args.codes ? gp_load_bits(args.codes, gp_dtype_size(args.code_dtype), row) : 0;
        code = gp_integer_of(code, args.code_dtype);
        Key key = gp_extreme_key(gp_load_bits(update.values, gp_dtype_size(field.dtype), item),
                                 &field, field.dtype);
        bool is_taken = i < items && code < uint64_t(args.groups) &&
                        (!args.mask || args.mask[args.masks_items ? item : row]) &&
                        (!update.valid || update.valid[item]);
        int64_t column = args.first_column + item - row * args.width;
        Key *cell =
            reinterpret_cast<Key *>(gp_cell(args.records, &field, is_taken ? code : 0, column));
        bool contends = is_taken && *cell == key;
        unsigned rivals = __ballot_sync(ALL_LANES, contends);
        if (contends &&
            __ffs(__match_any_sync(rivals, uintptr_t(cell)) & __match_any_sync(rivals, key)) - 1 ==
                threadIdx.x % WARP)
            offer_row(cell, key, gp_row_mark(args.first_row + row));
    }
}

} // namespace

gp_status launch_first_rows(const gp_context *context, const Args *args) {
    int64_t items = args->rows * args->width;
    for (int i = 0; i < args->field_count; i++)
        if (args->fields[i].field.kind == GP_FIRST_GREATEST)
            GP_TRY(
                launch_kernel(context, "kernel that finds first rows", find_first_rows,
                              gp_min(gp_ceil_div(items, ROW_THREADS), 8 * context->multiprocessors),
                              ROW_THREADS, *args, i));
    return GP_OK;
}
