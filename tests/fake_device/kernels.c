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
    static gp_status name(const gp_launch *launch, const Args *args) {                             \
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

const gp_kernels fake_kernels = {reduce, sum_exactly, saxpy, promote, copy, test, compact, NULL};
