/* Running sums, a block at a time: widen, add, narrow. Only the middle step is not SIMD, and
   items of 64 bits need no other. */
#include "cpu/kernels/isa.h"

enum { BLOCK = 512, CHAINS = 16 };

GP_INLINE void widen_all(gp_cumsum_total *restrict block, const void *restrict x, gp_dtype dtype,
                         int64_t count, bool real) {
    gp_prefetch_ahead(x, (int)count * gp_dtype_size(dtype));
    for (int64_t i = 0; i < count; i++)
        block[i].integer = gp_cumsum_load(x, dtype, i, real).integer;
}

GP_INLINE void narrow_all(void *restrict out, gp_dtype dtype, const gp_cumsum_total *restrict block,
                          int64_t count) {
    for (int64_t i = 0; i < count; i++)
        gp_cumsum_store(out, dtype, i, block[i]);
}

static void narrow(void *out, gp_dtype dtype, const gp_cumsum_total *block, int64_t count){
#define NARROW(dtype) narrow_all(out, dtype, block, count)
    GP_DISPATCH_DTYPE(dtype, NARROW)
#undef NARROW
}

/* Four at a time, so that only one add in four waits for the one before. */
GP_INLINE gp_cumsum_total scan_run(gp_cumsum_total *out, const gp_cumsum_total *items,
                                   int64_t count, gp_cumsum_total sum, bool real) {
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) {
        gp_cumsum_total before = sum, part = gp_cumsum_zero(real);
        GP_UNROLLED
        for (int j = 0; j < 4; j++) {
            part = gp_cumsum_add(part, items[i + j], real);
            out[i + j] = sum = gp_cumsum_add(before, part, real);
        }
    }
    for (; i < count; i++)
        out[i] = sum = gp_cumsum_add(sum, items[i], real);
    return sum;
}

GP_INLINE gp_cumsum_total total_run(const gp_cumsum_total *items, int64_t count,
                                    gp_cumsum_total sum, bool real) {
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
        sum = gp_cumsum_add(sum, items[i], real);
    return sum;
}

GP_INLINE void scan_across(gp_cumsum_total *out, const gp_cumsum_total *items,
                           gp_cumsum_total *restrict sums, int64_t count, bool real) {
    GP_ITEMS_ARE_INDEPENDENT
    for (int64_t i = 0; i < count; i++)
        if (real)
            out[i].real = sums[i].real += items[i].real;
        else
            out[i].integer = sums[i].integer += items[i].integer;
}

/* Where the next item lies, and the sums of the lines that are under way. */
typedef struct {
    int64_t line, row, column;
    gp_cumsum_total *sums;
} cursor;

GP_INLINE void scan_block(const gp_cumsum_args *args, cursor *at, gp_cumsum_total *out,
                          const gp_cumsum_total *items, int64_t count, bool real) {
    int64_t rows = args->rows, columns = args->columns;
    for (const gp_cumsum_total *end = items + count; items < end;) {
        if (at->row == 0 && at->column == 0)
            for (int64_t i = 0; i < columns; i++)
                at->sums[i] = args->carries ? args->carries[at->line + i] : gp_cumsum_zero(real);
        int64_t run = gp_min(end - items, columns == 1 ? rows - at->row : columns - at->column);
        if (columns == 1) {
            *at->sums = args->out ? scan_run(out, items, run, *at->sums, real)
                                  : total_run(items, run, *at->sums, real);
            at->row += run;
        } else {
            scan_across(out, items, at->sums + at->column, run, real);
            at->column = at->column + run == columns ? 0 : at->column + run;
            at->row += at->column == 0;
        }
        items += run;
        out += run;
        if (at->row < rows)
            continue;
        if (!args->out)
            memcpy(args->totals + at->line, at->sums, (size_t)columns * sizeof *at->sums);
        at->row = 0;
        at->line += columns;
    }
}

GP_INLINE void scan(const gp_cumsum_args *args, bool real) {
    cursor at = {0, 0, 0, args->scratch};
    bool reads_totals = gp_dtype_size(args->dtype) == 8 && gp_is_float(args->dtype) == real;
    bool writes_totals = args->out && gp_dtype_size(args->result_dtype) == 8;
    for (int64_t first = 0, items = args->outer * args->rows * args->columns; first < items;
         first += BLOCK) {
        gp_cumsum_total block[BLOCK];
        int64_t count = gp_min(BLOCK, items - first);
        const char *x = (const char *)args->x + first * gp_dtype_size(args->dtype);
#define WIDEN(dtype) widen_all(block, x, dtype, count, real)
        if (reads_totals)
            gp_prefetch_ahead(x, (int)count * (int)sizeof *block);
        else
            GP_DISPATCH_DTYPE(args->dtype, WIDEN)
#undef WIDEN
        scan_block(args, &at, writes_totals ? (gp_cumsum_total *)args->out + first : block,
                   reads_totals ? (const gp_cumsum_total *)x : block, count, real);
        if (args->out && !writes_totals)
            narrow((char *)args->out + first * gp_dtype_size(args->result_dtype),
                   args->result_dtype, block, count);
    }
}

/* A running sum for each line that has more than one item. */
int64_t GP_CPU(cumsum_scratch_bytes)(const gp_cumsum_args *args) {
    int64_t lines = args->outer * args->columns;
    return gp_min(lines, lines * args->rows / 2 + 1) * (int64_t)sizeof(gp_cumsum_total);
}

gp_status GP_CPU(cumsum)(const gp_context *context, const gp_cumsum_args *args) {
    (void)context;
    gp_cumsum_args own = *args;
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
