/* The driver table of two pretend GPUs. */
#include "fake.h"

#include "base/trace.h"
#include "runtime/pinned.h"

#include <stdlib.h>

enum { GPUS = 2, GUARD = 256, GUARD_BYTE = 0x5A };
static const int64_t GPU_BYTES = (int64_t)4 << 30;

typedef struct region {
    char *start;
    int64_t bytes;
    gp_space space;
    int gpu;
    bool is_registered;
    struct region *next;
} region;

_Thread_local void *current_context;
static int gpu_numbers[GPUS] = {0, 1}; /* their addresses serve as contexts and pools */
static int64_t gpu_bytes[GPUS], gpu_capacity = (int64_t)4 << 30;
static int64_t pinned_bytes, pinned_capacity = INT64_MAX;
static region *regions;
static int live_events;

EXPORTED int fake_live_events(void) {
    LOCKED;
    return live_events;
}
EXPORTED int fake_has_context(void) {
    return current_context != NULL;
}

/* How much more each GPU can allocate, and the host pin. */
EXPORTED void fake_leave_room(int64_t on_gpu, int64_t pinned) {
    LOCKED;
    gpu_capacity = gpu_bytes[0] + on_gpu;
    pinned_capacity = pinned_bytes + pinned;
}

static atomic_int lacking, reported_lacking, registering_error;

/* The calls that need these capabilities fail. A driver says so; one that hides them does not. */
EXPORTED void fake_lack(int capabilities, int is_reported) {
    lacking = capabilities;
    reported_lacking = is_reported ? capabilities & ~GP_AMPLE_PINNING : 0;
}

/* Registering fails with this CUDA error, though the driver claims to support it. */
EXPORTED void fake_decline_registering(int cuda_code) {
    registering_error = cuda_code;
}

static gp_status fail_with(int cuda_code, const char *call) {
    gp_fail(GP_CUDA_FAILED, "this driver does not support %s", call);
    gp_last_error()->cuda_code = cuda_code;
    return GP_CUDA_FAILED;
}

#define NEEDS(capability) GP_TRY(lacking &(capability) ? fail_with(801, __func__) : GP_OK)

static gp_status find_lacking(int gpu, int *capabilities) {
    (void)gpu;
    *capabilities = reported_lacking;
    return GP_OK;
}

static void *_Atomic capturing_stream;
static _Thread_local int is_relaxed;

/* Another library begins to capture a graph on this stream; or for NULL, ends. */
EXPORTED void fake_capture(void *stream) {
    capturing_stream = stream;
}

bool ruins_capture(void) {
    return capturing_stream && !is_relaxed;
}

static int relax_capture(void) {
    int before = is_relaxed;
    is_relaxed = true;
    return before;
}

static void restore_capture(int mode) {
    is_relaxed = mode;
}

static bool stream_is_capturing(void *stream) {
    return stream == capturing_stream;
}

