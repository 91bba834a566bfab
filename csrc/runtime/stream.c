#include "runtime/stream.h"

#include <stdlib.h>

static gp_status prepare(gp_stream *stream) {
    gp_launch *launch = &stream->launch;
    if (!stream->borrowed)
        GP_TRY(gp_gpu.stream_create(&launch->stream));
    /* Outside the account: a stream must be had even when the limit is reached. */
    gp_status status =
        gp_gpu.allocate(stream->card->pool, launch->stream, GP_WORKSPACE_BYTES, &launch->workspace);
    if (status == GP_NO_MEMORY)
        return gp_fail(status,
                       "cannot allocate %d bytes for a stream: cuda:%d is full; free some of "
                       "its memory, or pass device='cpu'",
                       GP_WORKSPACE_BYTES, stream->card->index);
    GP_TRY(status);
    return gp_gpu.zero(launch->stream, launch->workspace, GP_WORKSPACE_BYTES);
}

gp_status gp_stream_open(gp_card *card, void *handle, gp_owner owner, gp_stream **stream) {
    gp_stream *opened = malloc(sizeof *opened);
    if (!opened)
        return gp_fail(GP_NO_MEMORY, "no host memory for a stream");
    *opened = (gp_stream){.card = card,
                          .launch = {handle, NULL, card->facts.multiprocessors},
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
    if (--stream->references > 0)
        return;
    void *handle = stream->launch.stream;
    if (stream->launch.workspace)
        gp_gpu.release(handle, stream->launch.workspace);
    if (handle && !stream->borrowed)
        gp_gpu.stream_destroy(handle);
    if (stream->owner.release)
        stream->owner.release(stream->owner.object);
    free(stream);
}

gp_status gp_stream_follow(void *waiter, void *leader) {
    if (waiter == leader)
        return GP_OK;
    void *event;
    GP_TRY(gp_gpu.event_create(false, &event));
    gp_status status = gp_gpu.event_record(event, leader);
    if (status == GP_OK)
        status = gp_gpu.stream_wait(waiter, event);
    gp_gpu.event_destroy(event);
    return status;
}
