/* What a driver may lack, and the calls that stand in for those of gp_driver there. */
#ifndef GP_CAPABILITIES_H
#define GP_CAPABILITIES_H

#include "backend/driver.h"

/* In the order of CAPABILITIES in pygpuprim/_runtime/capabilities.py. */
enum {
    GP_HOST_REGISTER = 1 << 0,       /* `pin`, after which kernels can use the host's address */
    GP_MEMORY_POOLS = 1 << 1,        /* without them, `open_gpu` is given NULL for its `pool` */
    GP_CONCURRENT_MANAGED = 1 << 2,  /* `prefetch`, and the host's access while kernels run */
    GP_NEW_ENTRY_POINTS = 1 << 3,    /* `stream_gpu` */
    GP_AMPLE_PINNING = 1 << 4,       /* no driver reports this one; it just refuses to pin more */
    GP_LARGE_SHARED_MEMORY = 1 << 5, /* more for a block than GP_LEAST_SHARED_BYTES */
};

enum { GP_LEAST_SHARED_BYTES = 64 << 10 };

typedef struct {
    gp_status (*find_lacking)(int gpu, int *capabilities);

    /* Usable at once on any stream. No queued work may use memory that is being released. */
    gp_status (*allocate_unpooled)(int64_t bytes, void **data);
    void (*release_unpooled)(void *data);
    gp_status (*allocate_pinned)(int64_t bytes, void **data);
    void (*release_pinned)(void *data);

    gp_status (*stream_gpu_by_context)(void *stream, int *gpu);
} gp_fallback_table;

/* Fills the table from functions named like its members. */
#define GP_FALLBACK_TABLE                                                                          \
    {find_lacking,    allocate_unpooled, release_unpooled,                                         \
     allocate_pinned, release_pinned,    stream_gpu_by_context}

/* Defined beside gp_driver. */
extern const gp_fallback_table gp_fallbacks;

#endif
