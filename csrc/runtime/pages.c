#include "runtime/pages.h"

#include "runtime/gpu.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14; older kernels refuse it, which costs only speed */
#endif

enum { PREFAULT_LEAD = 16 * GP_HUGE_PAGE, RESULT_BUFFERS_PER_BATCH = 64 };

static atomic_llong pinned_bytes;

static int64_t page_size(void) {
    return sysconf(_SC_PAGESIZE);
}

static char *round_down(char *address, int64_t step) {
    return address - (uintptr_t)address % (uintptr_t)step;
}

void *gp_host_allocate(size_t bytes, bool zeroed) {
    char *block = zeroed ? calloc(bytes, 1) : malloc(bytes);
    if (block && bytes >= 2L * GP_HUGE_PAGE) {
        char *start = round_down(block + page_size(), page_size());
        madvise(start, bytes - (size_t)(start - block), MADV_HUGEPAGE);
    }
    return block;
}

/* Registering huge pages is several times faster than cudaHostAlloc, and spares the TLB later. */
static char *map_huge_pages(int64_t bytes) {
    int64_t slack = bytes >= GP_HUGE_PAGE ? GP_HUGE_PAGE : 0;
    char *mapped = mmap(NULL, (size_t)(bytes + slack), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    if (!slack)
        return mapped;
    char *start = round_down(mapped + slack, GP_HUGE_PAGE);
    munmap(mapped, (size_t)(start - mapped));
    if (start < mapped + slack)
        munmap(start + bytes, (size_t)(mapped + slack - start));
    madvise(start, (size_t)bytes, MADV_HUGEPAGE);
    return start;
}

void *gp_table_memory(int64_t bytes) {
    return bytes < GP_HUGE_PAGE / 4 ? calloc((size_t)bytes, 1)
                                    : map_huge_pages(gp_round_up(bytes, GP_HUGE_PAGE));
}

void gp_free_table_memory(void *block, int64_t bytes) {
    if (bytes < GP_HUGE_PAGE / 4)
        free(block);
    else if (block)
        munmap(block, (size_t)gp_round_up(bytes, GP_HUGE_PAGE));
}

gp_status gp_pinned_allocate(int64_t bytes, void **data) {
    /* Pinned pages are all resident at once, so asking for too many would wake the OOM killer. */
    int64_t host_bytes = sysconf(_SC_PHYS_PAGES) * page_size();
    bool fits = bytes <= host_bytes - host_bytes / 8 - pinned_bytes;
    int64_t mapped_bytes = fits ? gp_round_up(bytes, page_size()) : 0;
    char *start = fits ? map_huge_pages(mapped_bytes) : NULL;
    gp_status status = start ? gp_driver.pin(start, mapped_bytes) : GP_NO_MEMORY;
    if (status == GP_OK) {
        pinned_bytes += mapped_bytes;
        *data = start;
    } else if (start) {
        munmap(start, (size_t)mapped_bytes);
    }
    if (status != GP_NO_MEMORY)
        return status;
    return gp_fail(status,
                   "cannot pin %lld bytes: the host has %lld, of which pygpuprim has pinned %lld",
                   (long long)bytes, (long long)host_bytes, (long long)pinned_bytes);
}

void gp_pinned_release(void *data, int64_t bytes) {
    bytes = gp_round_up(bytes, page_size());
    if (!gp_driver_lost_to_fork())
        gp_driver.unpin(data);
    munmap(data, (size_t)bytes);
    pinned_bytes -= bytes;
}

int64_t gp_pinned_bytes(void) {
    return pinned_bytes;
}

void gp_keep_from_children(void *pinned, int64_t bytes) {
    madvise(pinned, (size_t)bytes, MADV_DONTFORK);
}

static pthread_mutex_t result_buffer_lock = PTHREAD_MUTEX_INITIALIZER;
static void *idle_result_buffers; /* each holds the address of the next */

gp_status gp_result_buffer_take(void **result_buffer) {
    pthread_mutex_lock(&result_buffer_lock);
    *result_buffer = idle_result_buffers;
    if (idle_result_buffers)
        idle_result_buffers = *(void **)idle_result_buffers;
    pthread_mutex_unlock(&result_buffer_lock);
    if (*result_buffer)
        return GP_OK;
    GP_TRY(gp_pinned_allocate((int64_t)RESULT_BUFFERS_PER_BATCH * GP_RESULT_BUFFER_BYTES,
                              result_buffer));
    gp_keep_from_children(*result_buffer,
                          (int64_t)RESULT_BUFFERS_PER_BATCH * GP_RESULT_BUFFER_BYTES);
    for (int64_t i = 1; *result_buffer && i < RESULT_BUFFERS_PER_BATCH; i++)
        gp_result_buffer_return((char *)*result_buffer + i * GP_RESULT_BUFFER_BYTES);
    return GP_OK;
}

void gp_result_buffer_return(void *result_buffer) {
    pthread_mutex_lock(&result_buffer_lock);
    *(void **)result_buffer = idle_result_buffers;
    idle_result_buffers = result_buffer;
    pthread_mutex_unlock(&result_buffer_lock);
}

void gp_prefault_past(gp_prefault *prefault, const char *address) {
    char *base = round_down(prefault->start, GP_HUGE_PAGE);
    /* The lead grows with what is written, so that a short result touches little. */
    int64_t lead = gp_min(2 * (address - prefault->start), PREFAULT_LEAD);
    int64_t pages = gp_ceil_div(gp_min(address - base + lead, prefault->end - base), GP_HUGE_PAGE);
    long long page = prefault->pages_claimed;
    while (page < pages) {
        if (!atomic_compare_exchange_weak(&prefault->pages_claimed, &page, page + 1))
            continue;
        char *from = page ? base + page * GP_HUGE_PAGE : round_down(prefault->start, page_size());
        int64_t until = gp_min((page + 1) * GP_HUGE_PAGE, prefault->end - base);
        madvise(from, (size_t)(base + until - from), MADV_POPULATE_WRITE);
        page = prefault->pages_claimed;
    }
}
