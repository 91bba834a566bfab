#include "runtime/stream.h"

#include "base/check.h"

#include <stdlib.h>

static gp_status prepare(gp_stream *stream) {
    gp_context *context = &stream->context;
    if (!stream->borrowed)
        GP_TRY(gp_driver.stream_create(&context->stream));
    /* Outside the account: a stream must be had even when the limit is reached. */
    gp_status status =
        gp_pool_allocate(stream->gpu, context->stream, GP_WORKSPACE_BYTES, &context->workspace);
    if (status == GP_NO_MEMORY)
        return gp_fail(status,
                       "cannot allocate %d bytes for a stream: cuda:%d is full; free some of "
                       "its memory, or pass device='cpu'",
                       GP_WORKSPACE_BYTES, stream->gpu->index);
    GP_TRY(status);
    return gp_driver.zero(context->stream, context->workspace, GP_WORKSPACE_BYTES);
}

gp_status gp_stream_open(gp_gpu *gpu, void *handle, gp_owner owner, gp_stream **stream) {
    gp_stream *opened = malloc(sizeof *opened);
    if (!opened)
        return gp_fail(GP_NO_MEMORY, "no host memory for a stream");
    int shared_bytes = gp_gpu_lacks(gpu, GP_LARGE_SHARED_MEMORY)
                           ? GP_LEAST_SHARED_BYTES
                           : gpu->facts.shared_bytes_per_block;
    *opened = (gp_stream){.gpu = gpu,
                          .context = {handle, NULL, gpu->facts.multiprocessors, shared_bytes},
                          .borrowed = handle != NULL,
                          .references = 1};
    gp_status status = prepare(opened);
    if (status != GP_OK) {
        gp_stream_release(opened);
        return status;
    }
    opened->owner = owner;
    *stream = opened;
    return GP_OK;
}

gp_stream *gp_stream_retain(gp_stream *stream) {
    stream->references++;
    return stream;
}

void gp_stream_release(gp_stream *stream) {
    GP_ASSERT(stream->references > 0);
    if (--stream->references > 0)
        return;
    void *handle = stream->context.stream;
    if (stream->context.workspace)
        gp_pool_release(stream->gpu, handle, stream->context.workspace, GP_WORKSPACE_BYTES);
    if (!stream->gpu->pool)
        gp_block_cache_forget_stream(&stream->gpu->cache, handle);
    if (handle && !stream->borrowed)
        gp_driver.stream_destroy(handle);
    if (stream->owner.release)
        stream->owner.release(stream->owner.object);
    free(stream);
}

gp_status gp_stream_find_gpu(const gp_gpu *entered, void *handle, int *index) {
    *index = entered->index;
    return gp_gpu_lacks(entered, GP_NEW_ENTRY_POINTS)
               ? gp_fallbacks.stream_gpu_by_context(handle, index)
               : gp_driver.stream_gpu(handle, index);
}

gp_status gp_stream_refuse_capture(void *handle) {
    if (!gp_driver.stream_is_capturing(handle))
        return GP_OK;
    return gp_fail(GP_BAD_VALUE, "the stream is capturing a CUDA graph, which cannot hold "
                                 "pygpuprim's work; make this call before or after the capture");
}

gp_status gp_stream_follow(void *waiter, void *leader) {
    if (waiter == leader)
        return GP_OK;
    void *event;
    GP_TRY(gp_driver.event_create(false, &event));
    gp_status status = gp_driver.event_record(event, leader);
    if (status == GP_OK)
        status = gp_driver.stream_wait(waiter, event);
    gp_driver.event_destroy(event);
    return status;
}
