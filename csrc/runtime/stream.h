/* A stream, ours or another library's, with the workspace that our kernels need on it. */
#ifndef GP_STREAM_H
#define GP_STREAM_H

#include "runtime/gpu.h"

/* Something of the caller's that must stay alive for a while; `release` may be NULL. */
typedef struct {
    void *object;
    void (*release)(void *object);
} gp_owner;

typedef struct {
    gp_gpu *gpu;
    gp_context context;
    bool borrowed;
    gp_owner owner;
    atomic_int references;
} gp_stream;

/* All of these need the GPU entered. */

/* Borrows `handle`, or makes a new stream if it is NULL. Takes over `owner` on success. */
gp_status gp_stream_open(gp_gpu *gpu, void *handle, gp_owner owner, gp_stream **stream);
gp_stream *gp_stream_retain(gp_stream *stream);
void gp_stream_release(gp_stream *stream);

/* The GPU of another library's stream; the entered one if it could be any. */
gp_status gp_stream_find_gpu(const gp_gpu *entered, void *handle, int *index);

/* For a stream that a caller names: our work cannot be part of a CUDA graph. */
gp_status gp_stream_refuse_capture(void *handle);

/* Makes later work on `waiter` follow what is now queued on `leader`. */
gp_status gp_stream_follow(void *waiter, void *leader);

#endif