queue *queue_of(void *stream) {
    static queue *legacy;
    faults += stream == capturing_stream || ruins_capture();
    if (stream != GP_LEGACY_STREAM)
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

bool reachable(const void *address) {
    const region *found = *region_at(address);
    faults += !found || (found->is_registered && lacking & GP_HOST_REGISTER);
    return found != NULL;
}

static gp_status add_region(void *start, int64_t bytes, gp_space space) {
    region *made = malloc(sizeof *made);
    if (!made)
        return gp_fail(GP_NO_MEMORY, "out of host memory");
    *made = (region){start, bytes, space, *(int *)current_context, false, regions};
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

static gp_status count(int *gpus) {
    *gpus = GPUS;
    return GP_OK;
}

static gp_status describe(int gpu, gp_gpu_facts *facts) {
    (void)gpu;
    *facts = (gp_gpu_facts){.name = "fake device", .multiprocessors = 1, .memory_bytes = GPU_BYTES};
    return GP_OK;
}

static gp_status open_gpu(int gpu, void **cuda_context, void **pool) {
    *cuda_context = &gpu_numbers[gpu];
    if (pool) {
        NEEDS(GP_MEMORY_POOLS);
        *pool = *cuda_context;
    }
    return GP_OK;
}

static void *swap_context(void *cuda_context) {
    void *previous = current_context;
    current_context = cuda_context;
    return previous;
}

static gp_status synchronize(void) {
    LOCKED;
    faults += capturing_stream != NULL;
    run_everything();
    return GP_OK;
}

static gp_status allocate_unpooled(int64_t bytes, void **data) {
    MAY_FAIL(ALLOCATES);
    int64_t *used = &gpu_bytes[*(int *)current_context];
    char *guarded = *used + bytes <= gpu_capacity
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
    NEEDS(GP_MEMORY_POOLS);
    return allocate_unpooled(bytes, data);
}

static gp_status allocate_managed(int64_t bytes, void **data) {
    NEEDS(GP_CONCURRENT_MANAGED);
    return allocate_unpooled(bytes, data);
}

static void run_release(void *address) {
    region freed = remove_region(*(void **)address);
    for (int i = 0; i < GUARD; i++)
        faults +=
            freed.start[i - GUARD] != GUARD_BYTE || freed.start[freed.bytes + i] != GUARD_BYTE;
    gpu_bytes[freed.gpu] -= freed.bytes;
    free(freed.start - GUARD);
}

static void release(void *stream, void *data) {
    LOCKED;
    faults += (lacking & GP_MEMORY_POOLS) != 0;
    queue_add(queue_of(stream), run_release, (const void *)&data, sizeof data);
}

static void release_unpooled(void *data) {
    LOCKED;
    run_release((void *)&data);
}

static void release_managed(void *data) {
    release_unpooled(data);
}

static int64_t pool_bytes(void *pool) {
    LOCKED;
    return gpu_bytes[*(int *)pool];
}

static void pool_trim(void *pool, int64_t bytes_to_keep) {
    (void)pool, (void)bytes_to_keep;
}

static gp_status prefetch(void *stream, void *data, int64_t bytes, int gpu) {
    (void)stream, (void)gpu;
    NEEDS(GP_CONCURRENT_MANAGED);
    MAY_FAIL(OTHER);
    reachable((char *)data + bytes - 1);
    return GP_OK;
}

static gp_status add_pinned(void *data, int64_t bytes, bool is_registered) {
    MAY_FAIL(ALLOCATES);
    if (bytes > pinned_capacity - pinned_bytes)
        return gp_fail(GP_NO_MEMORY, "the fake device can pin no more");
    GP_TRY(add_region(data, bytes, GP_PINNED));
    regions->is_registered = is_registered;
    pinned_bytes += bytes;
    faults += lacking & GP_AMPLE_PINNING && pinned_bytes > GP_SCARCE_PINNED_BYTES;
    memset(data, POISON, (size_t)bytes);
    return GP_OK;
}

static void remove_pinned(void *data, bool is_registered) {
    LOCKED;
    region removed = remove_region(data);
    faults += removed.is_registered != is_registered;
    pinned_bytes -= removed.bytes;
}

/* Without GP_HOST_REGISTER this succeeds, as under WSL2, but kernels cannot use the address. */
static gp_status pin(void *data, int64_t bytes) {
    return registering_error ? fail_with(registering_error, __func__)
                             : add_pinned(data, bytes, true);
}

static void unpin(void *data) {
    remove_pinned(data, true);
}

static gp_status allocate_pinned(int64_t bytes, void **data) {
    *data = aligned_alloc(GUARD, (size_t)gp_round_up(bytes, GUARD));
    gp_status status =
        *data ? add_pinned(*data, bytes, false) : gp_fail(GP_NO_MEMORY, "out of host memory");
    if (status != GP_OK)
        free(*data);
    return status;
}

static void release_pinned(void *data) {
    remove_pinned(data, false);
    free(data);
}

static void locate(const void *address, gp_space *space, int *gpu) {
    LOCKED;
    const region *found = *region_at(address);
    *space = found ? found->space : GP_PAGEABLE;
    *gpu = found ? found->gpu : -1;
}

static void run_transfer(void *arguments) {
    const gp_transfer *t = arguments;
    faults += t->rows > 1 && gp_min(t->to_pitch, t->from_pitch) < t->row_bytes;
    for (int64_t row = 0; row < t->rows && reachable(t->to) && reachable(t->from); row++)
        memcpy((char *)t->to + row * t->to_pitch, (const char *)t->from + row * t->from_pitch,
               (size_t)t->row_bytes);
}

static gp_status transfer(void *stream, const gp_transfer *rows) {
    MAY_FAIL(QUEUES);
    if (!work_is_dropped())
        queue_add(queue_of(stream), run_transfer, rows, sizeof *rows);
    return GP_OK;
}

typedef struct {
    void *data;
    int64_t bytes;
} zeroing;

static void run_zero(void *arguments) {
    const zeroing *own = arguments;
    if (own->bytes == 0 || reachable(own->data))
        memset(own->data, 0, (size_t)own->bytes);
}

static gp_status zero(void *stream, void *data, int64_t bytes) {
    MAY_FAIL(OTHER);
    queue_add(queue_of(stream), run_zero, &(zeroing){data, bytes}, sizeof(zeroing));
    return GP_OK;
}

static gp_status stream_create(void **stream) {
    MAY_FAIL(OTHER);
    *stream = queue_create();
    return GP_OK;
}

static void stream_destroy(void *stream) {
    (void)stream;
}

static gp_status stream_gpu_by_context(void *stream, int *gpu) {
    (void)stream;
    *gpu = *(int *)current_context;
    return GP_OK;
}

static gp_status stream_gpu(void *stream, int *gpu) {
    NEEDS(GP_NEW_ENTRY_POINTS);
    return stream_gpu_by_context(stream, gpu);
}

/* A real wait reports an error only once the work has stopped, so this one drains first. */
static gp_status stream_synchronize(void *stream) {
    {
        LOCKED;
        run_until(queue_end(queue_of(stream)));
    }
    MAY_FAIL(WAITS);
    return GP_OK;
}

static gp_status stream_query(void *stream, bool *done) {
    MAY_FAIL(OTHER);
    *done = mark_reached(queue_end(queue_of(stream)));
    return GP_OK;
}

static gp_status stream_wait(void *stream, void *event) {
    MAY_FAIL(OTHER);
    queue_add_wait(queue_of(stream), *(mark *)event);
    return GP_OK;
}

static gp_status event_create(bool timed, void **event) {
    (void)timed;
    MAY_FAIL(OTHER);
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
    MAY_FAIL(OTHER);
    *(mark *)event = queue_end(queue_of(stream));
    return GP_OK;
}

static gp_status event_synchronize(void *event) {
    {
        LOCKED;
        run_until(*(mark *)event);
    }
    MAY_FAIL(WAITS);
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

static gp_status busy_loop(const gp_context *context, const gp_busy_loop_args *args) {
    (void)context, (void)args;
    return gp_fail(GP_CUDA_FAILED, "the fake device keeps no time");
}

const gp_driver_table gp_driver = GP_DRIVER_TABLE(&fake_kernels);
const gp_fallback_table gp_fallbacks = GP_FALLBACK_TABLE;

void gp_trace_push(const char *name) {
    (void)name;
}

void gp_trace_pop(void) {}
