/* The staging buffers through which host data streams: pinned memory, device memory and a stream
   each. Pinning is slow, so they are made on first need and kept on a free list, last in first out.
   All of these functions need the GPU entered.

   Invariants:
   - A buffer has one holder, which drains its stream before returning it.
   - At most GP_ALL_STAGINGS are out for each GPU, which bounds what streaming holds. Only a nested
     call may exceed that, since it could otherwise wait for its own thread.
   - Only a call's first buffer may be one of the last three, so a long call shuts no other out.
   - Nobody waits for a buffer while holding one, so waiting cannot deadlock. */
#ifndef GP_STAGING_POOL_H
#define GP_STAGING_POOL_H

#include "runtime/pinned.h"
#include "runtime/stream.h"

enum {
    GP_STAGING_PINNED_BYTES = 8 << 20,
    GP_STAGING_WORK_BYTES = 16 << 20,
    GP_SHARED_STAGINGS = 28,
    GP_ALL_STAGINGS = 31,
};

typedef struct gp_staging {
    gp_stream *stream;
    gp_pinned pinned;
    void *work; /* device memory */
    int64_t work_bytes;
    struct gp_staging *next;
} gp_staging;

typedef enum {
    GP_STAGING_EXTRA,  /* the call can do without it */
    GP_STAGING_FIRST,  /* the call will wait for it */
    GP_STAGING_NESTED, /* the first of a call made from a progress function */
} gp_staging_need;

/* Returns GP_OK with `*staging` NULL, after at most a short wait, if other calls hold what there
   is. The caller then does without, or polls for Ctrl-C and asks again. */
gp_status gp_staging_take(gp_gpu *gpu, int64_t pinned_bytes, int64_t work_bytes,
                          gp_staging_need need, gp_staging **staging);
void gp_staging_return(gp_staging *staging);

/* Frees the idle staging buffers, waits for the GPU, and gives the pool's unused memory back. */
void gp_trim(gp_gpu *gpu);

/* Pinned memory for an array, if need be that of idle staging buffers. It leaves enough for
   streaming to go on, however little the driver will pin. */
gp_status gp_pin_array(gp_gpu *gpu, int64_t bytes, gp_pinned *block);

/* gp_gpu_allocate and gp_stream_open, with a second try after gp_trim. */
gp_status gp_allocate_or_trim(gp_gpu *gpu, void *stream, int64_t bytes, void **data);
gp_status gp_open_stream_or_trim(gp_gpu *gpu, void *handle, gp_owner owner, gp_stream **stream);

#endif
