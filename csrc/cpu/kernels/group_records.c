/* What is done with whole records: merging them, and reading results off them. */
#include "cpu/kernels/isa.h"

enum { LOOK_AHEAD = 16 };

GP_INLINE void merge_cells(const gp_group_merge_args *given, gp_field_kind kind) {
    const gp_group_merge_args args = *given;
    for (int64_t i = 0; i < args.count; i++) {
        if (args.to_codes && i + LOOK_AHEAD < args.count) {
            const int64_t *cell =
                gp_cell(args.to, &args.to_field, args.to_codes[i + LOOK_AHEAD], 0);
            __builtin_prefetch(cell, 1);
            __builtin_prefetch(cell + args.to_field.window.words, 1);
        }
        for (int64_t column = 0; column < args.to_field.columns; column++)
            gp_merge_cell(&args, kind, i, column);
    }
}

gp_status GP_CPU(group_merge)(const gp_context *context, const gp_group_merge_args *args) {
    (void)context;
    gp_field_kind kind = args->to_field.kind;
    if (kind == GP_TALLY)
        merge_cells(args, GP_TALLY);
    else if (gp_is_sum(kind))
        merge_cells(args, GP_TOTAL);
    else
        merge_cells(args, kind);
    return GP_OK;
}

gp_status GP_CPU(group_finish)(const gp_context *context, const gp_group_finish_args *args) {
    (void)context;
    gp_records records = args->records;
    bool prefetches = args->order && args->columns == 1;
    for (int64_t i = 0; i < args->count; i++) {
        if (prefetches && i + LOOK_AHEAD < args->count)
            __builtin_prefetch(
                gp_cell(records, &args->field, args->order[args->first + i + LOOK_AHEAD], 0));
        gp_store_bits((char *)args->out + i * gp_dtype_size(args->dtype), args->dtype,
                      gp_group_result_of(args, args->first + i, gp_finishes_variance(args)));
    }
    return GP_OK;
}
