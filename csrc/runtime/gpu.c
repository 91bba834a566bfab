#include "runtime/gpu.h"

#include "base/check.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool driver_started, found_no_gpus, lost_to_fork;
static int gpu_count;
static gp_error why_no_gpus;
static gp_gpu gpus[GP_MAX_GPUS];
static atomic_bool opened[GP_MAX_GPUS];
static atomic_llong memory_limit = INT64_MAX;
static atomic_int hidden;

void gp_hide_capabilities(int capabilities) {
    hidden = capabilities;
}

bool gp_is_hidden(int capability) {
    return hidden & capability;
}

static void note_fork(void) {
    pthread_mutex_init(&lock, NULL);
    lost_to_fork = driver_started && why_no_gpus.status == GP_OK;
}

__attribute__((constructor)) static void watch_for_forks(void) {
    pthread_atfork(NULL, NULL, note_fork);
}

bool gp_driver_lost_to_fork(void) {
    return lost_to_fork;
}

static gp_status refuse_if_forked(void) {
    if (!lost_to_fork)
        return GP_OK;
    return gp_fail(GP_NO_DEVICE, "CUDA cannot be used in a process forked after its parent used "
                                 "it; start workers with the 'spawn' method, or pass device='cpu'");
}

gp_status gp_gpu_count(int *count) {
    GP_TRY(refuse_if_forked());
    pthread_mutex_lock(&lock);
    if (!driver_started) {
        driver_started = true;
        found_no_gpus = gp_driver.count(&gpu_count) != GP_OK;
        if (found_no_gpus)
            why_no_gpus = *gp_last_error();
    }
    pthread_mutex_unlock(&lock);
    if (why_no_gpus.status != GP_OK) {
        *gp_last_error() = why_no_gpus;
        return why_no_gpus.status;
    }
    *count = (int)gp_min(gpu_count, GP_MAX_GPUS);
    return GP_OK;
}

gp_status gp_gpu_describe(int index, gp_gpu_facts *facts) {
    int count = 0;
    GP_TRY(gp_gpu_count(&count));
    if (index < 0 || index >= count)
        return gp_fail(GP_NO_DEVICE, "there is no cuda:%d; this process sees %d GPU%s", index,
                       count, count == 1 ? "" : "s");
    return gp_driver.describe(index, facts);
}

gp_gpu *gp_gpu_if_open(int index) {
    bool usable = index >= 0 && index < GP_MAX_GPUS && opened[index] && !lost_to_fork;
    return usable ? &gpus[index] : NULL;
}

bool gp_gpu_is_idle(int index) {
    return !gp_gpu_if_open(index) && !found_no_gpus && !lost_to_fork;
}

static gp_status start(gp_gpu *gpu) {
    int lacking = 0;
    GP_TRY(gp_fallbacks.find_lacking(gpu->index, &lacking));
    gpu->lacking = lacking | hidden;
    gpu->cache.most_idle_bytes = gpu->facts.memory_bytes / 4;
    return gp_driver.open_gpu(gpu->index, &gpu->cuda_context,
                              gp_gpu_lacks(gpu, GP_MEMORY_POOLS) ? NULL : &gpu->pool);
}

gp_status gp_gpu_open(int index, gp_gpu **gpu) {
    *gpu = gp_gpu_if_open(index);
    if (*gpu)
        return gp_gpu_check(*gpu);
    gp_gpu_facts facts;
    GP_TRY(gp_gpu_describe(index, &facts));
    gp_status status = GP_OK;
    pthread_mutex_lock(&lock);
    if (!opened[index]) {
        gpus[index].index = index;
        gpus[index].facts = facts;
        status = start(&gpus[index]);
        opened[index] = status == GP_OK;
    }
    pthread_mutex_unlock(&lock);
    *gpu = &gpus[index];
    return status;
}

void gp_gpu_lose_current(void) {
    static pthread_mutex_t losing = PTHREAD_MUTEX_INITIALIZER; /* `lock` may be this thread's */
    void *cuda_context = gp_driver.swap_context(NULL);
    gp_driver.swap_context(cuda_context);
    pthread_mutex_lock(&losing);
    for (int index = 0; index < GP_MAX_GPUS; index++)
        if (opened[index] && gpus[index].cuda_context == cuda_context && !gpus[index].lost) {
            gpus[index].why_lost = *gp_last_error();
            gpus[index].lost = true;
        }
    pthread_mutex_unlock(&losing);
}

gp_status gp_gpu_check(const gp_gpu *gpu) {
    if (!gpu->lost)
        return GP_OK;
    gp_fail(GP_NO_DEVICE, "cuda:%d was lost earlier, when %s", gpu->index, gpu->why_lost.message);
    gp_last_error()->cuda_code = gpu->why_lost.cuda_code;
    return GP_NO_DEVICE;
}

static _Thread_local int times_entered, capture_mode;

