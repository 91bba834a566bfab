#include "runtime/buffer.h"

#include "base/check.h"
#include "runtime/staging_pool.h"

#include <stdlib.h>

/* Past this many, or an eighth of a GPU, dropping one more waits: a loop over another library's
   temporaries could otherwise run far enough ahead of the GPU to fill it. */
enum { MOST_DROPPED = 64 };
static gp_buffer *dropped;

static gp_status out_of_host_memory(void) {
    return gp_fail(GP_NO_MEMORY, "no host memory to keep track of a device array");
}

static void forget(gp_use *use) {
    while (use) {
        gp_use *next = use->next;
        gp_driver.event_destroy(use->event);
        gp_stream_release(use->stream);
        free(use);
        use = next;
    }
}

/* Unlinks before releasing, since a stream's owner may run any code when it goes. */
static void forget_finished(gp_use **uses) {
    gp_use *finished = NULL;
    while (*uses) {
        gp_use *use = *uses;
        bool done = false;
        if (gp_driver.event_query(use->event, &done) == GP_OK && !done) {
            uses = &use->next;
            continue;
        }
        *uses = use->next;
        use->next = finished;
        finished = use;
    }
    forget(finished);
}

/* `own` is the stream whose uses are in order already, if any. */
static gp_status wait_for(const gp_use *uses, void *waiter, const gp_stream *own) {
    for (const gp_use *use = uses; use; use = use->next)
        if (use->stream != own)
            GP_TRY(gp_driver.stream_wait(waiter, use->event));
    return GP_OK;
}

static gp_status wait_for_all(const gp_buffer *buffer, void *waiter, const gp_stream *own) {
    GP_TRY(wait_for(buffer->write, waiter, own));
    return wait_for(buffer->reads, waiter, own);
}

static gp_status record(gp_use **uses, gp_stream *stream, void *follower) {
    gp_use *use = *uses;
    while (use && use->stream != stream)
        use = use->next;
    if (!use) {
        forget_finished(uses); /* keeps the list as short as the work in flight */
        void *event;
        GP_TRY(gp_driver.event_create(false, &event));
        use = malloc(sizeof *use);
        if (!use) {
            gp_driver.event_destroy(event);
            return out_of_host_memory();
        }
        *use = (gp_use){gp_stream_retain(stream), event, *uses};
        *uses = use;
    }
    GP_TRY(gp_driver.event_record(use->event, stream->context.stream));
    if (follower && follower != stream->context.stream)
        GP_TRY(gp_driver.stream_wait(follower, use->event));
    return GP_OK;
}

/* Without concurrent access, touching a NumPy view during any kernel would end the process. */
static gp_status obtain_managed(gp_buffer *buffer) {
    if (!gp_gpu_lacks(buffer->gpu, GP_CONCURRENT_MANAGED))
        return gp_gpu_allocate_managed(buffer->gpu, buffer->bytes, &buffer->data);
    GP_TRY(gp_pin_array(buffer->gpu, buffer->bytes, &buffer->stand_in));
    buffer->data = buffer->stand_in.data;
    return GP_OK;
}

static gp_status obtain_memory(gp_buffer *buffer, gp_stream *stream) {
    if (buffer->kind == GP_MANAGED)
        return obtain_managed(buffer);
    void *handle = stream->context.stream;
    GP_TRY(gp_allocate_or_trim(buffer->gpu, handle, buffer->bytes, &buffer->data));
    gp_status status = record(&buffer->write, stream, NULL);
    if (status != GP_OK) {
        forget(buffer->write);
        gp_gpu_release(buffer->gpu, handle, buffer->data, buffer->bytes);
    }
    return status;
}

gp_status gp_buffer_allocate(gp_stream *stream, gp_buffer_kind kind, int64_t bytes,
                             gp_buffer **buffer) {
    gp_buffer *made = malloc(sizeof *made);
    if (!made)
        return out_of_host_memory();
    *made = (gp_buffer){.gpu = stream->gpu, .kind = kind, .bytes = gp_max(bytes, 1)};
    gp_status status = obtain_memory(made, stream);
    if (status == GP_OK)
        *buffer = made;
    else
        free(made);
    return status;
}

gp_status gp_buffer_borrow(gp_gpu *gpu, gp_owner owner, int64_t bytes, void *partner_stream,
                           gp_buffer **buffer) {
    GP_TRY(gp_stream_refuse_capture(partner_stream));
    *buffer = malloc(sizeof **buffer);
    if (!*buffer)
        return out_of_host_memory();
    **buffer = (gp_buffer){.gpu = gpu,
                           .kind = GP_BORROWED,
                           .bytes = bytes,
                           .owner = owner,
                           .partner_stream = partner_stream};
    return GP_OK;
}

gp_status gp_buffer_begin(gp_buffer *buffer, gp_stream *stream, bool writes, void **followed) {
    GP_ASSERT(stream->gpu == buffer->gpu);
    void *handle = stream->context.stream;
    if (buffer->partner_stream && buffer->partner_stream != *followed) {
        GP_TRY(gp_stream_refuse_capture(buffer->partner_stream));
        GP_TRY(gp_stream_follow(handle, buffer->partner_stream));
        *followed = buffer->partner_stream;
    }
    return writes ? wait_for_all(buffer, handle, stream) : wait_for(buffer->write, handle, stream);
}

