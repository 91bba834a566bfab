/* The staging buffers through which host data streams. Pinning is slow, so they are made on first
   need and kept; their number and size bound what streaming can ever hold. All need the GPU
   entered. */
#ifndef GP_STAGING_POOL_H
#define GP_STAGING_POOL_H

#include "runtime/stream.h"

enum {
    GP_STAGING_PINNED_BYTES = 8 << 20,
    GP_STAGING_WORK_BYTES = 16 << 20,
    GP_SHARED_STAGINGS = 28,
    GP_ALL_STAGINGS =
        31, /* the rest are first staging buffers only, so a long call shuts no other out */
};

typedef struct gp_staging {
    gp_stream *stream;
    void *pinned, *work; /* `work` is device memory */
    int64_t pinned_bytes, work_bytes;
    struct gp_staging *next;
} gp_staging;

typedef enum {
    GP_STAGING_EXTRA,  /* the call can do without it */
    GP_STAGING_FIRST,  /* the call will wait for it */
    GP_STAGING_NESTED, /* waiting could be for this thread's own outer call, so the bound gives way
                        */
} gp_staging_need;

/* Leaves `*staging` NULL, after at most a short wait, if other calls hold what there is. */
gp_status gp_staging_take(gp_gpu *gpu, int64_t pinned_bytes, int64_t work_bytes,
                          gp_staging_need need, gp_staging **staging);
void gp_staging_return(gp_staging *staging);

/* Frees the idle staging buffers, waits for the GPU, and gives the pool's unused memory back. */
void gp_trim(gp_gpu *gpu);

/* gp_gpu_allocate, with a second try after gp_trim. */
gp_status gp_allocate_or_trim(gp_gpu *gpu, void *stream, int64_t bytes, void **data);

#endif
