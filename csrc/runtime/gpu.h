/* The GPUs of this process, and the account of the memory held on them. */
#ifndef GP_GPU_H
#define GP_GPU_H

#include "runtime/block_cache.h"

#include <stdatomic.h>

enum { GP_MAX_GPUS = 64 };

typedef struct {
    int index;
    gp_gpu_facts facts;
    atomic_int lacking; /* capabilities, hidden ones too */
    void *cuda_context, *pool;
    gp_block_cache cache; /* instead of the pool, if that is NULL */
    atomic_llong bytes_in_use;
    atomic_llong managed_bytes, staging_bytes; /* parts of that */
    atomic_bool lost;
    gp_error why_lost;
} gp_gpu;

/* GPUs that are opened from now on do without these capabilities. */
void gp_hide_capabilities(int capabilities);
bool gp_is_hidden(int capability);

static inline bool gp_gpu_lacks(const gp_gpu *gpu, int capability) {
    return gpu->lacking & capability;
}

/* GP_NO_DEVICE, with the cause, unless there is at least one. Starts the driver. */
gp_status gp_gpu_count(int *count);
gp_status gp_gpu_describe(int index, gp_gpu_facts *facts);
gp_status gp_gpu_open(int index, gp_gpu **gpu);
gp_gpu *gp_gpu_if_open(int index);

/* Whether opening it would start it: it is not open, nor known to be out of reach. */
bool gp_gpu_is_idle(int index);

/* True in a child forked after the driver started. It may make no CUDA call, not even to free. */
bool gp_driver_lost_to_fork(void);

/* For a back end whose last error has ended the current context. The GPU is never reset, since
   other libraries share it; what is on it can still be released. */
void gp_gpu_lose_current(void);

/* Refuses new work on a GPU that is lost. */
gp_status gp_gpu_check(const gp_gpu *gpu);

/* Driver calls go between these two, which leave the thread's current device as they found it.
   None of them then ruins a graph that another library is capturing, but for waiting on the whole
   GPU. */
gp_status gp_gpu_enter(const gp_gpu *gpu, void **previous);
void gp_gpu_leave(const gp_gpu *gpu, void *previous);

/* The most bytes in use on any one GPU; INT64_MAX for no limit. */
void gp_set_device_memory_limit(int64_t bytes);
int64_t gp_device_memory_limit(void);

/* What the arrays on the GPU leave for work memory. */
int64_t gp_gpu_room(const gp_gpu *gpu);

/* Memory from the GPU's pool, usable and released in stream order. */
gp_status gp_gpu_allocate(gp_gpu *gpu, void *stream, int64_t bytes, void **data);
void gp_gpu_release(gp_gpu *gpu, void *stream, void *data, int64_t bytes);

/* The same, outside the account. */
gp_status gp_pool_allocate(gp_gpu *gpu, void *stream, int64_t bytes, void **data);
void gp_pool_release(gp_gpu *gpu, void *stream, void *data, int64_t bytes);

/* What the pool holds, in use or cached. */
int64_t gp_pool_bytes(const gp_gpu *gpu);
void gp_pool_trim(gp_gpu *gpu, int64_t bytes_to_keep);

gp_status gp_gpu_allocate_managed(gp_gpu *gpu, int64_t bytes, void **data);
void gp_gpu_release_managed(gp_gpu *gpu, void *data, int64_t bytes);

#endif
