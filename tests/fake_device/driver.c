/* The driver and kernel tables of two pretend cards. */
#include "core/driver.h"
#include "core/trace.h"
#include "queues.h"

#include <pthread.h>
#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))

enum { CARDS = 2, GUARD = 256, POISON = 0xA5, GUARD_BYTE = 0x5A };
static const int64_t CARD_BYTES = (int64_t)4 << 30;

typedef struct region {
    char *start;
    int64_t bytes;
    gp_space space;
    int card;
    struct region *next;
} region;

extern const gp_kernels gp_cpu_kernels_baseline;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local void *current_context;
static int card_numbers[CARDS] = {0, 1}; /* their addresses serve as contexts and pools */
static int64_t card_bytes[CARDS];
static region *regions;
static queue *legacy;
static int faults, live_events, calls_until_failure;

static int take_lock(void) {
    return pthread_mutex_lock(&lock);
}
static void drop_lock(const int *unused) {
    (void)unused;
    pthread_mutex_unlock(&lock);
}
#define LOCKED __attribute__((cleanup(drop_lock), unused)) int held = take_lock()

static bool must_fail(void) {
    if (calls_until_failure == 0)
        return false;
    return --calls_until_failure == 0;
}

/* Begins every call that may fail. */
#define FALLIBLE                                                                                   \
    LOCKED;                                                                                        \
    faults += !current_context;                                                                    \
    if (must_fail())                                                                               \
    return gp_fail(GP_CUDA_FAILED, "%s was told to fail", __func__)

/* Overwritten guards, bad addresses, and calls with no card entered. */
EXPORTED int fake_faults(void) {
    LOCKED;
    return faults;
}
EXPORTED int fake_live_events(void) {
    LOCKED;
    return live_events;
}
EXPORTED int fake_has_context(void) {
    return current_context != NULL;
}

/* Makes the nth call from now fail. Returns how many were left of the last such order. */
EXPORTED int fake_fail_call(int n) {
    LOCKED;
    int left = calls_until_failure;
    calls_until_failure = n;
    return left;
}

static queue *queue_of(void *stream) {
    if (stream != GP_LEGACY_STREAM && stream != GP_PER_THREAD_STREAM)
        return stream;
    return legacy ? legacy : (legacy = queue_create());
}

static region **region_at(const void *address) {
    region **link = &regions;
    while (*link && !((const char *)address >= (*link)->start &&
                      (const char *)address < (*link)->start + (*link)->bytes))
        link = &(*link)->next;
    return link;
}

/* A kernel can reach device and pinned memory only, and only while it is allocated. */
static bool reachable(const void *address) {
    faults += !*region_at(address);
    return *region_at(address) != NULL;
}

static gp_status add_region(void *start, int64_t bytes, gp_space space) {
    region *made = malloc(sizeof *made);
    if (!made)
        return gp_fail(GP_NO_MEMORY, "out of host memory");
    *made = (region){start, bytes, space, *(int *)current_context, regions};
    regions = made;
    return GP_OK;
}

static region remove_region(const void *start) {
    region **link = region_at(start), *found = *link;
    if (!found)
        abort();
    region removed = *found;
    *link = found->next;
    free(found);
    return removed;
}

static gp_status count(int *cards) {
    *cards = CARDS;
    return GP_OK;
}

static gp_status describe(int card, gp_card_facts *facts) {
    (void)card;
    *facts =
        (gp_card_facts){.name = "fake device", .multiprocessors = 1, .memory_bytes = CARD_BYTES};
    return GP_OK;
}

static gp_status open_card(int card, void **context, void **pool) {
    *context = *pool = &card_numbers[card];
    return GP_OK;
}

static void *swap_context(void *context) {
    void *previous = current_context;
    current_context = context;
    return previous;
}

static gp_status synchronize(void) {
    LOCKED;
    run_everything();
    return GP_OK;
}

static gp_status allocate_managed(int64_t bytes, void **data) {
    FALLIBLE;
    int64_t *used = &card_bytes[*(int *)current_context];
    char *guarded = *used + bytes <= CARD_BYTES
                        ? aligned_alloc(GUARD, (size_t)gp_round_up(bytes + 2L * GUARD, GUARD))
                        : NULL;
    if (!guarded || add_region(guarded + GUARD, bytes, GP_DEVICE) != GP_OK) {
        free(guarded);
        return gp_fail(GP_NO_MEMORY, "the fake device is full");
    }
    memset(guarded, GUARD_BYTE, GUARD);
    memset(guarded + GUARD, POISON, (size_t)bytes);
    memset(guarded + GUARD + bytes, GUARD_BYTE, GUARD);
    *used += bytes;
    *data = guarded + GUARD;
    return GP_OK;
}

static gp_status allocate(void *pool, void *stream, int64_t bytes, void **data) {
    (void)pool, (void)stream;
    return allocate_managed(bytes, data);
}

