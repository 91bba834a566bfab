#include "runtime/pinned.h"

#include "runtime/pages.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

enum { RESULT_BUFFERS_PER_BATCH = 64 };

static atomic_llong pinned_bytes, refused_total = INT64_MAX, host_memory_limit = INT64_MAX;

int64_t gp_pinned_bytes(void) {
    return pinned_bytes;
}

void gp_set_host_memory_limit(int64_t bytes) {
    host_memory_limit = bytes;
}

int64_t gp_host_bytes(void) {
    static atomic_llong physical_bytes;
    if (!physical_bytes)
        physical_bytes = sysconf(_SC_PHYS_PAGES) * gp_page_size();
    return gp_min(physical_bytes, host_memory_limit);
}

/* Pinned pages are all resident at once, so asking for too many would wake the OOM killer. */
int64_t gp_room_to_pin(void) {
    return gp_host_bytes() / 8 * 7 - pinned_bytes;
}

gp_status gp_cannot_pin(int64_t bytes) {
    if (bytes <= gp_room_to_pin())
        return gp_fail(GP_NO_MEMORY,
                       "cannot pin %lld bytes: the system refuses, with %lld pinned by pygpuprim",
                       (long long)bytes, (long long)pinned_bytes);
    return gp_fail(GP_NO_MEMORY,
                   "cannot pin %lld bytes: %s %lld, of which pygpuprim has pinned %lld",
                   (long long)bytes,
                   gp_host_bytes() == host_memory_limit ? "the cgroup allows" : "the host has",
                   (long long)gp_host_bytes(), (long long)pinned_bytes);
}

bool gp_pinning_was_refused(int64_t more_bytes) {
    return pinned_bytes + more_bytes >= refused_total;
}

void gp_forget_refused_pinning(void) {
    refused_total = INT64_MAX;
}

/* Registering huge pages is several times faster than cudaHostAlloc, and spares the TLB later. */
static gp_status register_own_pages(gp_pinned *block) {
    block->data = gp_map_pages(block->bytes);
    if (!block->data)
        return GP_NO_MEMORY;
    gp_status status = gp_driver.pin(block->data, block->bytes);
    if (status != GP_OK)
        munmap(block->data, (size_t)block->bytes);
    return status;
}

/* CUDA's codes for an invalid value, a failed system call, not permitted and not supported. */
static bool registering_was_declined(gp_status status) {
    int code = gp_last_error()->cuda_code;
    return status == GP_CUDA_FAILED && (code == 1 || code == 304 || code == 800 || code == 801);
}

static gp_status ask_driver(gp_gpu *gpu, gp_pinned *block) {
    if (gp_is_hidden(GP_AMPLE_PINNING) && pinned_bytes > GP_SCARCE_PINNED_BYTES)
        return GP_NO_MEMORY;
    if (!gp_gpu_lacks(gpu, GP_HOST_REGISTER)) {
        gp_status status = register_own_pages(block);
        if (!registering_was_declined(status))
            return status;
    }
    block->is_drivers = true;
    GP_TRY(gp_fallbacks.allocate_pinned(block->bytes, &block->data));
    gpu->lacking |= GP_HOST_REGISTER;
    return GP_OK;
}

static gp_status pin(gp_gpu *gpu, int64_t bytes, gp_pinned *block) {
    if (bytes > gp_room_to_pin())
        return gp_cannot_pin(bytes);
    gp_pinned made = {.bytes = gp_round_up(bytes, gp_page_size())};
    int64_t total = pinned_bytes += made.bytes;
    gp_status status = ask_driver(gpu, &made);
    if (status == GP_OK) {
        *block = made;
        return GP_OK;
    }
    pinned_bytes -= made.bytes;
    if (status != GP_NO_MEMORY)
        return status;
    refused_total = total;
    return gp_cannot_pin(bytes);
}

void gp_pinned_release(gp_pinned *block) {
    if (!block->data)
        return;
    if (!gp_driver_lost_to_fork())
        (block->is_drivers ? gp_fallbacks.release_pinned : gp_driver.unpin)(block->data);
    if (!block->is_drivers)
        munmap(block->data, (size_t)block->bytes);
    pinned_bytes -= block->bytes;
    *block = (gp_pinned){0};
}

void gp_keep_from_children(const gp_pinned *block) {
    if (!block->is_drivers)
        madvise(block->data, (size_t)block->bytes, MADV_DONTFORK);
}

static pthread_mutex_t result_buffer_lock = PTHREAD_MUTEX_INITIALIZER;
static void *idle_result_buffers; /* each holds the address of the next */
static atomic_bool has_result_buffers;

static gp_status add_result_buffers(gp_gpu *gpu) {
    gp_pinned batch = {0};
    GP_TRY(pin(gpu, (int64_t)RESULT_BUFFERS_PER_BATCH * GP_RESULT_BUFFER_BYTES, &batch));
    gp_keep_from_children(&batch);
    for (int64_t offset = 0; offset < batch.bytes; offset += GP_RESULT_BUFFER_BYTES)
        gp_result_buffer_return((char *)batch.data + offset);
    has_result_buffers = true;
    return GP_OK;
}

gp_status gp_pinned_allocate(gp_gpu *gpu, int64_t bytes, gp_pinned *block) {
    /* They come first, or larger blocks might leave no room for them. */
    gp_status status = has_result_buffers ? GP_OK : add_result_buffers(gpu);
    return status == GP_OK || status == GP_NO_MEMORY ? pin(gpu, bytes, block) : status;
}

gp_status gp_result_buffer_take(gp_gpu *gpu, void **result_buffer) {
    for (;;) {
        pthread_mutex_lock(&result_buffer_lock);
        *result_buffer = idle_result_buffers;
        if (idle_result_buffers)
            idle_result_buffers = *(void **)idle_result_buffers;
        pthread_mutex_unlock(&result_buffer_lock);
        if (*result_buffer)
            return GP_OK;
        GP_TRY(add_result_buffers(gpu));
    }
}

void gp_result_buffer_return(void *result_buffer) {
    pthread_mutex_lock(&result_buffer_lock);
    *(void **)result_buffer = idle_result_buffers;
    idle_result_buffers = result_buffer;
    pthread_mutex_unlock(&result_buffer_lock);
}