gp_status gp_buffer_end(gp_buffer *buffer, gp_stream *stream, bool writes, void **followed) {
    void *follower = buffer->partner_stream == *followed ? NULL : buffer->partner_stream;
    *followed = follower ? follower : *followed;
    return record(writes ? &buffer->write : &buffer->reads, stream, follower);
}

gp_status gp_buffer_prefetch(gp_buffer *buffer, gp_stream *stream, void *start, int64_t bytes,
                             int gpu) {
    const gp_gpu *target = gp_gpu_if_open(gpu);
    if (buffer->stand_in.data || (target && gp_gpu_lacks(target, GP_CONCURRENT_MANAGED)))
        return GP_OK;
    void *followed = NULL, *follower = NULL;
    GP_TRY(gp_buffer_begin(buffer, stream, true, &followed));
    GP_TRY(gp_driver.prefetch(stream->context.stream, start, bytes, gpu));
    return gp_buffer_end(buffer, stream, true, &follower);
}

gp_status gp_buffer_lend(gp_buffer *buffer, void *consumer_stream) {
    if (consumer_stream)
        GP_TRY(gp_stream_refuse_capture(consumer_stream));
    buffer->used_unseen |= consumer_stream != GP_LEGACY_STREAM;
    if (consumer_stream && buffer->partner_stream)
        GP_TRY(gp_stream_follow(consumer_stream, buffer->partner_stream));
    if (!buffer->partner_stream)
        buffer->partner_stream = GP_LEGACY_STREAM;
    return consumer_stream ? wait_for_all(buffer, consumer_stream, NULL) : GP_OK;
}

gp_status gp_buffer_settle(gp_buffer *buffer) {
    void *partner = buffer->partner_stream;
    if (!partner)
        return GP_OK;
    buffer->partner_stream = GP_LEGACY_STREAM;
    return gp_stream_follow(GP_LEGACY_STREAM, partner);
}

bool gp_buffer_must_await(const gp_buffer *buffer) {
    if (buffer->kind != GP_BORROWED)
        return buffer->kind == GP_MANAGED || buffer->used_unseen;
    int64_t count = 0, bytes = 0;
    for (const gp_buffer *held = dropped; held; held = held->next_dropped) {
        count++;
        bytes += gp_min(held->bytes, held->gpu->facts.memory_bytes);
    }
    return count >= MOST_DROPPED || bytes > buffer->gpu->facts.memory_bytes / 8;
}

void gp_buffer_await(const gp_buffer *buffer) {
    if (buffer->kind != GP_BORROWED) {
        gp_driver.synchronize();
        return;
    }
    for (const gp_use *use = buffer->write; use; use = use->next)
        gp_driver.event_synchronize(use->event);
    for (const gp_use *use = buffer->reads; use; use = use->next)
        gp_driver.event_synchronize(use->event);
}

static void destroy(gp_buffer *buffer) {
    forget(buffer->write);
    forget(buffer->reads);
    if (buffer->owner.release)
        buffer->owner.release(buffer->owner.object);
    free(buffer);
}

/* Freeing on the stream that wrote last lets its next allocation reuse the memory at once. */
static void return_to_pool(gp_buffer *buffer) {
    gp_stream *stream = buffer->write ? buffer->write->stream : NULL;
    void *handle = stream ? stream->context.stream : GP_LEGACY_STREAM;
    gp_status status = wait_for_all(buffer, handle, stream);
    if (status == GP_OK && buffer->partner_stream)
        status = gp_stream_follow(handle, buffer->partner_stream);
    if (status != GP_OK)
        gp_driver.synchronize();
    gp_gpu_release(buffer->gpu, handle, buffer->data, buffer->bytes);
}

static bool still_in_use(gp_buffer *buffer) {
    forget_finished(&buffer->write);
    forget_finished(&buffer->reads);
    return buffer->write || buffer->reads;
}

void gp_buffer_drop(gp_buffer *buffer) {
    if (buffer->kind == GP_POOLED) {
        return_to_pool(buffer);
    } else if (buffer->stand_in.data) {
        gp_pinned_release(&buffer->stand_in);
    } else if (buffer->kind == GP_MANAGED) {
        gp_gpu_release_managed(buffer->gpu, buffer->data, buffer->bytes);
    } else if (still_in_use(buffer)) {
        buffer->next_dropped = dropped;
        dropped = buffer;
        return;
    }
    destroy(buffer);
}

void gp_buffers_reap(void) {
    if (gp_driver_lost_to_fork())
        return;
    gp_buffer *waiting = dropped;
    dropped = NULL;
    while (waiting) {
        gp_buffer *next = waiting->next_dropped;
        gp_gpu *gpu = waiting->gpu;
        void *previous = NULL;
        gp_gpu_enter(gpu, &previous);
        gp_buffer_drop(waiting);
        gp_gpu_leave(gpu, previous);
        waiting = next;
    }
}
