#include "cpu/kernels/isa.h"

enum { BLOCK = 512 }; /* rows whose keys are widened together */

GP_INLINE void widen_keys(uint64_t *restrict keys, const gp_group_sum_args *args, gp_dtype dtype,
                          int64_t first, int64_t count) {
    int size = gp_dtype_size(dtype);
    if (gp_is_float(dtype))
        return;
    if (args->key_step != 1)
        for (int64_t i = 0; i < count; i++)
            keys[i] =
                gp_integer_of(gp_load_bits(args->keys, size, (first + i) * args->key_step), dtype);
    else
        for (int64_t i = 0; i < count; i++)
            keys[i] = gp_integer_of(gp_load_bits(args->keys, size, first + i), dtype);
}

GP_INLINE void add_item(const gp_group_table *table, int64_t output, uint64_t bits,
                        gp_dtype dtype) {
    gp_group_term term = gp_group_term_of(bits, dtype);
    gp_group_row(table, GP_COUNTS_ROW)[output]++;
    if (term.special) {
        gp_group_row(table, GP_SPECIALS_ROW)[output] |= term.special;
    } else if (gp_admits_term(table, &term, (uint64_t *)table->words)) {
        gp_group_add(table, output, term.limb, term.low);
        if (dtype != GP_F32 && dtype != GP_F16)
            gp_group_add(table, output, term.limb + 1, term.high);
    }
}

/* `plain` is one whole column with no selection. */
GP_INLINE void add_rows(const gp_group_sum_args *args, const uint64_t *keys, int64_t first,
                        int64_t count, gp_dtype dtype, bool plain) {
    gp_group_table table = args->table;
    const void *values = args->values;
    int size = gp_dtype_size(dtype);
    int64_t width = plain ? 1 : args->width;
    for (int64_t row = first; row < first + count; row++)
        for (int64_t column = 0; column < width; column++) {
            uint64_t bits = gp_load_bits(values, size, row * width + column),
                     key = keys[row - first];
            const gp_strided *mask = &args->filter.mask;
            if (!plain && !gp_filter_keeps(&args->filter, bits, size,
                                           row * mask->row + column * mask->column))
                continue;
            if (gp_admits_key(&table, key, args->key_dtype, (uint64_t *)table.words))
                add_item(&table,
                         plain ? (int64_t)key
                               : (int64_t)key * table.columns + args->first_column + column,
                         bits, dtype);
        }
}

gp_status GP_CPU(group_sum)(const gp_context *context, const gp_group_sum_args *args) {
    (void)context;
    bool plain = args->table.columns == 1 && gp_filter_keeps_all(&args->filter);
    for (int64_t first = 0; first < args->rows; first += BLOCK) {
        uint64_t keys[BLOCK] = {0};
        int64_t count = gp_min(BLOCK, args->rows - first);
#define WIDEN(dtype) widen_keys(keys, args, dtype, first, count)
        GP_DISPATCH_DTYPE(args->key_dtype, WIDEN)
#undef WIDEN
#define ADD(dtype)                                                                                 \
    (plain ? add_rows(args, keys, first, count, dtype, true)                                       \
           : add_rows(args, keys, first, count, dtype, false))
        GP_DISPATCH_DTYPE(args->dtype, ADD)
#undef ADD
    }
    return GP_OK;
}

gp_status GP_CPU(group_sum_finish)(const gp_context *context,
                                   const gp_group_sum_finish_args *args) {
    (void)context;
    gp_dtype dtype = args->result_dtype;
    for (int64_t i = 0; i < args->count; i++)
        gp_store_bits((char *)args->out + i * gp_dtype_size(dtype), dtype,
                      gp_group_sum_result(&args->table, args->first + i, dtype));
    return GP_OK;
}
