/* The kernel table of the pretend GPUs: the CPU's kernels, queued, on checked addresses. */
#include "fake.h"

#include <stdlib.h>

extern const gp_kernels gp_cpu_kernels_baseline;

/* The CPU's kernel needs room to spare, where a GPU's stops at the capacity. */
static void copy_if_within_capacity(const gp_copy_if_args *args) {
    gp_copy_if_args roomy = *args;
    roomy.out = malloc((size_t)(args->count * args->itemsize + GP_COPY_IF_SLACK));
    if (!roomy.out)
        abort();
    gp_cpu_kernels_baseline.copy_if(NULL, &roomy);
    memcpy(args->out, roomy.out, (size_t)(gp_min(*args->kept, args->capacity) * args->itemsize));
    memset(args->scratch, POISON, (size_t)gp_copy_if_scratch_bytes(args->count));
    free(roomy.out);
}

static bool reads_reachable(const gp_reduce_args *args) {
    return reachable(args->x.data) && (!args->mask.data || reachable(args->mask.data));
}

/* The CPU's kernel needs other scratch memory than a GPU's. */
static void reduce_with_own_scratch(const gp_reduce_args *args) {
    static _Alignas(64) char scratch[GP_CPU_REDUCE_SCRATCH];
    int64_t outputs = args->outer * args->columns;
    int64_t bytes = gp_reduce_scratch_bytes(true, outputs * args->rows, outputs);
    if (bytes && !(args->outer == 1 && gp_reduces_flat_rows(args)) && reachable(args->scratch))
        memset(args->scratch, POISON, (size_t)bytes);
    gp_reduce_args own = *args;
    own.scratch = scratch;
    gp_cpu_kernels_baseline.reduce(NULL, &own);
}

static void cumsum_with_own_scratch(const gp_cumsum_args *args) {
    int64_t lines = args->outer * args->columns, items = lines * args->rows;
    memset(args->scratch, POISON, (size_t)gp_cumsum_scratch_bytes(true, items, lines));
    gp_cumsum_args own = *args;
    own.scratch = malloc((size_t)gp_cumsum_scratch_bytes(false, items, lines));
    if (!own.scratch)
        abort();
    gp_cpu_kernels_baseline.cumsum(NULL, &own);
    free(own.scratch);
}

static char *item_at(const gp_matrix *matrix, gp_dtype dtype, int64_t row, int64_t column) {
    return (char *)matrix->data +
           (row * matrix->row + column * matrix->column) * gp_dtype_size(dtype);
}

/* The CPU has no kernel of its own for this. */
static void multiply(const gp_matmul_args *args) {
    gp_dtype dtype = args->dtype;
    for (int64_t i = 0; i < args->m; i++)
        for (int64_t j = 0; j < args->n; j++) {
            char *out = item_at(&args->out, dtype, i, j);
            double sum = args->adds_to_out ? gp_load_double(out, dtype, 0) : 0;
            for (int64_t k = 0; k < args->k; k++)
                sum += gp_load_double(item_at(&args->a, dtype, i, k), dtype, 0) *
                       gp_load_double(item_at(&args->b, dtype, k, j), dtype, 0);
            gp_store_bits(out, dtype, gp_narrow(sum, dtype));
        }
    if (args->scratch_bytes && reachable(args->scratch))
        memset(args->scratch, POISON, (size_t)args->scratch_bytes);
}

#define DEFINE_KERNEL(name, Args, addresses_are_good, call)                                        \
    typedef struct {                                                                               \
        void *workspace;                                                                           \
        Args args;                                                                                 \
    } name##_step;                                                                                 \
    static void run_##name(void *step) {                                                           \
        const Args *args = &((name##_step *)step)->args;                                           \
        if (reachable(((name##_step *)step)->workspace) && (addresses_are_good))                   \
            (call);                                                                                \
    }                                                                                              \
    static gp_status queue_##name(const gp_context *context, const Args *args) {                   \
        MAY_FAIL(QUEUES);                                                                          \
        name##_step step = {context->workspace, *args};                                            \
        if (!work_is_dropped())                                                                    \
            queue_add(queue_of(context->stream), run_##name, &step, sizeof step);                  \
        return GP_OK;                                                                              \
    }
#define ON_CPU(name) gp_cpu_kernels_baseline.name(NULL, args)

DEFINE_KERNEL(reduce, gp_reduce_args,
              reads_reachable(args) &&
                  reachable(args->sink.results ? args->sink.results : args->sink.partials),
              reduce_with_own_scratch(args))
DEFINE_KERNEL(sum_exactly, gp_reduce_args, reads_reachable(args) && reachable(args->requests),
              ON_CPU(sum_exactly))
DEFINE_KERNEL(saxpy, gp_saxpy_args,
              reachable(args->x) && reachable(args->y) && reachable(args->out), ON_CPU(saxpy))
DEFINE_KERNEL(promote, gp_promote_args, reachable(args->from) && reachable(args->to),
              ON_CPU(promote))
DEFINE_KERNEL(copy, gp_copy_args, reachable(args->from.data) && reachable(args->to.data),
              ON_CPU(copy))
DEFINE_KERNEL(mask, gp_mask_args, reachable(args->x) && reachable(args->mask), ON_CPU(mask))
DEFINE_KERNEL(copy_if, gp_copy_if_args, reachable(args->x) && reachable(args->kept),
              copy_if_within_capacity(args))
DEFINE_KERNEL(random, gp_random_args, reachable(args->out), ON_CPU(random))
DEFINE_KERNEL(cumsum, gp_cumsum_args,
              reachable(args->x) && reachable(args->out ? args->out : args->totals) &&
                  (!args->carries || reachable(args->carries)) && reachable(args->scratch),
              cumsum_with_own_scratch(args))
DEFINE_KERNEL(histogram, gp_histogram_args,
              reachable(args->x) && reachable(args->counts) && reachable(args->bins.edges) &&
                  (!args->mask || reachable(args->mask)),
              ON_CPU(histogram))
DEFINE_KERNEL(group_sum, gp_group_sum_args,
              reachable(args->values) && reachable(args->keys) && reachable(args->table.words) &&
                  (!args->mask || reachable(args->mask)),
              ON_CPU(group_sum))
DEFINE_KERNEL(group_sum_finish, gp_group_sum_finish_args,
              reachable(args->table.words) && reachable(args->out), ON_CPU(group_sum_finish))
DEFINE_KERNEL(matmul, gp_matmul_args,
              reachable(args->out.data) &&
                  (args->k == 0 || (reachable(args->a.data) && reachable(args->b.data))),
              multiply(args))

const gp_kernels fake_kernels = {
    .reduce = queue_reduce,
    .sum_exactly = queue_sum_exactly,
    .saxpy = queue_saxpy,
    .promote = queue_promote,
    .copy = queue_copy,
    .mask = queue_mask,
    .copy_if = queue_copy_if,
    .random = queue_random,
    .cumsum = queue_cumsum,
    .histogram = queue_histogram,
    .group_sum = queue_group_sum,
    .group_sum_finish = queue_group_sum_finish,
    .matmul = queue_matmul,
};
