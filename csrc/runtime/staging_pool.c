#include "runtime/staging_pool.h"

#include "base/check.h"
#include "runtime/pages.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum { WAIT_NANOSECONDS = 20 * 1000 * 1000, ANY_DRIVER_PINS = 64 << 20 };

typedef struct {
    gp_staging *idle;
    int taken;
    unsigned takes; /* ever, so that a change shows that another thread has taken one meanwhile */
} staging_pool;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t staging_returned = PTHREAD_COND_INITIALIZER;
static staging_pool pools[GP_MAX_GPUS];
static gp_pinned reserve; /* kept from arrays, for the first staging buffer that is refused */

static void replace_reserve(gp_pinned block) {
    pthread_mutex_lock(&lock);
    gp_pinned old = reserve;
    reserve = block;
    pthread_mutex_unlock(&lock);
    gp_pinned_release(&old);
}

static gp_pinned take_idle_pinned(void) {
    gp_pinned taken = {0};
    pthread_mutex_lock(&lock);
    for (int index = 0; index < GP_MAX_GPUS; index++)
        for (gp_staging *idle = pools[index].idle; idle && !taken.data; idle = idle->next) {
            taken = idle->pinned;
            idle->pinned = (gp_pinned){0};
        }
    pthread_mutex_unlock(&lock);
    return taken;
}

static gp_status pin_or_reclaim(gp_gpu *gpu, int64_t bytes, gp_pinned *block) {
    gp_status status = gp_pinned_allocate(gpu, bytes, block);
    if (status != GP_NO_MEMORY || bytes > gp_host_bytes())
        return status;
    for (gp_pinned idle = take_idle_pinned(); idle.data; idle = take_idle_pinned())
        gp_pinned_release(&idle);
    return gp_pinned_allocate(gpu, bytes, block);
}

gp_status gp_pin_array(gp_gpu *gpu, int64_t bytes, gp_pinned *block) {
    pthread_mutex_lock(&lock);
    bool has_reserve = reserve.data != NULL;
    pthread_mutex_unlock(&lock);
    if (!has_reserve && bytes > ANY_DRIVER_PINS - gp_pinned_bytes() && bytes <= gp_host_bytes()) {
        gp_pinned made = {0};
        gp_status status = pin_or_reclaim(gpu, GP_HUGE_PAGE, &made);
        if (status != GP_OK)
            return status == GP_NO_MEMORY ? gp_cannot_pin(bytes) : status;
        replace_reserve(made);
    }
    return pin_or_reclaim(gpu, bytes, block);
}

static gp_status pin_staging(gp_gpu *gpu, int64_t bytes, gp_staging_need need, gp_pinned *block) {
    gp_status status = gp_pinned_allocate(gpu, gp_round_up(bytes, GP_HUGE_PAGE), block);
    if (status != GP_NO_MEMORY || need == GP_STAGING_EXTRA)
        return status;
    replace_reserve((gp_pinned){0});
    return pin_or_reclaim(gpu, bytes, block);
}

static void drop_work(gp_staging *staging) {
    if (staging->work_bytes)
        gp_gpu_release(staging->stream->gpu, staging->stream->context.stream, staging->work,
                       staging->work_bytes);
    staging->stream->gpu->staging_bytes -= staging->work_bytes;
    staging->work_bytes = 0;
}

static void destroy(gp_staging *staging) {
    if (staging && staging->stream) {
        gp_pinned_release(&staging->pinned);
        drop_work(staging);
        gp_stream_release(staging->stream);
    }
    free(staging);
}

static gp_status equip(gp_gpu *gpu, gp_staging *staging, int64_t pinned_bytes, int64_t work_bytes,
                       gp_staging_need need) {
    if (!staging->stream)
        GP_TRY((need == GP_STAGING_EXTRA ? gp_stream_open : gp_open_stream_or_trim)(
            gpu, NULL, (gp_owner){0}, &staging->stream));
    if (staging->work_bytes < work_bytes) {
        drop_work(staging);
        if (need == GP_STAGING_EXTRA && gpu->staging_bytes + work_bytes > gp_gpu_room(gpu) / 2)
            return gp_fail(GP_NO_MEMORY, "the rest is left for other threads' arrays");
        void *stream = staging->stream->context.stream;
        GP_TRY(need == GP_STAGING_EXTRA
                   ? gp_gpu_allocate(gpu, stream, work_bytes, &staging->work)
                   : gp_allocate_or_trim(gpu, stream, work_bytes, &staging->work));
        staging->work_bytes = work_bytes;
        gpu->staging_bytes += work_bytes;
    }
    if (staging->pinned.bytes < pinned_bytes) {
        gp_pinned_release(&staging->pinned);
        GP_TRY(pin_staging(gpu, pinned_bytes, need, &staging->pinned));
        gp_keep_from_children(&staging->pinned);
    }
    return GP_OK;
}