gp_status gp_gpu_enter(const gp_gpu *gpu, void **previous) {
    GP_TRY(refuse_if_forked());
    *previous = gp_driver.swap_context(gpu->cuda_context);
    if (times_entered++ == 0)
        capture_mode = gp_driver.relax_capture();
    return GP_OK;
}

void gp_gpu_leave(const gp_gpu *gpu, void *previous) {
    if (--times_entered == 0)
        gp_driver.restore_capture(capture_mode);
    if (previous != gpu->cuda_context)
        gp_driver.swap_context(previous);
}

void gp_set_device_memory_limit(int64_t bytes) {
    memory_limit = bytes;
}

int64_t gp_device_memory_limit(void) {
    return memory_limit;
}

int64_t gp_gpu_room(const gp_gpu *gpu) {
    return gp_min(memory_limit, gpu->facts.memory_bytes) - gpu->bytes_in_use + gpu->staging_bytes;
}

static gp_status out_of_memory(const gp_gpu *gpu, int64_t bytes, const char *bound, int64_t size) {
    return gp_fail(GP_NO_MEMORY,
                   "cannot allocate %lld bytes on cuda:%d: %s is %lld bytes, of which pygpuprim "
                   "has %lld in use",
                   (long long)bytes, gpu->index, bound, (long long)size,
                   (long long)gpu->bytes_in_use);
}

static gp_status gpu_is_full(const gp_gpu *gpu, int64_t bytes) {
    return out_of_memory(gpu, bytes, "its memory", gpu->facts.memory_bytes);
}

static gp_status charge(gp_gpu *gpu, int64_t bytes) {
    if (bytes > gpu->facts.memory_bytes)
        return gpu_is_full(gpu, bytes);
    int64_t limit = memory_limit;
    if (atomic_fetch_add(&gpu->bytes_in_use, bytes) + bytes <= limit)
        return GP_OK;
    gpu->bytes_in_use -= bytes;
    return out_of_memory(gpu, bytes, "device_memory_limit", limit);
}

static gp_status refund_on_failure(gp_gpu *gpu, int64_t bytes, gp_status status) {
    if (status != GP_OK)
        gpu->bytes_in_use -= bytes;
    return status == GP_NO_MEMORY ? gpu_is_full(gpu, bytes) : status;
}

gp_status gp_pool_allocate(gp_gpu *gpu, void *stream, int64_t bytes, void **data) {
    return gpu->pool ? gp_driver.allocate(gpu->pool, stream, bytes, data)
                     : gp_block_allocate(&gpu->cache, stream, bytes, data);
}

void gp_pool_release(gp_gpu *gpu, void *stream, void *data, int64_t bytes) {
    if (gpu->pool)
        gp_driver.release(stream, data);
    else
        gp_block_release(&gpu->cache, stream, data, bytes);
}

int64_t gp_pool_bytes(const gp_gpu *gpu) {
    return gpu->pool ? gp_driver.pool_bytes(gpu->pool) : gpu->cache.held_bytes;
}

void gp_pool_trim(gp_gpu *gpu, int64_t bytes_to_keep) {
    if (gpu->pool)
        gp_driver.pool_trim(gpu->pool, bytes_to_keep);
    else
        gp_block_cache_trim(&gpu->cache, bytes_to_keep);
}

gp_status gp_gpu_allocate(gp_gpu *gpu, void *stream, int64_t bytes, void **data) {
    GP_TRY(charge(gpu, bytes));
    int64_t limit = memory_limit;
    if (limit != INT64_MAX && gp_pool_bytes(gpu) + bytes > limit)
        gp_pool_trim(gpu, limit); /* so that the cache respects the limit too */
    return refund_on_failure(gpu, bytes, gp_pool_allocate(gpu, stream, bytes, data));
}

void gp_gpu_release(gp_gpu *gpu, void *stream, void *data, int64_t bytes) {
    GP_ASSERT(gpu->bytes_in_use >= bytes);
    gp_pool_release(gpu, stream, data, bytes);
    gpu->bytes_in_use -= bytes;
}

gp_status gp_gpu_allocate_managed(gp_gpu *gpu, int64_t bytes, void **data) {
    /* Untouched managed memory looks free to the driver, and oversubscribing can hang a GPU. */
    if (bytes > gpu->facts.memory_bytes - gpu->bytes_in_use)
        return gpu_is_full(gpu, bytes);
    GP_TRY(charge(gpu, bytes));
    GP_TRY(refund_on_failure(gpu, bytes, gp_driver.allocate_managed(bytes, data)));
    gpu->managed_bytes += bytes;
    return GP_OK;
}

void gp_gpu_release_managed(gp_gpu *gpu, void *data, int64_t bytes) {
    gp_driver.release_managed(data);
    gpu->managed_bytes -= bytes;
    gpu->bytes_in_use -= bytes;
}
