/* The kernel table of the pretend cards: the CPU's kernels, queued, on checked addresses. */
#include "fake.h"

#include <stdlib.h>

extern const gp_kernels gp_cpu_kernels_baseline;

/* The CPU's kernel needs room to spare, where a GPU's stops at the capacity. */
static void compact_within_capacity(const gp_compact_args *args) {
    gp_compact_args roomy = *args;
    roomy.out = malloc((size_t)(args->count * args->itemsize + GP_COMPACT_SLACK));
    if (!roomy.out)
        abort();
    gp_cpu_kernels_baseline.compact(NULL, &roomy);
    memcpy(args->out, roomy.out, (size_t)(gp_min(*args->kept, args->capacity) * args->itemsize));
    memset(args->scratch, POISON, (size_t)gp_compact_scratch_bytes(args->count));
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

static void scan_with_own_scratch(const gp_scan_args *args) {
    int64_t lines = args->outer * args->columns, items = lines * args->rows;
    memset(args->scratch, POISON, (size_t)gp_scan_scratch_bytes(true, items, lines));
    gp_scan_args own = *args;
    own.scratch = malloc((size_t)gp_scan_scratch_bytes(false, items, lines));
    if (!own.scratch)
        abort();
    gp_cpu_kernels_baseline.scan(NULL, &own);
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
    static gp_status queue_##name(const gp_launch *launch, const Args *args) {                     \
        MAY_FAIL(QUEUES);                                                                          \
        name##_step step = {launch->workspace, *args};                                             \
        if (!work_is_dropped())                                                                    \
            queue_add(queue_of(launch->stream), run_##name, &step, sizeof step);                   \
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
DEFINE_KERNEL(test, gp_test_args, reachable(args->x) && reachable(args->mask), ON_CPU(test))
DEFINE_KERNEL(compact, gp_compact_args, reachable(args->x) && reachable(args->kept),
              compact_within_capacity(args))
DEFINE_KERNEL(random, gp_random_args, reachable(args->out), ON_CPU(random))
DEFINE_KERNEL(scan, gp_scan_args,
              reachable(args->x) && reachable(args->out ? args->out : args->totals) &&
                  (!args->carries || reachable(args->carries)) && reachable(args->scratch),
              scan_with_own_scratch(args))
DEFINE_KERNEL(histogram, gp_histogram_args,
              reachable(args->x) && reachable(args->counts) && reachable(args->bins.edges) &&
                  (!args->mask || reachable(args->mask)),
              ON_CPU(histogram))
DEFINE_KERNEL(group, gp_group_args,
              reachable(args->values) && reachable(args->keys) && reachable(args->table.words) &&
                  (!args->mask || reachable(args->mask)),
              ON_CPU(group))
DEFINE_KERNEL(finish_groups, gp_finish_groups_args,
              reachable(args->table.words) && reachable(args->out), ON_CPU(finish_groups))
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
    .test = queue_test,
    .compact = queue_compact,
    .random = queue_random,
    .scan = queue_scan,
    .histogram = queue_histogram,
    .group = queue_group,
    .finish_groups = queue_finish_groups,
    .matmul = queue_matmul,
};
