#include "runtime/block_cache.h"

#include <pthread.h>
#include <stdlib.h>

enum { FINEST_STEP = 512, COARSEST_STEP = 32 << 20, STEPS_PER_DOUBLING = 16 };

typedef struct gp_idle_block {
    void *data;
    int64_t bytes;
    const void *stream; /* that released it, or NULL if that has ended */
    void *event;        /* fires when its last use ends */
    struct gp_idle_block *next;
} idle_block;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int logarithm(int64_t bytes) {
    return 63 - __builtin_clzll((unsigned long long)bytes | 1);
}

/* Arrays of nearly one size share their blocks. */
static int64_t block_size(int64_t bytes) {
    int64_t step = ((int64_t)1 << logarithm(bytes)) / STEPS_PER_DOUBLING;
    return gp_round_up(gp_max(bytes, 1), gp_min(gp_max(step, FINEST_STEP), COARSEST_STEP));
}

static bool is_ready_for(const idle_block *block, const void *stream) {
    bool done = false;
    return block->stream == stream || (gp_driver.event_query(block->event, &done) == GP_OK && done);
}

/* Needs the lock. */
static idle_block *unlink_block(gp_block_cache *cache, idle_block **link) {
    idle_block *block = *link;
    if (block) {
        *link = block->next;
        cache->idle_bytes -= block->bytes;
    }
    return block;
}

static void *unwrap(idle_block *block) {
    void *data = block->data;
    gp_driver.event_destroy(block->event);
    free(block);
    return data;
}

static void give_back(gp_block_cache *cache, void *data, int64_t bytes) {
    gp_fallbacks.release_unpooled(data);
    cache->held_bytes -= bytes;
}

gp_status gp_block_allocate(gp_block_cache *cache, void *stream, int64_t bytes, void **data) {
    bytes = block_size(bytes);
    pthread_mutex_lock(&lock);
    idle_block **link = &cache->idle[logarithm(bytes)];
    while (*link && !((*link)->bytes == bytes && is_ready_for(*link, stream)))
        link = &(*link)->next;
    idle_block *found = unlink_block(cache, link);
    pthread_mutex_unlock(&lock);
    if (found) {
        *data = unwrap(found);
        return GP_OK;
    }
    if (cache->idle_bytes > cache->most_idle_bytes)
        gp_block_cache_trim(cache, 0);
    GP_TRY(gp_fallbacks.allocate_unpooled(bytes, data));
    cache->held_bytes += bytes;
    return GP_OK;
}

static bool mark_last_use(idle_block *block, void *stream) {
    if (gp_driver.event_create(false, &block->event) != GP_OK)
        return false;
    if (gp_driver.event_record(block->event, stream) == GP_OK)
        return true;
    gp_driver.event_destroy(block->event);
    return false;
}

void gp_block_release(gp_block_cache *cache, void *stream, void *data, int64_t bytes) {
    bytes = block_size(bytes);
    gp_error being_handled = *gp_last_error();
    idle_block *block = malloc(sizeof *block);
    if (!block || !mark_last_use(block, stream)) {
        free(block);
        gp_driver.stream_synchronize(stream);
        give_back(cache, data, bytes);
        *gp_last_error() = being_handled;
        return;
    }
    pthread_mutex_lock(&lock);
    idle_block **list = &cache->idle[logarithm(bytes)];
    *block = (idle_block){data, bytes, stream, block->event, *list};
    *list = block;
    cache->idle_bytes += bytes;
    pthread_mutex_unlock(&lock);
}

static idle_block *take_largest(gp_block_cache *cache) {
    idle_block *block = NULL;
    pthread_mutex_lock(&lock);
    for (int list = GP_BLOCK_LISTS - 1; list >= 0 && !block; list--)
        block = unlink_block(cache, &cache->idle[list]);
    pthread_mutex_unlock(&lock);
    return block;
}

void gp_block_cache_trim(gp_block_cache *cache, int64_t bytes_to_keep) {
    while (cache->held_bytes > bytes_to_keep) {
        idle_block *block = take_largest(cache);
        if (!block)
            return;
        int64_t bytes = block->bytes;
        gp_driver.event_synchronize(block->event);
        give_back(cache, unwrap(block), bytes);
    }
}

void gp_block_cache_forget_stream(gp_block_cache *cache, const void *stream) {
    pthread_mutex_lock(&lock);
    for (int list = 0; list < GP_BLOCK_LISTS; list++)
        for (idle_block *block = cache->idle[list]; block; block = block->next)
            if (block->stream == stream)
                block->stream = NULL;
    pthread_mutex_unlock(&lock);
}
