/* Running sums, a block at a time: widen, add, narrow. Only the middle step is not SIMD, and
   items of 64 bits need no other. */
#include "cpu/kernels/isa.h"

enum { BLOCK = 512, CHAINS = 16, FEW_COLUMNS = 6, FEW_ROWS = 4 };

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

/* Floats go four at a time, so that only one add in four waits for the one before. */
GP_INLINE gp_cumsum_total scan_run(gp_cumsum_total *out, const gp_cumsum_total *items,
                                   int64_t count, gp_cumsum_total sum, bool real) {
    int64_t i = 0;
    for (; real && i + 4 <= count; i += 4) {
        gp_cumsum_total before = sum, part = gp_cumsum_zero(real);
        GP_UNROLLED
        for (int j = 0; j < 4; j++) {
            part = gp_cumsum_add(part, items[i + j], real);
            out[i + j] = sum = gp_cumsum_add(before, part, real);
        }
    }
#pragma GCC unroll 4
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
    uint64_t integers = 0;
    for (; !real && i < count; i++)
        integers += ((const uint64_t *)items)[i];
    for (; i < count; i++)
        sum.real += items[i].real;
    sum.integer += integers;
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

GP_INLINE void scan_rows_of(gp_cumsum_total *out, const gp_cumsum_total *items,
                            gp_cumsum_total *sums, int64_t count, int columns, bool real) {
    double reals[FEW_COLUMNS];
    uint64_t integers[FEW_COLUMNS];
    for (int i = 0; i < columns; i++)
        reals[i] = sums[i].real, integers[i] = sums[i].integer;
    for (int64_t first = 0; first < count; first += columns)
        for (int i = 0; i < columns; i++)
            if (real)
                out[first + i].real = reals[i] += items[first + i].real;
            else
                out[first + i].integer = integers[i] += items[first + i].integer;
    memcpy(sums, real ? (void *)reals : integers, (size_t)columns * sizeof *sums);
}

/* With a constant number of columns, their sums stay in registers. */
GP_INLINE void scan_narrow_rows(gp_cumsum_total *out, const gp_cumsum_total *items,
                                gp_cumsum_total *sums, int64_t count, int64_t columns, bool real) {
#pragma GCC unroll 8
    for (int own = 2; own <= FEW_COLUMNS; own++)
        if (own == columns)
            scan_rows_of(out, items, sums, count, own, real);
}

/* Where the next item lies, and the sums of the lines that are under way. */
typedef struct {
    int64_t line, row, column;
    gp_cumsum_total *sums;
} cursor;

/* A single line is set apart from the loop, which may become a call to memset. */
GP_INLINE void start_lines(const gp_cumsum_args *args, const cursor *at, bool real) {
    at->sums[0] = args->carries ? args->carries[at->line] : gp_cumsum_zero(real);
    for (int64_t i = 1; i < args->columns; i++)
        at->sums[i] = args->carries ? args->carries[at->line + i] : gp_cumsum_zero(real);
}

GP_INLINE void scan_block(const gp_cumsum_args *args, cursor *at, gp_cumsum_total *out,
                          const gp_cumsum_total *items, int64_t count, bool real) {
    int64_t rows = args->rows, columns = args->columns;
    for (const gp_cumsum_total *end = items + count; items < end;) {
        if (at->row == 0 && at->column == 0)
            start_lines(args, at, real);
        int64_t run = gp_min(end - items, columns == 1 ? rows - at->row : columns - at->column);
        if (columns == 1) {
            *at->sums = args->out ? scan_run(out, items, run, *at->sums, real)
                                  : total_run(items, run, *at->sums, real);
            at->row += run;
        } else if (columns <= FEW_COLUMNS && rows >= FEW_ROWS && at->column == 0 &&
                   end - items >= columns) {
            int64_t whole = rows - at->row;
            whole = whole * columns <= end - items ? whole : (end - items) / columns;
            run = whole * columns;
            scan_narrow_rows(out, items, at->sums, run, columns, real);
            at->row += whole;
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
