/* Running sums, a block at a time: widen, add, narrow. Only the middle step is not SIMD. */
#include "cpu/kernels/isa.h"

enum { BLOCK = 512, CHAINS = 16 };

GP_INLINE void widen_all(gp_running_sum *restrict block, const void *restrict x, gp_dtype dtype,
                         int64_t count, bool real) {
    gp_prefetch_ahead(x, (int)count * gp_dtype_size(dtype));
    for (int64_t i = 0; i < count; i++)
        block[i].integer = gp_running_load(x, dtype, i, real).integer;
}

GP_INLINE void narrow_all(void *restrict out, gp_dtype dtype, const gp_running_sum *restrict block,
                          int64_t count) {
    for (int64_t i = 0; i < count; i++)
        gp_running_store(out, dtype, i, block[i]);
}

static void narrow(void *out, gp_dtype dtype, const gp_running_sum *block, int64_t count){
#define NARROW(dtype) narrow_all(out, dtype, block, count)
    GP_DISPATCH_DTYPE(dtype, NARROW)
#undef NARROW
}

/* Four at a time, so that only one add in four waits for the one before. */
GP_INLINE gp_running_sum
    scan_run(gp_running_sum *items, int64_t count, gp_running_sum sum, bool real) {
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) {
        gp_running_sum before = sum, part = gp_running_zero(real);
        GP_UNROLLED
        for (int j = 0; j < 4; j++) {
            part = gp_running_add(part, items[i + j], real);
            items[i + j] = sum = gp_running_add(before, part, real);
        }
    }
    for (; i < count; i++)
        items[i] = sum = gp_running_add(sum, items[i], real);
    return sum;
}

GP_INLINE gp_running_sum total_run(const gp_running_sum *items, int64_t count, gp_running_sum sum,
                                   bool real) {
    typedef double reals __attribute__((vector_size(8 * CHAINS), aligned(8)));
    int64_t i = 0;
    if (real && count >= CHAINS) {
        reals chains = *(const reals *)items;
        for (i = CHAINS; i + CHAINS <= count; i += CHAINS)
            chains += *(const reals *)(items + i);
        for (int chain = 0; chain < CHAINS; chain++)
            sum.real += chains[chain];
    }
    for (; i < count; i++)
        sum = gp_running_add(sum, items[i], real);
    return sum;
}

GP_INLINE void scan_across(gp_running_sum *restrict items, gp_running_sum *restrict sums,
                           int64_t count, bool real) {
    for (int64_t i = 0; i < count; i++)
        if (real)
            items[i].real = sums[i].real += items[i].real;
        else
            items[i].integer = sums[i].integer += items[i].integer;
}

/* Where the next item lies, and the sums of the lines that are under way. */
typedef struct {
    int64_t line, row, column;
    gp_running_sum *sums;
} cursor;

GP_INLINE void scan_block(const gp_scan_args *args, cursor *at, gp_running_sum *items,
                          int64_t count, bool real) {
    int64_t rows = args->rows, columns = args->columns;
    for (gp_running_sum *end = items + count; items < end;) {
        if (at->row == 0 && at->column == 0)
            for (int64_t i = 0; i < columns; i++)
                at->sums[i] = args->carries ? args->carries[at->line + i] : gp_running_zero(real);
        int64_t run = gp_min(end - items, columns == 1 ? rows - at->row : columns - at->column);
        if (columns == 1) {
            *at->sums = args->out ? scan_run(items, run, *at->sums, real)
                                  : total_run(items, run, *at->sums, real);
            at->row += run;
        } else {
            scan_across(items, at->sums + at->column, run, real);
            at->column = at->column + run == columns ? 0 : at->column + run;
            at->row += at->column == 0;
        }
        items += run;
        if (at->row < rows)
            continue;
        if (!args->out)
            memcpy(args->totals + at->line, at->sums, (size_t)columns * sizeof *at->sums);
        at->row = 0;
        at->line += columns;
    }
}

GP_INLINE void scan(const gp_scan_args *args, bool real) {
    cursor at = {0, 0, 0, args->scratch};
    for (int64_t first = 0, items = args->outer * args->rows * args->columns; first < items;
         first += BLOCK) {
        gp_running_sum block[BLOCK];
        int64_t count = gp_min(BLOCK, items - first);
        const char *x = (const char *)args->x + first * gp_dtype_size(args->dtype);
#define WIDEN(dtype) widen_all(block, x, dtype, count, real)
        GP_DISPATCH_DTYPE(args->dtype, WIDEN)
#undef WIDEN
        scan_block(args, &at, block, count, real);
        if (args->out)
            narrow((char *)args->out + first * gp_dtype_size(args->result_dtype),
                   args->result_dtype, block, count);
    }
}

gp_status GP_CPU(scan)(const gp_launch *launch, const gp_scan_args *args) {
    (void)launch;
    gp_scan_args own = *args;
    if (own.rows == 1) { /* which needs no scratch for each column */
        own.outer *= own.columns;
        own.columns = 1;
    }
    if (gp_is_float(own.result_dtype))
        scan(&own, true);
    else
        scan(&own, false);
    return GP_OK;
}