static void run_release(void *address) {
    region freed = remove_region(*(void **)address);
    for (int i = 0; i < GUARD; i++)
        faults +=
            freed.start[i - GUARD] != GUARD_BYTE || freed.start[freed.bytes + i] != GUARD_BYTE;
    card_bytes[freed.card] -= freed.bytes;
    free(freed.start - GUARD);
}

static void release(void *stream, void *data) {
    LOCKED;
    queue_add(queue_of(stream), run_release, (const void *)&data, sizeof data);
}

static void release_managed(void *data) {
    LOCKED;
    run_release((void *)&data);
}

static int64_t pool_bytes(void *pool) {
    LOCKED;
    return card_bytes[*(int *)pool];
}

static void pool_trim(void *pool, int64_t bytes_to_keep) {
    (void)pool, (void)bytes_to_keep;
}

static gp_status prefetch(void *stream, void *data, int64_t bytes, int card) {
    (void)stream, (void)card;
    FALLIBLE;
    reachable((char *)data + bytes - 1);
    return GP_OK;
}

static gp_status pin(void *data, int64_t bytes) {
    FALLIBLE;
    memset(data, POISON, (size_t)bytes);
    return add_region(data, bytes, GP_PINNED);
}

static void unpin(void *data) {
    LOCKED;
    remove_region(data);
}

static void locate(const void *address, gp_space *space, int *card) {
    LOCKED;
    const region *found = *region_at(address);
    *space = found ? found->space : GP_PAGEABLE;
    *card = found ? found->card : -1;
}

static void run_transfer(void *arguments) {
    const gp_transfer *t = arguments;
    faults += t->rows > 1 && gp_min(t->to_pitch, t->from_pitch) < t->row_bytes;
    for (int64_t row = 0; row < t->rows && reachable(t->to) && reachable(t->from); row++)
        memcpy((char *)t->to + row * t->to_pitch, (const char *)t->from + row * t->from_pitch,
               (size_t)t->row_bytes);
}

static gp_status transfer(void *stream, const gp_transfer *rows) {
    FALLIBLE;
    queue_add(queue_of(stream), run_transfer, rows, sizeof *rows);
    return GP_OK;
}

static gp_status zero(void *stream, void *data, int64_t bytes) {
    (void)stream;
    FALLIBLE;
    memset(data, 0, (size_t)bytes);
    return GP_OK;
}

static gp_status stream_create(void **stream) {
    FALLIBLE;
    *stream = queue_create();
    return GP_OK;
}

static void stream_destroy(void *stream) {
    (void)stream;
}

static gp_status stream_card(void *stream, int *card) {
    (void)stream;
    *card = *(int *)current_context;
    return GP_OK;
}

/* A real wait reports an error only once the work has stopped, so this one drains first. */
static gp_status stream_synchronize(void *stream) {
    {
        LOCKED;
        run_until(queue_end(queue_of(stream)));
    }
    FALLIBLE;
    return GP_OK;
}

static gp_status stream_query(void *stream, bool *done) {
    FALLIBLE;
    *done = mark_reached(queue_end(queue_of(stream)));
    return GP_OK;
}

static gp_status stream_wait(void *stream, void *event) {
    FALLIBLE;
    queue_add_wait(queue_of(stream), *(mark *)event);
    return GP_OK;
}

static gp_status event_create(bool timed, void **event) {
    (void)timed;
    FALLIBLE;
    *event = calloc(1, sizeof(mark));
    live_events += *event != NULL;
    return *event ? GP_OK : gp_fail(GP_NO_MEMORY, "out of host memory");
}

static void event_destroy(void *event) {
    LOCKED;
    live_events--;
    free(event);
}

static gp_status event_record(void *event, void *stream) {
    FALLIBLE;
    *(mark *)event = queue_end(queue_of(stream));
    return GP_OK;
}

static gp_status event_synchronize(void *event) {
    FALLIBLE;
    run_until(*(mark *)event);
    return GP_OK;
}

static gp_status event_query(void *event, bool *done) {
    LOCKED;
    *done = mark_reached(*(mark *)event);
    return GP_OK;
}

static gp_status event_elapsed(void *earlier, void *later, float *milliseconds) {
    (void)earlier, (void)later;
    *milliseconds = NAN;
    return gp_fail(GP_CUDA_FAILED, "the fake device keeps no time");
}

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
    static void run_##name(void *arguments) {                                                      \
        const Args *args = arguments;                                                              \
        if (addresses_are_good)                                                                    \
            (call);                                                                                \
    }                                                                                              \
    static gp_status name(const gp_launch *launch, const Args *args) {                             \
        FALLIBLE;                                                                                  \
        queue_add(queue_of(launch->stream), run_##name, args, sizeof *args);                       \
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

static const gp_kernels kernels = {reduce, sum_exactly, saxpy, promote, copy, test, compact, NULL};

const gp_driver gp_gpu = GP_DRIVER_TABLE(&kernels);

void gp_trace_push(const char *name) {
    (void)name;
}

void gp_trace_pop(void) {}
