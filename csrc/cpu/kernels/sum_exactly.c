/* The exact pass of a float sum. */
#include "cpu/kernels/reduce_columns.h"

enum { EXPANDED_LANES = 32 };

GP_INLINE void add_all(gp_exact *restrict sum, const gp_reduce_args *args, int64_t first,
                       gp_dtype dtype) {
    const void *x = args->x.data;
    for (int64_t row = 0, rows = args->rows, step = args->x.row; row < rows; row++)
        gp_exact_add(sum, gp_load_double(x, dtype, first + row * step));
}

/* As gp_sum_output_exactly, which looks at the filter and the dtype for each item. */
static int64_t sum_output(const gp_reduce_args *args, int64_t output, gp_exact *sum) {
    gp_dtype dtype = args->sink.reduction.dtype;
    if (!gp_filter_keeps_all(&args->filter) || dtype == GP_F16 || args->rows >= GP_ADDS_PER_CARRY)
        return gp_sum_output_exactly(args, output, sum);
    memset(sum, 0, sizeof *sum);
    if (dtype == GP_F64)
        add_all(sum, args, gp_place_of_output(args, output).x, GP_F64);
    else
        add_all(sum, args, gp_place_of_output(args, output).x, GP_F32);
    return args->rows;
}

void GP_CPU(finish_exactly)(const gp_reduce_args *args, int64_t output) {
    gp_exact sum;
    int64_t count = sum_output(args, output, &sum);
    gp_store_result(&args->sink, output, gp_finish_exact(&args->sink.reduction, &sum, count));
}

GP_INLINE void gather_as(double *restrict values, const gp_reduce_args *args,
                         const gp_place *firsts, int64_t row, gp_dtype dtype) {
    for (int i = 0; i < EXPANDED_LANES; i++)
        values[i] = gp_load_double(args->x.data, dtype, firsts[i].x + row * args->x.row);
}

/* One row of each lane, with zeros for the items that are not selected. */
static void gather(double *restrict values, const gp_reduce_args *args, const gp_place *firsts,
                   int64_t row) {
    gp_dtype dtype = args->sink.reduction.dtype;
    if (!gp_filter_keeps_all(&args->filter) || dtype == GP_F16)
        for (int i = 0; i < EXPANDED_LANES; i++) {
            double value;
            uint64_t kept = -(uint64_t)gp_load_row(args, firsts[i], row, &value);
            values[i] = gp_bits_double(gp_double_bits(value) & kept);
        }
    else if (dtype == GP_F64)
        gather_as(values, args, firsts, row, GP_F64);
    else
        gather_as(values, args, firsts, row, GP_F32);
}

/* Leaves the rounding errors in `values`, and returns whether there are any. */
GP_INLINE bool add_to_term(double *restrict term, double *restrict values) {
    uint64_t errors = 0;
    GP_KEPT_AS_A_LOOP
    for (int i = 0; i < EXPANDED_LANES; i++) {
        double sum = term[i] + values[i];
        values[i] = GP_SUM_ERROR(term[i], values[i], sum);
        term[i] = sum;
        errors |= gp_double_bits(values[i]) << 1;
    }
    return errors != 0;
}

/* As gp_expand_output, for outputs side by side: alone, each would mispredict where its cascade
   ends. Spare lanes repeat the last output. */
static void expand_outputs(const gp_reduce_args *args, int64_t first, int64_t count) {
    gp_place firsts[EXPANDED_LANES];
    for (int i = 0; i < EXPANDED_LANES; i++)
        firsts[i] = gp_place_of_output(args, first + gp_min(i, count - 1));
    _Alignas(GP_CACHE_LINE) double terms[GP_EXPANSION_TERMS][EXPANDED_LANES] = {{0}};
    _Alignas(GP_CACHE_LINE) double values[EXPANDED_LANES];
    for (int64_t row = 0; row < args->rows; row++) {
        gather(values, args, firsts, row);
        int term = 0;
        while (term < GP_EXPANSION_TERMS && add_to_term(terms[term], values))
            term++;
        for (int i = 0; term == GP_EXPANSION_TERMS && i < EXPANDED_LANES; i++)
            if (values[i] != 0)
                terms[GP_EXPANSION_TERMS - 1][i] = (double)NAN;
    }
    for (int64_t i = 0; i < count; i++)
        for (int term = 0; term < GP_EXPANSION_TERMS; term++)
            args->expansions[first + i].terms[term] = terms[term][i];
}

gp_status GP_CPU(sum_exactly)(const gp_context *context, const gp_reduce_args *args) {
    (void)context;
    const int64_t outputs = args->outer * args->columns;
    for (int64_t first = 0; args->expansions && first < outputs; first += EXPANDED_LANES)
        expand_outputs(args, first, gp_min(EXPANDED_LANES, outputs - first));
    for (int64_t output = 0; !args->expansions && output < outputs; output++)
        if (args->requests[output].wanted)
            sum_output(args, output, &args->requests[output].sum);
    return GP_OK;
}
