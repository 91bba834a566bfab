/* Host memory that is pinned for the link, and that kernels reach at the host's address. */
#ifndef GP_PINNED_H
#define GP_PINNED_H

#include "runtime/gpu.h"

enum { GP_RESULT_BUFFER_BYTES = 1024 };

/* How much a driver seems willing to pin while GP_AMPLE_PINNING is hidden. */
enum { GP_SCARCE_PINNED_BYTES = 128 << 20 };

/* All zeros for none. */
typedef struct {
    void *data;
    int64_t bytes;
    bool is_drivers; /* allocated by it, rather than our own pages registered with it */
} gp_pinned;

/* Needs `gpu` entered, but the memory serves them all. */
gp_status gp_pinned_allocate(gp_gpu *gpu, int64_t bytes, gp_pinned *block);
void gp_pinned_release(gp_pinned *block);
int64_t gp_pinned_bytes(void);

/* The host's memory, or the limit of the process's cgroups if that is less. */
int64_t gp_host_bytes(void);
void gp_set_host_memory_limit(int64_t bytes);

/* How much more the host can spare, whatever the driver says. */
int64_t gp_room_to_pin(void);

/* Records that the memory cannot be had, and returns GP_NO_MEMORY. */
gp_status gp_cannot_pin(int64_t bytes);

/* Whether the driver has refused to go so far. Asking it again would only cost time. */
bool gp_pinning_was_refused(int64_t more_bytes);
void gp_forget_refused_pinning(void);

/* After a fork, older kernels would send the parent's next write to a copy the GPU cannot see. */
void gp_keep_from_children(const gp_pinned *block);

/* A little pinned memory in which a kernel leaves its answer for the host. */
gp_status gp_result_buffer_take(gp_gpu *gpu, void **result_buffer);
void gp_result_buffer_return(void *result_buffer);

#endif