static void wait_briefly(void) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += WAIT_NANOSECONDS;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    pthread_cond_timedwait(&staging_returned, &lock, &until);
}

/* Extra buffers take at most an eighth of the host's memory, and none that has been refused. Needs
   the lock. */
static bool can_spare_another(const staging_pool *own, int64_t pinned_bytes) {
    int64_t at_hand = own->idle ? own->idle->pinned.bytes : 0;
    return own->taken < gp_min(GP_SHARED_STAGINGS, gp_host_bytes() / 8 / GP_STAGING_PINNED_BYTES) &&
           (pinned_bytes <= at_hand ||
            !gp_pinning_was_refused(gp_round_up(pinned_bytes, GP_HUGE_PAGE) - at_hand));
}

gp_status gp_staging_take(gp_gpu *gpu, int64_t pinned_bytes, int64_t work_bytes,
                          gp_staging_need need, gp_staging **staging) {
    staging_pool *own = &pools[gpu->index];
    *staging = NULL;
    pthread_mutex_lock(&lock);
    if (need == GP_STAGING_FIRST && own->taken >= GP_ALL_STAGINGS)
        wait_briefly();
    if (need == GP_STAGING_EXTRA ? !can_spare_another(own, pinned_bytes)
                                 : need == GP_STAGING_FIRST && own->taken >= GP_ALL_STAGINGS) {
        pthread_mutex_unlock(&lock);
        return GP_OK;
    }
    bool others_hold_some = own->taken++ > 0;
    unsigned takes = ++own->takes;
    gp_staging *taken = own->idle;
    if (taken)
        own->idle = taken->next;
    pthread_mutex_unlock(&lock);

    taken = taken ? taken : calloc(1, sizeof *taken);
    gp_status status = taken ? equip(gpu, taken, pinned_bytes, work_bytes, need)
                             : gp_fail(GP_NO_MEMORY, "no host memory for a staging buffer");
    if (status == GP_OK) {
        *staging = taken;
        return GP_OK;
    }
    /* Memory that other calls hold, or took while this one was allocating, will come back. So the
       lack of it is an error only if there were none, or if the buffer could never fit. */
    destroy(taken);
    pthread_mutex_lock(&lock);
    own->taken--;
    others_hold_some |= own->takes != takes;
    bool may_come_free = status == GP_NO_MEMORY && need == GP_STAGING_FIRST && others_hold_some &&
                         work_bytes <= gp_gpu_room(gpu);
    if (may_come_free && own->taken > 0)
        wait_briefly();
    pthread_mutex_unlock(&lock);
    return may_come_free || (status == GP_NO_MEMORY && need == GP_STAGING_EXTRA) ? GP_OK : status;
}

void gp_staging_return(gp_staging *staging) {
    staging_pool *own = &pools[staging->stream->gpu->index];
    pthread_mutex_lock(&lock);
    GP_ASSERT(own->taken > 0 && staging != own->idle);
    staging->next = own->idle;
    own->idle = staging;
    own->taken--;
    pthread_mutex_unlock(&lock);
    pthread_cond_broadcast(&staging_returned);
}

void gp_trim(gp_gpu *gpu) {
    pthread_mutex_lock(&lock);
    gp_staging *idle = pools[gpu->index].idle;
    pools[gpu->index].idle = NULL;
    pthread_mutex_unlock(&lock);
    while (idle) {
        gp_staging *next = idle->next;
        destroy(idle);
        idle = next;
    }
    replace_reserve((gp_pinned){0});
    gp_forget_refused_pinning();
    gp_driver.synchronize();
    gp_pool_trim(gpu, 0);
}

gp_status gp_allocate_or_trim(gp_gpu *gpu, void *stream, int64_t bytes, void **data) {
    gp_status status = gp_gpu_allocate(gpu, stream, bytes, data);
    if (status != GP_NO_MEMORY || bytes > gp_min(gpu->facts.memory_bytes, gp_device_memory_limit()))
        return status;
    gp_trim(gpu);
    return gp_gpu_allocate(gpu, stream, bytes, data);
}

gp_status gp_open_stream_or_trim(gp_gpu *gpu, void *handle, gp_owner owner, gp_stream **stream) {
    gp_status status = gp_stream_open(gpu, handle, owner, stream);
    if (status != GP_NO_MEMORY)
        return status;
    gp_trim(gpu);
    return gp_stream_open(gpu, handle, owner, stream);
}
