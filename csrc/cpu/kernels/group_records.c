/* What is done with whole records: merging them, and reading results off them. */
#include "cpu/kernels/isa.h"
#include "cpu/kernels/touch.h"

enum { BLOCK = 128 };

GP_INLINE void touch_cell(gp_records records, const gp_field *field, int64_t code) {
    gp_touch(gp_cell(records, field, code, 0));
    gp_touch(gp_cell(records, field, code, 0) + gp_max(field->window.words - 1, 0));
}

GP_INLINE void merge_cells(const gp_group_merge_args *given, gp_field_kind kind) {
    const gp_group_merge_args args = *given;
    for (int64_t first = 0; first < args.count; first += BLOCK) {
        int64_t end = gp_min(first + BLOCK, args.count);
        for (int64_t i = first; args.to_codes && i < end; i++)
            touch_cell(args.to, &args.to_field, args.to_codes[i]);
        for (int64_t i = first; i < end; i++)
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

gp_status GP_CPU(group_finish)(const gp_context *context, const gp_group_finish_args *given) {
    (void)context;
    const gp_group_finish_args args = *given;
    for (int64_t first = 0; first < args.count; first += BLOCK) {
        int64_t end = gp_min(first + BLOCK, args.count);
        for (int64_t i = first; args.order && args.columns == 1 && i < end; i++)
            touch_cell(args.records, &args.field, args.order[args.first + i]);
        for (int64_t i = first; i < end; i++)
            gp_store_bits((char *)args.out + i * gp_dtype_size(args.dtype), args.dtype,
                          gp_group_result_of(&args, args.first + i, gp_finishes_variance(&args)));
    }
    return GP_OK;
}
