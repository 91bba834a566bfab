/* Stream-ordered device memory for a driver that has no pools. Its plain allocations are slow, and
   freeing one waits for the whole GPU, so released blocks are kept. All of these functions need the
   GPU entered.

   Invariant: a released block goes to its own stream at once, but to any other stream, or back to
   the driver, only after the work queued before its release has ended. */
#ifndef GP_BLOCK_CACHE_H
#define GP_BLOCK_CACHE_H

#include "backend/capabilities.h"

#include <stdatomic.h>

enum { GP_BLOCK_LISTS = 64 };

/* Begins as zeros, but for `most_idle_bytes`. */
typedef struct {
    struct gp_idle_block *idle[GP_BLOCK_LISTS]; /* by the logarithm of their size, newest first */
    int64_t most_idle_bytes;                    /* with more, a miss empties the cache */
    atomic_llong held_bytes, idle_bytes;
} gp_block_cache;

gp_status gp_block_allocate(gp_block_cache *cache, void *stream, int64_t bytes, void **data);
void gp_block_release(gp_block_cache *cache, void *stream, void *data, int64_t bytes);

/* Frees idle blocks until no more than that is held. Waits for their last uses. */
void gp_block_cache_trim(gp_block_cache *cache, int64_t bytes_to_keep);

/* For a stream that is ending, since a new one may get its handle. */
void gp_block_cache_forget_stream(gp_block_cache *cache, const void *stream);

#endif
